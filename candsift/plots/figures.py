"""A matplotlib figure that needs no pyplot, and so no window and no global state."""

import io

from matplotlib.figure import Figure


class InlineFigure(Figure):
    """A figure that a notebook shows even if pyplot has never been imported."""

    def png(self) -> bytes:
        """Return the figure as the bytes of a PNG file."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()
