//! What a process that holds servers needs around them: logs, file descriptors, a runtime and signals.

use anyhow::Result;
use dfs_protocol::Config;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::{Nodes, logs};

/// Starts nodes, prints the address that `start` gives, and serves until a signal comes.
pub fn serve(config: Config, start: impl AsyncFnOnce(&Nodes) -> Result<String>) -> Result<()> {
    run_until_signal(config, async |nodes| {
        nodes.announce(&start(nodes).await?);
        std::future::pending().await
    })
    .map(|_: Option<()>| ())
}

/// Runs `work`, and then stops the nodes that it started. Gives `None` if SIGTERM or Ctrl-C came first.
pub fn run_until_signal<T>(config: Config, work: impl AsyncFnOnce(&Nodes) -> Result<T>) -> Result<Option<T>> {
    logs::to_stderr(&config)?;
    // Many systems start a process with 1,024 descriptors and leave it to ask for the rest.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let nodes = Nodes::new(config);
        let outcome = tokio::select! {
            outcome = work(&nodes) => outcome.map(Some),
            error = nodes.failed() => Err(error.into()),
            _ = terminate.recv() => Ok(None),
            _ = interrupt.recv() => Ok(None),
        };
        nodes.stop().await;
        outcome
    });
    runtime.shutdown_background();
    outcome
}
