"""Baagyere et al., section IV. No input depends on a label here; see `leak` for what happens when one does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.spec import Spec
from neurosnn.data import Dataset
from neurosnn.encoding.readouts import NO_ANSWER, UNIT_BITS, dealt_trains_ms
from neurosnn.experiments.datasets import TITLES, class_names, commonest_percent, halves
from neurosnn.experiments.protocol import Output, Protocol, bars, mean, method_options, spread
from neurosnn.model.batches import input_spikes
from neurosnn.model.inference import simulate
from neurosnn.model.inputs import class_numbers
from neurosnn.model.model import Model
from neurosnn.report import plots
from neurosnn.support.trials import Result
from neurosnn.training.fit import train

BINARY, MULTICLASS = ("wdbc", "pima", "bupa", "ionosphere"), ("iris", "vehicle", "page_blocks")
TRIALS = 40
EPOCHS = {"least-squares": 20, "least-squares-published": 100}
_SPIKES = (1, 2, 3, 4, 5)
# Test accuracy by desired spikes per class, where the text or a table gives it.
_PAPER = {
    "wdbc": {1: 95.10, 2: 98.55, 3: 99.59, 4: 99.91, 5: 99.98},
    "pima": {1: 98.64, 3: 98.93, 5: 100.0},
    "bupa": {1: 97.61, 3: 98.77, 5: 100.0},
    "ionosphere": {3: 97.45, 4: 99.05, 5: 95.24},
    "iris": {3: 98.47, 5: 94.53},
    "vehicle": {2: 97.98, 5: 77.88},
    "page_blocks": {2: 99.50, 4: 83.20},
}
_PAPER_LOWEST_MEDIAN_C = {("vehicle", 5): 0.5139}


def scores(model: Model, data: Dataset) -> tuple[float, float, NDArray[np.float64], NDArray[np.intp]]:
    """(strict %, forced %, each row's C with its own class's train, the class numbers).

    Strict counts a reject as wrong. Forced gives it the class with the highest mean potential at its desired times.
    """
    assert data.labels is not None
    readout, inputs, parts = model.require_readout(), input_spikes(model, data.samples), []
    for chunk in inputs.split(1 + len(inputs) // 256):
        run = simulate(model, chunk, "float", potentials=True, threads=1)
        assert run.potentials is not None
        drive = np.stack(
            [run.potentials[-1][:, list(train), j].mean(axis=1) for j, train in enumerate(readout.desired_trains)],
            axis=1,
        )
        parts.append((readout.scores(run.output, None), drive.argmax(axis=1)))
    levels, fallback = map(np.concatenate, zip(*parts, strict=True))
    labels, answers = class_numbers(data.labels, readout.classes), readout.decide(levels)
    forced = np.where(answers == NO_ANSWER, fallback, answers)
    own = levels[np.arange(len(labels)), labels] / (1 << UNIT_BITS)
    return 100 * float(np.mean(answers == labels)), 100 * float(np.mean(forced == labels)), own, labels


def _undoing_the_draw(data: Dataset, training: Dataset) -> dict[str, float]:
    """The paper trains on about as many rows of each class. These weights give each its share of the data back."""
    assert data.labels is not None and training.labels is not None
    names, counts = np.unique(data.labels, return_counts=True)
    return {
        str(name): float(count / (training.labels == name).sum()) for name, count in zip(names, counts, strict=True)
    }


def least_squares(name: str, method: str, spikes: int, epochs: int, seed: int, data: Dataset) -> Result:
    assert data.labels is not None
    rng = np.random.default_rng([seed, 5])
    training, test = halves(data, rng, 70 if name == "page_blocks" else None)
    trains_ms = dealt_trains_ms(len(np.unique(data.labels)), 105, rng, spikes)
    is_evened_out = name == "page_blocks" and not method.endswith("-published")
    settings = {"class_weight": _undoing_the_draw(data, training)} if is_evened_out else {}
    model = train(
        training,
        spec=Spec(readout={"trains_ms": trains_ms}, training=settings),
        epochs=epochs,
        seed=seed,
        **method_options(method),
    )
    (seen, _, own, labels), (strict, forced, _, _) = scores(model, training), scores(model, test)
    quartiles = [np.percentile(own[labels == label], [0, 25, 50, 75, 100]).tolist() for label in range(len(trains_ms))]
    return {
        "training": seen,
        "strict": strict,
        "forced": forced,
        "commonest": commonest_percent(test),
        "quartiles": quartiles,
    }


def _measure(
    protocol: Protocol, name: str, counts: Sequence[int], methods: Sequence[str]
) -> list[tuple[Result, list[Result]]]:
    cases = [{"method": method, "spikes": count} for method in protocol.among(*methods) for count in counts]
    settings = [case | {"name": name, "epochs": protocol.epochs(EPOCHS[str(case["method"])])} for case in cases]
    measured = []
    for case, trials in zip(
        cases, protocol.repeat(least_squares, settings, TRIALS, data=protocol.data(name)), strict=True
    ):
        figures = {key: mean(trials, key) for key in ("training", "strict", "forced", "commonest")}
        paper = {"strict_sd": spread(trials, "strict"), "paper_test": _PAPER[name].get(case["spikes"])}  # type: ignore[call-overload]
        measured.append(({"data": name, **case, "trials": len(trials)} | figures | paper, trials))
    return measured


def _counts(protocol: Protocol) -> Sequence[int]:
    return _SPIKES[:: 2 if protocol.quick else 1]


def table(names: Sequence[str], protocol: Protocol) -> Output:
    rows = [row for name in protocol.available(names) for row, _ in _measure(protocol, name, [3], list(EPOCHS))]
    return Output(rows, bars(rows, "data", "method", "strict", "strict test accuracy (%)", "paper_test"))


def accuracy_figure(names: Sequence[str], protocol: Protocol) -> Output:
    names, rows = protocol.available(names), []
    plot, [grid] = plots.figure(1, len(names), height=3.8, width=3.2 * len(names), sharey=True)
    for name, axes in zip(names, grid, strict=True):
        rows += [row for row, _ in _measure(protocol, name, _counts(protocol), list(EPOCHS))]
        for method, colour in zip(protocol.among(*EPOCHS), (plots.FLOAT, plots.FIXED), strict=False):
            own = [row for row in rows if (row["data"], row["method"]) == (name, method)]
            for key, style, label in (("strict", "o-", "test"), ("training", ":", "training")):
                axes.plot(
                    _counts(protocol),
                    [row[key] for row in own],
                    style,
                    color=colour,
                    markersize=3,
                    label=f"{method}, {label}",
                )
        axes.plot(list(_PAPER[name]), list(_PAPER[name].values()), "k*", label="paper, test")
        axes.set(title=TITLES[name], xlabel="desired spikes per class", xticks=_SPIKES)
    grid[0].set_ylabel("strict accuracy (%)")
    plot.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return Output(rows, plot)


def correlation_figure(name: str, protocol: Protocol) -> Output:
    """Boxes of the training rows' C: each trial's quartiles, averaged."""
    labels = protocol.data(name).labels
    assert labels is not None
    methods, keys, rows = protocol.among(*EPOCHS), ("whislo", "q1", "med", "q3", "whishi"), []
    plot, grid = plots.figure(len(methods), len(_counts(protocol)), height=3.2 * len(methods), width=10, sharey=True)
    for (case, trials), axes in zip(_measure(protocol, name, _counts(protocol), methods), grid.flat, strict=True):
        quartiles = mean(trials, "quartiles")
        axes.bxp([dict(zip(keys, values, strict=True)) for values in quartiles], showfliers=False)
        axes.set(
            title=f"{case['method']}\n{case['spikes']} desired spike(s)",
            ylabel="C (σ = 2 ms)",
        )
        axes.set_xticklabels(class_names(name, labels), rotation=35, ha="right", parse_math=False)
        axes.title.set_fontsize(9)
        paper = {"sigma_ms": 2.0, "paper_lowest_median": _PAPER_LOWEST_MEDIAN_C.get((name, case["spikes"]))}
        rows += [
            {"method": case["method"], "spikes": case["spikes"], "class": label}
            | dict(zip(("lowest", "q1", "median", "q3", "highest"), values, strict=True))
            | paper
            for label, values in zip(class_names(name, labels), quartiles, strict=True)
        ]
    plot.suptitle(TITLES[name])
    return Output(rows, plot)
