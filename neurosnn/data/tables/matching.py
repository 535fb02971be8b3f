"""Finding a trained model's columns in new data."""

from collections.abc import Collection, Sequence

from neurosnn.data.text import listed, name_key, name_position
from neurosnn.errors import NeurosnnError, closest


def by_name(names: Sequence[str], columns: Sequence[str], what: str = "column") -> list[int]:
    """Where each of `columns` is among `names`."""
    exact = {name: index for index, name in enumerate(names)}
    if all(name in exact for name in columns):
        return [exact[name] for name in columns]
    found = {name_key(name): index for index, name in enumerate(names)}
    if missing := [name for name in columns if name_key(name) not in found]:
        wanted = set(map(name_key, columns))
        spare = [name for name in names if name_key(name) not in wanted]
        hint = f"; it has the unused {what}(s) {listed(spare)}" if spare else ""
        if close := closest(missing[0], spare):
            hint = f"; did you mean {close!r}?"
        raise NeurosnnError(f"no {what} {listed(missing)}, which the model needs{hint}")
    return [found[name_key(name)] for name in columns]


def by_position(
    width: int, columns: Sequence[str], label_name: str | None = None, left_out: Collection[str] = ()
) -> tuple[list[int], int | None] | None:
    """Where `columns` and the label are among `width` unnamed ones, or None if the count does not tell."""
    places = [place for name in columns if (place := name_position(name)) is not None]
    if len(places) == len(columns):
        label = name_position(label_name or "")
        trained = 1 + max(*places, label or 0, *(name_position(name) or 0 for name in left_out))
        # Without `left_out`, further columns may be ones that training left out.
        if width == trained or (width > trained and not left_out and label != trained - 1):
            return places, label
        if label is not None and width == trained - 1:
            return [place - (place > label) for place in places], None
    elif width == len(columns) + 1 and label_name is not None and not left_out:
        return list(range(len(columns))), len(columns)
    return (list(range(width)), None) if width == len(columns) else None


def wrong_count(width: int, columns: Sequence[str]) -> NeurosnnError:
    return NeurosnnError(
        f"has {width} column(s) without names, and the model needs {len(columns)} ({listed(columns)}); "
        "give the columns as in training, or name them in a header"
    )
