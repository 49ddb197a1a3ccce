"""What picks the merges. None of these asks which device it has."""
