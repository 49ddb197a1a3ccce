"""The optimal leaf order of a linkage matrix, from the data that it was built on."""

from contextlib import closing
from typing import Any

from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.distances.metrics import Metric
from gpuhc.engine.plan import lack_of_memory
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.tree.ordering import bytes_needed, check_size, order_optimally
from gpuhc.tree.scores.pairs import open_pairs
from gpuhc.tree.topology import Topology


def reorder(linkage: HostArray, y: Any, metric: Metric, settings: Settings) -> HostArray:
    """A new matrix, with its branches turned so that neighbouring leaves are as close as can be."""
    topology = Topology(linkage)
    n = topology.n_leaves
    check_size(n)
    if n == 1:
        return linkage.copy()
    with open_pairs(y, metric, settings, "Computing distances") as pairs:
        if pairs.source.count != n:
            raise ValueError(
                f"The tree has {n:,} leaves, but the data has {pairs.source.count:,} rows. "
                "Give the data that the tree was built on."
            )
        if bytes_needed(n) > pairs.spare_bytes:
            what = f"the optimal order of {n:,} leaves"
            raise lack_of_memory(what, bytes_needed(n), pairs.spare_bytes)
        distances = pairs.matrix(topology.order)
    with closing(CpuDevice(settings.threads)) as host:
        return order_optimally(topology, distances, host.each)
