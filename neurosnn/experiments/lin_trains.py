"""Lin et al., section 5.2: learning one Poisson spike train from Poisson inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurosnn.core.spec import Spec
from neurosnn.core.spikes import Spikes
from neurosnn.experiments.protocol import Output, Protocol, bars, mean, method_options, spread, watched_options
from neurosnn.learners import Learner
from neurosnn.metrics import SIGMA_MS
from neurosnn.model.initialize import poisson_spikes
from neurosnn.report import plots
from neurosnn.support.trials import Result
from neurosnn.training.fit import train_spikes

BASE = {"inputs": 50, "hidden": 130, "rate_hz": 30, "duration_ms": 100}
EPOCHS, TRIALS, _DT_MS = 300, 50, 0.1
_METHODS = ("ltm", "ltm-published", "multi-resume")
_AXES = {"inputs": "inputs", "hidden": "hidden neurons", "rate_hz": "rate (Hz)", "duration_ms": "length (ms)"}
# By the setting that is changed and its value: the text's figures for (its own rule, multi-ReSuMe).
_PAPER_C = {
    ("hidden", 130): (0.9824, 0.9582),
    ("inputs", 150): (0.9563, 0.9447),
    ("rate_hz", 40): (0.9824, 0.9174),
    ("duration_ms", 150): (0.9675, 0.9231),
}
_PAPER_EPOCHS = {
    ("inputs", 110): (194.28, 258.74),
    ("hidden", 220): (248.49, 264.28),
    ("rate_hz", 50): (182.46, 218.49),
    ("duration_ms", 350): (180.78, 217.74),
}


def task(seed: int, inputs: int, hidden: int, rate_hz: float, duration_ms: float) -> tuple[Spikes, Spikes, Spec]:
    """An empty desired train is drawn again: there would be nothing to learn."""
    rng, steps = np.random.default_rng([seed, 5]), round(duration_ms / _DT_MS)
    given = poisson_spikes(1, inputs, steps, _DT_MS, rate_hz, rng)
    while not (desired := poisson_spikes(1, 1, steps, _DT_MS, rate_hz, rng)).total:
        pass
    return (
        given,
        desired,
        Spec(dt_ms=_DT_MS, duration_ms=duration_ms, inputs=inputs, layers=[{"size": hidden}, {"size": 1}]),
    )


def spike_train(method: str, epochs: int, seed: int, on_spike: str | None = None, **setting: Any) -> Result:
    given, desired, spec = task(seed, **setting)
    spec = spec if on_spike is None else spec.replace(neuron={"on_spike": on_spike})
    history = train_spikes(given, desired, spec=spec, epochs=epochs, seed=seed, **method_options(method)).history
    assert history is not None
    return {"C": history.kept_score, "epoch": history.kept_epoch}


def _measure(protocol: Protocol, points: Sequence[tuple[str, int]], methods: Sequence[str]) -> list[Result]:
    cases = [(method, point) for point in points for method in protocol.among(*methods)]
    settings = [BASE | dict([point]) | {"method": method, "epochs": protocol.epochs(EPOCHS)} for method, point in cases]
    rows = []
    for (method, point), trials in zip(cases, protocol.repeat(spike_train, settings, TRIALS), strict=True):
        column = {"ltm": 0, "ltm-published": 0, "multi-resume": 1}.get(method)
        paper_c, paper_epoch = (
            table[point][column] if point in table and column is not None else None
            for table in (_PAPER_C, _PAPER_EPOCHS)
        )
        rows.append(
            {"changed": point[0], "value": point[1], "method": method, "trials": len(trials)}
            | {"C": mean(trials, "C"), "C_sd": spread(trials, "C"), "sigma_ms": SIGMA_MS, "paper_C": paper_c}
            | {"best_epoch": mean(trials, "epoch"), "paper_best_epoch": paper_epoch}
        )
    return rows


def _sweeps(protocol: Protocol, sweeps: Mapping[str, range]) -> Output:
    points = [(name, value) for name, values in sweeps.items() for value in values[:: 3 if protocol.quick else 1]]
    rows = _measure(protocol, points, _METHODS)
    plot, grid = plots.figure(len(sweeps), 2, height=6, width=9)
    for name, pair in zip(sweeps, grid, strict=True):
        for axes, key, label in zip(
            pair, ("C", "best_epoch"), (f"C (σ = {SIGMA_MS:g} ms)", "epoch of the best C"), strict=True
        ):
            for method in protocol.among(*_METHODS):
                own = [row for row in rows if (row["changed"], row["method"]) == (name, method)]
                (line,) = axes.plot(
                    [row["value"] for row in own], [row[key] for row in own], "o-", markersize=3, label=method
                )
                marks = [
                    (row["value"], row[f"paper_{key}"])
                    for row in own
                    if row[f"paper_{key}"] and method != "ltm-published"
                ]
                axes.plot(
                    *np.reshape(marks, (-1, 2)).T,
                    "*",
                    markersize=11,
                    color=line.get_color(),
                    markeredgecolor="black",
                )
            axes.set(xlabel=_AXES[name], ylabel=label)
    plot.legend(
        *grid[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=3,
        frameon=False,
        title="stars: the paper's values",
    )
    return Output(rows, plot)


def figure_3(protocol: Protocol) -> Output:
    return _sweeps(protocol, {"inputs": range(30, 211, 20), "hidden": range(40, 311, 30)})


def figure_4(protocol: Protocol) -> Output:
    return _sweeps(protocol, {"rate_hz": range(20, 111, 10), "duration_ms": range(50, 501, 50)})


def quoted(protocol: Protocol) -> Output:
    rows = _measure(protocol, [*_PAPER_C, ("rate_hz", 110), ("duration_ms", 500)], (*_METHODS, "multi-stip"))
    named = [row | {"task": f"{_AXES[row['changed']]}\n{row['value']}"} for row in rows]
    return Output(rows, bars(named, "task", "method", "C", f"C (σ = {SIGMA_MS:g} ms)", "paper_C"))


def figure_2(protocol: Protocol) -> Output:
    given, desired, spec = task(protocol.seed, **BASE | {"hidden": 150})
    methods = protocol.among("ltm", "ltm-published")
    plot, grid = plots.figure(len(methods), 3, height=3.2 * len(methods), width=11)
    rows, spikes = [], []
    for method, (raster, curve, weights) in zip(methods, grid, strict=True):
        seen: list[Any] = []

        def look(learner: Learner, seen: list[Any] = seen) -> None:
            seen.append((learner.forward(given)[-1].spikes.time_ms, learner.weights[-1][:, 0].copy()))

        options = watched_options(method, look)
        history = train_spikes(
            given, desired, spec=spec, epochs=protocol.epochs(EPOCHS), seed=protocol.seed, **options
        ).history
        assert history is not None
        own = [
            {"method": method, "epoch": epoch, "time_ms": time}
            for epoch, (times, _) in enumerate(seen)
            for time in times.tolist()
        ]
        raster.vlines(desired.time_ms, 0, len(seen), color=plots.FIXED, linewidth=3, alpha=0.4)
        raster.plot(
            [row["time_ms"] for row in own],
            [row["epoch"] for row in own],
            ".",
            markersize=2,
            color=plots.FLOAT,
        )
        raster.set(
            xlabel="output spikes (ms); bands: desired",
            ylabel="epoch",
            title=method,
            xlim=(0, BASE["duration_ms"]),
        )
        curve.plot(np.arange(1, len(history.score) + 1), history.score, color=plots.FLOAT)
        curve.plot(40, 1, "k*", markersize=10)
        curve.set(xlabel="epoch; star: the paper", ylabel=f"C (σ = {SIGMA_MS:g} ms)", ylim=(0, 1.05))
        for epoch, name, colour in ((0, "before", plots.FAINT), (history.kept_epoch, "after", plots.FLOAT)):
            weights.plot(seen[epoch][1], ".", color=colour, label=name)
        weights.set(xlabel="hidden neuron", ylabel="output weight")
        plots.legend_above(weights)
        spikes += own
        rows.append(
            {
                "method": method,
                "C": history.kept_score,
                "sigma_ms": SIGMA_MS,
                "best_epoch": history.kept_epoch,
                "paper_C": 1.0,
                "paper_best_epoch": 40,
            }
        )
    return Output(rows, plot, {"-spikes": spikes})
