"""Present a study as one HTML report, with its tables as CSV files and its figures as PNG."""

import html
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from candsift import outputs, provenance
from candsift.atomic import replace_atomically
from candsift.experiments import figures, tables
from candsift.experiments.findings import describe_departures, describe_findings
from candsift.experiments.published import MEASURES
from candsift.experiments.study import Study
from candsift.pages.sections import Section, check_report_folder, render_section
from candsift.pages.templates import render_page
from candsift.plots.figures import InlineFigure
from candsift.tables import write_table

_PER_CENT_COLUMNS = (*MEASURES, "accuracy", "majority_rate", "reduction")
_MAX_FEATURES_LISTED = 100
_OUTPUT_FILE_NAMES = re.compile(
    r"((figure|table)\d_\w+|precision_recall|(selector_)?runs|ga_\w+)\.(csv|png)"
)


def check_folder(folder: Path, *, force: bool) -> None:
    """Refuse a folder in which saving a study would replace files that are not a study's."""
    check_report_folder(folder, outputs.STUDY_REPORT, _OUTPUT_FILE_NAMES, force=force)


class StudyReport:
    """A study's findings, tables and figures. A notebook shows it as the whole HTML report."""

    def __init__(self, study: Study, input_name: str) -> None:
        self._study = study
        self._input_name = input_name
        self.findings = describe_findings(study)
        self.departures = describe_departures(study)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table, under the name of its CSV file without the extension."""
        summaries = {each.name: each.table for each in self._sections if each.table is not None}
        return summaries | self._tabulate_runs()

    @property
    def figures(self) -> dict[str, InlineFigure]:
        """Every figure, under the name of its PNG file without the extension."""
        return {each.name: each.figure for each in self._sections if each.figure is not None}

    def save(self, folder: str | Path, *, force: bool = False) -> Path:
        """Write report.html, the tables and the figures to the folder, and return the page's path.

        Files that are not an earlier study's are replaced only with `force`.
        """
        folder = Path(folder)
        check_folder(folder, force=force)
        for name, runs in self._tabulate_runs().items():
            write_table(folder / f"{name}.csv", [runs])
        page = folder / "report.html"
        with replace_atomically(page) as scratch:
            scratch.write_text(self._render_page(folder), encoding="utf-8")
        return page

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        page = html.escape(self._render_page(folder=None))
        return f'<iframe srcdoc="{page}" width="100%" height="700" style="border: 0"></iframe>'

    @cached_property
    def _sections(self) -> list[Section]:
        if self._study.runs.is_empty():
            return _make_genetic_sections(self._study)
        return _make_kfrg_sections(self._study) + _make_genetic_sections(self._study)

    def _tabulate_runs(self) -> dict[str, pl.DataFrame]:
        """Return the tables of single runs, without the lists that a CSV file cannot hold."""
        by_name = {"runs": self._study.runs, "selector_runs": self._study.selections}
        return {
            name: runs.with_columns(pl.col("features").list.join(";")).select(~pl.selectors.list())
            for name, runs in by_name.items()
            if not runs.is_empty()
        }

    def _render_page(self, folder: Path | None) -> str:
        """Return the page's HTML. Given a folder, also write each section's files there."""
        return render_page(
            Path(__file__).with_name("study.html"),
            findings=self.findings,
            record=self._describe_what_was_run(),
            notes=self._study.notes,
            departures=self.departures,
            sections=[render_section(section, _format_cell, folder) for section in self._sections],
        )

    def _describe_what_was_run(self) -> dict[str, Any]:
        data = self._study.data
        counts = zip(np.bincount(data.y), data.classes, strict=True)
        class_sizes = ", ".join(f"{count:,} {name}" for count, name in counts)
        features = ", ".join(data.features[:_MAX_FEATURES_LISTED])
        if len(data.features) > _MAX_FEATURES_LISTED:
            features += ", …"
        kind_of_split = "stratified" if data.groups is None else "grouped"
        return {
            "Input": self._input_name,
            "Labels": f"{class_sizes}, from {data.source}",
            "Features": features,
            "Splits": f"{self._study.repeats}, {kind_of_split}",
            "Seed": self._study.seed,
            "Version": f"candsift {provenance.get_version()}",
        }


def _make_kfrg_sections(study: Study) -> list[Section]:
    return [
        Section(
            "figure2_box_plots",
            "Figure 2. The features by class",
            "This shows all the rows, including the test sets, and is only an illustration.",
            figure=figures.draw_box_plots(study),
        ),
        Section(
            "figure3_relief_scores",
            "Figure 3. K-fold Relief scores",
            "In each split, the greedy step chooses among the features that were kept.",
            tables.tabulate_relief_scores(study),
            figures.draw_relief_bars(study),
        ),
        Section(
            "table3_selected_features",
            "Table 3. The features that KFRG chose",
            "Beside each feature is the number of splits in which it was chosen.",
            tables.tabulate_selected_features(study),
        ),
        Section(
            "table4_ablation",
            "Table 4. Relief, K-fold Relief (KFR) and KFRG",
            table=tables.tabulate_ablation(study),
        ),
        Section(
            "figure4_ablation",
            "Figure 4. Relief, KFR and KFRG, averaged over the classifiers",
            figure=figures.draw_ablation(study),
        ),
        Section(
            "table5_feature_sets",
            "Table 5. Sets of features",
            table=tables.tabulate_by_feature_set(study),
        ),
        Section(
            "table6_balancing",
            "Table 6. Oversampling against KFRG",
            "Values are averaged over the classifiers. Oversampling alone uses all the features.",
            tables.tabulate_balancing(study),
        ),
        Section(
            "table7_importance",
            "Table 7. How often KFRG chose each feature",
            "There is one run for each classifier and split.",
            tables.tabulate_importance(study),
        ),
        Section(
            "figure5_best_pair",
            "Figure 5. The two features chosen most often",
            f"This shows up to {figures.MAX_SCATTER_POINTS:,} rows, and is only an illustration.",
            figure=figures.draw_best_pair(study),
        ),
        Section(
            "precision_recall",
            "Precision against recall, on KFRG's features",
            table=tables.tabulate_precision_recall(study),
            figure=figures.draw_precision_recall(study),
        ),
    ]


def _make_genetic_sections(study: Study) -> list[Section]:
    return [
        Section(
            "ga_comparison",
            "The hybrid genetic algorithm compared with Relief and CFS",
            "Naive Bayes is fitted on each selector's features. reduction is the percentage of the "
            "features that was dropped, and majority_rate is the accuracy of always predicting the "
            "commonest class. On their four tables, none of which is of pulsars, Koul and Chhikara "
            "report reductions of 86% to 99.7% for the algorithm, and 53% to 98.4% for Relief.",
            tables.compare_selectors(study),
        ),
        Section(
            "ga_fitness",
            "Fitness by generation",
            "There is one line for each split.",
            figure=figures.draw_fitness(study),
        ),
    ]


def _format_cell(row: dict[str, Any], column: str) -> str:
    """Return text such as "96.1 ± 0.4 [97.3]": the mean, its deviation, and the paper's value."""
    templates = {column: "{}", f"{column}_sd": " ± {}", f"{column}_paper": " [{}]"}
    return "".join(
        template.format(_format_value(row[name], column))
        for name, template in templates.items()
        if row.get(name) is not None
    )


def _format_value(value: Any, column: str) -> str:
    if not isinstance(value, float):
        return str(value)
    if column in _PER_CENT_COLUMNS:
        value *= 100
    # False-positive rates are a few hundredths of a per cent.
    return f"{value:.3f}" if column == "fpr" else f"{value:.1f}"
