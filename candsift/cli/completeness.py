"""Define `candsift completeness`, which measures how many pulsars a model would miss."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.inputs import choose_inputs, load_table
from candsift.cli.messages import exit_if_problems

log = logging.getLogger(__name__)


def completeness(
    inputs: options.OptionalInputs = None,
    model: options.ModelName = None,
    output: options.ReportFolder = Path("completeness"),
    count: Annotated[
        int, Option("--count", "-n", min=100, max=10**6, metavar="N", help="Simulate N pulsars.")
    ] = 6000,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Measure how many pulsars the model would miss.

    Simulated pulsars are added to the folded data of your survey's own candidates, and then scored.
    The report shows what fraction of them the model finds. It does not count the pulsars that the
    search itself would miss.

    \b
    Example:
      candsift completeness features.h5 --model ours.joblib -o completeness/
    """
    from candsift import provenance
    from candsift.adapting.completeness import completeness as measure_completeness
    from candsift.adapting.completeness_report import check_folder, summarise, write_completeness
    from candsift.extraction.workers import start_workers
    from candsift.scoring.model import load_model

    check_folder(output, force=force)
    inputs = choose_inputs(inputs)
    classifier = load_model(model)
    table = load_table(inputs, start_workers(inputs, jobs))
    output.mkdir(parents=True, exist_ok=True)  # If this fails, it should do so before the work.
    result = measure_completeness(table.rows, classifier, count=count, seed=seed, jobs=jobs)
    record = (
        f"candsift {provenance.get_version()} injected {len(result.injections):,} pulsars into "
        f"{result.injections['host'].n_unique():,} candidates from "
        f"{provenance.name_inputs(inputs)}, with seed {seed}. The model was {classifier.source}."
    )
    report = write_completeness(result, output, record)
    print(summarise(result), "That covers sifting only, not the search.")
    log.info("Wrote %s.", report)
    exit_if_problems(table.problem_count)
