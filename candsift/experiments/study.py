"""Run the two papers' experiments on repeated 70/30 splits. The 30% is used only for testing.

The KFRG paper (Lin and Li) compares selectors and oversamplers, each with seven classifiers. The
genetic algorithm paper (Koul and Chhikara) compares selectors, each with naive Bayes.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.metrics import accuracy_score, f1_score
from threadpoolctl import threadpool_limits

from candsift.errors import CandsiftError
from candsift.extras import require
from candsift.features.registry import LYON_FEATURES, MORELLO_FEATURES, PAPER_FEATURES
from candsift.labels.labelled import Labelled
from candsift.progress import show_progress
from candsift.scoring.metrics import compute_metrics, compute_precision_recall
from candsift.selection import NaiveBayes
from candsift.selection.greedy import GainRule, greedy_selection
from candsift.selection.kfrg import SIGNIFICANCE
from candsift.selection.validation import SubsetScorer
from candsift.tables.values import make_feature_matrix
from candsift.training.classifiers import CLASSIFIERS, PAPER_CLASSIFIERS
from candsift.training.fitting import (
    choose_features,
    fit,
    fit_selector,
    list_selected_names,
    split_into_folds,
)
from candsift.training.recipe import Recipe
from candsift.training.resampling import RESAMPLERS
from candsift.training.splits import split_70_30

log = logging.getLogger(__name__)

# The names of methods and selectors, as the CSV files have them.
ALL_FEATURES = "All features"
ALL_OUR_FEATURES = "All, with our features"
OUR_RULE = "KFRG, our rule"
OUR_FEATURES = "KFRG, our rule and features"
GENETIC = "Hybrid GA"
GENETIC_FOR_F1 = "Hybrid GA (F1)"
RELIEF_SELECTORS = ("Relief", "KFR")

RECALL_GRID = np.linspace(0, 1, 201)
"""The recalls at which each run's precision is recorded."""
_RECALL_ROUNDING = 1e-12
# Section 5.1.1 of the KFRG paper keeps 12 of 22, although its ratio of 0.618 would keep 14.
_FRACTION_KEPT_BY_RELIEF = 12 / 22
_MIN_PER_CLASS = 6
# A large table is slow to study. Its splits differ little, so fewer are needed, and two folds
# place a threshold as well as three do.
_LARGE_TABLE_ROWS = 30_000
_SPLITS, _SPLITS_IF_LARGE = 5, 3
_FOLDS, _FOLDS_IF_LARGE = 3, 2
_SELECTORS = {
    ALL_FEATURES: None,
    "Relief": Recipe(selector="relief"),
    "KFR": Recipe(selector="kfr"),
    "CFS": Recipe(selector="cfs"),
    GENETIC: Recipe(classifier=None, selector="ga", objective="accuracy"),
    GENETIC_FOR_F1: Recipe(classifier=None, selector="ga", objective="f1"),
}

Rows = list[dict[str, Any]]
Task = Callable[[], Rows]


@dataclass
class Study:
    """A study's input and the results of all its runs."""

    data: Labelled
    """Its `features` are those that the papers' experiments choose from."""
    further_features: list[str]
    """The input's other features. Only the methods named for "our features" use them."""
    repeats: int
    """The number of splits."""
    seed: int
    runs: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row for each split, classifier and method. It is empty unless there are two classes."""
    selections: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row for each split and selector, tested with naive Bayes."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""


class _Split(NamedTuple):
    number: int
    seed: int
    train: Labelled
    test: Labelled


class _Method(NamedTuple):
    name: str
    features: list[str]
    resampler: str = "none"


def run_study(data: Labelled, *, repeats: int | None = None, seed: int = 0, jobs: int = 1) -> Study:
    """Run both papers' experiments on `repeats` splits, in `jobs` processes."""
    data.require_enough(_MIN_PER_CLASS)
    pool = _choose_feature_pool(data.features)
    further_features = [name for name in data.features if name not in pool]
    if not repeats:
        repeats = _SPLITS_IF_LARGE if len(data.y) > _LARGE_TABLE_ROWS else _SPLITS
    data = replace(data, table=data.table.select(data.features), features=pool)
    study = Study(data, further_features, repeats, seed)
    splits = [_make_split(data, number, seed + number) for number in range(repeats)]

    with Parallel(jobs, return_as="generator") as parallel:
        tasks: list[Task] = [
            partial(_try_selector, split, name) for name in _SELECTORS for split in splits
        ]
        study.selections = _run_tasks(parallel, "Selectors", tasks)
        if data.is_pulsar_data:
            tasks = list(_make_classifier_tasks(study, splits))
            study.runs = _run_tasks(parallel, "Classifiers", tasks)
        else:
            study.notes.append(
                "The KFRG paper's tables need two classes; choose one with --positive."
            )
    for note in study.notes:
        log.warning("%s", note)
    return study


def list_feature_sets(pool: Sequence[str]) -> dict[str, list[str]]:
    """Return Morello's and Lyon's features in the pool, under names such as L1-L4 or M1+M3."""
    feature_sets = {}
    for family in (MORELLO_FEATURES, LYON_FEATURES):
        names = [name for name in family if name in pool]
        if not names:
            continue
        first, last = names[0], names[-1]
        are_consecutive = family.index(last) - family.index(first) == len(names) - 1
        if len(names) > 1 and are_consecutive:
            feature_sets[f"{first}-{last}"] = names
        else:
            feature_sets["+".join(names)] = names
    return feature_sets


def get_row_limit(classifier: str) -> int:
    """Return the most rows that a final fit is given, which is 1.5 times a greedy trial's."""
    return 3 * CLASSIFIERS[classifier].max_trial_rows // 2


def _choose_feature_pool(features: list[str]) -> list[str]:
    """Return those of the paper's 22 that the table has, or all its own if it lacks most."""
    from_paper = [name for name in features if name in PAPER_FEATURES]
    return from_paper if len(from_paper) > len(PAPER_FEATURES) / 2 else features


def _make_split(data: Labelled, number: int, seed: int) -> _Split:
    train, test = split_70_30(data, seed)
    return _Split(number, seed, train, test)


def _run_tasks(parallel: Parallel, description: str, tasks: list[Task]) -> pl.DataFrame:
    rows: Rows = []
    with show_progress(description, len(tasks), log_every_s=0) as advance:
        for task_rows in parallel(delayed(_run_on_one_thread)(task) for task in tasks):
            rows += task_rows
            advance(1)
    return pl.DataFrame(rows, infer_schema_length=None)


def _run_on_one_thread(task: Task) -> Rows:
    with threadpool_limits(1):
        return task()


def _make_classifier_tasks(study: Study, splits: list[_Split]) -> Iterator[Task]:
    """Yield a task for each classifier and split. They reuse what the Relief selectors chose."""
    classifiers = list(PAPER_CLASSIFIERS)
    if not _check_installed(study, "xgboost", extra="xgboost", left_out="XGBoost"):
        classifiers.remove("xgboost")
    resamplers = []
    if _check_installed(study, "imblearn", extra="resampling", left_out="Oversampling"):
        resamplers = list(RESAMPLERS)
    by_relief = study.selections.filter(pl.col("selector").is_in(RELIEF_SELECTORS))
    # The slowest come first, so that the cores finish at about the same time.
    for classifier in reversed(classifiers):
        for split in splits:
            subsets = dict(by_relief.filter(split=split.number)["selector", "features"].rows())
            yield partial(
                _try_classifier, split, classifier, subsets, resamplers, study.further_features
            )


def _check_installed(study: Study, module: str, *, extra: str, left_out: str) -> bool:
    """Return whether an optional library is installed. If not, add a note to the study."""
    try:
        require(module, extra=extra, purpose=f"{left_out} was left out: it")
    except CandsiftError as error:
        study.notes.append(str(error))
        return False
    return True


def _try_selector(split: _Split, name: str) -> Rows:
    """Return one row of `Study.selections`: how naive Bayes does on this selector's features."""
    train, test = split.train, split.test
    started_s = time.perf_counter()
    selector: Any = None
    features = train.features
    recipe = _SELECTORS[name]
    if recipe is not None:
        selector = fit_selector(train, replace(recipe, seed=split.seed))
        if name in RELIEF_SELECTORS:
            n_kept = max(round(_FRACTION_KEPT_BY_RELIEF * len(train.features)), 1)
            features = [train.features[index] for index in selector.ranking_[:n_kept]]
        else:
            features = list_selected_names(selector, train.features)

    bayes = NaiveBayes().fit(make_feature_matrix(train.table, features), train.y)
    predicted = bayes.predict(make_feature_matrix(test.table, features))
    average = "binary" if train.is_pulsar_data else "macro"
    row = {
        "split": split.number,
        "selector": name,
        "features": features,
        "size": len(features),
        "reduction": 1 - len(features) / len(train.features),
        "accuracy": accuracy_score(test.y, predicted),
        "f1": f1_score(test.y, predicted, average=average, zero_division=0),
        "majority_rate": np.mean(test.y == np.bincount(train.y).argmax()),
        "seconds": time.perf_counter() - started_s,
        "scores": [float(score) for score in getattr(selector, "scores_", [])],
        "best_fitness": getattr(selector, "best_fitness_", []),
        "mean_fitness": getattr(selector, "mean_fitness_", []),
    }
    return [row]


def _try_classifier(
    split: _Split,
    classifier: str,
    relief_subsets: dict[str, list[str]],
    resamplers: list[str],
    further_features: list[str],
) -> Rows:
    """Return the rows of `Study.runs` for one classifier and split, one for each method."""
    recipe = Recipe(classifier, folds=_FOLDS, most_rows=get_row_limit(classifier), seed=split.seed)
    methods = _list_methods(split.train, recipe, relief_subsets, resamplers, further_features)
    if len(split.train.y) + len(split.test.y) > _LARGE_TABLE_ROWS:
        recipe = replace(recipe, folds=_FOLDS_IF_LARGE)

    # Methods often arrive at the same features, which are then fitted only once.
    @cache
    def test_once(features: frozenset[str], resampler: str) -> dict[str, Any]:
        return _fit_and_test(split, sorted(features), replace(recipe, resampler=resampler))

    return [
        {
            "split": split.number,
            "classifier": classifier,
            "method": method.name,
            "features": method.features,
            **test_once(frozenset(method.features), method.resampler),
        }
        for method in methods
    ]


def _list_methods(
    train: Labelled,
    recipe: Recipe,
    relief_subsets: dict[str, list[str]],
    resamplers: list[str],
    further_features: list[str],
) -> list[_Method]:
    """Select each method's features on the training rows, and return all the methods to test."""
    subsets = relief_subsets | _select_greedily(train, relief_subsets["KFR"], recipe)
    subsets[ALL_FEATURES] = train.features
    subsets |= list_feature_sets(train.features)
    if further_features:
        with_every_feature = replace(train, features=train.features + further_features)
        subsets[OUR_FEATURES] = choose_features(with_every_feature, recipe)
        subsets[ALL_OUR_FEATURES] = with_every_feature.features

    methods = [_Method(name, features) for name, features in subsets.items()]
    methods += [_Method(name, train.features, resampler=name) for name in resamplers]
    if resamplers:
        methods.append(_Method("KFRG-SMOTE", subsets["KFRG"], resampler="smote"))
    return methods


def _fit_and_test(split: _Split, features: list[str], recipe: Recipe) -> dict[str, Any]:
    """Return the metrics on the test set, and under `precisions` those at `RECALL_GRID`."""
    fitted = fit(split.train, features, recipe)
    scores = fitted.score(split.test)
    recalls, precisions = compute_precision_recall(split.test.y == 1, scores)
    on_grid = precisions[np.searchsorted(recalls, RECALL_GRID - _RECALL_ROUNDING)]
    metrics = compute_metrics(split.test.y, scores, fitted.threshold)
    return metrics | {"precisions": on_grid.tolist()}


def _select_greedily(train: Labelled, pool: list[str], recipe: Recipe) -> dict[str, list[str]]:
    """Return the features that KFRG's greedy step chooses, by the paper's rule and by ours."""
    classifier = CLASSIFIERS[str(recipe.classifier)]
    scorer = SubsetScorer(
        classifier.make_for_trials(recipe.seed),
        make_feature_matrix(train.table, pool).astype(float),
        train.y,
        split_into_folds(train, recipe),
        objective="f1",
        most_rows=classifier.max_trial_rows,
        seed=recipe.seed,
    )
    # The two searches mostly try the same subsets, so each subset is fitted only once.
    cached_trial = cache(scorer.trial)
    subsets = {}
    for name, rule in {"KFRG": GainRule(), OUR_RULE: GainRule(significance=SIGNIFICANCE)}.items():
        chosen, _ = greedy_selection(scorer, recipe.maxlen, rule, trial_of=cached_trial)
        subsets[name] = [pool[index] for index in chosen]
    return subsets
