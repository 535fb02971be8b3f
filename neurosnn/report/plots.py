"""The report's plots. Each returns a matplotlib Figure, which `save` writes; none touches pyplot's global state."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from neurosnn.backends.results import Run
from neurosnn.data.streams.timing import stretches
from neurosnn.encoding.readouts import NO_ANSWER
from neurosnn.errors import NeurosnnError
from neurosnn.evaluation.timeline import Timeline
from neurosnn.model.model import History, Model
from neurosnn.quantization.diagnostics import table_curves
from neurosnn.support import files

FLOAT, FIXED, FAINT = "#1f6fb2", "#d9600b", "#8a939c"
_SIGNATURE = "neurosnn"
_FORMATS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}
_MOST_TRACES = 4
_MOST_LAYERS = 4
_MOST_STRETCHES = 40


def figure(
    rows: int = 1,
    columns: int = 1,
    height: float = 3.0,
    width: float = 5.2,
    on: SubFigure | None = None,
    **shared: Any,
) -> tuple[Figure, Any]:
    """With its axes by (row, column). `on` is a part of another figure to draw on instead."""
    made = Figure(figsize=(width, height), layout="constrained") if on is None else on.get_figure(root=True)
    grid = (on or made).subplots(rows, columns, squeeze=False, **shared)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return made, grid


def legend_above(axes: Axes) -> None:
    """There it hides no data."""
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=8, columnspacing=1)


def image_bytes(plot: Figure, suffix: str = ".png", dpi: int = 140) -> bytes:
    buffer = io.BytesIO()
    metadata = {_FORMATS[suffix]: _SIGNATURE}
    # Publishers refuse the Type 3 fonts that a PDF would get otherwise.
    with warnings.catch_warnings(), matplotlib.rc_context({"pdf.fonttype": 42}):
        # A class name in a script that the font lacks is drawn as boxes; the report's table has it as text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot.savefig(buffer, format=suffix[1:], dpi=dpi, metadata=metadata)
    return buffer.getvalue()


def _is_plot(path: Path) -> bool:
    if path.suffix.lower() not in _FORMATS or path.stat().st_size > 1 << 26:
        return False
    body = path.read_bytes()
    return any(mark in body for mark in (b"Software\0neurosnn", b"<dc:title>neurosnn<", b"/Creator (neurosnn)"))


def check_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise NeurosnnError(f"{path}: a plot's name must end in {', '.join(_FORMATS)}")
    files.check_file(path, _is_plot)


def save(plot: Figure, path: str | Path) -> None:
    check_path(Path(path))
    with files.atomic_file(Path(path), _is_plot) as stream:
        stream.write(image_bytes(plot, Path(path).suffix.lower()))


def learning_curve(history: History) -> Figure:
    plot, [[axes]] = figure()
    epoch, split = np.arange(1, len(history.score) + 1), history.float_epochs
    axes.plot(epoch[:split], history.score[:split], color=FLOAT, label="float")
    if split < len(epoch):
        axes.plot(
            epoch[max(split - 1, 0) :],
            history.score[max(split - 1, 0) :],
            color=FIXED,
            label="integer engine",
        )
    axes.plot(history.kept_epoch, history.kept_score, "o", color="black", markersize=4, label="kept")
    axes.set(xlabel="epoch", ylabel=f"{history.score_name} while training")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, loc="lower right")
    return plot


def confusion_matrix(labels: NDArray[np.intp], answers: NDArray[np.intp], classes: Sequence[str]) -> Figure:
    """Labels and answers are class numbers. Shading is by each row's share."""
    known, size = (labels >= 0) & (labels < len(classes)), len(classes)
    counts = np.zeros((size, size + bool((answers == NO_ANSWER).any())), int)
    np.add.at(counts, (labels[known], answers[known]), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    plot, [[axes]] = figure(height=3.0 + 0.15 * min(size, 12))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if size <= 20:
        names = [name if len(name) <= 16 else name[:15] + "…" for name in classes]
        axes.set_yticks(range(size), names, parse_math=False)
        slanted = {"rotation": 35, "ha": "right"} if sum(map(len, names)) > 30 else {}
        axes.set_xticks(range(counts.shape[1]), [*names, "no answer"][: counts.shape[1]], parse_math=False, **slanted)
        for row, column in zip(*np.nonzero(counts), strict=True):
            ink = "white" if shares[row, column] > 0.6 else "black"
            axes.text(
                column,
                row,
                counts[row, column],
                ha="center",
                va="center",
                color=ink,
                fontsize=9 if size < 9 else 7,
            )
    axes.set(xlabel="predicted", ylabel="true")
    return plot


def rasters(runs: Mapping[str, Run], sample: int = 0, on: SubFigure | None = None) -> Figure:
    """One sample's spikes, from the inputs down. A second run is drawn over the first."""
    first = next(iter(runs.values()))
    levels = [
        level
        for level in range(len(first.layers) + 1)
        if not level or any(run.layers[level - 1].total for run in runs.values())
    ]
    plot, grid = figure(
        len(levels[: _MOST_LAYERS + 1]),
        height=1.0 + 1.3 * len(levels[: _MOST_LAYERS + 1]),
        sharex=True,
        on=on,
    )
    styles = [
        {"marker": "|", "color": FLOAT, "markersize": 6},
        {"marker": ".", "color": FIXED, "markersize": 2.5},
    ]
    for level, axes in zip(levels, grid[:, 0], strict=False):
        for (name, run), style in zip(runs.items(), styles if level else [styles[0] | {"color": FAINT}], strict=False):
            spikes = (run.inputs, *run.layers)[level][[sample]]
            axes.plot(spikes.time_ms, spikes.neuron, linestyle="none", label=name, rasterized=True, **style)
        axes.set(ylabel=f"layer {level}" if level else "inputs", ylim=(-1, spikes.size))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel="time (ms)", xlim=(-first.inputs.dt_ms, first.inputs.steps * first.inputs.dt_ms))
    if len(levels) > 1 and len(runs) > 1:
        plot.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return plot


def potentials(runs: Mapping[str, Run], sample: int = 0, on: SubFigure | None = None) -> Figure:
    """The few most excited neurons of each layer, in real units. The runs must have recorded potentials."""
    first = next(iter(runs.values()))
    if any(run.potentials is None for run in runs.values()) or first.potentials is None:
        raise NeurosnnError("potentials: run with potentials=True to plot them")
    layers = list(range(len(first.layers)))[-_MOST_LAYERS:]
    plot, grid = figure(len(layers), height=1.0 + 1.3 * len(layers), sharex=True, on=on)
    time_ms = np.arange(first.inputs.steps) * first.inputs.dt_ms
    styles = [{"color": FLOAT, "linewidth": 2.2, "alpha": 0.5}, {"color": FIXED, "linewidth": 0.9}]
    for index, axes in zip(layers, grid[:, 0], strict=True):
        shown = np.argsort(-first.potentials[index][sample].max(axis=0))[:_MOST_TRACES]
        for (name, run), style in zip(runs.items(), styles, strict=False):
            assert run.potentials is not None
            axes.plot(time_ms, run.potentials[index][sample][:, shown] * run.units[index], **style)[0].set_label(name)
        axes.set_ylabel(f"layer {index + 1}")
    axes.set_xlabel("time (ms)")
    if len(runs) > 1:
        plot.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return plot


def activity(runs: Mapping[str, Run], sample: int = 0) -> Figure:
    """Rasters and potentials side by side."""
    plot = Figure(figsize=(10.4, 5), layout="constrained")
    left, right = plot.subfigures(1, 2, squeeze=False)[0]
    rasters(runs, sample, left)
    return potentials(runs, sample, right)


def tables(model: Model) -> Figure:
    """Each lookup table over the kernel that it stands for."""
    fixed = model.require_fixed()
    pairs = [
        (layer, rounded) for layer, rounded in zip(model.network.layers, fixed.layers, strict=True) if rounded.tables
    ]
    if not pairs:
        raise NeurosnnError(f"tables: {fixed.profile.name} has none")
    plot, grid = figure(len(pairs[:_MOST_LAYERS]), 2, height=1.0 + 1.3 * len(pairs[:_MOST_LAYERS]))
    for number, (pair, row) in enumerate(zip(pairs, grid, strict=False), 1):
        curves = table_curves(*pair, fixed.steps, fixed.dt_ms)
        for (name, (table, stored, ideal)), axes in zip(curves.items(), row, strict=False):
            time_ms = np.arange(min(fixed.steps, 3 * table.span_steps // 2)) * fixed.dt_ms
            axes.plot(time_ms, ideal[: len(time_ms)], color=FLOAT, linewidth=2.2, alpha=0.5, label="kernel")
            axes.step(time_ms, stored[: len(time_ms)], where="mid", color=FIXED, linewidth=0.9, label="table")
            axes.set(ylabel=f"layer {number} {'ε' if name == 'kernel' else 'ρ'}", xlabel="ms")
        row[1].set_visible(len(curves) > 1)
    plot.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return plot


def weight_ranges(model: Model) -> Figure:
    """Each layer's real weights, against the range that its integer format covers."""
    fixed = model.require_fixed()
    allowed, shown = fixed.profile.weight_format, min(len(fixed.layers), _MOST_LAYERS)
    plot, grid = figure(shown, height=1.0 + 1.3 * shown)
    for number, (layer, rounded, axes) in enumerate(
        zip(model.network.layers, fixed.layers, grid[:, 0], strict=False), 1
    ):
        ends = (allowed.lowest - 0.5) * rounded.column_steps.max(), (allowed.highest + 0.5) * rounded.column_steps.max()
        span = min(ends[0], layer.weights.min()), max(ends[1], layer.weights.max())
        axes.axvspan(*ends, color=FIXED, alpha=0.13, linewidth=0, label=f"{allowed.bits}-bit range")
        axes.stairs(*np.histogram(layer.weights, 64, span), fill=True, color=FLOAT, label="weights")
        axes.set_ylabel(f"layer {number}")
    axes.set_xlabel("weight")
    plot.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return plot


def accuracy_by_bits(accuracies: Mapping[int, float], float_accuracy: float) -> Figure:
    plot, [[axes]] = figure()
    axes.axhline(float_accuracy, color=FLOAT, linewidth=2.2, alpha=0.5, label="float")
    axes.plot(list(map(str, accuracies)), list(accuracies.values()), "o-", color=FIXED, label="integer engine")
    axes.set(xlabel="weight bits", ylabel="accuracy", ylim=(max(0.0, min(accuracies.values()) - 0.1), 1.01))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, loc="lower right")
    return plot


def accuracy_under_faults(levels: Sequence[Mapping[str, Any]]) -> Figure:
    """The mean over the chips, in a band from the worst to the best."""
    faults = list(dict.fromkeys(row["fault"] for row in levels))
    plot, grid = figure(2, 2, height=4.4, sharey=True)
    for fault, axes in zip(faults, grid.flat, strict=True):
        own = {key: [row[key] for row in levels if row["fault"] == fault] for key in levels[0]}
        places = [f"{100 * level:g}" for level in own["level"]]
        axes.fill_between(places, own["lowest"], own["highest"], color=FIXED, alpha=0.18, linewidth=0)
        axes.plot(places, own["accuracy"], "o-", color=FIXED, markersize=3)
        axes.set(xlabel=f"{fault.replace('_', ' ')} (%)", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in grid[:, 0]:
        axes.set_ylabel("accuracy")
    return plot


def timeline(followed: Timeline) -> Figure:
    """Of the first frames, as far as they hold a few dozen stretches."""
    names, period = followed.readout.classes, followed.period_s or 1
    frames = int(np.flatnonzero(np.append(followed.starts, True))[: _MOST_STRETCHES + 1][-1])
    made, ((axes,),) = figure(height=min(6.0, 1.6 + 0.22 * len(names)))
    for values, height, colour in ((followed.truth[:frames], 0.9, "#d5dbe0"), (followed.answers[:frames], 0.4, FIXED)):
        runs = stretches(np.diff(values, prepend=-3) != 0)
        for row in np.unique(values[(values >= NO_ANSWER) & (values < len(names))]):
            spans = [(run.start * period, (run.stop - run.start) * period) for run in runs if values[run.start] == row]
            axes.broken_barh(spans, (row - height / 2, height), facecolor=colour, linewidth=0)
    if len(names) <= _MOST_STRETCHES:
        axes.set_yticks(range(NO_ANSWER, len(names)), ["(none)", *(name[:16] for name in names)], parse_math=False)
    axes.set(xlabel="seconds" if followed.period_s else "frames", ylim=(len(names) - 0.5, NO_ANSWER - 0.5))
    return made
