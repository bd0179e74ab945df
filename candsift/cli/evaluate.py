"""candsift evaluate"""

from candsift.cli import options


def evaluate(
    inputs: options.OptionalInputs = None,
    labels: options.LabelFiles = None,
    model: options.ModelName = None,
    as_json: options.AsJson = False,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    jobs: options.Jobs = None,
) -> None:
    """Measure a model against labels, at its own threshold.

    \b
    Example:
      candsift evaluate candidates/ --labels labels.csv --json
    """
    from candsift.cli import steps
    from candsift.scoring.metrics import evaluate_model
    from candsift.scoring.model import load_model

    classifier = load_model(model)
    data, unreadable = steps.load_labelled(
        inputs, labels, jobs, moved=moved, label_column=label_column, positive=positive
    )
    figures = evaluate_model(classifier, data)
    if as_json:
        steps.print_json(figures)
    else:
        print(steps.format_metrics({"": figures}))
    steps.finish(unreadable)
