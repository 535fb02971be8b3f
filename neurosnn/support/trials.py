"""Running independent trials on local cores or on a Dask cluster, and remembering the finished ones."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from neurosnn.errors import NeurosnnError, optional_module
from neurosnn.support import files, progress

Result = dict[str, Any]
_CONNECT_SECONDS = 4


def _numbered(
    number: int, function: Callable[..., Result], task: Mapping[str, Any], shared: Mapping[str, Any]
) -> tuple[int, str]:
    return number, json.dumps(function(**task, **shared))


@dataclass(frozen=True)
class TrialRunner:
    """A trial takes its seed from its arguments, so its result does not depend on where or when it ran."""

    store: Path | None = None
    """A folder for finished trials. An interrupted run that is started again goes on from them."""
    jobs: int | None = None
    scheduler: str | None = None

    def run(
        self, function: Callable[..., Result], tasks: Sequence[Mapping[str, Any]], title: str, **shared: Any
    ) -> list[Result]:
        """function(**task, **shared) for each task, in order. Tasks and results are JSON; `shared` may be large."""
        identity = [version("neurosnn"), function.__module__, function.__qualname__, joblib.hash(shared)]
        names = [
            hashlib.sha256(json.dumps([identity, task], sort_keys=True).encode()).hexdigest()[:24] for task in tasks
        ]
        results = {number: found for number, name in enumerate(names) if (found := self._stored(name)) is not None}
        waiting = [(number, function, task) for number, task in enumerate(tasks) if number not in results]
        with progress.bar(title, len(tasks), "trial") as bar:
            bar.update(len(results))
            for number, text in (
                (self._on_dask if self.scheduler else self._on_cores)(waiting, shared) if waiting else ()
            ):
                if self.store is not None:
                    # The name is a hash of the trial, so whatever has that name is ours.
                    with files.atomic_file(self.store / f"{names[number]}.json", lambda _: True) as stream:
                        stream.write(text.encode())
                results[number] = json.loads(text)
                bar.update()
        return [results[number] for number in range(len(tasks))]

    def _stored(self, name: str) -> Result | None:
        try:
            return None if self.store is None else json.loads((self.store / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def _on_cores(self, waiting: list[Any], shared: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
        parallel = joblib.Parallel(
            n_jobs=min(self.jobs or joblib.cpu_count(), len(waiting)), return_as="generator_unordered"
        )
        yield from parallel(joblib.delayed(_numbered)(*trial, shared) for trial in waiting)

    def _on_dask(self, waiting: list[Any], shared: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
        distributed = optional_module("distributed", extra="dask")
        try:
            client = distributed.Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise NeurosnnError(f"scheduler: cannot reach {self.scheduler}: {error}") from None
        with client:
            # As a task of its own, the shared data crosses the network once for each worker.
            held = client.submit(dict, shared)
            futures = [client.submit(_numbered, *trial, held, pure=False) for trial in waiting]
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
