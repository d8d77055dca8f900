"""One call into the library, and what becomes of its warnings, notes and progress."""

import json
import logging
import sys
import tempfile
import time
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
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
    """`words` are a command and stand-ins for its files. Use it in `with`, which clears its progress."""

    def __init__(self, words: str, options: Mapping[str, Any], allowed: type) -> None:
        _options.check(options, allowed)
        self._cleanup = ExitStack()
        options = {**options, **{key: self._file_of(key, options.get(key)) for key in ("within", "zones")}}
        self.arguments = [*words.split(), *_options.flags(options)]
        self.device = options.get("device") or "auto"
        self.plot = options.get("plot")
        self.report = options.get("report")
        self._verbose = options.get("verbose", False)
        self._progress = options.get("progress", True)
        self._due = time.monotonic() + _QUIET_START
        self._shown = 0

    def _file_of(self, name: str, polygons: Any) -> object:  # noqa: ANN401
        """Saves polygons as GeoJSON for the length of the call, unless they are a file already."""
        if polygons is None or isinstance(polygons, str | PathLike):
            return polygons
        content = dict(getattr(polygons, "__geo_interface__", polygons))
        if crs := getattr(polygons, "crs", None):
            content["crs"] = {"type": "name", "properties": {"name": crs.to_string()}}
        path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()), f"{name}.geojson")
        path.write_text(json.dumps(content, default=str), encoding="utf-8")
        return path

    @property
    def listener(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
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
