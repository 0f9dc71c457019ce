"""Models: each is immutable, and its `fit` returns a separate fitted value."""
