"""A tree in a file."""
