"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

INPUT_HELP = "Candidate files, folders, tars, feature tables, @list.txt, or - for stdin."

Inputs = Annotated[list[str], Argument(metavar="INPUT", help=INPUT_HELP, show_default=False)]
OptionalInputs = Annotated[list[str] | None, Argument(metavar="INPUT", help=INPUT_HELP)]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, metavar="N", help="Workers. [default: the cores granted]"),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Read the files on this Dask scheduler's workers.")
]
ModelName = Annotated[
    str | None,
    Option("--model", metavar="FILE", help="A model file. [default: the bundled gbdt.joblib]"),
]
CatalogFile = Annotated[
    Path | None,
    Option(
        "--catalog",
        metavar="FILE",
        help="psrcat.db or PRESTO's psr_catalog.txt. [default: by $PSRCAT_FILE or $PRESTO]",
    ),
]
LabelFile = Annotated[
    Path | None,
    Option("--labels", metavar="FILE", help="A CSV of id, path and label, or CandyJar's classes."),
]
LabelColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="By name, or by number from 1. [default: the evident one]"),
]
Positive = Annotated[
    str | None, Option(metavar="LABEL", help="The label to look for, if it is not a usual word.")
]
GroupBy = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Validate on whole groups: a column, `folder` or `beam`."),
]
Maxlen = Annotated[int, Option(min=1, metavar="N", help="The most features that KFRG chooses.")]
Seed = Annotated[int, Option(min=0, max=2**31, metavar="N", help="For every random choice.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[bool, Option("--force", help="Let an output replace a file of another kind.")]
AllowEmpty = Annotated[
    bool, Option("--allow-empty", help="If there are no candidates, write none and exit 0.")
]
MovedFolders = Annotated[
    list[str] | None,
    Option(
        "--moved",
        metavar="OLD=NEW",
        help="A folder that labels with no id name, and where it is now.",
    ),
]
