"""The figures that come first in a report, and the same in words for the terminal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosnn.data.splits import Split
from neurosnn.evaluation.comparison import Comparison
from neurosnn.quantization.diagnostics import findings, findings_text

_MOST_CLASSES = 20
NAMES = {
    "fixed": "fixed point",
    "brian2": "Brian2",
    "logistic_regression": "logistic regression",
    "majority": "commonest class",
}


def verdict(
    comparison: Comparison, baselines: Mapping[str, NDArray[np.intp]], split: Split | None = None
) -> dict[str, Any]:
    summary = comparison.summary()
    return summary | {
        "accuracy_interval": {
            name: scores.interval
            for name in ("fixed", "float")
            if name in comparison.answers and (scores := comparison.scores_of(comparison.answers[name]))
        },
        "split": split and split.summary(),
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
        f"potential {100 * abs(first['margin']):.2g}% {'under' if first['margin'] < 0 else 'over'} the threshold)"
    )


def agreement_lines(summary: Mapping[str, Any], *, fixed_spikes: bool = True) -> list[str]:
    """Fixed-point spikes often lie a step from the float ones, so that line is for those who asked to compare."""
    names = [name for name in ("brian2", "fixed") if name in summary and (fixed_spikes or name != "fixed")]
    lines = [_agreement_text(name, summary[name]) for name in names]
    if "fixed" in names and summary["fixed"]["first_difference"]:
        lines.append(
            "rounding may move a fixed-point spike; the exports equal the fixed-point engine, not the float one"
        )
    if (same := summary["same_class_in_float_and_fixed"]) is not None:
        lines.append(f"fixed point gave the float engine's class on {same} of {summary['samples']} samples")
    return lines


def latency_text(cost: Mapping[str, Any]) -> str | None:
    """How much of the signal an answer takes."""
    frames = cost["latency_frames"] and f"{cost['latency_frames']:,} frames"
    time = cost["latency_ms"] and f"{cost['latency_ms']:,g} ms"
    return f"{frames} ({time})" if frames and time else frames or time


def device_lines(summary: Mapping[str, Any]) -> list[str]:
    if not (device := summary.get("device")):
        return []
    lines = [
        f"on a {device['processor']}: about {device['instructions']:,} instructions per {device['per']}, about "
        f"{device['flash_bytes']:,} bytes of flash, {device['ram_bytes']:,} bytes of RAM"
    ]
    if per_second := device["instructions_per_second"]:
        lines.append(f"that is about {per_second:,} instructions for each second of signal")
    if fpga := device["fpga"]:
        lines.append(
            f"on an FPGA: about {fpga['cycles']:,} cycles per {device['per']}, "
            f"{fpga['ram_blocks']} RAM blocks of 4 kbit, {fpga['multipliers']} multipliers"
        )
    return lines


def mean_text(mean: float) -> str:
    return f"{mean:,.{int(mean < 10)}f}"


def _cost_text(cost: Mapping[str, Any]) -> str:
    text = (
        f"per {cost['per']}: {mean_text(cost['spikes'])} spikes, {cost['synaptic_events']:,.0f} synaptic events, "
        f"{cost['neuron_updates']:,} neuron updates, {cost['latency_steps']} steps; "
        f"{cost['weight_bytes']:,} bytes of weights"
    )
    if latency := latency_text(cost):
        text += f"; an answer takes {latency} of signal"
    if cost["energy_estimate_nj"] is None:
        return text
    return f"{text}; an estimated {cost['energy_estimate_nj']:,.0f} nJ ({cost['energy_source']})"


def _recall_text(recall: Mapping[str, float]) -> str:
    shown = sorted(recall, key=recall.__getitem__)[:_MOST_CLASSES] if len(recall) > _MOST_CLASSES else recall
    rest = f", and {len(recall) - len(shown)} higher ones" if len(shown) < len(recall) else ""
    return ", ".join(f"{name} {recall[name]:.1%}" for name in shown) + rest


def split_lines(summary: Mapping[str, Any]) -> list[str]:
    if not (split := summary["split"]):
        return []
    method = f"split by {split['by']}: " if split["by"] != "given" else ""
    return [
        f"{method}{split['method']}; the interval counts {split['units']:,} independent unit(s)",
        *(f"beware: {caveat}" for caveat in split["caveats"]),
    ]


def stream_lines(summary: Mapping[str, Any]) -> list[str]:
    if not (stream := summary["stream"]):
        return []

    def span(name: str) -> str:
        return f"{stream[f'{name}_s']:.3g} s" if stream[f"{name}_s"] else f"{stream[f'{name}_frames']:g} frames"

    found = f"run as one stream with a window of {span('window')}: {stream['found_events']} of {stream['true_events']}"
    delay = f", with the first right answer after a median of {span('delay')}" if stream["delay_frames"] else ""
    rate = "" if stream["false_events_per_hour"] is None else f", or {stream['false_events_per_hour']:.3g} per hour"
    return [f"{found} events found{delay}", f"{stream['false_events']} false event(s){rate}"]


def fault_lines(summary: Mapping[str, Any]) -> list[str]:
    by_fault: dict[str, list[str]] = {}
    for row in summary.get("faults") or ():
        if row["level"]:
            by_fault.setdefault(row["fault"], []).append(f"{row['accuracy']:6.1%} at {100 * row['level']:>3g}%")
    lines = [f"  {fault.replace('_', ' '):<20} {', '.join(points)}" for fault, points in by_fault.items()]
    return ["mean accuracy under faults", *lines] if lines else []


def guessing_line(summary: Mapping[str, Any]) -> str | None:
    if summary["beats_guessing"] is not False:
        return None
    return (
        f"this model is no better than guessing: with the samples held out, its balanced accuracy of "
        f"{summary['balanced_accuracy']:.1%} could be chance"
    )


def verdict_text(summary: Mapping[str, Any], *, fixed_spikes: bool = False) -> list[str]:
    lines = []
    for name, accuracy in (summary["accuracy"] | summary["baselines"]).items():
        if accuracy is not None:
            interval = summary["accuracy_interval"].get(name)
            notes = [f"95% interval {interval[0]:.1%} to {interval[1]:.1%}"] if interval else []
            if count := summary["unanswered"].get(name):
                notes.append(f"{count} unanswered")
            lines.append(f"{NAMES.get(name, name):<20} {accuracy:6.1%}  {', '.join(notes)}".rstrip())
    lines = [f"accuracy on {summary['samples']} rows", *(f"  {line}" for line in lines)] if lines else []
    if summary["recall"]:
        lines.append(
            f"  {'balanced accuracy':<20} {summary['balanced_accuracy']:6.1%}  the mean of each class's recall"
        )
        lines.append(f"recall: {_recall_text(summary['recall'])}")
    lines += stream_lines(summary) + split_lines(summary)
    lines += agreement_lines(summary, fixed_spikes=fixed_spikes)
    if summary["quantization"]:
        ranges = [line for line in findings_text(summary["quantization"]) if "overflow" in line or "never fire" in line]
        lines += [f"{summary['overflows']} overflows on these samples", *ranges, _cost_text(summary["cost"])]
    return lines + device_lines(summary) + fault_lines(summary)
