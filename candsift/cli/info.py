"""candsift info"""

from pathlib import Path
from typing import Annotated

from typer import Argument


def info(
    file: Annotated[str, Argument(metavar="FILE", help="A candidate, a table or a model.")],
) -> None:
    """Describe a candidate, a table or a model.

    \b
    Example:
      candsift info cand.pfd
      candsift info gbdt.joblib
    """
    from candsift.descriptions import describe

    facts = describe(Path(file))
    width = max(map(len, facts)) + 2
    for name, text in facts.items():
        print(f"{name:<{width}}{''.join(filter(str.isprintable, text))}")
