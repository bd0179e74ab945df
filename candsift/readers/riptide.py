"""riptide's JSON candidates: a fold of one dedispersed time series, and its peaks at each DM."""

import base64
import json
import math
import re
from typing import Any

import numpy as np

from candsift.candidate import Candidate, Cube, Floats
from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.masks import find_masked_cells, flatten_cells
from candsift.readers.reader import MIDDLE, Reader
from candsift.readers.sky import validate_position
from candsift.readers.telescopes import expand_sigproc_id

# A tool that sorts keys puts the type first; riptide itself starts with the parameters.
_START = re.compile(
    rb'(\xef\xbb\xbf)?\s{0,1000}\{\s*("__type__"\s*:\s*"Candidate"|"params"\s*:\s*\{[^}]{0,2000}"ducy")'
)
_FLOATS = {"float32": "<f4", "float64": "<f8"}


def _recognises(data: bytes) -> bool:
    return _START.match(data) is not None


def _parse(data: bytes) -> Candidate:
    limits.check_bytes("is JSON of", len(data), limits.MAX_JSON_BYTES)
    try:
        with np.errstate(all="ignore"):
            return _build_candidate(json.loads(data))
    except KeyError as error:
        raise UnreadableError(f"is a riptide candidate without {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise UnreadableError(f"is a damaged or cut-short riptide candidate: {error}") from error


def _build_candidate(stored: dict[str, Any]) -> Candidate:
    best, series = stored["params"], stored["tsmeta"]
    subints = np.atleast_2d(_decode_array(stored["subints"]))
    limits.check_fold_size(len(subints), 1, subints.shape[1])
    subints = flatten_cells(subints[:, None], find_masked_cells(subints[:, None]))[:, 0]
    dm_trials, dm_curve = _read_dm_curve(stored["peaks"])
    period, position = _get_number(best, "period"), series.get("skycoord") or {}
    ra, dec = validate_position(_get_number(position, "rajd"), _get_number(position, "decjd"))
    # The first of each pair of names is PRESTO's. The second is SIGPROC's, which gives no band.
    is_barycentric = bool(series.get("barycentered") or series.get("barycentric"))
    channel_mhz, lowest_mhz = _get_number(series, "cbw"), _get_number(series, "fbot")
    bandwidth = channel_mhz * _get_number(series, "nchan")
    centre = (
        lowest_mhz + (bandwidth - channel_mhz) / 2
        if lowest_mhz > 0
        else _get_number(series, "fch1")
    )
    return Candidate(
        format=READER.name,
        profile=subints.sum(axis=0),
        subints=subints,
        subbands=subints[:0],
        subband_freqs_mhz=np.empty(0),
        dm_trials=dm_trials,
        dm_curve=dm_curve,
        period=period,
        dm=_get_number(series if best.get("dm") is None else best, "dm"),
        barycentric=is_barycentric,
        topo_period_s=math.nan if is_barycentric else period,
        ra=ra,
        dec=dec,
        mjd=_get_number(series, "mjd"),
        bary_mjd=_get_number(series, "mjd") if is_barycentric else math.nan,
        duration_s=_get_number(series, "tobs"),
        centre_freq_mhz=centre if centre > 0 else math.nan,
        bandwidth_mhz=abs(bandwidth),
        channel_width_mhz=abs(channel_mhz),
        sample_time_s=_get_number(series, "tsamp"),
        reported_snr=_get_number(best, "snr"),
        telescope=str(
            series.get("telescope") or expand_sigproc_id(_get_number(series, "telescope_id"))
        ),
        source=str(series.get("source_name") or ""),
        cube=Cube(subints[:, None], math.nan),
    )


def _get_number(values: dict[str, Any], name: str) -> float:
    value = math.nan if values.get(name) is None else float(values[name])
    return value if abs(value) < limits.MAX_HEADER_VALUE else math.nan


def _decode_array(stored: dict[str, Any]) -> Floats:
    if stored["dtype"] not in _FLOATS or len(stored["shape"]) > 2:
        raise ValueError("an array is not a table of floats")
    values = np.frombuffer(base64.b64decode(stored["data"]), _FLOATS[stored["dtype"]])
    return values.reshape(stored["shape"]).astype(float)


def _read_dm_curve(peaks: dict[str, Any]) -> tuple[Floats, Floats]:
    """Return the trial DMs at which the search saw the signal, and the best S/N at each."""
    if peaks["values"]["dtype"] == "object":  # As where the time series had no DM.
        return np.empty(0), np.empty(0)
    columns = dict(zip(peaks["columns"], _decode_array(peaks["values"]).T, strict=True))
    is_known = np.abs(columns["dm"]) + np.abs(columns["snr"]) < limits.MAX_HEADER_VALUE
    dms, dm_indices = np.unique(columns["dm"][is_known], return_inverse=True)
    limits.check_fold_size(1, 1, limits.MIN_BINS, len(dms))
    curve = np.zeros(len(dms))
    np.maximum.at(curve, dm_indices, columns["snr"][is_known])
    return dms, curve


READER = Reader(
    name="riptide",
    title="riptide's JSON",
    endings=(),
    shared_endings=("json",),
    period_epoch=MIDDLE,
    dm_curve="S/N",
    recognises=_recognises,
    parse=_parse,
    is_sure=_recognises,
)
