"""The CPU backend: NumPy arrays, and Numba kernels on a pool of threads."""
