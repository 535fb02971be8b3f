"""What a data set is: its kind and the role of each column. Readers propose it, and hints overrule them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveFloat

from neurosnn.support.records import Record

Kind = Literal["table", "series", "stream", "audio", "images", "spikes"]
Role = Literal["feature", "label", "time", "group", "case", "unused"]


class Column(Record):
    name: str
    role: Role
    reason: str = ""


class Schema(Record):
    """A group holds rows that are not independent, such as one person's. A case is the rows of one series."""

    kind: Kind
    columns: tuple[Column, ...] = ()
    names: str | None = None
    """The pattern by which the files' names gave their classes or groups."""

    def named(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role == role]

    @property
    def label_name(self) -> str | None:
        return next(iter(self.named("label")), None)

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that the network does not see, other than the label, each with the reason."""
        return {column.name: column.reason for column in self.columns if column.role not in ("feature", "label")}

    def without(self, names: list[str], reason: str) -> "Schema":
        unused = {name: Column(name=name, role="unused", reason=reason) for name in names}
        return self.replace(columns=[unused.get(column.name, column) for column in self.columns])


def only_a_label(kind: Kind, name: str | None) -> Schema:
    """For a format that has no columns to choose among."""
    return Schema(kind=kind, columns=[] if name is None else [Column(name=name, role="label")])


def _as_many(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str | int) else value


ColumnKey = str | int
"""A column's name, or its number from 1."""
ColumnKeys = Annotated[tuple[ColumnKey, ...], BeforeValidator(_as_many)]


class Hints(Record):
    """What the user says about the data."""

    kind: Kind | None = None
    label: ColumnKey | None = None
    time: ColumnKey | None = None
    group: ColumnKey | None = None
    use: ColumnKeys = ()
    """Columns that are features, whatever they look like."""
    ignore: ColumnKeys = ()
    names: str | None = None
    """Where the class and the group stand in a file's name, as in "{label}_{group}_*"."""
    window: PositiveFloat | None = None
    """In seconds: how much of a stream or a sound one answer is about."""

    def column_names(self) -> list[str]:
        """Names that the header must then hold."""
        keys = [self.label, self.time, self.group, *self.use, *self.ignore]
        return [key for key in keys if isinstance(key, str) and not key.strip().isdecimal()]
