"""The CUDA backend: Numba's kernels on CuPy's memory."""
