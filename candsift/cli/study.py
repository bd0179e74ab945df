"""candsift study"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.extract import DEFAULT_TABLE

log = logging.getLogger(__name__)


def study(
    inputs: options.OptionalInputs = None,
    labels: options.LabelFiles = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the report.")] = Path(
        "study"
    ),
    repeats: Annotated[
        int | None,
        Option(min=1, metavar="N", help="70/30 splits. [default: 5; 3 for large tables]"),
    ] = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    group_by: options.GroupBy = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Repeat both papers' experiments on your data.

    \b
    Example:
      candsift study medlat/
      candsift study htru2.csv -o htru2-study/
    """
    from candsift import provenance
    from candsift.cli import steps
    from candsift.cores import count_workers
    from candsift.experiments.report import StudyReport, check_folder
    from candsift.experiments.study import run_study

    check_folder(output, force=force)
    data, unreadable = steps.load_labelled(
        inputs,
        labels,
        jobs,
        moved=moved,
        label_column=label_column,
        positive=positive,
        group_by=group_by,
    )
    output.mkdir(parents=True, exist_ok=True)  # Better to fail now than after the work.
    results = run_study(data, repeats=repeats, seed=seed, jobs=count_workers(jobs))
    given = inputs or [str(path) for path in labels or []] or [DEFAULT_TABLE]
    report = StudyReport(results, provenance.name_inputs(given))
    log.info("Wrote %s.", report.save(output, force=force))
    print(*report.findings, sep="\n")
    steps.finish(unreadable)
