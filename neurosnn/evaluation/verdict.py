"""The figures that come first in a report, and the same in words for the terminal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.evaluation.baselines import wilson_interval
from neurosnn.evaluation.comparison import Comparison
from neurosnn.quantization.diagnostics import findings, findings_text

NAMES = {
    "fixed": "fixed point",
    "brian2": "Brian2",
    "logistic_regression": "logistic regression",
    "majority": "commonest class",
}


def verdict(comparison: Comparison, baselines: Mapping[str, NDArray[np.intp]]) -> dict[str, Any]:
    summary = comparison.summary()
    return summary | {
        "accuracy_interval": {
            name: wilson_interval(accuracy, comparison.labelled_rows)
            for name in ("fixed", "float")
            if (accuracy := summary["accuracy"].get(name)) is not None
        },
        "baselines": {name: comparison.accuracy_of(answers) for name, answers in baselines.items()},
        "quantization": comparison.model.fixed and findings(comparison.model, comparison.inputs),
    }


def _agreement_text(name: str, agreement: Mapping[str, Any]) -> str:
    text = f"{NAMES[name]} gave the float engine's spikes on {agreement['identical']} of {agreement['samples']} samples"
    if (first := agreement["first_difference"]) is None:
        return text
    return (
        f"{text}; first difference: sample {first['sample']}, layer {first['layer']}, neuron {first['neuron']} at "
        f"{first['time_ms']:g} ms ({first['other_spikes']} spike(s) against {first['float_spikes']}, with the float "
        f"potential {first['margin']:+.2g} thresholds from firing)"
    )


def agreement_lines(summary: Mapping[str, Any], *, fixed_spikes: bool = True) -> list[str]:
    """Fixed-point spikes often lie a step from the float ones, so that line is for those who asked to compare."""
    names = [name for name in ("brian2", "fixed") if name in summary and (fixed_spikes or name != "fixed")]
    lines = [_agreement_text(name, summary[name]) for name in names]
    if (same := summary["same_class_in_float_and_fixed"]) is not None:
        lines.append(f"fixed point gave the float engine's class on {same} of {summary['samples']} samples")
    return lines


def _cost_text(cost: Mapping[str, Any]) -> str:
    text = (
        f"per inference: {cost['spikes']:,.0f} spikes, {cost['synaptic_events']:,.0f} synaptic events, "
        f"{cost['neuron_updates']:,} neuron updates, {cost['latency_steps']} steps ({cost['latency_ms']:g} ms); "
        f"{cost['weight_bytes']:,} bytes of weights"
    )
    if cost["energy_estimate_nj"] is None:
        return text
    return f"{text}; an estimated {cost['energy_estimate_nj']:,.0f} nJ ({cost['energy_source']})"


def verdict_text(summary: Mapping[str, Any], *, fixed_spikes: bool = False) -> list[str]:
    lines = []
    for name, accuracy in (summary["accuracy"] | summary["baselines"]).items():
        if accuracy is not None:
            interval = summary["accuracy_interval"].get(name)
            notes = [f"95% interval {interval[0]:.1%} to {interval[1]:.1%}"] if interval else []
            if count := summary["unanswered"].get(name):
                notes.append(f"{count} unanswered")
            if name == "brian2":
                notes.append("on the samples that it ran")
            lines.append(f"{NAMES.get(name, name):<20} {accuracy:6.1%}  {', '.join(notes)}".rstrip())
    lines = [f"accuracy on {summary['samples']} rows", *(f"  {line}" for line in lines)] if lines else []
    lines += agreement_lines(summary, fixed_spikes=fixed_spikes)
    if summary["quantization"]:
        ranges = [line for line in findings_text(summary["quantization"]) if "overflow" in line or "never fire" in line]
        lines += [f"{summary['overflows']} overflows on these samples", *ranges, _cost_text(summary["cost"])]
    return lines
