"""The `gpuhc` command, called as a shell would."""

import csv
import inspect
import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import typer

import gpuhc
from gpuhc.cli import app, compiling, results
from tests.command.outputs import labels, rows, snapshot
from tests.test_cluster import DATA, EXPECTED, R_TREES

ROOT = Path(__file__).parents[2]
F1 = DATA / "f1.csv"
FIVE_GROUPS = EXPECTED["f1_average"]["labels_at_height_0.75"]


def test_the_five_groups_of_formula_1(run):
    printed = run("cluster", F1, "--method", "average", "--height", 0.75)
    assert "5 clusters at height 0.75" in printed.out
    assert labels("f1-clusters/labels.csv") == FIVE_GROUPS
    assert [row[:-1] for row in rows("f1-clusters/labels.csv")] == rows(F1)
    files = snapshot("f1-clusters")
    assert sorted(files) == ["dendrogram.png", "labels.csv", "report.html", "tree.npz"]
    assert files["dendrogram.png"].startswith(b"\x89PNG")
    assert b"Alfa Romeo" in files["report.html"]


def test_the_demo_finds_the_three_wines(run):
    printed = run("demo")
    assert "3 clusters, as suggested by the best mean silhouette" in printed.out
    assert "Against 'cultivar': strong agreement (adjusted Rand index 0.79)" in printed.out
    assert re.search(r"\n +1 +59 +5 +0", printed.out)
    assert labels("gpuhc-demo/labels.csv") == EXPECTED["wine_ward"]["labels"]


@pytest.mark.parametrize("case", R_TREES)
def test_the_labels_of_r(cluster, case):
    expected = EXPECTED[case]
    options = [f"--no-{n}" if v is False else f"--{n}={v}" for n, v in R_TREES[case].items()]
    printed = cluster(DATA / expected["file"], "-k", expected["k"], "--json", *options)
    assert labels() == expected["labels"]
    assert json.loads(printed.out)["sizes"] == expected["sizes"]


def test_the_summary_says_what_was_left_out(cluster):
    table = "Shops\nname,x,flat,kind\na,1,5,u\nb,NA,5,u\nc,2,5,v\nd,9,5,v\n"
    printed = cluster(table, "-k", 2).out
    assert labels() == [1, 0, 1, 2]
    for part in ("Left out 1 row", "left out ", "'flat': no effect", "'kind' (text)", "'Shops'"):
        assert part in printed


def test_a_cut_within_a_tie_is_reported(cluster):
    assert "within a tie" in cluster("0\n1\n2\n3\n", "--method", "single", "-k", 2).out
    assert len(set(labels())) == 2
    assert "tie" not in cluster("0\n2\n5\n11\n", "--method", "single", "-k", 2).out


@pytest.mark.parametrize("table", ["x,y\n1,2\n", "x,y\n1,2\n1,2\n1,2\n"])
def test_nothing_to_separate_gives_one_cluster(run, table):
    Path("t.csv").write_text(table)
    run("cluster", "t.csv", "-o", "out")
    assert set(labels()) == {1}


def test_names_stay_text(cluster, run):
    names = ["007", "1E5", "NA", "=1+1", "[red]x[/b]", "\x1b[2J", 'a,"b"', "-5"]
    table = pd.DataFrame({"@name": names, "x": [-1.5, 2, 4, 8, 16, 32, 64, 128]})
    printed = cluster(table.to_csv(index=False), "-k", 8).out
    assert "[red]x[/b]" in printed
    assert "\x1b" not in printed
    expected = ["'@name", *("'=1+1" if name == "=1+1" else name for name in names)]
    assert [row[0] for row in rows()] == expected
    assert rows()[1][1] == "-1.5"
    assert [row[0] for row in csv.reader(io.StringIO(run("cut", "out").out))] == expected


def test_clustering_a_result_again_ignores_its_labels(cluster, run):
    cluster(F1, "-k", 3)
    run("cluster", "out/labels.csv", "-o", "again", "--no-report", "--method=average", "-k", 5)
    assert rows("again/labels.csv")[0][-2:] == ["cluster_previous", "cluster"]
    assert labels("again/labels.csv") == FIVE_GROUPS


def test_standard_input_and_binary_files(cluster, monkeypatch):
    frame = pd.read_csv(F1, index_col=0)
    frame.to_excel("f1.xlsx")
    frame.to_parquet("f1.parquet")
    np.save("f1.npy", frame)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(F1.read_bytes())))
    for file in ("-", "f1.xlsx", "f1.parquet", "f1.npy"):
        cluster(file, "--method", "average", "--height", 0.75)
        assert labels() == FIVE_GROUPS
        assert rows()[1][0] == ("0" if file == "f1.npy" else "Alfa Romeo")


def test_the_recorded_command_builds_the_same_tree(cluster, run):
    table = 'n;"a, b";c;w\nx;1,5;4;1\ny;2;0;3\nz;7;1;1\nq;9;9;2\n'
    options = ["--columns", "a, b", "--columns", "c", "--weights", "w", "--no-standardize"]
    first = json.loads(cluster(table, *options, "--separator", ";", "--json").out)
    assert first["columns"] == ["a, b", "c"]
    Path("out").rename("first")
    run(*shlex.split(first["command"])[1:], "--no-report")
    again = gpuhc.load("out/tree.npz")
    np.testing.assert_array_equal(again.linkage, gpuhc.load("first/tree.npz").linkage)


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("absent.csv", [], "absent.csv: No such file"),
        (".", [], "directory"),
        (F1, ["-k", 10], "9 items"),
        (F1, ["-k", 0], "1 or more"),
        (F1, ["-k", 2, "--height", 1], "not both"),
        (F1, ["--height", "nan"], "0 or more"),
        (F1, ["--method", "wart"], "ward"),
        (F1, ["--columns", "pints"], "'points'"),
        (F1, ["--memory-limit", "much"], "2GB"),
        (F1, ["--encoding", "latin-99"], "latin-99"),
        (F1, ["-k", "1,000"], "as in 10,1000"),
        (F1, ["-k", "3,10"], "9 items"),
        (F1, ["-k", 2, "--titles", "3=Fast"], "cluster 3"),
        (F1, ["--titles", "Fast,Slow"], "1=Young"),
        (F1, ["--titles", "1=Fast,1=Slow"], "once"),
        (F1, ["--dynamic", "-k", 2], "its own cut"),
        (F1, ["--deep-split", 2], "needs --dynamic"),
        (F1, ["--min-size", 0], "1 or more"),
        (F1, ["--by", "luck"], "gap_statistic"),
        (F1, ["--max-height", 1, "--height", 2], "above --max-height"),
        (F1, ["--missing", "guess"], "--missing"),
        (F1, ["--backend", "cpu", "--scheduler", "127.0.0.1:1"], "either"),
        ("x,y\n1,2\n,3\n4,5\n", ["-k", 3], "2 items"),
        ("x,y\n1,2\n12..5,3\n4,5\n", [], "row 3, column 'x', '12..5'"),
        ("0,2,5\n2,0,3\n5,3,0\n", [], "--metric precomputed"),
        ("a;b\n1.234;5\n2.500;6\n", [], "--decimal ,"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cluster, file, options, message):
    printed = cluster(file, *options, code=2)
    assert message in printed.err.splitlines()[-1]
    assert printed.err.count("Error: ") == 1
    assert not printed.out
    assert not Path("out").exists()


def test_no_command_writes_over_its_input(cluster, run):
    cluster(F1, "-k", 3)
    os.link("out/labels.csv", "alias.csv")
    before = snapshot()
    for arguments in (
        ["cluster", "out/labels.csv", "-o", "out"],
        ["cluster", "alias.csv", "-o", "out/../out"],
        ["cut", "out", "--json", "-o", "out/tree.npz"],
        ["predict", "out", "alias.csv", "-o", "out/labels.csv"],
        ["report", "out/tree.npz", "-o", "out/tree.npz"],
        ["export", "out/tree.npz", "--format", "json", "-o", "out/tree.npz"],
    ):
        assert "replace the input" in run(*arguments, code=2).err
    assert snapshot() == before


def draw_badly(monkeypatch, error):
    def draw(results, path):
        path.write_text("half")
        raise error

    monkeypatch.setitem(results._DRAWINGS, "dendrogram.png", lambda _, path: path.touch())
    monkeypatch.setitem(results._DRAWINGS, "report.html", draw)


def test_a_failure_in_drawing_keeps_the_tree_and_no_stale_page(cluster, monkeypatch):
    cluster(F1, "-k", 2)
    Path("out/report.html").write_text("of the earlier tree")
    draw_badly(monkeypatch, RuntimeError("no fonts"))
    printed = cluster(F1, "--method", "average", "-k", 5, "--report", code=1)
    assert "report.html: no fonts" in printed.err
    assert sorted(snapshot()) == ["dendrogram.png", "labels.csv", "tree.npz"]
    assert labels() == gpuhc.load("out/tree.npz").cut(5).tolist() == FIVE_GROUPS


def test_an_interrupted_run_keeps_the_earlier_results_and_the_new_tree(cluster, monkeypatch):
    cluster(F1, "-k", 2)
    before = snapshot()
    draw_badly(monkeypatch, KeyboardInterrupt())
    printed = cluster(F1, "--method", "average", "-k", 5, "--report", code=130)
    assert "unfinished-tree.npz" in printed.err
    assert gpuhc.load("out/unfinished-tree.npz").cut(5).tolist() == FIVE_GROUPS
    Path("out/unfinished-tree.npz").unlink()
    assert snapshot() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_between_the_renames_cannot_mix_two_runs(cluster, monkeypatch, stop):
    cluster(F1, "-k", 2)
    Path("out/tree.npz").chmod(0o600)
    replace = Path.replace

    def replace_and_stop(draft, destination):
        replace(draft, destination)
        if destination.name == "labels.csv":
            signal.raise_signal(stop)

    monkeypatch.setattr(Path, "replace", replace_and_stop)
    cluster(F1, "--method", "average", "-k", 5)
    assert sorted(snapshot()) == ["labels.csv", "tree.npz"]
    assert labels() == gpuhc.load("out/tree.npz").cut(5).tolist() == FIVE_GROUPS
    assert Path("out/tree.npz").stat().st_mode & 0o777 == 0o600


def test_a_page_that_belongs_to_no_tree_is_not_removed(cluster):
    Path("out").mkdir()
    Path("out/report.html").write_text("my own")
    cluster(F1)
    assert Path("out/report.html").read_text() == "my own"


def test_a_large_mapped_file_is_referred_to_and_checked(cluster, run, monkeypatch):
    monkeypatch.setattr("gpuhc.tree.storage.archive.LARGEST_COPY", 10_000)
    monkeypatch.setattr("gpuhc.tables.prepare.watching.LARGEST_COPY", 0)
    rows = np.random.default_rng(0).normal(size=(100, 200))
    np.save("rows.npy", rows)
    cluster("rows.npy", "-k", 3)
    assert Path("out/tree.npz").stat().st_size < rows.nbytes / 4
    assert "suggested by" in run("cut", "out", "--by", "elbow").err
    assert "replace the input" in run("export", "out", "-f", "json", "-o", "rows.npy", code=2).err
    np.save("rows.npy", -rows)
    assert "rows.npy, which has changed" in run("cut", "out", "--by", "elbow", code=2).err
    run("cut", "out", "-k", 3, "-o", "again.csv")
    assert labels("again.csv") == labels()


def test_a_closed_pipe_ends_the_command_quietly(cluster):
    cluster(F1, "-k", 2)
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "gpuhc", "cut", Path("out").absolute(), "-k", "2"]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, cwd=ROOT, check=False)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_a_saved_tree_serves_the_other_commands_without_its_table(cluster, run):
    cluster(F1.read_text(), "--method", "average", "-k", 2)
    Path("table.csv").unlink()
    tree = gpuhc.load("out/tree.npz")

    printed = pd.read_csv(io.StringIO(run("cut", "out/tree.npz", "--height", 0.75).out))
    assert printed.columns.tolist() == ["constructor", "cluster"]
    assert printed["cluster"].tolist() == FIVE_GROUPS
    assert json.loads(run("cut", "out", "-k", 5, "--json").out)["labels"] == FIVE_GROUPS
    run("cut", "out", "--height", 0.75, "--min-size", 2, "-o", "big.csv")
    assert labels("big.csv") == [1, 1, 2, 2, 3, 2, 0, 3, 0]
    run("cut", "out", "--dynamic", "--min-size", 2, "-o", "dynamic.csv")
    assert labels("dynamic.csv") == tree.dynamic_cut(min_size=2).tolist()

    def export(form):
        return run("export", "out", "--format", form).out

    linkage = np.loadtxt(io.StringIO(export("linkage")), delimiter=",")
    np.testing.assert_array_equal(linkage, tree.linkage)
    assert export("newick").strip() == tree.to_newick()
    assert json.loads(export("json")) == json.loads(tree.to_json())
    assert "hclust" in export("hclust")

    run("report", "out", "-k", 5)
    assert "Alfa Romeo" in Path("out/report.html").read_text(encoding="utf-8")
    assert "Error: " in run("cut", F1, "-k", 2, code=2).err


def test_compare(run):
    methods, metrics = ["--methods", "ward,complete"], ["--metrics", "euclidean,manhattan"]
    ranking = json.loads(run("compare", DATA / "wine.csv", *methods, "--json").out)["ranking"]
    assert {row["method"]: row["cophenetic_correlation"] for row in ranking} == pytest.approx(
        {m: EXPECTED[f"wine_{m}"]["cophenetic_correlation"] for m in ("ward", "complete")}
    )
    printed = run("compare", DATA / "wine.csv", *methods, *metrics).out
    for part in ("0.662", "Skipped ward on cityblock", "Only Fit can be compared", "'cultivar'"):
        assert part in printed


def test_a_scheduler_becomes_the_backend(cluster, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from gpuhc.api import cluster as clustering

    seen = SimpleNamespace()
    real = clustering.cluster

    def spy(*arguments, backend, **options):
        seen.address = backend.scheduler.address
        return real(*arguments, backend=backend, **options)

    monkeypatch.setattr(clustering, "cluster", spy)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as local:
        cluster(F1, "--method", "average", "-k", 5, "--scheduler", local.scheduler_address)
        assert seen.address == local.scheduler_address
    assert labels() == FIVE_GROUPS


def test_help_loads_no_heavy_library():
    code = "import sys, gpuhc.cli; print({'numba', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT) == "set()\n"
    command = [sys.executable, "-m", "gpuhc", "cluster", "--help"]
    assert "stores.xlsx" in subprocess.check_output(command, text=True, cwd=ROOT)


def test_each_keyword_of_cluster_is_an_option():
    command = typer.main.get_command(app).commands["cluster"]
    flags = {flag for parameter in command.params for flag in parameter.opts}
    keywords = list(inspect.signature(gpuhc.cluster).parameters)[1:]
    assert {f"--{name.replace('_', '-')}" for name in keywords} <= flags


def test_a_cache_that_cannot_be_written_names_the_way_out(capsys, monkeypatch):
    import numba

    from gpuhc.cli.terminal import announce_compiling

    monkeypatch.setattr("gpuhc.kernels.cache.writable_folder", lambda: None)
    with announce_compiling():
        numba.njit(lambda: 1)()
    assert "every run" in (printed := capsys.readouterr().err)
    assert "NUMBA_CACHE_DIR" in printed


def test_compile_needs_a_cache_and_runs_its_jobs(run, monkeypatch):
    small = {"_TYPES": ("float32",), "_WIDTHS": (3,), "_SIZES": ((120, "1GB"),), "_MANY": 120}
    for name, few in small.items():
        monkeypatch.setattr(compiling, name, few)
    assert re.match(r"[1-9][\d,]* kernels are ready", run("compile").out)
    monkeypatch.setattr("gpuhc.kernels.cache.writable_folder", lambda: None)
    assert "NUMBA_CACHE_DIR" in run("compile", code=2).err


def test_compiling_is_announced_once(capsys):
    import numba

    from gpuhc.cli.terminal import announce_compiling

    kernel = numba.njit(lambda x: x + 1)
    with announce_compiling():
        kernel(1), kernel(1.0)
    assert capsys.readouterr().err.count("Compiling") == 1
    with announce_compiling():
        kernel(2)
    assert not capsys.readouterr().err
