"""candsift review"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from candsift.cli.options import Force

log = logging.getLogger(__name__)

# At 12 kB each, a longer page would be more than a browser can hold as one text.
_MOST_CANDIDATES = 30_000


def review(
    ranked: Annotated[Path, Argument(metavar="RANKED", help="A ranked list from `score -o`.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page.")] = Path(
        "review.html"
    ),
    top: Annotated[
        int, Option(min=1, max=_MOST_CANDIDATES, metavar="N", help="How many candidates to show.")
    ] = 1000,
    force: Force = False,
) -> None:
    """Make a web page for labelling candidates by eye.

    It is one file that needs no server and no network.

    \b
    Example:
      candsift review ranked.csv --top 500
    """
    from candsift.cli import session
    from candsift.pipeline.first_run import compile_once
    from candsift.reports import own_files
    from candsift.reports.ranked_file import checked_ranked, with_files_found
    from candsift.reports.review import write_review
    from candsift.tables import read_table

    session.check_outputs([(output, own_files.REVIEW_PAGE)], [ranked], force)
    table = checked_ranked(read_table(ranked), ranked)
    shown = with_files_found(table.head(top), ranked)
    compile_once(None)
    unreadable = write_review(shown, output, len(table))
    log.info(
        "%s: shows %s of %s.", output, f"{len(shown):,}", session.counted(len(table), "candidate")
    )
    session.finish(unreadable)
