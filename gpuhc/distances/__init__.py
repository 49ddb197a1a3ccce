"""The tables of metrics and methods, and the sources that distances come from."""
