"""One call into the library, and what becomes of its warnings, notes and progress."""

import logging
import sys
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import FrameType
from typing import Any, Self

from . import _options

_LOG = logging.getLogger("cnp_wgpu")
# Seconds before progress is shown, and between its lines where they cannot be rewritten.
_QUIET_START = 2.0
_BETWEEN_LINES = 30.0


class DataWarning(UserWarning):
    """The result may not be what was meant. The message says what to do."""


class Call:
    """Holds the keywords that the library reads. Use it in `with`, which clears its progress.

    `allowed` has the keywords of the verb. `passed` says whether arguments such as `at` were given.
    """

    def __init__(self, options: Mapping[str, Any], allowed: type, **passed: bool) -> None:
        _options.check(options, allowed)
        self.keywords = _options.plain({**options, **passed})
        self.device = options.get("device") or "auto"
        self.plot = options.get("plot")
        self.report = options.get("report")
        self._verbose = options.get("verbose", False)
        self._progress = options.get("progress", True)
        self._due = time.monotonic() + _QUIET_START
        self._shown = 0

    @property
    def listener(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def warn(self, message: str) -> None:
        self._clear()
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, DataWarning, stacklevel=level)

    def note(self, message: str) -> None:
        _LOG.info("%s", message)
        if self._verbose:
            self._clear()
            print(message, file=sys.stderr)

    def progress(self, task: str, done: int, total: int) -> None:
        if callable(self._progress):
            self._progress(task, done, total)
        elif self._progress and sys.stderr and done < total and time.monotonic() >= self._due:
            line = f"{task}: {done:,} of {total:,}"
            if sys.stderr.isatty() or "ipykernel" in sys.modules:
                print("\r" + line.ljust(self._shown), end="", file=sys.stderr, flush=True)
                self._shown, self._due = max(self._shown, len(line)), time.monotonic() + 0.2
            else:
                print(line, file=sys.stderr, flush=True)
                self._due = time.monotonic() + _BETWEEN_LINES

    def _clear(self) -> None:
        if self._shown:
            print("\r" + " " * self._shown + "\r", end="", file=sys.stderr, flush=True)
            self._shown = 0
