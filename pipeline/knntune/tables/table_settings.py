"""What a user can say about a table. Whatever is left unset is worked out from the table."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _several(names: object) -> object:
    return [names] if isinstance(names, str | int) else names


class TableSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = Field(None, description="The label's column; the last one if unset.")
    task: str | None = Field(None, description="What the label means; told from it if unset.")
    drop: Annotated[tuple[str, ...], BeforeValidator(_several)] = Field(
        (), description="Columns to leave out."
    )
    group: str | None = Field(None, description="Rows that share this value stay together.")
    time: str | None = Field(None, description="Earlier rows train, and later rows test.")
    weight: str | None = Field(None, description="How much each row counts.")
    id: str | None = Field(None, description="The key by which explanations name a row.")
    kinds: dict[str, Literal["numeric", "categorical", "datetime", "text", "vector"]] = Field(
        {}, description="How to read these columns, which are then never left out."
    )
    encoding: str | None = Field(None, description="The text's encoding, such as cp850.")
    separator: str | None = Field(
        None, min_length=1, max_length=1, description="Between cells; ' ' is any run of spaces."
    )
    header: int | None = Field(None, ge=0, description="The line of the names, from 1; 0 if none.")
    sheet: str | None = Field(None, description="The name of a workbook's sheet.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="What comes first.")
