"""`SpikingClassifier`: the scikit-learn face of `neurosnn.train`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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
from neurosnn.data import Dataset, Hints, Images, Sequences
from neurosnn.data.arrays import event_data, from_array
from neurosnn.data.schema import Column
from neurosnn.data.series.layout import has_channels_first
from neurosnn.data.spikes.events import holds_labelled_events
from neurosnn.data.tables.typed import array_cells, frame_cells
from neurosnn.data.tabular import assemble, model_series
from neurosnn.encoding.readouts import softmax
from neurosnn.errors import NeurosnnError, notices
from neurosnn.hw_models.catalog import DEFAULT_PROFILE, ProfileLike
from neurosnn.learners import DEFAULT_LEARNER, LearnerLike
from neurosnn.model.inference import class_scores
from neurosnn.training.fit import train

_LABEL = "(y)"


class SpikingClassifier(ClassifierMixin, BaseEstimator):
    """A spiking network that predicts on the integer engine of its profile, or in float if `hw` is None.

    X is a table (an array, or a DataFrame with gaps and categories), series (cases, time, channels), images,
    `SpikeTimes`, or a list of event arrays. After `fit`, `model_` is the model to save or export.

    A DataFrame's columns get their roles as a file's do, and `kind`, `time`, `group`, `use` and `ignore` overrule
    that. `left_out_` and a notice name each column that is no feature. With `kind="series"` a DataFrame is in long
    form, and each row gets the class of its case. With `kind="stream"` or a `window` in seconds, the rows are
    frames in time order, and each gets the class of the window that ends with it.

    scikit-learn needs a class for every row. Where the readout gives no answer, `predict` gives the one with the
    best score, and among equals the commonest in training; `neurosnn.predict(clf.model_, X)` gives None there.
    """

    def __init__(
        self, learner: LearnerLike = DEFAULT_LEARNER, hw: ProfileLike | None = DEFAULT_PROFILE,
        weight_bits: int | None = None, random_state: Any = None, *, spec: Spec | str | Path | None = None,
        recipe: str = "repaired", epochs: int | None = None, class_weight: str | Mapping[Any, float] | None = None,
        sensor_size: Sequence[int] | None = None, n_jobs: int | None = None,
        kind: str | None = None, time: str | int | None = None, group: str | int | None = None,
        use: Sequence[str | int] | None = None, ignore: Sequence[str | int] | None = None,
        window: float | None = None,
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
        self.kind = kind
        self.time = time
        self.group = group
        self.use = use
        self.ignore = ignore
        self.window = window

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

    def _dataset(self, X: Any, labels: NDArray[np.str_]) -> Dataset:
        hints = Hints(
            kind=self.kind, time=self.time, group=self.group, use=self.use, ignore=self.ignore, window=self.window
        )
        if data.holds_events(X):
            return replace(event_data(X, labels, self.sensor_size), labels=labels)
        if isinstance(X, np.ndarray) and (X.ndim > 2 or hints.kind == "series"):
            samples = from_array(X.reshape(*X.shape[:2], -1) if X.ndim == 2 else X, hints.kind)
            if isinstance(samples, Sequences) and X.ndim == 3 and has_channels_first(X):
                notices.warning("X is read as (cases, channels, time); pass a data.Sequences to fix its layout")
                samples = from_array(X.swapaxes(1, 2), "series")
            return Dataset(samples, labels)
        if not (isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and hints != Hints())):
            return Dataset(data.as_samples(X), labels)
        cells = frame_cells(X) if isinstance(X, pd.DataFrame) else array_cells(X)
        label = Column(name=_LABEL, role="label")
        cells = cells.with_column(_LABEL, labels.tolist())
        kind = hints.kind or ("table" if self.window is None else "stream")
        return replace(assemble(cells, labels, {_LABEL: label}, hints.replace(kind=kind)), window_s=hints.window)

    def fit(self, X: Any, y: Any = None) -> Self:
        if y is None and holds_labelled_events(X):
            y = [X[index][1] for index in range(len(X))]
        if y is None:
            raise NeurosnnError("SpikingClassifier requires y to be passed, but the target y is None")
        self._frame_columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        X, y = self._checked(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(range(len(X)), y)
        check_classification_targets(y)
        self.classes_, index, self._class_rows = np.unique(y, return_inverse=True, return_counts=True)
        classes = tuple(str(label) for label in self.classes_)
        dataset = replace(self._dataset(X, np.array(classes)[index]), classes=classes)
        self.left_out_ = dataset.left_out
        for name, reason in self.left_out_.items():
            notices.warning("the column %r is no feature (%s); use=[%r] makes it one", name, reason, name)
        is_seed = isinstance(self.random_state, int | np.integer)
        # Left out, the default profile gives way to the one that the spec needs.
        hw = {} if self.hw == DEFAULT_PROFILE else {"hw": self.hw}
        self.model_ = train(
            dataset, spec=self._full_spec(), learner=self.learner, recipe=self.recipe, **hw,
            weight_bits=self.weight_bits, epochs=self.epochs, threads=self._threads,
            seed=int(self.random_state if is_seed else check_random_state(self.random_state).randint(1 << 31)),
        )  # fmt: skip
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "model_")
        X, schema = self._checked(X, reset=False), self.model_.input_schema
        if isinstance(X, pd.DataFrame) and schema.kind == "series":
            cases = model_series(frame_cells(X), schema)
            logits = class_scores(self.model_, cases.samples, self._threads)[1][cases.sample_of_row]
        else:
            logits = class_scores(self.model_, X, self._threads)[1]
        # Far below one integer unit of any score, so it breaks ties and nothing else.
        return softmax(logits + 1e-13 * self._class_rows.argsort(kind="stable").argsort() / len(self.classes_))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
