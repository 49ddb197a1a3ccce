"""Merging along the edges of a graph, on the host."""
