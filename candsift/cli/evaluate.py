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
    import numpy as np

    from candsift.cli import session
    from candsift.learning.metrics import metrics
    from candsift.learning.model import load_model

    classifier = load_model(model)
    data, unreadable = session.load_labelled(
        inputs, labels, jobs, moved=moved, label_column=label_column, positive=positive
    )
    data.require_pulsar_labels()
    figures = metrics(data.y, np.nan_to_num(classifier.score(data.table)), classifier.threshold)
    figures["threshold"] = classifier.threshold
    if as_json:
        session.print_json(figures)
    else:
        print(session.metrics_text({"": figures}))
    session.finish(unreadable)
