//! The way to the log for clients' calls: held briefly while a leader gets ready, and shut to changes in safe mode.

use std::sync::atomic::{AtomicBool, Ordering};

use dfs_protocol::group::standby;
use dfs_protocol::{Error, ErrorKind, Result};
use tokio::sync::watch;

use crate::group::HOLD;
use crate::log::Log;
use crate::namespace::command::Op;
use crate::namespace::{Command, Namespace, Reply};

/// Lets followers serve reads, so that a test can show that its linearizability check notices. No release build has it.
#[cfg(debug_assertions)]
static STALE_READS: std::sync::LazyLock<bool> =
    std::sync::LazyLock::new(|| std::env::var_os("DFS_TEST_STALE_READS").is_some());

pub struct Gate {
    pub log: Log,
    /// How this term's [`Command::lead`] fared. `None` until then, and on a follower.
    opened: watch::Sender<Option<Result<()>>>,
    safe_mode: AtomicBool,
}

impl Gate {
    pub fn new(log: Log) -> Self {
        Self { log, opened: watch::Sender::new(None), safe_mode: AtomicBool::new(false) }
    }

    pub fn set_opened(&self, opened: Option<Result<()>>) {
        self.opened.send_replace(opened);
    }

    pub fn in_safe_mode(&self) -> bool {
        self.safe_mode.load(Ordering::SeqCst)
    }

    pub fn set_safe_mode(&self, on: bool) {
        self.safe_mode.store(on, Ordering::SeqCst);
    }

    /// Reads are served even by a leader that cannot write.
    pub async fn read<T>(&self, read: impl FnOnce(&Namespace) -> Result<T>) -> Result<T> {
        #[cfg(debug_assertions)]
        if *STALE_READS && !self.log.leads() {
            return self.log.local(read);
        }
        self.hold().await?;
        self.log.read(read).await?
    }

    pub async fn propose(&self, command: Command) -> Result<Reply> {
        self.hold().await?;
        let opened = self.opened.borrow().clone();
        opened.unwrap_or_else(|| Err(standby(None)))?;
        self.check_safe_mode(|| command.op.as_ref().and_then(intention).unwrap_or("change the namespace".to_owned()))?;
        self.log.propose(command).await
    }

    pub fn check_safe_mode(&self, intention: impl FnOnce() -> String) -> Result<()> {
        if !self.in_safe_mode() {
            return Ok(());
        }
        let advice = "It was turned on manually. Use \"hdfs dfsadmin -safemode leave\" to turn safe mode off.";
        Err(Error::new(ErrorKind::SafeMode, format!("Cannot {}. Name node is in safe mode.\n{advice}", intention())))
    }

    /// Waits until some member leads, and fails if that is another.
    async fn hold(&self) -> Result<()> {
        if self.opened.borrow().is_some() {
            return Ok(());
        }
        let mut opened = self.opened.subscribe();
        let settled = async {
            tokio::select! {
                _ = async { opened.wait_for(Option::is_some).await.map(drop) } => Ok(()),
                leader = self.log.other_leader() => Err(standby(Some(&leader))),
            }
        };
        Box::pin(tokio::time::timeout(HOLD, settled)).await.unwrap_or(Ok(()))
    }
}

fn intention(op: &Op) -> Option<String> {
    let (words, path) = match op {
        Op::Mkdirs(op) => ("create directory", &op.path),
        Op::Create(op) => ("create file", &op.path),
        Op::Append(op) => ("append to file", &op.path),
        Op::Truncate(op) => ("truncate for", &op.path),
        Op::Concat(op) => ("concat", &op.target),
        Op::Rename(op) => ("rename", &op.source),
        Op::Delete(op) => ("delete", &op.path),
        Op::SetMode(op) => ("set permission for", &op.path),
        Op::SetOwner(op) => ("set owner for", &op.path),
        Op::SetTimes(op) => ("set times", &op.path),
        Op::SetReplication(op) => ("set replication for", &op.path),
        Op::AddBlock(op) => ("add block to", &op.writing.writer.path),
        Op::Complete(op) => ("complete file", &op.writer.path),
        _ => return None,
    };
    Some(format!("{words} {path}"))
}
