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
            return _candidate(json.loads(data))
    except KeyError as error:
        raise UnreadableError(f"is a riptide candidate without {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise UnreadableError(f"is a damaged or cut-short riptide candidate: {error}") from error


def _candidate(stored: dict[str, Any]) -> Candidate:
    best, series = stored["params"], stored["tsmeta"]
    subints = np.atleast_2d(_array(stored["subints"]))
    limits.check_fold_size(len(subints), 1, subints.shape[1])
    subints = flatten_cells(subints[:, None], find_masked_cells(subints[:, None]))[:, 0]
    dm_trials, dm_curve = _dm_curve(stored["peaks"])
    period, position = _number(best, "period"), series.get("skycoord") or {}
    ra, dec = validate_position(_number(position, "rajd"), _number(position, "decjd"))
    # The first of each pair of names is PRESTO's. The second is SIGPROC's, which gives no band.
    is_barycentric = bool(series.get("barycentered") or series.get("barycentric"))
    channel_mhz, lowest_mhz = _number(series, "cbw"), _number(series, "fbot")
    bandwidth = channel_mhz * _number(series, "nchan")
    centre = (
        lowest_mhz + (bandwidth - channel_mhz) / 2 if lowest_mhz > 0 else _number(series, "fch1")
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
        dm=_number(series if best.get("dm") is None else best, "dm"),
        barycentric=is_barycentric,
        topo_period_s=math.nan if is_barycentric else period,
        ra=ra,
        dec=dec,
        mjd=_number(series, "mjd"),
        bary_mjd=_number(series, "mjd") if is_barycentric else math.nan,
        duration_s=_number(series, "tobs"),
        centre_freq_mhz=centre if centre > 0 else math.nan,
        bandwidth_mhz=abs(bandwidth),
        channel_width_mhz=abs(channel_mhz),
        sample_time_s=_number(series, "tsamp"),
        reported_snr=_number(best, "snr"),
        telescope=str(
            series.get("telescope") or expand_sigproc_id(_number(series, "telescope_id"))
        ),
        source=str(series.get("source_name") or ""),
        cube=Cube(subints[:, None], math.nan),
    )


def _number(values: dict[str, Any], name: str) -> float:
    value = math.nan if values.get(name) is None else float(values[name])
    return value if abs(value) < 1e30 else math.nan


def _array(stored: dict[str, Any]) -> Floats:
    if stored["dtype"] not in _FLOATS or len(stored["shape"]) > 2:
        raise ValueError("an array is not a table of floats")
    values = np.frombuffer(base64.b64decode(stored["data"]), _FLOATS[stored["dtype"]])
    return values.reshape(stored["shape"]).astype(float)


def _dm_curve(peaks: dict[str, Any]) -> tuple[Floats, Floats]:
    """The best S/N at each trial DM where the search saw the signal."""
    if peaks["values"]["dtype"] == "object":  # As where the time series had no DM.
        return np.empty(0), np.empty(0)
    columns = dict(zip(peaks["columns"], _array(peaks["values"]).T, strict=True))
    is_known = np.abs(columns["dm"]) + np.abs(columns["snr"]) < 1e30
    dms, places = np.unique(columns["dm"][is_known], return_inverse=True)
    limits.check_fold_size(1, 1, limits.MIN_BINS, len(dms))
    np.maximum.at(curve := np.zeros(len(dms)), places, columns["snr"][is_known])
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
