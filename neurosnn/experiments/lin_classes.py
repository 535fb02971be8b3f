"""Lin et al., section 5.3: classifying with a linear rate code and one output neuron."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurosnn.core.spec import Spec
from neurosnn.data import Dataset
from neurosnn.experiments.datasets import TITLES, class_names, commonest_percent, halves
from neurosnn.experiments.protocol import Output, Protocol, bars, mean, spread, watched_options
from neurosnn.learners import Learner
from neurosnn.learners.ltm import rate_trains_ms
from neurosnn.learners.tasks import Classification
from neurosnn.model.inference import predict
from neurosnn.report import plots
from neurosnn.support.trials import Result
from neurosnn.training.fit import train

_TRIALS = 20
_METHODS = ("ltm", "ltm-published", "multi-stip", "multi-resume")


@dataclass(frozen=True)
class Setting:
    """Tables 3 to 5. Accuracies are (training, test) for the paper's rule, multi-STIP and multi-ReSuMe."""

    hidden: int
    highest_weight: float
    tau_ms: float
    rates_hz: tuple[int, ...]
    epochs: int
    learning_rate: float
    accuracies: tuple[tuple[float, float], ...]


SETTINGS = {
    "iris": Setting(80, 0.6, 7, (30, 35, 40), 150, 0.005, ((97.6, 97.2), (96.1, 94.2), (87.4, 86.3))),
    "pima": Setting(100, 0.3, 9, (30, 38), 100, 0.001, ((69.5, 71.8), (67.7, 69.5), (66.7, 66.4))),
    "wbc": Setting(50, 1.0, 9, (32, 38), 100, 0.0001, ((95.3, 94.9), (96.1, 96.7), (93.7, 94.4))),
    "bupa": Setting(50, 1.2, 3, (30, 34), 50, 0.0001, ((68.1, 64.7), (62.4, 60.8), (61.8, 61.5))),
}


@dataclass(frozen=True)
class Tuning:
    """Ours for one data set and method, as the paper has its own. They were chosen inside training halves."""

    training: dict[str, float]
    hidden_bias_ms: tuple[float, ...] = ()
    """They give a neuron the time. A regular train may as well begin at 0 ms, but a short kernel needs later ones."""
    rule: dict[str, Any] = field(default_factory=dict)
    """Attributes of the learner's class."""
    ranks: bool = False
    """Whether values become their ranks. Most of a skewed column would otherwise fire after the output must."""
    output_bias_ms: tuple[float, ...] = ()


_TUNINGS = {
    ("iris", "ltm"): Tuning({"noise": 0.5}),
    ("iris", "multi-stip"): Tuning({"learning_rate": 0.5, "noise": 0.3}, (0,)),
    ("iris", "multi-resume"): Tuning({"learning_rate": 0.5}),
    ("wbc", "ltm"): Tuning({"noise": 0.5}, (0,)),
    ("wbc", "multi-stip"): Tuning({"learning_rate": 0.1}, (0,), {"starting_spikes": 8}, ranks=True),
    ("wbc", "multi-resume"): Tuning({"learning_rate": 2}, (0, 0, 0), {"starting_spikes": 7, "hidden_rate_factor": 10}),
    ("bupa", "ltm"): Tuning(
        {"noise": 0.6, "learning_rate": 0.025},
        rule={"starting_spikes": 10},
        ranks=True,
        hidden_bias_ms=(18, 20, 22, 24, 26, 28),
        output_bias_ms=(26, 28, 30),
    ),
    ("bupa", "multi-stip"): Tuning({"learning_rate": 0.5, "noise": 0.3}, (0,), {"starting_spikes": 10}, ranks=True),
    ("bupa", "multi-resume"): Tuning({"learning_rate": 0.1, "noise": 0.3}, (0,), {"starting_spikes": 10}, ranks=True),
}


def tuning(name: str, method: str) -> Tuning:
    if method.endswith("-published"):
        return Tuning({"learning_rate": SETTINGS[name].learning_rate})
    # Pima was not at hand to choose on, so it borrows from the other set whose classes overlap.
    return _TUNINGS["bupa" if name == "pima" else name, method]


def paper_spec(name: str, features: int, method: str, rng: np.random.Generator) -> Spec:
    """Only the published rule has the paper's initial weights, and scales a feature from its least to its most."""
    setting, own, published = SETTINGS[name], tuning(name, method), method.endswith("-published")
    layers: list[dict[str, Any]] = [
        {
            "size": size,
            "bias_ms": bias_ms,
            "weights": rng.uniform(0, setting.highest_weight, (sources, size)) if published else None,
        }
        for sources, size, bias_ms in (
            (features, setting.hidden, own.hidden_bias_ms),
            (setting.hidden, 1, own.output_bias_ms),
        )
    ]
    return Spec(
        dt_ms=0.1,
        duration_ms=50,
        neuron={"tau_ms": setting.tau_ms, "tau_refractory_ms": 35, "absolute_refractory_ms": 1},
        layers=layers,
        encoder={
            "kind": "linear-rate",
            "scaling": "range" if published else "standard",
            "window_ms": 50,
            "rate_hz": (30, 50),
        },
        readout={"kind": "template", "trains_ms": rate_trains_ms(setting.rates_hz)},
        training={"noise": 0} | own.training,
    )


def _as_ranks(training: Dataset, test: Dataset) -> tuple[Dataset, Dataset]:
    from sklearn.preprocessing import QuantileTransformer

    ranking = QuantileTransformer(n_quantiles=len(training)).set_output(transform="pandas").fit(training.samples)
    return replace(training, samples=ranking.transform(training.samples)), replace(
        test, samples=ranking.transform(test.samples)
    )


def rate_code(name: str, method: str, epochs: int, seed: int, data: Dataset) -> Result:
    rng, missed = np.random.default_rng([seed, 5]), []
    training, test = halves(data, rng)
    if tuning(name, method).ranks:
        training, test = _as_ranks(training, test)

    def look(learner: Learner) -> None:
        task = learner.job.task
        assert isinstance(task, Classification)
        wrong = task.answers(learner.forward(learner.job.inputs)[-1]) != task.labels
        missed.append(np.bincount(task.labels, wrong).tolist())

    spec = paper_spec(name, np.shape(data.samples)[1], method, rng)  # type: ignore[arg-type]
    options = watched_options(method, look, **tuning(name, method).rule)
    model = train(training, spec=spec, epochs=epochs, seed=seed, **options)
    scores = [
        100 * float(np.mean(np.array(predict(model, part.samples, 1)) == part.labels)) for part in (training, test)
    ]
    return {
        "training": scores[0],
        "test": scores[1],
        "missed": missed,
        "rows": len(training),
        "commonest": commonest_percent(test),
    }


def _measure(name: str, protocol: Protocol) -> tuple[list[Result], dict[str, list[Result]]]:
    methods, setting = protocol.among(*_METHODS), SETTINGS[name]
    cases = [{"name": name, "method": method, "epochs": protocol.epochs(setting.epochs)} for method in methods]
    by_method = dict(zip(methods, protocol.repeat(rate_code, cases, _TRIALS, data=protocol.data(name)), strict=True))
    rows = []
    for method, trials in by_method.items():
        paper = setting.accuracies[max(0, _METHODS.index(method) - 1)]
        rows.append(
            {
                "data": name,
                "method": method,
                "trials": len(trials),
                "training": mean(trials, "training"),
                "paper_training": paper[0],
            }
            | {"test": mean(trials, "test"), "test_sd": spread(trials, "test"), "paper_test": paper[1]}
            | {"commonest": mean(trials, "commonest")}
        )
    return rows, by_method


def figure(name: str, protocol: Protocol) -> Output:
    rows, by_method = _measure(name, protocol)
    labels = protocol.data(name).labels
    assert labels is not None
    classes, curves = class_names(name, labels), []
    plot, [[by_class, accuracy]] = plots.figure(1, 2, height=3.6, width=9)
    for row, (method, trials) in zip(rows, by_method.items(), strict=True):
        missed = np.array(mean(trials, "missed"))
        shares = 100 - 100 * missed.sum(axis=1) / trials[0]["rows"]
        (line,) = accuracy.plot(shares, label=method)
        accuracy.plot(
            len(shares) - 1,
            row["paper_training"],
            "*",
            markersize=11,
            color=line.get_color(),
            markeredgecolor="black",
        )
        curves += [
            {"method": method, "epoch": epoch, "training": share}
            | {f"missed {one}": count for one, count in zip(classes, counts, strict=True)}
            for epoch, (share, counts) in enumerate(zip(shares.tolist(), missed.tolist(), strict=True))
        ]
        if row is rows[0]:
            by_class.plot(missed, label=[one.replace("$", r"\$") for one in classes])
            by_class.set(xlabel="epoch", ylabel=f"misclassified training rows, {method}")
    accuracy.set(xlabel="epoch; stars: the paper", ylabel="training accuracy (%)")
    for axes in (by_class, accuracy):
        plots.legend_above(axes)
    plot.suptitle(TITLES[name])
    return Output(rows, plot, {"-curves": curves})


def table_5(protocol: Protocol) -> Output:
    rows = [row for name in protocol.available(list(SETTINGS)) for row in _measure(name, protocol)[0]]
    return Output(rows, bars(rows, "data", "method", "test", "test accuracy (%)", "paper_test"))
