"""report.html: one file that works offline."""

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from neurosnn.errors import NeurosnnError
from neurosnn.evaluation.comparison import Comparison
from neurosnn.evaluation.verdict import NAMES, agreement_lines, latency_text, mean_text, split_lines, stream_lines
from neurosnn.hw_models.catalog import load_profile
from neurosnn.model.describe import describe_model
from neurosnn.model.inference import emulate, simulate
from neurosnn.quantization import to_fixed
from neurosnn.quantization.diagnostics import findings_text
from neurosnn.report import plots
from neurosnn.support import limits

_WIDTHS = (2, 3, 4, 6, 8, 16)


def accuracy_by_bits(comparison: Comparison) -> dict[int, float]:
    """With the model's weights rounded to each width that its profile has, and no training for that width."""
    model, inputs, accuracies = comparison.model, comparison.inputs, {}
    profile = model.require_fixed().profile
    for bits in sorted({profile.weight_bits, *(bits for bits in _WIDTHS if bits <= profile.max_weight_bits)}):
        if bits == profile.weight_bits:
            answers = comparison.answers["fixed"]
        elif bits < profile.weight_bits or model.network.layers[0].trained_scale is None:
            try:
                fixed = to_fixed(model.network, load_profile(profile, weight_bits=bits), inputs)
                answers = comparison.answers_on(fixed)
            except NeurosnnError:
                # Wider weights may pass one of the profile's limits, and then have no point on the plot.
                continue
        else:
            continue
        accuracies[bits] = comparison.accuracy_of(answers) or 0.0
    return accuracies


def _figures(comparison: Comparison, summary: Mapping[str, Any]) -> Iterator[tuple[str, str, Figure]]:
    """(title, caption, plot)."""
    model, network, first = comparison.model, comparison.model.network, comparison.inputs[:1]
    labelled = bool(summary["recall"])
    if comparison.timeline:
        caption = "The truth as pale bands, and the answer after each frame over them."
        yield "Timeline", caption, plots.timeline(comparison.timeline)
    if model.history:
        yield (
            "Learning curve",
            "On the training rows, with whatever noise training adds to them.",
            plots.learning_curve(model.history),
        )
    if labelled and comparison.labels is not None:
        answers = comparison.answers[comparison.shipped]
        matrix = plots.confusion_matrix(comparison.labels, answers, model.require_readout().classes)
        yield "Confusion matrix", "On the integer engine." if model.fixed else "On the float engine.", matrix
    if summary.get("faults"):
        caption = "The mean over random chips, in a band from the worst to the best."
        yield "Accuracy under faults", caption, plots.accuracy_under_faults(summary["faults"])
    record = network.steps * sum(network.sizes[1:]) <= limits.RECORDED_POTENTIALS // 10
    runs = {"float": simulate(model, first, "float", potentials=record)}
    if model.fixed:
        runs["fixed point"] = emulate(model, first, potentials=record)
    yield "Spikes", "The first sample.", plots.rasters(runs)
    if record:
        yield (
            "Potentials",
            "The first sample, for the most excited neurons of each layer.",
            plots.potentials(runs),
        )
    if model.fixed:
        if model.fixed.layers[0].tables:
            yield "Lookup tables", "Each table over the kernel that it stands for.", plots.tables(model)
        yield "Weight ranges", "Weights outside the shaded range are clipped.", plots.weight_ranges(model)
        if labelled:
            caption = "These weights rounded again, without retraining. Training for a width does better."
            yield (
                "Accuracy against bit width",
                caption,
                plots.accuracy_by_bits(accuracy_by_bits(comparison), summary["accuracy"]["float"]),
            )


def _by_class(comparison: Comparison) -> list[tuple[str, int, float]]:
    """(name, rows, the share found)."""
    if comparison.labels is None or comparison.model.readout is None:
        return []
    answers = comparison.answers[comparison.shipped]
    found = []
    for number, name in enumerate(comparison.model.readout.classes):
        in_class = comparison.labels == number
        if in_class.any():
            found.append((name, int(in_class.sum()), float(np.mean(answers[in_class] == number))))
    return found


def report_html(comparison: Comparison, summary: Mapping[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": "{:.1%}".format, "count": "{:,.0f}".format, "mean": mean_text}
    figures = [
        (title, caption, base64.b64encode(plots.image_bytes(plot)).decode())
        for title, caption, plot in _figures(comparison, summary)
    ]
    return environment.get_template("report.html").render(
        summary=summary,
        model=describe_model(comparison.model),
        names=NAMES,
        latency=summary["cost"] and latency_text(summary["cost"]),
        agreement=agreement_lines(summary),
        split=split_lines(summary),
        stream=stream_lines(summary),
        findings=findings_text(summary["quantization"]) if summary["quantization"] else [],
        by_class=_by_class(comparison),
        figures=figures,
    )
