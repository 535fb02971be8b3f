import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from inputs import table_schema

from neurosnn.data import Schema, iter_spikes, read_data, read_samples
from neurosnn.errors import NeurosnnError

seeded = settings(
    max_examples=120,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def archive():
    stream = io.BytesIO()
    np.savez(stream, X=np.ones((2, 3, 1)), y=[0, 1])
    return stream.getvalue()


FILES = [
    b"a,b,class\n1.5,x,p\n2,y,q\n3,x,p\n",
    b"1,5;2;p\n2,5;3;q\n",
    b"@relation r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n2,y\n",
    b"sample,neuron,time_ms,class\n0,1,0.5,p\n1\n2,0,3,q\n",
    b"case,time,a,class\n" + b"".join(b"%d,%d,1,%d\n" % (i // 4, i, i // 4) for i in range(8)),
    archive(),
    b"@problemName p\n@classLabel true a b\n@data\n1,2,3:4,5,6:a\n2,1,?:0,0,1:b\n",
    gzip.compress(b"a,class\n1.5,p\n2,q\n", mtime=0),
    pd.DataFrame({"a": [1.5, 2], "class": ["p", "q"]}).to_parquet(),
]
PIECES = st.sampled_from([*",;\t\n\r\"' .-?%{\0é٣\xa0", "", "nan", "inf", "1e999", "9" * 30]).map(str.encode)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES | st.binary(max_size=3)), max_size=4)
READERS = [
    read_data,
    lambda path: read_samples(path, Schema(kind="series")),
    lambda path: read_samples(path, table_schema(["a", "b"], "class"), ["b"]),
    lambda path: list(iter_spikes(path)),
]


@pytest.mark.parametrize(
    "content", FILES, ids=["table", "bare", "arff", "spikes", "long", "npz", "ts", "gzip", "parquet"]
)
@seeded
@given(edits=EDITS)
def test_damage_gives_data_or_one_clear_error(saved, content, edits):
    for place, removed, piece in edits:
        at = int(place * len(content))
        content = content[:at] + piece + content[at + removed :]
    path = saved(content)
    for read in READERS:
        try:
            assert len(read(path)) > 0
        except NeurosnnError as error:
            assert str(error).startswith(f"{path}: ")


@seeded
@given(
    values=st.lists(st.floats(allow_infinity=False), min_size=1, max_size=8),
    marks=st.sampled_from([",.", "\t.", ";,", "\t,"]),
)
def test_numbers_survive_exactly(saved, values, marks):
    text = pd.DataFrame({"a": values, "b": 0.5}).to_csv(sep=marks[0], decimal=marks[1], index=False)
    np.testing.assert_array_equal(read_samples(saved(text), table_schema(["a", "b"])).samples["a"], values)
