"""The two kinds of array, which mypy tells apart."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

import numpy as np

HostArray = np.ndarray[Any, np.dtype[Any]]


class DeviceArray:
    """A C-ordered array that a device holds: NumPy's own on the CPU.

    The host may reshape it and take ranges of its rows. Only a kernel may read or write its values.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Any]: ...
        @overload
        def __getitem__(self, rows: slice) -> "DeviceArray": ...
        @overload
        def __getitem__(self, rows: int | np.integer[Any] | tuple[Any, ...]) -> Any: ...
        def __getitem__(self, rows: Any) -> Any: ...
        def __setitem__(self, place: Any, value: Any) -> None: ...
        def reshape(self, shape: tuple[int, ...] | int) -> "DeviceArray": ...
        def view(self, dtype: Any) -> "DeviceArray": ...
