"""Figures and the report, and what both draw from."""
