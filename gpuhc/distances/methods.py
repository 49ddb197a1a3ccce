"""The table of linkage methods."""

from dataclasses import dataclass

from gpuhc.kernels import rules


@dataclass(frozen=True)
class Method:
    name: str
    rule: int
    # The rule works on squared distances, and heights are their roots.
    squares: bool = False
    needs_euclidean: bool = False
    divisive: bool = False

    @property
    def inverts(self) -> bool:
        """Whether a merge can be lower than the one before it."""
        return self.rule in (rules.CENTROID, rules.MEDIAN)

    @property
    def halves(self) -> bool:
        """Whether both sides of a merge count alike, whatever their sizes."""
        return self.rule in (rules.WEIGHTED, rules.MEDIAN)

    @property
    def uses_order_only(self) -> bool:
        """Whether any increasing function of the distances gives the same merges."""
        return self.rule in (rules.SINGLE, rules.COMPLETE) and not self.divisive


METHODS = {
    method.name: method
    for method in (
        Method("single", rules.SINGLE),
        Method("complete", rules.COMPLETE),
        Method("average", rules.AVERAGE),
        Method("weighted", rules.WEIGHTED),
        Method("ward", rules.WARD, squares=True, needs_euclidean=True),
        Method("centroid", rules.CENTROID, squares=True, needs_euclidean=True),
        Method("median", rules.MEDIAN, squares=True, needs_euclidean=True),
        Method("ward.D", rules.WARD, needs_euclidean=True),
        Method("diana", rules.COMPLETE, divisive=True),
    )
}
_ALIASES = {"ward.d2": "ward", "ward.d": "ward.D", "mcquitty": "weighted"}


def find_method(name: str) -> Method:
    if not isinstance(name, str):
        raise TypeError(f"method must be a name such as 'average', not {name!r}")
    method = METHODS.get(_ALIASES.get(name.lower(), name.lower()))
    if method is None:
        raise ValueError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")
    return method
