"""`SpikingClassifier`: the scikit-learn face of `neurosnn.train`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosnn import data
from neurosnn.core.spec import Spec, as_spec
from neurosnn.core.spikes import SpikeTimes
from neurosnn.data import Dataset, Images, Samples, Sequences
from neurosnn.encoding.readouts import softmax
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.catalog import DEFAULT_PROFILE, ProfileLike
from neurosnn.learners import DEFAULT_LEARNER, LearnerLike
from neurosnn.model.inference import class_scores
from neurosnn.training.fit import train


class SpikingClassifier(ClassifierMixin, BaseEstimator):
    """A spiking network that predicts on the integer engine of its profile, or in float if `hw` is None.

    X is a table (an array, or a DataFrame with gaps and categories), series (cases, time, channels), images,
    `SpikeTimes`, or a list of event arrays. After `fit`, `model_` is the model to save or export.

    scikit-learn needs a class for every row. Where the readout gives no answer, `predict` gives the one with the
    best score, and among equals the commonest in training; `neurosnn.predict(clf.model_, X)` gives None there.
    """

    def __init__(
        self, learner: LearnerLike = DEFAULT_LEARNER, hw: ProfileLike | None = DEFAULT_PROFILE,
        weight_bits: int | None = None, random_state: Any = None, *, spec: Spec | str | Path | None = None,
        recipe: str = "repaired", epochs: int | None = None, class_weight: str | Mapping[Any, float] | None = None,
        sensor_size: Sequence[int] | None = None, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.learner = learner
        self.hw = hw
        self.weight_bits = weight_bits
        self.random_state = random_state
        self.spec = spec
        self.recipe = recipe
        self.epochs = epochs
        self.class_weight = class_weight
        self.sensor_size = sensor_size
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    @property
    def _threads(self) -> int | None:
        """One by default and all for a negative number, as elsewhere in scikit-learn."""
        return None if (self.n_jobs or 1) < 0 else self.n_jobs or 1

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, SpikeTimes | Sequences | Images) or data.holds_events(X):
            return X
        if isinstance(X, pd.DataFrame):
            # Later frames are matched by name, so their order and any further columns do not matter.
            return validate_data(self, X, skip_check_array=True) if reset else X
        if not reset and self._frame_columns is not None:
            if np.ndim(X) != 2 or np.shape(X)[1] != len(self._frame_columns):
                raise NeurosnnError(f"X: shape {np.shape(X)}, but (rows, {len(self._frame_columns)}) is needed")
            return pd.DataFrame(X, columns=self._frame_columns)
        if not reset and self.model_.features and self.model_.features.kind == "series":
            return X
        return validate_data(self, X, reset=reset, allow_nd=True, ensure_all_finite="allow-nan")

    def _full_spec(self) -> Spec:
        spec = as_spec(self.spec)
        weights: Any = self.class_weight
        if isinstance(weights, Mapping):
            # As in scikit-learn: a fold may lack a class, but then every class that it has must be named.
            known = set(self.classes_.tolist())
            if (unknown := set(weights) - known) and known - set(weights):
                raise NeurosnnError(f"class_weight: no class is called {unknown.pop()!r}; y has {sorted(known)}")
            weights = {str(label): weights.get(label, 1.0) for label in self.classes_}
        return spec if weights is None else spec.replace(training=spec.training.replace(class_weight=weights))

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise NeurosnnError("SpikingClassifier requires y to be passed, but the target y is None")
        self._frame_columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        X, y = self._checked(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(range(len(X)), y)
        check_classification_targets(y)
        self.classes_, index, self._class_rows = np.unique(y, return_inverse=True, return_counts=True)
        sensor_size = tuple(self.sensor_size or data.sensor_size_of(X)) if data.holds_events(X) else None
        samples: Samples = data.from_events(X, sensor_size) if sensor_size else data.as_samples(X)
        left_out = data.unusable_columns(samples) if self._frame_columns and isinstance(samples, pd.DataFrame) else {}
        if isinstance(samples, pd.DataFrame):
            left_out = left_out if len(left_out) < samples.shape[1] else {}
            samples = samples.drop(columns=list(left_out))
        is_seed = isinstance(self.random_state, int | np.integer)
        labels = np.array([str(label) for label in self.classes_])[index]
        model = train(
            Dataset(samples, labels, left_out=left_out, neurons=math.prod(sensor_size or [0])),
            spec=self._full_spec(), learner=self.learner, recipe=self.recipe, hw=self.hw, weight_bits=self.weight_bits,
            epochs=self.epochs, threads=self._threads,
            seed=int(self.random_state if is_seed else check_random_state(self.random_state).randint(1 << 31)),
        )  # fmt: skip
        self.model_ = model.replace(sensor_size=sensor_size)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "model_")
        logits = class_scores(self.model_, self._checked(X, reset=False), self._threads)[1]
        order = [self.model_.require_readout().classes.index(str(label)) for label in self.classes_]
        # Far below one integer unit of any score, so it breaks ties and nothing else.
        return softmax(logits[:, order] + 1e-13 * self._class_rows.argsort(kind="stable").argsort() / len(order))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
