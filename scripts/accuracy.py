"""The figures in docs/training.md: python scripts/accuracy.py [tables|genetic]"""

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


def tables() -> None:
    """Default training, over ten stratified 70/30 splits."""

    def f1_of(data: Labelled, seed: int) -> tuple[float, int]:
        train, test = split_70_30(data, seed)
        model = candsift.train(train)
        return compute_metrics(test.y, model.score(test.table), model.threshold)["f1"], len(
            model.features
        )

    for name in ("htru2.csv", "medlat_lyon8.csv"):
        data = _labelled(name)
        f1, sizes = np.transpose(
            Parallel(count_workers())(delayed(f1_of)(data, seed) for seed in range(10))
        )
        print(f"{name}: F1 {f1.mean():.4f} ± {f1.std(ddof=1):.4f}, {sizes.mean():.1f} features")


def genetic() -> None:
    """Selection is repeated inside each of ten outer folds."""
    spect, soybean = _labelled("spect.csv", "first"), _labelled("soybean_small.csv")
    ads = np.load(outside("tables/internet_ads.npz"))
    sets = {
        "SPECT": (spect.X, spect.y),
        "soybean": (soybean.X, soybean.y),
        "ads": (ads["X"], ads["y"]),
    }
    for name, (X, y) in sets.items():
        folds = StratifiedKFold(10, shuffle=True, random_state=0)
        pipeline = make_pipeline(HybridGA(), NaiveBayes())
        results = cross_validate(
            pipeline, X, y, cv=folds, return_estimator=True, n_jobs=count_workers()
        )
        size = np.mean([each[0].support_.sum() for each in results["estimator"]])
        plain = cross_validate(NaiveBayes(), X, y, cv=folds)["test_score"].mean()
        print(
            f"{name}: {size:.1f} features, accuracy {results['test_score'].mean():.3f} "
            f"± {results['test_score'].std(ddof=1):.3f}; all features {plain:.3f}; "
            f"majority {np.bincount(y).max() / len(y):.3f}"
        )


def _labelled(name: str, column: str | None = None) -> Labelled:
    return candsift.attach_labels(candsift.extract(outside(f"tables/{name}")), label_column=column)


if __name__ == "__main__":
    for part in (tables, genetic):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
