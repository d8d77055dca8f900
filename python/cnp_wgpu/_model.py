"""The verbs on frames. Their keywords are the library's options."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any, TypeAlias, TypeVar, Unpack

from . import _native, _options
from ._adapters import layer, wrap
from ._call import Call
from ._columns import Column
from ._frames import AnyFrame, Frame
from ._layers import NEW_ROWS, Layer
from ._scores import Scores, scores_like
from ._use import USUAL, Use

# Any kind of frame, which comes back as that kind.
F = TypeVar("F")
Path: TypeAlias = str | PathLike[str]


class Model:
    """A model from `load` or `train`. It pickles, and displays as `cnp info` describes it.

    Each method takes a frame of observed rows and gives the same kind of frame. `x`, `y` and `series` name
    its columns, where those are not the model's own. The keywords of `fill` that say how to read it and what
    is known of it hold here too, and so do `device`, `verbose` and `progress`.

    After `train`, `history` has the losses and `scores` the held-out scores. Neither is saved.
    """

    def __init__(
        self, native: _native.Model, history: AnyFrame = None, scores: Scores[Any] | None = None
    ) -> None:
        self._native, self.history, self.scores = native, history, scores

    @staticmethod
    def load(path: str | PathLike[str]) -> "Model":
        """Returns the model in a file, or else the built-in one of that name, such as "general"."""
        return Model(_native.Model.load(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a file that `load` and the `cnp` command read. It replaces another whole or not at all."""
        self._native.save(path)

    def predict(self, observed: F, at: AnyFrame = None, **options: Unpack[_options.Predict]) -> F:
        """Adds `<y>_mean` and `<y>_sd` to the targets: the observed rows, or those of the frame `at`.

        grid: instead, N even places over the data, or (low, high, N); a list has one for each x column.
        cell: instead, square cells of this size. `at` may also be a GeoTIFF, whose bands are then helpers.
        within, reach: leave the places outside these polygons, or further from a reading, empty.
        crs: the EPSG code of the coordinates.
        horizon, step: instead, a forecast, or an even grid of that step.
        every: adds a row wherever one is absent at this spacing.
        quantiles: adds `<y>_q<P>` for each probability.
        fill: adds `<y>_filled`, the reading or else the prediction.
        above: adds `<y>_above_<VALUE>` for each value, the chance of a greater one.
        leave_out: True predicts each reading without itself, and adds `<y>_z`. A length hides stretches.
        neighbours: the most that a target sees, 8 to 80.
        plot, report: a .png or .svg file to draw to, and a .json file for what was fitted.
        """
        return self._run(_native.predict, observed, at, options, _options.Predict)

    def predict_geotiff(
        self, observed: AnyFrame, path: Path, at: Path | None = None, **options: Unpack[_options.Predict]
    ) -> None:
        """Writes what `predict` gives as a GeoTIFF. The targets are `cell`, `grid` or the GeoTIFF `at`."""
        if not isinstance(at, str | PathLike | None):
            raise TypeError("at must be the path of a GeoTIFF; for an xarray object, use predict")
        readings = self._layer(observed, options, _options.Predict)
        frame = wrap(readings.frame, "the frame", Use.of(readings.options, self._columns))
        with Call(readings.options, _options.Predict, at=at is not None) as call:
            _native.predict_geotiff(call, self._native, frame.table, at, path)

    def total(self, observed: F, at: AnyFrame = None, **options: Unpack[_options.Total]) -> F:
        """Gives `<y>_total` and `<y>_average` for each series, with sds that count correlated errors.

        The targets are as for `predict`. At the observed rows, it adds up the readings and the fills.
        per: a length such as "1mo", or a column, to split each series by.
        zones: polygons to split it by instead.
        """
        return self._run(_native.total, observed, at, options, _options.Total)

    def sample(self, observed: F, at: AnyFrame = None, **options: Unpack[_options.Sample]) -> F:
        """Draws whole curves, noise included, as the columns `<y>_1`, `<y>_2`, ...

        The targets are as for `predict`; at the observed rows, only missing values are drawn.
        samples: their number, by default 5.
        seed: fixes the draws.
        """
        return self._run(_native.sample, observed, at, options, _options.Sample)

    def suggest(self, observed: F, at: AnyFrame = None, **options: Unpack[_options.Suggest]) -> F:
        """Says where to measure next in each series, among the rows of `at` or the places of `grid`.

        count: places for each series, by default 3.
        maximise, minimise: True or an output's name, to seek its optimum instead of learning all of it.
        """
        return self._run(_native.suggest, observed, at, options, _options.Suggest)

    def eval(self, data: F, observed: AnyFrame = None, **options: Unpack[_options.Eval]) -> Scores[F]:
        """Scores the model beside baselines, on hidden parts of `data`, or on all of it given `observed`.

        horizon: scores forecasts this far ahead instead, from many origins.
        groups: hides the rows that agree in these columns together.
        context: the least and greatest number of points to show.
        draws, seed: how many splits, and which.
        joint: also scores each series' targets together.
        """
        first = self._layer(data, options, _options.Eval)
        use = Use.of(first.options, self._columns)
        frame, given = wrap(first.frame, "the frame", use), None
        if observed is not None:
            given = wrap(layer(observed, first.options, _options.Eval, first).frame, "observed", use).table
        with Call(first.options, _options.Eval) as call:
            return scores_like(frame, *_native.score(call, self._native, frame.table, given))

    def fit(self, observed: AnyFrame, **options: Unpack[_options.Fit]) -> "Fitted":
        """Reads and studies the observed rows once, for many frames of targets. No weight changes."""
        readings = self._layer(observed, options, _options.Fit)
        frame = wrap(readings.frame, "the frame", Use.of(readings.options, self._columns))
        fitted = Fitted(
            self,
            frame.encoded(),
            readings.options,
            Layer(None, readings.options, readings.place, readings.crs),
        )
        fitted._ready()
        return fitted

    def _run(
        self,
        verb: Callable[..., _native.Table],
        observed: AnyFrame,
        at: AnyFrame,
        options: Mapping[str, Any],
        allowed: type,
    ) -> AnyFrame:
        readings, is_file = self._layer(observed, options, allowed), isinstance(at, str | PathLike)
        use = Use.of(readings.options, self._columns)
        frame = wrap(readings.frame, "the frame", use)
        places = None if at is None or is_file else layer(at, readings.options, allowed, readings)
        targets = wrap(places.frame, "at", use.at_targets()) if places else None
        with Call(readings.options, allowed, at=at is not None) as call:
            result = verb(call, self._native, frame.table, targets.table if targets else at)
        has_new_rows = (
            is_file
            or verb in (_native.total, _native.suggest)
            or any(options.get(key) is not None for key in NEW_ROWS)
        )
        return (places or readings).restore((targets or frame).restore(result), not has_new_rows)

    def _layer(self, data: AnyFrame, options: Mapping[str, Any], allowed: type) -> Layer:
        """Returns the data as a layer. A model that was trained on a table keeps its x columns."""
        is_trained = self._columns["x"] != USUAL["x"] and hasattr(data, "columns")
        return Layer(data, dict(options)) if is_trained else layer(data, options, allowed)

    @property
    def _columns(self) -> Mapping[str, list[str]]:
        return self._native.columns()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(), self.history, self.scores)

    def __repr__(self) -> str:
        return str(self._native)


class Fitted:
    """A model with its observed rows, from `Model.fit`. It pickles, and threads can share it."""

    def __init__(
        self,
        model: Model,
        columns: list[tuple[str, Column]],
        options: Mapping[str, Any],
        like: Layer | None = None,
    ) -> None:
        self._model, self._columns, self._options = model, columns, dict(options)
        # How the observed rows name their coordinates.
        self._like = like or Layer(None, self._options)
        self._native: _native.Fitted | None = None
        self._lock = threading.Lock()

    def predict(self, at: F, **options: Unpack[_options.Quantiles]) -> F:
        """Returns what `Model.predict` gives at these targets. No row affects the result of another."""
        places, targets = self._targets(at)
        running = {
            key: value for key, value in self._options.items() if key in _options.Running.__annotations__
        }
        with Call({**running, **options}, _options.Quantiles) as call:
            return places.restore(targets.restore(self._ready().predict(call, targets.table)), True)

    def sample(self, at: F, **options: Unpack[_options.Draws]) -> F:
        """Returns what `Model.sample` gives at these targets."""
        _options.check(options, _options.Draws)
        places, targets = self._targets(at)
        with Call({**self._options, **options}, _options.Sample) as call:
            result = _native.sample(call, self._model._native, self._table(), targets.table)
        return places.restore(targets.restore(result), True)

    def _targets(self, at: AnyFrame) -> tuple[Layer, Frame[Any]]:
        places = layer(at, self._options, _options.Fit, self._like)
        return places, wrap(places.frame, "at", Use.of(self._options, self._model._columns).at_targets())

    def _table(self) -> _native.Table:
        return _native.Table("the frame", self._columns)

    def _ready(self) -> _native.Fitted:
        """Returns the fit. A pickle holds only the rows, so they are fitted again at first use."""
        if self._native is None:
            with self._lock, Call(self._options, _options.Fit) as call:
                self._native = self._native or _native.fit(call, self._model._native, self._table())
        return self._native

    def __reduce__(self) -> tuple[Any, ...]:
        options = {key: value for key, value in self._options.items() if not callable(value)}
        return Fitted, (self._model, self._columns, options, replace(self._like, options=options))


load = Model.load


def fill(frame: F, **options: Unpack[_options.Fill]) -> F:
    """Fills the gaps of a log, with nothing to train, and adds `<y>_sd` for each column that it filled.

    No reading changes, but the fills of an earlier call are redone. `frame` stays as it is. A column's
    keyword takes a name or a list, and a length is a number, a timedelta or text such as "10min" or "1mo".

    x: the time, or other inputs. By default it is found, among the columns and in the index.
    y: the columns to fill. By default all of numbers that have gaps, but for flags, IDs and codes.
    series: the columns that tell one series from another.
    together: lets the series help each other at the times that they share.
    categorical: columns of classes, which get their likeliest label and `<y>_p_<label>`.
    every: adds and fills a row wherever one is absent at this spacing.
    max_gap: leaves longer gaps empty.
    within, reach: on a map, fills only inside these polygons, or this near to a reading.
    crs: the map's coordinate system, such as 32632, which polygons must share.
    na: further markers of a missing value, such as -9999 or {"rain": -1}.
    period: the lengths of the cycles, or False for none. By default they are found.
    helpers: the columns that may tell of those filled.
    bounds, angle, log: such as {"rh": (0, 100)}, {"wind": 360} and "flow".
    time: the columns that one time is split over, such as ["year", "month"].
    sphere: the columns of longitude and latitude, to measure distance on the globe.
    wide: True if each row is a series, with its times in the header.
    decimal, dates: "point" or "comma", and "dmy", "mdy" or "ymd", where text leaves them open.
    no_stamps: True keeps an x such as 20230120 as a number.
    plot, report: a .png or .svg file to draw to, and a .json file for what was fitted.
    device: "auto", "cpu", "gpu" or part of an adapter's name.
    verbose: prints what was found, and how well hidden readings are filled.
    progress: False shows none; a function is called with the task, what is done and the total.
    """
    given = layer(frame, options, _options.Fill)
    result = run_fill(wrap(given.frame, "the frame", Use.of_fill(given.options)))
    return given.restore(result, options.get("every") is None)


def fill_geotiff(scene: Path, path: Path, **options: Unpack[_options.Fill]) -> None:
    """Fills the holes of the GeoTIFF `scene`, and writes it to `path`. The keywords are those of `fill`."""
    with Call(options, _options.Fill) as call:
        _native.fill_geotiff(call, scene, path)


def run_fill(frame: Frame[Any], kind: type[Call] = Call) -> AnyFrame:
    with kind(frame.use.options, _options.Fill) as call:
        return frame.restore(_native.fill(call, frame.table))


def forecast(frame: F, horizon: _options.Length, **options: Unpack[_options.Forecast]) -> F:
    """Predicts `<y>_mean` and `<y>_sd` beyond each series' last reading, with nothing to train.

    horizon: a duration, such as "2d", or a number of steps of the data's own spacing. Days of the week
    and times of day that the data never has are skipped.
    helpers: taken from the rows after the last reading.
    x: the time. By default it is found as for `fill`, among the columns and in the index.
    y: by default every other column of numbers, but for flags, IDs and codes.
    quantiles, above, neighbours: as for `Model.predict`.
    It also takes the keywords of `fill` that describe the table, such as series, na, period and bounds.
    """
    _options.check(options, _options.Forecast)
    if hasattr(frame, "dims"):  # An xarray object names its own x and y.
        return general().predict(frame, horizon=horizon, **options)
    with Call(options, _options.Forecast) as call:
        found = _native.forecast_columns(call, wrap(frame, "the frame", Use.of_fill(options)).table)
    chosen: dict[str, Any] = {
        **options,
        **{key: names for key, names in zip(("x", "time", "y"), found, strict=True) if names},
    }
    return general().predict(frame, horizon=horizon, **chosen)


def train(
    frame: AnyFrame, *, init: Model | str | PathLike[str] | None = None, **options: Unpack[_options.Train]
) -> Model:
    """Learns from a frame of many series or, with `window`, from long records.

    x, y, series: the inputs, the outputs, and the columns that tell one series from another.
    window: cuts each record into series of this length.
    categorical, log: outputs that are classes, and those to model as logarithms.
    init: a model to fine-tune, or its file.
    steps, batch, rate, seed: the length of the run, its series a step, its peak learning rate and its seed.
    context: the least and greatest number of context points to train with.
    aggregate: "mean", "local" or "neighbours". `slots` and `neighbours` size the last two.
    encoder, decoder: the widths of their layers.
    mixture, floor: the number of Gaussians, and their least sd as a share of the output's.
    no_centring: True leaves y uncentred, so that contexts can grow.
    By default all of these follow the data.
    """
    init = init if init is None or isinstance(init, Model) else load(init)
    data = wrap(frame, "the frame", Use.of(options, init._columns if init else USUAL))
    with Call(options, _options.Train, init=init is not None) as call:
        model, history, held_out = _native.train(call, data.table, init._native if init else None)
    return Model(model, data.fresh(history), scores_like(data, *held_out) if held_out else None)


@cache
def general() -> Model:
    return Model(_native.Model.built_in("general"))


def _unpickle(file: bytes, history: AnyFrame, scores: Scores[Any] | None) -> Model:
    return Model(_native.Model(file), history, scores)
