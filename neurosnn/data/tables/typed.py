"""Tables whose columns have types already: DataFrames, arrays and Parquet files."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from neurosnn.data.files import guards
from neurosnn.data.files.opening import Source
from neurosnn.data.tables.cells import Cells, text_array
from neurosnn.data.text import position_name
from neurosnn.errors import NeurosnnError
from neurosnn.support.limits import require_at_most


def _column(name: str, column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind == "c":
        raise NeurosnnError(f"column {name!r}: complex numbers are not supported")
    contents = pd.api.types.infer_dtype(column) if column.dtype == object else ""
    if column.dtype.kind in "iuf" or contents in ("integer", "floating", "mixed-integer-float"):
        return pa.array(column.astype("Float64").to_numpy(np.float64, na_value=np.nan), from_pandas=True)
    # True and False are categories, as they are when the same table comes from a text file.
    return text_array(["" if gap else str(value) for value, gap in zip(column.array, column.isna(), strict=True)])


def frame_cells(frame: pd.DataFrame) -> Cells:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise NeurosnnError(f"X: two columns are named {names[pd.Index(names).duplicated().argmax()]!r}")
    columns = [_column(name, column) for name, (_, column) in zip(names, frame.items(), strict=True)]
    categorical = frozenset(at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype))
    return Cells(names, columns, np.arange(1, len(frame) + 1), categorical=categorical, unit="row")


def array_cells(array: NDArray[Any]) -> Cells:
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8")
    names = [position_name(index) for index in range(array.shape[1])]
    return frame_cells(pd.DataFrame(array.astype(np.uint8) if array.dtype == bool else array, columns=names))


def read_parquet(source: Source) -> Cells:
    import pyarrow.parquet

    with guards.parsing("a Parquet file"), source.open() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        require_at_most("columns", metadata.num_columns, guards.COLUMNS)
        require_at_most("cells", metadata.num_rows * metadata.num_columns, guards.TABLE_CELLS)
        require_at_most("bytes when unpacked", sum(group.total_byte_size for group in groups), guards.TABLE_BYTES)
        schema = metadata.schema.to_arrow_schema()
        if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
            raise NeurosnnError(f"column {nested[0]!r} holds lists or records; give each value a row or a column")
        # As dictionaries, a long text that recurs takes its room only once.
        frame = pyarrow.parquet.read_table(stream, read_dictionary=schema.names).to_pandas()
        frame = frame.reset_index(drop=not any(frame.index.names))
        text_bytes = 0
        for name, column in frame.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                text_bytes += sum(len(str(level)) * count for level, count in column.value_counts().items())
                require_at_most("bytes when unpacked", text_bytes, guards.TABLE_BYTES)
                frame[name] = column.astype(object)
    return frame_cells(frame)
