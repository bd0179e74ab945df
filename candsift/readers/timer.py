"""PSRCHIVE's Timer archives, as dspsr writes them. The layout is that of its timer.h and mini.h."""

import math
from functools import lru_cache

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.errors import UnreadableError
from candsift.readers.archive import Archive, Intensity, build_candidate, check_shape
from candsift.readers.reader import MIDDLE, Reader
from candsift.readers.sky import validate_position


def _make_layout(size: int, **fields: tuple[str, int]) -> np.dtype:
    """Return a record of this many bytes, from each field's type and its offset in bytes."""
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size})


_HEADER = _make_layout(
    1024,
    day_fraction=(">f8", 104),
    day=(">i4", 112),
    source=("S16", 144),
    ra_rad=(">f8", 160),
    dec_rad=(">f8", 168),
    dm=(">f4", 192),
    bins=(">i4", 208),
    subint_s=(">f4", 216),
    subints=(">i4", 232),
    channels=(">i4", 248),
    telescope=("S16", 264),
    predictor_bytes=(">u4", 296),
    ephemeris_bytes=(">u4", 300),
    centre_mhz=(">f8", 336),
    bandwidth_mhz=(">f8", 344),
    correlator_mode=(">i4", 364),
    corrected=(">i4", 624),
    observation_type=(">i4", 632),
    has_weights=(">i4", 684),
    backend=("S8", 820),
    backend_bytes=(">u4", 828),
)
_SUBINT_HEADER = _make_layout(
    128,
    day=(">i4", 12),
    day_fraction=(">f8", 16),
    period_s=(">f8", 32),
    version=(">f4", 56),
    duration_s=(">f8", 72),
)
# For each correlator mode: how many polarisations are stored, and how many sum to the intensity.
_POLARISATIONS = {0: (1, 1), 1: (2, 2), 2: (4, 2), 5: (1, 1), 6: (4, 1)}
_BACKENDS_WITH_DATA = (b"baseband", b"scint")
_PULSAR_OBSERVATION, _DEDISPERSED = 0, 0x10
_EARLIEST_MJD, _LATEST_MJD = 40_000, 100_000
# From version 1.1, each sub-integration gives its own duration. The version is a float32.
_VERSION_WITH_DURATIONS = 1.05


def _recognises(data: bytes) -> bool:
    """Look for a plausible starting MJD at its fixed offset, as the format has no magic number."""
    if len(data) < _HEADER.itemsize:
        return False
    header = np.frombuffer(data, _HEADER, 1)[0]
    return bool(0 <= header["day_fraction"] < 1 and _EARLIEST_MJD < header["day"] < _LATEST_MJD)


def _parse(data: bytes) -> Candidate:
    header = dict(zip(_HEADER.names or (), np.frombuffer(data, _HEADER, 1)[0].item(), strict=True))
    n_subints, n_bands, n_bins = header["subints"], header["channels"], header["bins"]
    check_shape(n_subints, n_bands, n_bins)
    if header["correlator_mode"] not in _POLARISATIONS:
        raise UnreadableError("has a damaged Timer header: its polarisations are of no known kind")
    n_pols, n_summed = _POLARISATIONS[header["correlator_mode"]]
    start = _HEADER.itemsize
    if header["backend"] in _BACKENDS_WITH_DATA:
        start += header["backend_bytes"]
    if header["observation_type"] == _PULSAR_OBSERVATION:
        start += header["predictor_bytes"] + header["ephemeris_bytes"]
    # numpy cannot build a layout past 2 GiB, so the size of the data alone is checked first.
    size = start + n_subints * 2 * n_pols * n_bands * n_bins
    if size <= len(data):
        layout = _make_subint_layout(n_pols, n_bands, n_bins, bool(header["has_weights"]))
        size = start + n_subints * layout.itemsize
    if size > len(data):
        raise UnreadableError(
            f"is cut short: it has {len(data):,} bytes, its Timer header needs {size:,} or more"
        )
    rows = np.frombuffer(data, layout, n_subints, start)
    times = rows["header"]
    with np.errstate(all="ignore"):
        if header["has_weights"]:
            intensity, freqs = _read_weighted(rows["profiles"][:, :n_summed], n_bins)
        else:
            intensity = _read_unweighted(rows, n_summed)
            fractions = (np.arange(n_bands) + 0.5) / n_bands - 0.5
            freqs = np.tile(
                header["centre_mhz"] + header["bandwidth_mhz"] * fractions, (n_subints, 1)
            )
        archive = Archive(
            intensity=intensity,
            freqs_mhz=freqs,
            periods_s=times["period_s"].astype(float),
            mjds=times["day"] + times["day_fraction"],
            durations_s=np.where(
                times["version"] < _VERSION_WITH_DURATIONS, header["subint_s"], times["duration_s"]
            ),
            start_mjd=header["day"] + header["day_fraction"],
            dm=header["dm"],
            reference_mhz=header["centre_mhz"],
            bandwidth_mhz=header["bandwidth_mhz"],
            is_dedispersed=bool(header["corrected"] & _DEDISPERSED),
            position=validate_position(
                math.degrees(header["ra_rad"] % math.tau), math.degrees(header["dec_rad"])
            ),
            telescope=_decode(header["telescope"]),
            source=_decode(header["source"]),
        )
        return build_candidate(archive, READER.name)


@lru_cache(maxsize=64)
def _make_subint_layout(n_pols: int, n_bands: int, n_bins: int, has_weights: bool) -> np.dtype:
    scaling = [("scale", ">f4"), ("offset", ">f4")]
    if not has_weights:
        return np.dtype(
            [("header", _SUBINT_HEADER), *scaling, ("levels", ">u2", (n_pols, n_bands, n_bins))]
        )
    about = [("freq_mhz", ">f4"), ("bins", ">i4"), ("polarisation", ">i4"), ("weight", ">f4")]
    profile = np.dtype([*about, *scaling, ("levels", ">u2", (n_bins,))])
    unused = ("bandpass", ">f4", (1 + 2 * n_pols, n_bands))
    return np.dtype([("header", _SUBINT_HEADER), unused, ("profiles", profile, (n_pols, n_bands))])


def _read_unweighted(rows: np.ndarray, n_summed: int) -> Intensity:
    """Read the form in which all the channels of a sub-integration have one scale and offset."""
    scales, offsets = (rows[name].astype(float)[:, None] for name in ("scale", "offset"))
    cells = rows["levels"][:, :n_summed].sum(axis=1) * scales[:, :, None]
    in_each_channel = np.full(cells.shape[:2], n_summed)
    return Intensity(cells, offsets * in_each_channel, scales * in_each_channel)


def _read_weighted(profiles: np.ndarray, n_bins: int) -> tuple[Intensity, Floats]:
    """Return the cells and their frequencies, from [subint, polarisation, channel] profiles."""
    if (profiles["bins"] != n_bins).any():
        raise UnreadableError("has Timer profiles that do not lie where its header says")
    weights = profiles["weight"][:, :1].astype(float)
    gains = np.where(weights == 0, 0, weights / profiles["scale"])[..., None]
    cells = profiles["levels"][:, 0].astype(float, order="C")
    cells *= gains[:, 0]
    if profiles.shape[1] > 1:
        cells += profiles["levels"][:, 1] * gains[:, 1]
    baselines = (weights * profiles["offset"]).sum(axis=1)
    freqs_mhz = profiles["freq_mhz"][:, 0].astype(float)
    return Intensity(cells, baselines, gains[..., 0].sum(axis=1)), freqs_mhz


def _decode(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace").strip()


READER = Reader(
    name="timer",
    title="Timer",
    endings=("ar", "ar2"),
    period_epoch=MIDDLE,
    dm_curve="Reduced χ²",
    recognises=_recognises,
    parse=_parse,
    is_sure=_recognises,
)
