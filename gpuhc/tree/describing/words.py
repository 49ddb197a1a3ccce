"""The words that set a cluster's names apart from all other names.

No list of common words is needed, so any language will do if it puts spaces between its words.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import Partition
from gpuhc.tree.topology import Topology

_MOST_WORDS, _CANDIDATES = 3, 6
# A word must be so many times as common in the cluster as outside it.
_LEAST_LIFT = 2.0
# After the first word, the share of its score that another needs.
_LEAST_SCORE = 0.15
# A word in this share of all names, that few of so many stretches of the tree lack, counts less.
_COMMON_SHARE, _STRETCHES, _COMMON_PENALTY = 0.01, 20, 0.03
# Names with so many words on average are text, not identifiers.
_WORDS_OF_TEXT = 3
# Persian and the Indic scripts put these invisible joiners inside words, and Tibetan its tsheg.
_JOINERS = "\u200c\u200d\u0f0b"


class Vocabulary:
    """Which words each leaf's name holds."""

    def __init__(self, names: Sequence[str]) -> None:
        # Each distinct stretch between spaces is searched for words only once.
        has_token, tokens = _incidence(map(str.split, names))
        is_number = np.fromiter(map(str.isdigit, tokens), np.bool_, len(tokens))
        has_token, tokens = has_token[:, np.flatnonzero(~is_number)], tokens[~is_number]
        has_spelling, spellings = _incidence(_words_in(tokens))
        # A word is shown in its most frequent spelling. Numbers and lone letters are no words.
        frequent = np.argsort(-(has_token.sum(axis=0) @ has_spelling), kind="stable")
        is_word, _ = _incidence(map(_keys, spellings[frequent]))
        rows, words = is_word.nonzero()
        self._words = spellings[frequent[rows[np.unique(words, return_index=True)[1]]]]
        self._holds = has_token @ (has_spelling @ is_word[frequent.argsort()])
        self._holds.data[:] = 1
        self._is_everywhere: HostArray | None = None
        self.is_text = bool(self._holds.nnz >= _WORDS_OF_TEXT * len(names))

    @property
    def has_shared_words(self) -> bool:
        """Whether some word is in several names, but not in all. Identifiers have none."""
        counts = self._holds.sum(axis=0)
        return bool(((counts > 1) & (counts < self._holds.shape[0])).any())

    def marking(self, partition: Partition, places: HostArray) -> tuple[list[list[str]], HostArray]:
        """For the clusters at `places`: their words, and the share of each that has the first."""
        from scipy import sparse

        leaves, starts, shares = partition.members.only(places)
        weights = np.ones(len(partition.codes)) if partition.weights is None else partition.weights
        # Counted in rows of average weight, so that the unit of the weights changes nothing.
        unit = min(weights.mean(), 1.0) if (weights % 1).any() else 1.0
        counts = sparse.csr_array((shares / unit, leaves, starts), (len(places), len(weights)))
        counts = (counts @ self._holds).tocoo()
        owners, words, inside = counts.row, counts.col, counts.data
        masses = partition.masses[places][owners] / unit
        outside = np.maximum((weights @ self._holds)[words] / unit - inside, 0)
        share, elsewhere = inside / masses, (outside + 0.5) / (weights.sum() / unit - masses + 1)
        lift = share / elsewhere if partition.counts.max() < len(weights) else np.zeros(len(share))
        marked = np.flatnonzero((lift >= _LEAST_LIFT) & (inside > 1))
        scores = share[marked] * np.log(lift[marked]) ** 2
        scores[self._everywhere(partition.topology)[words[marked]]] *= _COMMON_PENALTY

        order = np.lexsort((words[marked], -scores, owners[marked]))
        marked, scores = marked[order], scores[order]
        firsts = owners[marked].searchsorted(owners[marked])
        is_near_top = np.arange(len(marked)) - firsts < _CANDIDATES
        coverage = np.zeros(len(places))
        coverage[owners[marked[firsts]]] = share[marked[firsts]]
        marked = marked[is_near_top & (scores >= _LEAST_SCORE * scores[firsts])]
        chosen: list[list[str]] = [[] for _ in places]
        for owner, word in zip(owners[marked].tolist(), self._words[words[marked]], strict=True):
            title = chosen[owner]
            if len(title) < _MOST_WORDS and not any(_are_forms(word, other) for other in title):
                title.append(word)
        return chosen, coverage

    def _everywhere(self, topology: Topology) -> HostArray:
        """Marks words such as "of": frequent, and found all along the tree."""
        from scipy import sparse

        if self._is_everywhere is None:
            n, counts = topology.n_leaves, self._holds.sum(axis=0)
            frequent = np.flatnonzero(counts >= max(_COMMON_SHARE * n, 2 * _STRETCHES))
            bounds = np.linspace(0, n, _STRETCHES + 1).astype(np.int64)
            stretches = sparse.csr_array((np.ones(n), topology.order, bounds), (_STRETCHES, n))
            by_stretch = (stretches @ self._holds[:, frequent]).toarray()
            self._is_everywhere = np.zeros(len(counts), np.bool_)
            low = np.sort(by_stretch, axis=0)[_STRETCHES // 4]
            self._is_everywhere[frequent] = low >= counts[frequent] / _STRETCHES / 5
        return self._is_everywhere


def _incidence(lists: Iterable[list[str]]) -> tuple[Any, HostArray]:
    """A sparse matrix with a row for each list and a column for each distinct text, and those."""
    from scipy import sparse

    starts, flat = [0], []
    for texts in lists:
        flat += texts
        starts.append(len(flat))
    columns, distinct = pd.factorize(np.array(flat, object))
    shape = len(starts) - 1, len(distinct)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape), distinct


def _words_in(texts: Iterable[str]) -> list[list[str]]:
    """`\\w` would end a word at each combining mark, such as the vowel signs of Devanagari."""
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    used = set("".join(texts))
    inside = [sign for sign in used if unicodedata.category(sign)[0] in "LMN" or sign in _JOINERS]
    letter = f"[a-z{re.escape(''.join(inside))}]"
    return list(map(re.compile(rf"{letter}+(?:(?<!\d)['\u2019-](?!\d){letter}+)*").findall, texts))


def _keys(spelling: str) -> list[str]:
    is_lone_letter = len(spelling) == 1 and spelling.lower() != spelling.upper()
    return [spelling.casefold()] if any(map(str.isalpha, spelling)) and not is_lone_letter else []


def _are_forms(word: str, other: str) -> bool:
    """Whether two words differ only in a short ending, as "plant" and "plants" do."""
    same = takewhile(bool, map(str.__eq__, word.lower(), other.lower()))
    stem = sum(same)
    endings = word[stem:] + other[stem:]
    is_short = len(word) - stem <= 3 and len(other) - stem <= 3
    return stem >= 4 and is_short and not any(map(str.isdigit, endings))
