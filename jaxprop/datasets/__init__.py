"""Public data sets, with their checksums and citations, and one small table that ships with jaxprop."""

from jaxprop.datasets.catalogue import NAMES, PURE, Dataset, example_path, load

__all__ = ["NAMES", "PURE", "Dataset", "example_path", "load"]
