"""Each recipe of docs/recipes.md, run as it is printed, on data whose groups are known."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuhc
from tests.command.outputs import cells, labels

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")


@pytest.fixture
def follow(run):
    """Run a section's commands and its Python, and return what the Python defined."""

    def follow(heading):
        section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
        blocks = dict(re.findall(r"```(sh|python)\n(.*?)```", section, re.DOTALL))
        for line in blocks["sh"].replace("\\\n", "").splitlines():
            run(*shlex.split(line)[1:])
        exec(blocks["python"], names := {"gpuhc": gpuhc})
        return names

    return follow


def same_groups(found, known):
    pairs = set(zip(found, known, strict=True))
    return len(pairs) == len(set(found)) == len(set(known))


def test_topics_and_duplicates(follow):
    rng = np.random.default_rng(0)
    subjects = [
        "river",
        "violin",
        "bread",
        "planet",
        "tiger",
        "chess",
        "harbour",
        "λόγος",
        "зима",
        "किताब",
    ]
    topic = np.arange(1050) % 10
    vectors = (np.eye(96)[topic] * 15 + rng.normal(size=(1050, 96))).astype(np.float32)
    vectors[[100, 200]] = vectors[0] + 0.01
    texts = [f"a note about the {subjects[t]} number {row}" for row, t in enumerate(topic)]
    pd.DataFrame(
        {"text": texts, "likes": rng.integers(9, size=1050), "vector": [*vectors]}
    ).to_parquet("texts.parquet")
    new = np.eye(96, dtype=np.float32)[[3, 50]]
    pd.DataFrame({"text": ["near", "far"], "vector": [*new]}).to_parquet("new-texts.parquet")
    np.save("embeddings.npy", vectors)
    Path("texts.txt").write_text("\n".join(texts), encoding="utf-8")

    python = follow("Topics and duplicates in text")
    table = pd.read_csv("topics/labels.csv")
    assert table["text"].tolist() == texts
    for topics in (table, python["topics"]):
        assert topics["cluster_10"].tolist() == (topic + 1).tolist()
        assert [title.split(",")[0] for title in topics["title_10"][:10]] == subjects
        assert topics["representative_1000"].sum() == 1000
    assigned = pd.read_parquet("assigned.parquet")
    assert assigned["cluster"].tolist() == python["assigned"].tolist() == [4, 0]
    assert np.array_equal(np.stack(assigned["vector"]), new)
    duplicates = pd.read_csv("duplicates/labels.csv")
    assert np.flatnonzero(duplicates["cluster"] == 1).tolist() == [0, 100, 200]
    assert duplicates["representative"].sum() == len(python["unique"]) == 1048


def test_customer_segments(follow):
    rng, segment = np.random.default_rng(0), np.arange(150) % 3
    table = pd.DataFrame(
        {
            "customer": [f"{row:05d}" for row in range(150)],
            "age": np.array([42, 21, 60])[segment] + rng.integers(-3, 4, 150),
            "spending": (np.array([900, 50, 40_000])[segment] * rng.lognormal(0, 0.3, 150)).round(
                2
            ),
            "channel": np.array(["shop", "app", "phone"])[segment],
            "email": [f"secret{row}@example.org" for row in range(150)],
        }
    )
    table.loc[5, "spending"], table.loc[[6, 130], "age"] = 900_000, np.nan
    table[:120].to_excel("customers.xlsx", index=False)
    table[120:].to_excel("next-month.xlsx", index=False)

    python = follow("Customer segments")
    expected, titles = (segment + 1).tolist(), ["Families", "Students", "Firms"]
    for path in ("segments/labels.xlsx", "segments.xlsx"):
        assert [row[:5] for row in cells(path)] == cells("customers.xlsx", "Sheet1")
        assert [row[5] for row in cells(path)[1:]] == expected[:120]
    assert [row[1] for row in cells("segments.xlsx", "Clusters")[1:]] == titles
    assert python["stability"].min() > 0.85
    assert python["next_month"].tolist() == expected[120:]
    assert [row[:5] for row in cells("assigned.xlsx")] == cells("next-month.xlsx", "Sheet1")
    assert [row[6] for row in cells("assigned.xlsx")[1:]] == titles * 10
    for shared in ("segments/report.html", "segments/tree.npz"):
        assert b"example.org" not in Path(shared).read_bytes()


def test_gene_modules(follow):
    rng, module = np.random.default_rng(0), np.arange(120) % 4
    patterns = rng.normal(size=(4, 30))
    patterns[3] = -patterns[0]
    levels = patterns[module] + rng.normal(0, 0.3, (120, 30))
    genes = pd.Index(1000 + rng.permutation(120), name="Geneid")
    pd.DataFrame(levels, genes, [f"s{sample}" for sample in range(30)]).to_csv("genes.csv")

    python = follow("Gene modules")
    assert same_groups(labels("modules/labels.csv"), module)
    assert [row[2] for row in cells("modules.xlsx", "Clusters")] == ["rows", 30, 30, 30, 30]
    assert same_groups(python["modules"], module % 3)
    assert python["means"].loc[2].to_numpy() == pytest.approx(levels[module == 1].mean(axis=0))
    assert python["widths"].min() > 0.5
    assert Path("modules.pdf").read_bytes().startswith(b"%PDF")
    assert "shape of the branches" in Path("modules/report.html").read_text(encoding="utf-8")


def test_places(follow):
    towns = np.array([[52.5, 13.4], [52.5, 14.0], [-16.8, 180.0]])
    town = np.arange(30) % 3
    places = towns[town] + np.random.default_rng(0).uniform(-0.05, 0.05, (30, 2))
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    pd.DataFrame(places, columns=["latitude", "longitude"]).to_csv("places.csv", index=False)

    python = follow("Places")
    assert labels("areas/labels.csv") == python["areas"].tolist() == (town + 1).tolist()
    axes = python["tree"].plot_map(python["areas"]).axes[0]
    assert "longitude" in axes.get_xlabel().lower()
    assert "latitude" in axes.get_ylabel().lower()


def test_listed_pairs(follow):
    Path("pairs.tsv").write_text("a\tb\t99.5\nb\ta\t99.5\nb\tc\t98\na\tc\t97\nc\td\t81\nd\te\t96\n")
    python = follow("Listed pairs")
    for species in (pd.read_csv("species/labels.csv"), python["species"]):
        assert species["cluster"].tolist() == [1, 1, 1, 2, 2]
        assert species["name"][species["representative"]].tolist() == ["b", "d"]
    assert python["tree"].linkage[:, 2].tolist() == pytest.approx([0.5, 2.5, 4, 24])
