//! Decoding an entry's six maps from column id to a metric. They are most of a manifest's bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use sastrugi_avro::{Decoder, Error, Kind, Presence, Result, Schema, Skip, Step};

use super::matching::{count, expect, items};
use crate::FieldId;
use crate::manifest::{ColumnMetrics, MetricsView};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Metric {
    Size,
    Values,
    Nulls,
    Nans,
    Lower,
    Upper,
}

impl Metric {
    #[inline]
    fn is_bound(self) -> bool {
        matches!(self, Self::Lower | Self::Upper)
    }
}

/// Where decoded metrics go. Each `set_` method tells whether it wanted the column.
pub(super) trait MetricSink {
    fn clear(&mut self);
    /// For how many columns the metric is wanted.
    fn wanted(&self, metric: Metric) -> usize;
    fn set_count(&mut self, metric: Metric, column: FieldId, count: Option<u64>) -> bool;
    fn set_bound(&mut self, metric: Metric, column: FieldId, bound: &[u8]) -> bool;
}

/// One of the maps, as the file's schema lays it out.
#[derive(Debug)]
pub(super) struct MetricMap {
    metric: Metric,
    /// `None` for the usual pair: a key, then a value, and no nulls.
    unusual: Option<Box<Pair>>,
}

#[derive(Debug)]
struct Pair {
    presence: Presence,
    steps: Vec<Step<(Half, Presence)>>,
    skip_map: Skip,
}

#[derive(Clone, Copy, Debug)]
enum Half {
    Key,
    Value,
}

impl MetricMap {
    pub(super) fn new(metric: Metric, schema: &Schema) -> Result<Self> {
        let (presence, pair) = items(schema)?;
        if pair.fields().map(<[_]>::len) != Some(2) {
            return Err(Error::corrupt("expected pairs of a key and a value"));
        }
        let steps = pair.steps(|position, field| {
            let (presence, value) = field.schema().optional()?;
            let is_key = field.name() == "key" || (position == 0 && field.name() != "value");
            let value_encoding = if metric.is_bound() { "bytes" } else { "long" };
            let (half, encoding) = if is_key { (Half::Key, "int") } else { (Half::Value, value_encoding) };
            if *value.kind() == Kind::Null {
                return Ok(None);
            }
            expect(value, encoding).map(|()| Some((half, presence)))
        })?;
        let is_usual = presence == Presence::Always
            && matches!(
                steps[..],
                [Step::Read((Half::Key, Presence::Always)), Step::Read((Half::Value, Presence::Always))]
            );
        Ok(Self {
            metric,
            unusual: (!is_usual).then(|| Box::new(Pair { presence, steps, skip_map: Skip::new(schema) })),
        })
    }

    /// Decodes pairs until the sink has all that it wants, and skips the rest.
    #[inline]
    pub(super) fn decode(&self, map: &mut Decoder<'_>, sink: &mut impl MetricSink) -> Result<()> {
        let metric = self.metric;
        if let Some(pair) = &self.unusual {
            return pair.decode_map(metric, map, sink);
        }
        let mut wanted = sink.wanted(metric);
        while let Some(mut pairs) = map.item_block()? {
            if metric.is_bound() {
                while wanted > 0 && pairs > 0 {
                    wanted -= usize::from(sink.set_bound(metric, FieldId(map.int()?), map.bytes()?));
                    pairs -= 1;
                }
                map.skip_keyed_bytes(pairs)?;
            } else {
                while wanted > 0 && pairs > 0 {
                    wanted -= usize::from(sink.set_count(metric, FieldId(map.int()?), count(map)?));
                    pairs -= 1;
                }
                map.skip_longs(pairs.saturating_mul(2))?;
            }
        }
        Ok(())
    }
}

impl Pair {
    #[cold]
    fn decode_map(&self, metric: Metric, map: &mut Decoder<'_>, sink: &mut impl MetricSink) -> Result<()> {
        // Pairs with no key say nothing, and millions of them may take no bytes.
        if sink.wanted(metric) == 0 || !self.steps.iter().any(|step| matches!(step, Step::Read((Half::Key, _)))) {
            return map.skip(&self.skip_map);
        }
        map.items(|pair| {
            if !pair.is_present(self.presence)? {
                return Ok(());
            }
            let (mut column, mut number, mut bound) = (None, None, None);
            for step in &self.steps {
                match step {
                    Step::Skip(skip) => pair.skip(skip)?,
                    Step::Read((_, presence)) if !pair.is_present(*presence)? => {}
                    Step::Read((Half::Key, _)) => column = Some(FieldId(pair.int()?)),
                    Step::Read((Half::Value, _)) if metric.is_bound() => bound = Some(pair.bytes()?),
                    Step::Read((Half::Value, _)) => number = count(pair)?,
                }
            }
            match (column, bound) {
                (Some(column), Some(bound)) => _ = sink.set_bound(metric, column, bound),
                (Some(column), None) => _ = sink.set_count(metric, column, number),
                (None, _) => {}
            }
            Ok(())
        })
    }
}

/// Keeps everything.
impl MetricSink for BTreeMap<FieldId, ColumnMetrics> {
    fn clear(&mut self) {
        BTreeMap::clear(self);
    }

    fn wanted(&self, _: Metric) -> usize {
        usize::MAX
    }

    fn set_count(&mut self, metric: Metric, column: FieldId, count: Option<u64>) -> bool {
        if count.is_some() {
            let metrics = self.entry(column).or_default();
            match metric {
                Metric::Size => metrics.size = count,
                Metric::Values => metrics.value_count = count,
                Metric::Nulls => metrics.null_count = count,
                _ => metrics.nan_count = count,
            }
        }
        true
    }

    fn set_bound(&mut self, metric: Metric, column: FieldId, bound: &[u8]) -> bool {
        let metrics = self.entry(column).or_default();
        *(if metric == Metric::Lower { &mut metrics.lower } else { &mut metrics.upper }) = Some(bound.to_vec());
        true
    }
}

/// Keeps the counts and bounds of a few columns, in buffers that serve one entry after another.
#[derive(Debug)]
pub(super) struct SelectedMetrics {
    /// Ascending.
    ids: Vec<FieldId>,
    columns: Vec<Selected>,
    bounds: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
struct Selected {
    value_count: Option<u64>,
    null_count: Option<u64>,
    nan_count: Option<u64>,
    lower: Option<Range<usize>>,
    upper: Option<Range<usize>>,
}

impl SelectedMetrics {
    pub(super) fn new(ids: &[FieldId]) -> Self {
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        Self { columns: vec![Selected::default(); ids.len()], ids, bounds: Vec::new() }
    }

    #[inline]
    pub(super) fn get(&self, column: FieldId) -> MetricsView<'_> {
        let Some(selected) = self.position(column).and_then(|at| self.columns.get(at)) else {
            return MetricsView::default();
        };
        let Selected { value_count, null_count, nan_count, .. } = *selected;
        let bound = |range: &Option<Range<usize>>| self.bounds.get(range.clone()?);
        MetricsView { value_count, null_count, nan_count, lower: bound(&selected.lower), upper: bound(&selected.upper) }
    }

    #[inline]
    fn position(&self, column: FieldId) -> Option<usize> {
        self.ids.binary_search(&column).ok()
    }
}

impl MetricSink for SelectedMetrics {
    #[inline]
    fn clear(&mut self) {
        self.columns.fill(Selected::default());
        self.bounds.clear();
    }

    #[inline]
    fn wanted(&self, metric: Metric) -> usize {
        if metric == Metric::Size { 0 } else { self.ids.len() }
    }

    #[inline]
    fn set_count(&mut self, metric: Metric, column: FieldId, count: Option<u64>) -> bool {
        let Some(selected) = self.position(column).and_then(|at| self.columns.get_mut(at)) else { return false };
        match metric {
            Metric::Values => selected.value_count = count,
            Metric::Nulls => selected.null_count = count,
            Metric::Nans => selected.nan_count = count,
            _ => {}
        }
        true
    }

    #[inline]
    fn set_bound(&mut self, metric: Metric, column: FieldId, bound: &[u8]) -> bool {
        let Some(selected) = self.position(column).and_then(|at| self.columns.get_mut(at)) else { return false };
        let start = self.bounds.len();
        self.bounds.extend_from_slice(bound);
        *(if metric == Metric::Lower { &mut selected.lower } else { &mut selected.upper }) =
            Some(start..self.bounds.len());
        true
    }
}
