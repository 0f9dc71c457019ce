"""Plots, and the report that `compare` writes."""
