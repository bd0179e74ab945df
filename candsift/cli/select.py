"""candsift select"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from candsift.cli import options
from candsift.training.recipe import ClassifierName, Objective, Recipe


def select(
    inputs: options.OptionalInputs = None,
    labels: options.LabelFiles = None,
    selector: Annotated[Literal["kfrg", "relief", "kfr", "cfs", "ga"], Option()] = "kfrg",
    classifier: Annotated[
        ClassifierName | None, Option(help="Whose score counts. [default: gbdt; for ga, nb]")
    ] = None,
    maxlen: options.Maxlen = 8,
    k: Annotated[
        int | None, Option(min=1, metavar="N", help="K-fold Relief's K. [default: the imbalance]")
    ] = None,
    objective: Annotated[Objective, Option(help="What ga maximises.")] = "accuracy",
    discrete: Annotated[
        bool, Option("--discrete", help="Relief takes small whole numbers for categories.")
    ] = False,
    fitness_plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw ga's fitness by generation, as PNG.")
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
    """Choose the features that best tell the classes apart.

    \b
    Example:
      candsift select features.h5 --labels labels.csv
      candsift select spect.csv --label-column 1 --selector ga --json
    """
    if fitness_plot and selector != "ga":
        raise BadParameter("only --selector ga has generations", param_hint="--fitness-plot")

    from candsift import outputs
    from candsift.atomic import replace_atomically
    from candsift.cli import steps
    from candsift.cores import count_workers
    from candsift.training.fitting import fit_selector, list_selected_names

    steps.check_outputs(
        [(fitness_plot, outputs.PICTURE)], [*(inputs or []), *(labels or [])], force
    )
    data, unreadable = steps.load_labelled(
        inputs,
        labels,
        jobs,
        moved=moved,
        label_column=label_column,
        positive=positive,
        group_by=group_by,
    )
    recipe = Recipe(
        classifier,
        selector,
        maxlen=maxlen,
        k=k,
        objective=objective,
        discrete=discrete,
        seed=seed,
        jobs=count_workers(jobs),
        verbose=True,
    )
    fitted: Any = fit_selector(data, recipe)
    chosen = list_selected_names(fitted, data.features)
    if fitness_plot:
        with replace_atomically(fitness_plot) as scratch:
            fitted.plot_fitness().figure.savefig(
                scratch, format="png", metadata={"Software": outputs.PICTURE_SIGNATURE}
            )
    if as_json:
        result: dict[str, Any] = {
            "selector": selector,
            "selected": chosen,
            "features": data.features,
        }
        if hasattr(fitted, "scores_"):
            result["scores"] = dict(zip(data.features, fitted.scores_.tolist(), strict=True))
        for history in ("f1_history", "best_fitness"):
            if hasattr(fitted, history + "_"):
                result[history] = getattr(fitted, history + "_")
        steps.print_json(result)
    else:
        print("\n".join(chosen))
    steps.finish(unreadable)
