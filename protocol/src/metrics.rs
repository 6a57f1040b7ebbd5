//! What the parts of a node say of themselves at `/metrics` and `/healthz`.

use std::time::Instant;

use futures_util::future::BoxFuture;
use prometheus_client::encoding::prometheus_text;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::Result;

/// In seconds: from a look-up in memory to the transfer of a large block.
const BUCKETS: [f64; 13] = [0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

/// A part of a node that has metrics.
pub trait Observed: Send + Sync {
    /// Adds the present values. On a datanode anyone may read them, so they hold no user's name or path.
    fn measure<'a>(&'a self, scrape: &'a mut Scrape) -> BoxFuture<'a, ()>;

    /// Why this part cannot do its work, if it cannot.
    fn health(&self) -> Result<()> {
        Ok(())
    }
}

/// One answer to `/metrics`. Each name gets the prefix `dfs_`, and a counter's the suffix `_total`.
pub struct Scrape(Registry);

impl Default for Scrape {
    fn default() -> Self {
        Self(Registry::with_prefix("dfs"))
    }
}

impl Scrape {
    pub fn gauge(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstGauge::new(signed(value)));
    }

    pub fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    /// A gauge for each value of the label `state`.
    pub fn gauges(&mut self, name: &str, help: &str, states: &[(&'static str, u64)]) {
        let family = Family::<_, Gauge>::default();
        for &(state, value) in states {
            family.get_or_create(&[("state", state)]).set(signed(value));
        }
        self.0.register(name, help, family);
    }

    /// A counter for each value of the label `state`.
    pub fn counters(&mut self, name: &str, help: &str, states: &[(&'static str, u64)]) {
        let family = Family::<_, Counter>::default();
        for &(state, value) in states {
            family.get_or_create(&[("state", state)]).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    pub fn histograms(&mut self, name: &str, help: &str, latencies: &Latencies) {
        self.0.register(name, help, latencies.0.clone());
    }

    /// Prometheus's text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.0).expect("writing to a string cannot fail");
        text
    }
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// How long operations take, by the labels `op` and `outcome`.
pub struct Latencies(Family<[(&'static str, &'static str); 2], Histogram>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(BUCKETS)))
    }
}

impl Latencies {
    /// Notes an operation that ends now. Its name is static so that no peer can make up new series.
    pub fn record(&self, op: &'static str, succeeded: bool, started: Instant) {
        let labels = [("op", op), ("outcome", if succeeded { "ok" } else { "error" })];
        self.0.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
    }
}
