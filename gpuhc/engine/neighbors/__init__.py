"""Finding each cluster's nearest neighbours."""
