"""Simulate whole candidates, as files or as a labelled feature table.

A seed and an index always give the same candidate, however the work is divided among processes.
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
from candsift.simulation.folding import MISFOLDED, PLAIN, Fold, FoldOffsets, fold_source
from candsift.simulation.interference import draw_non_pulsar
from candsift.simulation.pulsars import draw_pulsar
from candsift.simulation.search import convert_offsets_to_spin, make_fold_from_panels, search_fold
from candsift.simulation.signal import Source
from candsift.simulation.survey import Survey, draw_survey
from candsift.simulation.writers import Pointing, encode_pfd, encode_phcx
from candsift.tables import write_table

_CANDIDATES_PER_BATCH = 200
# With fewer batches, starting worker processes takes more time than it saves.
_BATCHES_WORTH_WORKERS = 3
# Of every 7 candidates in a table, 2 have no channel width, sample time or noise in their header.
_HEADER_CYCLE = 7
_BARE_HEADERS_PER_CYCLE = 2


@dataclass(frozen=True)
class Plan:
    """What to simulate."""

    seed: int = 0
    pulsar_fraction: float = 0.25
    survey: Callable[[Generator], Survey] = draw_survey
    """Draws each candidate's survey."""
    non_pulsar: Callable[[Generator, Survey], Source] = draw_non_pulsar
    """Draws the source of each candidate that is not a pulsar."""
    case: str | None = None
    """One of the cases in `folding.py`, for every candidate. By default they are mixed."""


@dataclass(frozen=True)
class Simulated:
    """A simulated candidate's file, and what went into it."""

    survey: Survey
    source: Source
    """It has the true period, at the start of the observation, and the true acceleration."""
    case: str
    content: bytes

    @property
    def truth(self) -> dict[str, Any]:
        """Its label and true values, as the columns of a table."""
        return {
            "label": "pulsar" if self.source.is_pulsar else "nonpulsar",
            "kind": self.source.kind,
            "true_snr": self.source.snr,
            "true_width_turns": self.source.width_turns,
            "true_dm": self.source.dm,
            "rfi_on_top": int(self.case not in (PLAIN, MISFOLDED)),
            "true_period": self.source.period_s,
            "true_acceleration": self.source.acceleration,
            "case": self.case,
        }


def simulate(plan: Plan, index: int) -> Simulated:
    """Return the plan's candidate of this index."""
    random = np.random.default_rng([plan.seed, index])
    survey = plan.survey(random)
    # Pulsars are evenly spaced among the indices, and the first candidate is one.
    pulsars_before = math.ceil(index * plan.pulsar_fraction)
    is_pulsar = math.ceil((index + 1) * plan.pulsar_fraction) > pulsars_before
    draw_source = draw_pulsar if is_pulsar else plan.non_pulsar
    source = draw_source(random, survey)
    while source.period_s <= survey.shortest_period_s:
        source = draw_source(random, survey)
    return search_and_encode(random, survey, source, fold_source(random, survey, source, plan.case))


def search_and_encode(random: Generator, survey: Survey, source: Source, fold: Fold) -> Simulated:
    """Search the fold, and return the file that the survey's folding program would write."""
    error = fold.spin_error
    true_offsets = FoldOffsets(-error.frequency_turns, -error.derivative_turns)
    true_spin = convert_offsets_to_spin(survey, fold, true_offsets)
    source = replace(
        source, snr=fold.snr, period_s=true_spin.period_s, acceleration=true_spin.acceleration
    )
    best = search_fold(survey, fold)
    if survey.keeps_only_panels:
        fold, best = make_fold_from_panels(random, survey, fold, best)
    dec = math.degrees(math.asin(random.uniform(-1, 1)))  # Uniform over the sky.
    pointing = Pointing(ra=random.uniform(0, 359.99), dec=dec, mjd=random.uniform(55000, 61000))
    encoders: dict[str, Callable[..., bytes]] = {
        "pfd": encode_pfd,
        "phcx": encode_phcx,
        "riptide": partial(encode_riptide, random, source),
    }
    content = encoders[survey.format](survey, fold, best, pointing)
    return Simulated(survey, source, fold.case, content)


def simulate_table(plan: Plan, count: int, jobs: int = 1) -> pl.DataFrame:
    """Return a table of candidates' true values, and of what `extract` would measure in each."""
    return pl.concat(_run_in_batches(partial(_measure_candidate, plan), count, jobs))


def write_simulated(plan: Plan, count: int, folder: Path, jobs: int = 1) -> Path:
    """Write candidates into the folder's pulsars/ and RFI/, and return their label file's path."""
    labels = folder / "labels.csv"
    write_candidate = partial(_write_candidate, plan, folder.absolute())
    write_table(labels, _run_in_batches(write_candidate, count, jobs))
    return labels


def _measure_candidate(plan: Plan, index: int) -> dict[str, Any]:
    """Simulate one candidate, and return its row of the feature table."""
    simulated = simulate(plan, index)
    survey = simulated.survey
    candidate = _vary_header(parse(simulated.content), survey, index)
    has_cube = survey.format == "pfd" and survey.subbands > 1 and not survey.keeps_only_panels
    description = {
        "format": candidate.format,
        "row_id": index,
        "has_cube": has_cube,
        "keeps_only_panels": survey.keeps_only_panels,
    }
    return description | simulated.truth | measure(candidate)


def _vary_header(candidate: Candidate, survey: Survey, index: int) -> Candidate:
    """Give or withhold the channel width, sample time and noise, about as often as real files do.

    PSRFITS archives give none of them. For PHCX, the first two are known only if it is HTRU's.
    """
    if survey.format == "riptide":
        return candidate
    if index % _HEADER_CYCLE >= _BARE_HEADERS_PER_CYCLE and not survey.is_events:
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
        cube=None if candidate.cube is None else candidate.cube._replace(variances=None),
    )


def _write_candidate(plan: Plan, folder: Path, index: int) -> dict[str, Any]:
    """Simulate one candidate, write its file, and return its row of the label file."""
    simulated = simulate(plan, index)
    subfolder = "pulsars" if simulated.source.is_pulsar else "RFI"
    path = f"{subfolder}/sim{plan.seed}_{index:07d}.{simulated.survey.format}"
    with replace_atomically(folder / path) as scratch:
        scratch.write_bytes(simulated.content)
    return {
        "path": path,
        **simulated.truth,
        "id": fingerprint(simulated.content),
        "labels_version": LABELS_VERSION,
    }


def _run_in_batches(
    make_row: Callable[[int], dict[str, Any]], count: int, jobs: int
) -> Iterator[pl.DataFrame]:
    """Call `make_row` for each index below `count`, and yield the rows in order, in batches."""
    batches = [
        range(start, min(start + _CANDIDATES_PER_BATCH, count))
        for start in range(0, count, _CANDIDATES_PER_BATCH)
    ]
    workers = jobs if len(batches) >= _BATCHES_WORTH_WORKERS else 1
    parallel = Parallel(workers, return_as="generator")
    with show_progress("Simulating", count) as advance:
        for rows in parallel(delayed(_run_batch)(make_row, batch) for batch in batches):
            advance(len(rows))
            yield rows


def _run_batch(make_row: Callable[[int], dict[str, Any]], indices: range) -> pl.DataFrame:
    return pl.DataFrame([make_row(index) for index in indices])
