"""Transforms of the inputs, fitted to the training rows of each fold."""

from jaxprop.transforms.inputs import Arcsinh, Impute, MinMaxScale, Standardise, Transform

__all__ = ["Arcsinh", "Impute", "MinMaxScale", "Standardise", "Transform"]
