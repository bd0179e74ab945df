"""Simulated folds as the bytes of .pfd and PHCX files."""

import struct
from typing import NamedTuple

import numpy as np

from candsift.candidate import LIGHT_M_PER_S
from candsift.readers import pfd_header
from candsift.readers.sky import format_sexagesimal
from candsift.simulation.folding import Fold
from candsift.simulation.search import Optimum, convert_offsets_to_spin
from candsift.simulation.survey import Survey

_BASELINE = 1000.0


class Pointing(NamedTuple):
    ra: float
    dec: float
    mjd: float


def encode_pfd(survey: Survey, fold: Fold, best: Optimum, pointing: Pointing) -> bytes:
    span_s = survey.duration_s
    period, acceleration = convert_offsets_to_spin(survey, fold, best.drift_turns, best.curve_turns)
    period_derivative = acceleration * fold.period_s / LIGHT_M_PER_S
    has_bands = survey.subbands > 1
    dms = best.dm_trials if has_bands else np.empty(0)
    counts = pfd_header.Counts(
        len(dms), 1, 1, survey.subbands, survey.subints, survey.bins,
        survey.channels if has_bands else 1, 1, 1, 1, 1, 1,
    )  # fmt: skip
    values = pfd_header.Values._make([0.0] * len(pfd_header.Values._fields))._replace(
        sample_time_s=survey.sample_time_s,
        end_fraction=1.0,
        topo_mjd=pointing.mjd,
        lowest_channel_mhz=0.0 if survey.is_events else survey.lowest_channel_mhz,
        channel_width_mhz=0.0 if survey.is_events else survey.channel_width_mhz,
        dm=best.dm,
        topo_p=period,
        topo_pd=period_derivative,
        fold_f=1 / fold.period_s,
        fold_fd=-fold.acceleration / fold.period_s / LIGHT_M_PER_S,
    )
    stats = np.zeros((*fold.variances.shape, pfd_header.STATS_PER_CELL))
    samples = span_s / survey.subints / survey.sample_time_s
    per_sample = survey.bins / samples
    stats[:] = [samples, _BASELINE * per_sample, 0, survey.bins, _BASELINE, 0, 1]
    stats[:, :, 2], stats[:, :, 5] = fold.variances * per_sample, fold.variances
    names = (b"simulated", f"{1000 * fold.period_s:.2f}ms_Cand".encode(), b"Simulated", b"/null")
    position = [format_sexagesimal(angle, 4).encode() for angle in (pointing.ra / 15, pointing.dec)]
    arrays = (dms, [period, period_derivative], fold.cube.astype(float) + _BASELINE, stats)
    return b"".join(
        [
            struct.pack("<" + pfd_header.COUNTS, *counts),
            *(struct.pack("<i", len(name)) + name for name in names),
            struct.pack(pfd_header.POSITION, *position),
            struct.pack("<" + pfd_header.VALUES, *values),
            *(np.asarray(array, "<f8").tobytes() for array in arrays),
        ]
    )


def encode_phcx(survey: Survey, fold: Fold, best: Optimum, pointing: Pointing) -> bytes:
    period = convert_offsets_to_spin(survey, fold, best.drift_turns, 0.0)[0]
    snrs = best.dm_merits * np.sqrt(best.width_bins / fold.variances.sum())
    snr = snrs[np.abs(best.dm_trials - best.dm).argmin()]
    rows = f'format="02X" min="0" max="1" nBins="{survey.bins}"'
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
<TopoPeriod units="seconds">{period:.14f}</TopoPeriod>
<BaryPeriod units="seconds">{period:.14f}</BaryPeriod>
<Dm>{best.dm:.6f}</Dm><Accn>0</Accn><Jerk>0</Jerk>
<Snr>{snr:.6f}</Snr><Width>{best.width_bins / survey.bins:.6f}</Width>
</BestValues>
<SubIntegrations {rows} nSub="{survey.subints}">{_hex(best.subints)}</SubIntegrations>
<SubBands {rows} nSub="{survey.subbands}">{_hex(best.subbands[::-1])}</SubBands>
<Profile {rows}>{_hex(best.subints.sum(axis=0))}</Profile>
<SnrBlock>
<PeriodIndex nVals="1">{(period - fold.period_s) * 1e12:.3f}</PeriodIndex>
<DmIndex nVals="{len(snrs)}">{" ".join(f"{dm:.4f}" for dm in best.dm_trials)}</DmIndex>
<AccnIndex nVals="1">0</AccnIndex><JerkIndex nVals="1">0</JerkIndex>
<DataBlock format="02X" min="{snrs.min():.6f}" max="{snrs.max():.6f}">{_hex(snrs)}</DataBlock>
</SnrBlock>
</Section>
</phcf>
""".encode()


def _hex(rows: np.ndarray) -> str:
    """Each row stretched to 0..255 on its own."""
    above = rows - rows.min(axis=-1, keepdims=True)
    levels = 255.5 * above / np.maximum(above.max(axis=-1, keepdims=True), 1e-30)
    return levels.astype(np.uint8).tobytes().hex("\n", -40).upper()
