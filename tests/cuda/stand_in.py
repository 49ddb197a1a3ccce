"""An array that is said to be on a GPU, and keeps CuPy's rules."""

import numpy as np


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("CuPy does not mix its arrays with NumPy's.")
    return value._values if isinstance(value, StandIn) else value


def _wrapped(value):
    if isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        return tuple(map(StandIn, value))
    return StandIn(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _call(function, *arguments, **options):
    options = {name: _unwrapped(value) for name, value in options.items()}
    return _wrapped(function(*_unwrapped(arguments), **options))


class BareArray:
    """No more than DLPack, as JAX's arrays offer."""

    gpu, leaves_gpu = 0, True

    def __init__(self, values):
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getitem__(self, index):
        return type(self)(np.asarray(self._values[index]))

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, **options):
        assert self.leaves_gpu or not options.get("dl_device")
        return self._values.__dlpack__(**options)

    def __array__(self, *_, **__):
        raise TypeError("An array on a GPU does not turn into NumPy's unasked.")


class StandIn(BareArray, np.lib.mixins.NDArrayOperatorsMixin):
    """It takes the NumPy functions and methods that the real CuPy has."""

    __cuda_array_interface__ = None

    def get(self):
        assert self.leaves_gpu
        return self._values.copy()

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self._values)

    def __float__(self):
        return float(self._values)

    def __getitem__(self, index):
        return super().__getitem__(index._values if isinstance(index, StandIn) else index)

    def __setitem__(self, index, value):
        self._values[index._values if isinstance(index, StandIn) else index] = _unwrapped(value)

    def __getattr__(self, name):
        import cupy

        if name.startswith("_") or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        found = getattr(self._values, name)
        return (lambda *a, **k: _call(found, *a, **k)) if callable(found) else _wrapped(found)

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return _call(getattr(ufunc, method), *arguments, **options)

    def __array_function__(self, function, _, arguments, options):
        import cupy

        if function is np.asarray:  # With like=, which uploads.
            return StandIn(np.asarray(*arguments, **options))
        if not hasattr(cupy.linalg if "linalg" in function.__module__ else cupy, function.__name__):
            return NotImplemented
        return _call(function, *arguments, **options)
