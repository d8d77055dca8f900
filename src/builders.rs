//! Builder methods, which set options in one expression. Each has the name that messages use for its option.

use std::time::Duration;

use crate::embed::Options;
#[cfg(feature = "images")]
use crate::images::{Choice, CompleteOptions, ImageEvalOptions, Images};
use crate::{
    Aggregate, Checkpoint, Columns, Crs, DateOrder, Decimal, EvalOptions, FillOptions, Goal, Hints, Length,
    Model, Per, PredictOptions, Region, SampleOptions, Scaling, SuggestOptions, Tabular, Targets,
    TotalOptions, TrainOptions, TrainSettings, Zones,
};

/// Defines a setter for each field. The word before a field says what its setter takes: the `value` itself, a value to
/// wrap in `some`, a `list` of items, or a list of `names`.
macro_rules! setters {
    ($options:ident $(<$life:lifetime>)? { $($kind:ident $field:ident $(: $type:ty)?),* $(,)? }) => {
        impl$(<$life>)? $options$(<$life>)? {
            $(setters!(@$kind $field $($type)?);)*
        }
    };
    (@value $field:ident $type:ty) => { setters!(@method $field, $type, $field); };
    (@some $field:ident $type:ty) => { setters!(@method $field, $type, Some($field)); };
    (@list $field:ident $type:ty) => {
        setters!(@method $field, impl IntoIterator<Item = $type>, Vec::from_iter($field).into());
    };
    (@names $field:ident) => {
        setters!(@method $field, impl IntoIterator<Item = impl Into<String>>, $field.into_iter().map(Into::into).collect());
    };
    (@method $field:ident, $type:ty, $value:expr) => {
        #[doc = concat!("Returns these options with [`", stringify!($field), "`](#structfield.", stringify!($field), ") set.")]
        #[must_use]
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $value;
            self
        }
    };
}

setters!(Columns { names series, names x, names y, names time, names na, value wide: bool, value no_stamps: bool, some decimal: Decimal, some dates: DateOrder });
setters!(Hints { names helpers, names log, names categorical });
setters!(Region { some within: Zones, some reach: f64, some crs: Crs });
setters!(FillOptions { value columns: Columns, value hints: Hints, value region: Region, some every: Length, some max_gap: Length, value together: bool, value overview: bool });
setters!(PredictOptions<'a> {
    value columns: Columns, value hints: Hints, value targets: Targets<'a>, value region: Region, value fill: bool, value leave_out: bool,
    some stretch: Length, list above: f64, list quantiles: f64, value overview: bool,
});
setters!(TotalOptions<'a> { value columns: Columns, value hints: Hints, value targets: Targets<'a>, value region: Region, some per: Per });
setters!(SampleOptions<'a> {
    value columns: Columns, value hints: Hints, value targets: Targets<'a>, value region: Region, value samples: usize, value seed: u64, value overview: bool,
});
setters!(SuggestOptions<'a> { value columns: Columns, value hints: Hints, value targets: Targets<'a>, value region: Region, value goal: Goal, value count: usize });
setters!(EvalOptions<'a> {
    value columns: Columns, value hints: Hints, some horizon: Length, some observed: &'a dyn Tabular, names groups, some context: [usize; 2],
    some draws: usize, value seed: u64, value joint: bool,
});
setters!(TrainSettings {
    value columns: Columns, some window: Length, names categorical, names log, some steps: u64, some batch: usize, some seed: u64, some rate: f64,
    some context: [usize; 2], some aggregate: Aggregate, list encoder: usize, list decoder: usize, some slots: usize, some neighbours: usize,
    some mixture: usize, some floor: f64, some scaling: Scaling, some init: Model, some resume: Checkpoint, some checkpoint_every: Duration,
});
setters!(TrainOptions { value steps: u64, value batch: usize, value seed: u64, value rate: f64, value decay: bool, value clip: Option<f64> });
setters!(Options { list origin: f64, value chunk_rows: usize, some pipeline_cache: wgpu::PipelineCache });
#[cfg(feature = "images")]
setters!(CompleteOptions {
    list index: usize, list pixels: usize, value choose: Choice, some mask: Images, value top_half: bool, value scale: usize, value seed: u64,
});
#[cfg(feature = "images")]
setters!(ImageEvalOptions { list pixels: usize, value choose: Choice, value limit: usize, value seed: u64 });

impl Columns {
    /// Returns these options with the x columns that are the longitude and the latitude.
    #[must_use]
    pub fn sphere(self, longitude: impl Into<String>, latitude: impl Into<String>) -> Self {
        Self { sphere: Some([longitude.into(), latitude.into()]), ..self }
    }
}

impl Hints {
    /// Returns these hints with the lengths of the cycles. An empty list switches cycles and trends off.
    #[must_use]
    pub fn period(self, lengths: impl IntoIterator<Item = Length>) -> Self {
        Self { periods: Some(Vec::from_iter(lengths)), ..self }
    }

    /// Returns these hints with the least and the greatest value of one more output. Either may be infinite.
    #[must_use]
    pub fn bounds(mut self, output: impl Into<String>, least: f64, most: f64) -> Self {
        self.bounds.push((output.into(), [least, most]));
        self
    }

    /// Returns these hints with one more output that is an angle, whose full turn has this size.
    #[must_use]
    pub fn angle(mut self, output: impl Into<String>, turn: f64) -> Self {
        self.angles.push((output.into(), turn));
        self
    }
}
