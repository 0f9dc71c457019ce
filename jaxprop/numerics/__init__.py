"""Precision, parameters, linear algebra, optimisation and batching."""
