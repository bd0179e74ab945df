"""Define `candsift train`, which trains a new model or adapts the bundled one."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from candsift.cli import options
from candsift.cli.messages import exit_if_problems, format_count, format_metrics
from candsift.training.recipe import ClassifierName, Recipe, ResamplerName, SelectorName

if TYPE_CHECKING:
    from candsift.labels.labelled import Labelled

log = logging.getLogger(__name__)

# With fewer labelled pulsars, adapting is likely to do better than training a new model.
_FEW_PULSARS = 100


def train(
    inputs: options.LabelledInputs = None,
    labels: options.LabelFiles = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Write the model to this file.")
    ] = Path("gbdt.joblib"),
    adapt: Annotated[
        bool,
        Option(
            "--adapt",
            help="Teach the model that comes with candsift about this survey's RFI, instead of "
            "training a new model. This needs no labels, but uses any that you give.",
        ),
    ] = False,
    classifier: Annotated[
        ClassifierName, Option(help=f"Train this kind of classifier: {options.CLASSIFIER_NAMES}.")
    ] = "gbdt",
    selector: Annotated[
        SelectorName, Option(help=f"{options.SELECTOR_HELP} To use every feature, give none.")
    ] = "kfrg",
    resample: Annotated[
        ResamplerName,
        Option(
            help="Add examples of the rarer class to the training data by this method. random "
            "repeats real examples, and the others interpolate between them."
        ),
    ] = "none",
    recall: Annotated[
        float | None,
        Option(
            min=0.01,
            max=1,
            metavar="X",
            help="Set the threshold, which is the lowest score with the verdict pulsar, so that "
            "this fraction of the pulsars is found. [default: the threshold with the best F1 "
            "score, which balances missed pulsars against false positives]",
        ),
    ] = None,
    maxlen: options.Maxlen = 8,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    group_by: options.GroupBy = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Train a model on your labels, or adapt one to your survey.

    A model gives each candidate its score. With thousands of labelled candidates, train a new one.
    With a few hundred or none, use --adapt. Labels come from --labels, from a column of the table,
    or from folders named pulsars/ and RFI/.

    \b
    Example:
      candsift train features.h5 --adapt -o ours.joblib
      candsift train htru2.csv --classifier rf --recall 0.99
    """
    recipe = Recipe(
        classifier=classifier, selector=selector, resampler=resample, recall=recall, maxlen=maxlen
    )
    if adapt and recipe != Recipe():
        raise BadParameter(
            "Adapting keeps the bundled model's classifier, features and threshold. Leave out "
            "--classifier, --selector, --resample, --recall and --maxlen.",
            param_hint="--adapt",
        )

    from candsift import outputs
    from candsift.adapting.hosts import MOST_CANDIDATES, sample_candidates
    from candsift.cli.labelled_inputs import LabelOptions, load_labelled
    from candsift.cli.output_checks import check_outputs
    from candsift.cores import count_workers
    from candsift.extraction.in_memory import Sample

    label_options = LabelOptions.parse(labels, column=label_column, positive=positive, moved=moved)
    check_outputs([(output, outputs.MODEL)], [*(inputs or []), *label_options.files], force)
    sample = Sample(MOST_CANDIDATES, seed) if adapt else None
    data, problem_count = load_labelled(
        inputs, label_options, jobs, group_by=group_by, sample=sample
    )
    if adapt:
        # The other candidates are freed here, before any worker process starts.
        data = sample_candidates(data, seed)
        _adapt_bundled_model(data, output, seed=seed, jobs=jobs)
    else:
        recipe = replace(recipe, seed=seed, jobs=count_workers(jobs), verbose=True)
        _train_new_model(data, recipe, output)
    exit_if_problems(problem_count)


def _adapt_bundled_model(data: "Labelled", output: Path, *, seed: int, jobs: int | None) -> None:
    """Adapt the bundled model, save it, and print how it compares with the original."""
    from candsift.adapting.adapt import adapt
    from candsift.labels.words import UNLABELLED

    adapted = adapt(data, seed=seed, jobs=jobs)
    adapted.model.save(output)
    print(
        f"These figures are cross-validated on {format_count(len(data.y), 'candidate')} "
        f"({(data.y != UNLABELLED).sum():,} labelled) "
        f"and {adapted.model.training['adapted_injections']:,} simulated pulsars:"
    )
    print(format_metrics({"bundled": adapted.before, "adapted": adapted.after}))
    if adapted.model.corrections:
        _report_written(output)
    else:
        log.info(
            "Adapting does not help here, so %s gives the same scores as the bundled model.", output
        )


def _train_new_model(data: "Labelled", recipe: Recipe, output: Path) -> None:
    """Train a model, save it, and print its features, threshold and metrics."""
    from candsift.training import fitting

    model = fitting.train(data, recipe)
    pulsar_count = int(data.y.sum())
    # Only a table from candsift extract, which has log_snr, can be used for adapting.
    if pulsar_count < _FEW_PULSARS and "log_snr" in data.features:
        log.info("With only %d pulsars, --adapt is likely to give a better model.", pulsar_count)
    model.save(output)
    print(f"Features: {', '.join(model.features)}")
    print(f"Threshold: {model.threshold:.4f}")
    print(
        "These figures are cross-validated. They are a little too good, because the features and "
        "the threshold were chosen on the same candidates:"
    )
    print(format_metrics({"": model.metrics}))
    _report_written(output)


def _report_written(model_file: Path) -> None:
    log.info("Wrote %s. Use it with: candsift score --model %s", model_file, model_file)
