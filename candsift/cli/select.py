"""Define `candsift select`, which chooses features."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from candsift.cli import options
from candsift.cli.messages import exit_if_problems, print_json
from candsift.training.recipe import ClassifierName, Objective, Recipe


def select(
    inputs: options.LabelledInputs = None,
    labels: options.LabelFiles = None,
    selector: Annotated[
        Literal["kfrg", "relief", "kfr", "cfs", "ga"], Option(help=options.SELECTOR_HELP)
    ] = "kfrg",
    classifier: Annotated[
        ClassifierName | None,
        Option(
            help="With --selector kfrg or ga, judge a set of features by how well this classifier "
            f"does with it: {options.CLASSIFIER_NAMES}. [default: gbdt, or nb for ga]"
        ),
    ] = None,
    maxlen: options.Maxlen = 8,
    k: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="With --selector kfrg or kfr, set K, the number of samples that Relief is "
            "averaged over. [default: the size of the larger class divided by that of the "
            "smaller]",
        ),
    ] = None,
    objective: Annotated[
        Objective,
        Option(help="With --selector ga, make this measure of the classifier as high as possible."),
    ] = "accuracy",
    discrete: Annotated[
        bool,
        Option(
            "--discrete",
            help="Let Relief treat a column as categories, not as amounts, if it holds at most ten "
            "different values and all are whole numbers.",
        ),
    ] = False,
    fitness_plot: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="With --selector ga, write a PNG file that shows how the sets of features "
            "improved from each generation to the next.",
        ),
    ] = None,
    as_json: options.AsJson = False,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    group_by: options.GroupBy = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Find the features that best tell pulsars from the rest.

    Features are the numbers that are measured for each candidate. This prints the names of the
    chosen ones. It also works on any other table that has numbers and a column of labels.

    \b
    Example:
      candsift select features.h5 --labels labels.csv
      candsift select spect.csv --label-column 1 --selector ga --json
    """
    if fitness_plot and selector != "ga":
        raise BadParameter(
            "Only the genetic algorithm has a fitness to plot. Give --selector ga.",
            param_hint="--fitness-plot",
        )

    from candsift import outputs
    from candsift.atomic import replace_atomically
    from candsift.cli.labelled_inputs import LabelOptions, load_labelled
    from candsift.cli.output_checks import check_outputs
    from candsift.cores import count_workers
    from candsift.training.fitting import fit_selector, list_selected_names

    label_options = LabelOptions.parse(labels, column=label_column, positive=positive, moved=moved)
    check_outputs([(fitness_plot, outputs.PICTURE)], [*(inputs or []), *label_options.files], force)
    labelled = load_labelled(inputs, label_options, jobs, group_by=group_by)
    features = labelled.data.features
    recipe = Recipe(
        classifier=classifier,
        selector=selector,
        maxlen=maxlen,
        k=k,
        objective=objective,
        discrete=discrete,
        seed=seed,
        jobs=count_workers(jobs),
        verbose=True,
    )
    fitted: Any = fit_selector(labelled.data, recipe)
    chosen = list_selected_names(fitted, features)
    if fitness_plot:
        with replace_atomically(fitness_plot) as scratch:
            fitted.plot_fitness().figure.savefig(
                scratch, format="png", metadata={"Software": outputs.PICTURE_SIGNATURE}
            )
    if as_json:
        result = {"selector": selector, "selected": chosen, "features": features}
        print_json(result | _get_selector_details(fitted, features))
    else:
        print("\n".join(chosen))
    exit_if_problems(labelled.problem_count)


def _get_selector_details(fitted: Any, features: list[str]) -> dict[str, Any]:
    """Return the features' scores and the search's history, for a selector that keeps them."""
    details = {}
    if hasattr(fitted, "scores_"):
        details["scores"] = dict(zip(features, fitted.scores_.tolist(), strict=True))
    if hasattr(fitted, "f1_history_"):
        details["f1_history"] = fitted.f1_history_
    if hasattr(fitted, "best_fitness_"):
        details["best_fitness"] = fitted.best_fitness_
    return details
