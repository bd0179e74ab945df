"""Encode simulated folds as the bytes of .pfd and PHCX files."""

import struct
from typing import NamedTuple

import numpy as np

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.readers import pfd_header
from candsift.readers.sky import format_sexagesimal
from candsift.simulation.folding import Fold
from candsift.simulation.search import Optimum, convert_offsets_to_spin
from candsift.simulation.survey import Survey

# The mean of a .pfd's profiles. Real data are powers, so they are never near 0.
_BASELINE = 1000.0
_DEGREES_PER_HOUR = 15
_PICOSECONDS_PER_S = 1e12
_HEX_BYTES_PER_LINE = 40


class Pointing(NamedTuple):
    """Where the telescope pointed, in degrees (J2000), and when."""

    ra: float
    dec: float
    mjd: float


def encode_pfd(survey: Survey, fold: Fold, best: Optimum, pointing: Pointing) -> bytes:
    """Return the .pfd file that prepfold would write for this fold and its search."""
    spin = convert_offsets_to_spin(survey, fold, best.spin_offsets)
    period_derivative = spin.acceleration * fold.period_s / LIGHT_M_PER_S
    has_subbands = survey.subbands > 1
    dm_trials = best.dm_trials if has_subbands else np.empty(0)
    counts = pfd_header.Counts(
        dms=len(dm_trials),
        periods=1,
        pdots=1,
        subbands=survey.subbands,
        subints=survey.subints,
        bins=survey.bins,
        channels=survey.channels if has_subbands else 1,
        period_step=1,
        pdot_step=1,
        dm_step=1,
        dm_range=1,
        period_range=1,
    )
    zeros = pfd_header.Values(**dict.fromkeys(pfd_header.Values._fields, 0.0))
    values = zeros._replace(
        sample_time_s=survey.sample_time_s,
        end_fraction=1.0,
        topo_mjd=pointing.mjd,
        lowest_channel_mhz=0.0 if survey.is_events else survey.lowest_channel_mhz,
        channel_width_mhz=0.0 if survey.is_events else survey.channel_width_mhz,
        dm=best.dm,
        topo_p=spin.period_s,
        topo_pd=period_derivative,
        fold_f=1 / fold.period_s,
        fold_fd=-fold.acceleration / fold.period_s / LIGHT_M_PER_S,
    )
    candidate_name = f"{1000 * fold.period_s:.2f}ms_Cand".encode()
    # The raw file, the candidate, the telescope and the plotting device.
    names = (b"simulated", candidate_name, b"Simulated", b"/null")
    ra_hours = pointing.ra / _DEGREES_PER_HOUR
    position = [format_sexagesimal(angle, 4).encode() for angle in (ra_hours, pointing.dec)]
    cube = fold.cube.astype(float) + _BASELINE
    arrays = (dm_trials, [spin.period_s], [period_derivative], cube, _make_cell_stats(survey, fold))
    return b"".join(
        [
            struct.pack("<" + pfd_header.COUNTS, *counts),
            *(struct.pack("<i", len(name)) + name for name in names),
            struct.pack(pfd_header.POSITION, *position),
            struct.pack("<" + pfd_header.VALUES, *values),
            *(np.asarray(array, "<f8").tobytes() for array in arrays),
        ]
    )


def _make_cell_stats(survey: Survey, fold: Fold) -> np.ndarray:
    """Return prepfold's statistics, [sub-integration, sub-band, statistic], in the file's order."""
    samples = survey.duration_s / survey.subints / survey.sample_time_s
    bins_per_sample = survey.bins / samples
    statistics: dict[str, Floats | float] = {
        "samples": samples,
        "sample_mean": _BASELINE * bins_per_sample,
        "sample_variance": fold.variances * bins_per_sample,
        "bins": survey.bins,
        "bin_mean": _BASELINE,
        "bin_variance": fold.variances,
        "reduced_chi2": 1,
    }
    return np.stack(np.broadcast_arrays(*statistics.values()), axis=-1)


def encode_phcx(survey: Survey, fold: Fold, best: Optimum, pointing: Pointing) -> bytes:
    """Return the PHCX file that pdmp's search of this fold would give."""
    period_s = convert_offsets_to_spin(survey, fold, best.spin_offsets).period_s
    period_offset_ps = (period_s - fold.period_s) * _PICOSECONDS_PER_S
    snrs = best.dm_merits * np.sqrt(best.width_bins / fold.variances.sum())
    snr = snrs[np.abs(best.dm_trials - best.dm).argmin()]
    encoding = f'format="02X" min="0" max="1" nBins="{survey.bins}"'
    return f"""<?xml version="1.0"?>
<phcf>
<head>
<SourceID>simulated</SourceID><Telescope>Simulated</Telescope>
<Coordinate>
<RA units="degrees">{pointing.ra:.6f}</RA><Dec units="degrees">{pointing.dec:.6f}</Dec>
<Epoch>J2000</Epoch>
</Coordinate>
<CentreFreq units="MHz">{survey.centre_mhz:.6f}</CentreFreq>
<BandWidth units="MHz">{-survey.bandwidth_mhz:.6f}</BandWidth>
<MjdStart>{pointing.mjd:.6f}</MjdStart>
<ObservationLength units="seconds">{survey.duration_s:.6f}</ObservationLength>
</head>
<Section name="PDMP">
<BestValues>
<TopoPeriod units="seconds">{period_s:.14f}</TopoPeriod>
<BaryPeriod units="seconds">{period_s:.14f}</BaryPeriod>
<Dm>{best.dm:.6f}</Dm><Accn>0</Accn><Jerk>0</Jerk>
<Snr>{snr:.6f}</Snr><Width>{best.width_bins / survey.bins:.6f}</Width>
</BestValues>
<SubIntegrations {encoding} nSub="{survey.subints}">{_to_hex(best.subints)}</SubIntegrations>
<SubBands {encoding} nSub="{survey.subbands}">{_to_hex(best.subbands[::-1])}</SubBands>
<Profile {encoding}>{_to_hex(best.subints.sum(axis=0))}</Profile>
<SnrBlock>
<PeriodIndex nVals="1">{period_offset_ps:.3f}</PeriodIndex>
<DmIndex nVals="{len(snrs)}">{" ".join(f"{dm:.4f}" for dm in best.dm_trials)}</DmIndex>
<AccnIndex nVals="1">0</AccnIndex><JerkIndex nVals="1">0</JerkIndex>
<DataBlock format="02X" min="{snrs.min():.6f}" max="{snrs.max():.6f}">{_to_hex(snrs)}</DataBlock>
</SnrBlock>
</Section>
</phcf>
""".encode()


def _to_hex(rows: np.ndarray) -> str:
    """Return the rows as hexadecimal bytes, with each row stretched to 0..255 on its own."""
    heights = rows - rows.min(axis=-1, keepdims=True)
    ranges = np.maximum(heights.max(axis=-1, keepdims=True), 1e-30)  # A masked row is flat.
    levels = 255.5 * heights / ranges  # The half keeps the peak at 255 when rounding down.
    return levels.astype(np.uint8).tobytes().hex("\n", -_HEX_BYTES_PER_LINE).upper()
