"""What is measured on a finished tree, with the distances that built it."""
