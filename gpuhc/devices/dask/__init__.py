"""The Dask backend: large passes on a client's workers."""
