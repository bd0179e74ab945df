"""A study as one HTML report, with its tables as CSV files and its figures as PNG."""

import html
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from candsift import outputs, provenance
from candsift.atomic import replace_atomically
from candsift.experiments import figures as figures
from candsift.experiments import tables as tables
from candsift.experiments.findings import describe_departures, describe_findings
from candsift.experiments.published import MEASURES
from candsift.experiments.study import Study
from candsift.pages.sections import Section, check_report_folder, render_section
from candsift.pages.templates import render_page
from candsift.plots.figures import InlineFigure
from candsift.tables import write_table

_PER_CENT = (*MEASURES, "accuracy", "majority_rate", "reduction")
_FILE_NAMES = re.compile(
    r"((figure|table)\d_\w+|precision_recall|(selector_)?runs|ga_\w+)\.(csv|png)"
)


def check_folder(folder: Path, *, force: bool) -> None:
    check_report_folder(folder, outputs.STUDY_REPORT, _FILE_NAMES, force=force)


class StudyReport:
    """A notebook shows the whole report. `tables` and `figures` go by the names of their files."""

    def __init__(self, study: Study, input_name: str) -> None:
        self._study, self._input_name = study, input_name
        self.findings, self.departures = describe_findings(study), describe_departures(study)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        own = {each.name: each.table for each in self._sections if each.table is not None}
        return own | self._every_run()

    @property
    def figures(self) -> dict[str, InlineFigure]:
        return {each.name: each.figure for each in self._sections if each.figure is not None}

    def save(self, folder: str | Path, *, force: bool = False) -> Path:
        """Returns the report's path. Only `force` lets it replace files that are not a study's."""
        check_folder(folder := Path(folder), force=force)
        for name, runs in self._every_run().items():
            write_table(folder / f"{name}.csv", [runs])
        with replace_atomically(folder / "report.html") as scratch:
            scratch.write_text(self._page(folder), encoding="utf-8")
        return folder / "report.html"

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        page = html.escape(self._page(None))
        return f'<iframe srcdoc="{page}" width="100%" height="700" style="border: 0"></iframe>'

    @cached_property
    def _sections(self) -> list[Section]:
        kfrg = _kfrg_sections(self._study) if len(self._study.runs) else []
        return kfrg + _genetic_sections(self._study)

    def _every_run(self) -> dict[str, pl.DataFrame]:
        return {
            name: runs.with_columns(pl.col("features").list.join(";")).select(~pl.selectors.list())
            for name, runs in (
                ("runs", self._study.runs),
                ("selector_runs", self._study.selections),
            )
            if len(runs)
        }

    def _page(self, folder: Path | None) -> str:
        study, data = self._study, self._study.data
        counts = zip(np.bincount(data.y), data.classes, strict=True)
        return render_page(
            Path(__file__).with_name("study.html"),
            findings=self.findings,
            record={
                "Input": self._input_name,
                "Labels": f"{', '.join(f'{n:,} {name}' for n, name in counts)}, from {data.source}",
                "Features": ", ".join(data.features[:100]) + ", …" * (len(data.features) > 100),
                "Splits": f"{study.repeats}, {'stratified' if data.groups is None else 'grouped'}",
                "Seed": study.seed,
                "Version": f"candsift {provenance.get_version()}",
            },
            notes=study.notes,
            departures=self.departures,
            sections=[render_section(section, _cell, folder) for section in self._sections],
        )


def _kfrg_sections(study: Study) -> list[Section]:
    return [
        Section(
            "figure2_box_plots",
            "Figure 2. The features by class",
            "All rows, for illustration only.",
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
            "With the number of splits that chose each.",
            tables.tabulate_selected_features(study),
        ),
        Section(
            "table4_ablation",
            "Table 4. Relief, K-fold Relief (KFR) and KFRG",
            table=tables.tabulate_ablation(study),
        ),
        Section(
            "figure4_ablation",
            "Figure 4. The same, averaged over classifiers",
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
            "Averaged over classifiers. Oversampling alone uses all the features.",
            tables.tabulate_balancing(study),
        ),
        Section(
            "table7_importance",
            "Table 7. How often KFRG chose each feature",
            "Over all classifiers and splits.",
            tables.tabulate_importance(study),
        ),
        Section(
            "figure5_best_pair",
            "Figure 5. The two features chosen most often",
            "Up to 20,000 rows, for illustration only.",
            figure=figures.draw_best_pair(study),
        ),
        Section(
            "precision_recall",
            "Precision against recall, on KFRG's features",
            table=figures.tabulate_precision_recall(study),
            figure=figures.draw_precision_recall(study),
        ),
    ]


def _genetic_sections(study: Study) -> list[Section]:
    return [
        Section(
            "ga_comparison",
            "The hybrid genetic algorithm against its filters",
            "Naive Bayes on each selector's features. majority_rate is the accuracy of always "
            "naming the commonest class. On their four tables, none of pulsars, Koul and Chhikara "
            "report reductions of 86% to 99.7% for the algorithm, and 53% to 98.4% for Relief.",
            tables.compare_selectors(study),
        ),
        Section(
            "ga_fitness",
            "Fitness by generation",
            "A line for each split.",
            figure=figures.draw_fitness(study),
        ),
    ]


def _cell(row: dict[str, Any], name: str) -> str:
    """Such as 96.1 ± 0.4 [97.3], the last being the paper's."""

    def text(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value * (100 if name in _PER_CENT else 1):.{3 if name == 'fpr' else 1}f}"

    forms = {name: "{}", f"{name}_sd": " ± {}", f"{name}_paper": " [{}]"}
    return "".join(
        form.format(text(row[key])) for key, form in forms.items() if row.get(key) is not None
    )
