"""A finished tree, and all that is computed from it."""
