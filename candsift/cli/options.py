"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

INPUT_HELP = "Candidate files, folders, tars, feature tables, @list.txt, or - for stdin."

Inputs = Annotated[list[str], Argument(metavar="INPUT", help=INPUT_HELP, show_default=False)]
OptionalInputs = Annotated[
    list[str] | None, Argument(metavar="INPUT", help=f"{INPUT_HELP} [default: features.h5]")
]
RankedInputs = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        help="Lists from score or sources, or anything that score takes. [default: features.h5]",
    ),
]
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
CatalogFiles = Annotated[
    list[Path] | None,
    Option(
        "--catalog",
        metavar="FILE",
        help="psrcat.db, psr_catalog.txt, a .par file, a folder of them or a CSV; repeat for more. "
        "[default: by $PSRCAT_FILE or $PRESTO]",
    ),
]
LabelFiles = Annotated[
    list[Path] | None,
    Option(
        "--labels",
        metavar="FILE",
        help="A CSV of id, path and label, or CandyJar's classes; repeat for more.",
    ),
]
Birdies = Annotated[
    list[Path] | None, Option(metavar="FILE", help="Flag a PRESTO .birds or .zaplist's lines.")
]
Radius = Annotated[
    float | None,
    Option(min=0, max=180, metavar="DEG", help="Side lobes' reach. [default: 3 at 1.4 GHz]"),
]
NewOnly = Annotated[bool, Option("--new-only", help="Leave out known pulsars.")]
Unflagged = Annotated[bool, Option("--unflagged", help="Leave out flagged RFI.")]
Unlabelled = Annotated[bool, Option("--unlabelled", help="Leave out what has been looked at.")]
MinScore = Annotated[
    float | None, Option(min=0, max=1, metavar="X", help="Leave out lower scores.")
]
OnePerGroup = Annotated[
    bool, Option("--one-per-group", help="Only the best detection of each signal.")
]
Sources = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Only this source, or the candidate of this id; repeat for more."),
]
Top = Annotated[int | None, Option(min=1, metavar="N", help="Only the first N rows.")]
ListFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="The list: CSV, .json or .parquet.")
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
