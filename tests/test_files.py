"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuhc.distances.metrics import find_metric
from gpuhc.tables.options import TableOptions
from gpuhc.tables.prepare.roles import find_roles
from gpuhc.tables.prepare.selection import select
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import TEXT, is_missing, read_number, read_numbers

DATA = Path(__file__).parent / "data"
CLEAN = (DATA / "f1.csv").read_text()
F1 = pd.read_csv(DATA / "f1.csv", index_col=0, dtype=str).map(float)
HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")


def choose(path, *, columns=None, label=None, takes_categories=False, **reading):
    table = as_source(path, **reading)
    roles = find_roles(TableOptions(columns=columns, label=label), list(table.columns))
    return select(table, roles, find_metric("gower" if takes_categories else "euclidean"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return choose(path, **options)

    return read


def formatted(spell, separator=","):
    text = io.StringIO()
    F1.map(spell).to_csv(text, sep=separator)
    return text.getvalue()


def grouped(thousands, decimal):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): decimal})


SAVED_AS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas, no header": SEMICOLONS.replace(".", ",").split("\n", 1)[1],
    "quoted decimal commas": formatted(grouped("", ",")),
    "thousands commas": formatted(grouped(",", ".")),
    "thousands points": formatted(grouped(".", ","), ";"),
    "thousands spaces": formatted(grouped("\u202f", ","), ";"),
    "thousands apostrophes": formatted(grouped("'", "."), ";"),
    "currency": formatted("${:,}".format),
    "units": formatted("{} km/h".format),
    "exponents": formatted("{:.12E}".format),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Formula 1\n" + CLEAN,
    "title with a comma": "Formula 1, 2014 to 2021\n\n" + SEMICOLONS,
    "title saved by a spreadsheet": "Formula 1,,,\n,,,\n" + CLEAN,
    "export details": "Year,2021\nExported,yesterday,noon\n" + CLEAN,
    "comments": "# Means\n# by season, all races\n" + CLEAN,
    "group names": "Team,Results,,Laps\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "padded cells": CLEAN.replace(",", " ,  "),
    "padded quotes": "".join('"' + '" , "'.join(r.split(",")) + '" \n' for r in [HEADER, *ROWS]),
    "no header": "\n".join(ROWS),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{row}\n" for row in [HEADER, *ROWS]),
    "footnote": CLEAN + "\nSource: race results\n",
    "totals": CLEAN + "Total," + ",".join(f"{total:.2f}" for total in F1.sum()),
    "totals with no name": CLEAN + "," + ",".join(f"{total:.2f}" for total in F1.sum()),
    "accounting format": formatted(" $  {:,} ".format),
    "years as headers": "team,2019,2020,2021\n" + "\n".join(ROWS),
    "distances as headers": "team,100m,400m,5km\n" + "\n".join(ROWS),
    "pandas' row names": CLEAN.replace("constructor", ""),
    "R's write.table": CLEAN.replace("constructor,", "").replace(",", "\t"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_clean_table(read, form):
    table = read(SAVED_AS[form])
    np.testing.assert_array_equal(table.matrix, F1.to_numpy())
    assert table.names == F1.index.tolist()


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("title", "Left out row 1 above the table ('Formula 1')"),
        ("footnote", "Left out row 12 below the table"),
        ("totals", "Left out row 11 as totals"),
        ("no header", "no header"),
        ("units", "km/h"),
        ("decimal commas", "decimal mark"),
        ("blank rows", "blank rows"),
    ],
)
def test_each_decision_is_reported(read, form, note):
    assert note in " ".join(read(SAVED_AS[form]).notes)


LONG = [f"n{i},{i / 7},{i % 9 or 'NA'},0{i % 90 + 10},k {i % 3}" for i in range(1, 301)]
LONG_FILES = {
    "regular": (True, LONG),
    "decimal commas": (True, [row.replace(",", ";").replace(".", ",") for row in LONG]),
    "a blank row": (False, [*LONG[:200], "", *LONG[200:]]),
    "a dash": (False, [*LONG[:200], "n,-,1,011,k 1", *LONG[200:]]),
    "a cell of two lines": (False, [*LONG[:200], '"a\nb",1.5,1,011,k 1', *LONG[200:]]),
    "a footnote": (False, [*LONG, "Source: made up"]),
    "a total": (False, [*LONG, f"Total,{300 * 301 / 14},,,"]),
}


@pytest.mark.parametrize("form", LONG_FILES)
def test_a_large_file_is_read_as_a_small_one_is(tmp_path, monkeypatch, form):
    is_regular, rows = LONG_FILES[form]
    header = "name,x,n,code,kind".replace(",", rows[0][2])
    path = tmp_path / "long.csv"
    path.write_text("\n".join(["A title", header, *rows]))
    small, expected = as_source(path), choose(path)
    monkeypatch.setattr("gpuhc.tables.read.bulk.FEWEST_BYTES", 0)
    large, found = as_source(path), choose(path)
    assert (large.reread is not None) == is_regular
    np.testing.assert_array_equal(found.matrix, expected.matrix)
    assert (found.names, found.unused, found.notes) == (
        expected.names,
        expected.unused,
        expected.notes,
    )
    assert large.place(250) == small.place(250)
    assert all((large.text(name) == small.text(name)).all() for name in small.columns)
    path.write_text("\n".join([header, *rows[:200], rows[0] + rows[0][2] + "7", *rows[200:]]))
    with pytest.raises(ValueError, match="Row 202 has 6 cells"):
        as_source(path)


def test_a_clean_file_needs_no_notes(read):
    assert read(CLEAN).notes == []


@pytest.mark.parametrize(
    "text", ["0,1\n2,3\n5,8\n", "0 1\n2 3\n5 8\n", "# x y\n  0.0   1.0\n  2.0   3.0\n  5.0   8.0\n"]
)
def test_numbers_with_no_header_are_all_data(read, text):
    assert read(text).matrix.tolist() == [[0, 1], [2, 3], [5, 8]]


@pytest.mark.parametrize(
    "text", ["0\n2\n5\n", "x\n0\n2\n5\n", "Body mass\n0\n2\n5\n", "id\n0\n2\n5"]
)
def test_one_column(read, text):
    assert read(text).matrix.tolist() == [[0], [2], [5]]


@pytest.mark.parametrize("index", [True, False])
def test_the_numbered_header_of_pandas(read, index):
    frame = pd.DataFrame(F1.to_numpy())
    np.testing.assert_array_equal(read(frame.to_csv(index=index)).matrix, frame)


@pytest.mark.parametrize(
    "header", ["", '""', "id", "ID", "store_id", "CustomerID", "Unnamed: 0", "index"]
)
def test_a_column_that_counts_the_rows_names_them(read, header):
    table = read(f"{header},x\n1,10\n2,30\n3,20\n")
    assert (table.variables, table.names) == (["x"], ["1", "2", "3"])


@pytest.mark.parametrize("header", ["paid", "acid", "x"])
def test_other_whole_numbers_are_variables(read, header):
    assert read(f"{header},y\n1,10\n2,30\n3,20\n").variables == [header, "y"]


@pytest.mark.parametrize("cell", ["NA", "\\N", "NULL", "", "n/a", "NaN", "#DIV/0!", "-"])
def test_missing_numbers(read, cell):
    np.testing.assert_array_equal(read(f"x,y\n1,{cell}\n2,5\n").matrix, [[1, np.nan], [2, 5]])


@pytest.mark.parametrize(
    "cell", ["12..5", "about 12", "12x", "1_000", "l2", "1.2.3", '"12,5"', "<5"]
)
@pytest.mark.parametrize("row", [2, 4])
def test_a_typo_is_an_error_with_its_place(read, cell, row):
    lines = ["name,x,y", "a,1.5,1", "b,2.5,2", "c,3.5,3"]
    lines[row - 1] = f"z,{cell},9"
    with pytest.raises(ValueError, match=f"row {row}, column 'x', '{cell.strip(chr(34))}'"):
        read("\n".join(lines))


def test_a_typo_in_the_only_column_is_not_taken_for_the_header(read):
    with pytest.raises(ValueError, match="row 2, column 'x'"):
        read("x\n12..5\n3\n4\n5\n")


def test_a_typo_in_a_column_that_is_not_chosen_does_not_matter(read):
    assert read("x,y\n1,2\n3,12..5\n5,6\n", columns=["X"]).matrix.ravel().tolist() == [1, 3, 5]


@pytest.mark.parametrize("header", ["name", "code", ""])
def test_names_stay_as_typed(read, header):
    assert read(f"{header},x\n007,1\n1E5,2\nNA,4\n").names == ["007", "1E5", "NA"]


def test_text_and_codes_are_named_as_unused(read):
    table = read("x,kind,zip,note\n1,a,01234,\n2,a,01234,\n4,b,94110,\n")
    assert table.unused == {"kind": "text", "zip": "text", "note": "empty"}


@pytest.mark.parametrize(
    ("text", "message", "settled_by", "right"),
    [
        ("a;b\n1.234;5\n2.500;6\n", "row 2.*decimal=", {"decimal": ","}, [[1234, 5], [2500, 6]]),
        ('a,b\n"1,234",5\n7,6\n', "row 2.*decimal=", {"decimal": "."}, [[1234, 5], [7, 6]]),
        ("x\n1,5\n2,5\n", "separator=", {"separator": ";"}, [[1.5], [2.5]]),
        ("a,b\nkg,m\n1,2\n3,4\n", 'skip_rows="2"', {"skip_rows": "2"}, [[1, 2], [3, 4]]),
        ("s,400,402,404\nx,1,5,2\n", "header=True", {"header": True}, [[1, 5, 2]]),
        ("s,0,6,24\nx,1.5,5,2\n", "header=True", {"header": True}, [[1.5, 5, 2]]),
        ("1,5 2\n3,5 4,5\n", "separator=", {"separator": "space"}, [[1.5, 2], [3.5, 4.5]]),
        ("1,l2\n3,4\n5,6\n", "header=True", {"skip_rows": [1]}, [[3, 4], [5, 6]]),
        ("é,b\n1,2\n".encode("cp1252"), "encoding=", {"encoding": "cp1252"}, [[1, 2]]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, settled_by, right):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert read(text, **settled_by).matrix.tolist() == right


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells"),
        ('n,x\n"Bo,1\nAl,2\n"Cy",3\n', "Row 2 has a quotation mark"),
        ('n,x\nAl,2\n"Cy,3\n', "Row 3 has a quotation mark"),
        ("n,x\na,1 kg\nb,5 g\n" + "c,2 kg\n" * 9, "row 3, column 'x'.*'kg'"),
        ("a,b\nx,y\nx,z\n", "no column of numbers.*gower"),
    ],
)
def test_broken_files_are_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_row_called_total_that_is_none_stays(read):
    table = read("firm,x\nBP,3\nShell,5\nTotal,6\n")
    assert table.names == ["BP", "Shell", "Total"]
    assert "row 4" in table.notes[0]


def test_a_sum_under_another_name_stays_and_is_pointed_out(read):
    table = read(CLEAN + "All teams," + ",".join(map(str, F1.sum())))
    assert table.names[-1] == "All teams"
    assert 'skip_rows="11"' in table.notes[0]


def test_negative_numbers_as_accountants_write_them(read):
    text = "x,y\n(3),$ (3.00)\n3-,($3)\n0, $ -   \n−3,-$3\n"
    assert read(text).matrix.tolist() == [[-3, -3], [-3, -3], [0, 0], [-3, -3]]


@pytest.mark.parametrize(
    "day", ["2024-01-0{}", "0{}.01.2024", "1/{}/2024 9:30 AM", "{} Jan 2024", "{}-Jan-24"]
)
def test_dates_are_not_categories(read, day):
    text = "name,day,x\n" + "".join(f"n{i},{day.format(i)},{i * i}\n" for i in (1, 2, 3))
    assert read(text, takes_categories=True).unused == {"day": "dates"}


def test_text_that_is_partly_numbers_is_pointed_out(read):
    table = read("x,lead\n1,<5\n5,<5\n2,7.5\n")
    assert table.unused == {"lead": "text"}
    assert "'lead' has numbers, but also other text, as in row 2" in table.notes[0]


def test_a_table_of_categories_with_and_without_a_header(read):
    answers = "yes,red\nno,red\nyes,blue\n"
    assert len(read("q1,q2\n" + answers, takes_categories=True).matrix) == 3
    assert len(read(answers, takes_categories=True).matrix) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x\n" + "9" * (limits.MAX_CELL_CHARACTERS + 1), "131,072 characters"),
        ("1," * (limits.MAX_COLUMNS + 1), "100,000 columns"),
        ("1," * 50_000 + "\n1" * 50_000, "250,000,000 cells"),
        ("\n" * (limits.MAX_ROWS + 2), "20,000,000 rows"),
    ],
    ids=["cell", "columns", "cells", "rows"],
)
def test_limits(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_a_workbook_with_a_title_a_margin_and_several_sheets(read):
    rows = [[None, *row] for row in [HEADER.split(","), *F1.itertuples()]]
    other = [["name", "x"], ["007", "1,5"], [12, 2.25]]
    cover = [["Exported today"], [], ["Confidential"]]
    content = workbook(
        {"empty": [], "cover": cover, "means": [["Formula 1"], [], *rows], "other": other}
    )
    table = read(content, "book.xlsx")
    np.testing.assert_array_equal(table.matrix, F1)
    assert table.names == F1.index.tolist()
    assert table.place(0) == "row 4"
    assert "'means'" in table.notes[0]

    table = read(content, "book.XLSX", sheet="other")
    assert (table.names, table.matrix.tolist()) == (["007", "12"], [[1.5], [2.25]])
    with pytest.raises(ValueError, match=r"no sheet 'x'.*'other'"):
        read(content, "book.xlsx", sheet="x")


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(read):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(content)
    with pytest.raises(ValueError, match="stray cell"):
        read(content.getvalue(), "book.xlsx")


def test_parquet(read):
    table = read(F1.to_parquet(), "table.parquet")
    np.testing.assert_array_equal(table.matrix, F1)
    assert (table.label, table.names) == ("constructor", F1.index.tolist())


def test_npy_is_mapped_and_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", F1.to_numpy(np.float32))
    mapped = as_source(tmp_path / "a.npy")
    assert isinstance(mapped, np.memmap)
    assert (mapped.dtype, mapped.mode) == (np.float32, "r")
    np.save(tmp_path / "b.npy", np.array([{}], object))
    with pytest.raises(ValueError, match="array of numbers"):
        as_source(tmp_path / "b.npy")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy"])
def test_damaged_binary_files_get_a_message(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    {"xlsx": F1.to_excel, "parquet": F1.to_parquet, "npy": lambda p: np.save(p, F1)}[suffix](path)
    whole = path.read_bytes()
    for content in (b"", whole[: len(whole) // 2], CLEAN.encode()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="The file"):
            as_source(path)

    rng, refusals = random.Random(0), []
    for _ in range(100):
        content = bytearray(whole)
        content[rng.randrange(len(whole))] = rng.randrange(256)
        path.write_bytes(content)
        try:
            as_source(path)
        except ValueError as error:
            refusals.append(str(error)[:9])
    assert refusals
    assert set(refusals) <= {"The file ", "The table"}


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([("", "."), (",", "."), (" ", "."), ("", ","), (".", ","), ("\u00a0", ",")]),
)
def test_any_number_reads_back_in_any_style(value, style):
    assert read_number(grouped(*style)(value)).value(style[1]) == value


def test_a_column_gives_the_values_of_its_cells_read_one_by_one():
    rng = random.Random(2)
    forms = ["{}", "-{}", "${}", "-${}", "$-{}", "€{}", "{}%", "({})", "{} kg", "NA", ""]
    digits = ["7", "007", "1,234", "1.234", "0,123", "12,34", "1,234.5", "1.234,5", "1\n2", "1e3"]
    for _ in range(2000):
        decimal, few = rng.choice([".", ",", None]), rng.sample(forms, rng.randint(1, 2))
        texts = [rng.choice(few).format(rng.choice(digits)) for _ in range(rng.randint(1, 3))]
        column = read_numbers(np.array(texts, TEXT), decimal)
        for text, value, unreadable in zip(texts, column.values, column.unreadable, strict=True):
            number = read_number(text)
            expected = number.value(decimal) if number and number.unit == column.unit else None
            assert (None if np.isnan(value) else value) == expected, (texts, decimal)
            assert unreadable == (expected is None and not is_missing(text)), (texts, decimal)


def test_random_tables_read_back_exactly_or_are_refused(read):
    rng = random.Random(0)
    names = ["a b", "O'Neil", 'say "x"', "x;y;z", "Lee, J", "p|q", "two\nlines", "é", "#1", "=a"]
    refused = 0
    for _ in range(300):
        separator = rng.choice(",;\t|")
        spell = grouped("", "." if separator == "," else rng.choice(".,"))
        width, digits = rng.randint(1, 5), rng.choice([None, 1, 2, 6])
        numbers = [
            [round(rng.gauss(0, 100), digits) for _ in range(width)]
            for _ in range(rng.randint(2, 12))
        ]
        rows = [[f"{rng.choice(names)} {i}", *map(spell, row)] for i, row in enumerate(numbers)]
        header = [["shop", *(f"size {c}, cm" for c in "abcde"[:width])]] * rng.randint(0, 1)
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, quoting=rng.choice([0, csv.QUOTE_ALL]))
        writer.writerows([["A title"], []] * rng.randint(0, 1) + header + rows)
        try:
            table = read(text.getvalue())
        except ValueError:
            refused += 1
            table = read(text.getvalue(), separator=separator, header=bool(header))
        assert table.matrix.tolist() == numbers, text.getvalue()
        assert table.names == [row[0] for row in rows], text.getvalue()
    assert refused <= 6


def test_any_text_is_read_or_refused_with_a_message(read):
    rng = random.Random(1)
    pieces = [
        *',,,,;;\t| "\n\n\n\n\r.-#()e%$\0²',
        "1",
        "25",
        "0.5",
        "007",
        "a",
        "id",
        "NA",
        "inf",
        "Total",
    ]
    outcomes = set()
    for _ in range(1000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 40)))
        try:
            read(text, header=rng.choice([None, None, True, False]))
            outcomes.add("read")
        except ValueError as error:
            outcomes.add("refused" if str(error).endswith(".") else f"{text!r}: {error}")
    assert outcomes == {"read", "refused"}
