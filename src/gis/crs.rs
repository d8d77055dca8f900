//! Parses and classifies coordinate reference systems.

use std::fmt;
use std::str::FromStr;

use crate::error::require;
use crate::{Error, Result};

/// The EPSG codes of systems in degrees. The registry has no projected system within any of these ranges.
const GEOGRAPHIC: &str = "3819-3824 3888-3889 3906 4001-4025 4027-4036 4040-4047 4052-4055 4074-4081 4120-4216 4218-4388 4463-4466 \
    4469-4470 4472 4475-4483 4490 4555-4558 4600-4646 4657-4765 4801-4811 4813-4821 4823-4824 4883-5013 5132 \
    5228-5233 5245-5246 5251-5252 5263-5264 5323-5324 5340-5342 5353-5354 5359-5360 5364-5365 5370-5381 \
    5392-5393 5451 5464 5467 5488-5489 5524-5527 5545-5546 5560-5561 5592-5593 5681 5830 5885-5886 6134-6135 \
    6207 6310-6311 6318-6325 6364-6365 6667-6668 6705-6706 6782-6783 6881-6883 6892-6894 6979-6983 6986-6990 \
    7034-7042 7072-7073 7084-7088 7133-7139 7372-7373 7657-7686 7797-7798 7816 7843-7844 7880-7881 7885-7886 \
    7900-7931 8042-8043 8085-8086 8231-8255 8351 8399-8431 8449 8542-8545 8684-8685 8694-8818 8860-8902 \
    8906-8907 8916-8949 8972-9019 9053-9140 9147-9148 9152-9153 9183-9184 9248 9251 9253 9267 9293-9294 9299 \
    9308-9309 9332-9333 9364 9372 9379-9384 9403 9453 9469-9470 9474-9475 9546-9547 9695-9696 9701-9702 9739 \
    9754-9758 9763 9776-9784 9866 9871 9893 9939 9964 9969 9974 9989-10158 10175-10178 10185 10191 10196 10204 \
    10209 10214 10219 10224 10229 10237 10249 10252 10256 10260 10265 10268 10272 10277 10283-10284 10298-10305 \
    10307-10312 10327-10328 10345-10414 10468 10474-10475 10570-10571 10605-10606 10623 10628 10670-10673 \
    20033-20041 20045-20046";
/// The valid EPSG codes. GeoTIFF keeps the codes from 32767 on for systems that a file defines itself.
const CODES: std::ops::Range<u16> = 1024..32767;

/// A coordinate reference system. It parses from text such as `EPSG:32632`.
///
/// It only labels coordinates, which are never converted.
#[derive(Debug, Clone, PartialEq)]
pub struct Crs(pub(super) Definition);

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Definition {
    Epsg(u16),
    /// The keys of a GeoTIFF whose system has no code. They are only compared and passed on.
    #[cfg_attr(not(feature = "gis"), expect(dead_code))]
    Custom {
        keys: Vec<[u16; 4]>,
        numbers: Vec<f64>,
        text: String,
    },
}

impl Crs {
    /// Returns the system with this code in the EPSG registry. Fails for a number that cannot be such a code.
    pub fn epsg(code: u16) -> Result<Self> {
        require!(CODES.contains(&code), Usage, "an EPSG code lies from {} to {}", CODES.start, CODES.end - 1);
        Ok(Self(Definition::Epsg(code)))
    }

    /// Returns whether the coordinates are longitude and latitude, or `None` for a system with no EPSG code.
    pub(crate) fn is_geographic(&self) -> Option<bool> {
        let Definition::Epsg(code) = self.0 else { return None };
        let has = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&code))
        };
        Some(GEOGRAPHIC.split_whitespace().any(has))
    }
}

impl FromStr for Crs {
    type Err = Error;

    /// Parses text such as `EPSG:32632`, a bare code, or a GeoJSON name such as `urn:ogc:def:crs:EPSG::32632`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_uppercase();
        if text.ends_with("CRS84") {
            return Self::epsg(4326);
        }
        let (authority, code) = text.rsplit_once(':').unwrap_or(("EPSG", &text));
        let code = code.trim().parse().ok().filter(|_| authority.contains("EPSG"));
        Self::epsg(code.ok_or(Error::Usage("expected an EPSG code, such as EPSG:32632".into()))?)
    }
}

impl fmt::Display for Crs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Definition::Epsg(code) => write!(formatter, "EPSG:{code}"),
            Definition::Custom { .. } => formatter.write_str("a system with no EPSG code"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_parse_and_tell_degrees_from_metres() {
        let is_geographic = |text: &str| text.parse::<Crs>().unwrap().is_geographic().unwrap();
        assert!(
            ["EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84", "7844", "epsg:6318"].map(is_geographic)
                == [true; 4]
        );
        assert!(
            ["EPSG:32632", "urn:ogc:def:crs:EPSG::3857", "4647", "2056"].map(is_geographic) == [false; 4]
        );
        assert!(
            ["", "UTM32", "ESRI:10200", "EPSG:1", "EPSG:102100"]
                .iter()
                .all(|text| text.parse::<Crs>().is_err())
        );
    }
}
