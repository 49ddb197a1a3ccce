"""1 - |correlation|, for which a row and its mirror image are the same."""

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import cosine_skipping_missing
from gpuhc.kernels.jit import shared


@shared
def mirrored_step(total: float, a: float, b: float) -> float:
    """The squared distance from one row to the other's mirror image."""
    gap = a + b
    return total + gap * gap


@shared
def nearer_image(direct: float, mirrored: float, _: int) -> float:
    return min(direct, mirrored)


@shared
def skipping_missing(a: DeviceArray, b: DeviceArray, _: float) -> float:
    signed = cosine_skipping_missing(a, b, 1.0)
    return max(2.0 - signed, 0.0) if signed > 1.0 else signed
