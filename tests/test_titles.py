"""Titles: the words that set a cluster apart, else its traits, else a member."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

import gpuhc
from gpuhc.tree.describing import leaves
from tests.trees import DATA

# For each script: two topics' words, and two words that every name has.
WORDS = {
    "latin": ("violin", "don't", "of", "the"),
    "devanagari": ("किताबें", "संगीत", "का", "है"),
    "tamil": ("புத்தகம்", "இசை", "ஒரு", "மற்றும்"),
    "arabic": ("كِتَاب", "می\u200cخواهم", "في", "من"),  # noqa: RUF001
    "greek": ("μουσικής", "Βιβλίο", "και", "της"),
    "korean": ("책", "음악", "그리고", "있다"),
    "decomposed": (unicodedata.normalize("NFD", "tiếng"), "nhạc", "của", "và"),
}
TOPICS = np.repeat([0, 1], 20)


def embeddings():
    points = np.random.default_rng(0).normal(size=(40, 70))
    points[:, 0] += 30 * TOPICS
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("script", WORDS)
def test_words_that_set_a_cluster_apart(script):
    *topics, common, other = WORDS[script]
    names = [f"{common} ({topics[t]}), {other} {row} w{row}।" for row, t in enumerate(TOPICS)]
    titles = gpuhc.cluster(embeddings(), label=names).titles(TOPICS + 1)
    assert list(titles.values()) == [unicodedata.normalize("NFC", word) for word in topics]


def test_a_word_appears_once_in_its_usual_spelling():
    names = ["Plants grow", "a plant grows", "the plant", "PLANT care"] * 5 + ["Greek myth"] * 20
    titles = gpuhc.cluster(embeddings(), label=names).titles(TOPICS + 1)
    assert titles == {1: "plant, grow, the", 2: "Greek, myth"}


def test_embeddings_have_no_traits():
    tree = gpuhc.cluster(embeddings())
    cut = tree.describe(TOPICS + 1)
    assert cut.traits_of([1, 2]) == [[], []]
    assert list(cut.titles.values()) == [f"row {row} and 19 more" for row in cut.medoids]


@pytest.mark.parametrize("file", ["usarrests.csv", "mtcars.csv"])
def test_identifiers_are_not_text(file):
    titles = gpuhc.cluster(DATA / file).titles(2).values()
    assert all(title.startswith(("high ", "low ")) for title in titles)


def test_any_category_can_be_a_trait():
    common = [f"make {row % 9}" for row in range(90)]
    table = pd.DataFrame({"make": common + ["Subaru"] * 4 + [None] * 4, "x": np.arange(98) % 2})
    tree = gpuhc.cluster(table, metric="gower", categories="make", missing="pairwise")
    assert tree.titles(np.repeat([1, 2, 3], [90, 4, 4])) == {
        1: "near the average",
        2: "make: Subaru",
        3: "make: missing",
    }


def test_the_low_end_of_a_skewed_variable_is_a_trait():
    spending = np.sort(np.random.default_rng(0).lognormal(0, 3, 300))
    tree = gpuhc.cluster(pd.DataFrame({"spending": spending}))
    titles = tree.titles(np.repeat([1, 2, 3], 100))
    assert titles == {1: "low spending", 2: "near the average", 3: "high spending"}


def test_under_correlation_a_rows_level_is_no_trait():
    shapes = (
        np.array([[2.0, 1, 1], [1, 1, 2]])[TOPICS] + np.random.default_rng(0).random((40, 3)) / 9
    )
    table = pd.DataFrame(shapes * (1 + 99 * TOPICS[:, None]), columns=["early", "mid", "late"])
    cut = gpuhc.cluster(table, metric="correlation").describe(2)
    assert {"high early", "low late"} <= set(map(str, cut.traits_of([1])[0]))


def test_places_are_named_by_their_middle():
    places = pd.DataFrame({"lat": [48.1, 48.2, 48.3, -33.9], "lon": [2.0, 2.0, 2.0, -70.6]})
    assert gpuhc.cluster(places, metric="km").titles(2) == {
        1: "48.20°N 2.00°E",
        2: "33.90°S 70.60°W",
    }
    named = gpuhc.cluster(places, metric="km", label=["Ay", "Bee", "Sea", "Santiago"])
    assert named.titles(2) == {1: "around Bee", 2: "Santiago"}


def test_a_flag_is_yes_or_no():
    table = pd.DataFrame({"VIP": np.arange(100) < 14, "x": np.arange(100) % 2})
    titles = gpuhc.cluster(table).titles(np.repeat([1, 2, 3], [10, 10, 80]))
    assert titles == {1: "VIP: yes", 2: "more often VIP", 3: "near the average"}


def test_words_that_are_everywhere_give_way():
    rng, topics = np.random.default_rng(0), np.arange(1000) // 100
    names = [
        f"topic{topic} " * (rng.random() < 0.2) + "of " * (not topic or rng.random() < 0.2) + "a b"
        for topic in topics
    ]
    tree = gpuhc.cluster(10 * topics[:, None] + rng.normal(size=(1000, 64)), label=names)
    assert tree.titles(10)[1] == "topic0"


def test_many_identifiers_are_not_searched_for_words(monkeypatch):
    monkeypatch.setattr(leaves, "_SAMPLED_NAMES", 9)
    by_id = gpuhc.cluster(embeddings(), label=[f"cell_{row}" for row in range(40)]).describe(2)
    assert by_id.leaves.vocabulary is None
    assert by_id.titles[1] == f"cell_{by_id.medoids[0]} and 19 more"
    names = [f"{['liver', 'lung'][topic]}_{row}" for row, topic in enumerate(TOPICS)]
    assert gpuhc.cluster(embeddings(), label=names).titles(2) == {1: "liver", 2: "lung"}
