import shutil
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bench.checks import check_linkage
from bench.jobs import GB, Data, Job, Suite, Unavailable
from bench.runs import ours

# Whole coordinates make Manhattan distances exact in float32, so the points can check the tree.
DATA = Data("whole_cities", 93_000)


def write_condensed(X: Any) -> Any:
    size = 4 * len(X) * (len(X) - 1) // 2
    if shutil.disk_usage(".").free < size + GB:
        raise Unavailable(f"needs {size / GB:.0f} GB of temporary disk space")
    latitude, longitude = X.T.astype(np.float32, order="C")
    with open("distances", "wb") as file:
        for row in range(len(X) - 1):
            north = np.abs(latitude[row + 1 :] - latitude[row])
            file.write(north + np.abs(longitude[row + 1 :] - longitude[row]))
    return np.memmap("distances", dtype=np.float32, mode="r")


SUITE = Suite(
    "Past 32-bit offsets",
    "Above 92,682 rows a condensed matrix has more than 2³² entries. This one is float32, in a "
    "file of 17 GB that is read in place; the peak counts the file's mapped pages.",
    [
        Job(
            "average, a memory map of 93,000 cities, condensed",
            replace(
                ours(DATA, "average"),
                setup=write_condensed,
                check=partial(check_linkage, method="average", metric="cityblock"),
                once_above=0,
            ),
        )
    ],
    order=46,
    on_request=True,
)
