"""Clusters for rows that come after the tree was built."""
