"""The result of `eval`, and how a notebook shows it."""

import html
import json
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from . import _native
from ._columns import decode
from ._frames import Frame

# Any kind of frame.
F = TypeVar("F")


@dataclass(frozen=True, repr=False)
class Scores(Generic[F]):
    """A model's scores beside the baselines'. It prints as a report, and is a table in a notebook.

    `table` has a row for each output and method, and `details` is what `cnp eval --json` prints.
    `residuals` has a row for each value that `eval` scored.
    """

    table: F
    report: str
    details: dict[str, Any]
    residuals: F
    # The columns of `table`, whatever its kind of frame.
    _cells: dict[str, list[Any]] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return self.report

    def _repr_html_(self) -> str:
        def row(tag: str, cells: tuple[object, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(_shown(cell))}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row("td", cells) for cells in zip(*self._cells.values(), strict=True))
        # Without these classes, a notebook would set the text between two dollar signs as mathematics.
        table = f"<table><thead>{row('th', tuple(self._cells))}</thead><tbody>{body}</tbody></table>"
        report = f"<details open=''><summary>Report</summary><pre>{html.escape(self.report)}</pre></details>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{report}</div>'


def _shown(cell: object) -> str:
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    return "" if cell != cell else f"{cell:.0f}" if 1000 <= abs(cell) < 1e15 else f"{cell:.4g}"


def scores_like(
    like: Frame[Any], table: _native.Table, report: str, details: str, residuals: _native.Table
) -> Scores[Any]:
    """Returns the library's scores, with their tables as frames of the kind of `like`."""
    cells = {name: decode(table, name).tolist() for name in table.names()}
    return Scores(like.fresh(table), report, json.loads(details), like.fresh(residuals), cells)
