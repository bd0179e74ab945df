"""The two papers' experiments, on repeated 70/30 splits. The 30% is used only to be scored."""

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
from candsift.tables.columns import make_feature_matrix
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

RECALL_GRID = np.linspace(0, 1, 201)
ALL_FEATURES, ALL_OUR_FEATURES = "All features", "All, with our features"
OUR_RULE, OUR_FEATURES = "KFRG, our rule", "KFRG, our rule and features"
# Section 5.1.1 keeps 12 of 22, although its ratio of 0.618 would keep 14.
_KEPT_BY_RELIEF = 12 / 22
_FEWEST_OF_A_CLASS = 6
_LARGE_TABLE_ROWS = 30_000
_SELECTORS = {
    ALL_FEATURES: None,
    "Relief": Recipe(selector="relief"),
    "KFR": Recipe(selector="kfr"),
    "CFS": Recipe(selector="cfs"),
    "Hybrid GA": Recipe(None, "ga", objective="accuracy"),
    "Hybrid GA (F1)": Recipe(None, "ga", objective="f1"),
}
Rows = list[dict[str, Any]]


@dataclass
class Study:
    data: Labelled
    """Its features are the pool of the papers' experiments."""
    further_features: list[str]
    """The input's other features, which only the rows named for our features see."""
    repeats: int
    seed: int
    runs: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The KFRG paper's: a row for each split, classifier and method. Empty for several classes."""
    selections: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The genetic algorithm paper's: a row for each split and selector."""
    notes: list[str] = field(default_factory=list)


class _Split(NamedTuple):
    number: int
    seed: int
    train: Labelled
    test: Labelled


def run_study(data: Labelled, *, repeats: int | None = None, seed: int = 0, jobs: int = 1) -> Study:
    data.require_enough(_FEWEST_OF_A_CLASS)
    pool = _papers_pool(data.features)
    further = [name for name in data.features if name not in pool]
    # A large table is slow to repeat, and its splits differ little.
    repeats = repeats or (3 if len(data.y) > _LARGE_TABLE_ROWS else 5)
    data = replace(data, table=data.table.select(data.features), features=pool)
    study = Study(data, further, repeats, seed)
    splits = [_Split(n, seed + n, *split_70_30(data, seed + n)) for n in range(repeats)]
    with Parallel(jobs, return_as="generator") as parallel:

        def run(description: str, tasks: list[Callable[[], Rows]]) -> pl.DataFrame:
            rows: Rows = []
            with show_progress(description, len(tasks), log_every_s=0) as advance:
                for result in parallel(delayed(_on_one_thread)(task) for task in tasks):
                    rows += result
                    advance(1)
            return pl.DataFrame(rows, infer_schema_length=None)

        study.selections = run(
            "Selectors",
            [partial(_try_selector, split, name) for name in _SELECTORS for split in splits],
        )
        if data.is_pulsar_data:
            study.runs = run("Classifiers", list(_classifier_tasks(study, splits)))
        else:
            study.notes.append(
                "The KFRG paper's tables need two classes; choose one with --positive."
            )
    for note in study.notes:
        log.warning("%s", note)
    return study


def list_feature_sets(pool: Sequence[str]) -> dict[str, list[str]]:
    """Morello's and Lyon's, each named for those of them that the pool has."""
    sets = {}
    for family in (MORELLO_FEATURES, LYON_FEATURES):
        if names := [name for name in family if name in pool]:
            is_a_run = len(names) > 1 and " ".join(names) in " ".join(family)
            sets[f"{names[0]}-{names[-1]}" if is_a_run else "+".join(names)] = names
    return sets


def get_row_limit(classifier: str) -> int:
    """The most rows that one of the study's hundreds of fits is given."""
    return 3 * CLASSIFIERS[classifier].trial_rows // 2


def _papers_pool(features: list[str]) -> list[str]:
    """The paper's 22. A table of other features is studied on its own."""
    papers = [name for name in features if name in PAPER_FEATURES]
    return papers if 2 * len(papers) > len(PAPER_FEATURES) else features


def _on_one_thread(task: Callable[[], Rows]) -> Rows:
    with threadpool_limits(1):
        return task()


def _classifier_tasks(study: Study, splits: list[_Split]) -> Iterator[Callable[[], Rows]]:
    classifiers, resamplers = _installed(study.notes)
    for name in reversed(classifiers):  # The slowest first, so that the cores end together.
        for split in splits:
            filtered = study.selections.filter(
                pl.col("split") == split.number, pl.col("selector").is_in(["Relief", "KFR"])
            )
            subsets = dict(filtered.select("selector", "features").iter_rows())
            yield partial(_try_classifier, split, name, subsets, resamplers, study.further_features)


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


def _try_selector(split: _Split, name: str) -> Rows:
    """Naive Bayes on the selector's features."""
    train, test, recipe, started = split.train, split.test, _SELECTORS[name], time.perf_counter()
    selector: Any = recipe and fit_selector(train, replace(recipe, seed=split.seed))
    features = list_selected_names(selector, train.features) if selector else train.features
    if name in ("Relief", "KFR"):
        count = max(round(_KEPT_BY_RELIEF * len(train.features)), 1)
        features = [train.features[place] for place in selector.ranking_[:count]]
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
        "seconds": time.perf_counter() - started,
        "scores": list(map(float, getattr(selector, "scores_", []))),
        "best_fitness": getattr(selector, "best_fitness_", []),
        "mean_fitness": getattr(selector, "mean_fitness_", []),
    }
    return [row]


def _try_classifier(
    split: _Split,
    classifier: str,
    subsets: dict[str, list[str]],
    resamplers: list[str],
    further: list[str],
) -> Rows:
    train, test = split.train, split.test
    recipe = Recipe(classifier, folds=3, most_rows=get_row_limit(classifier), seed=split.seed)
    # With this many rows, two folds place a threshold as well as three.
    final = replace(recipe, folds=2) if len(train.y) + len(test.y) > _LARGE_TABLE_ROWS else recipe

    @cache
    def tested(features: frozenset[str], resampler: str) -> dict[str, Any]:
        fitted = fit(train, sorted(features), replace(final, resampler=resampler))
        scores = fitted.score(test)
        recalls, precisions = compute_precision_recall(test.y == 1, scores)
        curve = precisions[np.searchsorted(recalls, RECALL_GRID - 1e-12)]
        return compute_metrics(test.y, scores, fitted.threshold) | {"precisions": curve.tolist()}

    subsets = subsets | _greedy_subsets(train, subsets["KFR"], recipe)
    subsets |= {ALL_FEATURES: train.features} | list_feature_sets(train.features)
    if further:
        richer = replace(train, features=train.features + further)
        subsets |= {
            OUR_FEATURES: choose_features(richer, recipe),
            ALL_OUR_FEATURES: richer.features,
        }
    methods = [(name, features, "none") for name, features in subsets.items()]
    methods += [(resampler, train.features, resampler) for resampler in resamplers]
    if resamplers:
        methods.append(("KFRG-SMOTE", subsets["KFRG"], "smote"))
    return [
        {"split": split.number, "classifier": classifier, "method": method, "features": features}
        | tested(frozenset(features), resampler)
        for method, features, resampler in methods
    ]


def _greedy_subsets(train: Labelled, pool: list[str], recipe: Recipe) -> dict[str, list[str]]:
    """By the paper's rule and by ours. The two mostly try the same subsets, so they share fits."""
    kind, X = (
        CLASSIFIERS[str(recipe.classifier)],
        make_feature_matrix(train.table, pool).astype(float),
    )
    folds, seed = split_into_folds(train, recipe), recipe.seed
    scorer = SubsetScorer(kind.trial(seed), X, train.y, folds, "f1", kind.trial_rows, seed)
    search = partial(greedy_selection, scorer, recipe.maxlen, trial_of=cache(scorer.trial))
    rules = {"KFRG": GainRule(), OUR_RULE: GainRule(significance=SIGNIFICANCE)}
    return {name: [pool[place] for place in search(rule)[0]] for name, rule in rules.items()}
