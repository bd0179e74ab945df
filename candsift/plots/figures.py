"""A figure that needs no pyplot, and so no window and no global state."""

import io

from matplotlib.figure import Figure


class InlineFigure(Figure):
    """A notebook shows it, although pyplot has never been imported."""

    def png(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()
