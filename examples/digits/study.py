"""Writes the runs of both rounds, with five seeds an arm."""

import csv
from pathlib import Path

from train import MODELS, save, train

RUNS = Path(__file__).parent / "runs"
# Round one has a file for each run. Each folder has a model, a split and seeds.
FOLDERS = {
    "baseline": ("small_forest", "validation", range(1, 6)),
    "reseeded": ("small_forest", "validation", range(6, 11)),
    "large_forest": ("large_forest", "validation", range(1, 6)),
    "baseline/holdout": ("small_forest", "holdout", range(11, 16)),
    "large_forest/holdout": ("large_forest", "holdout", range(11, 16)),
}
METRICS = ["accuracy", "worst_class_recall", "train_accuracy"]


def round_one() -> None:
    for folder, (model, split, seeds) in FOLDERS.items():
        for seed in seeds:
            save(train(model, seed, split), RUNS / folder / f"seed{seed}.json")


def round_two() -> None:
    """One table, with a row for each run."""
    with (RUNS / "shape.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["model", "trees", "depth", "seed", *METRICS])
        for model in ["huge_forest", "shallow_forest"]:
            trees, depth = MODELS[model]
            for seed in range(1, 6):
                scores = train(model, seed, "validation")
                values = [scores[name] for name in METRICS]
                table.writerow([model, trees, depth or "unlimited", seed, *values])


if __name__ == "__main__":
    round_one()
    round_two()
