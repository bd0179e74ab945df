"""Draw the study's figures. Their numbers are those of the KFRG paper's figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from candsift.experiments import tables
from candsift.experiments.published import MEAN, MEASURES
from candsift.experiments.study import GENETIC, GENETIC_FOR_F1, Study
from candsift.plots.figures import InlineFigure
from candsift.selection.validation import thinned
from candsift.tables.values import make_feature_matrix

MAX_SCATTER_POINTS = 20_000
_RED = "#dc2626"
_BLUE = "#2563eb"
_PALE_BLUE = "#93c5fd"
_GREY = "#9aa0aa"
_BAR_MEANINGS = {_BLUE: "kept in every split", _PALE_BLUE: "kept in some", _GREY: "never kept"}
# No more names than this, and none longer, can be read along one axis.
_MAX_FEATURES = 45
_MAX_NAME_CHARACTERS = 33
# The two classes' boxes are drawn this far to either side of their feature's tick.
_BOX_OFFSET = 0.18


def draw_box_plots(study: Study) -> InlineFigure:
    """Draw Figure 2: the distribution of each feature in each class."""
    best = set(tables.tabulate_relief_scores(study)["feature"].head(_MAX_FEATURES))
    names = [name for name in study.data.features if name in best]
    X = np.ma.masked_invalid(make_feature_matrix(study.data.table, names))
    z_scores = (X - X.mean(axis=0)) / X.std(axis=0)
    figure = _make_figure(height_inches=4.5)
    axes = figure.subplots()
    for label, colour, offset in ((0, "white", -_BOX_OFFSET), (1, _RED, _BOX_OFFSET)):
        axes.boxplot(
            [column.compressed() for column in z_scores[study.data.y == label].T],
            positions=np.arange(len(names)) + offset,
            widths=0.3,
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": colour},
            medianprops={"color": "black"},
            label=study.data.classes[label],
        )
    _label_ticks_with_features(axes, names)
    axes.set_ylabel("z-score")
    axes.legend()
    return figure


def draw_relief_bars(study: Study) -> InlineFigure:
    """Draw Figure 3: each feature's K-fold Relief score, with its rank."""
    scores = tables.tabulate_relief_scores(study).head(_MAX_FEATURES)
    colours = [_choose_bar_colour(n_kept, study.repeats) for n_kept in scores["kept"]]
    figure = _make_figure(height_inches=4)
    axes = figure.subplots()
    axes.legend(
        handles=[
            Patch(color=colour, label=meaning)
            for colour, meaning in _BAR_MEANINGS.items()
            if colour in colours
        ]
    )
    bars = axes.bar(
        range(len(scores)), scores["score"], yerr=scores["score_sd"].fill_null(0), color=colours
    )
    axes.bar_label(bars, [str(rank) for rank in range(1, len(scores) + 1)], fontsize=8)
    _label_ticks_with_features(axes, scores["feature"].to_list())
    axes.set_ylabel("K-fold Relief score")
    return figure


def draw_ablation(study: Study) -> InlineFigure:
    """Draw Figure 4: each measure after Relief, K-fold Relief and KFRG, beside the paper's."""
    means = tables.tabulate_by_classifier(study, tables.ABLATION).filter(classifier=MEAN)
    methods = means["method"].to_list()
    figure = _make_figure(height_inches=3)
    for axes, name in zip(figure.subplots(1, len(MEASURES)), MEASURES, strict=True):
        deviations = 100 * means[f"{name}_sd"].fill_null(0)
        axes.errorbar(methods, 100 * means[name], deviations, fmt="o", capsize=4, label="yours")
        axes.plot(methods, 100 * means[f"{name}_paper"], "x", color=_RED, label="the paper's")
        axes.set(title=f"{name} (%)", xmargin=0.2)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2)
    return figure


def draw_best_pair(study: Study) -> InlineFigure:
    """Draw Figure 5: the two features that KFRG chose most often, one against the other."""
    # A table with a single feature has it on both axes.
    best = tables.tabulate_importance(study)["feature"].head(2)
    x_name, y_name = best[0], best[-1]
    rows = thinned(np.arange(len(study.data.y)), study.data.y, MAX_SCATTER_POINTS, seed=0)
    data = study.data.subset(rows)
    points = make_feature_matrix(data.table, [x_name, y_name])
    figure = _make_figure(height_inches=5)
    axes = figure.subplots()
    for label, colour in enumerate((_GREY, _RED)):
        x, y = points[data.y == label].T
        axes.plot(x, y, ".", markersize=3, alpha=0.6, color=colour, label=data.classes[label])
    axes.set(xlabel=_format_feature_name(x_name), ylabel=_format_feature_name(y_name))
    axes.legend(markerscale=4)
    return figure


def draw_precision_recall(study: Study) -> InlineFigure:
    """Draw each classifier's precision against recall, with a band of one standard deviation."""
    curves = tables.tabulate_precision_recall(study).fill_null(0)
    figure = _make_figure(height_inches=5)
    axes = figure.subplots()
    for (classifier,), curve in curves.group_by("classifier", maintain_order=True):
        recall = curve["recall"].to_numpy()
        precision = curve["precision"].to_numpy()
        deviation = curve["precision_sd"].to_numpy()
        axes.plot(recall, precision, label=classifier)
        axes.fill_between(recall, precision - deviation, precision + deviation, alpha=0.12)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


def draw_fitness(study: Study) -> InlineFigure:
    """Draw the genetic algorithm's best and mean fitness by generation, for each split."""
    figure = _make_figure(height_inches=3.2)
    for axes, selector in zip(figure.subplots(1, 2), (GENETIC, GENETIC_FOR_F1), strict=True):
        runs = study.selections.filter(selector=selector)
        for statistic, colour in (("best", _BLUE), ("mean", _GREY)):
            by_generation = np.array(runs[f"{statistic}_fitness"].to_list()).T
            generations = np.arange(1, len(by_generation) + 1)
            lines = axes.plot(generations, by_generation, color=colour, linewidth=1)
            lines[0].set_label(statistic)  # One entry in the legend serves all the splits.
        axes.set(title=selector, xlabel="Generation", ylabel="Fitness")
        axes.legend()
    return figure


def _make_figure(height_inches: float) -> InlineFigure:
    return InlineFigure(figsize=(9.5, height_inches), dpi=100, layout="constrained")


def _choose_bar_colour(n_splits_kept: int, n_splits: int) -> str:
    if n_splits_kept == n_splits:
        return _BLUE
    return _PALE_BLUE if n_splits_kept > 0 else _GREY


def _label_ticks_with_features(axes: Axes, names: list[str]) -> None:
    labels = [_format_feature_name(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=60, ha="right", rotation_mode="anchor")


def _format_feature_name(name: str) -> str:
    """Shorten a long name, and escape dollar signs, which matplotlib would take for a formula."""
    if len(name) > _MAX_NAME_CHARACTERS:
        name = name[: _MAX_NAME_CHARACTERS - 1] + "…"
    return name.replace("$", r"\$")
