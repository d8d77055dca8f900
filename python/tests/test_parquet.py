"""What the command did not compute comes back from Parquet as it went in, as Arrow and polars read it."""

import datetime as dt
import json
import subprocess
import sys
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

Command = Callable[..., pd.DataFrame]

FAR = [dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1, 1, 1), dt.datetime(2024, 3, 31, 1)]
# For each type, values that no number or text of the library holds without loss.
SAMPLES = [
    pa.array([-128, 127, 0], pa.int8()),
    pa.array([0, 2**32 - 1], pa.uint32()),
    pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
    pa.array([-(2**63), 2**62 + 1], pa.int64()),
    pa.array([0.1, -0.0, float("inf")], pa.float32()),
    pa.array(np.array([0.1, 2.5], np.float16)),
    pa.array([Decimal("1.50"), Decimal("-0.05")], pa.decimal128(5, 2)),
    pa.array([Decimal("12345678901234567890.123456789"), Decimal(1)], pa.decimal128(38, 9)),
    pa.array([Decimal(10**60 + 1), Decimal(-(10**60))], pa.decimal256(70, 0)),
    pa.array([True, False]),
    pa.array(["", " padded ", "=1+1", "NA", "007", "é"]),
    pa.array(["long"], pa.large_string()),
    pa.array([b"\xff\x00", b""]),
    pa.array([b"abc"], pa.binary(3)),
    pa.array([uuid.UUID(int=7).bytes, uuid.UUID(int=2**127).bytes], pa.uuid()),
    pa.array(['{"a": 1}', "[]"], pa.json_()),
    pa.array([time.date() for time in FAR]),
    pa.array(FAR, pa.timestamp("us")),
    pa.array(FAR[:1], pa.timestamp("us", "Pacific/Auckland")),
    pa.array([1_700_000_000_123_456_789, -1], pa.timestamp("ns", "+05:30")),
    pa.array([86_399_999_999_999, 1], pa.time64("ns")),
    pa.array([-5, 10**6], pa.duration("s")),
    pa.array([[1, None], [], [3]]),
    pa.array([[["a"], []], [None]]),
    pa.array([[0.5, 1.5]], pa.list_(pa.float32(), 2)),
    pa.array([{"a": 1, "b": ["x"]}, {"a": None, "b": []}]),
    pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
    pa.DictionaryArray.from_arrays(pa.array([2, 0], pa.int8()), ["low", "unused", "high"], ordered=True),
    pa.nulls(1),
]


def random_table(random: np.random.Generator) -> pa.Table:
    """Two series with a gap and an absent row each, beside one column of each type."""
    times = [t for t in range(30) if t != 12] * 2
    columns = {
        "site": pa.array([2**60] * 29 + [2**60 + 1] * 29),
        "t": pa.array(times, pa.int16()),
        "y": pa.array(
            [None if t == 20 else t + 100 * (row >= 29) for row, t in enumerate(times)], pa.uint8()
        ),
    }
    fields = [pa.field(name, column.type) for name, column in columns.items()]
    for number in random.permutation(len(SAMPLES)):
        sample, name = SAMPLES[number], f"c{number}"
        nullable = bool(random.integers(2)) or sample.type == pa.null()
        blank = (random.random(len(times)) < 0.2) & nullable
        columns[name] = sample.take(pa.array(random.integers(len(sample), size=len(times)), mask=blank))
        fields.append(pa.field(name, sample.type, nullable, {"unit": name}))
    return pa.table(columns, pa.schema(fields, {"owner": "lab"}))


def assert_same(found: pa.Table, expected: pa.Table) -> None:
    for field in expected.schema:
        ours, theirs = (table[field.name].combine_chunks() for table in (found, expected))
        assert ours.type == theirs.type and ours.equals(theirs), f"{field}: {ours} was {theirs}"
        assert found.schema.field(field.name).metadata == field.metadata


@pytest.mark.parametrize("seed", range(4))
def test_every_type_comes_back(cnp: Command, seed: int) -> None:
    random = np.random.default_rng(seed)
    pq.write_table(
        random_table(random),
        "in.parquet",
        row_group_size=int(random.choice([7, 100])),
        data_page_version=["1.0", "2.0"][seed % 2],
        compression=["zstd", "snappy", "gzip", "none"][seed],
        store_decimal_as_integer=seed > 1,
    )
    source = pq.read_table("in.parquet")

    def run(command: str) -> pa.Table:
        cnp(f"{command} --series site --x t --y y -o out.parquet")
        found = pq.read_table("out.parquet")
        assert found.schema.metadata == source.schema.metadata
        return found

    assert_same(run("predict general in.parquet"), source)
    assert_same(run("sample general in.parquet -n 1"), source)
    filled = run("fill in.parquet")
    assert_same(filled, source.drop_columns("y"))
    assert pq.read_schema("out.parquet").remove(len(source.schema)) == source.schema
    assert (filled["y"].type, filled["y"].to_pylist()[19::29]) == (pa.uint8(), [20, 120])

    longer = run("fill in.parquet --every 1")
    assert (longer["t"].type, longer["t"].to_pylist()) == (pa.int16(), list(range(30)) * 2)
    assert_same(longer.take([row for row in range(60) if row % 30 != 12]), source.drop_columns("y"))

    keys = source.select(["site"]).take([0, 29])
    assert_same(run("predict general in.parquet --horizon 1"), keys)
    picked = run("suggest general in.parquet --at in.parquet -k 1")
    assert_same(picked, source.take([19, 48]))


def test_text_output_has_every_digit(cnp: Command) -> None:
    cells = {
        "12345678901234567890.123456789": pa.scalar(Decimal("12345678901234567890.123456789")),
        "-0.05": pa.scalar(Decimal("-0.050")),
        "18446744073709551615": pa.scalar(2**64 - 1, pa.uint64()),
        "9999-12-31 23:59:59.999999": pa.scalar(FAR[0]),
        "2023-11-15T03:43:20.123456789+05:30": pa.scalar(
            1_700_000_000_123_456_789, pa.timestamp("ns", "+05:30")
        ),
        "-00:00:05": pa.scalar(-5, pa.duration("s")),
        "00000000-0000-0000-0000-000000000007": pa.scalar(uuid.UUID(int=7).bytes, pa.uuid()),
        "{a: 1, b: [[x, y], []]}": pa.scalar({"a": 1, "b": [["x", "y"], []]}),
    }
    columns = {f"c{place}": pa.repeat(cell, 3) for place, cell in enumerate(cells.values())}
    pq.write_table(pa.table({"x": [0, 1, 2], "y": [1.0, 2.0, 3.0], **columns}), "in.parquet")
    cnp("predict general in.parquet -o out.tsv")
    found = pd.read_csv("out.tsv", sep="\t", dtype=str).iloc[0]
    assert [found[name].removeprefix("'") for name in columns] == list(cells)


def test_a_forecast_follows_its_zone_across_a_change_of_the_clocks(cnp: Command) -> None:
    days = pd.date_range(end="2025-10-25", periods=20, tz="Europe/Lisbon", unit="s")
    pd.DataFrame({"x": days, "y": np.arange(20.0)}).to_parquet("in.parquet")
    expected = ["2025-10-26T00:00:00+01:00", "2025-10-27T00:00:00Z"]
    assert cnp("predict general in.parquet --horizon 2")["x"].tolist() == expected
    pd.DataFrame({"x": [*days, pd.Timestamp("2025-10-28", tz=days.tz)], "y": np.arange(21.0)}).to_parquet(
        "in.parquet"
    )
    assert cnp("fill in.parquet --every 1d")["x"].tolist()[20:22] == expected


def test_notes_about_columns_follow_the_result(cnp: Command) -> None:
    geo = json.dumps(
        {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": {"encoding": "WKB"}}}
    )
    table = pa.table({"x": [0, 1, 2], "y": [1.0, None, 3.0], "shape": [b"\x01"] * 3})
    pq.write_table(table.replace_schema_metadata({"geo": geo}), "in.parquet")
    cnp("fill in.parquet -o out.parquet")
    assert pq.read_metadata("out.parquet").metadata[b"geo"].decode() == geo
    cnp("predict general in.parquet --grid 4 -o out.parquet")
    assert b"geo" not in {
        **pq.read_metadata("out.parquet").metadata,
        **(pq.read_schema("out.parquet").metadata or {}),
    }


def test_sparks_folder_is_one_table(cnp: Command) -> None:
    kinds = {"time": "timestamp", "level": "double", "until": "timestamp"}
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in kinds.items()]
    key = "org.apache.spark.sql.parquet.row.metadata"
    times = pa.array([dt.datetime(2025, 1, 1, hour) for hour in range(24)])
    for site, start in (("a%20b", 0.0), ("c", 100.0)):
        folder = Path(f"log/site={site}/year=2025")
        folder.mkdir(parents=True)
        level = [None if hour == 5 else start + hour for hour in range(24)]
        table = pa.table({"time": times, "level": level, "until": [FAR[0]] * 24})
        for part, rows in ((2, table[:10]), (10, table[11:]), (11, table[:0])):
            options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
            with pq.ParquetWriter(folder / f"part-{part}.snappy.parquet", table.schema, **options) as writer:
                writer.write(rows)
                writer.add_key_value_metadata({key: json.dumps({"type": "struct", "fields": fields})})
        (folder / ".part-2.snappy.parquet.crc").write_text("x")
    Path("log/_SUCCESS").touch()

    cnp("fill log --series site --every 1h -o out.parquet")
    file = pq.ParquetFile("out.parquet", coerce_int96_timestamp_unit="us")
    found = file.read().to_pydict()
    assert [file.schema.column(place).physical_type for place in (0, 2)] == ["INT96"] * 2
    assert (found["time"], found["until"]) == (times.to_pylist() * 2, [FAR[0]] * 48)
    assert (found["site"], found["year"]) == (["a b"] * 24 + ["c"] * 24, [2025] * 48)
    assert found["level"] == pytest.approx([*range(24), *range(100, 124)], abs=0.3)
    assert [field["name"] for field in json.loads(file.metadata.metadata[key.encode()])["fields"]] == list(
        found
    )

    with pytest.raises(AssertionError, match="also uses it"):
        cnp("fill log --series site -o log/out.parquet")
    pq.write_table(pa.table({"time": times, "depth": range(24)}), folder / "part-3.parquet")
    with pytest.raises(AssertionError, match=r"part-3.* differ in the column"):
        cnp("fill log --series site")
    Path("log/_delta_log").mkdir()
    with pytest.raises(AssertionError, match="deleted rows"):
        cnp("fill log --series site")


def test_polars_enums_keep_their_categories(cnp: Command) -> None:
    kind = pl.Enum(["low", "unused", "high"])
    frame = pl.DataFrame(
        {"x": [0, 1, 3], "y": [1.0, 2.0, 4.0], "e": pl.Series(["high", "low", "high"], dtype=kind)}
    )
    frame.write_parquet("in.parquet")
    cnp("fill in.parquet --every 1 -o out.parquet")
    found = pl.read_parquet("out.parquet")["e"]
    assert (found.dtype, found.to_list()) == (kind, ["high", "low", None, "high"])


def capped(arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs the command with 1 GB of memory."""
    import resource

    return subprocess.run(
        [Path(sys.executable).with_name("cnp"), *arguments.split(), "--device", "cpu"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to this limit")
def test_small_files_that_unpack_to_much_are_read_or_refused() -> None:
    note = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["long " * 200_000])
    table = pa.table({"x": np.arange(5000), "y": np.arange(5000.0), "note": note})
    pq.write_table(table, "text.parquet", store_schema=False)
    assert capped("predict general text.parquet -o out.parquet").returncode == 0
    assert pq.read_table("out.parquet", read_dictionary=["note"])["note"].combine_chunks().equals(note)

    pq.write_table(pa.table({"x": np.zeros(10**6, np.int8), "y": np.zeros(10**6, np.int8)}), "part.parquet")
    Path("many").mkdir()
    for part in range(101):
        Path(f"many/{part}.parquet").hardlink_to("part.parquet")
    done = capped("predict general many --grid 2")
    assert done.returncode == 1 and "more than the limit of 100000000" in done.stderr
    Path("many/0.parquet").unlink()
    done = capped("predict general many --grid 2")
    assert done.returncode == 1 and "not enough memory" in done.stderr
