"""Measure the figures in docs/training.md: python scripts/accuracy.py [tables|genetic]"""

import sys

import numpy as np
from joblib import Parallel, delayed
from outside_data import outside
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline

import candsift
from candsift.cores import count_workers
from candsift.labels.labelled import Labelled
from candsift.scoring.metrics import compute_metrics
from candsift.selection import HybridGA, NaiveBayes
from candsift.training.splits import split_70_30

N_SPLITS = 10


def measure_default_training() -> None:
    """Print the F1 of default training on two pulsar tables, over stratified 70/30 splits."""
    for name in ("htru2.csv", "medlat_lyon8.csv"):
        data = _read_labelled_table(name)
        tasks = (delayed(_train_and_test)(data, seed) for seed in range(N_SPLITS))
        f1, sizes = np.transpose(Parallel(count_workers())(tasks))
        print(f"{name}: F1 {f1.mean():.4f} ± {f1.std(ddof=1):.4f}, {sizes.mean():.1f} features")


def measure_genetic_algorithm() -> None:
    """Print its accuracy on three UCI tables. Selection is repeated inside each outer fold."""
    spect = _read_labelled_table("spect.csv", label_column="first")
    soybean = _read_labelled_table("soybean_small.csv")
    ads = np.load(outside("tables/internet_ads.npz"))
    tables = {
        "SPECT": (spect.X, spect.y),
        "soybean": (soybean.X, soybean.y),
        "ads": (ads["X"], ads["y"]),
    }
    for name, (X, y) in tables.items():
        folds = StratifiedKFold(N_SPLITS, shuffle=True, random_state=0)
        pipeline = make_pipeline(HybridGA(), NaiveBayes())
        results = cross_validate(
            pipeline, X, y, cv=folds, return_estimator=True, n_jobs=count_workers()
        )
        size = np.mean([fitted["hybridga"].support_.sum() for fitted in results["estimator"]])
        with_all_features = cross_validate(NaiveBayes(), X, y, cv=folds)["test_score"].mean()
        print(
            f"{name}: {size:.1f} features, accuracy {results['test_score'].mean():.3f} "
            f"± {results['test_score'].std(ddof=1):.3f}; all features {with_all_features:.3f}; "
            f"majority {np.bincount(y).max() / len(y):.3f}"
        )


def _train_and_test(data: Labelled, seed: int) -> tuple[float, int]:
    """Return the F1 on one split's test set, and the number of features that were chosen."""
    train, test = split_70_30(data, seed)
    model = candsift.train(train)
    metrics = compute_metrics(test.y, model.score(test.table), model.threshold)
    return metrics["f1"], len(model.features)


def _read_labelled_table(name: str, label_column: str | None = None) -> Labelled:
    table = candsift.extract(outside(f"tables/{name}"))
    return candsift.attach_labels(table, label_column=label_column)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["tables", "genetic"]
    if "tables" in parts:
        measure_default_training()
    if "genetic" in parts:
        measure_genetic_algorithm()
