"""Objects that know their own coordinates, as a pandas frame and the keywords that name those."""

from dataclasses import dataclass, field
from typing import Any

from . import _options

# With any of these keywords, a result has other rows than its input.
NEW_ROWS = ("grid", "cell", "step", "horizon", "every")


@dataclass
class Layer:
    """A plain frame is its own layer. `options` are the call's, with what the object says of itself."""

    frame: Any
    options: dict[str, Any]
    # The columns of the frame that hold its east and north, if they are not the user's own.
    place: list[str] = field(default_factory=list)
    crs: Any = None

    def restore(self, result: Any, is_aligned: bool) -> Any:  # noqa: ANN401
        """Gives a result the kind of the object. If it `is_aligned`, it has a row for each of the frame's."""
        return result


def coordinates(like: Layer) -> list[str]:
    """Returns the names of the first two x columns of some observed rows."""
    return like.place or _options.names(like.options, "sphere", "x")[:2]
