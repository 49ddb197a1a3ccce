"""The table of metrics: how rows are prepared, and which formula then compares them."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpuhc.distances import scaling
from gpuhc.distances.methods import Method
from gpuhc.kernels import formulas, rows, unsigned
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import ARC, AS_IS, ROOT, Formula
from gpuhc.kernels.jit import Kernel
from gpuhc.support.keywords import keyword

EARTH_RADIUS = 6371.0  # km, the mean


def _one(_: int) -> float:
    return 1.0


def _divisor_of_root(divisor: Callable[[int], float], factor: Any, columns: int) -> float:
    return math.sqrt(divisor(columns) / factor)


@dataclass(frozen=True)
class Transform:
    kernel: Kernel
    # Completes "Row 3 ...", for a row that the kernel rejects.
    problem: str = ""
    width: Callable[[int], int] = int


@dataclass(frozen=True)
class Metric:
    name: str
    formula: Formula
    transform: Transform | None = None
    # Preparation that needs whole columns or a sort: (all rows, the rows to fit on) -> rows.
    on_host: Callable[..., HostArray] | None = None
    # The formula's result is divided by this function of the number of columns.
    divisor: Callable[[int], float] = _one
    # Scaling the rows by s scales the distances by s ** degree. None where that does not hold.
    degree: int | None = None
    standardize: bool = False
    categorical: bool = False
    # The formula for untransformed rows with missing values, where the metric has one.
    with_gaps: Formula | None = None
    pairwise: bool = False
    p: float | None = None
    function: Callable[..., Any] | None = None
    # Whether the input is the distances themselves.
    is_given: bool = False
    # The distance of the pairs that a sparse matrix of those leaves out.
    unlisted: float | None = None
    # Where Ward may work on the distance's root: the factor under that root.
    under_root: float | None = None
    # Whether this is that root.
    is_root: bool = False

    @property
    def on_globe(self) -> bool:
        """Whether the rows are a latitude and a longitude."""
        return self.formula.ending == ARC

    @property
    def takes_categories(self) -> bool:
        return self.categorical or self.binary

    @property
    def takes_bits(self) -> bool:
        """Whether a cell such as 0110 is likelier a fingerprint than a number or a category."""
        return self.takes_categories and self.name != "gower"

    @property
    def binary(self) -> bool:
        return self.transform is _BITS

    @property
    def euclidean(self) -> bool:
        """Whether it is the Euclidean distance between the prepared rows, up to a factor."""
        return self.formula.is_squared and self.formula.ending == ROOT

    @property
    def squared_euclidean(self) -> bool:
        """Whether it is that distance's square, up to a factor."""
        return self.formula.is_squared and self.formula.ending == AS_IS

    @property
    def is_plain(self) -> bool:
        """Whether it is one step, folded over the rows as they are."""
        as_given = self.transform is None and self.on_host is None and self.divisor is _one
        return as_given and self.formula.step is not None and not self.formula.partial

    @property
    def suits_ward(self) -> bool:
        """Whether Ward, centroid and median take it. A matrix is trusted to be Euclidean."""
        return self.name == "euclidean" or self.p == 2 or self.is_given or self.is_root

    def goes_with(self, method: Method) -> bool:
        """Whether `cluster` can build this method's tree on it."""
        return not method.needs_euclidean or self.for_method(method).suits_ward

    def for_method(self, method: Method) -> "Metric":
        """The form on which `cluster` builds: Ward, centroid and median take some metrics' root.

        For cosine and the correlations that is the Euclidean distance between the unit rows.
        """
        if not method.squares or self.under_root is None or self.is_root:
            return self
        return replace(
            self,
            formula=self.formula._replace(ending=ROOT),
            with_gaps=self.with_gaps and self.with_gaps._replace(ending=ROOT),
            divisor=partial(_divisor_of_root, self.divisor, self.under_root),
            is_root=True,
        )

    @property
    def zero_on_twins(self) -> bool:
        """Whether identical rows are known to lie at distance 0."""
        return self.name != "russellrao" and self.function is None and not self.pairwise

    def skipping_gaps(self) -> "Metric":
        """The form for rows that hold NaN."""
        if self.with_gaps is None:
            raise ValueError(
                f"The {self.name} distance cannot skip missing values. "
                f"Use {keyword('missing', 'drop')} or {keyword('missing', 'median')}."
            )
        if self.transform is None:
            return replace(self, formula=self.with_gaps)
        divisor = partial(_divisor_of_root, _one, self.under_root) if self.is_root else _one
        return replace(self, formula=self.with_gaps, transform=None, divisor=divisor, degree=0)

    def with_traits(self) -> "Metric":
        """Gower's form for rows with yes-or-no traits: one that both rows lack does not count."""
        formula = GOWER_WITH_TRAITS.formula._replace(ending=self.formula.ending)
        return replace(GOWER_WITH_TRAITS, formula=formula, is_root=self.is_root)

    def on_numbers(self) -> "Metric":
        """The form for plain numbers. Gower otherwise takes a table's encoding, already scaled."""
        return _GOWER_ON_NUMBERS if self.name == "gower" else self

    def weighted(self, weights: Any) -> "Metric":
        """The form whose variances count the rows by these weights."""
        if weights is None or self.on_host is None:
            return self
        return replace(self, on_host=partial(self.on_host, weights=weights))

    def without_gaps(self) -> "Metric":
        return replace(self, pairwise=False) if self.pairwise else self


def _quotient(step: Kernel, tally: Kernel, combine: Kernel, ending: int = AS_IS) -> Formula:
    parts = step, tally, combine
    return Formula(formulas.pair_from_quotient(*parts), ending=ending, partial=True, quotient=parts)


def _folded(name: str, step: Kernel, ending: int = AS_IS, **traits: Any) -> Metric:
    combine = formulas.unscaled if step is formulas.largest_step else formulas.scaled_up
    gaps = _quotient(formulas.skipping_missing(step), formulas.missing_step, combine, ending)
    formula = Formula(formulas.pair_from_step(step), step, ending)
    return Metric(name, formula, **{"with_gaps": gaps, **traits})


def _angular(name: str, transform: Transform, centered: float | None, **traits: Any) -> Metric:
    """On unit rows, 1 - cosine is half the squared distance, which does not cancel."""
    gaps = None
    if centered is not None:
        gaps = Formula(formulas.cosine_skipping_missing, parameter=centered, partial=True)
    return _folded(name, _SQUARE, transform=transform, with_gaps=gaps, **_ON_UNIT_ROWS, **traits)


def _binary(name: str, kind: int, **traits: Any) -> Metric:
    formula = Formula(formulas.on_bits(kind), partial=kind == formulas.RUSSELL_RAO)
    return Metric(name, formula, _BITS, **traits)


_SQUARE = formulas.squared_step
_ON_UNIT_ROWS: dict[str, Any] = {"divisor": lambda _: 2.0, "under_root": 2.0}
_BITS = Transform(rows.to_bits, width=lambda columns: -(-columns // 64))
_UNIT = Transform(rows.to_unit, "is all zeros, so it has no direction for the cosine distance")
_CENTERED = Transform(rows.to_centered_unit, "is constant, so it has no correlation with any other")
_SHARES = Transform(rows.to_shares, "is not a distribution: it needs values >= 0, and not all 0")
_SPHERE = Transform(
    rows.to_sphere, "is not a latitude and longitude in radians (see numpy.radians)", lambda _: 3
)
_GLOBE = replace(_SPHERE, problem="is not a latitude and longitude in degrees")
_UNSIGNED = _quotient(_SQUARE, unsigned.mirrored_step, unsigned.nearer_image)
_MINKOWSKI = Formula(formulas.minkowski)
# For distances that come from elsewhere: it claims none of the properties that routes use.
_NO_FORMULA = _MINKOWSKI
_BRAY_CURTIS = _quotient(formulas.absolute_step, formulas.sum_step, formulas.bray_curtis)
_JACCARD_WITH_GAPS = _quotient(
    formulas.skipping_missing(formulas.one_present_step),
    formulas.any_present_step,
    formulas.jaccard,
)
_SCALED: dict[str, Any] = {"degree": 1, "standardize": True}

METRICS = {
    metric.name: metric
    for metric in (
        _folded("euclidean", _SQUARE, ROOT, **_SCALED),
        _folded("sqeuclidean", _SQUARE, degree=2, standardize=True),
        _folded("average", _SQUARE, ROOT, divisor=math.sqrt, **_SCALED),
        _folded("cityblock", formulas.absolute_step, **_SCALED),
        _folded("chebyshev", formulas.largest_step, **_SCALED),
        Metric("minkowski", _MINKOWSKI, with_gaps=_MINKOWSKI._replace(partial=True), **_SCALED),
        _folded("seuclidean", _SQUARE, ROOT, on_host=scaling.by_deviation, with_gaps=None),
        _folded("mahalanobis", _SQUARE, ROOT, on_host=scaling.whiten, with_gaps=None),
        _angular("cosine", _UNIT, 0.0),
        _angular("correlation", _CENTERED, 1.0),
        _angular("spearman", _CENTERED, None, on_host=scaling.ranks),
        Metric(
            "abs_correlation",
            _UNSIGNED._replace(partial=False),
            _CENTERED,
            with_gaps=Formula(unsigned.skipping_missing, partial=True),
            **_ON_UNIT_ROWS,
        ),
        _folded("haversine", _SQUARE, ARC, transform=_SPHERE, with_gaps=None),
        _folded(
            "km",
            _SQUARE,
            ARC,
            transform=_GLOBE,
            on_host=scaling.to_radians,
            divisor=lambda _: 1 / EARTH_RADIUS,
            with_gaps=None,
        ),
        _folded("canberra", formulas.canberra_step),
        Metric("braycurtis", _BRAY_CURTIS),
        _folded(
            "jensenshannon", formulas.jensen_shannon_step, ROOT, transform=_SHARES, with_gaps=None
        ),
        _folded("hamming", formulas.mismatch_step, divisor=float, categorical=True),
        _folded(
            "gower",
            formulas.gower_step,
            divisor=float,
            categorical=True,
            pairwise=True,
            under_root=1.0,
        ),
        _binary("jaccard", formulas.JACCARD, categorical=True, with_gaps=_JACCARD_WITH_GAPS),
        _binary("dice", formulas.DICE),
        _binary("rogerstanimoto", formulas.ROGERS_TANIMOTO),
        _binary("russellrao", formulas.RUSSELL_RAO),
        _binary("sokalsneath", formulas.SOKAL_SNEATH),
        _binary("yule", formulas.YULE),
    )
}
METRICS["matching"] = replace(METRICS["hamming"], name="matching")
METRICS["precomputed"] = Metric("precomputed", _NO_FORMULA, is_given=True)
GOWER_WITH_TRAITS = Metric(
    "gower",
    _quotient(
        formulas.skipping_missing(formulas.gower_step), formulas.both_absent_step, formulas.gower
    ),
    pairwise=True,
)
_GOWER_ON_NUMBERS = _folded(
    "gower", formulas.absolute_step, on_host=scaling.by_range, divisor=float, pairwise=True
)
# Hamming on boolean rows, which pack into words.
HAMMING_ON_BITS = _binary("hamming", formulas.MATCHING)

_ALIASES = {
    alias: name
    for name, aliases in {
        "euclidean": "l2 euclid eu e",
        "sqeuclidean": "sqeuclid sqe",
        "average": "rms",
        "cityblock": "manhattan l1 cblock cb c",
        "chebyshev": "maximum infinity chebychev cheby cheb ch",
        "minkowski": "pnorm mi m p",
        "seuclidean": "se s",
        "mahalanobis": "mahal mah",
        "cosine": "cos",
        "correlation": "pearson co",
        "jensenshannon": "js",
        "hamming": "hamm ha h",
        "jaccard": "tanimoto binary jacc ja j",
        "rogerstanimoto": "sokalmichener",
    }.items()
    for alias in aliases.split()
}
_MINKOWSKI_TWINS = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}


def _lookup(metric: Any) -> Metric:
    if callable(metric):
        # The brackets keep a function named `euclidean` from being taken for ours.
        name = getattr(metric, "__name__", type(metric).__name__) + "()"
        return Metric(name, _NO_FORMULA, function=metric, with_gaps=_NO_FORMULA)
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name such as 'euclidean' or a function, not {metric!r}")
    name = metric.lower()
    if name == "nan_euclidean":
        return replace(METRICS["euclidean"], pairwise=True)
    if _ALIASES.get(name, name) not in METRICS:
        raise ValueError(f"Unknown metric {metric!r}. Choose from: {', '.join(sorted(METRICS))}.")
    return METRICS[_ALIASES.get(name, name)]


def _with_power(metric: Metric, p: Any) -> Metric:
    p = 2.0 if p is None else p
    if isinstance(p, bool) or not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    if not float(p) > 0:
        raise ValueError(f"p must be greater than 0, not {p!r}")
    power = float(p)
    if power in _MINKOWSKI_TWINS:
        return replace(METRICS[_MINKOWSKI_TWINS[power]], name=metric.name, p=power)
    formula = _MINKOWSKI._replace(parameter=power, partial=power < 1)
    return replace(metric, formula=formula, with_gaps=formula._replace(partial=True), p=power)


def find_metric(metric: Any, p: float | None = None, *, pairwise: bool = False) -> Metric:
    """With `pairwise`, rows may hold NaN, and each pair uses the columns that both have."""
    found = _lookup(metric)
    if found.name == "minkowski":
        found = _with_power(found, p)
    elif p is not None:
        raise ValueError(
            f"{keyword('p')} is for {keyword('metric', 'minkowski')} only, not for {found.name!r}."
        )
    return replace(found, pairwise=True) if pairwise else found
