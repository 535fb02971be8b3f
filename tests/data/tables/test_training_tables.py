import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from neurosnn.data import fold, read_data
from neurosnn.errors import NeurosnnError

HEADER = "length,mass,colour,class\n"
BODY = "1.5,1200,red,a\n2.25,1350,blue,b\n-3.125,990,red,a\n4.5,12000,red,b\n"
TABLE = HEADER + BODY
VALUES = [[1.5, 1200, "red"], [2.25, 1350, "blue"], [-3.125, 990, "red"], [4.5, 12000, "red"]]
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")
FORMS = {
    "plain": TABLE,
    "no header": BODY,
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "old mac": TABLE.replace("\n", "\r"),
    "tabs": TABLE.replace(",", "\t"),
    "tab after each comma": TABLE.replace(",", ",\t"),
    "runs of spaces": TABLE.replace(",", " \t  "),
    "decimal comma": EUROPEAN,
    "decimal comma, no header": EUROPEAN.split("\n", 1)[1],
    "thousands points": EUROPEAN.replace("1200;", "1.200;"),
    "thousands points, tabs": EUROPEAN.replace("1200;", "1.200;").replace(";", "\t"),
    "thousands spaces": EUROPEAN.replace("12000", "12\xa0000"),
    "thousands commas": TABLE.replace("12000", '"12,000"'),
    "title": "Birds, spring\n\n" + TABLE,
    "padded title": "Birds,,,\nRows,4,,\n,,,\n" + TABLE,
    "title, no header": "Birds\n" + BODY,
    "padding": TABLE.replace("\n", ",\n") + ",,,,\n  \n",
    "spelling": TABLE.replace("990,red,a", "990, RED\xa0,A ").replace("-", "−"),
    "units": HEADER + "cm,g,name,name\n" + BODY,
    "totals": TABLE + ",,,\n5.125,15540,Total,\n",
    "unicode text": TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": TABLE.replace("length", "länge").encode("cp1252"),
    "gzip": gzip.compress(TABLE.encode()),
    "closing semicolons": BODY.replace("\n", ";\n"),
    "keel": "@relation r\n@attribute l real [0, 5]\n@attribute m integer [0, 9]\n@attribute c {red, blue}\n"
    "@attribute class {a, b}\n@inputs l, m, c\n@outputs class\n@data\n" + BODY.replace(",", ", "),
    "numbered header": "0,1,2,class\n" + BODY,
    "arff": "% note\n@RELATION r\n@attribute 'the length' real\n@attribute m numeric\n"
    "@attribute c {red,blue}\n@attribute class {a,b}\n@data\n" + BODY.replace("blue", "'blue'"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(saved, form):
    data = read_data(saved(FORMS[form]))
    assert data.samples.to_numpy().tolist() == VALUES
    assert data.labels.tolist() == list("abab")


def test_workbook_with_title_and_margin(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Birds"],
        [],
        HEADER.strip().split(","),
        *([*v, c] for v, c in zip(VALUES, "abab", strict=True)),
    ]:
        book.active.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert read_data(tmp_path / "t.xlsx").samples.to_numpy().tolist() == VALUES


def test_workbook_with_a_cover_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Survey"])
    sheet = book.create_sheet()
    for row in [["x", "y", "class"], ["1,5", "1.200", "a"], ["2,25", "990", "b"]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_data(tmp_path / "t.xlsx").samples.to_numpy().tolist() == [[1.5, 1200], [2.25, 990]]


def test_one_decimal_comma_among_text(saved):
    data = read_data(saved("1,5;red;big;a\n2,5;blue;small;b\n"))
    assert data.samples["column 1"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize("label", ["Colour ", 3, "3"])
def test_label_by_name_or_number(saved, label):
    data = read_data(saved(TABLE), label)
    assert (data.label_name, list(data.samples)) == ("colour", ["length", "mass", "class"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.replace("1350", "13S0"), "line 3, column 'mass': '13S0'"),
        (TABLE.replace("1350", "inf"), "line 3, column 'mass': 'inf'"),
        (TABLE.replace("1350", "1e999"), "line 3, column 'mass': '1e999'"),
        (BODY.replace("1.5", "abc"), "line 1, column 1: 'abc'"),
        (TABLE + TABLE, "line 6: repeats the header"),
        (TABLE[:-7], "line 5: has 2 cell"),
        (TABLE.replace("blue", '"blue'), "quotation mark"),
        ('x,class\n"1,200",a\n"3,400",b\n', "thousands separator"),
        (TABLE.replace(",b\n", ",a\n"), "only one class"),
        ("x,y\n" + "".join(f"{i % 7},{i / 3}\n" for i in range(40)), "looks continuous"),
        (HEADER, "no rows"),
        ("", "empty"),
        (bytes(range(256)) * 8, "binary file"),
        (b"PK\x03\x04 cut", "damaged"),
    ],
)
def test_bad_tables_name_the_file_and_cause(saved, content, message):
    path = saved(content)
    with pytest.raises(NeurosnnError, match=message) as error:
        read_data(path)
    assert str(error.value).startswith(f"{path}: ")


def test_zip_bomb(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * (8 << 20))
    with pytest.raises(NeurosnnError, match="when unpacked"):
        read_data(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("given", "classes", "notice"),
    [
        (["1", "1.0", "2", "2.000e+00"], {"1", "2"}, ""),
        (["None", "Mild", "none", "None"], {"None", "Mild"}, ""),
        (["NA", "EU", "NA", "EU"], {"NA", "EU"}, "taken as a class"),
        (["cat", "dog"] * 9 + ["NA"], {"cat", "dog"}, "1 of 19 rows have no label"),
        (["1", "2", "NA", "", "?"], {"1", "2"}, "3 of 5 rows have no label"),
        (["+", "-", "+", "-"], {"+", "-"}, ""),
        (["cat", "dog", "cat.", "dog"], {"cat", "cat.", "dog"}, "look alike"),
    ],
)
def test_labels(saved, caplog, given, classes, notice):
    data = read_data(saved("x,class\n" + "".join(f"{i}.5,{label}\n" for i, label in enumerate(given))))
    assert set(data.labels) == classes
    assert notice in caplog.text if notice else not caplog.text


def test_levels_that_are_mostly_numbers_are_categories(saved):
    rows = "".join(f"{doors},{'ab'[i % 2]}\n" for i, doors in enumerate(["2", "3", "4", "5more"] * 5))
    assert set(read_data(saved("doors,class\n" + rows)).samples["doors"]) == {"2", "3", "4", "5more"}


@pytest.mark.parametrize("header", ["", "cap,smell,kind\n"])
def test_table_of_only_text(saved, header):
    assert len(read_data(saved(header + "x,p,e\nb,n,p\nx,n,e\nb,p,p\n"))) == 4


def test_unusable_columns(saved):
    rng, n = np.random.default_rng(0), 200
    repeated = rng.integers(10**6, 2 * 10**6, n)
    repeated[:20] = repeated[20:40]
    kept = {
        "sorted": np.sort(rng.normal(size=n)),
        "price": rng.integers(10**5, 10**7, n),
        "sensor_id": np.arange(n) % 3,
        "flag": ["x", None] * (n // 2),
    }
    dropped = {
        "PatientID": (rng.permutation(n), "an ID"),
        "column 7": (repeated, "an ID"),
        "tag": ([f"N{i}" for i in range(n)], "an ID"),
        "seen": (pd.to_datetime(rng.integers(9000, 9040, n), unit="D"), "a date"),
        "story": ([f"it was seen {i} times" for i in range(n)], "free text"),
        "same": (1.0, "constant"),
        "nothing": (np.nan, "empty"),
    }
    frame = pd.DataFrame(kept | {name: values for name, (values, _) in dropped.items()})
    data = read_data(saved(frame.assign(label=rng.choice(["a", "b"], n)).to_csv(index=False)))
    assert data.left_out == {name: reason for name, (_, reason) in dropped.items()}


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [("iris", (150, 4), 3), ("wdbc", (569, 30), 2), ("wine", (178, 13), 3), ("digits", (1797, 61), 10),
     ("xor", (400, 2), 2), ("yinyang", (6000, 4), 3)],
)  # fmt: skip
def test_built_in_names(name, shape, classes):
    data = read_data(name)
    assert (data.samples.shape, len(set(data.labels))) == (shape, classes)


def test_unknown_name():
    with pytest.raises(NeurosnnError, match="did you mean 'iris'"):
        read_data("irs")


def test_fold_is_ascii_only():
    assert fold(" \tÉté A\xa0\n") == "Été a\xa0"


def test_import_is_light():
    code = "import sys, neurosnn.data; print(sorted({'sklearn', 'h5py', 'openpyxl'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
