"""The `compare` command's job: a verdict and a report for a model that exists."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from neurosnn.data import Dataset
from neurosnn.errors import NeurosnnError, notices
from neurosnn.evaluation.baselines import cross_validated_answers
from neurosnn.evaluation.comparison import compare
from neurosnn.evaluation.robustness import sweep_faults
from neurosnn.evaluation.verdict import verdict
from neurosnn.export.device import device_figures
from neurosnn.hw_models.catalog import ProfileLike
from neurosnn.model.model import Model
from neurosnn.report import plots
from neurosnn.report.page import report_html
from neurosnn.support import files
from neurosnn.training.requantize import quantize, usual_profile


def compare_and_report(
    model: Model,
    data: Dataset,
    out: Path | None,
    hw: ProfileLike | None,
    weight_bits: int | None,
    *,
    faults: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """A float model is quantized first, where it can be."""
    names = ["comparison.json", "report.html", *["faults.png"] * faults]
    if out:
        files.check_folder(out, names)
    if hw or weight_bits or not model.fixed:
        try:
            model = quantize(model, hw or usual_profile(model), weight_bits)
        except NeurosnnError as error:
            if hw or weight_bits:
                raise
            notices.warning("comparing in float only, as %s", error)
    comparison = compare(model, data, **options)
    summary = verdict(comparison, {} if comparison.labels is None else cross_validated_answers(model, data))
    summary["device"] = device_figures(model, data.samples)
    summary["faults"] = list(map(asdict, sweep_faults(comparison))) if faults else None
    if out:
        contents: dict[str, str | bytes] = {
            "comparison.json": json.dumps(summary, indent=1) + "\n",
            "report.html": report_html(comparison, summary),
        }
        if faults:
            contents["faults.png"] = plots.image_bytes(plots.accuracy_under_faults(summary["faults"]))
        files.write_folder(out, contents)
    return summary
