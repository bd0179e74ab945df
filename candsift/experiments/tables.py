"""The study's tables. Each measure has its mean, and its standard deviation over the splits."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from candsift.experiments import published as published
from candsift.experiments.published import MEAN, MEASURES
from candsift.experiments.study import (
    ALL_FEATURES,
    ALL_OUR_FEATURES,
    OUR_FEATURES,
    OUR_RULE,
    Study,
    list_feature_sets,
)
from candsift.training.classifiers import PAPER_CLASSIFIERS
from candsift.training.resampling import RESAMPLERS

ABLATION = ("Relief", "KFR", "KFRG")


def tabulate_selected_features(study: Study) -> pl.DataFrame:
    """Table 3"""
    rows = []
    for method in ("KFRG", OUR_RULE, OUR_FEATURES):
        for name in PAPER_CLASSIFIERS:
            if len(subsets := study.runs.filter(classifier=name, method=method)["features"]):
                counts = Counter(feature for subset in subsets for feature in subset).most_common()
                papers = published.SELECTED[name].split() if method == "KFRG" else []
                rows.append(
                    {
                        "classifier": name,
                        "method": method,
                        "features": ", ".join(f"{each} ({n}/{len(subsets)})" for each, n in counts),
                        "size": subsets.list.len().mean(),
                        "size_sd": subsets.list.len().std(),
                        "features_paper": ", ".join(papers) or None,
                        "size_paper": len(papers) or None,
                    }
                )
    return pl.DataFrame(rows)


def tabulate_ablation(study: Study) -> pl.DataFrame:
    """Table 4"""
    return tabulate_by_classifier(study, (*ABLATION, OUR_RULE))


def tabulate_by_feature_set(study: Study) -> pl.DataFrame:
    """Table 5"""
    sets = (*list_feature_sets(study.data.features), ALL_FEATURES)
    return tabulate_by_classifier(study, (*sets, "KFRG", ALL_OUR_FEATURES, OUR_FEATURES))


def tabulate_balancing(study: Study) -> pl.DataFrame:
    """Table 6"""
    table = tabulate_by_classifier(study, (*RESAMPLERS, "KFRG", "KFRG-SMOTE"))
    return table.filter(classifier=MEAN).drop("classifier")


def tabulate_by_classifier(study: Study, methods: Sequence[str]) -> pl.DataFrame:
    """The classifiers' mean with each method, and then each classifier."""
    runs = study.runs.filter(pl.col("method").is_in(methods)).select(
        "split", "classifier", "method", *MEASURES
    )
    means = runs.group_by("split", "method").agg(pl.mean(*MEASURES), classifier=pl.lit(MEAN))
    table = _spread(pl.concat([runs, means], how="diagonal"), ["classifier", "method"], MEASURES)
    return table.join(
        published.tabulate_published_measures(), ["classifier", "method"], "left"
    ).sort(
        pl.col("classifier").cast(pl.Enum([MEAN, *PAPER_CLASSIFIERS])),
        pl.col("method").cast(pl.Enum(methods)),
    )


def tabulate_importance(study: Study) -> pl.DataFrame:
    """Table 7"""
    subsets = study.runs.filter(method="KFRG")["features"]
    counts = Counter(feature for subset in subsets for feature in subset)
    table = pl.DataFrame({"feature": study.data.features})
    table = table.with_columns(
        chosen=pl.Series([counts[name] for name in table["feature"]]), out_of=len(subsets)
    )
    share = pl.col("chosen") / pl.col("out_of")
    stars = pl.lit("★★★").str.head(pl.sum_horizontal(share > 0, share >= 0.4, share >= 0.8))
    papers = {name: f"{count} of 8" for name, count in published.CHOSEN_OUT_OF_8.items()}
    return table.with_columns(
        importance=stars, chosen_paper=pl.col("feature").replace_strict(papers, default=None)
    ).sort("chosen", descending=True, maintain_order=True)


def tabulate_relief_scores(study: Study) -> pl.DataFrame:
    """Figure 3's numbers, with the number of splits in which each feature was `kept`."""
    runs = study.selections.filter(selector="KFR")
    scores = runs.select(feature=pl.lit(study.data.features), score="scores").explode(
        "feature", "score"
    )
    kept = Counter(feature for subset in runs["features"] for feature in subset)
    table = _spread(scores, ["feature"], ["score"]).sort("score", descending=True)
    return table.with_columns(kept=pl.Series([kept[name] for name in table["feature"]]))


def compare_selectors(study: Study) -> pl.DataFrame:
    """The genetic algorithm paper's Tables II, III and VII."""
    measures = ["size", "reduction", "accuracy", "majority_rate", "f1", "seconds"]
    return _spread(study.selections, ["selector"], measures)


def _spread(runs: pl.DataFrame, keys: list[str], measures: Sequence[str]) -> pl.DataFrame:
    return runs.group_by(keys, maintain_order=True).agg(
        each for name in measures for each in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))
    )
