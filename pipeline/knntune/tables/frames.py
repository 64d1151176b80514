"""The one way in for tables in memory. polars and Arrow become pandas, just as Parquet does."""

from typing import Any

import pandas as pd


def is_frame(rows: Any) -> bool:
    """Whether it is a table with named columns, of pandas or any library that narwhals knows."""
    return isinstance(rows, pd.DataFrame) or (_is_foreign(rows) and hasattr(rows, "schema"))


def to_pandas(data: Any) -> Any:
    """Another library's frame or column as pandas'. Anything else is returned as it is."""
    if not _is_foreign(data):
        return data
    import narwhals  # Serving pandas does without it.

    known = narwhals.from_native(data, allow_series=True, pass_through=True)
    if isinstance(known, narwhals.LazyFrame):
        known = known.collect()
    if isinstance(known, narwhals.Series):
        return from_arrow(known.to_frame().to_arrow()).iloc[:, 0]
    return from_arrow(known.to_arrow() if isinstance(known, narwhals.DataFrame) else data)


def from_arrow(table: Any) -> pd.DataFrame:
    """Whole numbers stay whole beside blanks, and an index that pandas stored becomes columns."""
    import pyarrow as pa

    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame = table.to_pandas(types_mapper=nullable.get, date_as_object=False)
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)


def _is_foreign(data: Any) -> bool:
    speaks_arrow = any(
        hasattr(type(data), name) for name in ("__arrow_c_stream__", "collect_schema")
    )
    return speaks_arrow and not isinstance(data, pd.DataFrame | pd.Series)
