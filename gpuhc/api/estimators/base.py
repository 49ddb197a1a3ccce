"""What all of gpuhc's estimators share."""

import copy
from typing import Any, Self

from sklearn.base import BaseEstimator

from gpuhc.devices.choice import is_client

# gpuhc's own checks know all of its names.
CHECKED_HERE = dict.fromkeys(("metric", "backend", "threads", "memory_limit"), "no_validation")


class Estimator(BaseEstimator):
    backend: Any

    def __getstate__(self) -> dict[str, Any]:
        """A Dask client can be neither pickled nor copied."""
        state = super().__getstate__()
        return {**state, "backend": "auto"} if is_client(self.backend) else state

    def __sklearn_clone__(self) -> Self:
        """Clones share a client."""
        return BaseEstimator.__sklearn_clone__(copy.copy(self)).set_params(backend=self.backend)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = True
        return tags


def keep_parameters(estimator: BaseEstimator, arguments: dict[str, Any]) -> None:
    vars(estimator).update({name: value for name, value in arguments.items() if name != "self"})
