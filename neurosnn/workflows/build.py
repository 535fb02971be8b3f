"""The main job: from data to a verified, exported fixed-point network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from neurosnn.data import Dataset, Hints, Sources, Stream, as_dataset, is_source
from neurosnn.data.splits import Split, Splitter, given_split
from neurosnn.errors import NeurosnnError, each_notice_once, notices
from neurosnn.evaluation.baselines import baseline_answers
from neurosnn.evaluation.comparison import BRIAN2_SAMPLES, compare
from neurosnn.evaluation.verdict import verdict
from neurosnn.export import Settings, export_files
from neurosnn.export.device import Budget, device_figures
from neurosnn.export.endless_vectors import vectors_for
from neurosnn.model import storage
from neurosnn.model.batches import opening_spikes
from neurosnn.model.describe import describe_model
from neurosnn.model.inputs import read_test
from neurosnn.model.model import Model
from neurosnn.report.page import report_html
from neurosnn.support import files
from neurosnn.training.loop import remove_checkpoint
from neurosnn.training.options import Interrupted, Options
from neurosnn.workflows.budget import fit_within

INTERRUPTED = "interrupted.snn"
_RESULTS = ("model.snn", "summary.json", "report.html")
_LANDMARKS = ("weights/manifest.json", "c/Makefile", "verilog/Makefile")


def split_for(data: Dataset, test: Dataset | Sources | None, seed: int) -> Split:
    """By the given test data, or the source's own, or else with a fifth of the data held out."""
    if test is not None:
        return given_split(data, read_test(data, test) if is_source(test) else as_dataset(test))
    return Splitter(data).split(seed) if data.test is None else given_split(data, data.test)


def _exports(model: Model) -> dict[str, str | bytes]:
    contents: dict[str, str | bytes] = {}
    if model.fixed is None:
        notices.warning(
            "the default profile does not run this learner's neuron, so the model stays in float and is not exported"
        )
        return contents
    # Exports are handed to others, so their test vectors are made up.
    vectors = vectors_for(model)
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


def _check_and_export(model: Model, split: Split, out: Path, options: Options) -> dict[str, Any]:
    training, test = split.training, split.test
    extra = None
    if len(test) < BRIAN2_SAMPLES and not isinstance(test.samples, Stream):
        # Agreement with Brian2 needs no unseen rows, so a small test set is filled up.
        rows = np.random.default_rng(options.seed).permutation(len(training))[: BRIAN2_SAMPLES - len(test)]
        extra = opening_spikes(model, training.take(rows).samples), len(test) + rows
    comparison = compare(model, test, threads=options.threads, units=split.units, also_in_brian2=extra)
    exports = _exports(model)
    summary = verdict(comparison, baseline_answers(model, training, test), split) | {
        "rows": {"training": len(training), "test": len(test)},
        "device": device_figures(model, test.samples),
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
    data: Dataset | Sources, out: str | Path, *,
    test: Dataset | Sources | None = None, **keywords: Any,
) -> dict[str, Any]:  # fmt: skip
    """Train, check in Brian2, emulate and export into the folder `out`. Returns what summary.json holds.

    The model that is written is the one that was measured: it has never seen the test rows. `keywords` are
    those of `train` and of `read_data`, and the budget: `max_flash` and `max_ram` in bytes, and `max_instructions`.
    """
    out = Path(out)
    hints = Hints(**{key: keywords.pop(key) for key in Hints.model_fields if key in keywords})
    budget = Budget(**{key: keywords.pop(key) for key in Budget.model_fields if key in keywords})
    options = Options(**{"checkpoint": out / "model.snn.checkpoint"} | keywords)
    files.check_folder(out, [*_RESULTS, *_LANDMARKS, INTERRUPTED], all_earlier=True)
    with each_notice_once():
        split = split_for(as_dataset(data, hints), test, options.seed)
        try:
            model = fit_within(split.training, options, budget)
        except Interrupted as stop:
            stop.saved_as = out / INTERRUPTED
            files.write_folder(out, {INTERRUPTED: storage.model_bytes(stop.model)})
            raise
        with keeping(model, out):
            summary = _check_and_export(model, split, out, options)
    remove_checkpoint(options.checkpoint)
    return summary
