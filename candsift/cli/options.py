"""Declare the arguments and options that several commands share, with their help."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# Inputs
_INPUT_HELP = (
    "Give candidate files, folders or tar files that hold them, or feature tables from candsift "
    "extract. Give @list.txt to read their names from that file, or - to read them from a pipe."
)
Inputs = Annotated[list[str], Argument(metavar="INPUT", help=_INPUT_HELP, show_default=False)]
OptionalInputs = Annotated[
    list[str] | None, Argument(metavar="INPUT", help=f"{_INPUT_HELP} [default: features.h5]")
]
LabelledInputs = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        help=f"{_INPUT_HELP} [default: the files that --labels names, or else features.h5]",
    ),
]
RankedInputs = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        help="Give lists that candsift score or candsift sources wrote. You can also give "
        "candidate files, folders, tar files or feature tables, which are scored first. "
        "[default: features.h5]",
    ),
]
AllowEmpty = Annotated[
    bool,
    Option(
        "--allow-empty",
        help="If the input holds no candidates, write an empty result instead of failing.",
    ),
]

# Ranking
ModelName = Annotated[
    str | None,
    Option(
        "--model",
        metavar="FILE",
        help="Score the candidates with this model, such as one from candsift train. "
        "[default: the model that comes with candsift]",
    ),
]
CatalogFiles = Annotated[
    list[Path] | None,
    Option(
        "--catalog",
        metavar="FILE",
        help="Identify known pulsars from this catalogue. It can be the ATNF's psrcat.db, PRESTO's "
        "psr_catalog.txt, a .par file, a folder of .par files or a CSV file. Repeat the option "
        "to use several. [default: the file that $PSRCAT_FILE names, or else the catalogue under "
        "$PRESTO]",
    ),
]
Birdies = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE",
        help="Flag candidates at the RFI frequencies in this PRESTO .birds or .zaplist file. "
        "Repeat the option to use several.",
    ),
]
Radius = Annotated[
    float | None,
    Option(
        min=0,
        max=180,
        metavar="DEG",
        help="Look for known pulsars up to this many degrees from the beam, since a bright one can "
        "appear in a side lobe. [default: 3 at 1.4 GHz, and more at lower frequencies]",
    ),
]

# Filters. A command gathers these into a `Filters`.
NewOnly = Annotated[
    bool, Option("--new-only", help="Leave out the pulsars that are in the catalogue.")
]
Unflagged = Annotated[
    bool, Option("--unflagged", help="Leave out candidates that are flagged as RFI.")
]
Unlabelled = Annotated[
    bool,
    Option(
        "--unlabelled",
        help="Leave out candidates that have a label in the --labels files, unless their "
        "reviewers disagree.",
    ),
]
MinScore = Annotated[
    float | None,
    Option(min=0, max=1, metavar="X", help="Leave out candidates that score less than X."),
]
OnePerGroup = Annotated[
    bool,
    Option(
        "--one-per-group",
        help="Where one signal was found in several beams or at several harmonics, keep only its "
        "best detection.",
    ),
]
Sources = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Keep only the source with this name, as candsift sources lists it, or the candidate "
        "with this value in the id column. Repeat the option to keep several.",
    ),
]
Top = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Keep only the best N of what the other options leave."),
]

# Labels. A command gathers the first four into a `LabelOptions`.
LabelFiles = Annotated[
    list[Path] | None,
    Option(
        "--labels",
        metavar="FILE",
        help="Read labels, such as pulsar or RFI, from this file. It can come from candsift review "
        "or CandyJar, or be a CSV file with the columns path (or id) and label. Repeat the "
        "option to read several.",
    ),
]
LabelColumn = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Take the labels from this column. Give its name, or its number counting from 1. "
        "[default: a column with a name such as label or class, or else the last]",
    ),
]
Positive = Annotated[
    str | None,
    Option(
        metavar="LABEL",
        help="Take this label to mean a pulsar, and other labels to mean not a pulsar. You do not "
        "need this for usual labels, such as pulsar and RFI, or 1 and 0.",
    ),
]
MovedFolders = Annotated[
    list[str] | None,
    Option(
        "--moved",
        metavar="OLD=NEW",
        help="Tell labels that their candidates have moved from folder OLD to NEW. Only labels "
        "that give a path and no id need this.",
    ),
]
GroupBy = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="When the data are split for training and testing, keep together the candidates that "
        "have the same value in this column. Give the word folder or beam instead to keep "
        "together those of one folder or one beam.",
    ),
]

# Training
SELECTOR_HELP = (
    "Choose the features by this method: kfrg (K-fold Relief, then a greedy search), relief, "
    "kfr (K-fold Relief), cfs (correlation-based selection) or ga (a genetic algorithm). "
    "Relief rates a feature by how well it separates similar candidates of different classes, and "
    "K-fold Relief averages that over K samples that have equally many of each class."
)
CLASSIFIER_NAMES = (
    "dt (decision tree), lr (logistic regression), svm (support vector machine), adaboost, "
    "gbdt (gradient-boosted trees), xgboost, rf (random forest) or nb (naive Bayes)"
)
Maxlen = Annotated[
    int, Option(min=1, metavar="N", help="Let --selector kfrg choose at most N features.")
]
Seed = Annotated[
    int,
    Option(
        min=0,
        max=2**31,
        metavar="N",
        help="Start the random numbers from this seed. The same seed gives the same result.",
    ),
]

# Outputs
ListFile = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the list to this file. It is CSV, unless the name ends in .tsv, .json, .jsonl "
        "or .parquet. [default: print the list]",
    ),
]
ReportFolder = Annotated[
    Path, Option("--output", "-o", metavar="DIR", help="Write the report into this folder.")
]
AsJson = Annotated[
    bool, Option("--json", help="Print the result as JSON, for another program to read.")
]
Force = Annotated[
    bool,
    Option(
        "--force",
        help="Overwrite an existing file even if it is not the kind of file that would be written, "
        "or if you have edited it.",
    ),
]

# Where the work is done
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        "-j",
        min=1,
        metavar="N",
        help="Work on N cores at once. [default: all the cores that this job may use]",
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Read and measure the files on a Dask cluster, whose scheduler is at this address.",
    ),
]
