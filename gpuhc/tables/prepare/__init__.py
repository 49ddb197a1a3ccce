"""From cells to the points that get clustered."""
