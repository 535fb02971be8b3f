"""The defaults on generated data that is wide, has many classes or is long:  python benchmarks/scale.py"""

import logging

import click
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurosnn
from neurosnn.data import Dataset, Sequences, as_samples

Generated = tuple[NDArray[np.float64], NDArray[np.int64], int]
"""(values, labels, how many of the first rows are for training)."""


def _clouds(rng: np.random.Generator, rows: int, columns: int, classes: int, spread: float) -> Generated:
    labels = np.arange(rows + 1000) % classes
    return rng.normal(size=(len(labels), columns)) + spread * rng.normal(size=(classes, columns))[labels], labels, rows


def _waves(rng: np.random.Generator) -> Generated:
    labels, time = np.arange(100) % 2, np.arange(10_000)
    phases = 2 * np.pi * time / (300 + 150 * labels[:, None]) + rng.uniform(0, 7, (100, 1))
    return (np.sin(phases) + rng.normal(0, 0.5, phases.shape))[:, :, None], labels, 50


CASES = {
    "3,000 weak columns": lambda rng: _clouds(rng, 600, 3000, 2, 0.048),
    "100 classes": lambda rng: _clouds(rng, 3000, 40, 100, 0.85),
    "10,000 frames": _waves,
}


def measure(values: NDArray[np.float64], labels: NDArray[np.int64], rows: int, seed: int) -> tuple[float, float, int]:
    """(our accuracy, that of logistic regression, overflows)."""
    data = Dataset(as_samples(values) if values.ndim == 2 else Sequences(values, ("x",)), labels.astype(str))
    model = neurosnn.train(data.take(np.arange(rows)), seed=seed, threads=1)
    found = neurosnn.compare(model, data.take(np.arange(rows, len(data))), brian2_samples=0, threads=1).summary()
    flat = values.reshape(len(values), -1)
    plain = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)).fit(flat[:rows], labels[:rows])
    return found["accuracy"]["fixed"], plain.score(flat[rows:], labels[rows:]), found["overflows"]


@click.command(help=__doc__)
@click.option("--seeds", default=3)
def main(seeds: int) -> None:
    logging.disable()
    for name, generate in CASES.items():
        found = [measure(*generate(np.random.default_rng([seed, 99])), seed) for seed in range(seeds)]
        ours, plain, overflows = np.mean(found, axis=0)
        click.echo(f"{name:<20} {ours:.1%}, logistic regression {plain:.1%}, {overflows:g} overflows")


if __name__ == "__main__":
    main()
