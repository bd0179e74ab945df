"""Define `candsift simulate`, which writes simulated candidates."""

import logging
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from candsift.cli import options
from candsift.cli.messages import format_count

log = logging.getLogger(__name__)


def simulate(
    count: Annotated[
        int, Option("--count", "-n", min=1, metavar="N", help="Simulate N candidates.")
    ] = 100,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Write the files into this folder.")
    ] = Path("simulated"),
    file_format: Annotated[
        Literal["pfd", "phcx", "both"],
        Option("--format", help="Write PRESTO .pfd files, PHCX files, or a mixture of both."),
    ] = "both",
    pulsar_share: Annotated[
        float,
        Option(min=0, max=1, metavar="X", help="Make this fraction of the candidates pulsars."),
    ] = 0.25,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Simulate candidates for practice or for training.

    The pulsars go into a folder named pulsars/, and the RFI and noise into one named RFI/. The file
    labels.csv says what each candidate is.

    \b
    Example:
      candsift simulate -n 200 -o simulated/ --format pfd
    """
    from candsift import outputs
    from candsift.cli.output_checks import check_outputs
    from candsift.compiling import announce_first_run
    from candsift.cores import count_workers
    from candsift.simulation.candidates import Plan, write_simulated
    from candsift.simulation.survey import draw_survey

    check_outputs([(output / "labels.csv", outputs.SIMULATED_LABELS)], [], force)
    announce_first_run()
    survey = partial(draw_survey, file_format=None if file_format == "both" else file_format)
    label_file = write_simulated(
        Plan(seed, pulsar_share, survey), count, output, count_workers(jobs)
    )
    log.info("Simulated %s. Their labels are in %s.", format_count(count, "candidate"), label_file)
