"""The main job: from data to a verified, exported fixed-point network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurosnn.data import Dataset, as_dataset
from neurosnn.data.splits import hold_out
from neurosnn.errors import NeurosnnError, notices
from neurosnn.evaluation.baselines import baseline_answers
from neurosnn.evaluation.comparison import BRIAN2_SAMPLES, compare
from neurosnn.evaluation.verdict import verdict
from neurosnn.export import Settings, export_files
from neurosnn.export.vectors import Vectors
from neurosnn.model import storage
from neurosnn.model.describe import describe_model
from neurosnn.model.inference import input_spikes, simulate
from neurosnn.model.inputs import read_test
from neurosnn.model.model import Model
from neurosnn.report.page import report_html
from neurosnn.support import files
from neurosnn.training.fit import Interrupted, Options, fit_classifier
from neurosnn.training.loop import remove_checkpoint

INTERRUPTED = "interrupted.snn"
_RESULTS = ("model.snn", "summary.json", "report.html")
_LANDMARKS = ("weights/manifest.json", "c/Makefile", "verilog/Makefile")


def training_and_test(data: Dataset, test: Dataset | str | Path | None, seed: int) -> tuple[Dataset, Dataset]:
    """The given test rows, or the source's own, or else a fifth of the data."""
    if test is not None:
        test = test if isinstance(test, Dataset) else read_test(data, test)
        return replace(data, test=test), test
    return (data, data.test) if data.test is not None else hold_out(data, seed)


def _exports(model: Model, test: Dataset) -> dict[str, str | bytes]:
    contents: dict[str, str | bytes] = {}
    if model.fixed is None:
        notices.warning(
            "no hardware profile runs this learner's neuron, so the model stays in float and is not exported"
        )
        return contents
    vectors = Vectors(model, test.samples)
    for format in model.fixed.profile.exports:
        try:
            contents |= {f"{format}/{name}": body for name, body in export_files(vectors, format, Settings()).items()}
        except NeurosnnError as error:
            # The trained model and its other exports are still worth having.
            notices.warning("%s/ is left out: %s", format, error)
    return contents


@contextmanager
def keeping(model: Model, out: Path) -> Iterator[None]:
    """Holds a trained model on disk during the work that follows, so that no Ctrl-C, crash or kill loses it.

    It lies beside any earlier result and not over it, as that result's exports belong to its own model. The next
    complete result in the folder removes it.
    """
    files.write_folder(out, {INTERRUPTED: storage.model_bytes(model)})
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(model, saved_as=out / INTERRUPTED) from None
    except Exception:
        notices.warning("the trained model is safe in %s", out / INTERRUPTED)
        raise


def _check_and_export(model: Model, training: Dataset, test: Dataset, out: Path, options: Options) -> dict[str, Any]:
    comparison = compare(model, test, threads=options.threads)
    if len(test) < BRIAN2_SAMPLES:
        # Agreement with Brian2 needs no unseen rows, so a small test set is filled up.
        rows = np.random.default_rng(options.seed).permutation(len(training))[: BRIAN2_SAMPLES - len(test)]
        extra = input_spikes(model, training.take(rows).samples)
        comparison.agreement["brian2"].add(model.network, simulate(model, extra, "float"), simulate(model, extra))
    exports = _exports(model, test)
    summary = verdict(comparison, baseline_answers(model, training, test)) | {
        "rows": {"training": len(training), "test": len(test)},
        "model": describe_model(model),
        "exports": sorted({name.partition("/")[0] for name in exports}),
    }
    results: dict[str, str | bytes] = {
        "model.snn": storage.model_bytes(model),
        "summary.json": json.dumps(summary, indent=1) + "\n",
        "report.html": report_html(comparison, summary),
    }
    files.write_folder(out, exports | results, replace_all=True)
    return summary


def build(
    data: Dataset | str | Path, out: str | Path, *,
    test: Dataset | str | Path | None = None, label: str | int | None = None, **keywords: Any,
) -> dict[str, Any]:  # fmt: skip
    """Train, check in Brian2, emulate and export into the folder `out`. Returns what summary.json holds.

    The model that is written is the one that was measured: it has never seen the test rows. `keywords` are
    those of `train`.
    """
    out = Path(out)
    options = Options(**{"checkpoint": out / "model.snn.checkpoint"} | keywords)
    files.check_folder(out, [*_RESULTS, *_LANDMARKS, INTERRUPTED], all_earlier=True)
    training, test = training_and_test(as_dataset(data, label), test, options.seed)
    try:
        model = fit_classifier(training, options)
    except Interrupted as stop:
        stop.saved_as = out / INTERRUPTED
        files.write_folder(out, {INTERRUPTED: storage.model_bytes(stop.model)})
        raise
    with keeping(model, out):
        summary = _check_and_export(model, training, test, out, options)
    remove_checkpoint(options.checkpoint)
    return summary
