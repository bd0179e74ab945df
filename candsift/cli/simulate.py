"""candsift simulate"""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from candsift.cli.options import Force, Jobs, Seed

log = logging.getLogger(__name__)


def simulate(
    count: Annotated[int, Option("--count", "-n", min=1, metavar="N", help="How many.")] = 100,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the files.")] = Path(
        "simulated"
    ),
    file_format: Annotated[Literal["pfd", "phcx", "both"], Option("--format")] = "both",
    pulsar_share: Annotated[float, Option(min=0, max=1, metavar="X")] = 0.25,
    seed: Seed = 0,
    force: Force = False,
    jobs: Jobs = None,
) -> None:
    """Write simulated candidates into pulsars/ and RFI/, with labels.csv.

    \b
    Example:
      candsift simulate -n 200 -o simulated/ --format pfd
    """
    from candsift import outputs
    from candsift.cli import steps
    from candsift.compiling import announce_first_run
    from candsift.cores import count_workers
    from candsift.simulation.candidates import Plan, write_simulated
    from candsift.simulation.survey import draw_survey

    steps.check_outputs([(output / "labels.csv", outputs.SIMULATED_LABELS)], [], force)
    announce_first_run()
    survey = partial(draw_survey, file_format=None if file_format == "both" else file_format)
    labels = write_simulated(Plan(seed, pulsar_share, survey), count, output, count_workers(jobs))
    log.info("Wrote %s candidates, and %s.", f"{count:,}", labels)
