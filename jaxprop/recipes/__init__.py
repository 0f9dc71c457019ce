"""Whole procedures: models that validate inside their fit, and the jobs that start from a table."""
