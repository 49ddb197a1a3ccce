"""The cut and the titles: chosen on the command line, saved, and used again."""

import datetime
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuhc
from tests.command.outputs import cells, labels, rows

LINE = "name,x\na,0\nb,2\nc,5\nd,11\n"
AS_IT_IS = ("--no-standardize", "--method", "average")


def frame(printed):
    return pd.read_csv(io.StringIO(printed.out), keep_default_na=False)


@pytest.mark.parametrize("options", [("-k", 2, "-k", 3), ("-k", "2,3"), ("-k", "2, 3", "-k", 2)])
def test_several_k_give_columns_for_each(cluster, run, options):
    cluster(LINE, *AS_IT_IS, *options)
    for table in (pd.read_csv("out/labels.csv"), frame(run("cut", "out", *options))):
        assert table["cluster_2"].tolist() == [1, 1, 1, 2]
        assert table["cluster_3"].tolist() == [1, 1, 2, 3]
        assert table["representative_2"].tolist() == [False, True, False, True]
        assert table["title_3"].nunique() == 3
    assert json.loads(run("cut", "out", *options, "--json").out)["k"] == [2, 3]


def test_the_saved_cut_and_titles_are_the_default(cluster, run):
    cluster(LINE, *AS_IT_IS, "-k", 3, "--titles", "1=Small, cheap,3==Far")
    Path("new.csv").write_text("x,note\n10.5,007\n0.5,=x\n90,\n")
    assert frame(run("cut", "out"))["title"][[0, 3]].tolist() == ["Small, cheap", "'=Far"]
    printed = run("predict", "out", "new.csv", "--max-distance", 20)
    assert printed.out.splitlines() == [
        "x,note,cluster,title,distance",
        "10.5,007,3,'=Far,0.5",
        '0.5,\'=x,1,"Small, cheap",0.5',
        "90,,0,,79.0",
    ]
    assert "1 of 3 rows" in printed.err
    run("report", "out")
    assert "Small, cheap" in Path("out/report.html").read_text(encoding="utf-8")
    assert "title" not in frame(run("cut", "out", "-k", 2))
    assert frame(run("cut", "out", "--by", "silhouette"))["cluster"].max() == 2

    run("cut", "out", "-k", 2, "--titles", "2=Alone", "--save")
    assert frame(run("predict", "out", "new.csv"))["title"][0] == "Alone"
    both = frame(run("predict", "out", "new.csv", "-k", "2,4"))
    assert both[["cluster_2", "cluster_4"]].to_numpy().tolist() == [[2, 4], [1, 1], [2, 4]]


def test_the_output_has_the_format_of_its_name(cluster, run):
    cluster(LINE, *AS_IT_IS, "-k", 2)
    Path("new.csv").write_text("id;x;n\n007;10,5;3\n008;0,5;NA\n")
    for name in ("a.xlsx", "a.parquet", "a.tsv"):
        run("cut", "out", "-o", name)
        run("predict", "out", "new.csv", "-o", f"new-{name}")
    assert cells("a.xlsx") == [["name", "cluster"], ["a", 1], ["b", 1], ["c", 1], ["d", 2]]
    assert pd.read_parquet("a.parquet")["cluster"].tolist() == [1, 1, 1, 2]
    assert Path("a.tsv").read_text().startswith("name\tcluster\na\t1\n")
    typed = [["007", 10.5, 3, 2], ["008", 0.5, None, 1]]
    assert [row[:4] for row in cells("new-a.xlsx")[1:]] == typed
    assert pd.read_parquet("new-a.parquet")["x"].tolist() == [10.5, 0.5]
    assert ".xlsx" in run("cut", "out", "-o", "a.ods", code=2).err
    assert "--json" in run("cut", "out", "-o", "a.xlsx", "--json", code=2).err


def test_a_workbook_comes_back_with_its_types_and_a_description(cluster):
    days = [datetime.datetime(2024, 1, day) for day in (1, 2, 3, 4)]
    table = {"code": ["007", "1E5", "x", "12"], "x": [0, 2, 5.5, 11], "since": days}
    table |= {"kind": ["u", "u", "v", "v"], "paid": [True, False, None, True]}
    pd.DataFrame(table).to_excel("t.xlsx", index=False)
    options = ("--label", "code", "--columns", "x,kind", "--categories", "kind")
    cluster("t.xlsx", *options, "-k", 2, "--titles", "1==A1")
    found = cells("out/labels.xlsx")
    assert [row[:5] for row in found] == cells("t.xlsx", "Sheet1")
    assert [row[5] for row in found] == ["cluster", 1, 1, 2, 2]
    described = dict(zip(*cells("out/labels.xlsx", "Clusters")[:2], strict=True))
    expected = {
        "title": "=A1",
        "rows": 2,
        "share (%)": 50,
        "x (mean)": 1,
        "kind (most common)": "u",
    }
    assert {name: described[name] for name in expected} == expected
    assert "labels.xlsx is not from this run" in cluster(LINE).err


def test_a_file_of_names_goes_into_the_labels(cluster):
    Path("names.txt").write_text("p\nq\nr\n")
    cluster("x\n0\n1\n9\n", "--label", "names.txt", "--log", "all", "-k", 2)
    assert rows() == [["name", "x", "cluster"], ["p", "0", "1"], ["q", "1", "1"], ["r", "9", "2"]]
    assert gpuhc.load("out/tree.npz").info["log"] == ["x"]


def test_max_height_also_cuts_there(cluster, run):
    assert "2 clusters at height 4" in cluster(LINE, *AS_IT_IS, "--max-height", 4).out
    assert gpuhc.load("out/tree.npz").linkage[:, 2].tolist() == [2, 4, np.inf]
    assert labels() == frame(run("cut", "out"))["cluster"].tolist() == [1, 1, 1, 2]
    assert "--max-height" in run("cut", "out", "--height", 5, code=2).err


def test_connectivity_comes_from_a_file_of_pairs(cluster):
    Path("pairs.csv").write_text("a,b\nb,c\n")
    table = "name,x\na,0\nb,10\nc,1\n"
    cluster(table, "--no-standardize", "--connectivity", "pairs.csv", "-k", 2)
    assert labels() == [1, 2, 2]
    assert gpuhc.load("out/tree.npz").linkage[:, 2] == pytest.approx([9, 6.350853])


@pytest.mark.parametrize("option", [["--standardize", "robust"], ["--standardize=robust"]])
def test_standardize_is_a_flag_or_takes_robust(cluster, option):
    command = json.loads(cluster(LINE, *option, "--json").out)["command"]
    assert "--standardize robust" in command
    robust = gpuhc.cluster("table.csv", standardize="robust").linkage
    assert np.array_equal(gpuhc.load("out/tree.npz").linkage, robust)
    cluster(LINE, "--standardize", "-k", 2)
    assert not np.array_equal(gpuhc.load("out/tree.npz").linkage, robust)


def test_stability_tells_groups_from_noise(cluster):
    noise = np.random.default_rng(0).uniform(size=(90, 8))
    np.save("noise.npy", noise)
    np.save("groups.npy", noise + np.arange(90)[:, None] % 3 * 3)
    assert "No cluster is stable" in cluster("noise.npy", "-k", 3, "--stability").out
    assert "Every cluster is stable" in cluster("groups.npy", "-k", 3, "--stability").out


def test_the_summary_of_embeddings_is_short_and_has_no_traits(cluster):
    vectors = np.random.default_rng(0).normal(size=(600, 96))
    vectors[[300, 400]] = vectors[7]
    np.save("e.npy", vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    printed = cluster("e.npy", "--metric", "cosine", "--height", 0.1).out
    assert "598 clusters" in printed
    assert "7, 300, 400" in printed
    assert "--method ward" in printed
    assert "--max-height" in printed
    assert len(printed.splitlines()) < 35
    assert "V1" not in printed
    assert rows()[0] == ["row", "cluster"]
