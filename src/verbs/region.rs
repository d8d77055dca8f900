//! Where a map lies on the ground, and which parts of it are wanted.

use super::observed::Observed;
use crate::error::{bail, require};
use crate::gis::{self, Crs, Extent, Lattice, Raster, Zones};
use crate::neighbours::Nearest;
use crate::table::{Rows, Schema, significant};
use crate::{Job, Result, WarningKind};

/// The Earth's mean radius, in kilometres.
pub const EARTH_RADIUS_KM: f64 = 6371.0;

/// The part of a map that is wanted. The map lies over the first two x columns, or those of the sphere. Targets outside
/// the region get empty results. By default it is everywhere.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Region {
    /// Keeps only the places within these polygons.
    pub within: Option<Zones>,
    /// Keeps only the places this near to a reading of their series. The distance is in the units of the coordinates,
    /// or in kilometres on a sphere.
    pub reach: Option<f64>,
    /// The system that the coordinates are in. It labels a GeoTIFF, and any raster or polygons must have the same.
    pub crs: Option<Crs>,
}

/// A region as it applies to a table, with the table's coordinates and their system.
pub struct Geography {
    /// The x columns that hold the easting and the northing.
    pub columns: [usize; 2],
    pub crs: Option<Crs>,
    /// The extent of the readings.
    pub extent: Extent,
    pub within: Option<Zones>,
    on_sphere: bool,
    /// The greatest distance from a reading, and an index of each series' readings. On a sphere, distances are chords.
    reach: Option<(f64, Vec<Option<Nearest>>)>,
}

/// Returns the x columns that hold the easting and the northing. Their names are checked, since latitude is often given
/// first.
pub fn east_and_north(schema: &Schema) -> [usize; 2] {
    schema.sphere.unwrap_or(if schema.x.len() > 1 && is_swapped(schema, [0, 1]) { [1, 0] } else { [0, 1] })
}

/// Returns whether the names of two x columns say that the first is the northing and the second the easting.
fn is_swapped(schema: &Schema, [first, second]: [usize; 2]) -> bool {
    let is = |column: usize, letter: &str, words: &[&str]| {
        let name = schema.x[column].name.to_lowercase();
        name == letter || words.iter().any(|word| name.contains(word))
    };
    is(first, "y", &["lat", "north"]) && is(second, "x", &["lon", "lng", "east"])
}

fn describe_extent([[west, east], [south, north]]: Extent) -> String {
    let [west, east, south, north] = [west, east, south, north].map(|end| significant(end, 7));
    format!("x from {west} to {east} and y from {south} to {north}")
}

impl Geography {
    /// Applies a region to the observed table, which must be a map. `rasters` and `zones` are all the other layers in
    /// use. They must lie near the readings and share their coordinate system.
    pub fn new(
        job: &mut Job,
        region: &Region,
        (schema, observed): (&Schema, &Observed),
        rasters: &[&Raster],
        zones: Option<&Zones>,
    ) -> Result<Self> {
        let is_plain = |column: &usize| {
            schema.x.get(*column).is_some_and(|x| x.level.is_none() && x.axis.unwrap_or_default().is_number())
        };
        require!(
            schema.sphere.unwrap_or([0, 1]).iter().all(is_plain),
            Usage,
            "a map needs its two coordinates first in `x`, as in `x=east,north`"
        );
        require!(
            !schema.sphere.is_some_and(|both| is_swapped(schema, both)),
            Usage,
            "`sphere` takes the longitude first, and then the latitude"
        );
        let (columns, width) = (east_and_north(schema), observed.dataset.x_columns);
        let readings = |series: usize| {
            let points = observed.series(series);
            let rows = points.x.chunks(width).zip(points.y.chunks(schema.y.len()));
            rows.filter(|(_, y)| y.iter().any(|y| !y.is_nan()))
                .map(move |(x, _)| columns.map(|column| x[column]))
        };
        let all = (0..schema.names.len()).flat_map(readings);
        let Some(mut extent) = gis::extent(all.clone()) else {
            bail!(Input, "there is no reading to make a map from")
        };
        let on_sphere = schema.sphere.is_some();
        if on_sphere {
            extent[0] = crate::model::arc(all.map(|place| place[0])).unwrap_or(extent[0]);
        }
        let mut geography =
            Self { columns, crs: None, extent, within: region.within.clone(), on_sphere, reach: None };

        let layers =
            rasters.iter().map(|raster| (&raster.name[..], raster.crs.as_ref(), raster.lattice.extent()));
        let polygons = region
            .within
            .iter()
            .chain(zones)
            .map(|zones| (&zones.name[..], zones.crs.as_ref(), zones.extent));
        geography.resolve_crs(job, region.crs.as_ref(), &Vec::from_iter(layers.chain(polygons)))?;
        if let Some(reach) = region.reach {
            require!(reach > 0.0, Usage, "`reach` takes a positive distance, not {reach}");
            let index = |series: usize| {
                let places = Vec::from_iter(readings(series).flat_map(|place| geography.cartesian(place)));
                (!places.is_empty()).then(|| Nearest::new(places, 3))
            };
            let chord = 2.0 * (reach / EARTH_RADIUS_KM / 2.0).min(std::f64::consts::FRAC_PI_2).sin();
            geography.reach =
                Some((if on_sphere { chord } else { reach }, (0..schema.names.len()).map(index).collect()));
        }
        Ok(geography)
    }

    /// Sets the coordinate system, and checks that the readings and the `layers` agree with it. Each layer has a name,
    /// an optional system and an extent.
    fn resolve_crs(
        &mut self,
        job: &mut Job,
        given: Option<&Crs>,
        layers: &[(&str, Option<&Crs>, Extent)],
    ) -> Result<()> {
        const REMEDY: &str =
            "convert one of them, since coordinate systems that differ are not converted here";
        let mut first = given.map(|crs| ("`crs` says".to_owned(), crs));
        for &(name, crs, extent) in layers {
            match (&first, crs) {
                (Some((says, known)), Some(crs)) => {
                    require!(*known == crs, Input, "{name} is in {crs}, but {says} {known}; {REMEDY}")
                }
                (None, Some(crs)) => first = Some((format!("{name} is in"), crs)),
                _ => {}
            }
            // A field may lie beside the readings, but not far beyond them.
            let is_near = extent.iter().zip(self.extent).all(|([low, high], [least, most])| {
                let room = (most - least).max(high - low);
                *low <= most + room && least - room <= *high
            });
            require!(
                is_near,
                Input,
                "{name} has {}, but the readings have {}; {REMEDY}",
                describe_extent(extent),
                describe_extent(self.extent)
            );
        }
        let [[west, east], [south, north]] = self.extent;
        let fits_degrees = west >= -360.0 && east <= 540.0 && south >= -90.0 && north <= 90.0;
        if let Some((says, crs)) = &first {
            let readings = describe_extent(self.extent);
            match crs.is_geographic() {
                Some(true) => require!(fits_degrees, Input, "{says} {crs}, in degrees, but the readings have {readings}; {REMEDY}"),
                Some(false) if self.on_sphere => bail!(Input, "{says} {crs}, which is projected, but `sphere` takes degrees; {REMEDY}"),
                Some(false) if fits_degrees => job.warn(
                    WarningKind::Result,
                    format_args!("{says} {crs}, which is projected, but {readings} look like degrees; coordinates are not converted"),
                ),
                _ => {}
            }
        }
        self.crs = first.map(|(_, crs)| crs.clone());
        Ok(())
    }

    /// Returns the easting and the northing of a row of x.
    pub fn place(&self, x: &[f64]) -> [f64; 2] {
        self.columns.map(|column| x[column])
    }

    /// Returns the area of the cell at `x`. For coordinates in degrees it is in square metres.
    pub fn area(&self, lattice: &Lattice, x: &[f64]) -> f64 {
        let is_in_degrees = self.on_sphere || self.crs.as_ref().and_then(Crs::is_geographic) == Some(true);
        let square_degree =
            || (1000.0 * EARTH_RADIUS_KM).to_radians().powi(2) * self.place(x)[1].to_radians().cos();
        lattice.cell_area() * if is_in_degrees { square_degree() } else { 1.0 }
    }

    /// Returns a place in three dimensions: on the unit sphere, or else in the plane z = 0.
    fn cartesian(&self, [east, north]: [f64; 2]) -> [f64; 3] {
        if !self.on_sphere {
            return [east, north, 0.0];
        }
        let ((sine, cosine), (up, out)) = (east.to_radians().sin_cos(), north.to_radians().sin_cos());
        [out * cosine, out * sine, up]
    }

    /// Returns whether the region leaves no place out.
    pub fn is_everywhere(&self) -> bool {
        self.within.is_none() && self.reach.is_none()
    }

    /// Returns whether each of the `targets`, given as a series and a place, lies in the region.
    pub fn contains(&self, targets: impl ExactSizeIterator<Item = (u32, [f64; 2])> + Clone) -> Vec<bool> {
        let mut is_inside = vec![self.within.is_none(); targets.len()];
        if let Some(zones) = &self.within {
            zones.locate(targets.clone().map(|(_, place)| place), |target, _| is_inside[target] = true);
        }
        let Some((reach, readings)) = &self.reach else { return is_inside };
        // The distance to the readings changes no faster than the place does, so one search decides all the targets
        // near it.
        let mut last: Option<(u32, [f64; 3], f64)> = None;
        for ((series, place), is_inside) in targets.zip(&mut is_inside).filter(|(_, is_inside)| **is_inside) {
            let place = self.cartesian(place);
            let decides = |(same, at, distance): &(u32, [f64; 3], f64)| {
                *same == series
                    && at.iter().zip(place).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
                        < (distance - reach).powi(2)
            };
            let (.., distance) = *last.insert(last.filter(decides).unwrap_or_else(|| {
                let nearest = readings.get(series as usize).and_then(Option::as_ref);
                (
                    series,
                    place,
                    nearest.map_or(f64::INFINITY, |nearest| nearest.to(&place, 1)[0].squared_distance.sqrt()),
                )
            }));
            *is_inside = distance <= *reach;
        }
        is_inside
    }

    /// Returns those of the `candidates` among `rows` that lie in the region.
    pub fn select(
        &self,
        rows: &Rows,
        candidates: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Vec<usize> {
        let is_inside =
            self.contains(candidates.clone().map(|row| (rows.series[row], self.place(rows.x(row)))));
        candidates.zip(is_inside).filter_map(|(row, is_inside)| is_inside.then_some(row)).collect()
    }
}
