"""What `cluster` prints: the clusters, the evidence for them, and what to try next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuhc.cli.conditions import method_line, show_conditions
from gpuhc.cli.terminal import show, show_line, show_table
from gpuhc.tables.read.cells import quoted
from gpuhc.tree.storage.labels import has_named_embeddings, item_names
from gpuhc.views import evidence_words
from gpuhc.views.annotations import group_labels
from gpuhc.views.grouping import counted, shortened
from gpuhc.views.score_words import structure_words

if TYPE_CHECKING:
    from gpuhc.api.tree import Tree
    from gpuhc.cli.results import Results
    from gpuhc.tree.cut import Cut
    from gpuhc.tree.evidence.agreement import Agreement

_MOST_CLUSTERS = 20
_MOST_GROUPS = 10
_MEMBERS_WIDTH = 50  # characters


def as_json(results: Results) -> dict[str, Any]:
    tree, cut = results.tree, results.cuts[0]
    return {
        **tree.info,
        "rows": len(tree.prepared.kept),
        "clustered": len(tree.rows),
        "k": cut.k,
        "height": cut.rule.get("height"),
        "cut": cut.rule,
        "suggested": cut.suggested,
        "tie": cut.tie,
        "inversion": cut.inversion,
        "cautions": cut.cautions,
        "sizes": cut.counts,
        "set_aside": cut.left_out,
        "titles": list(cut.titles.values()),
        "stability": results.stability,
        "agreement": {
            name: {"adjusted_rand": a.adjusted_rand, "mutual_information": a.mutual_information}
            for name, a in _agreements(tree, cut).items()
        },
        "files": {path.name: str(path) for path in results.files},
        "failures": results.failures,
    }


def show_summary(results: Results) -> None:
    tree, cut, files = results.tree, results.cuts[0], results.files
    noun, height = cut.leaves.noun, cut.rule.get("height")
    place = "" if height is None else f" at height {height:g}"
    among = f"among {counted(len(tree.rows), noun)} of {tree.info['source']}"
    show(f"{counted(cut.k, 'cluster')}{place} {among}", "bold")
    for remark in remarks(cut):
        show(remark)
    show()
    shown = cut.largest(_MOST_CLUSTERS)
    if cut.k > _MOST_CLUSTERS:
        shown = shown[np.argsort(-cut.counts[shown - 1], kind="stable")]
    _show_clusters(results, shown)
    if results.stability is not None:
        show()
        note = evidence_words.stability_note(results.stability, noun)
        show(f"{_verdict(results.stability)} {note}")
    for name, agreement in _agreements(tree, cut).items():
        show()
        _show_agreement(tree, name, agreement, cut.numbers[shown - 1])
    show()
    for other in results.cuts[1:]:
        show_line("Also", " ".join([other.how, *other.cautions]))
    show_line("Method", method_line(tree.info))
    show_conditions(tree.info)
    if tree.has_embeddings and not tree.metric.takes_categories:
        show_line("Tip", _advice_on_embeddings(tree))
    show_line("Wrote", f"{', '.join(path.name for path in files)} in {files[0].parent}")


def remarks(cut: Cut) -> list[str]:
    """What the user did not choose, and should know."""
    if cut.suggested:
        by_silhouette = cut.suggested_by == "silhouette" and cut.k > 1
        reading = f" That points to {structure_words(cut.silhouette)}." if by_silhouette else ""
        return [f"{cut.how}{reading} Choose another cut with -k or --height.", *cut.cautions]
    if not cut.k:
        return [cut.how, "No branch is that large. Choose a smaller --min-size."]
    return [cut.how] * bool(cut.rule.keys() - {"k", "height"}) + cut.cautions


def _show_clusters(results: Results, codes: Any) -> None:
    tree, cut = results.tree, results.cuts[0]
    names, labels, noun = item_names(tree), cut.labels, cut.leaves.noun
    numbers, counts = cut.numbers[codes - 1], cut.counts[codes - 1]
    columns = {
        "Cluster": numbers.tolist(),
        f"{noun.title()}s": [f"{count:,}" for count in counts],
        "Share": [_percent(count / len(tree.rows)) for count in counts],
        "Title": [_clipped(title, 70) for title in cut.titles_of(codes)],
    }
    if results.stability is not None:
        columns["Stability"] = [
            f"{value:.2f} {evidence_words.stability_word(value)}".removeprefix("nan ")
            for value in results.stability.loc[numbers]
        ]
    if has_named_embeddings(tree):
        typical = cut.leaves.names_of(cut.medoids[codes - 1])
        columns["Representative"] = [_clipped(name, 70) for name in typical]
    else:
        columns["Members"] = [_first_members(names, labels, number) for number in numbers]
    rows = list(zip(*columns.values(), strict=True))
    if outside := int((labels == 0).sum()):
        blanks = [""] * (len(columns) - 5)
        rows.append((0, f"{outside:,}", "", "left out", *blanks, _first_members(names, labels, 0)))
    show_table(list(columns), rows, text=list(columns)[3:])
    if cut.k > len(codes):
        show(f"These are the largest {len(codes)}. {_sizes_of_all(cut)}")


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else "<1%"


def _first_members(names: list[str], labels: Any, number: int) -> str:
    members = np.flatnonzero(labels == number)
    first: list[str] = []
    for row in members[:4]:
        if first and len(", ".join([*first, names[row]])) > _MEMBERS_WIDTH:
            break
        first.append(_clipped(names[row], _MEMBERS_WIDTH))
    return ", ".join(first + ["..."] * (len(members) > len(first)))


def _sizes_of_all(cut: Cut) -> str:
    noun, groups = cut.leaves.noun, cut.counts[cut.counts > 1]
    if len(groups) == cut.k:
        return f"The smallest has {counted(int(groups.min()), noun)}."
    return (
        f"In clusters of two or more: {counted(int(groups.sum()), noun)}, in "
        f"{counted(len(groups), 'cluster')}. Alone: {counted(cut.k - len(groups), noun)}."
    )


def _verdict(stability: Any) -> str:
    words = [evidence_words.stability_word(value) for value in stability]
    stable = words.count("stable") + words.count("highly stable")
    if stable == len(words):
        return "Every cluster is stable."
    if not stable:
        return "No cluster is stable: other rows of the same kind would give other clusters."
    return f"Stable: {stable:,} of the {len(words):,} clusters."


def _agreements(tree: Tree, cut: Cut) -> dict[str, Agreement]:
    known, clustered = tree.prepared.annotations, cut.labels > 0
    return {
        name: tree.agreement(name, cut)
        for name in evidence_words.known_groups(known)
        if known is not None and known[name][clustered].notna().any()
    }


def _show_agreement(tree: Tree, name: str, agreement: Agreement, numbers: Any) -> None:
    index = agreement.adjusted_rand
    word = evidence_words.agreement_word(index)
    show(f"Against {quoted([name])}: {word} (adjusted Rand index {index:.2f}).")
    table = agreement.table.reindex(numbers, fill_value=0)
    table.columns = group_labels(tree, name, table.columns)
    if table.shape[1] > _MOST_GROUPS:
        common = table.sum().nlargest(_MOST_GROUPS - 1).index
        others = table.drop(columns=common).sum(axis=1)
        table = table[common].assign(**{f"({table.shape[1] - len(common)} others)": others})
    rows = ((number, *(f"{n:,.12g}" for n in counts)) for number, *counts in table.itertuples())
    show_table(["Cluster", *(shortened(group, 14) for group in table.columns)], rows, text=[])


def _advice_on_embeddings(tree: Tree) -> str:
    return (
        "For topics of even sizes, use --metric cosine --method ward -k 10,100,1000. "
        "For near-duplicates, use a height: --metric cosine --max-height 0.1."
    ) + " --label names the rows, for titles." * (tree.prepared.label is None)
