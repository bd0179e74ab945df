"""PHCX files, in the Medlat and pulsarhunter dialects."""

import math
import re
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from lxml import etree

from candsift.candidate import Candidate, Floats
from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.reader import MIDDLE, Reader
from candsift.readers.sky import validate_position

Element: TypeAlias = etree._Element

_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}<[?!a-zA-Z][-a-zA-Z]")
_PARSER = etree.XMLParser(
    resolve_entities=False, no_network=True, remove_blank_text=True, remove_comments=True
)
_NOTHING = np.empty(0)
_HEAD_BYTES = 4096
# Data are stored as one byte a value.
_HIGHEST_LEVEL = 255
# A file does not give these two. HTRU's files are recognised by
# its 400 MHz band at 1.4 GHz (Keith et al. 2010).
_HTRU_CHANNEL_WIDTH_MHZ = 0.390625
_HTRU_SAMPLE_TIME_S = 64e-6


def _recognises(data: bytes) -> bool:
    return _XML_START.match(data) is not None


def _parse(data: bytes) -> Candidate:
    limits.check_bytes("is XML of", len(data), limits.MAX_XML_BYTES)
    try:
        root = etree.fromstring(_cut_search_section(data), _PARSER)
    except etree.XMLSyntaxError as error:
        raise UnreadableError(f"is damaged or cut-short XML: {error.msg}") from error
    if root.tag != "phcf":
        raise UnreadableError(f"is XML, but not PHCX: its root is <{root.tag}>, not <phcf>")
    try:
        return _build_candidate(root)
    except KeyError as error:
        raise UnreadableError(f"is PHCX without {error}") from error
    except ValueError as error:
        raise UnreadableError(f"is PHCX with a damaged value: {error}") from error


def _cut_search_section(data: bytes) -> bytes:
    """Drop the unoptimised fold that pulsarhunter puts first. It is half the text, and unused."""
    start = data.find(b"<Section name='FFT'>", 0, _HEAD_BYTES)
    end = data.rfind(b"<Section name='FFT-pdmpd'>") if start > 0 else -1
    return data[:start] + data[end:] if end > start > 0 else data


def _build_candidate(root: Element) -> Candidate:
    head = {item.tag: item.text for part in root.iterchildren("head") for item in part.iter()}
    section = _choose_section(root)
    best = {item.tag: item.text for item in section["BestValues"]}
    profile = _read_rows(section["Profile"], "1")[0]
    subints = _read_rows(section["SubIntegrations"], section["SubIntegrations"].attrib["nSub"])
    subbands = np.empty((0, len(profile)))
    if "SubBands" in section:
        subbands = _read_rows(section["SubBands"], section["SubBands"].attrib["nSub"])
    if not len(profile) == subints.shape[1] == subbands.shape[1]:
        # The windows found in the profile must mean the same phases in every row.
        subints, subbands = (_resample(rows, len(profile)) for rows in (subints, subbands))
    dm_trials, dm_curve = _read_dm_curve(section.get("SnrBlock"))

    centre, band = _get_number(head, "CentreFreq"), _get_number(head, "BandWidth")
    is_htru = abs(band) == 400 and 1300 < centre < 1400
    bary_period, topo_period = _get_number(best, "BaryPeriod"), _get_number(best, "TopoPeriod")
    ra, dec = validate_position(_get_number(head, "RA"), _get_number(head, "Dec"))
    return Candidate(
        format=READER.name,
        profile=profile,
        subints=subints,
        subbands=subbands,
        subband_freqs_mhz=_compute_subband_centres(centre, band, len(subbands)).copy(),
        dm_trials=dm_trials,
        dm_curve=dm_curve,
        period=bary_period if bary_period > 0 else topo_period,
        dm=_get_number(best, "Dm"),
        barycentric=bary_period > 0,
        topo_period_s=topo_period,
        ra=ra,
        dec=dec,
        mjd=_get_number(head, "MjdStart"),
        duration_s=_get_number(head, "ObservationLength"),
        centre_freq_mhz=centre,
        bandwidth_mhz=abs(band),
        channel_width_mhz=_HTRU_CHANNEL_WIDTH_MHZ if is_htru else math.nan,
        sample_time_s=_HTRU_SAMPLE_TIME_S if is_htru else math.nan,
        reported_snr=_get_number(best, "Snr"),
        rows_rescaled=True,
        telescope=head.get("Telescope") or "",
        source=head.get("SourceID") or "",
    )


def _choose_section(root: Element) -> dict[str, Element]:
    """Return the parts of the section that pdmp optimised, or else of the last with a profile."""
    chosen = None
    for section in root.iterchildren("Section"):
        parts = {part.tag: part for part in section}
        if "Profile" in parts:
            chosen = parts
            if "pdmp" in section.get("name", "").lower():
                break
    if chosen is None:
        raise KeyError("Profile")
    return chosen


@lru_cache(maxsize=16)
def _compute_subband_centres(centre_mhz: float, signed_band_mhz: float, count: int) -> Floats:
    return centre_mhz + signed_band_mhz * (np.arange(count) + 0.5 - count / 2) / max(count, 1)


def _get_number(texts: dict[str, str | None], name: str) -> float:
    value = float(texts.get(name) or "nan")
    return value if abs(value) < limits.MAX_HEADER_VALUE else math.nan


def _decode_hex(block: Element) -> np.ndarray:
    text = block.text or ""
    try:
        return np.frombuffer(bytes.fromhex(text), np.uint8)
    except ValueError:
        # A line may also break between a byte's two digits.
        return np.frombuffer(bytes.fromhex("".join(text.split())), np.uint8)


def _read_rows(block: Element, count: str) -> Floats:
    """Return a block's bytes unscaled, as its `min` and `max` are printed too coarsely to use."""
    n_rows, n_bins = int(count), int(block.attrib["nBins"])
    limits.check_fold_size(n_rows, 1, n_bins)
    values = _decode_hex(block)
    if len(values) != n_rows * n_bins:
        raise UnreadableError(f"has {len(values)} values in {block.tag}, not {n_rows} × {n_bins}")
    return values.reshape(n_rows, n_bins).astype(float)


def _resample(rows: Floats, n_bins: int) -> Floats:
    limits.check_fold_size(len(rows) or 1, 1, n_bins)
    return np.fft.irfft(np.fft.rfft(rows), n_bins) * (n_bins / rows.shape[1])


def _read_dm_curve(block: Element | None) -> tuple[Floats, Floats]:
    """Return the trial DMs, and at each the best S/N over all trial periods."""
    parts = {} if block is None else {part.tag: part for part in block}
    if "DataBlock" not in parts or "DmIndex" not in parts:
        return _NOTHING, _NOTHING
    plane = parts["DataBlock"]
    dms = np.array((parts["DmIndex"].text or "").split(), float)
    levels = _decode_hex(plane)
    if not len(levels):
        return _NOTHING, _NOTHING
    if not len(dms) or len(levels) % len(dms):
        raise UnreadableError(f"has {len(levels)} values in DataBlock for {len(dms)} trial DMs")
    low, high = float(plane.attrib["min"]), float(plane.attrib["max"])
    if not abs(low) + abs(high) < limits.MAX_HEADER_VALUE:
        return _NOTHING, _NOTHING
    highest = np.maximum.reduceat(levels, np.arange(0, len(levels), len(levels) // len(dms)))
    return dms, highest * ((high - low) / _HIGHEST_LEVEL) + low


READER = Reader(
    name="phcx",
    title="PHCX",
    endings=("phcx",),
    period_epoch=MIDDLE,
    dm_curve="S/N",
    recognises=_recognises,
    parse=_parse,
    is_sure=lambda start: b"<phcf" in start,
)
