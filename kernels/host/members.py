"""Clusters as linked lists of their points."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import Kernel, lean_jit, shared


class Roster(NamedTuple):
    """A cluster's list starts at its own slot."""

    following: HostArray  # (n,) the next member, or -1
    lasts: HostArray  # (n,) by slot
    counts: HostArray  # (n,) by slot
    weights: HostArray  # (n,) by point; its share is this over its cluster's total
    totals: HostArray  # (n,) by slot


@lean_jit
def join(roster: Roster, kept: HostArray, gone: HostArray, halves: bool) -> None:
    for merge in range(len(kept)):
        a, b = kept[merge], gone[merge]
        if halves:
            # Scale the shorter list to the other's total, so that a hub costs nothing to grow.
            short, long = (a, b) if roster.counts[a] < roster.counts[b] else (b, a)
            factor, member = roster.totals[long] / roster.totals[short], short
            while member >= 0:
                roster.weights[member] *= factor
                member = roster.following[member]
            roster.totals[a] = 2.0 * roster.totals[long]
        else:
            roster.totals[a] += roster.totals[b]
        roster.following[roster.lasts[a]] = b
        roster.lasts[a] = roster.lasts[b]
        roster.counts[a] += roster.counts[b]
        if halves and roster.totals[a] > 1e100:
            member = a
            while member >= 0:
                roster.weights[member] /= roster.totals[a]
                member = roster.following[member]
            roster.totals[a] = 1.0


@lean_jit
def list_members(roster: Roster, slots: HostArray, members: HostArray, shares: HostArray) -> None:
    place = 0
    for slot in slots:
        member = slot
        while member >= 0:
            members[place], shares[place] = member, roster.weights[member] / roster.totals[slot]
            place += 1
            member = roster.following[member]


@lean_jit
def list_pairs(
    roster: Roster, first: HostArray, second: HostArray, pairs: HostArray, shares: HostArray
) -> None:
    """Every pair of a member of first[i] with one of second[i], for each i in turn."""
    place = 0
    for index in range(len(first)):
        a, start = first[index], place
        member = second[index]
        while member >= 0:
            pairs[1, place] = member
            place += 1
            member = roster.following[member]
        width, place = place - start, start
        while a >= 0:
            share = roster.weights[a] / roster.totals[first[index]] / roster.totals[second[index]]
            for other in range(start, start + width):
                b = pairs[1, other]
                pairs[0, place], pairs[1, place], shares[place] = a, b, share * roster.weights[b]
                place += 1
            a = roster.following[a]


@cache
def make_fold_pairs(distance: Kernel) -> Kernel:
    @shared
    def fold_pairs(
        item: int,
        roster: Roster,
        data: Any,
        ending: int,
        largest: bool,
        first: HostArray,
        second: HostArray,
        out: HostArray,
    ) -> None:
        """The mean or the largest distance between two clusters' members, with no list of pairs."""
        a, total = first[item], -math.inf if largest else 0.0
        while a >= 0:
            b, share = second[item], roster.weights[a] / roster.totals[first[item]]
            share /= roster.totals[b]
            while b >= 0:
                value = finish(ending, distance(data, a, b))
                weight = share * roster.weights[np.uint64(b)]
                total = max(total, value) if largest else total + weight * value
                b = roster.following[np.uint64(b)]
            a = roster.following[np.uint64(a)]
        out[item] = total

    return fold_pairs
