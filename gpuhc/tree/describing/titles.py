"""A cluster's title: its words, else its traits, else its most typical member."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.tree.describing.leaves import Leaves
from gpuhc.tree.describing.words import Vocabulary
from gpuhc.tree.partition import Partition
from gpuhc.tree.scores.scorer import CutScores

_LONGEST_NAME = 48
# Short names may be identifiers. Their words make titles only if they mark this share of the rows.
_LEAST_COVERAGE = 0.5
_JUDGED_CLUSTERS = 50
# Among so many clusters, one this small is a set of near-duplicates, best shown by a member.
_MANY, _TINY = 1_000, 4


def make_titles(leaves: Leaves, scores: CutScores, places: HostArray) -> list[str]:
    """For the clusters at `places`, counted from 0."""
    partition, titles = scores.partition, np.full(len(places), "", object)
    if partition.k == 1 and not partition.left_out and len(partition.codes) > 1:
        return [f"all {leaves.noun}s"] * len(places)
    vocabulary = leaves.vocabulary
    if vocabulary and (leaves.has_embeddings or _words_suit(vocabulary, scores.partition)):
        several = np.flatnonzero(partition.counts[places] > (_TINY if partition.k > _MANY else 1))
        titles[several] = [*map(", ".join, vocabulary.marking(partition, places[several])[0])]
    # The text of a row that stands alone says more than its traits.
    is_text = vocabulary and vocabulary.is_text
    if leaves.has_traits and not is_text and len(open_ := np.flatnonzero(titles == "")):
        traits = leaves.traits.of(partition, places[open_])
        titles[open_] = [", ".join(map(str, found)) or "near the average" for found in traits]
    if len(open_ := np.flatnonzero(titles == "")):
        titles[open_] = _by_member(leaves, scores, places[open_])
    return titles.tolist()


def check_titles(titles: object, numbers: HostArray) -> dict[int, str]:
    """The user's own titles, by cluster number."""
    if not isinstance(titles, Mapping) or not all(
        isinstance(number, Integral) and isinstance(title, str) for number, title in titles.items()
    ):
        raise TypeError('titles must give a text for each cluster number, as {1: "Families"} does.')
    known = set(numbers.tolist())
    for number in (number for number in titles if number not in known):
        raise ValueError(
            f"{keyword('titles')} names cluster {number}, which is not among this cut's "
            f"{len(known):,} clusters."
        )
    return {int(number): title for number, title in titles.items()}


def _words_suit(vocabulary: Vocabulary, partition: Partition) -> bool:
    if vocabulary.is_text:
        return True
    largest = np.argsort(-partition.counts, kind="stable")[:_JUDGED_CLUSTERS]
    coverage = vocabulary.marking(partition, largest)[1]
    return bool(np.average(coverage, weights=partition.masses[largest]) >= _LEAST_COVERAGE)


def _by_member(leaves: Leaves, scores: CutScores, places: HostArray) -> list[str]:
    medoids, counts = scores.medoids[places], scores.partition.counts[places].tolist()
    if leaves.full_turn and not leaves.are_named:
        degrees = leaves.variables.numbers()[medoids] * (360 / leaves.full_turn)
        return [_place_words(*place) for place in degrees.tolist()]
    names = [_shortened(name) for name in leaves.names_of(medoids)]
    names = [f"{leaves.noun} {name}" if name.isdigit() else name for name in names]
    return [
        name
        if count == 1
        else f"around {name}"
        if leaves.full_turn
        else f"{name} and {count - 1:,} more"
        for name, count in zip(names, counts, strict=True)
    ]


def _place_words(latitude: float, longitude: float) -> str:
    longitude = 180 - (180 - longitude) % 360
    return f"{abs(latitude):.2f}°{'NS'[latitude < 0]} {abs(longitude):.2f}°{'EW'[longitude < 0]}"


def _shortened(name: str) -> str:
    name = " ".join(name.split())
    if len(name) <= _LONGEST_NAME:
        return name or "(no name)"
    return name[:_LONGEST_NAME].rsplit(" ", 1)[0] + "…"
