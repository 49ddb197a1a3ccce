"""The largest eigenvalues of a symmetric matrix that is known only through its products."""

from collections.abc import Callable

import numpy as np

from gpuhc.kernels.arrays import HostArray

_DENSE = 512  # Up to this size, one product with the identity is the cheaper way.
_BLOCK = 16
# The least and the most vectors that are kept, and the bytes that their copies take for a cell.
_BASIS = (3 * _BLOCK, 16 * _BLOCK)
_BYTES_A_CELL = 48
_TOLERANCE = 1e-8
_MAX_PRODUCTS = 400


def largest_eigenpairs(
    multiply: Callable[[HostArray], HostArray], size: int, count: int, memory: int
) -> tuple[HostArray, HostArray]:
    """Up to `count` values, falling, and their vectors as columns.

    A product is a pass over all pairs, and costs about as much for 16 vectors as for one. So this
    is a block Krylov method, which needs a fraction of the passes of SciPy's solvers.
    """
    room = memory // (_BYTES_A_CELL * size)
    if size <= min(_DENSE, max(room, 2 * _BASIS[0])):
        values, vectors = np.linalg.eigh(multiply(np.eye(size)))
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    most = max(min(room, size // 2, _BASIS[1]) // _BLOCK * _BLOCK, _BASIS[0])
    basis = images = np.empty((size, 0))
    block = np.random.default_rng(0).standard_normal((size, _BLOCK))
    for _ in range(_MAX_PRODUCTS):
        for _ in range(2):  # One round of Gram-Schmidt is not orthogonal enough near convergence.
            block = np.linalg.qr(block - basis @ (basis.T @ block)).Q
        basis, images = np.hstack([basis, block]), np.hstack([images, multiply(block)])
        values, mixes = np.linalg.eigh(basis.T @ images)
        values, mixes = values[::-1], mixes[:, ::-1]
        vectors = basis @ mixes[:, :_BLOCK]
        block = images @ mixes[:, :_BLOCK] - vectors * values[:_BLOCK]
        if np.linalg.norm(block[:, :count], axis=0).max() <= _TOLERANCE * np.abs(values).max():
            return values[:count], vectors[:, :count]
        if basis.shape[1] >= most:
            basis, images = (part @ mixes[:, : most - 2 * _BLOCK] for part in (basis, images))
    raise RuntimeError(f"The principal coordinates did not settle in {_MAX_PRODUCTS} passes.")
