"""Searching for the smallest network that works."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from neurosnn.core.network import Network
from neurosnn.core.spec import LayerSpec, Spec
from neurosnn.data import Dataset, Sources
from neurosnn.data.splits import Splitter
from neurosnn.errors import NeurosnnError
from neurosnn.evaluation.comparison import compare
from neurosnn.export.device import Budget, device_figures, processor_figures
from neurosnn.hw_models.catalog import load_profile, profile_from_keys
from neurosnn.hw_models.profile import Profile
from neurosnn.model import storage
from neurosnn.report import plots
from neurosnn.support import files
from neurosnn.support.spreadsheets import records_text
from neurosnn.support.trials import Result, TrialRunner
from neurosnn.training.fit import train
from neurosnn.training.options import Options
from neurosnn.training.prepare import untrained_classifier
from neurosnn.workflows.build import INTERRUPTED, keeping, split_for

_RESULTS = ("model.snn", "summary.json", "pareto.csv", "pareto.png")
_FOLDS, _ROWS_FOR_ONE_FOLD = 4, 1000
# Without a required accuracy, a smaller network may be this much worse than the best.
_TOLERANCE = 0.01
_SHORT_TABLE = 32


@dataclass(frozen=True)
class Space:
    hidden: tuple[int, ...] = (8, 16, 32, 64)
    weight_bits: tuple[int, ...] = (2, 4, 8)
    table_entries: tuple[int, ...] = ()
    """By default the profile's own, and 32 too for kernels that a shorter table makes cheaper."""
    step_factors: tuple[float, ...] = (1, 2)
    """Multiples of the default time step."""


def _candidate(
    spec: Spec, profile: Profile, hidden: int, weight_bits: int, table_entries: int | None, dt_ms: float
) -> tuple[Spec, Profile]:
    *inner, last = spec.layers or (LayerSpec(), LayerSpec())
    layers = [*(layer.replace(size=hidden) for layer in inner), last]
    return spec.replace(dt_ms=dt_ms, layers=layers), load_profile(
        profile, weight_bits=weight_bits, table_entries=table_entries
    )


def _validate(
    point: dict[str, Any],
    fold: int,
    seed: int,
    spec: dict[str, Any],
    profile: dict[str, Any],
    data: Dataset,
    options: dict[str, Any],
) -> Result:
    split = Splitter(data).split(seed, _FOLDS, fold)
    candidate_spec, candidate_profile = _candidate(Spec(**spec), profile_from_keys(profile, "hw"), **point)
    model = train(split.training, **options, spec=candidate_spec, hw=candidate_profile, seed=seed, threads=1)
    summary = compare(model, split.test, brian2_samples=0, threads=1, units=split.units).summary()
    figures = processor_figures(model, split.test.samples)
    return {
        "accuracy": summary["balanced_accuracy"],
        **{key: summary["cost"][key] for key in ("table_bytes", "synaptic_events")},
        **{key: figures[key] for key in ("flash_bytes", "ram_bytes", "instructions")},
    }


def _table_lengths(space: Space, profile: Profile, network: Network) -> Sequence[int | None]:
    if (longest := profile.longest_table) is None:
        return [None]
    if space.table_entries or network.layers[0].neuron.is_piecewise_linear:
        return space.table_entries or [longest]
    return sorted({min(_SHORT_TABLE, longest), longest})


def _points(
    data: Dataset, options: Options, space: Space, max_bytes: int | None
) -> list[tuple[dict[str, Any], Result]]:
    """The candidates that fit the profile and the byte limit, each with its size. Nothing is trained for this."""
    learner, spec, profile = options.resolve()
    if profile is None:
        raise NeurosnnError("learner: it has no hardware profile, so there is no size to search over")
    usual = untrained_classifier(data, learner, spec, profile, options.seed).model.network
    dt_ms, lengths = usual.dt_ms, _table_lengths(space, profile, usual)
    points, refusal = [], None
    for hidden, bits, factor in product(space.hidden, space.weight_bits, space.step_factors):
        point = {"hidden": hidden, "weight_bits": bits, "dt_ms": round(dt_ms * factor, 9)}
        try:
            candidate_spec, candidate_profile = _candidate(spec, profile, **point, table_entries=None)  # type: ignore[arg-type]
            network = untrained_classifier(data, learner, candidate_spec, candidate_profile, options.seed).model.network
        except NeurosnnError as error:
            refusal = error
            continue
        size = {
            "weight_bytes": sum(-(-layer.weights.size * bits // 8) for layer in network.layers),
            "steps": network.steps,
        }
        points += [(point | {"table_entries": entries}, size) for entries in lengths]
    if not points:
        raise refusal or NeurosnnError("search: one of the lists to search over is empty")
    smallest = min(size["weight_bytes"] for _, size in points)
    if max_bytes is not None and smallest > max_bytes:
        raise NeurosnnError(
            f"max_bytes: {max_bytes}, but the smallest candidate has {smallest} bytes of weights; lower --hidden"
        )
    return [(point, size) for point, size in points if max_bytes is None or size["weight_bytes"] <= max_bytes]


def _burden(row: Result) -> tuple[float, ...]:
    return row["weight_bytes"], row["table_bytes"], row["instructions"], -row["validation_accuracy"]


def _choose(rows: list[Result], has_limit: bool, min_accuracy: float | None) -> Result | None:
    """Under a limit on size or cost alone, the most accurate. Otherwise the smallest that is accurate enough."""
    best = max(row["validation_accuracy"] for row in rows)
    needed = min_accuracy
    if needed is None:
        needed = best if has_limit else best - _TOLERANCE
    return min((row for row in rows if row["validation_accuracy"] >= needed - 1e-12), key=_burden, default=None)


def _why_none(rows: list[Result], affordable: list[Result], budget: Budget, min_accuracy: float | None) -> str:
    if not affordable:
        return budget.shortfall(min(rows, key=budget.load))
    best = max(row["validation_accuracy"] for row in affordable)
    return f"min_accuracy: {min_accuracy:.1%}, but the best candidate reached {best:.1%}"


def _plot(rows: list[Result], chosen: Result | None) -> bytes:
    plot, [[axes]] = plots.figure(height=3.6, width=6)
    for bits in sorted({row["weight_bits"] for row in rows}):
        points = [(row["weight_bytes"], row["validation_accuracy"]) for row in rows if row["weight_bits"] == bits]
        axes.plot(*zip(*points, strict=True), "o", markersize=4, alpha=0.7, label=f"{bits} bits")
    frontier = np.maximum.accumulate([row["validation_accuracy"] for row in rows])
    axes.step([row["weight_bytes"] for row in rows], frontier, where="post", color=plots.FAINT, zorder=0)
    if chosen:
        axes.plot(
            chosen["weight_bytes"],
            chosen["validation_accuracy"],
            "o",
            markersize=11,
            fillstyle="none",
            color="black",
            label="chosen",
        )
    axes.set(xscale="log", xlabel="bytes of weights", ylabel="balanced accuracy on validation rows")
    axes.legend(frameon=False)
    return plots.image_bytes(plot)


def search(
    data: Dataset,
    out: str | Path,
    *,
    space: Space | None = None,
    max_bytes: int | None = None,
    min_accuracy: float | None = None,
    test: Dataset | Sources | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **keywords: Any,
) -> Result:
    """Select by balanced accuracy on validation rows, train the choice on all training rows, and only then test it.

    The test rows are those that `build` holds out for the same seed. `keywords` are those of `train`, and the
    budget as in `build`.
    """
    budget = Budget(**{key: keywords.pop(key) for key in Budget.model_fields if key in keywords})
    out, options = Path(out), Options(**keywords)
    files.check_folder(out, [*_RESULTS, INTERRUPTED])
    split = split_for(data, test, options.seed)
    training, test = split.training, split.test
    points = _points(training, options, space or Space(), max_bytes)
    _, spec, profile = options.resolve()
    assert profile is not None
    folds = range(_FOLDS if len(training) < _ROWS_FOR_ONE_FOLD else 1)
    learning = {"learner": options.learner, "recipe": options.recipe}
    trials = iter(
        TrialRunner(out / "trials", jobs, scheduler).run(
            _validate,
            [{"point": point, "fold": fold, "seed": options.seed} for point, _ in points for fold in folds],
            "searching",
            spec=spec.model_dump(exclude_unset=True),
            profile=profile.model_dump(),
            data=training,
            options=learning,
        )
    )
    rows = []
    for point, size in points:
        by_fold = [next(trials) for _ in folds]
        means = {key: float(np.mean([trial[key] for trial in by_fold])) for key in by_fold[0]}
        rows.append(point | size | {"validation_accuracy": means.pop("accuracy")} | means)
    rows.sort(key=_burden)
    for row in rows:
        row["pareto"] = not any(
            _burden(other) != _burden(row) and all(map(np.less_equal, _burden(other), _burden(row))) for other in rows
        )
    affordable = [row for row in rows if budget.load(row) <= 1]
    model, chosen = None, None
    while (
        model is None and affordable and (chosen := _choose(affordable, bool(max_bytes or budget.limits), min_accuracy))
    ):
        candidate_spec, candidate_profile = _candidate(spec, profile, **{key: chosen[key] for key in points[0][0]})
        model = train(training, **learning, spec=candidate_spec, hw=candidate_profile, seed=options.seed)
        if budget.load(figures := processor_figures(model, training.samples)) > 1:
            # Trained on all the rows, it fires more than it did in its trials.
            affordable.remove(chosen)
            chosen |= {key: figures[key] for key in budget.limits}
            model = None
    contents: dict[str, str | bytes] = {
        "pareto.csv": records_text(rows),
        "pareto.png": _plot(rows, chosen if model else None),
    }
    if model is None:
        files.write_folder(out, contents, replace_all=True)
        raise NeurosnnError(f"{_why_none(rows, affordable, budget, min_accuracy)}; see {out / 'pareto.csv'}")
    with keeping(model, out):
        tested = compare(model, test, brian2_samples=0, units=split.units).summary()
        summary = {
            "chosen": chosen,
            **{key: tested[key] for key in ("accuracy", "balanced_accuracy", "recall", "beats_guessing")},
            "split": split.summary(),
            "device": device_figures(model, test.samples),
            "test_rows": len(test),
            "pareto": [row for row in rows if row["pareto"]],
        }
        contents |= {"model.snn": storage.model_bytes(model), "summary.json": json.dumps(summary, indent=1) + "\n"}
        files.write_folder(out, contents, replace_all=True)
    return summary
