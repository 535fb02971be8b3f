"""The temporal XOR of Bohte et al. (2002): inputs at 0 or 6 ms, answered at 16 ms if equal and else at 10."""

from itertools import product

import numpy as np

from neurosnn.core.spec import Spec
from neurosnn.core.spikes import SpikeTimes
from neurosnn.experiments.protocol import Output, Protocol, mean, method_options
from neurosnn.model.inference import simulate
from neurosnn.report import plots
from neurosnn.support.trials import Result
from neurosnn.training.fit import train_spikes

_TRIALS, _EPOCHS, _TOLERANCE_MS = 10, 300, 1.0
_PATTERNS = list(product((0, 6), repeat=2))
_TERMINALS = {"terminals_ms": list(range(1, 17))}
SPEC = Spec(
    dt_ms=0.1, duration_ms=25, inputs=3, neuron={"tau_ms": 7},
    layers=[{"size": 5} | _TERMINALS, {"size": 1, "signs": [1, 1, 1, 1, -1]} | _TERMINALS],
)  # fmt: skip


def xor(method: str, epochs: int, seed: int) -> Result:
    """Learned means that each pattern's first output spike is within 1 ms of its target."""
    wanted_ms = [16 if first == second else 10 for first, second in _PATTERNS]
    inputs = SpikeTimes(np.repeat(range(4), 3), [0, 1, 2] * 4, [(*pattern, 0) for pattern in _PATTERNS])
    model = train_spikes(
        inputs,
        SpikeTimes(range(4), [0] * 4, wanted_ms),
        spec=SPEC,
        epochs=epochs,
        seed=seed,
        **method_options(method),
    )
    output = simulate(model, inputs, "float").output
    error_ms = max(abs(output.train_ms(sample, 0).min(initial=25) - wanted) for sample, wanted in enumerate(wanted_ms))
    assert model.history is not None
    return {
        "learned": bool(error_ms <= _TOLERANCE_MS),
        "error_ms": float(error_ms),
        "C": model.history.score.tolist(),
    }


def run(protocol: Protocol) -> Output:
    methods, rows = protocol.among("spikeprop", "booij", "multi-spikeprop", "ltm"), []
    plot, [[axes]] = plots.figure(height=3.5, width=6)
    settings = [{"method": method, "epochs": protocol.epochs(_EPOCHS)} for method in methods]
    for method, trials in zip(methods, protocol.repeat(xor, settings, _TRIALS), strict=True):
        axes.plot(mean(trials, "C"), label=method)
        learned = sum(trial["learned"] for trial in trials)
        rows.append(
            {
                "method": method,
                "trials": len(trials),
                "learned": learned,
                "worst_error_ms": mean(trials, "error_ms"),
            }
        )
    axes.set(xlabel="epoch", ylabel="mean C (σ = 2 ms)")
    plots.legend_above(axes)
    return Output(rows, plot)
