//! Finds which named polygons a place lies in.

use std::fmt;
use std::sync::Arc;

use super::{Crs, Extent};

/// The most horizontal strips that the edges are sorted into. A lookup tests only the edges in one strip.
const MOST_STRIPS: usize = 1024;

/// Named areas, each of one or more polygons, from `Zones::open` or `Zones::from_geojson` with the feature `gis`.
/// Clones share the polygons.
#[derive(Clone, PartialEq)]
pub struct Zones {
    /// The name that messages use for the set of zones.
    pub(crate) name: String,
    pub(crate) crs: Option<Crs>,
    /// The name of each zone.
    pub(crate) labels: Arc<[String]>,
    /// The area of each zone, in the square of the coordinates' unit.
    pub(crate) areas: Arc<[f64]>,
    pub(crate) extent: Extent,
    /// The edges that reach into each strip, in order of their polygons. The strips run from south to north.
    strips: Arc<[Vec<Edge>]>,
}

/// An outline and any holes, with the number of its zone.
pub struct Polygon {
    pub zone: usize,
    /// The corners of the outline, and then those of each hole.
    pub rings: Vec<Vec<[f64; 2]>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Edge {
    polygon: u32,
    zone: u32,
    /// The edge's two ends. The southern one is first, so that polygons which share an edge agree on where it is.
    ends: [[f64; 2]; 2],
}

/// A part of a line from west to east that lies in a zone.
struct Span {
    ends: [f64; 2],
    zone: u32,
    /// The furthest east that this span or an earlier one reaches.
    furthest: f64,
}

impl Zones {
    /// Measures the zones and sorts their edges into strips. Returns `None` if the polygons have no corner.
    #[cfg_attr(not(any(feature = "gis", test)), expect(dead_code))]
    pub(super) fn new(
        name: String,
        crs: Option<Crs>,
        labels: Vec<String>,
        polygons: &[Polygon],
    ) -> Option<Self> {
        let corners = polygons.iter().flat_map(|polygon| polygon.rings.iter().flatten().copied());
        let extent = super::extent(corners.clone())?;
        let count = (corners.count().isqrt()).clamp(1, MOST_STRIPS);
        let (mut strips, mut areas) = (vec![Vec::new(); count], vec![0.0; labels.len()]);
        for (number, Polygon { zone, rings }) in polygons.iter().enumerate() {
            let mut enclosed = rings.iter().map(|ring| area(ring));
            areas[*zone] += enclosed.next().unwrap_or(0.0) - enclosed.sum::<f64>();
            for (&a, &b) in rings.iter().flat_map(|ring| ring.iter().zip(ring.iter().cycle().skip(1))) {
                let ends = if a[1] < b[1] { [a, b] } else { [b, a] };
                let [first, last] = ends.map(|end| strip(extent, count, end[1]));
                let edge = Edge { polygon: number as u32, zone: *zone as u32, ends };
                strips[first..=last].iter_mut().for_each(|strip| strip.push(edge));
            }
        }
        Some(Self { name, crs, labels: labels.into(), areas: areas.into(), extent, strips: strips.into() })
    }

    /// Returns the parts of the horizontal line at `north` that lie in a zone, in order of their western ends. Each
    /// polygon's inside is found by the even-odd rule.
    fn spans(&self, north: f64) -> Vec<Span> {
        let edges = &self.strips[strip(self.extent, self.strips.len(), north)];
        let crossing = |edge: &Edge| {
            let [[x0, y0], [x1, y1]] = edge.ends;
            (y0..y1).contains(&north).then(|| x0 + (x1 - x0) * (north - y0) / (y1 - y0))
        };
        let mut spans = Vec::new();
        for outline in edges.chunk_by(|a, b| a.polygon == b.polygon) {
            let mut crossings = Vec::from_iter(outline.iter().filter_map(crossing));
            crossings.sort_by(f64::total_cmp);
            let span = |&ends: &[f64; 2]| Span { ends, zone: outline[0].zone, furthest: ends[1] };
            spans.extend(crossings.as_chunks().0.iter().map(span));
        }
        spans.sort_by(|a, b| a.ends[0].total_cmp(&b.ends[0]));
        for next in 1..spans.len() {
            spans[next].furthest = spans[next].furthest.max(spans[next - 1].furthest);
        }
        spans
    }

    /// Calls `visit` with the number of each place and of each zone that it lies in. A place on an edge belongs to the
    /// zone to its east or north. Places in rows from west to east are quickest.
    pub(crate) fn locate(&self, places: impl Iterator<Item = [f64; 2]>, mut visit: impl FnMut(usize, usize)) {
        let (mut line, mut spans, mut found) = (f64::NAN, Vec::new(), Vec::new());
        for (number, [east, north]) in places.enumerate() {
            if north != line {
                (line, spans) = (north, self.spans(north));
            }
            let western = spans[..spans.partition_point(|span| span.ends[0] <= east)].iter().rev();
            let around = western.take_while(|span| span.furthest > east).filter(|span| span.ends[1] > east);
            found.extend(around.map(|span| span.zone as usize));
            found.sort_unstable();
            found.dedup();
            found.drain(..).for_each(|zone| visit(number, zone));
        }
    }
}

/// Returns the area that a ring encloses, by the trapezoid formula.
fn area(ring: &[[f64; 2]]) -> f64 {
    let edges = ring.iter().zip(ring.iter().cycle().skip(1));
    edges.map(|(a, b)| (a[0] - b[0]) * (a[1].midpoint(b[1]) - ring[0][1])).sum::<f64>().abs()
}

/// Returns which of `count` equal strips of the extent holds the northing `y`.
fn strip([_, [south, north]]: Extent, count: usize, y: f64) -> usize {
    (((y - south) / (north - south) * count as f64) as usize).min(count - 1)
}

impl fmt::Debug for Zones {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Zones").field("name", &self.name).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_are_outside_and_shared_edges_count_once() {
        let square =
            |x: f64, y: f64, side: f64| vec![[x, y], [x + side, y], [x + side, y + side], [x, y + side]];
        let polygons = [
            Polygon { zone: 0, rings: vec![square(0.0, 0.0, 4.0), square(1.0, 1.0, 1.0)] },
            Polygon { zone: 1, rings: vec![square(4.0, 0.0, 4.0)] },
            Polygon { zone: 2, rings: vec![vec![[2.5, 3.0], [9.0, 3.0], [2.5, 9.0]]] },
        ];
        let zones = Zones::new(String::new(), None, vec![String::new(); 3], &polygons).unwrap();
        let (places, mut found) =
            ([[0.5, 1.5], [1.5, 1.5], [4.0, 1.5], [3.0, 3.5], [8.0, 8.0], [3.0, -1.0]], Vec::new());
        zones.locate(places.into_iter(), |place, zone| found.push((place, zone)));
        assert_eq!(found, [(0, 0), (2, 1), (3, 0), (3, 2)]);
        assert_eq!(*zones.areas, [15.0, 16.0, 19.5]);
    }
}
