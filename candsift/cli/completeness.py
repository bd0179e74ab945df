"""candsift completeness"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.extract import find_default_inputs

log = logging.getLogger(__name__)


def completeness(
    inputs: options.OptionalInputs = None,
    model: options.ModelName = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the report.")] = Path(
        "completeness"
    ),
    count: Annotated[
        int, Option("--count", "-n", min=100, max=10**6, metavar="N", help="Pulsars to inject.")
    ] = 6000,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Measure what sifting would miss.

    Pulsars are injected into the survey's own data. It covers sifting only, not the search.

    \b
    Example:
      candsift completeness features.h5 --model ours.joblib -o completeness/
    """
    from candsift import provenance
    from candsift.adapting.completeness import completeness as measure_completeness
    from candsift.adapting.completeness_report import check_folder, summarise, write_completeness
    from candsift.cli import steps
    from candsift.extraction.workers import start_workers
    from candsift.scoring.model import load_model

    check_folder(output, force=force)
    inputs = inputs or find_default_inputs()
    classifier = load_model(model)
    table, unreadable = steps.load_table(inputs, start_workers(inputs, jobs))
    output.mkdir(parents=True, exist_ok=True)  # Better to fail now than after the work.
    result = measure_completeness(table, classifier, count=count, seed=seed, jobs=jobs)
    record = (
        f"Input: {provenance.name_inputs(inputs)}. "
        f"Model: {classifier.source}. {len(result.injections):,} injections into "
        f"{result.injections['host'].n_unique():,} candidates; seed {seed}; "
        f"candsift {provenance.get_version()}."
    )
    report = write_completeness(result, output, record)
    print(summarise(result), "That covers sifting only, not the search.")
    log.info("Wrote %s.", report)
    steps.finish(unreadable)
