"""Which columns of a frame a call uses. The library is given only stand-ins for the others."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from . import _options
from ._columns import Content

# The columns that a verb takes when neither its keywords nor a model name others.
USUAL: Mapping[str, list[str]] = {"x": ["x"], "y": ["y"], "series": ["series"]}


@dataclass(frozen=True)
class Use:
    """The names of a call's columns, and what it looks for among the rest."""

    options: Mapping[str, Any]
    inputs: list[str]
    outputs: list[str]
    series: list[str]
    helpers: list[str]
    # These columns split a total, or mark the rows that are hidden together.
    labels: list[str]
    # `fill` finds its time, outputs and helpers if they are not named, and copies constants to added rows.
    fills: bool = False
    # Of a frame of targets, only the inputs, series and helpers are read.
    is_targets: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any], known: Mapping[str, list[str]] = USUAL) -> Self:
        """Returns the columns that the keywords name. `known` are the model's, for those not named."""
        inputs, time = _options.names(options, "x", "sphere", "time"), _options.names(options, "time")
        return cls(
            options,
            inputs=inputs + [" ".join(time)] * bool(time) or known["x"],
            outputs=_options.names(options, "y", "categorical") or known["y"],
            series=_options.names(options, "series") or known["series"],
            helpers=_options.names(options, "helpers"),
            labels=_options.names(options, "per", "groups"),
        )

    @classmethod
    def of_fill(cls, options: Mapping[str, Any]) -> Self:
        return replace(cls.of(options, {**USUAL, "x": [], "y": []}), fills=True)

    def at_targets(self) -> Self:
        return replace(self, outputs=[], is_targets=True)

    @property
    def adds_rows(self) -> bool:
        return self.options.get("every") is not None

    def named(self, columns: Collection[str]) -> set[str]:
        found = _matching([*self.inputs, *self.outputs, *self.series, *self.helpers, *self.labels], columns)
        if self.options.get("wide"):
            # The first column names the series, and the header's numbers and times are x.
            found |= {column for at, column in enumerate(columns) if at == 0 or any(map(str.isdigit, column))}
        return found

    def compares(self, columns: Collection[str]) -> bool:
        """Returns whether the library looks at unnamed columns, as it does to warn of a likely series."""
        if self.fills or self.options.get("wide"):
            return True
        return not self.is_targets and not _matching(self.series, columns)

    def reads(self, content: Content) -> bool:
        """Returns whether the library gets the values of an unnamed column, or only which are equal."""
        if content == "text":
            return self.fills and not (self.inputs and self.outputs and self.helpers)
        if content == "times":
            # Times lose their nanoseconds, so some that differ would be copied as a constant.
            return not (self.inputs and self.adds_rows)
        return content == "numbers"


def _matching(names: list[str], columns: Collection[str]) -> set[str]:
    """Returns the columns that the library may take for these names. A name may be a list with commas."""
    exact = {piece.strip() for name in names for piece in [name, *name.split(",")]}
    loose = {_folded(name) for name in exact - {column.strip() for column in columns}}
    pieces = {_folded(name) for name in exact}
    return {
        column
        for column in columns
        if column.strip() in exact
        or _folded(column) in loose
        or ("," in column and all(_folded(piece) in pieces for piece in column.split(",")))
    }


def _folded(name: str) -> str:
    """Returns a key that is equal for names which the library takes as the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))
