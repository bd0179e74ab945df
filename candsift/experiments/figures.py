"""The study's figures."""

import numpy as np
import polars as pl
from matplotlib.patches import Patch

from candsift.experiments import tables
from candsift.experiments.published import MEAN, MEASURES
from candsift.experiments.study import RECALL_GRID, Study
from candsift.plots.figures import InlineFigure
from candsift.selection.validation import thinned
from candsift.tables.columns import make_feature_matrix

_RED, _BLUE, _PALE_BLUE, _GREY = "#dc2626", "#2563eb", "#93c5fd", "#9aa0aa"
_MOST_FEATURES = 45


def draw_box_plots(study: Study) -> InlineFigure:
    """Figure 2"""
    best = set(tables.tabulate_relief_scores(study)["feature"][:_MOST_FEATURES])
    names = [name for name in study.data.features if name in best]
    X = np.ma.masked_invalid(make_feature_matrix(study.data.table, names))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    figure = _figure(4.5)
    axes = figure.subplots()
    for label, colour in enumerate(("white", _RED)):
        axes.boxplot(
            [column.compressed() for column in X[study.data.y == label].T],
            positions=np.arange(len(names)) + 0.36 * label - 0.18,
            widths=0.3,
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": colour},
            medianprops={"color": "black"},
            label=study.data.classes[label],
        )
    axes.set_xticks(
        range(len(names)), _short(names), rotation=60, ha="right", rotation_mode="anchor"
    )
    axes.set_ylabel("z-score")
    axes.legend()
    return figure


def draw_relief_bars(study: Study) -> InlineFigure:
    """Figure 3"""
    scores = tables.tabulate_relief_scores(study).head(_MOST_FEATURES)
    figure = _figure(4)
    axes = figure.subplots()
    colours = [{0: _GREY, study.repeats: _BLUE}.get(n, _PALE_BLUE) for n in scores["kept"]]
    keys = {_BLUE: "kept in every split", _PALE_BLUE: "kept in some", _GREY: "never kept"}
    axes.legend(handles=[Patch(color=c, label=words) for c, words in keys.items() if c in colours])
    bars = axes.bar(
        range(len(scores)), scores["score"], yerr=scores["score_sd"].fill_null(0), color=colours
    )
    axes.bar_label(bars, [str(place + 1) for place in range(len(scores))], fontsize=8)
    axes.set_xticks(
        range(len(scores)),
        _short(scores["feature"].to_list()),
        rotation=60,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_ylabel("K-fold Relief score")
    return figure


def draw_ablation(study: Study) -> InlineFigure:
    """Figure 4"""
    means = tables.tabulate_by_classifier(study, tables.ABLATION).filter(classifier=MEAN)
    figure = _figure(3)
    for axes, name in zip(figure.subplots(1, 4), MEASURES, strict=True):
        spread = 100 * means[f"{name}_sd"].fill_null(0)
        methods = means["method"].to_list()
        axes.errorbar(methods, 100 * means[name], spread, fmt="o", capsize=4, label="yours")
        axes.plot(methods, 100 * means[f"{name}_paper"], "x", color=_RED, label="the paper's")
        axes.set(title=f"{name} (%)", xmargin=0.2)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def draw_best_pair(study: Study) -> InlineFigure:
    """Figure 5"""
    names = (tables.tabulate_importance(study)["feature"].to_list() * 2)[:2]
    data = study.data.subset(thinned(np.arange(len(study.data.y)), study.data.y, 20_000, 0))
    X = make_feature_matrix(data.table, names)
    figure = _figure(5)
    axes = figure.subplots()
    for label, colour in enumerate((_GREY, _RED)):
        axes.plot(
            *X[data.y == label].T,
            ".",
            markersize=3,
            alpha=0.6,
            color=colour,
            label=data.classes[label],
        )
    axes.set(xlabel=_short(names)[0], ylabel=_short(names)[1])
    axes.legend(markerscale=4)
    return figure


def tabulate_precision_recall(study: Study) -> pl.DataFrame:
    runs = study.runs.filter(method="KFRG").sort("classifier", "split")
    points = runs.select("classifier", recall=pl.lit(RECALL_GRID.tolist()), precision="precisions")
    by_recall = points.explode("recall", "precision").group_by(
        "classifier", "recall", maintain_order=True
    )
    return by_recall.agg(pl.mean("precision"), precision_sd=pl.std("precision"))


def draw_precision_recall(study: Study) -> InlineFigure:
    figure = _figure(5)
    axes = figure.subplots()
    for (name,), curve in tabulate_precision_recall(study).group_by(
        "classifier", maintain_order=True
    ):
        recall, mean, sd = (
            curve[key].fill_null(0).to_numpy() for key in ("recall", "precision", "precision_sd")
        )
        axes.plot(recall, mean, label=name)
        axes.fill_between(recall, mean - sd, mean + sd, alpha=0.12)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


def draw_fitness(study: Study) -> InlineFigure:
    figure = _figure(3.2)
    for axes, name in zip(figure.subplots(1, 2), ("Hybrid GA", "Hybrid GA (F1)"), strict=True):
        runs = study.selections.filter(selector=name)
        for kind, colour in (("best", _BLUE), ("mean", _GREY)):
            histories = np.array(runs[f"{kind}_fitness"].to_list()).T
            generations = np.arange(1, len(histories) + 1)
            axes.plot(generations, histories, color=colour, linewidth=1)[0].set_label(kind)
        axes.set(title=name, xlabel="Generation", ylabel="Fitness")
        axes.legend()
    return figure


def _figure(height: float) -> InlineFigure:
    return InlineFigure(figsize=(9.5, height), dpi=100, layout="constrained")


def _short(names: list[str]) -> list[str]:
    """A dollar sign in a user's column name is not the start of a formula."""
    return [(name if len(name) < 34 else name[:32] + "…").replace("$", r"\$") for name in names]
