"""Define `candsift info`, which describes a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from candsift.cli.messages import remove_unprintable


def info(
    file: Annotated[str, Argument(metavar="FILE", help="Give the file to describe.")],
) -> None:
    """Describe a candidate, a table, a ranked list or a model.

    \b
    Example:
      candsift info cand.pfd
      candsift info gbdt.joblib
    """
    from candsift.descriptions import describe

    facts = describe(Path(file))
    width = max(map(len, facts))
    for heading, text in facts.items():
        print(f"{heading:<{width}}  {remove_unprintable(text)}")
