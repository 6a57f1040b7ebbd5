//! A server's log, on stderr: lines of text, or one JSON object on each line.

use std::{fmt, io};

use anyhow::{Result, bail};
use dfs_protocol::Config;
use serde_json::{Map, json};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

pub fn to_stderr(config: &Config) -> Result<()> {
    let level: LevelFilter = config.value("dfs.log.level")?;
    let filter = Targets::new().with_target("dfs", level).with_default(LevelFilter::ERROR);
    // openraft calls each unanswered heartbeat an error. The namenode tells of what matters, once.
    let filter = filter.with_target("openraft", LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let lines = match config.value::<String>("dfs.log.format")?.as_str() {
        "text" => lines.with_target(false).boxed(),
        "json" => lines.event_format(JsonLine).boxed(),
        other => bail!("bad setting dfs.log.format={other}: expected text or json"),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
    Ok(())
}

struct JsonLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLine {
    fn format_event(&self, _: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        let mut line = Map::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            line.insert(field.name().to_owned(), json!(format!("{value:?}")));
        });
        line.insert("time".to_owned(), json!(jiff::Timestamp::now().to_string()));
        line.insert("level".to_owned(), json!(event.metadata().level().as_str()));
        line.insert("target".to_owned(), json!(event.metadata().target()));
        writeln!(out, "{}", json!(line))
    }
}
