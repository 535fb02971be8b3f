"""What every experiment takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from neurosnn.data import Dataset
from neurosnn.errors import NeurosnnError
from neurosnn.experiments.datasets import TITLES, paper_data
from neurosnn.learners import Learner, find_learner
from neurosnn.report import plots
from neurosnn.support.trials import Result, TrialRunner

_QUICK_TRIALS, _QUICK_EPOCH_SHARE = 2, 0.1
IMAGE_SUFFIXES, _PRINT_DPI = (".png", ".pdf"), 200


@dataclass(frozen=True)
class Protocol:
    out: Path = Path("results")
    quick: bool = False
    trials: int | None = None
    methods: Sequence[str] = ()
    """Run only these, such as "ltm" or "ltm-published"."""
    data_dir: Path | None = None
    pima: Path | None = None
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def epochs(self, full: int) -> int:
        return max(2, round(full * _QUICK_EPOCH_SHARE)) if self.quick else full

    def among(self, *methods: str) -> list[str]:
        if not (chosen := [method for method in methods if not self.methods or method in self.methods]):
            raise NeurosnnError(f"method: this experiment has {', '.join(methods)}, not {', '.join(self.methods)}")
        return chosen

    @property
    def shortcut(self) -> str | None:
        """What a figure must say if it does not come from the paper's protocol."""
        if self.quick:
            return "QUICK RUN: fewer trials and epochs than the paper's protocol"
        return f"{self.trials} trial(s), in place of the paper's number" if self.trials else None

    def data(self, name: str) -> Dataset:
        return paper_data(name, self.data_dir, self.pima)

    def available(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name != "pima" or self.pima]

    def repeat(
        self,
        trial: Callable[..., Result],
        settings: Sequence[Mapping[str, Any]],
        full_trials: int,
        **shared: Any,
    ) -> list[list[Result]]:
        """For each setting, its trials. Trial k has the same seed under every setting, so they are paired."""
        count = self.trials or (_QUICK_TRIALS if self.quick else full_trials)
        tasks = [{**setting, "seed": self.seed * 10_000 + k} for setting in settings for k in range(count)]
        results = TrialRunner(self.out / "trials", self.jobs, self.scheduler).run(
            trial, tasks, trial.__name__, **shared
        )
        return [results[start : start + count] for start in range(0, len(results), count)]


@dataclass(frozen=True)
class Output:
    rows: list[Result]
    plot: Figure
    details: dict[str, list[Result]] = field(default_factory=dict)
    """Further tables, by the end of their file's name."""

    def images(self, shortcut: str | None) -> dict[str, bytes]:
        """By suffix."""
        if shortcut:
            self.plot.supxlabel(shortcut, color="firebrick", fontsize=10, fontweight="bold")
        return {suffix: plots.image_bytes(self.plot, suffix, dpi=_PRINT_DPI) for suffix in IMAGE_SUFFIXES}


def method_options(method: str) -> dict[str, Any]:
    """Experiments run in float, as the papers do, and on one thread each."""
    learner = method.removesuffix("-published")
    return {
        "learner": learner,
        "recipe": "repaired" if learner == method else "published",
        "hw": None,
        "threads": 1,
    }


def mean(trials: Sequence[Result], key: str) -> Any:
    return np.mean([trial[key] for trial in trials], axis=0).tolist()


def spread(trials: Sequence[Result], key: str) -> float:
    return float(np.std([trial[key] for trial in trials]))


def watched(learner: type[Learner], look: Callable[[Learner], None], **attributes: Any) -> type[Learner]:
    """The same learner with these attributes, shown to `look` before its first epoch and after each."""

    def run_epoch(self: Learner, epoch: int, rng: np.random.Generator) -> float | None:
        if epoch == 0:
            look(self)
        result = learner.run_epoch(self, epoch, rng)
        look(self)
        return result

    return type(learner.__name__, (learner,), {"run_epoch": run_epoch, **attributes})


def watched_options(method: str, look: Callable[[Learner], None], **attributes: Any) -> dict[str, Any]:
    options = method_options(method)
    # The class is already the recipe's, so it must not be swapped for its published form again.
    learner = watched(find_learner(options["learner"], options["recipe"]), look, **attributes)
    return options | {"learner": learner, "recipe": "repaired"}


def bars(rows: Sequence[Result], group: str, series: str, value: str, label: str, marks: str | None = None) -> Figure:
    """Grouped bars of `value`, with the paper's values, in the column `marks`, as black dashes."""
    plot, [[axes]] = plots.figure(height=3.8, width=7.5)
    groups, kinds = (list(dict.fromkeys(row[key] for row in rows)) for key in (group, series))
    for number, kind in enumerate(kinds):
        own = [row for row in rows if row[series] == kind]
        places = [groups.index(row[group]) + (number - (len(kinds) - 1) / 2) * 0.8 / len(kinds) for row in own]
        axes.bar(places, [row[value] for row in own], 0.75 / len(kinds), label=kind)
        quoted = [np.nan if row.get(marks or "") is None else row[marks or ""] for row in own]
        axes.plot(
            places,
            quoted,
            "k_",
            markersize=14,
            markeredgewidth=2,
            label="paper" if marks and not number else None,
        )
    axes.set_xticks(range(len(groups)), [TITLES.get(name, name) for name in groups])
    axes.set_ylabel(label)
    plot.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    return plot
