"""Define `candsift study`, which repeats two published experiments on feature selection."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.inputs import DEFAULT_TABLE
from candsift.cli.messages import exit_if_problems

log = logging.getLogger(__name__)


def study(
    inputs: options.LabelledInputs = None,
    labels: options.LabelFiles = None,
    output: options.ReportFolder = Path("study"),
    repeats: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Repeat the experiments N times, each on a new random split into 70% for training "
            "and 30% for testing. [default: 5, or 3 for a large table]",
        ),
    ] = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    group_by: options.GroupBy = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Compare ways of choosing features, on your labelled data.

    This repeats the experiments of two papers on choosing features: Lin and Li's on K-fold Relief
    with a greedy search, and Koul and Chhikara's on a genetic algorithm. The report gives the
    published results beside yours. The examples use two public sets of labelled candidates.

    \b
    Example:
      candsift study medlat/
      candsift study htru2.csv -o htru2-study/
    """
    from candsift import provenance
    from candsift.cli.labelled_inputs import LabelOptions, load_labelled
    from candsift.cores import count_workers
    from candsift.experiments.report import StudyReport, check_folder
    from candsift.experiments.study import run_study

    check_folder(output, force=force)
    label_options = LabelOptions.parse(labels, column=label_column, positive=positive, moved=moved)
    labelled = load_labelled(inputs, label_options, jobs, group_by=group_by)
    output.mkdir(parents=True, exist_ok=True)  # If this fails, it should do so before the work.
    results = run_study(labelled.data, repeats=repeats, seed=seed, jobs=count_workers(jobs))
    input_names = inputs or [str(path) for path in label_options.files] or [DEFAULT_TABLE]
    report = StudyReport(results, provenance.name_inputs(input_names))
    log.info("Wrote %s.", report.save(output, force=force))
    print(*report.findings, sep="\n")
    exit_if_problems(labelled.problem_count)
