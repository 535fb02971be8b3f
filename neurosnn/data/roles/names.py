"""What a column's name suggests. The values must bear it out."""

import re

from neurosnn.data.text import words_of

_NUMBERED = r"( ?(id|code|code number|number|num|no|nr|#|index|idx|name))?"
_PERSON = "subject|subj|participant|patient|person|user|speaker|volunteer|animal|mouse|rat|individual|wearer|pid"
_RECORDING = "recording|rec|session|take|trial|experiment|group"
_SOURCE = "run|file|device|sensor|machine|unit|site|batch|lot|day|source|serial|customer|item|hospital"
_CASE = "case|series|sequence|seq|recording|trial|segment|window|instance|episode|sample"
_UNITS_PER_SECOND = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e3, "millis": 1e3, "milliseconds": 1e3}
_UNITS_PER_SECOND |= {"msec": 1e3, "us": 1e6, "µs": 1e6, "micros": 1e6, "ns": 1e9, "nanos": 1e9}
_UNIT = "|".join(_UNITS_PER_SECOND)


def _fits(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, words_of(name)) is not None


def is_label_name(name: str) -> bool:
    return _fits("class|labels?|target|category|activity|gesture", name)


def is_id_name(name: str) -> bool:
    return _fits(r"(.* )?(id|uuid|guid|identifier)|id .*|unnamed 0|rownames", name) or _fits(
        rf"({_PERSON}|{_CASE}|{_SOURCE}|row|record|passenger) ?(id|code|code number|number|num|no|nr|#|index)", name
    )


def is_person_name(name: str) -> bool:
    return _fits(rf"({_PERSON}){_NUMBERED}", name)


def is_recording_name(name: str) -> bool:
    return _fits(rf"({_RECORDING}){_NUMBERED}", name)


def is_source_name(name: str) -> bool:
    """A name that a group may have, but a category too."""
    return _fits(rf"({_SOURCE}|{_CASE}){_NUMBERED}", name) or is_id_name(name)


def is_case_name(name: str) -> bool:
    return _fits(rf"({_CASE}){_NUMBERED}|id", name)


def is_time_name(name: str) -> bool:
    """A lone t is not enough, as it is often a temperature."""
    stems = "time|times|timestamp|time stamp|ts|datetime|date|clock|uptime|elapsed|ticks?|step|frame"
    return _fits(rf"(.* )?({stems}|time ?(step|point|index))( ?({_UNIT}))?|t ({_UNIT})|seconds|millis|micros|ms", name)


def units_per_second(name: str) -> float | None:
    words = words_of(name).split()
    return _UNITS_PER_SECOND.get(words[-1]) if words else None
