"""Giving every column of a table its role, and so finding out what kind of data it holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurosnn.data.roles import names
from neurosnn.data.roles.clocks import Rhythm, as_times, holds_dates, is_unix_time
from neurosnn.data.roles.groups import could_name_things, group_reason
from neurosnn.data.roles.likeness import Codes, Likeness, codes_of, pure_share
from neurosnn.data.roles.unusable import names_each_row, without_information
from neurosnn.data.schema import Column, Kind, Role

_FEWEST_FRAMES = 4
_MOST_SLIPS = 2
# A count that starts again this soon is as likely to be the hour of the day, or a factor of a designed experiment.
_LONGEST_CYCLE = 50
_SHORTEST_UNNAMED_CASE = 8
# Past this many, whole numbers are counts or pixels, and only a column's name makes it worth a look as a group.
_MOST_UNNAMED_GROUPS = 40


class Proposal:
    """`given` are the roles that the user or the format has settled. `labels` are −1 where a row has none."""

    def __init__(self, frame: pd.DataFrame, labels: Codes, given: Mapping[str, Column], kind: Kind | None) -> None:
        self.frame, self.labels = frame, labels
        self.columns = dict(given)
        self.times: NDArray[np.float64] | None = None
        self.cases: Codes | None = None
        """By row, if the table holds series."""
        self._rhythms: dict[str, Rhythm] = {}
        self._clocks: dict[str, str] = {}
        """Every column that tells the time or counts the rows, with the reason."""
        for name in self._open():
            if reason := without_information(frame[name]):
                self._set(name, "unused", reason)
        self._find_time()
        if kind in (None, "series"):
            self._find_cases(is_wanted=kind == "series")
        if not self._with_role("group"):
            self._find_group()
        self._sort_out_the_rest()

    def _open(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.columns]

    def _with_role(self, role: Role) -> list[str]:
        return [name for name, column in self.columns.items() if column.role == role]

    def _set(self, name: str, role: Role, reason: str) -> None:
        self.columns[name] = Column(name=name, role=role, reason=reason)

    def _is_numeric(self, name: str) -> bool:
        return pd.api.types.is_numeric_dtype(self.frame[name])

    def _rhythm(self, name: str) -> Rhythm:
        if name not in self._rhythms:
            self._rhythms[name] = Rhythm.of(as_times(self.frame[name]))
        return self._rhythms[name]

    def _clock_reason(self, name: str) -> str | None:
        """Why this column tells the time or counts the rows, if it does."""
        column = self.frame[name]
        if holds_dates(column):
            is_clock = self._rhythm(name).rises or column.nunique() > 0.9 * len(column)
            return "it holds dates or times of day" if is_clock else None
        if not self._is_numeric(name):
            return None
        rhythm, is_named = self._rhythm(name), names.is_time_name(name)
        if (is_named or rhythm.rises) and is_unix_time(column.to_numpy()):
            return "it holds Unix times"
        if is_named and rhythm.rises and column.nunique() >= _FEWEST_FRAMES:
            return "it rises from row to row"
        if not rhythm.ticks:
            return None
        is_long = not rhythm.restarts.any() or rhythm.stretch_rows >= _LONGEST_CYCLE
        shortest = _FEWEST_FRAMES if name.lower() == "t" else _SHORTEST_UNNAMED_CASE
        marks_cases = rhythm.stretch_rows >= shortest and pure_share(rhythm.stretches, self.labels) >= 0.9
        return "it moves in even steps" if is_long or marks_cases else None

    def _counts_rows(self, name: str) -> bool:
        """Such a column says nothing of time: any table can be numbered."""
        rhythm = self._rhythm(name)
        is_called_time = names.is_time_name(name) or name.lower() == "t"
        return self._is_numeric(name) and rhythm.step == 1 and rhythm.ticks and not is_called_time

    def _find_time(self) -> None:
        clocks = {name: reason for name in self._open() if (reason := self._clock_reason(name))}
        measured = [name for name in self._open() if name not in clocks]
        if not self._with_role("feature") and not any(self._varies_freely(name) for name in measured):
            # The axes of a grid, or the one column of a small example, are all that there is to learn from.
            clocks = {
                name: why for name, why in clocks.items() if names.is_time_name(name) or not self._is_numeric(name)
            }
        self._clocks = clocks
        if not self._with_role("time"):
            candidates = [name for name in clocks if not self._counts_rows(name) or self._rhythm(name).restarts.any()]
            if candidates:
                best = max(candidates, key=lambda name: (names.is_time_name(name), self._rhythm(name).forward_share))
                self._set(best, "time", clocks[best])
        if time := self._with_role("time"):
            self.times = as_times(self.frame[time[0]])

    def _varies_freely(self, name: str) -> bool:
        """Unlike the slow axis of a grid, which only ever steps on evenly."""
        if not self._is_numeric(name):
            return True
        rhythm = self._rhythm(name)
        return not (rhythm.is_even and not rhythm.restarts.any())

    def _case_keys(self) -> list[str]:
        """Columns whose values together may name a case, such as a subject and a trial number."""
        settled = [*self._with_role("case"), *self._with_role("group")]
        unsettled = [
            name
            for name in self._open()
            if (names.is_case_name(name) or names.is_person_name(name) or names.is_recording_name(name))
            and name not in self._clocks
            and could_name_things(self.frame[name])
        ]
        return settled + unsettled

    def _find_cases(self, *, is_wanted: bool) -> None:
        keys, times, time = self._case_keys(), self.times, None
        is_named = bool(self._with_role("case")) or any(map(names.is_case_name, keys))
        if times is None and is_named:
            # The rows may be in any order, so that only its name shows the time.
            called_time = [name for name in self._open() if names.is_time_name(name) or name == "t"]
            if time := next((name for name in called_time if self._is_numeric(name)), None):
                times = as_times(self.frame[time])
        if is_named or (is_wanted and keys):
            if times is None and not (is_wanted or self._with_role("case")):
                return
            cases = self._told_apart(codes_of(*(self.frame[name] for name in keys)), times)
        elif times is not None:
            cases = Rhythm.of(times).stretches
        else:
            cases = np.zeros(len(self.frame), np.intp)
        looks_right = np.median(np.bincount(cases)) >= _FEWEST_FRAMES and self._has_a_label_each(cases)
        if is_wanted or (looks_right and cases.max() + 1 >= (2 if is_named else 4) and self._has_channel(cases)):
            self.cases, self.times = cases, times
            if time:
                self._set(time, "time", "it orders the rows of each case")

    def _has_a_label_each(self, cases: Codes) -> bool:
        """But for a few slips, which reading the series then names."""
        given = self.labels >= 0
        rows = pd.Series(self.labels[given]).groupby(cases[given]).value_counts()
        odd_rows = rows.sum() - rows.groupby(level=0).max().sum()
        return pure_share(cases, self.labels) >= 0.9 or odd_rows <= _MOST_SLIPS

    def _has_channel(self, cases: Codes) -> bool:
        return any(
            self._is_numeric(name) and pure_share(cases, codes_of(self.frame[name])) < 1
            for name in [*self._open(), *self._with_role("feature")]
        )

    def _told_apart(self, cases: Codes, times: NDArray[np.float64] | None) -> Codes:
        """Where most times occur twice in a case, its numbers start again for each class or each unnamed source."""
        if times is None or codes_of(cases, times).max() + 1 > 0.75 * len(cases):
            return cases
        if (rhythm := Rhythm.of(times)).rises and rhythm.forward_share >= 0.7:
            return codes_of(cases, rhythm.stretches)
        return codes_of(cases, self.labels)

    def _one_row_per_sample(self) -> tuple[pd.DataFrame, pd.DataFrame, Codes]:
        """(the columns that may be groups, those to judge likeness by, the labels)."""
        usable = [name for name in [*self._open(), *self._with_role("feature")] if name not in self._clocks]
        numbers = self.frame[[name for name in usable if self._is_numeric(name)]]
        candidates = self.frame[[name for name in usable if name not in self.columns]]
        if self.cases is None:
            return candidates, numbers, self.labels
        steady = [name for name in candidates.columns if pure_share(self.cases, codes_of(candidates[name])) == 1]
        by_case = numbers.drop(columns=steady, errors="ignore").groupby(self.cases)
        summaries = pd.concat([by_case.mean(), by_case.std()], axis=1)
        labels = pd.Series(self.labels).groupby(self.cases).max().to_numpy()
        return candidates[steady].groupby(self.cases).first(), summaries, labels

    def _find_group(self) -> None:
        table, numbers, labels = self._one_row_per_sample()
        candidates = [name for name in table.columns if could_name_things(table[name])]
        if len(candidates) > _MOST_UNNAMED_GROUPS:
            candidates = [name for name in candidates if _name_strength(name)]
        if not candidates:
            return
        likeness = Likeness(numbers, labels)
        stretches = None if self.times is None or self.cases is not None else Rhythm.of(self.times).stretches
        found = {
            name: reason for name in candidates if (reason := group_reason(name, table[name], likeness, stretches))
        }
        if not found:
            return
        # Holding out the coarsest group keeps the finer ones whole too.
        best = max(found, key=lambda name: (_name_strength(name), -table[name].nunique()))
        self._set(best, "group", found.pop(best))
        for name in found:
            # A subject's age or sex comes in runs as well, and is still a feature.
            if _name_strength(name) and self.cases is None:
                self._set(name, "unused", f"a grouping, like {best!r}")

    def _reason_in_a_series(self, name: str, cases: Codes) -> tuple[Role, str] | None:
        codes = codes_of(self.frame[name])
        names_one_case = could_name_things(self.frame[name]) and pure_share(codes, cases) == 1
        if pure_share(cases, codes) == 1 and (_name_strength(name) or names_one_case):
            return "case", "it tells the cases apart"
        if not self._is_numeric(name):
            return "unused", "text, not a channel"
        # A channel may well be a ramp within each case. A clock runs on through all of them, or is called one.
        if name in self._clocks and (names.is_time_name(name) or not self._rhythm(name).restarts.any()):
            return "unused", "a second clock or a counter"
        return None

    def _reason_in_a_table(self, name: str) -> tuple[Role, str] | None:
        if name in self._clocks:
            return "unused", "it counts the rows" if self._counts_rows(name) else "a second clock"
        if holds_dates(self.frame[name]):
            return "unused", "a date"
        reason = names_each_row(self.frame, name)
        return None if reason is None else ("unused", reason)

    def _sort_out_the_rest(self) -> None:
        for name in self._open():
            found = self._reason_in_a_table(name) if self.cases is None else self._reason_in_a_series(name, self.cases)
            self._set(name, *(found or ("feature", "numbers" if self._is_numeric(name) else "categories")))
        time = next(iter(self._with_role("time")), None)
        if (
            self.cases is None
            and time
            and self.columns[time].reason == self._clocks.get(time)
            and self._counts_rows(time)
        ):
            self._set(time, "unused", "it counts the rows")
            self.times = None


def _name_strength(name: str) -> int:
    if names.is_person_name(name):
        return 3
    return 2 if names.is_recording_name(name) else int(names.is_source_name(name))
