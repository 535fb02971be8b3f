"""Finding a learner by name."""

import pkgutil
from importlib.metadata import entry_points

from neurosnn.errors import NeurosnnError, nearest
from neurosnn.learners.base import Learner

DEFAULT_LEARNER = "ltm"
LearnerLike = str | type[Learner]
_BUILT_IN = {
    "ltm": "neurosnn.learners.ltm:LongTermMemory",
    "least-squares": "neurosnn.learners.least_squares:LeastSquares",
    "multi-resume": "neurosnn.learners.plasticity:MultiReSuMe",
    "multi-stip": "neurosnn.learners.plasticity:MultiStip",
    "spikeprop": "neurosnn.learners.spikeprop:SpikeProp",
    "booij": "neurosnn.learners.spikeprop:Booij",
    "multi-spikeprop": "neurosnn.learners.spikeprop:MultiSpikeProp",
}


def _targets() -> dict[str, str]:
    return _BUILT_IN | {point.name: point.value for point in entry_points(group="neurosnn.learners")}


def is_built_in(name: str) -> bool:
    return name.casefold() in _BUILT_IN


def learner_names() -> list[str]:
    return list(_targets())


def find_learner(learner: LearnerLike, recipe: str = "repaired") -> type[Learner]:
    """A built-in or installed name, "module:Class", or the class itself."""
    found: object = learner
    if isinstance(learner, str):
        target = learner if ":" in learner else _BUILT_IN.get(learner.casefold()) or _targets().get(learner)
        if target is None:
            raise NeurosnnError(f"learner: {learner!r} is unknown; {nearest(learner, learner_names())}")
        try:
            found = pkgutil.resolve_name(target)
        except (ImportError, AttributeError, ValueError) as error:
            raise NeurosnnError(f"learner: cannot import {target!r}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Learner)):
        raise NeurosnnError(f"learner: {learner!r} is not a subclass of neurosnn.learners.Learner")
    if recipe == "repaired":
        return found
    if recipe != "published" or (published := found.as_published()) is None:
        raise NeurosnnError(f"recipe: {learner} has no {recipe!r} recipe; ltm and least-squares have 'published'")
    return published
