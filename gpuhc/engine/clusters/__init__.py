"""How clusters are held: in a matrix, as means, or as lists of members."""
