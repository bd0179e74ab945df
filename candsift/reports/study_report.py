"""Write a study as one HTML report, with its tables as CSV files and its figures as PNG."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from candsift.learning.classifiers import PAPER_CLASSIFIERS
from candsift.learning.study import Study, study_rows
from candsift.reports import own_files
from candsift.reports import study_figures as figures
from candsift.reports import study_tables as tables
from candsift.reports.pages import write_page
from candsift.reports.sections import Section, check_report_folder, written
from candsift.tables import write_table

_PER_CENT = (*tables.MEASURES, "accuracy", "majority_rate", "reduction")
_FILE_NAMES = re.compile(
    r"((figure|table)\d_\w+|precision_recall|(selector_)?runs|ga_\w+)\.(csv|png)"
)


def check_folder(folder: Path, *, force: bool) -> None:
    check_report_folder(folder, own_files.STUDY_REPORT, _FILE_NAMES, force=force)


def write_study(study: Study, folder: Path) -> Path:
    """Returns the report's path."""
    counts = np.bincount(study.data.y)
    classes = ", ".join(f"{n:,} {name}" for n, name in zip(counts, study.data.classes, strict=True))
    sections = _kfrg_sections(study) if len(study.runs) else []
    write_page(
        folder / "report.html",
        "study.html",
        summary=f"{classes}; {len(study.data.features):,} features.",
        repeats=study.repeats,
        kind_of_split="stratified" if study.data.groups is None else "grouped",
        notes=study.notes + _thinning_notes(study),
        sections=[
            written(folder, section, _cell) for section in sections + _genetic_sections(study)
        ],
    )
    for name, runs in (("runs", study.runs), ("selector_runs", study.selections)):
        if len(runs):
            runs = runs.with_columns(pl.col("features").list.join(";"))
            write_table(folder / f"{name}.csv", [runs.select(~pl.selectors.list())])
    return folder / "report.html"


def _kfrg_sections(study: Study) -> list[Section]:
    return [
        ("figure2_box_plots", "Figure 2. The features by class",
         "All rows, for illustration only.", None, figures.box_plots(study)),
        ("figure3_relief_scores", "Figure 3. K-fold Relief scores",
         "Blue features pass the filter.", tables.relief_scores(study), figures.relief_bars(study)),
        ("table3_selected_features", "Table 3. The features that KFRG chose",
         "With the number of splits that chose each.", tables.selected_features(study), None),
        ("table4_ablation", "Table 4. Relief, K-fold Relief (KFR) and KFRG",
         "", tables.by_classifier(study, tables.ABLATION), None),
        ("figure4_ablation", "Figure 4. The same, averaged over classifiers",
         "", None, figures.ablation(study)),
        ("table5_feature_sets", "Table 5. Sets of features",
         "M1-M6 and L1-L8 appear where the input has them.",
         tables.by_classifier(study, tables.FEATURE_SETS), None),
        ("table6_balancing", "Table 6. Oversampling against KFRG",
         "Averaged over classifiers. Oversampling alone uses all features.",
         tables.balancing(study), None),
        ("table7_importance", "Table 7. How often KFRG chose each feature",
         "Over all classifiers and splits.", tables.importance(study), None),
        ("figure5_best_pair", "Figure 5. The two features chosen most often",
         "Up to 20,000 rows, for illustration only.", None, figures.best_pair(study)),
        ("precision_recall", "Precision against recall, on KFRG's features",
         "", figures.precision_recall_table(study), figures.precision_recall_curves(study)),
    ]  # fmt: skip


def _genetic_sections(study: Study) -> list[Section]:
    return [
        ("ga_comparison", "The hybrid genetic algorithm against its filters",
         "Naive Bayes on each selector's features. majority_rate is the accuracy of always "
         "naming the commonest class.", tables.selector_comparison(study), None),
        ("ga_fitness", "Fitness by generation", "A line for each split.",
         None, figures.fitness(study)),
    ]  # fmt: skip


def _thinning_notes(study: Study) -> list[str]:
    limits = [
        f"{name} on {study_rows(name):,}"
        for name in PAPER_CLASSIFIERS
        if len(study.runs) and study_rows(name) < 0.7 * len(study.data.y)
    ]
    if not limits:
        return []
    return [f"To save time, the larger class was thinned for fitting: {', '.join(limits)} rows."]


def _cell(row: dict[str, Any], name: str) -> str:
    if f"{name}_sd" not in row:
        return str(row[name])
    scale, places = (100 if name in _PER_CENT else 1), (3 if name == "fpr" else 1)
    values = (value for value in (row[name], row[f"{name}_sd"]) if value is not None)
    return " ± ".join(f"{scale * value:.{places}f}" for value in values)
