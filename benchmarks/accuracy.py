"""Test accuracy on the integer engine:  python benchmarks/accuracy.py uci DATA_DIR [--weight-bits 4] [--hw loihi]

DATA_DIR holds the files: NAME.csv with the label last for `uci`, NAME.npz with its official splits for `series`
and `mnist`, and yinyang_train.csv and yinyang_test.csv for `yinyang`.
"""

import time
from pathlib import Path
from typing import Any

import click
import joblib
import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

import neurosnn
from neurosnn.data import Dataset

SETS = {
    "uci": ["iris", "wbc", "wdbc", "bupa", "ionosphere", "vehicle", "page_blocks"],
    "series": ["BasicMotions", "GunPoint", "ItalyPowerDemand", "JapaneseVowels"],
    "yinyang": ["yinyang"],
    "mnist": ["mnist"],
}


def splits(suite: str, folder: Path, name: str, seeds: int) -> list[tuple[Dataset, Dataset]]:
    if suite == "uci":
        data = neurosnn.read_data(folder / f"{name}.csv")
        halves = StratifiedShuffleSplit(10, test_size=0.5, random_state=0).split(data.labels, data.labels)
        return [(data.take(training), data.take(test)) for training, test in halves]
    if suite == "yinyang":
        return [tuple(neurosnn.read_data(folder / f"yinyang_{part}.csv") for part in ("train", "test"))] * seeds
    data = neurosnn.read_data(folder / f"{name}.npz")
    return [(data, data.test)] * seeds


def fit(training: Dataset, test: Dataset, seed: int, options: dict[str, Any]) -> tuple[float, float]:
    """(accuracy in %, CPU seconds of the fit). No answer counts as wrong."""
    start = time.process_time()
    model = neurosnn.train(training, seed=seed, threads=1, **options)
    elapsed = time.process_time() - start
    return 100 * np.mean(np.array(neurosnn.predict(model, test.samples, 1)) == test.labels), elapsed


@click.command(help=__doc__)
@click.argument("suite", type=click.Choice(list(SETS)))
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, help="One data set of the suite. Repeatable.")
@click.option("--seeds", default=5, help="For sets with an official split.")
@click.option("--hw", default="lut8")
@click.option("--weight-bits", type=int)
@click.option("--spec")
@click.option("--jobs", default=-1)
def main(suite: str, folder: Path, only: tuple[str, ...], seeds: int, jobs: int, **options: Any) -> None:
    means = []
    for name in only or SETS[suite]:
        pairs = enumerate(splits(suite, folder, name, seeds))
        accuracies, seconds = np.transpose(
            joblib.Parallel(jobs)(joblib.delayed(fit)(*pair, seed, options) for seed, pair in pairs)
        )
        means.append(accuracies.mean())
        click.echo(f"{name:<18} {means[-1]:.2f} ± {accuracies.std():.2f}   longest fit {seconds.max():.1f} CPU s")
    click.echo(f"{'mean':<18} {np.mean(means):.2f}")


if __name__ == "__main__":
    main()
