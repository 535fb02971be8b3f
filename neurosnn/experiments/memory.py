"""Long-term memory against latest-spike refractoriness: adaptation, and whether it helps learning."""

import numpy as np

from neurosnn.core.network import Layer, Network
from neurosnn.core.neuron import Neuron, OnSpike
from neurosnn.core.spikes import SpikeTimes
from neurosnn.experiments import lin_trains
from neurosnn.experiments.protocol import Output, Protocol, mean, spread
from neurosnn.metrics import SIGMA_MS
from neurosnn.model.inference import simulate
from neurosnn.report import plots

_KINDS: dict[OnSpike, str] = {"add": "long-term memory", "replace": "latest spike only"}
_RATES_HZ = (30, 70, 110)


def _intervals_ms(on_spike: OnSpike) -> list[float]:
    """Under a steady drive of 1.9 thresholds: an input in every step, through a kernel too quick to blur the start."""
    neuron, steps = Neuron(on_spike=on_spike, tau_ms=0.5), 3000
    weight = 1.9 / neuron.epsilon(np.arange(steps) * 0.1).sum()
    network = Network(dt_ms=0.1, steps=steps, inputs=1, layers=(Layer(neuron=neuron, weights=np.array([[weight]])),))
    drive = SpikeTimes(np.zeros(steps), np.zeros(steps), np.arange(steps) * 0.1)
    return np.diff(simulate(network, drive, "float").output.time_ms)[:12].tolist()


def run(protocol: Protocol) -> Output:
    plot, [[adaptation, learning]] = plots.figure(1, 2, height=3.5, width=9)
    rows, intervals = [], []
    for on_spike, name in _KINDS.items():
        gaps = _intervals_ms(on_spike)
        adaptation.plot(range(1, len(gaps) + 1), gaps, "o-", label=name)
        intervals += [{"refractoriness": name, "interval": number, "ms": gap} for number, gap in enumerate(gaps, 1)]
        common = lin_trains.BASE | {
            "method": "ltm",
            "on_spike": on_spike,
            "epochs": protocol.epochs(lin_trains.EPOCHS),
        }
        results = protocol.repeat(
            lin_trains.spike_train, [common | {"rate_hz": rate} for rate in _RATES_HZ], lin_trains.TRIALS
        )
        learning.plot(_RATES_HZ, [mean(trials, "C") for trials in results], "o-")
        rows += [
            {
                "refractoriness": name,
                "rate_hz": rate,
                "trials": len(trials),
                "C": mean(trials, "C"),
                "C_sd": spread(trials, "C"),
            }
            | {"sigma_ms": SIGMA_MS, "first_interval_ms": gaps[0], "last_interval_ms": gaps[-1]}
            for rate, trials in zip(_RATES_HZ, results, strict=True)
        ]
    adaptation.set(xlabel="interval number, under a steady drive", ylabel="interval (ms)")
    plots.legend_above(adaptation)
    learning.set(xlabel="rate (Hz)", ylabel=f"C after learning (σ = {SIGMA_MS:g} ms)")
    return Output(rows, plot, {"-intervals": intervals})
