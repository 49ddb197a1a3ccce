"""From a source of distances to a linkage matrix."""
