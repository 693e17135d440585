"""A batch of episodes, shared between this process and workers.

Workers are fresh interpreters started by `subprocess`. A fork would copy the locks of JAX's and Numba's
threads, and `multiprocessing` would run the user's script again in each worker.
"""

import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import warnings
import weakref
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import cloudpickle
import numpy as np

from counterplay.core.arrays import Ints
from counterplay.core.errors import CounterplayError, Notice, SimulationError
from counterplay.core.settings import require_range
from counterplay.core.simulator import Frame, Simulator, Views
from counterplay.core.user_code import Reference, load_reference

_TRIAL_SECONDS = 1.0  # Of play in this process, before workers are worth the time that they take to start.
_SHARE_SECONDS = 0.001  # The least work for each process in a call, if it is to outweigh the messages.
_CLOSING_SECONDS = 2.0
_LAUNCH = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Seeded(Simulator):
    """A simulator whose every episode follows from a seed of its own, so that any process can play it."""

    def reset(self, count: int, rng: np.random.Generator) -> Frame:
        return self.start(rng.integers(2**31, size=count))  # Some environments keep a seed in a C int.

    @abstractmethod
    def start(self, seeds: Ints) -> Frame:
        """Start an episode for each seed."""


class Spread(Seeded):
    """`workers` counts this process. With None, the time that play takes decides how many there are."""

    def __init__(self, build: Callable[[], Seeded], workers: int | None) -> None:
        require_range("workers", workers, 1)
        self._build, self._wanted, self._chosen_by_user = build, workers, workers is not None
        self._local = local = build()
        self.seats, self.perfect_recall = local.seats, local.perfect_recall
        self.stepwise = local.stepwise
        self._workers: list[_Worker] = []
        self._frames: list[Frame] = []  # The last from each process that has a share of the batch.
        self._seconds, self._calls = 0.0, 0
        weakref.finalize(self, _stop, self._workers)

    @property
    def worker_ids(self) -> list[int]:
        return [worker.process.pid for worker in self._workers]

    def start(self, seeds: Ints) -> Frame:
        if self._wanted is None and self._seconds > _TRIAL_SECONDS:
            worthwhile = min(_cores(), int(self._seconds / self._calls / _SHARE_SECONDS))
            self._wanted = worthwhile if worthwhile > 1 else None
            self._seconds, self._calls = 0.0, 0
        processes = max(1, min(self._wanted or 1, len(seeds)))
        try:
            self._hire(processes - 1)
        except SimulationError as error:
            if self._chosen_by_user:
                raise
            warnings.warn(f"Playing in one process. {error}", Notice, stacklevel=2)
            self._wanted = processes = 1
        return self._call("start", np.array_split(seeds, processes))

    def step(self, actions: Sequence[Ints]) -> Frame:
        if len(self._frames) <= 1:
            return self._call("step", [actions])
        counts = [[len(views.episodes) for views in frame.decisions] for frame in self._frames[:-1]]
        ends = np.cumsum(counts, axis=0).T  # [players, processes - 1]
        shares = [np.split(chosen, cuts) for chosen, cuts in zip(actions, ends, strict=True)]
        return self._call("step", list(zip(*shares, strict=True)))

    def close(self) -> None:
        _stop(self._workers)
        self._local.close()

    def _hire(self, count: int) -> None:
        if count <= len(self._workers):
            return
        try:
            recipe = _user_files(), cloudpickle.dumps(self._build)
        except Exception as error:
            raise SimulationError(
                f"The environment cannot be sent to a worker: {error}. Create such objects inside the "
                "function that makes the environment, or use one worker."
            ) from error
        known = len(self._workers)
        try:
            self._workers.extend(_Worker() for _ in range(count - known))
            for worker in self._workers[known:]:
                worker.send(recipe)
            for worker in self._workers[known:]:
                worker.receive()
        except BaseException:
            _stop(self._workers)
            raise

    def _call(self, method: str, shares: Sequence[Any]) -> Frame:
        workers = self._workers[: len(shares) - 1]
        self._frames = []
        try:
            for worker, share in zip(workers, shares[1:], strict=True):
                worker.send((method, share))
            began = time.perf_counter()
            frame = getattr(self._local, method)(shares[0])
            self._seconds += time.perf_counter() - began
            self._calls += 1
            self._frames = [frame, *(worker.receive() for worker in workers)]
        except BaseException:
            _stop(self._workers)  # Replies may be under way. The next reset starts new workers.
            raise
        return _joined(self._frames) if workers else frame


def _joined(frames: Sequence[Frame]) -> Frame:
    firsts = np.cumsum([0, *(len(frame.rewards) for frame in frames[:-1])])

    def join(shares: Sequence[Sequence[Views] | None]) -> list[Views]:
        moved = [
            [views._replace(episodes=views.episodes + first) for views in share]
            for share, first in zip(shares, firsts, strict=True)
            if share is not None
        ]
        return [Views(*map(np.concatenate, zip(*own, strict=True))) for own in zip(*moved, strict=True)]

    rewards = np.concatenate([frame.rewards for frame in frames])
    return Frame(join([frame.decisions for frame in frames]), rewards, join([f.cut for f in frames]) or None)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    """Requests go to its standard input, and replies come from its standard output."""

    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _LAUNCH, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Out of reach of Ctrl-C, even while it starts.
            )
        except OSError as error:
            raise SimulationError(f"A worker process could not start: {error}") from error
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout

    def send(self, request: Any) -> None:
        with suppress(OSError):  # If the worker has died, `receive` says so.
            _write(self.requests, request)

    def receive(self) -> Any:
        try:
            reply = pickle.load(self.replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.wait()
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise SimulationError(
                f"A worker process {how}. The environment may have crashed, or memory may have run out."
            ) from None
        if isinstance(reply, CounterplayError):
            raise reply
        return reply

    def wait(self) -> int:
        try:
            return self.process.wait(_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


def _stop(workers: list[_Worker]) -> None:
    for worker in workers:
        for pipe in (worker.requests, worker.replies):
            with suppress(OSError):
                pipe.close()
    while workers:
        workers.pop().wait()


def _write(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _user_files() -> dict[str, str]:
    """The modules that `load_reference` made. They have no loader, so no worker could import them."""
    return {
        name: module.__file__
        for name, module in list(sys.modules.items())
        if (spec := getattr(module, "__spec__", None)) and spec.loader is None
        if getattr(module, "__file__", None) and module.__file__
    }


class _RecipeReader(pickle.Unpickler):
    def __init__(self, files: dict[str, str], pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))
        self._files = files

    def find_class(self, module: str, name: str) -> Any:
        if module in self._files and module not in sys.modules:
            load_reference(Reference(Path(self._files[module]), name.partition(".")[0], ""))
        return super().find_class(module, name)


def serve() -> None:
    """A worker's life, which ends when its parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move to other descriptors, where the environment's input() and print() cannot touch them.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):  # A child that held the pipe open would hide this worker's death.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno()))
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    with suppress(BrokenPipeError):
        try:
            _answer(requests, replies)
        except CounterplayError as error:
            _write(replies, error)
        except Exception as error:
            _write(replies, SimulationError(f"A worker failed with {type(error).__name__}: {error}"))
    with suppress(BrokenPipeError):
        replies.close()


def _answer(requests: "queue.SimpleQueue[Any]", replies: IO[bytes]) -> None:
    simulator = _RecipeReader(*requests.get()).load()()
    try:
        _write(replies, None)
        for method, share in iter(requests.get, None):
            _write(replies, getattr(simulator, method)(share))
    finally:
        simulator.close()


def _listen(incoming: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """In a thread, so that the parent's end is noticed even while the environment hangs."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(incoming))
    requests.put(None)
    time.sleep(_CLOSING_SECONDS)
    os._exit(1)
