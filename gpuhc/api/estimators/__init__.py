"""scikit-learn's hierarchical estimators, on gpuhc's trees."""

from importlib.util import find_spec

if not find_spec("sklearn"):
    raise ModuleNotFoundError(
        "gpuhc's estimators need scikit-learn: pip install 'gpuhc[sklearn]'. "
        "gpuhc.linkage and gpuhc.cluster work without it.",
        name="sklearn",
    )

from gpuhc.api.estimators.agglomerative import AgglomerativeClustering, FeatureAgglomeration
from gpuhc.api.estimators.hdbscan import HDBSCAN

__all__ = ["HDBSCAN", "AgglomerativeClustering", "FeatureAgglomeration"]
