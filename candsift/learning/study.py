"""The two papers' experiments, on repeated 70/30 splits. The 30% is used only to be scored."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from candsift.errors import CandsiftError
from candsift.extras import require
from candsift.features.registry import LYON_FEATURES, MORELLO_FEATURES
from candsift.learning.classifiers import CLASSIFIERS, PAPER_CLASSIFIERS
from candsift.learning.metrics import metrics, precision_recall
from candsift.learning.recipe import Recipe
from candsift.learning.resampling import RESAMPLERS
from candsift.learning.training import chosen_features, fit, fit_selector, selected_names
from candsift.progress import progress
from candsift.selection import NaiveBayes
from candsift.tables.labelled import Labelled, feature_matrix

log = logging.getLogger(__name__)

RECALL_GRID = np.linspace(0, 1, 201)
TEST_SHARE = 0.3
_FEWEST_OF_A_CLASS = 6
_LARGE_TABLE_ROWS = 30_000
_FEATURE_SETS = {"M1-M6": MORELLO_FEATURES, "L1-L8": LYON_FEATURES}
Rows = list[dict[str, Any]]


@dataclass
class Study:
    data: Labelled
    repeats: int
    runs: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The KFRG paper's: a row for each split, classifier and method. Empty for several classes."""
    selections: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The genetic algorithm paper's: a row for each split and selector."""
    notes: list[str] = field(default_factory=list)


def run_study(
    data: Labelled,
    *,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    verbose: bool = False,
) -> Study:
    data.require_enough(_FEWEST_OF_A_CLASS)
    # A large table is slow to repeat, and its splits differ little.
    repeats = repeats or (3 if len(data.y) > _LARGE_TABLE_ROWS else 5)
    study = Study(data, repeats)
    splits = [split_70_30(data, seed + repeat) for repeat in range(repeats)]
    with Parallel(jobs, return_as="generator") as parallel:

        def run(description: str, tasks: list[Callable[[], Rows]]) -> pl.DataFrame:
            rows: Rows = []
            with progress(description, len(tasks), shown=verbose) as advance:
                for result in parallel(delayed(task)() for task in tasks):
                    rows += result
                    advance(1)
            return pl.DataFrame(rows, infer_schema_length=None)

        study.selections = run(
            "Selectors",
            [partial(_compare_selectors, *split, n, seed) for n, split in enumerate(splits)],
        )
        if not data.is_pulsar_data:
            study.notes.append(
                "The KFRG paper's tables need two classes; choose one with --positive."
            )
        else:
            classifiers, resamplers = _installed(study.notes)
            tasks: list[Callable[[], Rows]] = []
            for name in reversed(classifiers):  # The slowest first, so that the cores end together.
                for number, split in enumerate(splits):
                    earlier = study.selections.filter(
                        pl.col("split") == number, pl.col("selector").is_in(["Relief", "KFR"])
                    )
                    subsets = dict(earlier.select("selector", "features").iter_rows())
                    tasks.append(
                        partial(_compare_methods, *split, number, seed, name, subsets, resamplers)
                    )
            study.runs = run("Classifiers", tasks)
    for note in study.notes:
        log.warning("%s", note)
    return study


def split_70_30(data: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """Stratified, or by whole groups where the data has them."""
    rows = np.arange(len(data.y))
    if data.groups is None:
        train, test = train_test_split(
            rows, test_size=TEST_SHARE, stratify=data.y, random_state=seed
        )
        return data.subset(train), data.subset(test)
    if len(np.unique(data.groups)) > 2:
        splitter = GroupShuffleSplit(200, test_size=TEST_SHARE, random_state=seed)
        for train, test in splitter.split(rows, groups=data.groups):
            if all(
                len(np.unique(data.groups[train][data.y[train] == label])) > 1
                and label in data.y[test]
                for label in range(len(data.classes))
            ):
                return data.subset(train), data.subset(test)
    raise CandsiftError(f"{data.source}: a grouped study needs each class in at least 3 groups")


def _installed(notes: list[str]) -> tuple[list[str], list[str]]:
    classifiers, resamplers = list(PAPER_CLASSIFIERS), list(RESAMPLERS)
    try:
        require("xgboost", extra="xgboost", purpose="XGBoost was left out: it")
    except CandsiftError as error:
        classifiers.remove("xgboost")
        notes.append(str(error))
    try:
        require("imblearn", extra="resampling", purpose="Oversampling was left out: it")
    except CandsiftError as error:
        resamplers = []
        notes.append(str(error))
    return classifiers, resamplers


def _compare_selectors(train: Labelled, test: Labelled, split: int, seed: int) -> Rows:
    """Naive Bayes on each selector's features."""
    recipes = {
        "All features": None,
        "Relief": Recipe(selector="relief"),
        "KFR": Recipe(selector="kfr"),
        "CFS": Recipe(selector="cfs"),
        "Hybrid GA": Recipe(None, "ga", objective="accuracy"),
        "Hybrid GA (F1)": Recipe(None, "ga", objective="f1"),
    }
    rows = []
    for name, recipe in recipes.items():
        started = time.perf_counter()
        selector = recipe and fit_selector(train, replace(recipe, seed=seed + split))
        features = selected_names(selector, train.features) if selector else train.features
        bayes = NaiveBayes().fit(feature_matrix(train.table, features), train.y)
        predicted = bayes.predict(feature_matrix(test.table, features))
        average = "binary" if train.is_pulsar_data else "macro"
        rows.append(
            {
                "split": split,
                "selector": name,
                "features": features,
                "size": len(features),
                "reduction": 1 - len(features) / len(train.features),
                "accuracy": accuracy_score(test.y, predicted),
                "f1": f1_score(test.y, predicted, average=average, zero_division=0),
                "majority_rate": np.mean(test.y == np.bincount(train.y).argmax()),
                "seconds": time.perf_counter() - started,
                "scores": list(map(float, getattr(selector, "scores_", []))),
                "best_fitness": getattr(selector, "best_fitness_", []),
                "mean_fitness": getattr(selector, "mean_fitness_", []),
            }
        )
    return rows


def _compare_methods(
    train: Labelled,
    test: Labelled,
    split: int,
    seed: int,
    classifier: str,
    subsets: dict[str, list[str]],
    resamplers: list[str],
) -> Rows:
    most_rows = study_rows(classifier)
    recipe = Recipe(classifier, folds=3, most_rows=most_rows, seed=seed + split)
    rows, done = [], {}
    for method, features, resampler in _methods(train, recipe, subsets, resamplers):
        key = (frozenset(features), resampler)
        if key not in done:
            fitted = fit(train, features, replace(recipe, resampler=resampler))
            scores = fitted.score(test)
            recalls, precisions = precision_recall(test.y == 1, scores)
            curve = precisions[np.searchsorted(recalls, RECALL_GRID - 1e-12)]
            done[key] = metrics(test.y, scores, fitted.threshold) | {"precisions": curve.tolist()}
        rows.append(
            {"split": split, "classifier": classifier, "method": method, "features": features}
            | done[key]
        )
    return rows


def study_rows(classifier: str) -> int:
    """The most rows that one of the study's hundreds of fits is given."""
    return 3 * CLASSIFIERS[classifier].trial_rows // 2


def _methods(
    train: Labelled, recipe: Recipe, subsets: dict[str, list[str]], resamplers: list[str]
) -> Iterator[tuple[str, list[str], str]]:
    by_kfrg = chosen_features(train, recipe)
    groups = {
        name: [f for f in names if f in train.features] for name, names in _FEATURE_SETS.items()
    }
    for name, features in (
        subsets | {"KFRG": by_kfrg, "All features": train.features} | groups
    ).items():
        if features:
            yield name, features, "none"
    for resampler in resamplers:
        yield resampler, train.features, resampler
    if resamplers:
        yield "KFRG-SMOTE", by_kfrg, "smote"
