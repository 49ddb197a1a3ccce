from dataclasses import replace

from bench.jobs import Data, Faster, Suite
from bench.runs import linkage_vector, quitefastmst, tree_job

DIAMONDS, CITIES = Data("diamonds"), Data("cities")
CENTROID = replace(linkage_vector(DIAMONDS, "centroid"), patience=5)

SUITE = Suite(
    "Large inputs in few columns",
    "On the CPU, with no distance matrix. `linkage_vector` is fastcluster's, and quitefastmst "
    "is timed for its spanning tree alone.",
    [
        tree_job(DIAMONDS, "ward", Faster(linkage_vector(DIAMONDS, "ward"), 20), headline=True),
        tree_job(DIAMONDS, "centroid", Faster(CENTROID, 5)),
        tree_job(DIAMONDS, "single", Faster(quitefastmst(DIAMONDS), 2)),
        tree_job(CITIES, "single", Faster(quitefastmst(CITIES), 2), headline=True),
    ],
    order=20,
)
