//! A timeline laid out for drawing. Its size follows from the nodes and slots that are shown, not from the attempts.

use std::collections::{BTreeMap, HashMap};

use dfs_protocol::Result;
use dfs_protocol::http::{Page, Paging};
use serde::Serialize;
use utoipa::ToSchema;

use super::{AttemptState, Locality, Span};

/// Attempts of one kind and lane share a bar while it is no longer than one of this many parts of the chart.
const GRAINS: u64 = 200;

/// A job's attempts by node. Times are in milliseconds since the first attempt started.
#[derive(Serialize, ToSchema)]
#[schema(as = Timeline)]
pub struct Chart {
    duration: u64,
    attempts: usize,
    nodes: usize,
    rows: Page<Row>,
}

/// One node's attempts.
#[derive(Serialize, ToSchema)]
struct Row {
    /// `HOST:PORT`.
    worker: String,
    /// How many ran at once.
    lanes: usize,
    bars: Vec<Bar>,
}

/// An attempt, a phase of a reducer, or several of either that are too short to be told apart.
#[derive(Serialize, ToSchema)]
struct Bar {
    kind: Kind,
    lane: usize,
    from: u64,
    to: u64,
    /// The first of its attempts.
    attempt: String,
    count: usize,
}

/// The first four are maps, by where their input lies. A reducer is in `shuffle` until the last map has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = BarKind)]
enum Kind {
    Local,
    Rack,
    Remote,
    Map,
    Shuffle,
    Reduce,
    Failed,
    Killed,
}

struct Scale {
    start: u64,
    duration: u64,
    maps_end: u64,
}

impl Chart {
    /// `spans` are in the order that they started.
    pub(in crate::coordinator) fn of(spans: &[Span], paging: &Paging) -> Result<Self> {
        let start = spans.iter().map(|span| span.started).min().unwrap_or(0);
        let ends = || spans.iter().map(|span| (span, span.started - start + span.duration));
        let duration = ends().map(|(_, end)| end).max().unwrap_or(0).max(1);
        let maps_end = ends().filter(|(span, _)| is_map(span)).map(|(_, end)| end).max().unwrap_or(0);
        let scale = Scale { start, duration, maps_end };
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        spans.iter().for_each(|span| by_node.entry(span.worker.as_str()).or_default().push(span));
        let Page { items, next } = paging.page(by_node.iter().map(|node| (node.0.to_string(), node)), String::gt)?;
        let items = items.into_iter().map(|(worker, spans)| scale.row(worker, spans)).collect();
        Ok(Self { duration, attempts: spans.len(), nodes: by_node.len(), rows: Page { items, next } })
    }
}

fn is_map(span: &Span) -> bool {
    span.attempt.starts_with('m')
}

impl Scale {
    fn row(&self, worker: &str, spans: &[&Span]) -> Row {
        let (mut busy_until, mut bars, mut latest) = (Vec::new(), Vec::<Bar>::new(), HashMap::<_, usize>::new());
        for span in spans {
            let from = span.started - self.start;
            let lane = busy_until.iter().position(|&until| until <= from).unwrap_or_else(|| {
                busy_until.push(0);
                busy_until.len() - 1
            });
            busy_until[lane] = from + span.duration;
            for (kind, from, to) in self.phases(span, from, from + span.duration) {
                match latest.get(&(lane, kind)).map(|&index| &mut bars[index]) {
                    Some(bar) if to - bar.from <= self.duration / GRAINS => (bar.to, bar.count) = (to, bar.count + 1),
                    _ => {
                        latest.insert((lane, kind), bars.len());
                        bars.push(Bar { kind, lane, from, to, attempt: span.attempt.clone(), count: 1 });
                    }
                }
            }
        }
        Row { worker: worker.to_owned(), lanes: busy_until.len(), bars }
    }

    fn phases(&self, span: &Span, from: u64, to: u64) -> Vec<(Kind, u64, u64)> {
        let kind = match (span.state, span.locality) {
            (AttemptState::Failed, _) => Kind::Failed,
            (AttemptState::Killed, _) => Kind::Killed,
            (_, Some(Locality::Local)) => Kind::Local,
            (_, Some(Locality::Rack)) => Kind::Rack,
            (_, Some(Locality::Remote)) => Kind::Remote,
            _ if is_map(span) => Kind::Map,
            _ if self.maps_end <= from => Kind::Reduce,
            _ if self.maps_end >= to => Kind::Shuffle,
            _ => return vec![(Kind::Shuffle, from, self.maps_end), (Kind::Reduce, self.maps_end, to)],
        };
        vec![(kind, from, to)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(attempt: &str, started: u64, duration: u64) -> Span {
        let (attempt, worker) = (attempt.to_owned(), "a:1".to_owned());
        Span { attempt, worker, locality: None, state: AttemptState::Succeeded, started: 1000 + started, duration }
    }

    fn bars(spans: &[Span]) -> Vec<Bar> {
        Chart::of(spans, &Paging::default()).unwrap().rows.items.remove(0).bars
    }

    #[test]
    fn attempts_that_overlap_take_lanes_and_a_reducer_turns_when_the_maps_end() {
        let bars = bars(&[span("m_0", 0, 10), span("r_0", 5, 25), span("m_1", 10, 10)]);
        let laid_out = Vec::from_iter(bars.iter().map(|bar| (bar.kind, bar.lane, bar.from, bar.to)));
        let expected =
            [(Kind::Map, 0, 0, 10), (Kind::Shuffle, 1, 5, 20), (Kind::Reduce, 1, 20, 30), (Kind::Map, 0, 10, 20)];
        assert_eq!(laid_out, expected);
    }

    #[test]
    fn short_attempts_share_bars_but_a_failed_one_keeps_its_own() {
        let mut spans = Vec::from_iter((0..10_000).map(|number| span(&format!("m_{number}"), 3 * number, 3)));
        spans[77].state = AttemptState::Failed;
        let bars = bars(&spans);
        assert_eq!((bars.len() as u64, bars.iter().map(|bar| bar.count).sum::<usize>()), (GRAINS + 1, 10_000));
        assert!(bars.iter().any(|bar| (bar.kind, &*bar.attempt, bar.count) == (Kind::Failed, "m_77", 1)));
    }
}
