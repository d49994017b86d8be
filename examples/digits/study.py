"""Writes runs/<arm>/seed<N>.json: five seeds for each of three arms."""

from pathlib import Path

from train import save, train

ARMS = {
    "baseline": ("small_forest", range(1, 6)),
    "reseeded": ("small_forest", range(6, 11)),
    "large_forest": ("large_forest", range(1, 6)),
}


def main() -> None:
    runs = Path(__file__).parent / "runs"
    for arm, (model, seeds) in ARMS.items():
        for seed in seeds:
            save(train(model, seed, "validation"), runs / arm / f"seed{seed}.json")


if __name__ == "__main__":
    main()
