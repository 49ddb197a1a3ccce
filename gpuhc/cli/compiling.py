"""`gpuhc compile`: small jobs that need the same kernels as the usual large ones."""

import importlib.util
import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from gpuhc.cli import options as opt
from gpuhc.cli.terminal import show, working_on

_TYPES = ("float64", "float32", "uint8")
# Few columns are searched by a k-d tree, and many by products.
_WIDTHS = (3, 192)
_METHODS = ("ward", "average", "complete", "single", "weighted", "centroid", "median")
_OTHER_METRICS = ("cosine", "correlation", "cityblock")
# Rows and memory for a small job, a stored matrix, and neighbour lists in a matrix's place.
_SIZES = ((60, None), (700, None), (2500, "32MB"))
# Rows for the searches that only large jobs take: moving k-d trees, cells and 8-bit products.
_MANY = 10_000

Job = tuple[str, Callable[[], object]]


def compile_kernels(
    backend: Annotated[str, opt.option(None, "cpu (default) or cuda.", "NAME")] = "cpu",
) -> None:
    """Compile the usual kernels now, so that no later run waits for them.

    For an image or a shared install. NUMBA_CACHE_DIR chooses the folder.
    """
    from gpuhc.kernels.cache import folders, writable_folder

    if (folder := writable_folder()) is None:
        raise ValueError(
            f"The kernel cache {folders()[-1]} cannot be written to. "
            "Set NUMBA_CACHE_DIR to a folder that can."
        )
    jobs = list(_jobs({"backend": backend, "progress": False}))
    for done, (name, run) in enumerate(jobs, 1):
        with working_on(f"Compiling {done} of {len(jobs)}: {name}"):
            run()
    show(f"{len(list(folder.glob('*.kernel'))):,} kernels are ready in {folder}")


def _jobs(settings: dict[str, Any]) -> Iterator[Job]:
    for dtype, width in itertools.product(_TYPES, _WIDTHS):
        yield f"trees of {width} {dtype} columns", partial(_build_trees, dtype, width, settings)
        yield f"results of {width} {dtype} columns", partial(_use_trees, dtype, width, settings)
    yield "other kinds of input", partial(_other_inputs, settings)
    yield "the figures and the report", partial(_draw, settings)


def _points(count: int, width: int, dtype: str = "float64") -> Any:
    """Five groups, within the range of any type."""
    import numpy as np

    rng = np.random.default_rng(0)
    centres = rng.uniform(60, 200, (5, width))
    return (centres[np.arange(count) % 5] + rng.uniform(-50, 50, (count, width))).astype(dtype)


def _build_trees(dtype: str, width: int, settings: dict[str, Any]) -> None:
    import gpuhc

    kinds = [(method, "euclidean") for method in _METHODS]
    kinds += itertools.product(("average", "complete", "single"), _OTHER_METRICS)
    for (count, memory), (method, metric) in itertools.product(_SIZES, kinds):
        build = partial(gpuhc.linkage, _points(count, width, dtype), method, metric, **settings)
        heights = build(memory_limit=memory)[:, 2]
        if memory and method in ("average", "complete"):
            build(max_height=heights[count // 10])
    for method in ("ward", "single", "centroid"):
        gpuhc.linkage(_points(_MANY, width, dtype), method, **settings)


def _use_trees(dtype: str, width: int, settings: dict[str, Any]) -> None:
    import gpuhc

    points = _points(_MANY, width, dtype)
    for method, metric in (("ward", "euclidean"), ("ward", "cosine"), ("average", "cosine")):
        tree = gpuhc.cluster(points, method, metric, standardize=False, **settings)
        tree.scores()
        tree.cophenetic_correlation()
        tree.coordinates(exact=False)
        tree.table([5, 100])
        for new in (points[:1], points[::4]):
            tree.predict(new, 5, return_distance=True)


def _other_inputs(settings: dict[str, Any]) -> None:
    import numpy as np
    import pandas as pd
    from scipy import sparse

    import gpuhc

    for count, memory in _SIZES:
        points = _points(count, 16)
        chain = sparse.diags_array(points[1:, 0], offsets=1).tocsr()
        distances = gpuhc.pdist(points, **settings)
        mixed = pd.DataFrame(points).assign(kind=pd.Categorical(np.arange(count) % 3))
        with_blanks = mixed.mask(np.eye(count, mixed.shape[1], dtype=bool))
        build: Any = partial(gpuhc.cluster, memory_limit=memory, **settings)
        for tree in (
            build(points),
            build(points[:, :2] / 3, "complete", "km"),
            build(mixed, "average", "gower"),
            build(with_blanks, "average", "gower", missing="pairwise"),
            gpuhc.cluster(mixed, "ward", "gower", **settings),
            build(points, "average", "spearman"),
            build(points, "average", "abs_correlation"),
            build(points > 100, "average", "hamming"),
            build(np.c_[points > 100, np.ones(count, bool)], "average", "jaccard"),
            build(sparse.csr_array(points), "average", "cosine"),
            build(points, "ward", connectivity=chain),
            build(chain, "average", "precomputed", unlisted=255),
            gpuhc.cluster(distances, "average", "precomputed", **settings),
        ):
            tree.table()
            tree.coordinates(exact=False)
            tree.cophenetic_correlation()
        if importlib.util.find_spec("sklearn"):
            gpuhc.HDBSCAN(backend=settings["backend"]).fit(points)
    gpuhc.cluster(_points(60, 3), "diana", optimal_ordering=True, **settings)
    gpuhc.linkage_many(_points(240, 3).reshape(4, 60, 3), "ward", **settings)


def _draw(settings: dict[str, Any]) -> None:
    """Matplotlib's first use also builds its cache of fonts."""
    import gpuhc

    tree = gpuhc.cluster(_points(200, 3), **settings)
    tree.dynamic_cut()
    with tempfile.TemporaryDirectory() as folder:
        tree.plot().savefig(Path(folder) / "tree.png")
        tree.report(Path(folder) / "tree.html", stability=tree.stability(draws=2))
