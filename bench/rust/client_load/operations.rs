//! The timed operations, on any store. Every answer is checked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tokio::task::JoinSet;

pub const SMALL: usize = 4096;
pub const MIB: usize = 1 << 20;
const RANGE: usize = 64 << 10;

static CONTENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut content = vec![0; MIB];
    fastrand::Rng::with_seed(1).fill(&mut content);
    content
});

pub struct Command {
    pub folder: String,
    pub operation: String,
    pub count: usize,
    /// How many small files the folder holds.
    pub files: usize,
}

/// A client of a file system.
pub trait Store: Clone + Send + Sync + 'static {
    /// A file that is open for reads at any offset.
    type Open: Send + Sync + 'static;

    /// Makes a file of `piece`, repeated.
    fn write(&self, path: &str, piece: &'static [u8], times: usize) -> impl Future<Output = Result<()>> + Send;
    fn read(&self, path: &str) -> impl Future<Output = Result<impl Stream<Item = Result<Bytes>> + Send>> + Send;
    fn open(&self, path: &str) -> impl Future<Output = Result<Self::Open>> + Send;
    fn read_at(&self, file: &Self::Open, offset: usize, length: usize) -> impl Future<Output = Result<Bytes>> + Send;
    fn length(&self, path: &str) -> impl Future<Output = Result<usize>> + Send;
    fn make_directory(&self, path: &str) -> impl Future<Output = Result<()>> + Send;
    fn move_to(&self, from: &str, to: &str) -> impl Future<Output = Result<()>> + Send;
    fn remove(&self, path: &str, recursive: bool) -> impl Future<Output = Result<()>> + Send;
}

pub async fn perform<S: Store>(callers: &[S], command: Command) -> Result<()> {
    let (first, large) = (&callers[0], format!("{}/large", command.folder));
    match command.operation.as_str() {
        "write" => first.write(&large, &CONTENT, command.count).await,
        "read" => read_whole(first, &large, command.count * MIB).await,
        "clear" => first.remove(&command.folder, true).await,
        "ranges" => {
            let (file, mibs) = (Arc::new(first.open(&large).await?), first.length(&large).await? / MIB);
            in_parallel(callers, command.count, move |store, _| read_range(store, file.clone(), mibs)).await
        }
        _ => {
            let (count, command) = (command.count, Arc::new(command));
            in_parallel(callers, count, move |store, n| on_one_name(store, command.clone(), n)).await
        }
    }
}

async fn on_one_name(store: impl Store, command: Arc<Command>, n: usize) -> Result<()> {
    let small = || format!("{}/small/{}", command.folder, n % command.files);
    let tree = |side: char| format!("{}/tree/{side}{n}", command.folder);
    match command.operation.as_str() {
        "create" => store.write(&small(), &CONTENT[..SMALL], 1).await,
        "open" => read_whole(&store, &small(), SMALL).await,
        "stat" => require(store.length(&small()).await? == SMALL),
        "mkdirs" => store.make_directory(&tree('a')).await,
        "rename" => store.move_to(&tree('a'), &tree('b')).await,
        "delete" => store.remove(&tree('b'), false).await,
        other => bail!("no such operation: {other}"),
    }
}

/// The file must hold `length` bytes of `CONTENT`, repeated.
async fn read_whole(store: &impl Store, path: &str, length: usize) -> Result<()> {
    let mut chunks = std::pin::pin!(store.read(path).await?);
    let mut position = 0;
    while let Some(mut chunk) = chunks.try_next().await? {
        while !chunk.is_empty() {
            let expected = &CONTENT[position % MIB..];
            let piece = chunk.split_to(chunk.len().min(expected.len()));
            require(expected.starts_with(&piece))?;
            position += piece.len();
        }
    }
    require(position == length)
}

async fn read_range<S: Store>(store: S, file: Arc<S::Open>, mibs: usize) -> Result<()> {
    let (mib, at) = (fastrand::usize(..mibs), fastrand::usize(..MIB - RANGE));
    require(store.read_at(&file, mib * MIB + at, RANGE).await? == CONTENT[at..at + RANGE])
}

pub fn require(right: bool) -> Result<()> {
    ensure!(right, "the server gave a wrong answer");
    Ok(())
}

/// Takes a step for every number below `count`, with a task for each caller.
pub async fn in_parallel<C: Clone + Send + 'static, F: Future<Output = Result<()>> + Send>(
    callers: &[C],
    count: usize,
    step: impl Fn(C, usize) -> F + Clone + Send + 'static,
) -> Result<()> {
    let next = Arc::new(AtomicUsize::new(0));
    let mut tasks = JoinSet::new();
    for caller in callers {
        let (caller, next, step) = (caller.clone(), next.clone(), step.clone());
        tasks.spawn(async move {
            loop {
                let n = next.fetch_add(1, Ordering::Relaxed);
                if n >= count {
                    return Ok(());
                }
                let done = step(caller.clone(), n);
                done.await?;
            }
        });
    }
    tasks.join_all().await.into_iter().collect()
}
