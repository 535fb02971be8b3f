"""Fit the prices from which `build` works out flash and instructions:  python benchmarks/prices.py [--write]

It measures models with random shapes and settings on a Cortex-M3, and gives the errors on models left out of the fit.
"""

import json
import logging
from collections.abc import Callable
from typing import Any

import click
import joblib
import numpy as np
import pandas as pd
from cortex_m3 import measure_model
from numpy.typing import NDArray
from scipy.optimize import nnls

import neurosnn
from neurosnn import Model, NeurosnnError, SpikeTimes
from neurosnn.data import Dataset, Images, Samples, Sequences, Sounds, Stream, as_samples
from neurosnn.export.c import cost
from neurosnn.export.c.layout import Layout
from neurosnn.export.traffic import Traffic

ROWS = 24
GENERAL = ("lif8",) * 5 + ("lif16",)


def endless_data(rng: np.random.Generator) -> Dataset:
    classes = rng.choice([2, 3, 8])
    if rng.random() < 0.6:
        values = rng.normal(size=(3200, rng.choice([1, 3, 9]))).cumsum(axis=0) % 40
        stream = Stream(values, tuple("abcdefghi"[: values.shape[1]]), np.arange(3200) == 0, np.arange(3200) / 50, True)
        return Dataset(stream, (np.arange(3200) // 200 % classes).astype(str), window_s=rng.choice([0.4, 1.6]))
    rate_hz, moments = rng.choice([8000, 16000]), np.linspace(0, 1, 4000)
    tones = np.sin(rng.uniform(500, 10000, (ROWS, 3, 1)) * moments ** rng.uniform(1, 1.2, (ROWS, 3, 1))).sum(axis=1)
    clips = (4000 * tones * np.sin(np.pi * moments)).astype(np.int16)
    return Dataset(Sounds(tuple(clips), (int(rate_hz),) * ROWS), (np.arange(ROWS) % classes).astype(str))


def random_data(rng: np.random.Generator) -> Dataset:
    if rng.random() < 0.2:
        return endless_data(rng)
    labels, kind = (
        (np.arange(ROWS) % rng.choice([2, 3, 8])).astype(str),
        rng.choice(["table", "table", "series", "images", "spikes"]),
    )
    if kind == "table":
        return Dataset(as_samples(rng.normal(size=(ROWS, rng.choice([2, 4, 12, 30])))), labels)
    if kind == "series":
        values = rng.normal(size=(ROWS, rng.choice([20, 60]), rng.choice([1, 3, 6]))).cumsum(axis=1)
        return Dataset(Sequences(values, tuple("abcdef"[: values.shape[2]])), labels)
    if kind == "images":
        return Dataset(Images(rng.random((ROWS, 8, 8)) ** 4), labels)
    count, inputs = ROWS * rng.choice([20, 300]), rng.choice([12, 100])
    return Dataset(
        SpikeTimes(np.arange(count) % ROWS, rng.integers(inputs, size=count), rng.uniform(0, 50, count)), labels
    )


def general_spec(data: Dataset, pick: Callable[..., Any]) -> dict[str, Any]:
    """With what only lif8 and lif16 run."""
    neuron = pick({}, {}, {"kernel": "if"}, {"on_spike": "reset"}, {"on_spike": "subtract-late"}, {"kernel": "alpha"})
    neuron = neuron | pick({}, {}, {}, {"absolute_refractory_ms": 3})
    layers = [{"size": pick(8, 16, 20, 38, 64), "recurrent": pick(True, False)} for _ in range(pick(1, 1, 2))]
    if isinstance(data.samples, Images):
        window = {"channels": pick(2, 8, 16), "size": pick(2, 3, 5), "stride": pick(1, 2), "padding": pick(0, 1)}
        second = {"convolution": {"channels": pick(4, 8), "size": 3, "padding": 1}}
        layers = [{"convolution": window}, *pick([], [second], [second | {"pooling": 2}], [layers[0] | {"pooling": 2}])]
    training = pick({}, {"learn_bias": True}, {"learn_bias": True, "learn_time_constants": True})
    readout = {"kind": pick("peak", "peak", "count")}
    return {"neuron": neuron, "layers": [*layers, {}], "training": training, "readout": readout}


def random_model(seed: int) -> tuple[Model, Dataset]:
    rng = np.random.default_rng(seed)

    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    while True:
        data, hw = random_data(rng), pick(*["lut8"] * 7, "lut16", "lut16", "loihi", "xylo-imu", "lava-atrlif", *GENERAL)
        neuron = pick(
            *[{}] * 6,
            {"kernel": "alpha"},
            {"kernel": "triangle"},
            {"on_spike": "replace"},
            {"on_spike": "stop"},
            {"absolute_refractory_ms": 3},
        )
        if hw == "lut16" and pick(True, False):
            neuron = neuron | {"kernel": "alpha"}
        spec = {
            "neuron": neuron if hw.startswith("lut") else {},
            "layers": [{"size": pick(8, 16, 20, 32, 48, 100)} for _ in range(pick(1, 1, 1, 2))] + [{}],
            "readout": {"kind": pick(*["peak"] * 12, "count", "first-spike", "template", "correlation")},
        }
        if hw in GENERAL:
            data = pick(data, data, Dataset(Images(rng.random((ROWS, 12, 12)) ** 4), (np.arange(ROWS) % 3).astype(str)))
            spec = general_spec(data, pick)
        try:
            profile = neurosnn.load_profile(hw, weight_bits=pick(*[None] * (9 if hw.endswith("16") else 3), 4, 2, 6))
            if hw.startswith("lut"):
                profile = profile.replace(state_bits=profile.state_bits - pick(0, 0, 0, 0, 12))
            return neurosnn.train(data, spec=spec, hw=profile, epochs=pick(2, 12), seed=seed, threads=1), data
        except NeurosnnError:
            # This profile cannot hold this network.
            continue


def some_samples(data: Dataset) -> Samples:
    return data.samples if isinstance(data.samples, Stream) else data.take(np.arange(6)).samples


def observe(seed: int) -> dict[str, Any]:
    logging.disable()
    model, data = random_model(seed)
    samples, layout = some_samples(data), Layout(model)
    measured = measure_model(model, samples)
    traffic = Traffic.of(model, samples)
    pieces = {name: count / traffic.inferences for name, count in cost.instruction_pieces(layout, traffic).items()}
    return {
        "instructions": (pieces, measured.instructions, 0),
        "code_bytes": (cost.code_pieces(layout), measured.flash_bytes, cost.data_bytes(layout)),
        "ram_error": layout.state_bytes / measured.ram_bytes - 1,
    }


def fitted_prices(
    counts: NDArray[np.float64], totals: NDArray[np.float64], known: NDArray[np.float64]
) -> NDArray[np.float64]:
    """By least squares of the relative error, with no price below zero."""
    return nnls(counts / totals[:, None], 1 - known / totals, maxiter=10_000)[0]


@click.command(help=__doc__)
@click.option("--models", default=600)
@click.option("--write", is_flag=True, help="Replace the package's prices.")
def main(models: int, write: bool) -> None:
    observed, prices = joblib.Parallel(-1)(map(joblib.delayed(observe), range(models))), {}
    click.echo(f"RAM: worst error {max(abs(one['ram_error']) for one in observed):.1%}")
    for what in ("code_bytes", "instructions"):
        pieces, totals, known = zip(*(one[what] for one in observed), strict=True)
        table = pd.DataFrame(list(pieces)).astype(float).fillna(0).sort_index(axis=1)
        arrays = table.to_numpy(), np.array(totals, float), np.array(known, float)
        prices[what] = dict(zip(table.columns, fitted_prices(*arrays).round(2).tolist(), strict=True))
        errors = []
        for index in range(models):
            without = fitted_prices(*(np.delete(array, index, axis=0) for array in arrays))
            errors.append(abs((arrays[0][index] @ without + known[index]) / totals[index] - 1))
        median, most, worst = np.quantile(errors, [0.5, 0.95, 1])
        click.echo(
            f"{what}: median error {median:.1%}, 95% within {most:.1%}, worst {worst:.1%} (model {np.argmax(errors)})"
        )
    if write:
        cost.PRICES_FILE.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
