"""Write a figure as a PNG file that candsift can later tell from anyone else's."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imsave

from candsift.atomic import replace_atomically
from candsift.errors import WouldReplaceError
from candsift.outputs import PICTURE, PICTURE_SIGNATURE, check_replaceable


def write_png(canvas: FigureCanvasAgg, path: Path, comment: str = "") -> None:
    """Draw the canvas's figure and write it. The comment is stored near the start of the file."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A letter that the font lacks shows as a box.
        canvas.draw()
    metadata = {"Software": PICTURE_SIGNATURE}
    if comment:
        metadata["Comment"] = comment
    with replace_atomically(path) as scratch:
        imsave(
            scratch,
            np.asarray(canvas.buffer_rgba()),
            format="png",
            metadata=metadata,
            pil_kwargs={"compress_level": 1},
        )


def choose_png_path(folder: Path, name: str) -> Path:
    """Return NAME.png, adding .candsift to the name while another program's file has it."""
    while True:
        path = folder / f"{name}.png"
        try:
            check_replaceable(path, PICTURE, force=False)
        except WouldReplaceError:
            name += ".candsift"
        else:
            return path
