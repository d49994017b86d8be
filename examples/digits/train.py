"""Trains one classifier on scikit-learn's bundled digits, and writes its metrics."""

# scikit-learn ships no type hints.
# mypy: disable-error-code="import-untyped, import-not-found"

import argparse
import json
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, recall_score
from sklearn.model_selection import train_test_split

# The number of trees, and their greatest depth.
MODELS: dict[str, tuple[int, int | None]] = {
    "single_tree": (1, None),
    "small_forest": (5, None),
    "large_forest": (100, None),
    "huge_forest": (300, None),
    "shallow_forest": (100, 4),
}
# The splits are the same for every run; only the model's seed varies.
SPLIT_SEED = 0


def train(model: str, seed: int, split: str) -> dict[str, object]:
    """Fits on 60% of the images, and scores on one of two other fifths."""
    images, labels = load_digits(return_X_y=True)
    fit_images, other_images, fit_labels, other_labels = train_test_split(
        images, labels, train_size=0.6, stratify=labels, random_state=SPLIT_SEED
    )
    parts = train_test_split(
        other_images,
        other_labels,
        train_size=0.5,
        stratify=other_labels,
        random_state=SPLIT_SEED,
    )
    test_images, truth = parts[0::2] if split == "validation" else parts[1::2]

    trees, depth = MODELS[model]
    forest = RandomForestClassifier(trees, max_depth=depth, random_state=seed)
    predicted = forest.fit(fit_images, fit_labels).predict(test_images)
    return {
        "model": model,
        "seed": seed,
        "split": split,
        "status": "finished",
        "accuracy": float(accuracy_score(truth, predicted)),
        "worst_class_recall": float(min(recall_score(truth, predicted, average=None))),
        "train_accuracy": float(forest.score(fit_images, fit_labels)),
    }


def save(metrics: dict[str, object], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument(
        "--split", choices=["validation", "holdout"], default="validation"
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="folder for metrics.json and DONE"
    )
    args = parser.parse_args()

    done = args.out / "DONE"
    done.unlink(missing_ok=True)
    save(train(args.model, args.seed, args.split), args.out / "metrics.json")
    # Written last, so that whoever sees it finds the metrics whole.
    done.touch()


if __name__ == "__main__":
    main()
