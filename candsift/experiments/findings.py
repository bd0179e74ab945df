"""What a study found, and where it departs from the papers, in sentences."""

import polars as pl

from candsift.experiments import tables as tables
from candsift.experiments.published import MEAN, tabulate_published_measures
from candsift.experiments.study import (
    ALL_FEATURES,
    OUR_FEATURES,
    OUR_RULE,
    Study,
    get_row_limit,
    list_feature_sets,
)
from candsift.features.registry import PAPER_FEATURES
from candsift.selection.kfrg import SIGNIFICANCE
from candsift.training.classifiers import CLASSIFIERS, PAPER_CLASSIFIERS
from candsift.training.resampling import RESAMPLERS

# With fewer pulsars in a test set, one of them moves F1 by more than methods usually differ.
_FEW_TEST_PULSARS = 50


def describe_findings(study: Study) -> list[str]:
    return [*(_kfrg_findings(study) if len(study.runs) else []), _genetic_finding(study)]


def describe_departures(study: Study) -> list[str]:
    genetic = (
        "The genetic algorithm's paper gives no settings. Ours are w = 0.95 and 40 generations of "
        "40; the roulette wheel uses fitness above the generation's worst, and the fittest "
        "survives. CFS cuts continuous features into ten bins, and Relief keeps a fixed share."
    )
    return [*(_kfrg_departures(study) if len(study.runs) else []), genetic]


def _kfrg_findings(study: Study) -> list[str]:
    kfrg = tables.tabulate_by_classifier(study, ["KFRG"])
    mean, each = kfrg.row(0, named=True), kfrg.slice(1).sort("f1", descending=True)
    spread = "" if mean["f1_sd"] is None else f" ± {100 * mean['f1_sd']:.1f}"
    oversampling = tables.tabulate_balancing(study).filter(pl.col("method").is_in(list(RESAMPLERS)))
    sentences = [
        f"KFRG keeps {_size(study, 'KFRG'):.1f} of {len(study.data.features)} features and reaches "
        f"an F1 of {100 * mean['f1']:.1f}{spread}%, averaged over {len(each)} classifiers. "
        f"The best is {each['classifier'][0]}, with {each['f1'][0]:.1%}. "
        f"On HTRU Medlat, the paper reports {mean['f1_paper']:.1%}, "
        f"and {each['f1_paper'].to_numpy().max():.1%} at best.",
        _compared(study, "the filters alone", ["Relief", "KFR"]),
        _compared(study, "fixed sets", [*list_feature_sets(study.data.features), ALL_FEATURES]),
        _compared(study, "the best oversampler", oversampling.sort("f1")["method"][-1:].to_list()),
        _most_chosen(study),
        f"With our stricter rule, it keeps {_size(study, OUR_RULE):.1f} features, and its F1 is "
        f"{_difference(study, OUR_RULE, 'KFRG', 'the paper’s rule')}.",
    ]
    if study.further_features:
        sentences[-1] += (
            f" With the input's {len(study.further_features)} other features too, it keeps "
            f"{_size(study, OUR_FEATURES):.1f}, "
            f"and is {_difference(study, OUR_FEATURES, 'KFRG', 'the paper’s method')}."
        )
    if (pulsars := (study.runs["tp"] + study.runs["fn"]).to_numpy().min()) < _FEW_TEST_PULSARS:
        sentences.append(
            f"A test set has only {pulsars} pulsars, so small differences mean nothing."
        )
    return [sentence for sentence in sentences if sentence]


def _compared(study: Study, kind: str, rivals: list[str]) -> str:
    papers = dict(
        tabulate_published_measures().filter(classifier=MEAN).select("method", "f1_paper").rows()
    )
    clauses = []
    for rival in rivals:
        gain = (
            f"{100 * (papers['KFRG'] - papers[rival]):+.1f} in the paper" if rival in papers else ""
        )
        words = "all the features" if rival == ALL_FEATURES else rival
        clauses.append(_difference(study, "KFRG", rival, words, gain))
    return f"Against {kind}, KFRG's F1 is {'; '.join(clauses)}." if clauses else ""


def _most_chosen(study: Study) -> str:
    """The top two, and any that tie with them."""
    chosen = pl.col("chosen")
    top = tables.tabulate_importance(study).filter(
        chosen > 0, chosen.rank("min", descending=True) <= 2
    )
    counts = ", ".join(f"{name} in {count}" for name, count in top["feature", "chosen"].rows())
    return f"Of {top['out_of'][0]} runs, it chose {counts}. The paper's favourites are L4 and M5."


def _difference(
    study: Study, method: str, rival: str, rival_words: str, published: str = ""
) -> str:
    """Of the classifiers' mean F1. Splits share rows, so a count is more honest than an error."""
    f1, is_it = pl.col("f1"), pl.col("method").eq
    gain = f1.filter(is_it(method)).mean() - f1.filter(is_it(rival)).mean()
    gains = 100 * study.runs.group_by("split").agg(gain)["f1"].to_numpy()
    if abs(gains.mean()) < 0.05:
        return f"level with {rival_words}" + f" ({published})" * bool(published)
    side, agreeing = "above" if gains.mean() > 0 else "below", (gains * gains.mean() > 0).sum()
    remarks = ", ".join(filter(None, [f"in {agreeing} of {len(gains)} splits", published]))
    return f"{abs(gains.mean()):.1f} points {side} {rival_words} ({remarks})"


def _size(study: Study, method: str) -> float:
    return float(study.runs.filter(method=method)["features"].list.len().to_numpy().mean())


def _genetic_finding(study: Study) -> str:
    rows = {row["selector"]: row for row in tables.compare_selectors(study).iter_rows(named=True)}
    genetic, every = rows["Hybrid GA"], rows[ALL_FEATURES]
    sentence = (
        f"The hybrid genetic algorithm keeps {genetic['size']:.1f} of {every['size']:.0f} "
        f"features. Naive Bayes is then {genetic['accuracy']:.1%} accurate, against "
        f"{every['accuracy']:.1%} with them all, and {every['majority_rate']:.1%} for always "
        "naming the commonest class."
    )
    # Where one class is rare, a high accuracy can mean that none of it was found.
    by_f1 = rows["Hybrid GA (F1)"]
    return (
        f"{sentence} Its F1 is {genetic['f1']:.1%}, against {every['f1']:.1%}. Selecting for F1 "
        f"instead keeps {by_f1['size']:.1f} features, and gives {by_f1['f1']:.1%}."
    )


def _kfrg_departures(study: Study) -> list[str]:
    pool, kept = study.data.features, study.selections.filter(selector="KFR")["size"][0]
    lacking = [name for name in PAPER_FEATURES if name not in pool]
    if not set(pool) <= set(PAPER_FEATURES):
        features = "The features are the table's own, and not the paper's 22."
    else:
        features = (
            "The features are measured by candsift's definitions. The paper gives formulas only "
            "for L4 and M5, and M1 to M4 and M6 follow Morello et al. from memory."
        )
        if lacking:
            features += (
                f" {', '.join(lacking)} could not be used: they are absent or constant, or differ "
                "in meaning between the input's formats."
            )
    thinned = [
        f"{name} {CLASSIFIERS[name].trial_rows:,} and {get_row_limit(name):,}"
        for name in PAPER_CLASSIFIERS
        if CLASSIFIERS[name].trial_rows < 0.7 * len(study.data.y)
    ]
    sentences = [
        features,
        f"There are {study.repeats} splits; the paper has one." * (study.repeats > 1),
        f"Relief and K-fold Relief keep {kept} of {len(pool)} features, in the proportion of the "
        "12 of 22 in Section 5.1.1. The ratio of 0.618 that it names would keep 14. Features are "
        "scaled by their range; beyond 100,000 rows, Relief averages over a sample.",
        "Inside the greedy step, F1 is cross-validated in three folds of the 70%, at a tuned "
        "threshold: that of best F1, smoothed over neighbouring cuts. The paper does not say on "
        "which rows or at what threshold it takes F1.",
        "Every final classifier has its threshold tuned out of fold too, even with oversampling. "
        "That does much of what oversampling is for, so expect smaller differences in Table 6.",
        "The paper gives no settings for its classifiers. Ours are scikit-learn's and XGBoost's, "
        "with an entropy tree for C4.5 and histogram trees for GBDT. The greedy step fits "
        "ensembles with fewer trees. Missing values get the median, except in gbdt and xgboost.",
        "Oversampling levels the classes, and finds neighbours in standard units.",
        "To save time, the larger class is thinned for fitting, and in the greedy step for judging "
        "too, with weights. The most rows for a greedy trial and for a final fit are: "
        f"{'; '.join(thinned)}. Test sets are whole."
        if thinned
        else "",
        f"The rows “{OUR_RULE}” are not the paper's: a feature must also lower the out-of-fold "
        f"loss by {SIGNIFICANCE} standard errors. Nor are those with “our features”, which draw on "
        "every feature of the input, and select as candsift train does.",
    ]
    return [sentence for sentence in sentences if sentence]
