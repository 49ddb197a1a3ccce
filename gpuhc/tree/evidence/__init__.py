"""Evidence that clusters are real: stability, support, the gap statistic and known groups."""
