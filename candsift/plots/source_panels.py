"""Draw the two panels that put a source's detections together: its periods, and its beams."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes

from candsift.plots.beam_map import compute_offsets_arcmin
from candsift.plots.captions import format_if_known
from candsift.plots.source_captions import describe_coverage, format_ratio
from candsift.plots.source_values import DatedPeriod, Detection, Source
from candsift.plots.style import BLACK, DARK_GREY, LIGHT_GREY, RED, choose_beam_colours

_UNITS_S = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
# Detections that lie within this many days are drawn as one date, with a day on either side.
_ONE_DATE_DAYS = 1e-3
_LEGEND_CHARACTERS = 52
_NOTE_CHARACTERS = 44
# Positions that agree to this many decimals of a degree are one beam.
_BEAM_DECIMALS = 4
# The map reaches this far if all the beams are at the source's position.
_LONE_BEAM_ARCMIN = 10.0
# The area of a beam's symbol, in square points.
_BEAM_AREA = 400
# Two S/Ns would overlap if their beams were nearer than this fraction of the map's half-width.
_MIN_NUMBER_SPACING = 0.2


def draw_periods(axes: Axes, source: Source) -> None:
    """Draw each detection's period against its date, as an offset from the best one's."""
    periods = source.periods
    is_barycentric = any(each.is_barycentric for each in periods) or not periods
    title = "Barycentric period" if is_barycentric else "Topocentric period"
    _set_title(axes, title + describe_coverage(source, len(periods)))
    if not periods:
        show_note(axes, "No detection gives\nboth a period and a date.")
        return

    reference_s = periods[0].period_s
    reach_s = max(
        abs(each.period_s - reference_s) + np.nan_to_num(each.error_s) for each in periods
    )
    unit = next((name for name, size_s in _UNITS_S.items() if size_s <= reach_s), "ns")
    for label, members in _group_periods(periods).items():
        is_harmonic = members[0].harmonic != 1
        axes.errorbar(
            [each.mjd for each in members],
            [(each.period_s - reference_s) / _UNITS_S[unit] for each in members],
            [np.nan_to_num(each.error_s) / _UNITS_S[unit] for each in members],
            fmt="s" if is_harmonic else "o",
            color=RED if is_harmonic else BLACK,
            markerfacecolor=None if members[0].is_barycentric else "white",
            markersize=4,
            linewidth=0.9,
            capsize=2,
            zorder=2 if is_harmonic else 3,
            label=textwrap.shorten(label, _LEGEND_CHARACTERS, placeholder=" …"),
        )
    axes.axhline(0, color=LIGHT_GREY, linewidth=0.8, linestyle="--", zorder=0)
    axes.set(
        xlabel="Middle of the observation (MJD)",
        ylabel=f"P − {1000 * reference_s:.10g} ms ({unit})",
    )
    axes.margins(x=0.08, y=0.1)
    dates = [each.mjd for each in periods]
    if np.ptp(dates) < _ONE_DATE_DAYS:
        axes.set_xlim(dates[0] - 1, dates[0] + 1)
    if any(each.harmonic != 1 or not each.is_barycentric for each in periods):
        # The legend gets a strip of its own, so that it hides no point.
        bottom, top = axes.get_ylim()
        axes.set_ylim(bottom, top + 0.1 * len(axes.containers) * (top - bottom))
        axes.legend(loc="upper left", fontsize=8, frameon=False, handletextpad=0.2)


def draw_beams(axes: Axes, source: Source) -> None:
    """Draw the beams that detected the source on the sky, each with its best S/N."""
    placed = [each for each in source.detections if math.isfinite(each.refined.stored.ra)]
    _set_title(axes, "S/N by beam" + describe_coverage(source, len(placed)))
    if not placed:
        show_note(axes, "No file gives\nthe position of its beam.")
        return

    beams = _choose_best_of_each_beam(placed)
    ra = np.array([each.refined.stored.ra for each in beams])
    dec = np.array([each.refined.stored.dec for each in beams])
    snr = np.array([each.refined.numbers["refined_snr"] for each in beams])
    centre = source.row["ra"], source.row["dec"]
    if math.isnan(sum(centre)):
        centre = ra[0], dec[0]
    east, north = compute_offsets_arcmin(ra, dec, *centre)
    furthest = np.abs([east, north]).max()
    is_at_centre = furthest < 60 * 10.0**-_BEAM_DECIMALS
    reach = _LONE_BEAM_ARCMIN if is_at_centre else 1.35 * furthest

    colours = choose_beam_colours(snr)
    numbered: list[int] = []
    covered_snrs = []
    for index, beam in enumerate(beams):
        is_harmonic = beam.harmonic != 1
        # The best beams come first, and are drawn on top.
        layer = 3 + len(beams) - index
        axes.scatter(
            east[index],
            north[index],
            _BEAM_AREA,
            color=colours[index],
            marker="s" if is_harmonic else "o",
            edgecolors=RED if is_harmonic else DARK_GREY,
            linewidths=0.8,
            zorder=layer,
        )
        spacings = np.hypot(east[numbered] - east[index], north[numbered] - north[index])
        text = format_if_known(snr[index], "{:.0f}")
        if (spacings > _MIN_NUMBER_SPACING * reach).all():
            numbered.append(index)
            axes.text(
                east[index], north[index], text, size=7.5, ha="center", va="center", zorder=layer
            )
        elif text:
            covered_snrs.append(text)
    if covered_snrs:
        note = textwrap.shorten(
            f"Overlapped: {', '.join(covered_snrs)}", _NOTE_CHARACTERS, placeholder=" …"
        )
        axes.text(0.02, 0.015, note, size=7, color=DARK_GREY, transform=axes.transAxes)
    for draw_line in (axes.axhline, axes.axvline):
        draw_line(0, color=LIGHT_GREY, linewidth=0.8, linestyle="--", zorder=0)
    # East is to the left, as on the sky.
    axes.set(xlim=(reach, -reach), ylim=(-reach, reach), aspect="equal")
    x_label = "East of the position (′)"
    if any(each.harmonic != 1 for each in beams):
        x_label += "; □ harmonic"
    axes.set(xlabel=x_label, ylabel="North (′)")


def _set_title(axes: Axes, title: str) -> None:
    """Write a title above a panel."""
    # With a fixed height, matplotlib need not measure every tick label to place it.
    axes.set_title(title, fontsize=9.5, y=1)


def show_note(axes: Axes, note: str) -> None:
    """Write in an empty panel why it is empty."""
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color(LIGHT_GREY)
    axes.text(0.5, 0.5, note, size=9, color=DARK_GREY, ha="center", va="center")


def _group_periods(periods: list[DatedPeriod]) -> dict[str, list[DatedPeriod]]:
    """Return the periods that share a symbol, under that symbol's words in the legend."""
    ratios = sorted({each.harmonic for each in periods} - {1})
    harmonics = "scaled from harmonic " + ", ".join(map(format_ratio, ratios))
    groups: dict[str, list[DatedPeriod]] = {}
    for each in periods:
        label = "fundamental" if each.harmonic == 1 else harmonics
        if not each.is_barycentric:
            label = f"topocentric, {label}"
        groups.setdefault(label, []).append(each)
    return groups


def _choose_best_of_each_beam(detections: list[Detection]) -> list[Detection]:
    """Return one detection for each beam: fundamentals before harmonics, and then by S/N."""

    def get_order(detection: Detection) -> tuple[bool, float]:
        return detection.harmonic != 1, -np.nan_to_num(detection.refined.numbers["refined_snr"])

    best_by_position: dict[tuple[float, float], Detection] = {}
    for each in sorted(detections, key=get_order):
        stored = each.refined.stored
        position = round(stored.ra, _BEAM_DECIMALS), round(stored.dec, _BEAM_DECIMALS)
        best_by_position.setdefault(position, each)
    return list(best_by_position.values())
