"""Made-up samples for test vectors: one for each class, and the edge cases. No row of the user's is among them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.core.spikes import Spikes
from neurosnn.data import Images, Samples, Sequences
from neurosnn.data.series.layout import numbered_channels
from neurosnn.encoding.columns import NumberColumn, TextColumn
from neurosnn.encoding.features import Features
from neurosnn.errors import quiet
from neurosnn.model.inference import class_scores
from neurosnn.model.initialize import probe_spikes
from neurosnn.model.model import Model

Draws = NDArray[np.float64]
"""By (sample, frame, column): a place on the column's scale or among its categories, from 0 to 1."""

_CANDIDATES = 96
_ROUNDS = 30
_EDGE_CASES = 4
_UNSEEN = "no such category"


def _random_draws(features: Features, count: int, rng: np.random.Generator) -> Draws:
    """A series gets a level and a wave of its own in each channel."""
    shape = count, 1, len(features.columns)
    level = rng.uniform(0, 1, shape)
    if features.kind == "images":
        return level * (rng.random(shape) < rng.uniform(0.05, 0.5, (count, 1, 1)))
    if features.frames == 1:
        return level
    size, speed = rng.uniform(0, 0.7, (count, 1, 1)) * rng.uniform(0, 1, shape), np.exp(rng.uniform(-4, 1, shape))
    waves = np.sin(speed * np.arange(features.frames)[:, None] + rng.uniform(0, 2 * np.pi, shape))
    return 0.5 + rng.uniform(0, 1, (count, 1, 1)) * (level - 0.5) + size * waves


def _numbers(column: NumberColumn, draws: NDArray[np.float64]) -> NDArray[np.float64]:
    """The outer knots may be a training row's own values, so a draw at an end goes well past them."""
    span = column.knots[-1] - column.knots[0]
    inside = np.interp(draws, np.linspace(0, 1, len(column.knots)), column.knots)
    return np.select([draws <= 0, draws >= 1], [column.knots[0] - span, column.knots[-1] + span], inside)


def _spelling(category: str, way: int) -> str:
    """As people and programs write the same category."""
    if category.lstrip("-").isdecimal():
        return [category, f"{category}.0", f" {category},00", f"{category}.000e+00"][way % 4]
    shouted = "".join(letter.upper() if letter.isascii() else letter for letter in category)
    return [category, f" {shouted}\t", shouted[:1] + category[1:]][way % 3]


def _texts(column: TextColumn, draws: NDArray[np.float64]) -> list[str | None]:
    count = len(column.categories)
    return [
        [None, "NA", _UNSEEN, "?"][row % 4]
        if np.isnan(draw)
        else _spelling(column.categories[int(draw * count) % count], row)
        for row, draw in enumerate(draws.tolist())
    ]


def _samples(features: Features, draws: Draws) -> Samples:
    columns = {
        column.name: pd.Series(_texts(column, draws[:, 0, at]), dtype=object)
        if isinstance(column, TextColumn)
        else _numbers(column, draws[:, :, at])
        for at, column in enumerate(features.columns)
    }
    if features.kind == "table":
        return pd.DataFrame(
            {name: values if isinstance(values, pd.Series) else values[:, 0] for name, values in columns.items()}
        )
    values = np.stack([np.asarray(values) for values in columns.values()], axis=2)
    if features.kind != "images":
        return Sequences(values, numbered_channels(values.shape[2]))
    return Images(values.reshape(len(draws), *features.image_shape))


def _edge_cases(features: Features, rng: np.random.Generator) -> Draws:
    """Below and above every range; some gaps; and a row of nothing but gaps, or a series that ends early."""
    draws = _random_draws(features, _EDGE_CASES, rng)
    draws[0], draws[1] = 0, 1
    if features.kind != "images":
        # The first frame of a series stays whole, as the Verilog core takes no sample without a frame.
        first = int(features.kind != "table")
        draws[2, first:][rng.random(draws[2, first:].shape) < 0.4] = np.nan
        draws[3, max(first, features.frames // 2) :] = np.nan
    return draws


def _one_of_each_class(model: Model, features: Features, most: int, rng: np.random.Generator) -> Draws:
    """Random draws first. For a class that none of them gets, the nearest one is varied until it does."""
    classes = np.arange(min(len(model.require_readout().classes), most))
    candidates = _random_draws(features, _CANDIDATES, rng)
    best, leads = candidates[np.zeros(len(classes), int)], np.full(len(classes), -np.inf)
    for _ in range(_ROUNDS):
        answers, logits = class_scores(model, _samples(features, candidates))
        for label in classes:
            lead = logits[:, label] - np.delete(logits, label, axis=1).max(axis=1)
            lead = np.where(answers == label, np.inf, lead)
            if lead.max() > leads[label]:
                best[label], leads[label] = candidates[lead.argmax()], lead.max()
        if not len(missing := classes[leads < np.inf]):
            break
        others = _random_draws(features, _CANDIDATES, rng)
        changes = rng.random((_CANDIDATES, 1, len(features.columns))) < rng.uniform(0.02, 0.5, (_CANDIDATES, 1, 1))
        candidates = np.where(changes, others, best[rng.choice(missing, _CANDIDATES)])
    return best


def _spikes_of_each_class(model: Model, count: int, rng: np.random.Generator) -> Spikes:
    """Random spikes, with those that can find a class first."""
    candidates = probe_spikes(model.network, count if model.readout is None else max(count, _CANDIDATES), rng)
    if model.readout is None:
        return candidates
    first = np.unique(class_scores(model, candidates)[0], return_index=True)[1]
    return candidates[np.concatenate([first, np.setdiff1d(np.arange(len(candidates)), first)])[:count]]


def made_up_samples(model: Model, count: int) -> Samples | Spikes:
    features, rng = model.features, np.random.default_rng(0)
    with quiet():
        if features is None:
            return _spikes_of_each_class(model, count, rng)
        parts = [] if model.readout is None else [_one_of_each_class(model, features, max(1, count - _EDGE_CASES), rng)]
    parts += [_edge_cases(features, rng), _random_draws(features, count, rng)]
    return _samples(features, np.concatenate(parts)[:count])
