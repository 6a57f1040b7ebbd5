//! A load generator: the twin of `ClientLoad.java`, which describes the commands on stdin.
//!
//! `bench-client-load URL [CONNECTIONS]` drives our client library at an `hdfs://` URL, and SeaweedFS's filer at an
//! `http://` one. Sixteen callers share a client; with `CONNECTIONS`, that many have one each.
//! The commands `datanodes` and `record` are this program's own.

mod hdfs;
mod operations;
mod seaweed;
mod simulated;

use std::io;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use dfs_client::FileSystem;
use futures_util::future::try_join_all;

use crate::operations::{Command, perform};
use crate::seaweed::Filer;
use crate::simulated::Simulated;

const CALLERS: usize = 16;

#[tokio::main]
async fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let url = args.next().context("usage: bench-client-load URL [CONNECTIONS]")?;
    if url.starts_with("http://") {
        let callers = vec![Filer::new(&url); CALLERS];
        return obey(async |command| perform(&callers, command).await).await;
    }
    let callers = match args.next() {
        Some(connections) => try_join_all((0..connections.parse()?).map(|_: usize| FileSystem::connect(&url))).await?,
        None => vec![FileSystem::connect(&url).await?; CALLERS],
    };
    let mut simulated = Simulated::new(&callers[0]);
    obey(async |command| match command.operation.as_str() {
        "datanodes" => simulated.add_datanodes(command.count).await,
        "record" => simulated.record(&command.folder, command.count).await,
        _ => perform(&callers, command).await,
    })
    .await
}

/// Answers each line of stdin with the seconds that `act` took over it.
async fn obey(mut act: impl AsyncFnMut(Command) -> Result<()>) -> Result<()> {
    println!("ready");
    for line in io::stdin().lines() {
        let line = line?;
        let [folder, operation, count, files] = line.split(' ').collect::<Vec<_>>()[..] else {
            bail!("not a command: {line}");
        };
        let (folder, operation) = (folder.to_owned(), operation.to_owned());
        let command = Command { folder, operation, count: count.parse()?, files: files.parse()? };
        let start = Instant::now();
        act(command).await.with_context(|| line.clone())?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
