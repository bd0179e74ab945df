"""Put into sentences what a study found, and where it departs from the papers."""

import polars as pl

from candsift.experiments import tables
from candsift.experiments.published import MEAN, tabulate_published_measures
from candsift.experiments.study import (
    ALL_FEATURES,
    GENETIC,
    GENETIC_FOR_F1,
    OUR_FEATURES,
    OUR_RULE,
    RELIEF_SELECTORS,
    Study,
    get_row_limit,
    list_feature_sets,
)
from candsift.features.registry import PAPER_FEATURES
from candsift.selection.kfrg import SIGNIFICANCE
from candsift.training.classifiers import CLASSIFIERS, PAPER_CLASSIFIERS
from candsift.training.resampling import RESAMPLERS
from candsift.training.splits import TEST_FRACTION

# With fewer pulsars in a test set, one of them moves F1 by more than methods usually differ.
_FEW_TEST_PULSARS = 50
# A smaller difference in F1, in percentage points, would print as 0.0.
_SMALLEST_PRINTED_POINTS = 0.05


def describe_findings(study: Study) -> list[str]:
    """Return the study's results, as a short paragraph for each."""
    findings = []
    if not study.runs.is_empty():
        findings += _describe_kfrg_findings(study)
    findings.append(_describe_genetic_finding(study))
    return findings


def describe_departures(study: Study) -> list[str]:
    """Return the ways in which this study differs from the papers' own, a paragraph for each."""
    departures = []
    if not study.runs.is_empty():
        departures += _describe_kfrg_departures(study)
    departures.append(
        "The genetic algorithm's paper gives no settings. Ours are w = 0.95, and 40 generations "
        "with a population of 40. Parents are drawn in proportion to their fitness above the "
        "generation's worst, and the fittest subset always survives. CFS cuts continuous features "
        "into ten bins, and Relief keeps a fixed fraction of the features."
    )
    return departures


def _describe_kfrg_findings(study: Study) -> list[str]:
    fixed_sets = [*list_feature_sets(study.data.features), ALL_FEATURES]
    findings = [
        _describe_kfrg_f1(study),
        _compare_kfrg_with(study, "selection with no greedy step", list(RELIEF_SELECTORS)),
        _compare_kfrg_with(study, "fixed sets of features", fixed_sets),
    ]
    oversamplers = tables.tabulate_balancing(study).filter(pl.col("method").is_in(list(RESAMPLERS)))
    if not oversamplers.is_empty():
        best = oversamplers.sort("f1")["method"][-1]
        findings.append(_compare_kfrg_with(study, "the best oversampler", [best]))
    findings += [_describe_most_chosen(study), _describe_our_variants(study)]

    n_test_pulsars = (study.runs["tp"] + study.runs["fn"]).to_numpy().min()
    if n_test_pulsars < _FEW_TEST_PULSARS:
        findings.append(
            f"A test set has only {n_test_pulsars} pulsars, so small differences are not "
            "significant."
        )
    return findings


def _describe_kfrg_f1(study: Study) -> str:
    table = tables.tabulate_by_classifier(study, ["KFRG"])
    mean = table.filter(classifier=MEAN).row(0, named=True)
    classifiers = table.filter(pl.col("classifier") != MEAN)
    best = classifiers.sort("f1", descending=True).row(0, named=True)
    mean_f1 = f"{100 * mean['f1']:.1f}"
    if mean["f1_sd"] is not None:
        mean_f1 += f" ± {100 * mean['f1_sd']:.1f}"
    return (
        f"KFRG keeps {_count_kept(study, 'KFRG'):.1f} of {len(study.data.features)} features and "
        f"reaches an F1 of {mean_f1}%, averaged over {len(classifiers)} classifiers. "
        f"The best classifier is {best['classifier']}, with {best['f1']:.1%}. "
        f"On HTRU Medlat, the paper reports a mean of {mean['f1_paper']:.1%}, "
        f"and {classifiers['f1_paper'].to_numpy().max():.1%} at best."
    )


def _compare_kfrg_with(study: Study, description: str, rivals: list[str]) -> str:
    """Return a sentence on KFRG's F1 against that of other methods, here and in the paper."""
    published_means = tabulate_published_measures().filter(classifier=MEAN)
    published_f1 = dict(published_means["method", "f1_paper"].rows())
    clauses = []
    for rival in rivals:
        in_paper = ""
        if rival in published_f1:
            in_paper = f"{100 * (published_f1['KFRG'] - published_f1[rival]):+.1f} in the paper"
        rival_name = "all the features" if rival == ALL_FEATURES else rival
        clauses.append(_describe_f1_difference(study, "KFRG", rival, rival_name, in_paper))
    return f"Compared with {description}, KFRG's F1 is {'; '.join(clauses)}."


def _describe_most_chosen(study: Study) -> str:
    """Name the two features that KFRG chose most often, and any that tie with them."""
    chosen = pl.col("chosen")
    top = tables.tabulate_importance(study).filter(
        chosen > 0, chosen.rank("min", descending=True) <= 2
    )
    counts = ", ".join(f"{name} in {count}" for name, count in top["feature", "chosen"].rows())
    return (
        f"Out of {top['out_of'][0]} runs, KFRG chose {counts}. "
        "In the paper, it chose L4 and M5 most often."
    )


def _describe_our_variants(study: Study) -> str:
    difference = _describe_f1_difference(study, OUR_RULE, "KFRG", "the paper's rule")
    text = (
        f"With our stricter rule for adding a feature, KFRG keeps "
        f"{_count_kept(study, OUR_RULE):.1f} features, and its F1 is {difference}."
    )
    if study.further_features:
        difference = _describe_f1_difference(study, OUR_FEATURES, "KFRG", "the paper's method")
        text += (
            f" Given the input's {len(study.further_features)} other features too, it keeps "
            f"{_count_kept(study, OUR_FEATURES):.1f}, and its F1 is {difference}."
        )
    return text


def _describe_f1_difference(
    study: Study, method: str, rival: str, rival_name: str, in_paper: str = ""
) -> str:
    """Return a phrase such as "1.2 points above Relief (in 4 of 5 splits, +1.7 in the paper)".

    F1 is averaged over the classifiers. The splits have rows in common, so a standard error would
    be too small, and the number of splits that agree is given instead.
    """
    method_f1 = pl.col("f1").filter(pl.col("method") == method).mean()
    rival_f1 = pl.col("f1").filter(pl.col("method") == rival).mean()
    by_split = study.runs.group_by("split").agg(gain=method_f1 - rival_f1)
    gains_points = 100 * by_split["gain"].to_numpy()
    mean_points = gains_points.mean()

    remarks = []
    if abs(mean_points) < _SMALLEST_PRINTED_POINTS:
        phrase = f"level with {rival_name}"
    else:
        side = "above" if mean_points > 0 else "below"
        phrase = f"{abs(mean_points):.1f} points {side} {rival_name}"
        n_agreeing = (gains_points * mean_points > 0).sum()
        remarks.append(f"in {n_agreeing} of {len(gains_points)} splits")
    if in_paper:
        remarks.append(in_paper)
    return f"{phrase} ({', '.join(remarks)})" if remarks else phrase


def _count_kept(study: Study, method: str) -> float:
    """Return the mean number of features that the method kept."""
    return float(study.runs.filter(method=method)["features"].list.len().to_numpy().mean())


def _describe_genetic_finding(study: Study) -> str:
    rows = {row["selector"]: row for row in tables.compare_selectors(study).iter_rows(named=True)}
    genetic, for_f1, unselected = rows[GENETIC], rows[GENETIC_FOR_F1], rows[ALL_FEATURES]
    # F1 is given too, since a high accuracy can mean that none of a rare class was found.
    return (
        f"The hybrid genetic algorithm keeps {genetic['size']:.1f} of {unselected['size']:.0f} "
        f"features. Naive Bayes is then {genetic['accuracy']:.1%} accurate, against "
        f"{unselected['accuracy']:.1%} with all the features, and "
        f"{unselected['majority_rate']:.1%} for always predicting the commonest class. "
        f"Its F1 is {genetic['f1']:.1%}, against {unselected['f1']:.1%} with all the features. "
        f"Selecting for F1 instead of accuracy keeps {for_f1['size']:.1f} features, and gives an "
        f"F1 of {for_f1['f1']:.1%}."
    )


def _describe_kfrg_departures(study: Study) -> list[str]:
    pool = study.data.features
    n_kept = study.selections.filter(selector="KFR")["size"][0]
    departures = [_describe_feature_pool(pool)]
    if study.repeats > 1:
        departures.append(f"There are {study.repeats} splits; the paper has one.")
    departures += [
        f"Relief and K-fold Relief keep {n_kept} of {len(pool)} features, in the same proportion "
        "as the 12 of 22 in the paper's Section 5.1.1. The ratio of 0.618 that the paper names "
        "would keep 14 of 22. Features are scaled by their range. Beyond 100,000 rows, Relief "
        "averages over a sample.",
        "In the greedy step, F1 is cross-validated in three folds of the training set. Its "
        "threshold is tuned: it is the one that maximises F1, after smoothing over neighbouring "
        "thresholds. The paper does not say on which rows, or at what threshold, it measures F1.",
        "Every final classifier also has its threshold tuned on out-of-fold scores, even with "
        "oversampling. That does much of what oversampling is for, so expect smaller differences "
        "in Table 6.",
        "The paper gives no settings for its classifiers. Ours come from scikit-learn and XGBoost, "
        "with an entropy tree in place of C4.5, and histogram-based trees for GBDT. The greedy "
        "step fits ensembles with fewer trees. A missing value is replaced by the feature's "
        "median, except in gbdt and xgboost.",
        "Oversampling makes the classes equal in size, and finds neighbours by z-score.",
    ]
    n_training_rows = (1 - TEST_FRACTION) * len(study.data.y)
    limits = [
        f"{name} {CLASSIFIERS[name].max_trial_rows:,} and {get_row_limit(name):,}"
        for name in PAPER_CLASSIFIERS
        if CLASSIFIERS[name].max_trial_rows < n_training_rows
    ]
    if limits:
        departures.append(
            "To save time, classifiers are fitted on a subsample of the larger class. The greedy "
            "step also measures F1 on a weighted subsample. The most rows for a greedy trial and "
            f"for a final fit are: {'; '.join(limits)}. Test sets are never subsampled."
        )
    departures.append(
        f"The rows named “{OUR_RULE}” are not in the paper. There, a feature is added only if it "
        f"also lowers the out-of-fold loss by {SIGNIFICANCE} standard errors. Nor does the paper "
        "have the rows with “our features”, which can use every feature of the input, and select "
        "as candsift train does."
    )
    return departures


def _describe_feature_pool(pool: list[str]) -> str:
    if any(name not in PAPER_FEATURES for name in pool):
        return "The features are the table's own, and not the paper's 22."
    text = (
        "The features are measured by candsift's definitions. The paper gives formulas only "
        "for L4 and M5, and M1 to M4 and M6 follow Morello et al. from memory."
    )
    lacking = [name for name in PAPER_FEATURES if name not in pool]
    if lacking:
        text += (
            f" {', '.join(lacking)} could not be used: they are absent or constant, or differ "
            "in meaning between the input's formats."
        )
    return text
