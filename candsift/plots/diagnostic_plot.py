"""One candidate's diagnostic sheet."""

import textwrap
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from candsift.atomic import replace_atomically
from candsift.candidate import Candidate, Floats
from candsift.features.refined_fold import Refined, refine
from candsift.lists.source_reasons import find_reason
from candsift.outputs import PICTURE_SIGNATURE
from candsift.plots.beam_map import Beams
from candsift.plots.captions import describe_observation, describe_signal
from candsift.plots.figures import InlineFigure
from candsift.plots.panels import compute_panels, compute_spin_plane, compute_spin_range

_GREYS = colormaps["gray_r"].with_extremes(bad="#dbe7f3")
_INK, _MARK, _STORED = "#111111", "#c2410c", "#9ca3af"
_LINE_LETTERS = 140
_MOST_NUMBERED_BEAMS = 19
_VERDICT_COLOURS = {"pulsar": "#166534", "nonpulsar": "#555555"}


def draw_diagnostic_plot(refined: Refined, ranked: Mapping[str, Any]) -> InlineFigure:
    """`ranked` is its row of a ranked list."""
    (sheet := _Sheet()).show(refined, ranked)
    return sheet.figure


def write_diagnostic_plot(candidate: Candidate, ranked: Mapping[str, Any], path: Path) -> None:
    sheet = _reused_sheet()
    sheet.show(refine(candidate), ranked)
    sheet.canvas.draw()
    with replace_atomically(path) as scratch:
        pixels = np.asarray(sheet.canvas.buffer_rgba())
        imsave(
            scratch,
            pixels,
            format="png",
            metadata={"Software": PICTURE_SIGNATURE},
            pil_kwargs={"compress_level": 1},
        )


class _Sheet:
    def __init__(self) -> None:
        self.figure = figure = InlineFigure(figsize=(12, 8), dpi=100)
        self.canvas = FigureCanvasAgg(figure)
        phase, delta_p = "Phase (turns)", "Period offset (µs)"
        self.profile = self._axes((0.06, 0.69, 0.26, 0.2), "", "Profile (σ)")
        self.time = self._axes((0.06, 0.07, 0.26, 0.6), phase, "")
        self.growth = self._axes((0.327, 0.07, 0.07, 0.6), "Signal share", "")
        self.band = self._axes((0.465, 0.32, 0.25, 0.35), phase, "Frequency (MHz)")
        self.dm = self._axes((0.465, 0.07, 0.25, 0.18), "DM (pc/cm³)", "")
        self.period = self._axes((0.79, 0.47, 0.195, 0.2), delta_p, "Power / best")
        self.plane = self._axes((0.79, 0.07, 0.195, 0.32), delta_p, "")
        self.beams = self._axes(
            (0.79, 0.49, 0.195, 0.18), "East (′); S/N in each beam", "North (′)"
        )
        for axes in (self.profile, self.time, self.band):
            axes.set_xticks([0, 0.5, 1, 1.5, 2] if axes is not self.profile else [])
        self.growth.set(xticks=[0, 1], yticks=[])
        self.lines = {
            axes: axes.plot([], [], color=_INK, linewidth=1)[0]
            for axes in (self.profile, self.growth, self.dm, self.period)
        }
        self.images = {
            axes: axes.imshow(
                [[0.0]],
                cmap="viridis" if axes is self.plane else _GREYS,
                vmin=0,
                vmax=1,
                aspect="auto",
                origin="lower",
                interpolation="nearest",
            )
            for axes in (self.time, self.band, self.plane)
        }
        self.stored_profile = self.profile.plot([], [], color=_STORED, linewidth=0.8, zorder=1)[0]
        self.stored_dm = self.dm.axvline(0, color=_STORED, linewidth=1, linestyle="--")
        self.best_dm = self.dm.axvline(0, color=_MARK, linewidth=0.8)
        # A file's name may hold dollar signs, which must not be taken for formulas.
        plain: dict[str, Any] = {"parse_math": False, "verticalalignment": "top"}
        self.title = figure.text(0.06, 0.985, "", fontsize=12, weight="bold", **plain)
        self.verdict = figure.text(0.06, 0.95, "", fontsize=10.5, **plain)
        self.header = [
            figure.text(x, 0.89, "", fontsize=9, linespacing=1.55, **plain) for x in (0.34, 0.7)
        ]
        self.no_bands = figure.text(0.59, 0.4, "", color="#555555", horizontalalignment="center")

    def show(self, refined: Refined, ranked: Mapping[str, Any]) -> None:
        fold, shown = refined.fold, compute_panels(refined, most_rows=256, most_bins=256)
        phases = (np.arange(2 * len(shown.profile)) + 0.5) / len(shown.profile)
        self.stored_profile.set_data(
            phases[: 2 * len(shown.stored_profile)], np.tile(shown.stored_profile, 2)
        )
        self._line(self.profile, phases, np.tile(shown.profile, 2))
        self.profile.set_xlim(0, 2)
        self._image(self.time, np.tile(shown.subints, 2), (0, 2, 0, shown.duration))
        self.time.set_ylabel(shown.time_label)
        self._line(self.growth, shown.growth, np.linspace(0, 1, len(shown.growth)))
        self.growth.set(xlim=(-0.15, 1.15), ylim=(0, 1))

        self.band.set_visible(len(shown.subbands) > 0)
        self.no_bands.set_text(
            "" if len(shown.subbands) else "A fold of a time series:\nno sub-bands"
        )
        if len(shown.subbands):
            self._image(self.band, np.tile(shown.subbands, 2), (0, 2, *shown.band_mhz))
        self.dm.set_visible(np.isfinite(shown.dm_curve).sum() > 1)
        if self.dm.get_visible():
            self.best_dm.set_xdata([fold.dm, fold.dm])
            self.stored_dm.set(xdata=[refined.stored.dm] * 2, visible=refined.differs)
            self._line(self.dm, shown.dm_trials, shown.dm_curve)
            self.dm.set_ylabel(shown.dm_label)

        for axes in (self.period, self.plane):
            axes.set_visible(len(shown.subints) > 2 and fold.duration_s > 0)
        plane, (micros, derivative) = (
            compute_spin_plane(shown, with_derivative=True),
            compute_spin_range(fold, shown),
        )
        self._line(
            self.period, np.linspace(-micros, micros, plane.shape[1]), plane[len(plane) // 2]
        )
        exponent = int(np.floor(np.log10(derivative)))
        derivative /= 10.0**exponent
        self._image(
            self.plane, plane / (plane.max() or 1), (-micros, micros, -derivative, derivative)
        )
        self.plane.set_ylabel(f"P-dot offset (1e{exponent} s/s)")
        self._show_beams(ranked.get("beams"))
        self._words(refined, ranked)

    def _show_beams(self, beams: Beams | None) -> None:
        """In place of the period's curve, which the plane below it holds too."""
        self.beams.set_visible(beams is not None)
        if beams is None:
            return
        self.period.set_visible(False)
        for artist in (*self.beams.collections, *self.beams.texts):
            artist.remove()
        east, north, snr = beams
        shares = np.nan_to_num(snr / np.nanmax([*snr, 1]))
        size = min(2500 / len(snr), 380)
        self.beams.scatter(
            east, north, size, shares, cmap="Oranges", vmin=0, vmax=1.6, edgecolors=_STORED
        )
        self.beams.scatter(0, 0, size, facecolors="none", edgecolors=_INK)
        for beam in np.argsort(-shares)[: len(snr) if len(snr) <= _MOST_NUMBERED_BEAMS else 1]:
            if shares[beam]:
                self.beams.text(
                    east[beam], north[beam], f"{snr[beam]:.0f}", size=8, ha="center", va="center"
                )
        margin = 0.3 * max(np.ptp(east), np.ptp(north))
        self.beams.set(
            xlim=(east.max() + margin, east.min() - margin),
            ylim=(north.min() - margin, north.max() + margin),
        )

    def _words(self, refined: Refined, ranked: Mapping[str, Any]) -> None:
        source = f"  ({ranked['source']})" if ranked.get("source") else ""
        self.title.set_text((Path(ranked["path"]).name + source)[-105:])
        score, verdict = ranked.get("score"), ranked.get("verdict")
        reason = find_reason(refined.stored, ranked)
        text = "Not scored" if score is None else f"Score {score:.3f}: {verdict}"
        self.verdict.set(
            text=textwrap.fill(text + (f" ({reason})" if reason else ""), _LINE_LETTERS),
            color=_VERDICT_COLOURS.get(str(verdict), _INK),
        )
        columns = describe_signal(refined, ranked), describe_observation(refined.stored)
        for header, values in zip(self.header, columns, strict=True):
            lines = (f"{name}: {value}".replace("; ", ";\n    ") for name, value in values.items())
            texts = [line[:68] for line in "\n".join(lines).splitlines()]
            header.set(
                text="\n".join(texts),
                linespacing=min(1.55, 13.5 / len(texts)),
                fontsize=9 - (len(texts) > 10),
            )

    def _axes(self, box: tuple[float, float, float, float], x_label: str, y_label: str) -> Axes:
        axes = self.figure.add_axes(box, xlabel=x_label, ylabel=y_label, xmargin=0)
        axes.tick_params(labelsize=9)
        axes.ticklabel_format(useOffset=False, scilimits=(-4, 6))
        # Fixed places spare matplotlib from measuring every tick label twice more.
        axes.xaxis.set_label_coords(0.5, -0.033 / box[3])
        axes.yaxis.set_label_coords(-0.038 / box[2], 0.5)
        axes.set_title("", y=1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4))
        return axes

    def _line(self, axes: Axes, x: Floats, y: Floats) -> None:
        self.lines[axes].set_data(x, y)
        axes.relim()
        axes.autoscale()

    def _image(self, axes: Axes, values: Floats, extent: tuple[float, float, float, float]) -> None:
        self.images[axes].set(data=values, extent=extent)
        axes.set(xlim=extent[:2], ylim=extent[2:])


@cache
def _reused_sheet() -> _Sheet:
    """Redrawing one figure takes half the time of building another."""
    return _Sheet()
