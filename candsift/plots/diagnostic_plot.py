"""Draw one candidate's diagnostic plot."""

import textwrap
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from candsift.candidate import Candidate, Floats
from candsift.features.refined_fold import Refined, refine
from candsift.lists.source_reasons import find_reason
from candsift.plots.beam_map import Beams
from candsift.plots.captions import describe_observation, describe_signal
from candsift.plots.figures import InlineFigure
from candsift.plots.panels import (
    RELATIVE_POWER_LABEL,
    Panels,
    compute_panels,
    compute_spin_plane,
    compute_spin_range,
)
from candsift.plots.png_files import write_png
from candsift.plots.style import (
    BLACK,
    DARK_GREY,
    GREEN,
    GREY_SCALE,
    LIGHT_GREY,
    RED,
    choose_beam_colours,
    repeat_turn,
)

_VERDICT_COLOURS = {"pulsar": GREEN, "nonpulsar": DARK_GREY}

_MAX_IMAGE_ROWS = 256
_MAX_IMAGE_BINS = 256
# With fewer sub-integrations, the period and its derivative cannot be told apart.
_MIN_SUBINTS_FOR_SPIN = 3
# With more beams than this, there is room to write the S/N only on the brightest.
_MAX_NUMBERED_BEAMS = 19
# The areas of the beams' circles, in square points.
_TOTAL_BEAM_AREA = 2500
_MAX_BEAM_AREA = 380

_MAX_TITLE_CHARACTERS = 105
# A column of values has room for lines of this length, and for this height in font sizes.
_COLUMN_CHARACTERS = 68
_COLUMN_HEIGHT = 13.5
_COLUMN_LINE_SPACING = 1.55
_COLUMN_FONT_SIZE = 9
_MAX_FULL_SIZE_LINES = 10


class _TextSize(NamedTuple):
    """A font size, and how much text of that size fits between the title and the panels."""

    points: float
    line_characters: int
    max_lines: int


_NORMAL_VERDICT = _TextSize(points=10.5, line_characters=140, max_lines=2)
_SMALL_VERDICT = _TextSize(points=9, line_characters=160, max_lines=3)


class _Box(NamedTuple):
    """A panel's position, in fractions of the figure's width and height."""

    left: float
    bottom: float
    width: float
    height: float


_PROFILE_BOX = _Box(left=0.06, bottom=0.69, width=0.26, height=0.2)
_SUBINTS_BOX = _Box(left=0.06, bottom=0.07, width=0.26, height=0.6)
_GROWTH_BOX = _Box(left=0.327, bottom=0.07, width=0.07, height=0.6)
_SUBBANDS_BOX = _Box(left=0.465, bottom=0.32, width=0.25, height=0.35)
_DM_CURVE_BOX = _Box(left=0.465, bottom=0.07, width=0.25, height=0.18)
_PERIOD_CURVE_BOX = _Box(left=0.79, bottom=0.47, width=0.195, height=0.2)
_SPIN_PLANE_BOX = _Box(left=0.79, bottom=0.07, width=0.195, height=0.32)
_BEAMS_BOX = _Box(left=0.79, bottom=0.49, width=0.195, height=0.18)
# How far an axis's label is from its panel, in fractions of the figure.
_X_LABEL_GAP = 0.033
_Y_LABEL_GAP = 0.038


def draw_diagnostic_plot(refined: Refined, ranked: Mapping[str, Any]) -> InlineFigure:
    """Return a new figure of the candidate. `ranked` is its row of a ranked list."""
    plot = _DiagnosticPlot()
    plot.show(refined, ranked)
    return plot.figure


def write_diagnostic_plot(candidate: Candidate, ranked: Mapping[str, Any], path: Path) -> None:
    """Refine the candidate, and write its plot as a PNG. `ranked` is its row of a ranked list."""
    plot = _get_reused_plot()
    plot.show(refine(candidate), ranked)
    write_png(plot.canvas, path)


class _DiagnosticPlot:
    """A figure with all the panels, whose data can be replaced by another candidate's."""

    def __init__(self) -> None:
        self.figure = InlineFigure(figsize=(12, 8), dpi=100)
        self.canvas = FigureCanvasAgg(self.figure)

        phase, period_offset = "Phase (turns)", "Period offset (µs)"
        self.profile = self._add_axes(_PROFILE_BOX, y_label="Profile (σ)")
        self.subints = self._add_axes(_SUBINTS_BOX, phase)
        self.growth = self._add_axes(_GROWTH_BOX, "Signal fraction")
        self.subbands = self._add_axes(_SUBBANDS_BOX, phase, "Frequency (MHz)")
        self.dm_curve = self._add_axes(_DM_CURVE_BOX, "DM (pc/cm³)")
        self.period_curve = self._add_axes(_PERIOD_CURVE_BOX, period_offset, RELATIVE_POWER_LABEL)
        self.spin_plane = self._add_axes(_SPIN_PLANE_BOX, period_offset)
        self.beams = self._add_axes(_BEAMS_BOX, "East (′); S/N in each beam", "North (′)")
        self.profile.set_xticks([])
        for axes in (self.subints, self.subbands):
            axes.set_xticks([0, 0.5, 1, 1.5, 2])
        self.growth.set(xticks=[0, 1], yticks=[])

        self.lines = {
            axes: axes.plot([], [], color=BLACK, linewidth=1)[0]
            for axes in (self.profile, self.growth, self.dm_curve, self.period_curve)
        }
        self.images = {
            axes: axes.imshow(
                [[0.0]],
                cmap="viridis" if axes is self.spin_plane else GREY_SCALE,
                vmin=0,
                vmax=1,
                aspect="auto",
                origin="lower",
                interpolation="nearest",
            )
            for axes in (self.subints, self.subbands, self.spin_plane)
        }
        (self.stored_profile,) = self.profile.plot(
            [], [], color=LIGHT_GREY, linewidth=0.8, zorder=1
        )
        self.stored_dm = self.dm_curve.axvline(0, color=LIGHT_GREY, linewidth=1, linestyle="--")
        self.best_dm = self.dm_curve.axvline(0, color=RED, linewidth=0.8)

        self.title = self._add_text(left=0.06, top=0.985, fontsize=12, weight="bold")
        self.verdict = self._add_text(left=0.06, top=0.955)
        self.signal_column = self._add_text(left=0.34, top=0.89)
        self.observation_column = self._add_text(left=0.7, top=0.89)
        self.no_subbands_note = self.figure.text(
            x=0.59,
            y=0.4,
            s="A fold of a time series\nhas no sub-bands",
            color=DARK_GREY,
            horizontalalignment="center",
        )

    def show(self, refined: Refined, ranked: Mapping[str, Any]) -> None:
        """Replace everything in the figure with this candidate's data."""
        panels = compute_panels(refined, _MAX_IMAGE_ROWS, _MAX_IMAGE_BINS)
        self._show_profile(panels)
        self._show_subints(panels)
        self._show_subbands(panels)
        self._show_dm_curve(refined, panels)
        self._show_spin(refined.fold, panels)
        self._show_beams(ranked.get("beams"))
        self._show_title(ranked)
        self._show_verdict(refined.stored, ranked)
        _show_values(self.signal_column, describe_signal(refined, ranked))
        _show_values(self.observation_column, describe_observation(refined.stored))

    def _show_profile(self, panels: Panels) -> None:
        profile, stored = repeat_turn(panels.profile), repeat_turn(panels.stored_profile)
        phases = (np.arange(len(profile)) + 0.5) / len(panels.profile)
        self.stored_profile.set_data(phases[: len(stored)], stored)
        self._set_line(self.profile, phases, profile)
        self.profile.set_xlim(0, 2)

    def _show_subints(self, panels: Panels) -> None:
        self._set_image(self.subints, repeat_turn(panels.subints), (0, 2), (0, panels.duration))
        self.subints.set_ylabel(panels.time_label)
        self._set_line(self.growth, panels.growth, np.linspace(0, 1, len(panels.growth)))
        self.growth.set(xlim=(-0.15, 1.15), ylim=(0, 1))

    def _show_subbands(self, panels: Panels) -> None:
        has_subbands = len(panels.subbands) > 0
        self.subbands.set_visible(has_subbands)
        self.no_subbands_note.set_visible(not has_subbands)
        if has_subbands:
            self._set_image(self.subbands, repeat_turn(panels.subbands), (0, 2), panels.band_mhz)

    def _show_dm_curve(self, refined: Refined, panels: Panels) -> None:
        has_curve = np.isfinite(panels.dm_curve).sum() > 1
        self.dm_curve.set_visible(has_curve)
        if has_curve:
            best_dm, stored_dm = refined.fold.dm, refined.stored.dm
            self.best_dm.set_xdata([best_dm, best_dm])
            self.stored_dm.set(xdata=[stored_dm, stored_dm], visible=refined.differs)
            self._set_line(self.dm_curve, panels.dm_trials, panels.dm_curve)
            self.dm_curve.set_ylabel(panels.dm_label)

    def _show_spin(self, fold: Candidate, panels: Panels) -> None:
        """Show the power against period, and against both the period and its derivative."""
        can_search = len(panels.subints) >= _MIN_SUBINTS_FOR_SPIN and fold.duration_s > 0
        self.period_curve.set_visible(can_search)
        self.spin_plane.set_visible(can_search)
        power = compute_spin_plane(panels, with_derivative=True)
        limits = compute_spin_range(fold, panels)

        at_best_derivative = power[len(power) // 2]
        offsets_us = np.linspace(-limits.period_us, limits.period_us, len(at_best_derivative))
        self._set_line(self.period_curve, offsets_us, at_best_derivative)

        exponent = int(np.floor(np.log10(limits.period_derivative)))
        mantissa = limits.period_derivative / 10.0**exponent
        if power.max() > 0:
            power = power / power.max()
        self._set_image(
            self.spin_plane, power, (-limits.period_us, limits.period_us), (-mantissa, mantissa)
        )
        self.spin_plane.set_ylabel(f"P-dot offset (1e{exponent} s/s)")

    def _show_beams(self, beams: Beams | None) -> None:
        """Show the beam map in place of the period curve, which the plane below it also holds."""
        self.beams.set_visible(beams is not None)
        if beams is None:
            return
        self.period_curve.set_visible(False)
        for artist in (*self.beams.collections, *self.beams.texts):
            artist.remove()

        east, north, snr = beams.east_arcmin, beams.north_arcmin, beams.snr
        relative_snr = np.nan_to_num(snr / np.nanmax([*snr, 1]))
        area = min(_TOTAL_BEAM_AREA / len(snr), _MAX_BEAM_AREA)
        self.beams.scatter(east, north, area, choose_beam_colours(snr), edgecolors=LIGHT_GREY)
        self.beams.scatter(0, 0, area, facecolors="none", edgecolors=BLACK)

        n_numbered = len(snr) if len(snr) <= _MAX_NUMBERED_BEAMS else 1
        for beam in np.argsort(-relative_snr)[:n_numbered]:
            if relative_snr[beam] != 0:
                self.beams.text(
                    east[beam], north[beam], f"{snr[beam]:.0f}", size=8, ha="center", va="center"
                )
        margin = 0.3 * max(np.ptp(east), np.ptp(north))
        # East is to the left, as on the sky.
        self.beams.set(
            xlim=(east.max() + margin, east.min() - margin),
            ylim=(north.min() - margin, north.max() + margin),
        )

    def _show_title(self, ranked: Mapping[str, Any]) -> None:
        title = Path(ranked["path"]).name
        if ranked.get("source"):
            title += f"  ({ranked['source']})"
        self.title.set_text(title[-_MAX_TITLE_CHARACTERS:])

    def _show_verdict(self, candidate: Candidate, ranked: Mapping[str, Any]) -> None:
        """Show the score, the verdict and the reason, in a smaller font if they are long."""
        score, verdict = ranked.get("score"), ranked.get("verdict")
        text = "Not scored" if score is None else f"Score {score:.3f}: {verdict}"
        reason = find_reason(candidate, ranked)
        if reason:
            text += f". {reason}"
        size = _NORMAL_VERDICT
        if len(textwrap.wrap(text, size.line_characters)) > size.max_lines:
            size = _SMALL_VERDICT
        self.verdict.set(
            text=textwrap.fill(text, size.line_characters, max_lines=size.max_lines),
            fontsize=size.points,
            color=_VERDICT_COLOURS.get(str(verdict), BLACK),
        )

    def _add_axes(self, box: _Box, x_label: str = "", y_label: str = "") -> Axes:
        axes = self.figure.add_axes(box, xlabel=x_label, ylabel=y_label, xmargin=0)
        axes.tick_params(labelsize=9)
        axes.ticklabel_format(useOffset=False, scilimits=(-4, 6))
        # With fixed positions for these, matplotlib need not measure every tick label twice more.
        axes.xaxis.set_label_coords(0.5, -_X_LABEL_GAP / box.height)
        axes.yaxis.set_label_coords(-_Y_LABEL_GAP / box.width, 0.5)
        axes.set_title("", y=1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4))
        return axes

    def _add_text(self, left: float, top: float, **style: Any) -> Text:
        # A file's name may hold dollar signs, which must not be taken for formulas.
        return self.figure.text(left, top, "", parse_math=False, verticalalignment="top", **style)

    def _set_line(self, axes: Axes, x: Floats, y: Floats) -> None:
        self.lines[axes].set_data(x, y)
        axes.relim()
        axes.autoscale()

    def _set_image(
        self, axes: Axes, values: Floats, x_range: tuple[float, float], y_range: tuple[float, float]
    ) -> None:
        self.images[axes].set(data=values, extent=(*x_range, *y_range))
        axes.set(xlim=x_range, ylim=y_range)


def _show_values(column: Text, values: Mapping[str, str]) -> None:
    """Write each label and value on a line. A semicolon, or a long value, starts a further line."""
    lines = []
    for label, value in values.items():
        for clause in f"{label}: {value}".replace("; ", ";\n    ").splitlines():
            lines += textwrap.wrap(
                clause, _COLUMN_CHARACTERS, subsequent_indent="    ", max_lines=2
            )
    is_crowded = len(lines) > _MAX_FULL_SIZE_LINES
    column.set(
        text="\n".join(lines),
        linespacing=min(_COLUMN_LINE_SPACING, _COLUMN_HEIGHT / len(lines)),
        fontsize=_COLUMN_FONT_SIZE - 1 if is_crowded else _COLUMN_FONT_SIZE,
    )


@cache
def _get_reused_plot() -> _DiagnosticPlot:
    """Return this process's one figure. Redrawing it takes half the time of building another."""
    return _DiagnosticPlot()
