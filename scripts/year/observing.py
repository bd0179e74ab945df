"""Observe a year: write its catalogue, its candidates and their truth."""

from dataclasses import asdict

import numpy as np
import polars as pl

from year import background, telescope
from year.catalogue import format_catalogue
from year.detections import observe_pulsars
from year.folder import WorkFolder
from year.sky import SAME_DM_SCATTER, draw_sky
from year.telescope import Pointing

# A candidate is "beside a bright pulsar" if its beam shows a known pulsar at this S/N or more.
BRIGHT_SNR = 50.0


def observe_year(work: WorkFolder, seed: int, nights: int) -> None:
    """Write the catalogue, the pulsars' folds, the table of noise and RFI, and the truth."""
    # Each part has its own random numbers, so that a change to one leaves the others as they were.
    for_schedule, for_sky, for_catalogue, for_folds, for_background = np.random.default_rng(
        seed
    ).spawn(5)
    pointings = telescope.schedule_year(for_schedule, nights)
    beams = _list_beams(pointings)
    pulsars = draw_sky(for_sky, nights, pointings)
    true_pulsars = pl.DataFrame([asdict(each) for each in pulsars], infer_schema_length=None)
    work.true_pulsars.parent.mkdir(parents=True, exist_ok=True)
    true_pulsars.write_csv(work.true_pulsars)
    beams.filter(beam=0).drop("beam").write_csv(work.true_pointings)
    work.catalogue.write_text(format_catalogue(for_catalogue, pulsars))

    detections = observe_pulsars(for_folds, pulsars, pointings, work.folds)
    bright = _find_bright_beams(detections, true_pulsars)
    pool = background.extract_pool(for_background, nights, pointings[0])
    plan = background.plan_background(for_background, pool, pointings, bright)
    table = background.copy_rows(for_background, pool, plan, beams, work.root / "no_files")
    table.write_parquet(work.background, compression="lz4")

    truth = pl.concat([detections, plan], how="diagonal_relaxed")
    truth = truth.join(beams.select("pointing", "beam", "night", "field"), ["pointing", "beam"])
    truth = truth.join(bright, ["pointing", "beam"], how="left")
    dm_difference = (pl.col("true_dm") / pl.col("bright_dm") - 1).abs()
    truth = truth.with_columns(at_bright_dm=dm_difference < 3 * SAME_DM_SCATTER)
    truth.drop("bright_dm").sort("file").write_parquet(work.true_candidates)


def _list_beams(pointings: list[Pointing]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "pointing": pointing.number,
            "beam": number,
            "night": pointing.night,
            "field": pointing.field,
            "mjd": pointing.mjd,
            "ra": beam.ra,
            "dec": beam.dec,
            "is_barycentred": pointing.is_barycentred,
            "doppler": pointing.compute_doppler(beam),
        }
        for pointing in pointings
        for number, beam in enumerate(pointing.list_beams())
    )


def _find_bright_beams(detections: pl.DataFrame, pulsars: pl.DataFrame) -> pl.DataFrame:
    """Return each beam that shows a bright known pulsar, with the brightest one's name and DM."""
    is_known = pl.col("pulsar").is_in(pulsars.filter("is_known")["name"].to_list())
    bright = detections.filter(is_known, pl.col("true_snr") >= BRIGHT_SNR)
    bright = bright.sort("true_snr", descending=True)
    bright = bright.unique(["pointing", "beam"], keep="first", maintain_order=True)
    return bright.select("pointing", "beam", bright_pulsar="pulsar", bright_dm="true_dm")
