//! Reads zones from GeoJSON.

use std::collections::HashSet;
use std::path::Path;

use geojson::feature::Id;
use geojson::{Feature, GeoJson, GeometryValue, Position};
use serde_json::Value;

use super::zones::Polygon;
use super::{Crs, Zones};
use crate::error::bail;
use crate::{Error, Result};

impl Zones {
    /// Reads a GeoJSON file. See [`from_geojson`](Self::from_geojson).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        match std::fs::read_to_string(path) {
            Ok(text) => Self::from_geojson(name, &text),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                bail!(Input, "{name} is not text in UTF-8; save the polygons as GeoJSON")
            }
            Err(error) => Err(Error::from(error).during(format_args!("cannot read {name}"))),
        }
    }

    /// Returns a zone for each feature that has polygons. Messages call them `name`.
    ///
    /// A zone is labelled by the property `name` or `id`, or else by the first that tells all features apart, or else
    /// by its number. Coordinates are taken to be those of the data, unless the member `crs` says otherwise.
    pub fn from_geojson(name: impl Into<String>, text: &str) -> Result<Self> {
        let name = name.into();
        let parsed = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        let (members, mut features) = match parsed {
            Ok(GeoJson::FeatureCollection(all)) => (all.foreign_members, all.features),
            Ok(GeoJson::Feature(one)) => (one.foreign_members.clone(), vec![one]),
            Ok(GeoJson::Geometry(one)) => (one.foreign_members.clone(), vec![one.into()]),
            Err(error) => bail!(Input, "{name} is not GeoJSON: {}", crate::printable(&error.to_string())),
        };
        let crs = members.as_ref().and_then(|members| members.get("crs")?["properties"]["name"].as_str());
        let crs = crs.and_then(|text| text.parse::<Crs>().ok());

        let mut polygons = Vec::new();
        let mut zones = 0;
        features.retain(|feature| {
            let before = polygons.len();
            feature.geometry.iter().for_each(|geometry| add_polygons(&geometry.value, zones, &mut polygons));
            zones += usize::from(polygons.len() > before);
            polygons.len() > before
        });
        Self::new(name.clone(), crs, labels(&features), &polygons)
            .ok_or_else(|| Error::Input(format!("{name} has no polygon; points and lines enclose nothing")))
    }
}

/// Appends all polygons of a geometry to `polygons`, as parts of `zone`. Points and lines are ignored.
fn add_polygons(geometry: &GeometryValue, zone: usize, polygons: &mut Vec<Polygon>) {
    let corner = |position: &Position| position.as_slice().first_chunk().copied();
    let polygon = |rings: &Vec<Vec<Position>>| Polygon {
        zone,
        rings: rings.iter().map(|ring| ring.iter().filter_map(corner).collect()).collect(),
    };
    match geometry {
        GeometryValue::Polygon { coordinates } => polygons.push(polygon(coordinates)),
        GeometryValue::MultiPolygon { coordinates } => polygons.extend(coordinates.iter().map(polygon)),
        GeometryValue::GeometryCollection { geometries } => {
            geometries.iter().for_each(|part| add_polygons(&part.value, zone, polygons))
        }
        _ => {}
    }
}

/// Returns a distinct label for each feature: from a property, or else its ID, or else its number from 1.
fn labels(features: &[Feature]) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    };
    let mut keys = Vec::from_iter(features.iter().take(1).flat_map(Feature::properties_iter));
    keys.sort_by_key(|(key, value)| {
        (!key.eq_ignore_ascii_case("name"), !key.eq_ignore_ascii_case("id"), !value.is_string())
    });
    let by_property = keys
        .into_iter()
        .map(|(key, _)| features.iter().map(|feature| text(feature.property(key)?)).collect());
    let id = |feature: &Feature| match feature.id.as_ref()? {
        Id::String(text) => Some(text.clone()),
        Id::Number(number) => Some(number.to_string()),
    };
    let mut choices = by_property.chain([features.iter().map(id).collect::<Option<Vec<String>>>()]).flatten();
    choices
        .find(|labels| labels.iter().collect::<HashSet<_>>().len() == labels.len())
        .unwrap_or_else(|| (1..=features.len()).map(|number| number.to_string()).collect())
}
