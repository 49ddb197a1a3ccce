"""A tree in other programs' formats."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.topology import Topology

# An underscore is not plain: outside quotes, Newick reads it as a space.
_PLAIN_NEWICK = re.compile(r"[A-Za-z0-9./+-]+")
_LINE_BREAKS = re.compile(r"[\r\n]+")
_UNSAFE_IN_R = re.compile(r'[^ -~]|["\\]')
# SciPy's Ward is R's ward.D2, and its weighted is R's mcquitty.
_R_METHODS = {"ward": "ward.D2", "weighted": "mcquitty"}


def newick(topology: Topology, names: list[str], node_labels: Sequence[str] | None = None) -> str:
    """A branch's length is its parent's height less its own, so an inversion is negative.

    A branch that joins at the height inf has no length. `node_labels` has a text for each merge.
    """
    n = topology.n_leaves
    with np.errstate(invalid="ignore"):
        lengths = (topology.heights[topology.parents] - topology.heights).tolist()
    children = topology.children.tolist()
    parts = []
    pending: list[int | str] = [";", topology.root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        length = (
            ""
            if node == topology.root or not math.isfinite(lengths[node])
            else f":{lengths[node]!r}"
        )
        if node < n:
            parts.append(_newick_name(names[node]) + length)
        else:
            left, right = children[node - n]
            label = node_labels[node - n] if node_labels is not None else ""
            pending += [")" + (label and _newick_name(label)) + length, right, ",", left, "("]
    return "".join(parts)


def hclust(topology: Topology, names: list[str], method: str, metric: str) -> dict[str, Any]:
    """The members of R's class: leaf i is -i and the result of merge j is j, both from 1."""
    n, children = topology.n_leaves, topology.children
    return {
        "merge": np.where(children < n, -1 - children, children - n + 1),
        "height": topology.heights[n:].copy(),
        "order": topology.order + 1,
        "labels": list(names),
        "method": _R_METHODS.get(method, method),
        "dist.method": metric,
    }


def hclust_as_r(tree: dict[str, Any]) -> str:
    """R source in plain ASCII, which `dget` reads into an object of class hclust."""
    members = {
        "merge": f"matrix(as.integer({_r_vector(tree['merge'].T.ravel().tolist())}), ncol = 2)",
        "height": f"as.numeric({_r_vector(tree['height'].tolist()).replace('inf', 'Inf')})",
        "order": f"as.integer({_r_vector(tree['order'].tolist())})",
        "labels": _r_vector([_r_text(name) for name in tree["labels"]]),
        "method": _r_text(tree["method"]),
        "dist.method": _r_text(tree["dist.method"]),
    }
    listed = ",\n".join(f"{name} = {value}" for name, value in members.items())
    return f'structure(list(\n{listed}\n), class = "hclust")\n'


def json_text(topology: Topology, names: list[str], rows: HostArray, info: dict[str, Any]) -> str:
    """Flat lists, since a parser would recurse on nested branches."""
    n = topology.n_leaves
    tree = {
        "info": info,
        "names": names,
        "rows": rows.tolist(),
        "children": topology.children.tolist(),
        # JSON has no infinity.
        "heights": [
            None if math.isinf(height) else height for height in topology.linkage[:, 2].tolist()
        ],
        "sizes": topology.sizes[n:].tolist(),
        "order": topology.order.tolist(),
    }
    return json.dumps(tree)


def _newick_name(name: str) -> str:
    if _PLAIN_NEWICK.fullmatch(name):
        return name
    return "'" + _LINE_BREAKS.sub(" ", name).replace("'", "''") + "'"


def _r_vector(values: list[Any]) -> str:
    lines = (", ".join(map(str, values[at : at + 10])) for at in range(0, len(values), 10))
    return "c(" + ",\n  ".join(lines) + ")"


def _r_text(text: str) -> str:
    """R's strings cannot hold a NUL, which becomes the replacement character."""
    return '"' + _UNSAFE_IN_R.sub(lambda found: f"\\U{ord(found[0]) or 0xFFFD:08x}", text) + '"'
