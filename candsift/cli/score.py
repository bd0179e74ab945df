"""candsift score"""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from candsift.cli.extract import DEFAULT_TABLE
from candsift.cli.options import (
    AllowEmpty,
    CatalogFile,
    Force,
    Jobs,
    ModelName,
    MovedFolders,
    OptionalInputs,
    Scheduler,
)

log = logging.getLogger(__name__)

_WORTH_ADAPTING = 2000


def score(
    inputs: OptionalInputs = None,
    model: ModelName = None,
    catalog: CatalogFile = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The list: CSV, .json or .parquet."),
    ] = None,
    one_per_group: Annotated[
        bool, Option("--one-per-group", help="Only the best detection of each signal.")
    ] = False,
    new_only: Annotated[bool, Option("--new-only", help="Leave out known pulsars.")] = False,
    unflagged: Annotated[bool, Option("--unflagged", help="Leave out flagged RFI.")] = False,
    min_score: Annotated[
        float | None, Option(min=0, max=1, metavar="X", help="Leave out lower scores.")
    ] = None,
    top: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N rows.")] = None,
    birdies: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Flag a PRESTO .birds or .zaplist's lines.")
    ] = None,
    radius: Annotated[
        float | None,
        Option(min=0, max=180, metavar="DEG", help="Side lobes' reach. [default: 3 at 1.4 GHz]"),
    ] = None,
    zaplist: Annotated[
        Path | None, Option(metavar="FILE", help="Also write recurring RFI as a PRESTO zap list.")
    ] = None,
    pics: Annotated[Path | None, Option(metavar="FILE", help="Also write a clfresult.txt.")] = None,
    candyjar: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write CandyJar's candidates.csv, or add to it."),
    ] = None,
    moved: MovedFolders = None,
    allow_empty: AllowEmpty = False,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rank candidates, best first.

    With no INPUT it reads features.h5. Nothing is left out unless an option says so.

    \b
    Example:
      candsift score candidates/ -o ranked.csv
      candsift score --catalog psrcat.db --new-only --one-per-group --top 100
    """
    if not inputs and not os.path.exists(DEFAULT_TABLE):
        raise BadParameter(f"none given, and there is no {DEFAULT_TABLE} here", param_hint="INPUT")
    if not inputs:
        inputs = [DEFAULT_TABLE]
        log.info("Reading %s.", os.path.abspath(DEFAULT_TABLE))

    from candsift.pipeline.workers import start_workers

    workers = start_workers(inputs, jobs, scheduler)

    from candsift.cli import ranked_view, session
    from candsift.cores import worker_count
    from candsift.learning.model import load_model
    from candsift.reports import own_files
    from candsift.reports.ranked_file import write_pics
    from candsift.sifting.birdies import read_birdies
    from candsift.sifting.catalog import chosen_catalog
    from candsift.sifting.ranking import empty_list, rank, short_list
    from candsift.sifting.recurring import write_zaplist

    ranked_view.check_output_name(output)
    session.check_outputs(
        [
            (output, own_files.RANKED_LIST),
            (zaplist, own_files.ZAPLIST),
            (pics, own_files.PICS_LIST),
            (candyjar, own_files.CANDYJAR_TABLE),
        ],
        [*inputs, model, catalog, *(birdies or [])],
        force,
    )
    folders = session.moved_folders(moved)
    classifier, pulsars = load_model(model), chosen_catalog(catalog)
    if new_only and pulsars is None:
        raise BadParameter("it needs a catalogue; give --catalog", param_hint="--new-only")
    lines = [line for path in birdies or [] for line in read_birdies(path)]

    # Handed over from a list, so that nothing here keeps alive the columns that rank lets go.
    *held, unreadable = session.load_table(inputs, workers, allow_empty=allow_empty)
    threads = worker_count(jobs) if len(held[0]) > 10_000 else 1
    if held[0].is_empty():
        ranked = empty_list()
    else:
        ranked = rank(
            held.pop(), classifier, catalog=pulsars, birdies=lines, radius_deg=radius, jobs=threads
        )
    listed = short_list(
        ranked,
        one_per_group=one_per_group,
        new_only=new_only,
        unflagged=unflagged,
        min_score=min_score,
        top=top,
    )
    if output:
        ranked_view.write(listed, output)
    if zaplist:
        write_zaplist(ranked, zaplist)
    if pics:
        write_pics(listed, pics)
    if candyjar:
        from candsift.reports.candyjar import add_to_candyjar, write_candyjar

        if own_files.is_of_kind(candyjar, own_files.CANDYJAR_TABLE):
            add_to_candyjar(ranked, candyjar, folders.items(), listed)
        else:
            write_candyjar(listed, candyjar)
    if not output and sys.stdout.isatty():
        ranked_view.show(listed, top)
    elif not output:
        ranked_view.pipe(listed)
    ranked_view.summarise(ranked, len(listed), classifier.threshold, pulsars is not None)
    if len(ranked) >= _WORTH_ADAPTING and classifier.is_bundled:
        log.info(
            "To learn this survey's RFI with no labels: candsift train INPUT --adapt -o ours.joblib"
        )
    session.finish(unreadable)
