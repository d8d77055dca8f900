"""GDAL, through rasterio, reads the command's GeoTIFFs and writes those that it reads."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio

Run = Callable[..., pd.DataFrame]
PLACE = rasterio.Affine(30, 0, 400_000, 0, -20, 5_000_000)
ROWS, COLUMNS = np.mgrid[:40, :50]
HILLS = 100 + 20 * np.sin(COLUMNS / 7) * np.cos(ROWS / 5)


def save(name: str, bands: np.ndarray, tags: dict[str, object] | None = None, **profile: object) -> None:
    usual = {"crs": "EPSG:32633", "transform": PLACE, "dtype": bands.dtype, "count": len(bands)}
    with rasterio.open(name, "w", "GTiff", bands.shape[2], bands.shape[1], **(usual | profile)) as file:
        for key, value in (tags or {}).items():
            file.update_tags(**{key: value}) if key.isupper() else setattr(file, key, value)
        file.write(bands)


def refusal(arguments: str) -> str:
    done = subprocess.run([Path(sys.executable).with_name("cnp"), *arguments.split()], capture_output=True)
    assert done.returncode == 1
    return done.stderr.decode()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_gdal_reads_a_map(cnp: Run, survey: pd.DataFrame, crs: str) -> None:
    survey = survey.rename(columns={"depth": "dybde<ø&>"})
    command = "predict general survey.csv --x east,north --y dybde<ø&> --cell 0.02 --reach 0.15 --above 0"
    table = cnp(command, survey=survey)
    cnp(f"{command} --crs {crs} -o map.tif")
    with rasterio.open("map.tif") as file:
        assert (file.crs, file.descriptions) == (crs, tuple(table.columns[2:]))
        assert np.isnan(file.nodata) and file.compression.name == "deflate" and file.width > 256
        assert np.allclose(file.xy(0, 0), table.iloc[0, :2]) and file.res == (0.02, 0.02)
        assert np.allclose(file.xy(file.height - 1, file.width - 1), table.iloc[-1, :2])
        cells = file.read().reshape(3, -1).T
    assert np.isnan(cells).any()
    np.testing.assert_allclose(cells, table.iloc[:, 2:], rtol=1e-6, atol=1e-30)


@pytest.mark.parametrize(
    ("dtype", "tags", "profile"),
    [
        (
            "float32",
            {},
            {"compress": "lzw", "predictor": 3, "tiled": True, "blockxsize": 16, "blockysize": 32},
        ),
        (
            "float64",
            {"AREA_OR_POINT": "Point"},
            {"compress": "deflate", "interleave": "band", "blockysize": 7},
        ),
        ("int16", {"scales": [0.5, 2], "offsets": [3, 0]}, {"compress": "deflate", "predictor": 2}),
        ("int32", {}, {"bigtiff": "yes", "endianness": "big", "compress": "packbits"}),
        ("int16", {}, {"interleave": "band", "tiled": True, "blockxsize": 16, "blockysize": 16}),
        ("float32", {}, {"crs": "+proj=laea +lat_0=50 +lon_0=9 +ellps=GRS80"}),
        ("float32", {}, {"transform": rasterio.Affine(30, 0, 400_000, 0, 20, 5_000_000)}),
    ],
)
def test_a_scene_is_filled_in_place(
    cnp: Run, dtype: str, tags: dict[str, object], profile: dict[str, object]
) -> None:
    truth = np.stack([HILLS, ROWS + COLUMNS]).astype(dtype)
    stored = truth.copy()
    stored[0, 10:14, 20:25] = -9999
    save("scene.tif", stored, tags | {"descriptions": ["heat", None]}, nodata=-9999, **profile)
    cnp("fill scene.tif -o filled.tif")
    with rasterio.open("scene.tif") as scene, rasterio.open("filled.tif") as filled:
        assert (filled.crs, filled.transform) == (scene.crs, scene.transform)
        assert filled.descriptions == ("heat", "band2", "heat_sd")
        values = truth * np.reshape(scene.scales, (2, 1, 1)) + np.reshape(scene.offsets, (2, 1, 1))
        found, is_hole = filled.read(), stored == -9999
    assert np.array_equal(found[:2][~is_hole], values[~is_hole])
    assert np.abs(found[:2] - values).max() < 2 and np.array_equal(np.isnan(found[2]), ~is_hole[0])


def test_bands_help_and_their_holes_stay_empty(cnp: Run) -> None:
    random = np.random.default_rng(0)
    rough = random.normal(size=HILLS.shape)
    rough[:5] = np.nan
    save("helpers.tif", rough[None], {"descriptions": ["rough"]})
    truth, (rows, columns) = HILLS / 20 + 3 * rough, random.integers(5, 40, (2, 300))
    east, north = rasterio.transform.xy(PLACE, rows, columns)
    survey = pd.DataFrame({"east": east, "north": north, "z": truth[rows, columns]})
    cnp("predict general survey.csv --x east,north --y z --at helpers.tif -o map.tif", survey=survey)
    with rasterio.open("map.tif") as file:
        errors = (file.read(1) - truth)[5:, 5:40]
        assert np.isnan(file.read(1)[:5]).all() and (file.crs, file.transform) == ("EPSG:32633", PLACE)
    assert np.sqrt(np.mean(errors**2)) < 0.4


def test_rasters_that_would_be_misread_are_refused() -> None:
    save("rotated.tif", HILLS[None], transform=PLACE * rasterio.Affine.rotation(10))
    assert "rotated" in refusal("fill rotated.tif")
    rasterio.open("huge.tif", "w", "GTiff", 20_000, 20_000, 1, None, PLACE, "uint8", sparse_ok=True).close()
    assert "past the limit" in refusal("fill huge.tif")
    save("whole.tif", HILLS[None], compress="deflate")
    Path("cut.tif").write_bytes(Path("whole.tif").read_bytes()[:5000])
    assert "damaged" in refusal("fill cut.tif")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open("whole.tif", "r+") as file:
        file.write_mask(HILLS > 100)
    assert "has a mask" in refusal("fill whole.tif")
