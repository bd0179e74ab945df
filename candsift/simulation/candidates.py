"""Whole simulated candidates, as files or as a labelled feature table.

Candidate `index` of a `seed` is always the same, however the work is shared out.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from numpy.random import Generator

from candsift.atomic import replace_atomically
from candsift.candidate import Candidate
from candsift.features.driver import measure
from candsift.labels.files import LABELS_VERSION
from candsift.progress import show_progress
from candsift.readers.formats import fingerprint, parse
from candsift.simulation.fast_folding import encode_riptide
from candsift.simulation.folding import Fold, fold
from candsift.simulation.interference import draw_non_pulsar
from candsift.simulation.pulsars import draw_pulsar
from candsift.simulation.search import convert_offsets_to_spin, make_fold_from_panels, optimise
from candsift.simulation.signal import Source
from candsift.simulation.survey import Survey, draw_survey
from candsift.simulation.writers import Pointing, encode_pfd, encode_phcx
from candsift.tables import write_table

_BATCH = 200


@dataclass(frozen=True)
class Plan:
    seed: int = 0
    pulsar_share: float = 0.25
    survey: Callable[[Generator], Survey] = draw_survey
    non_pulsar: Callable[[Generator, Survey], Source] = draw_non_pulsar
    case: str | None = None
    """One of the folding's cases for all, in place of the usual mixture."""


@dataclass(frozen=True)
class Simulated:
    survey: Survey
    source: Source
    """With its true period, at the start, and its true acceleration."""
    case: str
    content: bytes

    @property
    def truth(self) -> dict[str, Any]:
        return {
            "label": "pulsar" if self.source.is_pulsar else "nonpulsar",
            "kind": self.source.kind,
            "true_snr": self.source.snr,
            "true_width_turns": self.source.width_turns,
            "true_dm": self.source.dm,
            "rfi_on_top": int(self.case not in ("plain", "misfolded")),
            "true_period": self.source.period_s,
            "true_acceleration": self.source.acceleration,
            "case": self.case,
        }


def simulate(plan: Plan, index: int) -> Simulated:
    random = np.random.default_rng([plan.seed, index])
    survey = plan.survey(random)
    # Every stretch of indices has the share asked for, and the first is a pulsar.
    is_pulsar = math.ceil((index + 1) * plan.pulsar_share) > math.ceil(index * plan.pulsar_share)
    sources = iter(partial(draw_pulsar if is_pulsar else plan.non_pulsar, random, survey), None)
    source = next(each for each in sources if each.period_s > survey.shortest_period_s)
    return search_and_encode(random, survey, source, fold(random, survey, source, plan.case))


def search_and_encode(random: Generator, survey: Survey, source: Source, folded: Fold) -> Simulated:
    """The file that the survey's folding program would write."""
    period_s, acceleration = convert_offsets_to_spin(
        survey, folded, -folded.late_turns[0], -folded.late_turns[1]
    )
    source = replace(source, snr=folded.snr, period_s=period_s, acceleration=acceleration)
    best = optimise(survey, folded)
    if survey.keeps_only_panels:
        folded, best = make_fold_from_panels(random, survey, folded, best)
    dec = math.degrees(math.asin(random.uniform(-1, 1)))
    pointing = Pointing(random.uniform(0, 359.99), dec, random.uniform(55000, 61000))
    writers: dict[str, Callable[..., bytes]] = {
        "pfd": encode_pfd,
        "phcx": encode_phcx,
        "riptide": partial(encode_riptide, random, source),
    }
    write = writers[survey.format]
    return Simulated(survey, source, folded.case, write(survey, folded, best, pointing))


def simulate_table(plan: Plan, count: int, jobs: int = 1) -> pl.DataFrame:
    """Each candidate's truth, and what `extract` would measure in its file."""
    return pl.concat(_in_batches(partial(_measured_row, plan), count, jobs))


def write_simulated(plan: Plan, count: int, folder: Path, jobs: int = 1) -> Path:
    """Write files into pulsars/ and RFI/, and return the path of their label file."""
    labels = folder / "labels.csv"
    write_table(labels, _in_batches(partial(_written_row, plan, folder.absolute()), count, jobs))
    return labels


def _measured_row(plan: Plan, index: int) -> dict[str, Any]:
    made = simulate(plan, index)
    candidate = _with_instrument(parse(made.content), made.survey, index)
    survey = made.survey
    has_cube = survey.format == "pfd" and survey.subbands > 1 and not survey.keeps_only_panels
    about = {
        "format": candidate.format,
        "row_id": index,
        "has_cube": has_cube,
        "keeps_only_panels": survey.keeps_only_panels,
    }
    return about | made.truth | measure(candidate)


def _with_instrument(candidate: Candidate, survey: Survey, index: int) -> Candidate:
    """A header's channel width, sample time and noise, as often known as they are in real files.

    PSRFITS archives give none of them; PHCX files give the first two only by being HTRU's.
    """
    if survey.format == "riptide":
        return candidate
    if index % 7 > 1 and not survey.is_events:
        return replace(
            candidate,
            channel_width_mhz=survey.channel_width_mhz,
            sample_time_s=survey.sample_time_s,
        )
    return replace(
        candidate,
        channel_width_mhz=math.nan,
        sample_time_s=math.nan,
        profile_variance=math.nan,
        cube=candidate.cube and candidate.cube._replace(variances=None),
    )


def _written_row(plan: Plan, folder: Path, index: int) -> dict[str, Any]:
    made = simulate(plan, index)
    subfolder = "pulsars" if made.truth["label"] == "pulsar" else "RFI"
    path = f"{subfolder}/sim{plan.seed}_{index:07d}.{made.survey.format}"
    with replace_atomically(folder / path) as scratch:
        scratch.write_bytes(made.content)
    return (
        {"path": path}
        | made.truth
        | {"id": fingerprint(made.content), "labels_version": LABELS_VERSION}
    )


def _in_batches(
    row_of: Callable[[int], dict[str, Any]], count: int, jobs: int
) -> Iterator[pl.DataFrame]:
    batches = [range(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]
    parallel = Parallel(jobs if len(batches) > 2 else 1, return_as="generator")
    with show_progress("Simulating", count) as advance:
        for rows in parallel(delayed(_rows)(row_of, batch) for batch in batches):
            advance(len(rows))
            yield rows


def _rows(row_of: Callable[[int], dict[str, Any]], indices: range) -> pl.DataFrame:
    return pl.DataFrame([row_of(index) for index in indices])
