"""What a call did not compute comes back as it went in, whatever its type."""

import datetime
import threading
import uuid
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import dask
import dask.dataframe as dd
import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

import cnp_wgpu

pytestmark = pytest.mark.filterwarnings("error::cnp_wgpu.DataWarning", "error::RuntimeWarning")

BIG = 1234567890123456789
LONG = [Decimal("12345678901234567890.01"), Decimal("12345678901234567890.02")]
FAR = [datetime.datetime.max, datetime.datetime.min]
NANOSECONDS = np.array([1_700_000_000_000_000_001, 1_700_000_000_000_000_002], "datetime64[ns]")
UUIDS = [uuid.UUID(int=1), uuid.UUID(int=2)]
NAMES = {"series": "site", "x": "t", "y": "level"}


def objects(*cells: object) -> np.ndarray:
    return np.fromiter(cells, object)


def arrow(cells: Any, kind: pa.DataType | None = None) -> pd.Series:  # noqa: ANN401
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells, kind)))


# Each entry has a few different cells, of which a test draws its column.
NUMPY = {
    **{f"far {unit}": np.array(FAR, f"datetime64[{unit}]") for unit in ["s", "ms", "us"]},
    "nanoseconds": NANOSECONDS,
    "negative": np.array([-1, 5, "NaT"], "timedelta64[ns]"),
    "complex": np.array([1 + 2j, 3j]),
    "bool": np.array([True, False]),
    "int8": np.array([-128, 127], np.int8),
    "int64": np.array([BIG, BIG + 1]),
    "uint64": np.array([2**64 - 1, 2**64 - 2], np.uint64),
    "float16": np.array([0.1, 65504], np.float16),
    "float32": np.array([0.1, -np.inf], np.float32),
    "infinite": np.array([np.inf, 1e300, -0.0]),
    "ints": objects(10**30, 10**30 + 1, 10**400),
    "decimals": objects(*LONG, Decimal("1.50")),
    "dates": objects(datetime.date.max, datetime.date(2020, 1, 1), None),
    "bytes": objects(b"\xff", b"\x00", None),
    "lists": objects([1, 2], [1, 3], {"a": [None]}, (1, [2])),
    "arrays": objects(np.arange(3), np.arange(4)),
    "uuids": objects(*UUIDS, None),
    "locks": objects([threading.Lock()], object()),
    "text": objects("a", "", None, "=1+1", "NA"),
}
ARRAYS = {
    **NUMPY,
    "far days": np.array(["9999-12-31", "0001-01-01", "400000-01-01"], "datetime64[D]"),
    "months": np.array([1, 2], "timedelta64[M]"),
    "surrogates": objects("\udcff", "é"),
    "fixed text": np.array(["a", "bc"]),
    "fixed bytes": np.array([b"a", b"\xff"]),
    "records": np.array([(1, 2.0), (3, 4.0)], "i4,f8"),
    "masked": np.ma.array([2.0, 1.0, np.nan], mask=[False, True, False]),
    "masked ints": np.ma.array([BIG, BIG + 1, 0], mask=[False, False, True]),
}
PANDAS = {
    **{name: pd.Series(cells, dtype=cells.dtype) for name, cells in NUMPY.items()},
    "far zoned": pd.Series(NUMPY["far us"]).dt.tz_localize("UTC"),
    **{
        name: pd.Series(NANOSECONDS).dt.tz_localize("UTC").dt.tz_convert(zone)
        for name, zone in {
            "Oslo": "Europe/Oslo",
            "dateutil": dateutil.tz.gettz("America/St_Johns"),
            "odd offset": datetime.timezone(datetime.timedelta(seconds=3208, microseconds=5)),
        }.items()
    },
    "periods": pd.Series(pd.PeriodIndex(["9999-12", "2020-01", None], freq="M")),
    "intervals": pd.Series(pd.interval_range(0.0, 2.0)),
    "ordered": pd.Series(pd.Categorical(["b", "a", None], ["z", "b", "a"], ordered=True)),
    "codes": pd.Series(pd.Categorical([BIG, BIG + 1, None])),
    "sparse": pd.Series(pd.arrays.SparseArray([0.0, 2.5], fill_value=0.0)),
    "sparse ints": pd.Series(pd.arrays.SparseArray([0, BIG])),
    "Int64": pd.Series([BIG, BIG + 1, None], dtype="Int64"),
    "boolean": pd.Series([True, None], dtype="boolean"),
    "string": pd.Series(["a", "", None], dtype="string"),
    "arrow nan": arrow([1.0, None, np.nan]),
    "arrow decimals": arrow(LONG, pa.decimal128(22, 2)),
    "arrow far": arrow(FAR, pa.timestamp("us", "Asia/Tokyo")),
    "arrow dates": arrow([datetime.date.max, datetime.date.min]),
    "arrow lists": arrow([[1], [], None]),
    "arrow structs": arrow([{"a": 1}, {"a": None}, None]),
    "arrow bytes": arrow([b"\xff", b"", None]),
    "arrow labels": arrow(["a", "b", None], pa.dictionary(pa.int8(), pa.string())),
    "arrow null": arrow([None]),
}
POLARS = {
    **{name: pl.Series(NUMPY[name]) for name in ["far ms", "far us", "nanoseconds", "negative", "bool"]},
    **{name: pl.Series(NUMPY[name]) for name in ["int8", "int64", "uint64", "float16", "infinite"]},
    "far zoned": pl.Series(FAR).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    "dates": pl.Series([datetime.date.max, datetime.date.min, None]),
    "clock": pl.Series([1, 2, None]).cast(pl.Time),
    "nan": pl.Series([1.0, None, np.nan]),
    "Int128": pl.Series([10**30, 10**30 + 1], dtype=pl.Int128),
    "decimals": pl.Series(LONG, dtype=pl.Decimal(22, 2)),
    "text": pl.Series(["a", "", None]),
    "bytes": pl.Series([b"\xff", b"", None]),
    "enum": pl.Series(["b", "a", None], dtype=pl.Enum(["z", "b", "a"])),
    "categorical": pl.Series(["b", "a", None], dtype=pl.Categorical),
    "lists": pl.Series([[1], [], None]),
    "arrays": pl.Series([[1, 2], [1, 3], None], dtype=pl.Array(pl.Int8, 2)),
    "structs": pl.Series([{"a": 1}, {"a": None}, None]),
    "objects": pl.Series(UUIDS, dtype=pl.Object),
    "null": pl.Series([None]),
}
KINDS = {"pandas": (PANDAS, pd.DataFrame), "polars": (POLARS, pl.DataFrame), "arrays": (ARRAYS, dict)}
Column = pd.Series | pl.Series | np.ndarray


def pick(column: Column, rows: np.ndarray) -> Column:
    return column.take(rows).reset_index(drop=True) if isinstance(column, pd.Series) else column[rows]


def cells(column: Column) -> list[str]:
    """Tells apart what equality does not, such as NaN and null, 1.5 and 1.50, or two nanoseconds."""
    if isinstance(column, pl.Series):
        return list(map(repr, (column.to_physical() if column.dtype.is_temporal() else column).to_list()))
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "M":
        return [repr(cell.value) for cell in pa.array(column)]
    return list(map(repr, column.tolist()))


def is_null(column: Column) -> list[bool]:
    if isinstance(column, pl.Series):
        return column.is_null().to_list()
    return list(np.ma.getmaskarray(column) if np.ma.isMaskedArray(column) else pd.isna(column))


def assert_same(found: Column, expected: Column, name: str) -> None:
    assert (name, type(found), found.dtype) == (name, type(expected), expected.dtype)
    assert (name, cells(found)) == (name, cells(expected))


def drawn(kind: str, seed: int) -> tuple[Any, dict[str, Column]]:
    """Two series of 20 rows, and a column of each type that is constant in the first. Each lacks t = 9."""
    random, (types, make) = np.random.default_rng(seed), KINDS[kind]
    site, t = np.repeat([0, 1], 20), np.tile(np.delete(np.arange(21), 9), 2)
    level = np.where(t == 4, np.nan, 5 + 45 * site + random.normal(0, 0.01, 40))
    others = {}
    for name in random.permutation(list(types)).tolist():
        rows = random.integers(len(types[name]), size=40)
        rows[:20], rows[20:22] = 0, np.arange(2) % len(types[name])
        others[name] = pick(types[name], rows)
    return make({**others, "site": site, "t": t, "level": level}), others


@pytest.fixture
def one_process() -> Iterator[None]:
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_unused_columns_come_back_and_change_nothing(kind: str, seed: int) -> None:
    frame, others = drawn(kind, seed)
    bare, general = KINDS[kind][1]({name: frame[name] for name in NAMES.values()}), cnp_wgpu.load("general")
    calls: list[tuple[Callable[[Any], Any], str]] = [
        (lambda given: cnp_wgpu.fill(given, **NAMES), "level"),
        (lambda given: general.predict(given, **NAMES), "level_mean"),
        (lambda given: general.predict(bare, given, **NAMES), "level_mean"),
        (lambda given: general.fit(given, **NAMES).predict(given), "level_mean"),
        (lambda given: general.sample(given, samples=1, seed=seed, **NAMES), "level_1"),
    ]
    for call, computed in calls:
        result = call(frame)
        np.testing.assert_allclose(result[computed], np.repeat([5, 50], 20), atol=0.2)
        for name, column in others.items():
            assert_same(result[name], column, name)
    for places in [{"grid": 3}, {"horizon": 3}]:
        found, expected = (general.predict(given, **places, **NAMES) for given in (frame, bare))
        assert cells(found["level_mean"]) == cells(expected["level_mean"])
    ahead = cnp_wgpu.forecast(frame, 1, **NAMES)
    np.testing.assert_allclose(ahead["level_mean"], [5, 50], atol=0.1)

    chosen = general.suggest(bare, frame, count=1, **NAMES)
    rows = 20 * np.asarray(chosen["site"]) + np.searchsorted(frame["t"][:20], chosen["t"])
    assert len(rows) == 2
    for name, column in others.items():
        assert_same(chosen[name], pick(column, rows), name)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_added_rows_are_blank_unless_the_column_is_constant(kind: str, seed: int) -> None:
    frame, others = drawn(kind, seed)
    filled = cnp_wgpu.fill(frame, every=1, **NAMES)
    predicted = cnp_wgpu.load("general").predict(frame, every=1, **NAMES)
    np.testing.assert_allclose(filled["level"], np.repeat([5, 50], 21), atol=0.1)
    for name, column in others.items():
        # NumPy's types that have no missing value must give way to one that has.
        is_numpy = isinstance(column.dtype, np.dtype | pd.SparseDtype) and not np.ma.isMaskedArray(column)
        for result, kept in [(filled, [9]), (predicted, [])]:
            blank = [row for row in (9, 30) if row not in kept]
            assert all(is_null(result[name])[row] for row in blank), name
            found = pick(result[name], np.delete(np.arange(42), blank))
            expected = pick(column, np.sort(np.r_[np.arange(40), kept]).astype(int))
            if is_numpy and column.dtype.kind in "iubSUV":
                assert found.tolist() == expected.tolist(), name
            else:
                assert_same(found, expected, name)


@pytest.mark.parametrize("kind", KINDS)
def test_fill_finds_its_columns_among_odd_ones(kind: str) -> None:
    frame, others = drawn(kind, 2)
    # Other numbers with gaps would be filled, and other times could be the time.
    times = ["nanoseconds", "Oslo", "dateutil", "odd offset", "clock", "periods"]
    gaps = ["masked", "masked ints", "Int64", "arrow nan", "nan"]
    kept = {name: column for name, column in others.items() if name not in times + gaps}
    filled = cnp_wgpu.fill(
        KINDS[kind][1](kept | {name: frame[name] for name in NAMES.values()}), series="site"
    )
    np.testing.assert_allclose(filled["level"], np.repeat([5, 50], 20), atol=0.1)
    for name, column in kept.items():
        assert_same(filled[name], column, name)


@pytest.mark.usefixtures("one_process")
@pytest.mark.parametrize(("partitions", "every"), [(1, None), (5, None), (4, 1)])
def test_dask_gives_the_types_and_cells_of_one_process(partitions: int, every: int | None) -> None:
    # Dask itself cannot pickle a lock.
    frame = drawn("pandas", partitions)[0].drop(columns="locks")
    lazy = cnp_wgpu.dask.fill(dd.from_pandas(frame, partitions), every=every, **NAMES)
    found, expected = lazy.compute(), cnp_wgpu.fill(frame, every=every, **NAMES)
    found = found.sort_values(["site", "t"], ignore_index=True)
    assert list(found.columns) == list(expected.columns)
    assert lazy.dtypes.equals(expected.dtypes)
    for name in expected:
        assert_same(found[name], expected[name], name)


@pytest.mark.usefixtures("one_process")
def test_dask_predicts_with_the_targets_own_columns() -> None:
    frame = drawn("pandas", 3)[0].drop(columns="locks")
    fitted = cnp_wgpu.load("general").fit(frame, **NAMES)
    lazy = cnp_wgpu.dask.predict(fitted, dd.from_pandas(frame, 3))
    found = lazy.compute()
    np.testing.assert_allclose(found["level_mean"], np.repeat([5, 50], 20), atol=0.1)
    assert lazy.dtypes.equals(found.dtypes)
    for name in frame:
        assert_same(found[name], frame[name], name)


IDS = {
    "object decimals": (pd.DataFrame, objects(Decimal(BIG), Decimal(BIG + 1), Decimal("7.00"))),
    "fractions": (pd.DataFrame, objects(Decimal("0.1" + "0" * 20 + "1"), Decimal("0.1"), Decimal("2.50"))),
    "arrow decimals": (pd.DataFrame, arrow([*LONG, Decimal(7)], pa.decimal128(38, 2))),
    "object ints": (pd.DataFrame, objects(10**30, 10**30 + 1, 7)),
    "UInt64": (pd.DataFrame, pd.Series([2**64 - 1, 2**64 - 2, 7], dtype="UInt64")),
    "categorical": (pd.DataFrame, pd.Series(pd.Categorical([BIG, BIG + 1, 7]))),
    "categorical objects": (pd.DataFrame, pd.Series(pd.Categorical([10**30, 10**30 + 1, 7]))),
    "uuids": (pd.DataFrame, objects(*UUIDS, uuid.UUID(int=3))),
    "polars decimals": (pl.DataFrame, pl.Series([*LONG, Decimal(7)], dtype=pl.Decimal(38, 2))),
    "Int128": (pl.DataFrame, pl.Series([10**30, 10**30 + 1, 7], dtype=pl.Int128)),
    "polars UInt64": (pl.DataFrame, pl.Series([2**64 - 1, 2**64 - 2, 7], dtype=pl.UInt64)),
    "array ints": (dict, objects(10**30, 10**30 + 1, 7)),
    "array decimals": (dict, objects(*LONG, Decimal(7))),
}


@pytest.mark.parametrize("name", IDS)
def test_ids_keep_every_digit(name: str) -> None:
    (make, ids), site = IDS[name], np.repeat([0, 1, 2], 12)
    level = np.array([5, 50, 20])[site] + np.random.default_rng(0).normal(0, 0.01, 36)
    frame = make({"site": pick(ids, site), "t": np.tile(np.arange(12), 3), "level": level})
    ahead = cnp_wgpu.forecast(frame, 1, **NAMES)
    assert cells(ahead["site"]) == cells(ids)
    assert ahead["site"].dtype == ids.dtype
    np.testing.assert_allclose(ahead["level_mean"], [5, 50, 20], atol=0.1)
    # On its own, the last ID is short enough for a float.
    fitted = cnp_wgpu.load("general").fit(frame, **NAMES)
    for row, expected in enumerate([5, 50, 20]):
        at = make({"site": pick(ids, np.array([row])), "t": np.array([3.5])})
        np.testing.assert_allclose(fitted.predict(at)["level_mean"], expected, atol=0.1)


def test_lists_keep_their_cells() -> None:
    others = {"id": [2**63, -1] * 4, "mixed": [1, "a"] * 4, "pairs": [[1, 2]] * 8, "flags": [True, None] * 4}
    filled = cnp_wgpu.fill({"x": range(8), "y": [0, 1, 2, None, 4, 5, 6, 7], **others}, y="y")
    assert filled["y"].dtype == float
    assert filled["y"][3] == pytest.approx(3, abs=0.3)
    assert {name: filled[name].tolist() for name in others} == others


def test_an_array_of_dates_is_continued_by_dates() -> None:
    dates = [datetime.date(2024, 1, day) for day in range(1, 13)]
    assert cnp_wgpu.forecast({"day": dates[:10], "level": np.arange(10)}, 2)["day"].tolist() == dates[10:]


def test_a_models_own_columns_are_used_whatever_their_type(days: pd.DataFrame) -> None:
    frame = days.assign(day=[uuid.UUID(int=day) for day in days["day"]], until=datetime.datetime.max)
    model = cnp_wgpu.train(frame, series="day", x="hour", y="temp", steps=2)
    expected = model.predict(days)["temp_mean"]
    assert model.predict(frame.rename(columns=str.upper))["temp_mean"].equals(expected)


def test_arrows_views_of_text_come_back() -> None:
    t, notes = np.delete(np.arange(15), 5), arrow(["a", "b"] * 7, pa.string_view())
    filled = cnp_wgpu.fill(pd.DataFrame({"t": t, "level": 1.5 * t, "note": notes}), every=1)
    assert filled["note"].dtype == notes.dtype
    assert filled["note"].tolist()[4:7] == ["a", pd.NA, "b"]


def test_an_unused_column_is_not_read(log: pd.DataFrame) -> None:
    class Opaque:
        def __str__(self) -> str:
            raise AssertionError

    frame = log.assign(other=Opaque())
    assert cnp_wgpu.fill(frame)["other"][0] is frame["other"][0]
    assert len(cnp_wgpu.forecast(frame, 2)) == 2


def test_an_unnamed_series_is_still_pointed_out() -> None:
    frame = {"t": np.arange(60) // 2, "site": ["a", "b"] * 30, "level": np.tile([5.0, 50.0], 30)}
    with pytest.warns(cnp_wgpu.DataWarning, match='series="site"'):
        cnp_wgpu.forecast(frame, 1, x="t")


def gappy(readings: list[Any]) -> list[Any]:
    return [None if row == 6 else cell for row, cell in enumerate(readings)]


WHOLE = gappy([2**60 + 10**6 * row + 1 for row in range(14)])
CENTS = gappy([Decimal(100 + 25 * row).scaleb(-2) for row in range(14)])
WIDE = gappy([LONG[0] + 10**7 * row for row in range(14)])
EXACT = {
    "Int64": (pd.DataFrame, pd.Series(WHOLE, dtype="Int64")),
    "arrow ints": (pd.DataFrame, arrow(WHOLE, pa.uint64())),
    "object ints": (pd.DataFrame, objects(*WHOLE)),
    "object decimals": (pd.DataFrame, objects(*CENTS)),
    "arrow decimals": (pd.DataFrame, arrow(CENTS, pa.decimal128(3, 2))),
    "long arrow decimals": (pd.DataFrame, arrow(WIDE, pa.decimal128(22, 2))),
    "float16": (pd.DataFrame, np.array(CENTS, float).astype(np.float16)),
    "arrow float16": (pd.DataFrame, arrow(np.array(CENTS, float).astype(np.float16))),
    "polars ints": (pl.DataFrame, pl.Series(WHOLE)),
    "Int128": (pl.DataFrame, pl.Series(WHOLE, dtype=pl.Int128)),
    "polars decimals": (pl.DataFrame, pl.Series(CENTS, dtype=pl.Decimal(3, 2))),
    "long polars decimals": (pl.DataFrame, pl.Series(WIDE, dtype=pl.Decimal(22, 2))),
    "polars float16": (pl.DataFrame, pl.Series(np.array(CENTS, float)).cast(pl.Float16)),
    "array ints": (dict, objects(*WHOLE)),
    "array decimals": (dict, objects(*WIDE)),
    "masked ints": (dict, np.ma.masked_equal([cell or 0 for cell in WHOLE], 0)),
    "array float32": (dict, np.array(CENTS, np.float32)),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_filled_column_keeps_its_readings_and_its_type(name: str) -> None:
    make, column = EXACT[name]
    frame, readings = make({"t": np.arange(14), "level": column}), np.delete(np.arange(14), 6)
    found = cnp_wgpu.fill(frame)["level"]
    assert_same(pick(found, readings), pick(frame["level"], readings), name)
    before, fill, after = found.tolist()[5:8] if make is dict else found.to_list()[5:8]
    assert type(fill) is type(before)
    assert float((fill - before) / (after - before)) == pytest.approx(0.5, abs=0.1)
    if isinstance(fill, Decimal):
        assert fill.as_tuple().exponent == -2


@pytest.mark.parametrize("make", [pl.from_arrow, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)])
def test_a_fill_is_held_in_its_types_range(make: Callable[[pa.Table], Any]) -> None:
    rising = {
        "int64": pa.array([2**63 - 1 - 10**15 * (11 - row) for row in range(12)] + [None] * 2),
        "decimal": pa.array([Decimal(999 - 50 * (11 - row)) / 100 for row in range(12)] + [None] * 2),
        "small": pa.array([*range(12), None, None], pa.int8()),
    }
    filled = cnp_wgpu.fill(make(pa.table({"t": np.arange(14), **rising})))
    assert filled["int64"][13] == 2**63 - 1
    assert filled["decimal"][13] == Decimal("9.99")
    assert isinstance(filled["small"][0], float)


def test_long_decimals_are_forecast_and_read_with_any_decimal_mark() -> None:
    frame = pd.DataFrame({"x": range(14), "share": gappy([Decimal(row + 30) / 7 for row in range(14)])})
    assert cnp_wgpu.forecast(frame, 1)["share_mean"].item() == pytest.approx(44 / 7, abs=0.1)
    assert float(cnp_wgpu.fill(frame, decimal="comma")["share"][6]) == pytest.approx(36 / 7, abs=0.05)


HEADERS = [
    pd.Index(["t", "level"], dtype=object, name="what"),
    pd.Index(["t", "level"], dtype="string", name="what"),
    pd.CategoricalIndex(["t", "level"], name="what"),
    pd.MultiIndex.from_tuples([("t", "h"), ("level", "m")], names=["what", "unit"]),
]


@pytest.mark.parametrize("header", HEADERS)
def test_a_frames_metadata_stays(header: pd.Index) -> None:
    index = pd.date_range("2025", periods=14, freq="2h", tz="Asia/Tokyo", unit="s", name="time")
    frame = pd.DataFrame(zip(range(14), np.array(CENTS, float), strict=True), index, header)
    frame = frame.set_flags(allows_duplicate_labels=False)
    frame.attrs["unit"] = "m"
    filled, ahead = cnp_wgpu.fill(frame), cnp_wgpu.forecast(frame, 2)
    assert_index_equal(filled.index, index, exact=True)
    assert filled.columns[:2].tolist() == header.tolist()
    for result in (filled, ahead):
        assert (result.index.freq, result.index.dtype, result.index.name) == ("2h", index.dtype, "time")
        assert (result.columns.names, str(result.columns.dtype)) == (header.names, str(header.dtype))
        assert (result.attrs, result.flags.allows_duplicate_labels) == ({"unit": "m"}, False)
    filled.iloc[0, 0] = 99
    assert frame.iloc[0, 0] == 0


def test_an_index_survives_added_rows(log: pd.DataFrame) -> None:
    sparse = log.dropna()
    filled = cnp_wgpu.fill(sparse.set_index("time", drop=False), every="1h")
    assert_index_equal(filled.index, pd.Index(log["time"]))
    filled = cnp_wgpu.fill(sparse.rename(index=hex), every="1h")
    assert_frame_equal(filled[filled.index.notna()][["time", "level"]], sparse.rename(index=hex))
