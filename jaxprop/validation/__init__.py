"""Splits, the sweep engine, and the protocols that are built on it."""
