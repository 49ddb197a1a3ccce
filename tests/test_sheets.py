import datetime
import random
import re

import numpy as np
import pandas as pd
import pytest

import gpuhc
from gpuhc.support.output import make_way, spreadsheet_text
from gpuhc.tree.storage import sheets
from gpuhc.tree.storage.sheets import Sheet, write_sheets
from tests.command.outputs import cells, rows

TEXTS = ["=1+1", "{=A1}", "007", "1E5", "http://a.example", "<r>a</r>", "<r><t>&</r>", "é😀", " a "]


def test_no_cell_of_a_csv_file_is_a_formula():
    rng = random.Random(0)
    pieces = [*"--+=@ \t\r\n\0.e", "5", "x", "＝"]  # noqa: RUF001
    for _ in range(3000):
        texts = ["".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(2)]
        assert sheets.inert(texts) == [spreadsheet_text(re.sub("\r\n?", "\n", t)) for t in texts]


def test_text_stays_text_in_a_workbook_and_in_parquet(tmp_path):
    sheet = Sheet(["=A2"], [pd.Series(TEXTS)])
    write_sheets(tmp_path / "t.xlsx", {"Rows": sheet})
    write_sheets(tmp_path / "t.parquet", {"Rows": sheet})
    assert cells(tmp_path / "t.xlsx") == [["=A2"], *([text] for text in TEXTS)]
    assert pd.read_parquet(tmp_path / "t.parquet")["=A2"].tolist() == TEXTS


def test_a_workbook_keeps_types_and_spells_out_what_excel_cannot_hold(tmp_path):
    noon = datetime.datetime(2024, 2, 29, 12, 30)
    kept = [1, -2.5, True, noon, datetime.time(8, 15), datetime.timedelta(hours=30), None, "x"]
    spelled = [2**60 + 1, np.inf, noon.replace(tzinfo=datetime.UTC), datetime.date(1850, 1, 1)]
    sheet = Sheet(["a", "a"], [pd.Series(kept + spelled, dtype=object), np.arange(12)])
    write_sheets(tmp_path / "t.xlsx", {"Rows": sheet})
    found = [row[0] for row in cells(tmp_path / "t.xlsx")[1:]]
    assert found == kept + list(map(str, spelled))
    assert found[2] is True
    write_sheets(tmp_path / "t.parquet", {"Rows": sheet})
    assert pd.read_parquet(tmp_path / "t.parquet").columns.tolist() == ["a", "a (2)"]


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("t.xlsx", np.zeros(2**20), "1,048,575 rows"),
        ("t.xlsx", pd.Series(["x" * 40_000]), "Row 2 of column 'a'"),
        ("t.xls", np.zeros(1), r"\.xlsx"),
        ("t.csv.gz", np.zeros(1), r"\.parquet"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, column, message):
    with pytest.raises(ValueError, match=message):
        write_sheets(tmp_path / name, {"Rows": Sheet(["a"], [column])})
    assert not list(tmp_path.iterdir())


def test_no_header_is_taken_twice():
    headers = ["title", "cluster", "cluster_previous", "distance_previous"]
    assert make_way(headers, ["cluster", "title", "distance"]) == [
        *("title_previous", "cluster_previous", "cluster_previous_previous", "distance_previous")
    ]


def test_a_tree_writes_its_labels_beside_its_own_rows_only(tmp_path):
    shops = pd.DataFrame({"shop": ["a", "b", "c"], "x": [0, 1, 9], "note": ["p", "q", "=r"]})
    tree = gpuhc.cluster(shops, label="shop")
    tree.write_labels(tmp_path / "t.csv", 2, rows=shops, titles={1: "Near", 2: "Far"})
    assert rows(tmp_path / "t.csv")[::3] == [
        ["shop", "x", "note", "cluster", "title", "representative"],
        ["c", "9", "'=r", "2", "Far", "True"],
    ]
    for other in (shops[:2], shops[::-1]):
        with pytest.raises(ValueError, match="3 rows that were clustered"):
            tree.write_labels(tmp_path / "t.csv", 2, rows=other)
    with pytest.raises(ValueError, match="replace the input"):
        tree.write_labels(tmp_path / "t.csv", 2, rows=tmp_path / "t.csv")
