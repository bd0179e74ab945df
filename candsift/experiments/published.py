"""The results for HTRU Medlat in Lin and Li (arXiv:2312.16366), shown beside a study's own."""

import polars as pl

MEASURES = ("recall", "precision", "f1", "fpr")
MEAN = "mean"
"""What the classifier column holds in a row that is averaged over the classifiers."""
_CLASSIFIERS = ("dt", "lr", "svm", "adaboost", "gbdt", "xgboost", "rf", MEAN)

# Table 3: the features that KFRG chose for each classifier.
SELECTED = {
    "dt": "M5 L4 T5",
    "lr": "M2 M5 L4 L5 L6 T1 T5 T6",
    "svm": "M2 M3 M5 L4 T5",
    "adaboost": "M2 M3 M5 L4 L3",
    "gbdt": "M3 M5 L3 L4 T1",
    "xgboost": "M5 M6 L4 T1 T5",
    "rf": "M2 M3 M5 L4 T1",
}
# Table 7: how often each was chosen. It counts out of 8, although Table 3 has seven classifiers.
CHOSEN_OUT_OF_8 = {"L4": 8, "M5": 7, "M3": 5, "M2": 4, "T1": 4, "T5": 4, "M6": 2, "L3": 1, "T6": 1}

# Tables 4 and 5, in per cent. There is a line for each of MEASURES, in the order of _CLASSIFIERS.
_BY_CLASSIFIER = {
    "Relief": (
        (97.3, 86.3, 90.0, 98.3, 97.0, 98.0, 97.3, 94.8),
        (94.7, 93.0, 99.3, 96.7, 99.0, 98.3, 97.3, 96.9),
        (96.0, 89.7, 94.3, 97.3, 98.3, 98.1, 97.3, 95.8),
        (0.05, 0.08, 0.02, 0.03, 0.02, 0.03, 0.04, 0.039),
    ),
    "KFR": (
        (96.7, 93.0, 92.3, 98.0, 97.7, 98.3, 96.7, 96.1),
        (97.3, 96.7, 98.7, 97.7, 99.0, 98.7, 99.7, 98.2),
        (97.0, 94.7, 95.3, 97.7, 98.3, 98.3, 98.0, 97.0),
        (0.05, 0.04, 0.02, 0.03, 0.02, 0.02, 0.02, 0.03),
    ),
    "KFRG": (
        (96.4, 96.0, 96.4, 98.3, 97.8, 97.8, 97.5, 97.2),
        (98.0, 95.8, 98.0, 97.5, 98.9, 98.9, 98.6, 98.0),
        (97.2, 95.9, 97.2, 97.9, 98.3, 98.3, 98.0, 97.5),
        (0.03, 0.06, 0.03, 0.03, 0.02, 0.02, 0.02, 0.03),
    ),
    "M1-M6": (
        (89.7, 85.0, 92.7, 86.0, 92.4, 89.4, 88.4, 89.1),
        (95.4, 90.1, 93.6, 94.9, 93.9, 94.7, 96.0, 94.1),
        (92.5, 87.6, 93.1, 90.2, 93.1, 92.0, 92.0, 91.5),
        (0.06, 0.12, 0.08, 0.06, 0.08, 0.07, 0.05, 0.074),
    ),
    "L1-L8": (
        (84.1, 82.1, 75.4, 84.4, 89.0, 85.0, 81.4, 83.1),
        (93.7, 90.5, 96.6, 91.7, 94.7, 96.2, 95.3, 94.1),
        (88.6, 86.1, 84.7, 87.9, 91.8, 90.3, 87.8, 88.2),
        (0.08, 0.12, 0.04, 0.10, 0.07, 0.04, 0.05, 0.071),
    ),
}
# Table 6, in per cent. These are MEASURES, averaged over the classifiers.
_MEANS = {
    "random": (92.2, 90.8, 91.5, 0.11),
    "smote": (97.3, 88.3, 92.6, 0.15),
    "borderline-smote": (97.0, 89.0, 92.8, 0.14),
    "adasyn": (97.2, 91.8, 94.4, 0.10),
    "KFRG-SMOTE": (97.8, 97.3, 97.5, 0.04),
}


def tabulate_published_measures() -> pl.DataFrame:
    """Return a row for each classifier and method, with fractions in columns such as `f1_paper`."""
    rows: list[tuple[object, ...]] = [(MEAN, method, *values) for method, values in _MEANS.items()]
    for method, measures in _BY_CLASSIFIER.items():
        rows += [
            (classifier, method, *values)
            for classifier, *values in zip(_CLASSIFIERS, *measures, strict=True)
        ]
    columns = [f"{name}_paper" for name in MEASURES]
    table = pl.DataFrame(rows, ["classifier", "method", *columns], orient="row")
    return table.with_columns((pl.col(columns) / 100).round(5))
