"""Keeping Brian2's process-wide state apart: the user's settings never reach our runs, nor ours theirs."""

import functools
import importlib
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

SCHEDULE = ("start", "groups", "thresholds", "synapses", "resets", "end")
# The preferences that can change a result. Those that choose a compiler or a cache stay the user's.
_PREFERENCES: dict[str, object] = {
    "core.network.default_schedule": list(SCHEDULE),
    "core.default_float_dtype": np.float64,
    "core.default_integer_dtype": np.int32,
    "legacy.refractory_timing": False,
    "codegen.loop_invariant_optimisations": True,
    "codegen.string_expression_target": "numpy",
    "codegen.runtime.numpy.discard_units": False,
    "devices.cpp_standalone.openmp_threads": 0,
}


def _captures_warnings() -> bool:
    return warnings.showwarning.__module__ == logging.__name__


@functools.cache
def import_brian2() -> Any:
    """Import Brian2, and undo what a first import does to the whole process."""
    if "brian2" in sys.modules:
        return sys.modules["brian2"]
    hook, on_interrupt = sys.excepthook, signal.getsignal(signal.SIGINT)
    warning_logger = logging.getLogger("py.warnings")
    was_capturing, handlers = _captures_warnings(), list(warning_logger.handlers)
    with warnings.catch_warnings(action="ignore"):
        brian2 = importlib.import_module("brian2")
    sys.excepthook, warning_logger.handlers = hook, handlers
    if not was_capturing:
        logging.captureWarnings(False)
    if on_interrupt is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, on_interrupt)
    return brian2


@contextmanager
def our_settings(device: str, target: str) -> Iterator[None]:
    """Brian2 on that device and code generation target, with our preferences. Afterwards all is as it was."""
    prefs = import_brian2().prefs
    # Brian2's own set_device would write the default clock's step into the user's standalone project.
    devices: Any = importlib.import_module("brian2.devices.device")
    ours = _PREFERENCES | {"codegen.target": target}
    users_device, users_preferences = devices.active_device, {name: prefs[name] for name in ours}
    try:
        devices.active_device = devices.all_devices[device]
        prefs.update(ours)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    finally:
        devices.active_device = users_device
        prefs.update(users_preferences)
