"""Figures of a tree. Only the modules that draw import Matplotlib."""
