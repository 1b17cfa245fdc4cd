"""What the two ways of seeing calls have in common. Code is known by its `id`."""

from __future__ import annotations

from types import CodeType, FrameType


class Tally:
    """The calls of one stretch."""

    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self.on_threads: set[int] = set()
        # For each watched function that ran, those that were on the stack above it.
        self.callers: dict[int, set[int]] = {}
        # Some calls went unseen.
        self.is_blind = False


class Calls:
    def __init__(self) -> None:
        self.tally = Tally()
        self.followed: set[int] = set()
        self.watched: set[int] = set()

    def start(self) -> bool:
        raise NotImplementedError

    def follow(self, code: CodeType) -> None:
        """From now on, tell whether this runs."""
        self.followed.add(id(code))

    def watch(self, code: CodeType) -> None:
        """From now on, tell how often this runs, and for whom."""
        self.watched.add(id(code))

    def is_new(self, frame: FrameType) -> bool:
        """Whether this call of a watched function is being asked about for the first time."""
        raise NotImplementedError

    def note_running(self, key: int) -> None:
        """This function is on the stack."""

    def note_profiler(self) -> None:
        """Something is calling `sys.setprofile`."""

    def take(self) -> Tally:
        raise NotImplementedError
