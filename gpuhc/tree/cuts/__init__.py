"""Flat clusters from a tree."""
