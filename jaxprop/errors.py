"""The errors that jaxprop raises on purpose. Their messages are written for the user."""

from collections.abc import Iterable


class JaxpropError(Exception):
    """Base of every deliberate error."""


class InputError(JaxpropError, ValueError):
    """Data or settings that can't be used."""


class FitError(JaxpropError, RuntimeError):
    """A fit that broke down numerically."""


class ModelFileError(JaxpropError, ValueError):
    """A model that can't be saved, or a model file that can't be opened."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Name the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def require(condition: object, message: str) -> None:
    """Raise `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)
