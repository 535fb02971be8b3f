"""Immutable, validated plain data: the base of specs, networks and everything a model file holds."""

import tomllib
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from neurosnn.errors import NeurosnnError, nearest
from neurosnn.support import limits

RecordType = TypeVar("RecordType", bound="Record")


def frozen_array(values: object, dtype: DTypeLike) -> NDArray[Any]:
    """A read-only copy. Refuses what a cast would change silently: text, NaN, fractions, overflow."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise NeurosnnError(f"must hold numbers, not {given.dtype}")
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        raise NeurosnnError("holds NaN or infinity")
    with np.errstate(invalid="ignore"):
        array = np.array(given, dtype, order="C")
    if array.dtype.kind == "i" and array.dtype != given.dtype and (changed := array != given).any():
        raise NeurosnnError(f"{given[changed].flat[0]} is not a whole number that fits {array.dtype}")
    array.flags.writeable = False
    return array


def _array(dtype: DTypeLike, dimensions: int) -> PlainValidator:
    def validate(values: object) -> NDArray[Any]:
        array = frozen_array(values, dtype)
        if array.ndim != dimensions:
            raise NeurosnnError(f"must have {dimensions} dimension(s), not shape {array.shape}")
        return array

    return PlainValidator(validate)


Floats = Annotated[NDArray[np.float64], _array(np.float64, 1)]
FloatMatrix = Annotated[NDArray[np.float64], _array(np.float64, 2)]
Ints = Annotated[NDArray[np.int32], _array(np.int32, 1)]
IntMatrix = Annotated[NDArray[np.int32], _array(np.int32, 2)]
IntCube = Annotated[NDArray[np.int32], _array(np.int32, 3)]
Int16Matrix = Annotated[NDArray[np.int16], _array(np.int16, 2)]


def _is_choice(word: str, annotation: Any) -> bool:
    return any(argument == word or _is_choice(word, argument) for argument in get_args(annotation))


def _explain(error: ValidationError, kind: type[BaseModel]) -> NeurosnnError:
    # A misspelt key also shows up as a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    # Items count from 1, as layers do everywhere else.
    place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
    if first["type"] == "extra_forbidden":
        problem = f"unknown key; {nearest(str(first['loc'][-1]), kind.model_fields)}"
    elif first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        problem = "is required"
    else:
        problem = f"{first['msg'].removeprefix('Input ')}, not {first['input']!r:.60}"
    return NeurosnnError(f"{place}: {problem}" if place else problem)


def parse(kind: type[RecordType], data: object, source: object) -> RecordType:
    """Validate data that came from `source`, a file or a name, which the error then starts with."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise NeurosnnError(f"{source}: {_explain(error, kind)}") from None


def read_toml(path: Path) -> dict[str, Any]:
    limits.require_at_most(f"{path}: bytes", path.stat().st_size, limits.TOML_BYTES)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise NeurosnnError(f"{path}: not UTF-8 text, which TOML must be") from None
    except (ValueError, RecursionError) as error:
        raise NeurosnnError(f"{path}: not valid TOML: {error}") from None


def _same(left: object, right: object) -> bool:
    if isinstance(left, np.ndarray):
        return isinstance(right, np.ndarray) and np.array_equal(left, right)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    return left == right


def hashable(value: object) -> Hashable:
    """A stand-in that is equal wherever the values are."""
    if isinstance(value, np.ndarray):
        # Adding zero turns −0.0 into 0.0, which it equals.
        return value.shape, (value + 0).tobytes()
    if isinstance(value, dict):
        return frozenset((key, hashable(item)) for key, item in value.items())
    return value


class Record(BaseModel):
    """Frozen after validation. `replace` makes a changed copy and validates that too."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        # A choice from a fixed list may be typed in any case. Names and other free text stay as they are.
        for name, value in fields.items():
            field = type(self).model_fields.get(name) if isinstance(value, str) else None
            if field and _is_choice(value.lower(), field.annotation):
                fields[name] = value.lower()
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _explain(error, type(self)) from None

    def given(self) -> Mapping[str, Any]:
        """The fields that were set explicitly."""
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self.given(), **changes})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Pydantic's own would skip validation, which the compiled code relies on."""
        return self.replace(**(update or {}))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _same(getattr(self, name), getattr(other, name)) for name in type(self).model_fields
        )

    def __hash__(self) -> int:
        return hash(tuple(hashable(getattr(self, name)) for name in type(self).model_fields))
