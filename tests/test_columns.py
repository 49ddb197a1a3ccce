"""Which columns are clustered, which name the rows, and which stay with the tree."""

import datetime
import gzip
import pickle
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy.cluster.hierarchy import linkage

import gpuhc
from gpuhc.tables.prepare.new_rows import read_new_rows
from gpuhc.tables.prepare.sources import as_source

pytestmark = pytest.mark.filterwarnings("ignore::gpuhc.api.cluster.MissingRowsWarning")
GENES = "7157 1 5 9\n672 2 6 9\n100287102 9 5 1\n1956 9 6 2\n"
RANDOM = np.random.default_rng(0)
EMBEDDINGS = RANDOM.normal(size=(12, 24)).astype(np.float32)
EMBEDDINGS /= np.linalg.norm(EMBEDDINGS, axis=1, keepdims=True)
TEXTS = [f"the text, number {row // 2}" if row < 4 else f"text {row}" for row in range(12)]


@pytest.fixture
def file(tmp_path):
    def file(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return file


@pytest.mark.parametrize(
    "header",
    [
        *("Geneid", "ENTREZID", "ID_REF", "CUSTID", "account_number", "Zip", "Phone", "userid"),
        *("id_cliente", "OrderNo", "tweetid", "Gene", "postal_code", "S.No", "Kundennummer"),
    ],
)
def test_an_identifier_names_the_rows(file, header):
    tree = gpuhc.cluster(file(f"{header} s1 s2 s3\n{GENES}"), metric="correlation")
    assert tree.cut(2).tolist() == [1, 1, 2, 2]
    assert tree.names == ["7157", "672", "100287102", "1956"]


@pytest.mark.parametrize(
    ("header", "values", "reason"),
    [
        ("Zip", [94110, 94110, 10001, 60601], "an identifier"),
        ("Phone", [4155550101, 2125550199, 3125550142, 4155550101], "an identifier"),
        ("GEOID", [36061, 36047, 36061, 17031], "an identifier"),
        ("store_number", [1, 2, 1, 3], "an identifier"),
        ("x3", [1234567890123456789, 2234567890123456789] * 2, "an identifier"),
        ("signup", [20240101, 20240315, 20231231, 20240101], "dates"),
        ("month", [202401, 202402, 202312, 202401], "dates"),
        ("created_at", [1704067200, 1704153600, 1704067200, 1704240000], "dates"),
        *(
            (header, [14, 31, 8, 22], None)
            for header in ("malic_acid", "amount_paid", "LIPID", "number_of_visits", "price_index")
        ),
        ("joined", [44931, 44948, 45302, 44931], "dates"),
        ("member", [True, False, True, True], None),
        ("copy_number", [2, 2, 3, 1], None),
        ("student", [0, 1, 1, 0], None),
        ("revenue", [20240101, 20451399, 20231231, 20240101], None),
        ("sample_id", [0.5, 1.5, 2.5, 3.5], None),
    ],
)
def test_whole_numbers_beside_names(file, header, values, reason):
    frame = pd.DataFrame({"who": list("abcd"), "x": [1, 5, 2, 9], header: values})
    for data in (frame, file(frame.to_csv(index=False))):
        info = gpuhc.cluster(data).info
        assert info["columns"] == (["x"] if reason else ["x", header])
        assert info["label"] == header or info["unused_columns"].get(header) == reason


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 5, 2, 9], "cell_number": [1200, 350, 8800, 41]},
        {"Kunde": [4711000123, 4711000987, 4711000555, 4711000341], "x": [1, 5, 2, 9]},
    ],
)
def test_an_unclear_column_stops_the_run_until_it_is_given_a_role(columns):
    (unclear,) = set(columns) - {"x"}
    with pytest.raises(ValueError, match=f'label="{unclear}".*columns='):
        gpuhc.cluster(columns)
    assert gpuhc.cluster(columns, label=unclear).info["columns"] == ["x"]
    assert gpuhc.cluster(columns, annotate=unclear).info["columns"] == ["x"]
    assert gpuhc.cluster(columns, columns=list(columns)).info["columns"] == list(columns)


@pytest.mark.parametrize(("header", "start", "is_name"), [("Lauf", 1, True), ("age", 20, False)])
def test_a_first_column_that_counts_the_rows_names_them(header, start, is_name):
    info = gpuhc.cluster({header: np.arange(12) + start, "y": np.arange(12) % 5}).info
    assert info["columns"] == [header, "y"][is_name:]


COURSE = "TP53 1.2 0.3 2.5 0.1 3.1 0.9\nMYC 0.4 2.2 1.1 3.3 0.2 1.8\nKRAS 2.1 0.5 0.7 1.9 2.4 0.3\n"


@pytest.mark.parametrize("header", ["gene 0 0.5 1 2 4 8", "ID_REF 101 205 133 7 90 12"])
def test_numbers_beside_a_heading_are_the_header(file, header):
    tree = gpuhc.cluster(file(f"{header}\n{COURSE}"))
    assert (tree.names, tree.info["columns"]) == (["TP53", "MYC", "KRAS"], header.split()[1:])


@pytest.mark.parametrize(
    "text",
    [
        f"ORF 0 0.5 1 2 4 8\n{COURSE}",
        f"ORF 10.5 3.3 1.1 0.3 0.1 0.0\n{COURSE}",
        f"ORF 0 0 2 2 8 8\n{COURSE}",
        f"ORF 101 205 133 7 90 12\n{COURSE}",
        "mutant 0.0 0.5 2.0\nK12 0.1 0.4 0.9\nB7 0.1 0.2 0.7\nW3 0.2 0.5 0.6\n",
        "0 0.5 1 2 4 8\n" + "".join(line.split(" ", 1)[1] for line in COURSE.splitlines(True)),
    ],
)
def test_a_first_row_unlike_the_others_is_asked_about(file, text):
    with pytest.raises(ValueError, match="could be the header or data"):
        gpuhc.cluster(file(text))
    assert len(gpuhc.cluster(file(text), header=True).names) == 3
    assert len(gpuhc.cluster(file(text), header=False).names) == 4


def test_years_are_a_header_with_no_names_below(file):
    assert gpuhc.cluster(file("1940,1950\n22.2,59.6\n10.5,29\n")).info["columns"] == [
        "1940",
        "1950",
    ]


def test_a_first_row_like_the_others_is_data(file):
    assert gpuhc.cluster(file(COURSE)).names == ["TP53", "MYC", "KRAS"]


def embedded(cells):
    return {"id": np.arange(12) + 1, "text": TEXTS, "embedding": cells, "stars": np.arange(12) % 5}


def as_parquet(folder):
    pd.DataFrame(embedded(list(EMBEDDINGS))).to_parquet(folder / "texts.parquet")
    return folder / "texts.parquet"


def as_csv(folder):
    pd.DataFrame(embedded(EMBEDDINGS.tolist())).to_csv(folder / "texts.csv", index=False)
    return folder / "texts.csv"


WITH_EMBEDDINGS = {
    "Parquet": as_parquet,
    "CSV": as_csv,
    "pandas, arrays": lambda _: pd.DataFrame(embedded(list(EMBEDDINGS))),
    "pandas, lists": lambda _: pd.DataFrame(embedded(EMBEDDINGS.tolist())),
    "pandas on Arrow": lambda folder: pd.read_parquet(as_parquet(folder), dtype_backend="pyarrow"),
    "Polars, arrays": lambda _: pl.DataFrame(embedded(EMBEDDINGS)),
    "Polars, lists": lambda folder: pl.read_parquet(as_parquet(folder)),
    "dict": lambda _: embedded(EMBEDDINGS),
}


@pytest.mark.parametrize("form", WITH_EMBEDDINGS)
def test_a_column_of_embeddings_is_found_and_not_standardized(tmp_path, form):
    data = WITH_EMBEDDINGS[form](tmp_path)
    tree = gpuhc.cluster(data)
    np.testing.assert_allclose(tree.linkage, linkage(EMBEDDINGS.astype(float), "ward"), rtol=1e-9)
    assert (tree.names, tree.info["columns"]) == (TEXTS, ["embedding"])
    assert tree.info["embeddings"]
    if form in ("Parquet", "pandas, arrays", "Polars, arrays", "Polars, lists", "dict"):
        assert tree.prepared.points.dtype == np.float32
    for new in (data, EMBEDDINGS, {"vector": EMBEDDINGS}):
        np.testing.assert_array_equal(read_new_rows(new, tree.prepared.encoding), EMBEDDINGS)


def test_embeddings_that_are_missing_short_or_several():
    cells = EMBEDDINGS.tolist()
    assert gpuhc.cluster(embedded([[], None, *cells[2:]])).info["missing_cells"] == {"embedding": 2}
    with pytest.raises(ValueError, match=r"row 0 .* has 23 values where 24"):
        gpuhc.cluster(embedded([cells[0][1:], *cells[1:]]))
    twice = embedded(cells) | {"other": cells, "tags": [["a"], ["b", "c"]] * 6}
    with pytest.raises(ValueError, match=r"'embedding', 'other' each hold vectors.*columns="):
        gpuhc.cluster(twice)
    assert gpuhc.cluster(twice, columns=["other", "stars"]).prepared.points.shape == (12, 25)
    assert gpuhc.cluster({"x": range(12), "name": twice["tags"]}).info["columns"] == ["x"]


@pytest.mark.parametrize("padding", [0, 1016])
@pytest.mark.parametrize(
    ("header", "row"),
    [("", "{bits}"), ("fp\n", "{bits}"), ("name,fp,mass\n", "m{at},{bits},1.{at}")],
)
def test_strings_of_bits_are_fingerprints(file, padding, header, row):
    prints = ["01110000", "01100000", "00000111", "00000011"]
    rows = (row.format(at=at, bits=bits + "0" * padding) for at, bits in enumerate(prints))
    tree = gpuhc.cluster(file(header + "\n".join(rows)), metric="tanimoto")
    np.testing.assert_allclose(tree.linkage[:, 2], [1 / 3, 1 / 3, 1])


def test_linkage_reads_strings_of_bits_too():
    frame = pd.DataFrame({"fp": ["01110000", "01100000", "00000111", "00000011"]})
    np.testing.assert_allclose(gpuhc.linkage(frame, "average", "tanimoto")[:, 2], [1 / 3, 1 / 3, 1])


def test_names_from_a_list_or_a_file(file):
    names = file("\ufeff" + "\r\n".join(TEXTS) + "\r\n\r\n", "names.txt")
    for label in (TEXTS, np.array(TEXTS), pl.Series(TEXTS), names, str(names)):
        assert gpuhc.cluster(EMBEDDINGS, label=label).names == TEXTS
    with pytest.raises(ValueError, match="13 names for 12 rows"):
        gpuhc.cluster(EMBEDDINGS, label=["header", *TEXTS])
    with pytest.raises(FileNotFoundError):
        gpuhc.cluster(EMBEDDINGS, label="absent.txt")


PATIENTS = """code,email,age,Body  mass,fee,diagnosis,ward,lead
007,ann@example.org,34,61.50,"$1,021",asthma,1,<5.5
008,bob@example.org,51,,$980,gout,2,7.25
009,cy@example.org,29,70.25,"$2,400",asthma,1,<5.5
010,di@example.org,62,88.00,$15,gout,2,<5.5
"""


@pytest.mark.parametrize("options", [{"columns": ["age", "Body mass"], "label": "code"}, {}])
def test_unused_cells_are_not_kept(file, tmp_path, options):
    tree = gpuhc.cluster(file(PATIENTS), **options)
    tree.save(tmp_path / "tree.npz")
    with np.load(tmp_path / "tree.npz") as arrays:
        saved = b"".join(array.tobytes() for array in arrays.values())
    for content in (pickle.dumps(tree), saved):
        assert b"007" in content
        assert not any(secret in content for secret in (b"example.org", b"asthma", b"<5.5"))


def test_kept_cells_stay_as_typed(file):
    options = {"columns": ["fee", "Body mass"], "annotate": ["diagnosis", "ward"]}
    table = gpuhc.cluster(file(PATIENTS), sample_weight="age", **options).prepared
    headers = ["code", "age", "Body  mass", "fee", "diagnosis", "ward"]
    assert list(table.kept_columns().values()) == headers
    assert table.cells([0, 1]).to_numpy().tolist() == [
        ["007", "34", "61.50", "$1,021", "asthma", "1"],
        ["008", "51", "", "$980", "gout", "2"],
    ]
    assert table.annotations["diagnosis"].cat.categories.tolist() == ["asthma", "gout"]
    assert table.annotations["ward"].tolist() == [1, 2, 1, 2]


def test_a_large_table_keeps_the_spelling_of_formatted_columns_only(file, monkeypatch):
    monkeypatch.setattr("gpuhc.tables.prepare.keeping._MOST_TYPED_CELLS", 0)
    table = gpuhc.cluster(file(PATIENTS), columns=["code", "age", "fee"], label="email").prepared
    assert list(table.as_typed) == ["code", "fee"]
    assert table.cells([0]).to_numpy().tolist() == [["007", "ann@example.org", "34", "$1,021"]]


def test_annotations_from_elsewhere():
    kinds = {"kind": list("ab") * 6}
    for options in ({}, {"target": "columns"}):
        data = EMBEDDINGS.T if options else EMBEDDINGS
        annotations = gpuhc.cluster(data, annotate=kinds, **options).prepared.annotations
        assert annotations["kind"].tolist() == kinds["kind"]
    with pytest.raises(ValueError, match="each of the 11 items"):
        gpuhc.cluster(EMBEDDINGS[1:], annotate=kinds)


def test_a_workbook_keeps_its_types(tmp_path):
    rows = [
        ["007", 0.1 + 0.2, 3, True, datetime.date(2024, 1, 31)],
        ["008", "1,5", None, False, datetime.date(2024, 2, 1)],
        ["009", 1e-20, 5, True, None],
    ]
    book = openpyxl.Workbook()
    for row in [["code", "x", "n", "flag", "day"], *rows]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    table = as_source(tmp_path / "book.xlsx")
    for name, cells in zip(table.columns, zip(*rows, strict=True), strict=True):
        assert table.typed(name).dropna().tolist() == pytest.approx(
            [c for c in cells if c is not None]
        )
    tree = gpuhc.cluster(table, missing="pairwise")
    np.testing.assert_allclose(tree.prepared.values, [[0.3, 3, 1], [1.5, np.nan, 0], [1e-20, 5, 1]])
    assert tree.info["unused_columns"] == {"day": "dates"}


def test_a_compressed_file_is_read_as_the_plain_one(tmp_path):
    plain = Path(__file__).parent / "data" / "f1.csv"
    packed = tmp_path / "table.tsv.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes().replace(b",", b"\t")))
    np.testing.assert_array_equal(gpuhc.cluster(packed).linkage, gpuhc.cluster(plain).linkage)
    for damaged in (packed.read_bytes()[:-20], plain.read_bytes()):
        packed.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot be unpacked"):
            gpuhc.cluster(packed)
