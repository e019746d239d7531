from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io import delimited, text
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.io.table_writer import write_table
from dolfinx_besov.io.tables import read_table

CLEAN = "name,x,value,sigma\nForêt,0.25,-1234.5,0.1\n007,1,2e-05,\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SEEDED = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "obs.csv"


def read_readings(source):
    return read_table(source, ["x", "value", "sigma", "use", "t"], ["name"], ["x", "value"])


@pytest.fixture(scope="module")
def read(path):
    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_readings(path)

    return read


FORMS = {
    "clean": CLEAN,
    "semicolons": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "spaces": "name  x (m)  value sigma\nForêt\t0.25  -1234.5 0.1\n  007 1 2e-05 nan \n",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r"),
    "padded": CLEAN.replace(",", " , "),
    "capitals and units": CLEAN.replace("name,x,value", 'Name,X [m],"VALUE\n(m)"'),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "titles": "sep=;\nReadings of x and value, 12 03 2024;;;\n# x value\nSite;7\n" + GERMAN,
    "commented header": "# " + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "quoted": '"name","x","value","sigma"\n"Forêt" ,"0,25","-1234,5","0,1"\n"007",1,2e-05,""',
    "unicode minus": CLEAN.replace("-", "−"),
    "numeric titles": "name,x,value,sigma,1,2\nForêt,0.25,-1234.5,0.1,5,6\n007,1,2e-05,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, form):
    table = read(FORMS[form])
    assert table["name"].tolist() == ["Forêt", "007"]
    assert table["x"].tolist() == [0.25, 1]
    assert table["value"].tolist() == [-1234.5, 2e-5]
    np.testing.assert_equal(table["sigma"], [0.1, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("1,2\n3,4\n", "no header line"),
        ("x,value\n", "no rows"),
        ("x,depth\n1,2\n", "no column 'value'.*'depth'"),
        ("x,value,x\n1,2,3\n", "columns 1 .* and 3 .* both give x"),
        ("1,2\nx,value\n3,4\n", "line 1: this looks like data"),
        ("x,a,value\n1,b,2\nx,a,value\n3,b,4\n", "line 3: x is 'x'"),
        ("x,value\n1,2\n\n3,\n", "line 4: value is missing"),
        ("x,value\n1,inf\n", "line 2: value is infinite"),
        ("x,value\n1,1_0\n", "not a number"),
        ("name,x,value,sigma\nB3,1,2,n/a\n", r"line 2 \(B3\): sigma is 'n/a'"),
        ("x,value\n1,2,5\n", "line 2: the header has 2 columns"),
        ("x,value,\n1,2,5\n", "without a title"),
        ("x,value,sigma\n1,2\n", "line 2: the header has 3 columns"),
        ("x value name\n1 2\n", "line 2: the header has 3 columns"),
        ("x;value\n1;1.234\n", "may mean 1234 or 1.234"),
        ("x;value\n1;1,234\n", "may mean 1234 or 1.234"),
        ("x;value\n0,5;1.234\n", "one decimal mark"),
        ("x;value\n0,5;1.234,5\n", "without thousands marks"),
        ('x,value,note\n1,2,"open\n3,4,\n', "line 2: .* closes it"),
        ('x,value,note\n1,2,"\n3,4,"\n', "line 2: a quoted cell takes in"),
        ("well,x,value\nA,1,2\nB,3,4\nTotal,4,6\n", "line 4: 'Total' looks like a summary"),
        (b"PK\x03\x04\x00\x00\x81", "not a text file"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=f"obs.csv.*{message}"):
        read(content)


def test_files_that_cannot_be_tables(tmp_path):
    (tmp_path / "obs.xlsx").write_text(CLEAN)
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_readings(tmp_path / "obs.xlsx")
    with pytest.raises(InputError, match="No such file"):
        read_readings(tmp_path / "obs.csv")


@pytest.mark.parametrize(
    ("module", "limit"), [(delimited, "MAX_TABLE_ROWS"), (text, "MAX_TEXT_BYTES")]
)
def test_limits(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read(CLEAN)


def test_columns_are_listed_and_echoed(read):
    table = read("X (m);T;t;Value;Use;Note\n1,234;0,5;2;0,5;Yes;1,5 m\n2;7;3;4;FALSE;NA\n")
    assert table.used == ["X (m)", "t", "Value", "Use"]
    assert table.ignored == ["T", "Note"]
    assert "t" in table
    assert "sigma" not in table
    assert table.frame.to_dict("list") == {
        "x": [1.234, 2],
        "T": ["0.5", "7"],
        "t": [2, 3],
        "value": [0.5, 4],
        "use": [1, 0],
        "Note": ["1,5 m", "NA"],
    }


def test_a_single_column_may_have_decimal_commas(path):
    path.write_text("x\n0,5\n\n1\n")
    assert read_table(path, ["x"], required=["x"])["x"].tolist() == [0.5, 1]


def test_rows_are_named_by_their_true_lines(read):
    table = read('Title\n\nx,value,name,note\n1,2,B1,"two\nlines"\n\n3,4,B3\n5,6\n')
    with pytest.raises(InputError, match=r"line 7 \(B3\): too far\n  also .*line 8$"):
        table.require(table["x"] < 2, "too far")


def test_a_data_frame_is_read_like_a_file():
    frame = pd.DataFrame(
        {"X": [1, 2], "value": ["0.5", 3], "name": [7, None], "use": [True, False], 5: [0.1, 0.2]},
        index=[10, 20],
    )
    table = read_readings(frame)
    assert table.frame.to_numpy().tolist() == [[1, 0.5, "7", 1, 0.1], [2, 3, "", 0, 0.2]]
    assert table.where(0) == "the DataFrame, row 10 (7)"


def test_text_never_becomes_a_formula(path):
    frame = pd.DataFrame({"=a": ["=1+1", "-2.5", "@b,c"], "x": [-0.1, np.nan, 1 / 3]})
    write_table(frame, path)
    assert path.read_text() == "'=a,x\n'=1+1,-0.1\n-2.5,\n\"'@b,c\",0.3333333333333333\n"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyError), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    for unwritable in tmp_path, path / "below.csv":
        with pytest.raises(InputError, match="Cannot write"):
            write_table(pd.DataFrame({"x": [1]}), unwritable)


FINITE = st.floats(allow_nan=False, allow_infinity=False)
LABELS = st.text("=+-@'\",; é1#").map(str.strip)


@SEEDED
@given(st.lists(st.tuples(LABELS, FINITE, FINITE), min_size=1, max_size=4))
def test_what_is_written_reads_back(path, rows):
    write_table(pd.DataFrame(rows, columns=["name", "x", "value"]), path)
    assert list(read_readings(path).frame.itertuples(index=False, name=None)) == rows


PIECES = st.sampled_from([*',;\t "\n\r#.-', "x", "value", "name", "1", "1,5", "1.234", "nan", "é"])
STARTS = st.sampled_from(["", "x,value\n", "x;value;name\n1;2;", "x value\n1 ", "x,value,\n1,2"])
SCRAMBLED = st.builds(lambda start, rest: start + "".join(rest), STARTS, st.lists(PIECES))


@settings(SEEDED, max_examples=600)
@given(SCRAMBLED | st.binary())
def test_any_file_gives_a_table_or_an_input_error(read, content):
    with suppress(InputError):
        table = read(content)
        assert len(table) == len(table["x"]) > 0
        assert np.isfinite([table["x"], table["value"]]).all()
