"""Numbers, shares and labels that must be read right."""

import numpy as np
import pandas as pd

import gpuhc
from tests.report.conftest import DATA, penguins


def shares_of(reader, name):
    """By category, what the variable's panel shows for each cluster."""
    return reader.run(
        """Object.fromEntries(all('.shares p')
            .filter(p => p.closest('figure').querySelector('span').textContent === a)
            .map(p => [p.textContent, [...p.nextSibling.children].map(e => e.textContent)]))""",
        name,
    )


def test_missing_cells_are_a_share_of_their_own(reader, pages):
    tree, path = pages.report(penguins, 3)
    reader.open(path)
    sexes = pd.read_csv(DATA / "penguins.csv")["sex"].fillna("missing")
    kept = tree.cut(3) > 0
    expected = pd.crosstab(sexes[kept], tree.cut(3)[kept], normalize="columns")
    assert shares_of(reader, "sex") == {
        sex: [f"{share:.0%}" if share else "" for share in row] for sex, row in expected.iterrows()
    }
    assert "species: Gentoo" in reader.text("#clusters")


def makers():
    """Seven common makes that mix, one rare make that stands alone, and one that weighs much."""
    makes = [*"ABCDEFG" * 8, *["subaru"] * 4, "heavy", "heavy"]
    size = [*np.tile([1.0, 1.1, 1.2, 1.3], 14), *[9.0] * 4, 1.0, 1.1]
    weight = [*[1] * 60, 10, 10]
    frame = pd.DataFrame({"make": makes, "size": size, "length": size, "sold": weight})
    return gpuhc.cluster(frame, "average", "gower", sample_weight="sold", categories="make")


def test_weights_are_shown_and_any_category_can_be_a_trait(reader, pages):
    reader.open(pages.report(makers, 2)[1])
    assert reader.texts("#clusters td.weight") == ["76", "4"]
    assert "Weighted by sold 80 in all" in reader.text(".conditions")
    assert reader.downloaded("sold")[-3:] == ["1", "10", "10"]
    assert "make: subaru" in reader.texts("#clusters td.about")[1]
    shares = shares_of(reader, "make")
    assert (shares["heavy"], shares["subaru"]) == (["26%", ""], ["", "100%"])


def test_weights_that_were_no_column_become_one(reader, pages):
    def weighted():
        return gpuhc.cluster(np.arange(4.0)[:, None] ** 2, sample_weight=[1, 2.5, 1, 3])

    reader.open(pages.report(weighted, 2)[1])
    assert list(map(float, reader.column("weight"))) == [1, 2.5, 1, 3]


def budgets():
    amounts = [0.36, 12_500_000, 301_139_946, 301_139_948, 9e12, 9.1e12]
    return gpuhc.cluster(pd.DataFrame({"amount": amounts}), "single", standardize=False)


def test_small_and_large_numbers_keep_their_digits(reader, pages):
    reader.open(pages.report(budgets, 4)[1])
    assert [float(text) for text in reader.column("amount")[:2]] == [0.36, 12_500_000]
    reader.move(*reader.centre(".box:nth-of-type(2)"))
    assert "median 301,139,947, mean 301,139,947" in reader.text("#tooltip")


def test_large_heights_are_not_clipped(reader, pages):
    reader.open(pages.report(budgets, 4)[1]).choose(2)
    assert reader.text(".grip") == "↕ 4.55T"
    assert reader.run("one('.grip').scrollWidth <= one('.grip').clientWidth")
    lefts = reader.run("all('#dendrogram .heights text').map(e => box(e).left)")
    assert min(lefts) >= reader.box("#dendrogram")["left"] - 2


QUESTIONS = [
    f"Thinking about the last twelve months, how far do you agree that {subject} met your needs?"
    for subject in ("the staff", "the prices", "the hours", "the shop")
]


def survey():
    answers = ["Strongly agree"] * 6 + ["Strongly disagree"] * 6
    marks = np.random.default_rng(0).normal(size=(3, 12))
    return gpuhc.cluster(
        pd.DataFrame(dict(zip(QUESTIONS, [answers, *marks], strict=True))), metric="gower"
    )


def test_long_labels_differ_and_can_be_read_whole(reader, pages):
    reader.open(pages.report(survey, 2)[1], (390, 800))
    assert list(shares_of(reader, QUESTIONS[0])) == ["Strongly agree", "Strongly disagree"]
    assert f"{QUESTIONS[0]}: Strongly disagree" in reader.text("#clusters")
    assert sorted(reader.texts("figcaption span")) == sorted(QUESTIONS)
    assert sorted(row[0] for row in reader.table("#strength")) == sorted(QUESTIONS)
    assert reader.texts("#rows th")[2:] == QUESTIONS
    labels = "#profile :is(figcaption span, td, p), #clusters td"
    assert reader.run("all(a).every(e => e.scrollWidth <= e.clientWidth + 1)", labels)
    assert len(set(reader.texts("#radar .spoke"))) == 3
    reader.tap(reader.centre("#radar .spoke"))
    assert reader.text("#tooltip") == QUESTIONS[1]


def thirty_groups():
    centers = np.random.default_rng(0).normal(size=(30, 8)) * 50
    noise = np.random.default_rng(1).normal(size=(150, 8))
    return gpuhc.cluster(np.repeat(centers, 5, axis=0) + noise, standardize=False)


def test_highest_marks_the_highest_point(reader, pages):
    reader.open(pages.report(thirty_groups, 30)[1]).move(*reader.centre("#silhouette-curve circle"))
    assert reader.text("#tooltip").startswith("30 clusters")
    assert reader.text("#suggestion").startswith("Suggested: 30 clusters.")


def test_the_suggestion_is_the_commands(reader, pages):
    folder = pages.command(DATA / "usarrests.csv", "--by", "elbow")
    k = pd.read_csv(folder / "labels.csv")["cluster"].max()
    assert k != gpuhc.cluster(DATA / "usarrests.csv").suggest_k()
    reader.open(folder / "report.html")
    assert reader.text("#suggestion").startswith(f"Suggested: {k} clusters.")
    assert "the elbow" in reader.text("#verdict")


def twins():
    return gpuhc.cluster(np.repeat([[0.0, 0], [5, 1], [2, 7]], [12, 3, 1], axis=0))


def test_identical_rows_on_the_map_show_their_count(reader, pages):
    reader.open(pages.report(twins, 2)[1])
    assert [text for text in reader.texts("#scatter text") if "×" in text] == ["×12", "×3"]


def test_a_row_with_blanks_is_no_copy_of_a_row_that_lies_elsewhere(reader, pages):
    reader.open(pages.report(penguins, 3)[1])
    assert not any("×" in text for text in reader.texts("#scatter text"))
