"""candsift train"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from candsift.cli import options
from candsift.training.recipe import ClassifierName, Recipe, ResamplerName, SelectorName

log = logging.getLogger(__name__)

_FEW_PULSARS = 100


def train(
    inputs: options.OptionalInputs = None,
    labels: options.LabelFiles = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file.")
    ] = Path("gbdt.joblib"),
    adapt: Annotated[
        bool,
        Option("--adapt", help="Adapt the bundled model to this survey. It needs no labels."),
    ] = False,
    classifier: Annotated[ClassifierName, Option()] = "gbdt",
    selector: Annotated[SelectorName, Option()] = "kfrg",
    resample: Annotated[ResamplerName, Option(help="Oversample the training folds.")] = "none",
    recall: Annotated[
        float | None,
        Option(
            min=0.01, max=1, metavar="X", help="Set the threshold for this recall, not best F1."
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
    """Train a model on labels, or adapt one to a survey.

    \b
    Example:
      candsift train features.h5 --adapt -o ours.joblib
      candsift train htru2.csv --classifier rf --recall 0.99
    """
    recipe = Recipe(classifier, selector, resample, recall, maxlen)
    if adapt and recipe != Recipe():
        raise BadParameter(
            "it keeps the bundled classifier, features and threshold", param_hint="--adapt"
        )

    import numpy as np

    from candsift import outputs
    from candsift.adapting.adapt import adapt as adapt_model
    from candsift.adapting.hosts import MOST_CANDIDATES, sample_candidates
    from candsift.cli import steps
    from candsift.cores import count_workers
    from candsift.extraction.in_memory import Sample
    from candsift.labels.words import UNLABELLED
    from candsift.training import fitting

    steps.check_outputs([(output, outputs.MODEL)], [*(inputs or []), *(labels or [])], force)
    data, unreadable = steps.load_labelled(
        inputs,
        labels,
        jobs,
        moved=moved,
        label_column=label_column,
        positive=positive,
        group_by=group_by,
        sample=Sample(MOST_CANDIDATES, seed) if adapt else None,
    )
    if adapt:
        data = sample_candidates(data, seed)  # The rest is let go before any worker starts.
        adapted = adapt_model(data, seed=seed, jobs=jobs)
        model, figures = adapted.model, {"bundled": adapted.before, "adapted": adapted.after}
        title = (
            f"Out of fold, on {steps.format_count(len(data.y), 'candidate')} "
            f"({np.count_nonzero(data.y != UNLABELLED):,} labelled) "
            f"and {model.training['adapted_injections']:,} simulated pulsars:"
        )
    else:
        model = fitting.train(
            data, replace(recipe, seed=seed, jobs=count_workers(jobs), verbose=True)
        )
        figures = {"": model.metrics}
        title = (
            f"Features: {', '.join(model.features)}\nThreshold: {model.threshold:.4f}\n"
            "Out of fold; a little high, as the features and threshold were chosen on these rows:"
        )
        if data.y.sum() < _FEW_PULSARS and "log_snr" in data.features:
            log.info(
                "With only %d pulsars, --adapt is likely to give a better model.", data.y.sum()
            )
    model.save(output)
    print(title, steps.format_metrics(figures), sep="\n")
    if adapt and not model.corrections:
        log.info("Adapting does not help here, so %s scores as the bundled model does.", output)
    else:
        log.info("Wrote %s. Use it with: candsift score --model %s", output, output)
    steps.finish(unreadable)
