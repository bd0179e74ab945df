"""Define `candsift evaluate`, which tests a model on labelled candidates."""

from candsift.cli import options
from candsift.cli.messages import exit_if_problems, format_metrics, print_json


def evaluate(
    inputs: options.LabelledInputs = None,
    labels: options.LabelFiles = None,
    model: options.ModelName = None,
    as_json: options.AsJson = False,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    jobs: options.Jobs = None,
) -> None:
    """Test a model on candidates that you have labelled.

    A candidate passes if its score reaches the model's threshold. Recall is the fraction of the
    pulsars that pass, precision is the fraction of the passing candidates that are pulsars, and f1
    is their harmonic mean. fpr is the fraction of the non-pulsars that pass. tp and fn count the
    pulsars that pass and fail, and fp and tn count the non-pulsars that pass and fail.

    \b
    Example:
      candsift evaluate candidates/ --labels labels.csv --json
    """
    from candsift.cli.labelled_inputs import LabelOptions, load_labelled
    from candsift.scoring.metrics import evaluate_model
    from candsift.scoring.model import load_model

    classifier = load_model(model)
    label_options = LabelOptions.parse(labels, column=label_column, positive=positive, moved=moved)
    labelled = load_labelled(inputs, label_options, jobs)
    metrics = evaluate_model(classifier, labelled.data)
    if as_json:
        print_json(metrics)
    else:
        print(format_metrics({"": metrics}))
    exit_if_problems(labelled.problem_count)
