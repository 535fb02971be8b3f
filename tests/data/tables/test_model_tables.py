import numpy as np
import pandas as pd
import pytest
from inputs import table_schema

from neurosnn.data import as_samples, read_samples
from neurosnn.errors import NeurosnnError


def test_columns_match_by_name(saved):
    data = read_samples(saved("note, B ,a,Class\nhi,4.0,1,\nho,2,,x\n"), table_schema(["a", "b"], "class"), ["b"])
    assert list(data.samples) == ["a", "b"]
    np.testing.assert_array_equal(data.samples["a"], [1, np.nan])
    assert data.samples["b"].tolist() == ["4.0", "2"]
    assert data.labels.tolist() == ["", "x"]


@pytest.mark.parametrize("content", ["a,b\n,\n", "a,b\nNA,?\n", "?,?\n", ",\n"])
def test_one_row_of_gaps_is_a_sample(saved, content):
    data = read_samples(saved(content), table_schema(["a", "b"], "class"), ["b"])
    assert data.samples.isna().to_numpy().tolist() == [[True, True]]
    assert data.labels is None


def test_gap_before_a_decimal_comma(saved):
    np.testing.assert_array_equal(
        read_samples(saved("a\tb\n\t0,5\n"), table_schema(["a", "b"])).samples, [[np.nan, 0.5]]
    )


def test_missing_column_is_named(saved):
    with pytest.raises(NeurosnnError, match=r"no column 'width'.*'widht'"):
        read_samples(saved("length,widht\n1,2\n"), table_schema(["length", "width"]))


@pytest.mark.parametrize(
    ("row", "columns", "label", "left_out", "labels"),
    [
        ("99,1.5,2.5,x", ["column 2", "column 3"], "column 4", [], ["x"]),
        ("99,1.5,2.5", ["column 2", "column 3"], "column 4", [], None),
        ("1.5,2.5", ["column 2", "column 3"], "column 4", [], None),
        ("x,1.5,2.5", ["column 2", "column 3"], "column 1", [], ["x"]),
        ("1.5,2.5", ["column 1", "column 3"], "column 2", [], None),
        ("1.5,2.5,0", ["column 2", "column 3"], "column 1", ["column 4"], None),
        ("1.5,2.5", ["a", "b"], "class", [], None),
        ("1.5,2.5,x", ["a", "b"], "class", [], ["x"]),
    ],
)
def test_files_without_a_header(saved, row, columns, label, left_out, labels):
    data = read_samples(saved(row), table_schema(columns, label, left_out))
    assert data.samples.to_numpy().tolist() == [[1.5, 2.5]]
    assert (None if data.labels is None else data.labels.tolist()) == labels


@pytest.mark.parametrize("row", ["1,2,3,4", "7,1.5,2.5"])
def test_ambiguous_count_is_refused(saved, row):
    with pytest.raises(NeurosnnError, match="without names"):
        read_samples(saved(row), table_schema(["a", "b"], "class"))


def test_frames_of_every_dtype():
    frame = pd.DataFrame(
        {
            "int": pd.array([1, None], "Int64"),
            "objects": np.array([1.5, None], object),
            "text": pd.array([" x", None], "string"),
            "category": pd.Categorical([3, None]),
            "truth": pd.array([True, None], "boolean"),
        }
    )
    table = as_samples(frame)
    assert table.iloc[0].tolist() == [1.0, 1.5, "x", "3", "True"]
    assert table.iloc[1].isna().all()
    assert as_samples(frame, ["TRUTH", "int"], ["int"]).iloc[0].tolist() == [1.0, "1"]


def test_arrays():
    assert list(as_samples([[1, 2], [1, 3]])) == ["column 1", "column 2"]
    assert as_samples([[1, 2, 3]], ["column 1", "column 3"]).to_numpy().tolist() == [[1, 3]]
    assert list(as_samples([[1, 2]], ["a", "b"])) == ["a", "b"]
    with pytest.raises(NeurosnnError, match="row 1, column 'column 2'"):
        as_samples([[1, np.inf]])
