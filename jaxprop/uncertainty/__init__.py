"""Calibrated intervals, the applicability domain, and Bayesian checks."""
