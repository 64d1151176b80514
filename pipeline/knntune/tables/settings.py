"""What a user can say about a table. Whatever is left unset is worked out from the table."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class TableSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = None
    drop: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    kinds: dict[str, Literal["numeric", "categorical", "datetime"]] = {}
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
