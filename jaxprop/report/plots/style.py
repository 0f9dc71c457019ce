"""What the plots share."""

from typing import Any

INK, ACCENT, MUTED = "#1f5f8b", "#c8501e", "#8a8f98"


def axes(ax: Any, **labels: Any) -> Any:
    """The given axes or new ones, labelled."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(5, 3.8), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**labels)
    return ax


def literal(text: Any) -> str:
    """A user's text, which Matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")
