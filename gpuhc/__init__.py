"""Exact hierarchical clustering on CUDA and the CPU."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuhc.api.cluster import cluster
    from gpuhc.api.compare import compare
    from gpuhc.api.estimators import HDBSCAN as HDBSCAN
    from gpuhc.api.estimators import AgglomerativeClustering as AgglomerativeClustering
    from gpuhc.api.estimators import FeatureAgglomeration as FeatureAgglomeration
    from gpuhc.api.fastcluster import linkage_vector
    from gpuhc.api.linkage import linkage, linkage_many, pdist
    from gpuhc.api.tanglegram import tanglegram
    from gpuhc.api.tree import Tree, load

# Each name loads its module on first use, so that `linkage` never waits for pandas.
_HOMES = {
    "linkage": "api.linkage",
    "linkage_many": "api.linkage",
    "pdist": "api.linkage",
    "cluster": "api.cluster",
    "compare": "api.compare",
    "tanglegram": "api.tanglegram",
    "load": "api.tree",
    "Tree": "api.tree",
    "linkage_vector": "api.fastcluster",
    "AgglomerativeClustering": "api.estimators",
    "FeatureAgglomeration": "api.estimators",
    "HDBSCAN": "api.estimators",
}
# Without the estimators, so that `import *` does not need scikit-learn.
__all__ = [
    "Tree",
    "cluster",
    "compare",
    "linkage",
    "linkage_many",
    "linkage_vector",
    "load",
    "pdist",
    "tanglegram",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("gpuhc")
    if name == "hierarchy":
        return importlib.import_module("gpuhc.hierarchy")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuhc' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"gpuhc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, "hierarchy"})
