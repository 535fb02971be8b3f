"""Training a classifier whose C meets a budget of flash, RAM and instructions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from math import log2
from typing import Any

import numpy as np

from neurosnn.core.spec import LayerSpec, Spec
from neurosnn.data import Dataset, Stream
from neurosnn.errors import NeurosnnError, notices, quiet
from neurosnn.export.device import Budget, Figures, processor_figures
from neurosnn.model.model import Model
from neurosnn.quantization import to_fixed
from neurosnn.training.fit import fit_classifier
from neurosnn.training.options import Options
from neurosnn.training.prepare import Untrained, classification_job, initialized, untrained_classifier
from neurosnn.training.sizing import Trials

_ROWS_TO_COST_ON = 200
_FINALISTS = 3
_FURTHER_ATTEMPTS = 4
_HIDDEN_SIZES = (192, 128, 96, 64, 48, 32, 24, 16, 8)


@dataclass(frozen=True)
class _Saving:
    """One way to spend less. `harm` is a rough loss of accuracy in points, and only orders the candidates."""

    harm: float = 0.0
    key: str = ""
    value: Any = None


def _savings(usual: Untrained, given: Spec, options: Options) -> list[list[_Saving]]:
    """For each thing that the user has left open: no saving, and then ever greater ones."""
    spec, summary, axes = usual.spec, usual.summary, []
    first = given.layers[0] if given.layers else LayerSpec()
    if len(spec.layers) > 1 and first.size is None and first.weights is None:
        size = spec.layers[0].size or 0
        axes.append(
            [_Saving(0.4 * log2(size / less) + 8 / less, "size", less) for less in _HIDDEN_SIZES if less < size]
        )
    if len(terminals_ms := spec.layers[0].terminals_ms) > 1 and "terminals_ms" not in first.given():
        axes.append(
            [_Saving(1.0, "terminals_ms", terminals_ms[:: len(terminals_ms) - 1]), _Saving(2.0, "terminals_ms", (0,))]
        )
    if summary.is_static and given.dt_ms is None and spec.dt_ms:
        axes.append(
            [_Saving(harm, "dt_ms", factor * spec.dt_ms) for harm, factor in ((0.3, 4 / 3), (0.8, 2), (3.0, 4))]
        )
    if summary.kind == "table" and "fields" not in given.encoder.given() and spec.encoder.fields > 2:
        axes.append([_Saving(0.6, "fields", 2)])
    if options.weight_bits is None and (profile := summary.profile):
        axes.append(
            [_Saving(harm, "weight_bits", bits) for harm, bits in ((0.2, 4), (1.0, 2)) if bits < profile.weight_bits]
        )
    return [[_Saving(), *axis] for axis in axes]


def _with_savings(options: Options, given: Spec, savings: tuple[_Saving, ...]) -> Options:
    keys = {saving.key: saving.value for saving in savings if saving.key}
    # Naming the layers also settles their size, which training would otherwise choose anew.
    first, *others = given.layers or (LayerSpec(), LayerSpec())
    spec = given.replace(
        layers=[first.replace(**{key: keys[key] for key in ("size", "terminals_ms") if key in keys}), *others],
        encoder=given.encoder.replace(fields=keys["fields"]) if "fields" in keys else given.encoder,
        **({"dt_ms": keys["dt_ms"]} if "dt_ms" in keys else {}),
    )
    return options.replace(spec=spec, weight_bits=keys.get("weight_bits", options.weight_bits), resume=False)


def figures_before_training(data: Dataset, options: Options) -> Figures:
    """With the starting weights. Flash and RAM hardly change in training, and instructions follow the spikes."""
    learner, given, profile = options.resolve()
    assert profile is not None
    is_stream = isinstance(data.samples, Stream)
    some = data if is_stream else data.take(np.arange(0, len(data), 1 + len(data) // _ROWS_TO_COST_ON))
    with quiet():
        untrained = untrained_classifier(data, learner, given, profile, options.seed)
        job = classification_job(untrained.model, some, untrained.spec.training, threads=1)
        network = initialized(job, learner, untrained.spec.gives_weights, options.seed).network
        return processor_figures(
            untrained.model.replace(network=network, fixed=to_fixed(network, profile, job.inputs)), some.samples
        )


def _best_first(data: Dataset, finalists: list[Options]) -> list[Options]:
    trials = Trials(data, finalists[0])
    if len(finalists) == 1 or not trials.can_tell:
        return finalists
    return sorted(finalists, key=lambda options: trials.losses(*options.resolve()[1:], quantizes=True).mean())


def _attempts(data: Dataset, options: Options, budget: Budget) -> Iterator[Options]:
    """What to train, one after another, until a trained model fits."""
    learner, given, profile = options.resolve()
    if profile is None:
        raise NeurosnnError("budget: this model stays in float and has no export to measure; name a profile with --hw")
    axes = _savings(untrained_classifier(data, learner, given, profile, options.seed), given, options)
    choices = sorted(product(*axes), key=lambda savings: sum(saving.harm for saving in savings))
    candidates = [_with_savings(options, given, savings) for savings in choices]
    # The last candidate saves most, but its narrow weights may take longer to unpack than the usual ones.
    extremes = [candidates[-1], candidates[-1].replace(weight_bits=options.weight_bits)]
    costed = [(figures_before_training(data, extreme), extreme) for extreme in extremes]
    nearest, cheapest = min(costed, key=lambda pair: budget.load(pair[0]))
    if budget.load(nearest) > 1:
        raise NeurosnnError(budget.shortfall(nearest))
    fitting = (candidate for candidate in candidates if budget.load(figures_before_training(data, candidate)) <= 1)
    if (first := next(fitting)) is candidates[0]:
        yield options
    yield from _best_first(data, [first, *islice(fitting, _FINALISTS - 1)])
    yield from islice(fitting, _FURTHER_ATTEMPTS)
    yield cheapest


def fit_within(data: Dataset, options: Options, budget: Budget) -> Model:
    """The usual model if it fits, and else the one that gives up least. The figures are those on the training rows."""
    if not budget.limits:
        return fit_classifier(data, options)
    for attempt in _attempts(data, options, budget):
        model = fit_classifier(data, attempt)
        if budget.load(figures := processor_figures(model, data.samples)) <= 1:
            return model
        notices.info("once trained, the %s network is over the budget", "-".join(map(str, model.network.sizes)))
    raise NeurosnnError(budget.shortfall(figures))
