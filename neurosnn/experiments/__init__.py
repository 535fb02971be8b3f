"""The experiments of Lin et al. (2021) and Baagyere et al. (2020), and three of our own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from neurosnn.errors import NeurosnnError, nearest, notices
from neurosnn.experiments import baagyere, leak, lin_classes, lin_trains, memory, xor
from neurosnn.experiments.protocol import IMAGE_SUFFIXES, Output, Protocol
from neurosnn.support import files
from neurosnn.support.spreadsheets import records_text
from neurosnn.support.trials import Result

__all__ = ["EXPERIMENTS", "Protocol", "reproduce"]


@dataclass(frozen=True)
class Experiment:
    title: str
    run: Callable[[Protocol], Output]
    needs_pima: bool = False


EXPERIMENTS = {
    "lin-figure-2": Experiment("One spike train being learned, epoch by epoch", lin_trains.figure_2),
    "lin-figure-3": Experiment("C and epochs against the numbers of inputs and hidden neurons", lin_trains.figure_3),
    "lin-figure-4": Experiment("C and epochs against firing rate and train length", lin_trains.figure_4),
    "lin-quoted": Experiment(
        "The points of Figures 3 and 4 that the text quotes, and the two hardest", lin_trains.quoted
    ),
    **{
        f"lin-figure-{number}": Experiment(
            f"Learning to classify {name}", partial(lin_classes.figure, name), name == "pima"
        )
        for number, name in enumerate(lin_classes.SETTINGS, 5)
    },
    "lin-table-5": Experiment("Classification accuracy", lin_classes.table_5),
    **{
        f"baagyere-figure-{number}": Experiment(
            f"Accuracy against desired spikes, {kind}", partial(baagyere.accuracy_figure, names)
        )
        for number, kind, names in (
            (1, "two classes", baagyere.BINARY),
            (2, "more classes", baagyere.MULTICLASS),
        )
    },
    **{
        f"baagyere-figure-{number}": Experiment(
            f"C by class on {name}", partial(baagyere.correlation_figure, name), name == "pima"
        )
        for number, name in enumerate(("wdbc", "iris", "vehicle", "page_blocks", "bupa", "ionosphere", "pima"), 3)
    },
    **{
        f"baagyere-table-{number}": Experiment(f"Test accuracy on {', '.join(names)}", partial(baagyere.table, names))
        for number, names in ((2, ("iris",)), (3, ("wdbc",)), (4, ("ionosphere", "bupa", "pima")))
    },
    "baagyere-summary": Experiment(
        "Test accuracy on every set", partial(baagyere.table, baagyere.BINARY + baagyere.MULTICLASS)
    ),
    "xor": Experiment("Bohte's temporal XOR under each gradient learner", xor.run),
    "memory": Experiment("Long-term memory against latest-spike refractoriness", memory.run),
    "label-leak": Experiment("What bias spikes that depend on the label do to accuracy", leak.run),
}


def _chosen(names: Sequence[str], protocol: Protocol) -> list[str]:
    chosen = []
    for name in map(str.casefold, names):
        group = [
            own for own in EXPERIMENTS if name in ("all", own.partition("-")[0]) and name in ("all", "lin", "baagyere")
        ]
        if not group and name not in EXPERIMENTS:
            raise NeurosnnError(
                f"experiment: {name!r} is unknown; {nearest(name, [*EXPERIMENTS, 'all', 'lin', 'baagyere'])}"
            )
        for own in group or [name]:
            if not EXPERIMENTS[own].needs_pima or protocol.pima:
                chosen.append(own)
            elif group:
                notices.info("%s is left out: it needs --pima FILE", own)
            else:
                raise NeurosnnError(
                    f"{own}: the Pima set has been withdrawn and is never downloaded; give your copy with --pima"
                )
    return list(dict.fromkeys(chosen))


def reproduce(names: Sequence[str], protocol: Protocol) -> dict[str, list[Result]]:
    """Writes NAME.csv, NAME.png and NAME.pdf for each experiment, as it finishes. Returns the CSV files' rows."""
    chosen, results = _chosen(names, protocol), {}
    files.check_folder(protocol.out, [name + suffix for name in chosen for suffix in (".csv", *IMAGE_SUFFIXES)])
    for name in chosen:
        output = EXPERIMENTS[name].run(protocol)
        tables = {
            f"{name}{suffix}.csv": records_text(rows) for suffix, rows in ({"": output.rows} | output.details).items()
        }
        images = {name + suffix: body for suffix, body in output.images(protocol.shortcut).items()}
        files.write_folder(protocol.out, {**tables, **images})
        results[name] = output.rows
    return results
