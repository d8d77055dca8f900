"""xarray objects, GeoDataFrames and GeoTIFF files."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray

import cnp_wgpu

DATA = Path(__file__).parents[2] / "examples/data"
GENERAL = cnp_wgpu.load("general")


@pytest.fixture
def truth() -> xarray.DataArray:
    """Each pixel has a level of its own, and each day too."""
    random = np.random.default_rng(0)
    axes = {"time": pd.date_range("2025-06-01", periods=12), "y": np.arange(20.0)[::-1], "x": np.arange(24.0)}
    values = (
        random.normal(0, 2, (20, 24)) + random.normal(0, 3, (12, 1, 1)) + random.normal(0, 0.1, (12, 20, 24))
    )
    return xarray.DataArray(values, axes, name="heat", attrs={"units": "K"})


@pytest.fixture
def samples() -> geopandas.GeoDataFrame:
    frame = pd.read_csv(DATA / "survey.csv")
    points = geopandas.points_from_xy(frame.pop("east"), frame.pop("north"), crs=32632)
    return geopandas.GeoDataFrame(frame, geometry=points).rename_geometry("site")


def test_clouds_are_filled_over_space_and_time(truth: xarray.DataArray) -> None:
    cloudy = truth.copy()
    cloudy[3, 4:14, 5:15] = cloudy[8, :8, 12:] = np.nan
    filled = cnp_wgpu.fill(cloudy)
    xarray.testing.assert_identical(filled["heat"].where(cloudy.notnull()), cloudy)
    xarray.testing.assert_equal(filled["heat_sd"].notnull(), cloudy.isnull())
    # One day alone would leave an error of 2.
    assert np.sqrt(((filled["heat"] - truth).where(cloudy.isnull()) ** 2).mean()) < 0.5


def test_a_dimension_of_names_holds_series() -> None:
    hours = pd.date_range("2025-01-01", periods=240, freq="h")
    values = np.sin(np.arange(240) * np.pi / 12) + np.array([[5], [50]])
    log = xarray.DataArray(values, {"station": ["a", "b"], "time": hours}, name="v")
    ahead = cnp_wgpu.forecast(log, 24)
    assert ahead["v_mean"].dims == ("station", "time") and ahead["time"][0] == hours[-1] + hours.freq
    np.testing.assert_allclose(ahead["v_mean"], values[:, :24], atol=0.1)
    np.testing.assert_allclose(GENERAL.total(log, per="1d")["v_average"].mean("time"), [5, 50])


def test_points_are_x_and_come_back(samples: geopandas.GeoDataFrame) -> None:
    plain = GENERAL.predict(pd.read_csv(DATA / "survey.csv"), x=["east", "north"], y="carbon")
    result = GENERAL.predict(samples, y="carbon")
    assert list(result) == ["carbon", "site", "carbon_mean", "carbon_sd"] and result.crs == samples.crs
    assert result.geometry.equals(samples.geometry) and result["carbon_mean"].equals(plain["carbon_mean"])

    cells = GENERAL.predict(
        samples, y="carbon", cell=100, within=shapely.box(500100, 5600100, 500300, 5600200)
    )
    assert list(cells.geometry) == [shapely.Point(east, 5600150) for east in (500150, 500250)]
    grid = xarray.Dataset(coords={"y": [5600150.0], "x": [500150.0, 500250.0]})
    assert list(GENERAL.predict(samples, grid, y="carbon")["carbon_mean"][0]) == list(cells["carbon_mean"])
    scores = GENERAL.eval(samples, y="carbon")
    assert len(scores.residuals) == scores.details["values"]


def test_systems_that_differ_are_refused(samples: geopandas.GeoDataFrame) -> None:
    with pytest.raises(ValueError, match="convert one"):
        GENERAL.predict(samples, samples.to_crs(25832), y="carbon")
    fields = geopandas.read_file(DATA / "fields.geojson")
    assert list(GENERAL.total(samples, y="carbon", cell=20, zones=fields)["zone"]) == list(fields["name"])
    with pytest.raises(ValueError, match="EPSG:25832"):
        GENERAL.total(samples, y="carbon", cell=20, zones=fields.to_crs(25832))


def test_geotiffs_are_read_and_written(samples: geopandas.GeoDataFrame) -> None:
    cells = GENERAL.predict(samples, DATA / "terrain.tif", y="carbon", reach=50)
    GENERAL.predict_geotiff(samples, "map.tif", DATA / "terrain.tif", y="carbon", reach=50)
    cnp_wgpu.fill_geotiff("map.tif", "filled.tif", y="carbon_mean")
    with rasterio.open("map.tif") as first, rasterio.open("filled.tif") as second:
        np.testing.assert_allclose(first.read(1).ravel(), cells["carbon_mean"], rtol=1e-6)
        assert (
            first.crs == "EPSG:32632" and np.isnan(first.read(1)).any() and np.isfinite(second.read(1)).all()
        )
