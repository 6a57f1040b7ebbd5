//! Our client library under load: the twin of `ClientLoad.java`, which describes the commands on stdin.
//! Only `record` is this program's own.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use dfs_client::FileSystem;
use dfs_protocol::proto::{AddBlockRequest, CompleteRequest, CreateFlag, CreateRequest, FsPermission};
use tokio::task::JoinSet;

const TASKS: usize = 16;
const SMALL: usize = 4096;
const RANGE: usize = 64 << 10;
const MIB: usize = 1 << 20;

static CONTENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut content = vec![0; MIB];
    fastrand::Rng::with_seed(1).fill(&mut content);
    content
});

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: bench-client-load URL")?;
    let fs = FileSystem::connect(&url).await?;
    println!("ready");
    for line in io::stdin().lines() {
        let line = line?;
        let [folder, operation, count, files] = line.split(' ').collect::<Vec<_>>()[..] else {
            bail!("not a command: {line}");
        };
        let fs = fs.with_working_directory(&fs.resolve(folder)?);
        let start = Instant::now();
        perform(&fs, operation, count.parse()?, files.parse()?).await?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}

async fn perform(fs: &FileSystem, operation: &str, count: usize, files: usize) -> Result<()> {
    let small = move |n: usize| format!("small/{}", n % files);
    let tree = |side: char, n: usize| format!("tree/{side}{n}");
    let right = match operation {
        "write" => write(fs, "large", MIB, count).await?,
        "read" => reads(fs, "large", count * MIB).await?,
        "ranges" => {
            let reader = Arc::new(fs.open("large").await?);
            in_parallel(fs, count, move |_, _| {
                let reader = reader.clone();
                async move {
                    let (mib, at) = (fastrand::usize(..reader.len() as usize / MIB), fastrand::usize(..MIB - RANGE));
                    Ok(reader.read_at((mib * MIB + at) as u64, RANGE).await? == CONTENT[at..at + RANGE])
                }
            })
            .await?
        }
        "create" => in_parallel(fs, count, move |fs, n| async move { write(&fs, &small(n), SMALL, 1).await }).await?,
        "open" => in_parallel(fs, count, move |fs, n| async move { reads(&fs, &small(n), SMALL).await }).await?,
        "stat" => {
            in_parallel(fs, count, move |fs, n| async move { Ok(fs.status(&small(n)).await?.len == SMALL as u64) })
                .await?
        }
        "mkdirs" => {
            in_parallel(fs, count, move |fs, n| async move { Ok(fs.mkdirs(&tree('a', n)).await.map(|()| true)?) })
                .await?
        }
        "rename" => {
            in_parallel(
                fs,
                count,
                move |fs, n| async move { Ok(fs.rename_classic(&tree('a', n), &tree('b', n)).await?) },
            )
            .await?
        }
        "delete" => {
            in_parallel(fs, count, move |fs, n| async move { Ok(fs.delete(&tree('b', n), false).await?) }).await?
        }
        "record" => in_parallel(fs, count, |fs, n| async move { record(&fs, &format!("part-{n:07}")).await }).await?,
        "clear" => fs.delete(fs.working_directory(), true).await?,
        _ => bail!("no such operation: {operation}"),
    };
    ensure!(right, "the server gave a wrong answer to {operation}");
    Ok(())
}

async fn write(fs: &FileSystem, path: &str, length: usize, times: usize) -> Result<bool> {
    let mut writer = fs.create(path, &Default::default()).await?;
    for _ in 0..times {
        writer.write_all(&CONTENT[..length]).await?;
    }
    writer.close().await?;
    Ok(true)
}

/// Tells the namenode of a one-block file and sends no data, which is the quick way to a large namespace.
async fn record(fs: &FileSystem, path: &str) -> Result<bool> {
    let (src, client_name) = (fs.resolve(path)?, "bench".to_owned());
    let create = CreateRequest {
        src: src.clone(),
        client_name: client_name.clone(),
        masked: FsPermission { perm: 0o644 },
        create_flag: CreateFlag::Create as u32,
        create_parent: true,
        replication: 1,
        block_size: MIB as u64,
        ..Default::default()
    };
    let file_id = fs.call(&create).await?.fs.and_then(|status| status.file_id);
    let add = AddBlockRequest { src: src.clone(), client_name: client_name.clone(), file_id, ..Default::default() };
    let mut last = fs.call(&add).await?.block.b;
    last.num_bytes = Some(SMALL as u64);
    Ok(fs.call(&CompleteRequest { src, client_name, last: Some(last), file_id }).await?.result)
}

/// Whether the file holds `length` bytes of `CONTENT`, repeated.
async fn reads(fs: &FileSystem, path: &str, length: usize) -> Result<bool> {
    let mut reader = fs.open(path).await?;
    let mut position = 0;
    while let Some(mut chunk) = reader.next_chunk().await? {
        while !chunk.is_empty() {
            let expected = &CONTENT[position % MIB..];
            let piece = chunk.split_to(chunk.len().min(expected.len()));
            if !expected.starts_with(&piece) {
                return Ok(false);
            }
            position += piece.len();
        }
    }
    Ok(position == length)
}

/// Whether `step` gave the right answer for every number below `count`.
async fn in_parallel<F>(
    fs: &FileSystem,
    count: usize,
    step: impl Fn(FileSystem, usize) -> F + Clone + Send + 'static,
) -> Result<bool>
where
    F: Future<Output = Result<bool>> + Send,
{
    let next = Arc::new(AtomicUsize::new(0));
    let mut tasks = JoinSet::new();
    for _ in 0..TASKS {
        let (fs, next, step) = (fs.clone(), next.clone(), step.clone());
        tasks.spawn(async move {
            loop {
                let n = next.fetch_add(1, Ordering::Relaxed);
                if n >= count {
                    return anyhow::Ok(true);
                }
                let answer = step(fs.clone(), n);
                if !answer.await? {
                    return Ok(false);
                }
            }
        });
    }
    tasks.join_all().await.into_iter().try_fold(true, |all, right| Ok(right? && all))
}
