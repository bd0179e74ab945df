"""Lay out one source's page: its values, periods and beams, and its detections side by side."""

import math
import os
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from candsift.candidate import Floats
from candsift.plots.captions import format_if_known
from candsift.plots.figures import InlineFigure
from candsift.plots.panels import compute_panels
from candsift.plots.source_captions import (
    describe_detection,
    describe_omissions,
    describe_source,
    describe_status,
    format_ratio,
)
from candsift.plots.source_panels import draw_beams, draw_periods, show_note
from candsift.plots.source_values import Detection, Source
from candsift.plots.style import BLACK, DARK_GREY, GREEN, GREY_SCALE, RED, repeat_turn

MAX_SHOWN_DETECTIONS = 6

# The page has the shape of a sheet of A4 on its side.
_PAGE_INCHES = (13, 9.2)
_DPI = 130
_MAX_IMAGE_ROWS = 64
_MAX_IMAGE_BINS = 128
_STATUS_COLOURS = {"new": GREEN, "flagged": RED, "below_threshold": DARK_GREY}

# Positions and sizes are in fractions of the page. A box is (left, bottom, width, height).
Box = tuple[float, float, float, float]
_TEXT_LEFT, _PANELS_LEFT, _RIGHT = 0.02, 0.06, 0.98
_PERIODS_BOX = (0.44, 0.605, 0.285, 0.265)
_BEAMS_BOX = (0.785, 0.605, 0.195, 0.265)
_VALUES_LEFT, _VALUES_TOP, _VALUES_HEIGHT = 0.125, 0.89, 0.33
_DETECTIONS_TOP, _DETECTIONS_BOTTOM = 0.455, 0.055
# In a detection's column, the bottom and height of its profile, sub-integrations and sub-bands.
_ROWS = ((0.365, 0.09), (0.212, 0.141), (_DETECTIONS_BOTTOM, 0.141))
_COLUMN_GAP, _LONE_PANEL_GAP = 0.032, 0.06
_Y_LABEL_GAP = 0.036

# This many characters fit across the page in a file name's font, and in the other texts' places.
_FILE_NAME_CHARACTERS = 215
_TITLE_CHARACTERS = 70
_REASON_CHARACTERS = 175
_VALUE_CHARACTERS = 44
_MAX_LINES_OF_A_VALUE = 3
# The values are made smaller if they need more lines than this.
_FULL_SIZE_LINES = 14
_VALUES_FONT_SIZE = 9.5


def draw_source_page(source: Source) -> InlineFigure:
    """Return a new figure with all that is known of a source."""
    figure = InlineFigure(figsize=_PAGE_INCHES, dpi=_DPI)
    _write_heading(figure, source.row)
    _write_values(figure, describe_source(source))
    draw_periods(_add_axes(figure, _PERIODS_BOX), source)
    draw_beams(_add_axes(figure, _BEAMS_BOX), source)

    shown = source.detections[:MAX_SHOWN_DETECTIONS]
    _write(figure, _TEXT_LEFT, 0.543, "Detections", size=11, weight="bold")
    omissions = textwrap.shorten(describe_omissions(source, len(shown)), _REASON_CHARACTERS)
    colour = RED if source.unreadable else DARK_GREY
    _write(figure, 0.1, 0.5415, omissions, size=9, color=colour)
    if not shown:
        box = (_TEXT_LEFT, _DETECTIONS_BOTTOM, _RIGHT - _TEXT_LEFT, 0.45)
        show_note(_add_axes(figure, box), "No fold can be drawn. The values above are the list's.")
    elif len(shown) == 1:
        _draw_lone_detection(figure, shown[0])
    else:
        _draw_detections_in_columns(figure, shown)
    return figure


def _write_heading(figure: Figure, row: dict[str, Any]) -> None:
    name = _shorten(row["source"] or os.path.basename(row["path"]), _TITLE_CHARACTERS // 2)
    title = textwrap.shorten(f"{name}: {describe_status(row)}", _TITLE_CHARACTERS, placeholder="…")
    colour = _STATUS_COLOURS.get(row["status"], BLACK)
    _write(figure, _TEXT_LEFT, 0.982, title, size=16, weight="bold", color=colour)
    rank = format_if_known(row["rank"], "Rank {:,.0f}")
    score = format_if_known(row["score"], "Score {:.3f}")
    _write(figure, _RIGHT, 0.977, f"{rank}    {score}", size=11, ha="right")
    reason = textwrap.fill(row["reason"], _REASON_CHARACTERS, max_lines=2)
    _write(figure, _TEXT_LEFT, 0.945, reason, size=9.5)


def _write_values(figure: Figure, values: dict[str, str]) -> None:
    """Write the labels in one column and the values in another, wrapping the long ones."""
    lines = []
    for label, value in values.items():
        wrapped = [
            line
            for part in value.splitlines()
            for line in textwrap.wrap(part, _VALUE_CHARACTERS, max_lines=_MAX_LINES_OF_A_VALUE)
        ]
        lines += [(label if index == 0 else "", line) for index, line in enumerate(wrapped)]
    scale = min(_FULL_SIZE_LINES / len(lines), 1)
    line_height = scale * _VALUES_HEIGHT / _FULL_SIZE_LINES
    style = {"size": _VALUES_FONT_SIZE * math.sqrt(scale), "va": "baseline"}
    for index, (label, line) in enumerate(lines):
        baseline = _VALUES_TOP - (index + 0.5) * line_height
        _write(figure, _TEXT_LEFT, baseline, label, color=DARK_GREY, **style)
        _write(figure, _VALUES_LEFT, baseline, line, **style)


def _draw_lone_detection(figure: Figure, detection: Detection) -> None:
    """Draw the three panels in a row, as a single column would leave most of the page empty."""
    width = (_RIGHT - _PANELS_LEFT - 2 * _LONE_PANEL_GAP) / 3
    height = _DETECTIONS_TOP - _DETECTIONS_BOTTOM
    lefts = _PANELS_LEFT + (width + _LONE_PANEL_GAP) * np.arange(3)
    panels = [_add_axes(figure, (left, _DETECTIONS_BOTTOM, width, height)) for left in lefts]
    _write_detection_heading(figure, detection, _PANELS_LEFT, _RIGHT - _PANELS_LEFT)
    _draw_fold(*panels, detection=detection, has_y_labels=True)
    for axes in panels:
        axes.set_xlabel("Phase (turns)")


def _draw_detections_in_columns(figure: Figure, detections: list[Detection]) -> None:
    width = (_RIGHT - _PANELS_LEFT + _COLUMN_GAP) / len(detections) - _COLUMN_GAP
    for column, detection in enumerate(detections):
        left = _PANELS_LEFT + column * (width + _COLUMN_GAP)
        panels = [_add_axes(figure, (left, bottom, width, height)) for bottom, height in _ROWS]
        _write_detection_heading(figure, detection, left, width)
        _draw_fold(*panels, detection=detection, has_y_labels=column == 0)
        for axes in panels[:-1]:
            axes.set_xticks([])
        panels[-1].set_xlabel("Phase (turns)")


def _write_detection_heading(
    figure: Figure, detection: Detection, left: float, width: float
) -> None:
    heading, values = describe_detection(detection)
    n_characters = int(_FILE_NAME_CHARACTERS * width)
    file_name = _shorten(os.path.basename(detection.path), n_characters)
    _write(figure, left, 0.512, heading, size=9, weight="bold")
    _write(figure, left, 0.493, values, size=8)
    _write(figure, left, 0.475, file_name, size=6.5, color=DARK_GREY)


def _draw_fold(
    profile: Axes, subints: Axes, subbands: Axes, *, detection: Detection, has_y_labels: bool
) -> None:
    """Draw two turns of a detection's profile, sub-integrations and sub-bands."""
    panels = compute_panels(detection.refined, _MAX_IMAGE_ROWS, _MAX_IMAGE_BINS)
    sigmas = repeat_turn(panels.profile)
    phases = (np.arange(len(sigmas)) + 0.5) / len(panels.profile)
    profile.plot(phases, sigmas, color=BLACK, linewidth=0.9)
    profile.set(xlim=(0, 2), xticks=[0, 1, 2])
    if detection.harmonic != 1:
        # The label gets a strip of its own, above the pulses.
        profile.set_ylim(top=sigmas.max() + 0.3 * np.ptp(sigmas))
        label = f"harmonic {format_ratio(detection.harmonic)}"
        profile.text(
            0.5, 0.96, label, size=8, color=RED, ha="center", va="top", transform=profile.transAxes
        )
    _draw_image(subints, panels.subints, (0, panels.duration))
    if len(panels.subbands) > 0:
        _draw_image(subbands, panels.subbands, panels.band_mhz)
    else:
        show_note(subbands, "This fold has\nno sub-bands.")
    if has_y_labels:
        labels = {profile: "Profile (σ)", subints: panels.time_label, subbands: "Frequency (MHz)"}
        for axes, label in labels.items():
            axes.set_ylabel(label)
            axes.yaxis.set_label_coords(-_Y_LABEL_GAP / axes.get_position().width, 0.5)


def _draw_image(axes: Axes, image: Floats, y_range: tuple[float, float]) -> None:
    axes.imshow(
        repeat_turn(image),
        cmap=GREY_SCALE,
        vmin=0,
        vmax=1,
        extent=(0, 2, *y_range),
        aspect="auto",
        origin="lower",
        interpolation="nearest",
    )
    axes.set_xticks([0, 1, 2])


def _add_axes(figure: Figure, box: Box) -> Axes:
    axes = figure.add_axes(box)
    axes.tick_params(labelsize=8, length=2.5, pad=2)
    axes.ticklabel_format(useOffset=False, scilimits=(-4, 6))
    axes.set_title("", y=1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.label.set_fontsize(9)
    return axes


def _write(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    # A name may hold dollar signs, which must not be taken for formulas.
    figure.text(left, top, text, parse_math=False, va="top").set(**style)


def _shorten(name: str, n_characters: int) -> str:
    """Leave out the middle of a long name, as both its ends tell it from others."""
    if len(name) <= n_characters:
        return name
    n_kept = (n_characters - 1) // 2
    return f"{name[:n_kept]}…{name[-n_kept:]}"
