"""Make the study's tables. Their numbers are those of the KFRG paper's tables.

Each measure has its mean over the splits, its standard deviation in a column NAME_sd, and any
published value in NAME_paper.
"""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from candsift.experiments import published
from candsift.experiments.published import MEAN, MEASURES
from candsift.experiments.study import (
    ALL_FEATURES,
    ALL_OUR_FEATURES,
    OUR_FEATURES,
    OUR_RULE,
    RECALL_GRID,
    Study,
    list_feature_sets,
)
from candsift.training.classifiers import PAPER_CLASSIFIERS
from candsift.training.resampling import RESAMPLERS

ABLATION = ("Relief", "KFR", "KFRG")
"""The paper's method with each of its stages added in turn."""
# The fraction of the runs that must choose a feature for it to get this many stars.
_THREE_STARS = 0.8
_TWO_STARS = 0.4


def tabulate_selected_features(study: Study) -> pl.DataFrame:
    """Return Table 3: the features that KFRG chose for each classifier, and in how many splits."""
    rows = []
    for method in ("KFRG", OUR_RULE, OUR_FEATURES):
        for classifier in PAPER_CLASSIFIERS:
            subsets = study.runs.filter(classifier=classifier, method=method)["features"]
            if subsets.is_empty():
                continue
            counts = _count_features(subsets).most_common()
            in_paper = published.SELECTED[classifier].split() if method == "KFRG" else None
            rows.append(
                {
                    "classifier": classifier,
                    "method": method,
                    "features": ", ".join(f"{name} ({n}/{len(subsets)})" for name, n in counts),
                    "size": subsets.list.len().mean(),
                    "size_sd": subsets.list.len().std(),
                    "features_paper": ", ".join(in_paper) if in_paper else None,
                    "size_paper": len(in_paper) if in_paper else None,
                }
            )
    return pl.DataFrame(rows)


def tabulate_ablation(study: Study) -> pl.DataFrame:
    """Return Table 4: each classifier after Relief, after K-fold Relief and after KFRG."""
    return tabulate_by_classifier(study, (*ABLATION, OUR_RULE))


def tabulate_by_feature_set(study: Study) -> pl.DataFrame:
    """Return Table 5: each classifier on fixed sets of features, and on KFRG's choice."""
    fixed_sets = (*list_feature_sets(study.data.features), ALL_FEATURES)
    return tabulate_by_classifier(study, (*fixed_sets, "KFRG", ALL_OUR_FEATURES, OUR_FEATURES))


def tabulate_balancing(study: Study) -> pl.DataFrame:
    """Return Table 6: each oversampler and KFRG, averaged over the classifiers."""
    table = tabulate_by_classifier(study, (*RESAMPLERS, "KFRG", "KFRG-SMOTE"))
    return table.filter(classifier=MEAN).drop("classifier")


def tabulate_by_classifier(study: Study, methods: Sequence[str]) -> pl.DataFrame:
    """Return a row for each method: first averaged over the classifiers, then for each of them."""
    keys = ["classifier", "method"]
    runs = study.runs.filter(pl.col("method").is_in(methods)).select("split", *keys, *MEASURES)
    # In any other order, the last digits of the standard deviations would vary from run to run.
    by_split = runs.group_by("split", "method", maintain_order=True)
    means = by_split.agg(pl.mean(*MEASURES), classifier=pl.lit(MEAN))
    table = _average_over_splits(pl.concat([runs, means], how="diagonal"), keys, MEASURES)
    table = table.join(published.tabulate_published_measures(), keys, how="left")
    return table.sort(
        pl.col("classifier").cast(pl.Enum([MEAN, *PAPER_CLASSIFIERS])),
        pl.col("method").cast(pl.Enum(methods)),
    )


def tabulate_importance(study: Study) -> pl.DataFrame:
    """Return Table 7: how many of KFRG's runs chose each feature, most often chosen first."""
    subsets = study.runs.filter(method="KFRG")["features"]
    counts = _count_features(subsets)
    features = study.data.features
    in_paper = {name: f"{count} of 8" for name, count in published.CHOSEN_OUT_OF_8.items()}
    table = pl.DataFrame({"feature": features}).with_columns(
        chosen=pl.Series([counts[name] for name in features]),
        out_of=len(subsets),
        importance=pl.Series([_award_stars(counts[name] / len(subsets)) for name in features]),
        chosen_paper=pl.col("feature").replace_strict(in_paper, default=None),
    )
    return table.sort("chosen", descending=True, maintain_order=True)


def tabulate_relief_scores(study: Study) -> pl.DataFrame:
    """Return Figure 3's K-fold Relief scores, best first, and how many splits `kept` each."""
    runs = study.selections.filter(selector="KFR")
    score_lists = runs.select(feature=pl.lit(study.data.features), score="scores")
    table = _average_over_splits(score_lists.explode("feature", "score"), ["feature"], ["score"])
    table = table.sort("score", descending=True)
    counts = _count_features(runs["features"])
    return table.with_columns(kept=pl.Series([counts[name] for name in table["feature"]]))


def tabulate_precision_recall(study: Study) -> pl.DataFrame:
    """Return each classifier's precision at each recall, on the features that KFRG chose."""
    runs = study.runs.filter(method="KFRG").sort("classifier", "split")
    curves = runs.select("classifier", recall=pl.lit(RECALL_GRID.tolist()), precision="precisions")
    points = curves.explode("recall", "precision")
    return _average_over_splits(points, ["classifier", "recall"], ["precision"])


def compare_selectors(study: Study) -> pl.DataFrame:
    """Return a row for each selector, as in Tables II, III and VII of Koul and Chhikara."""
    measures = ["size", "reduction", "accuracy", "majority_rate", "f1", "seconds"]
    return _average_over_splits(study.selections, ["selector"], measures)


def _average_over_splits(
    runs: pl.DataFrame, keys: list[str], measures: Sequence[str]
) -> pl.DataFrame:
    columns = []
    for name in measures:
        columns += [pl.mean(name), pl.std(name).alias(f"{name}_sd")]
    return runs.group_by(keys, maintain_order=True).agg(columns)


def _count_features(subsets: pl.Series) -> Counter[str]:
    """Return how many of these lists of features hold each feature."""
    return Counter(feature for subset in subsets for feature in subset)


def _award_stars(fraction_of_runs: float) -> str:
    if fraction_of_runs >= _THREE_STARS:
        return "★★★"
    if fraction_of_runs >= _TWO_STARS:
        return "★★"
    return "★" if fraction_of_runs > 0 else ""
