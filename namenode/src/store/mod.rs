//! The namespace at rest: its rows in sled, and an image of them. Both trail the log, and no reply waits for either.

mod checkpoint;
pub mod disk;
mod image;
mod load;
pub mod position;
mod row;
mod table;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use dfs_protocol::ClusterId;
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, oneshot};

use self::checkpoint::{BATCH_BYTES, Checkpointer};
use self::disk::{Dir, damaged};
pub use self::image::Image;
pub use self::load::from_image as namespace_of;
use self::position::Position;
use crate::namespace::{Command, Namespace, RowChanges};

/// The most that waits for the checkpoint thread before `apply` has to.
const QUEUE_BYTES: usize = 64 << 20;

/// Hands over the commands in a range of the log, in order.
pub type Replay = Box<dyn Fn(Range<u64>, &mut dyn FnMut(&Command) -> io::Result<()>) -> io::Result<()> + Send>;

pub struct StoreOptions {
    pub dir: Arc<dyn Dir>,
    pub sled: PathBuf,
    pub cluster: ClusterId,
    /// The index of the first entry that the log can still give.
    pub log_start: u64,
    pub replay: Replay,
}

#[derive(Default)]
struct Queue {
    changes: RowChanges,
    /// Where `changes` lead, if anything has been applied since the last batch.
    position: Option<Position>,
    requests: Vec<Request>,
    closed: bool,
}

impl Queue {
    fn is_urgent(&self) -> bool {
        self.closed || self.changes.weight() >= BATCH_BYTES || !self.requests.is_empty()
    }
}

/// Asks for a new image: a copy of `install`, or else an export of the rows.
struct Request {
    install: Option<Image>,
    reply: oneshot::Sender<io::Result<Image>>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    wake: Condvar,
    drained: Notify,
    image: Mutex<Option<Image>>,
}

pub struct Store {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Store {
    /// Returns the store with the namespace that it holds, and the position from which the log must be replayed.
    pub fn open(options: StoreOptions) -> io::Result<(Self, Namespace, Position)> {
        let StoreOptions { dir, sled, cluster, log_start, replay } = options;
        let cluster = cluster.0.as_bytes().to_vec();
        let image = Image::find(&*dir);
        let imaged = image.as_ref().ok().and_then(Option::as_ref).map(|image| image.header.position.clone());
        let imaged = imaged.unwrap_or_default();
        let (table, namespace, position, image) = match load::from_sled(&sled, imaged.next_index().max(log_start)) {
            Some((table, namespace)) => {
                let image = image.inspect_err(|error| tracing::error!("{error}; writing a new one")).ok().flatten();
                let position = table.position().clone();
                (Some(table), namespace, position, image)
            }
            None => {
                let image = image?;
                if imaged.next_index() < log_start {
                    return Err(damaged(format!("the log starts at entry {log_start}, and no image reaches that far")));
                }
                (None, load::from_image(image.as_ref())?, imaged, image)
            }
        };
        if image.as_ref().is_some_and(|image| image.header.cluster != cluster) {
            return Err(damaged("the image belongs to another cluster"));
        }

        let shared = Arc::new(Shared { image: Mutex::new(image), ..Shared::default() });
        let (at, retry_at) = (position.clone(), Instant::now());
        let thread = Checkpointer { shared: shared.clone(), dir, sled, cluster, replay, table, position: at, retry_at };
        let thread = std::thread::Builder::new().name("checkpoint".into()).spawn(move || thread.run())?;
        Ok((Self { shared, thread: Mutex::new(Some(thread)) }, namespace, position))
    }

    /// Queues the rows that changed on the way to `position`, and waits only if the queue is full.
    pub async fn record(&self, changes: &mut RowChanges, position: Position) {
        {
            let mut queue = self.shared.queue.lock();
            queue.changes.append(changes);
            if queue.position.replace(position).is_none() || queue.is_urgent() {
                self.shared.wake.notify_one();
            }
        }
        while self.is_backed_up() {
            self.shared.drained.notified().await;
        }
    }

    fn is_backed_up(&self) -> bool {
        let queue = self.shared.queue.lock();
        queue.changes.weight() > QUEUE_BYTES && !queue.closed
    }

    pub fn image(&self) -> Option<Image> {
        self.shared.image.lock().clone()
    }

    /// Writes an image of all that has been recorded.
    pub async fn write_image(&self) -> io::Result<Image> {
        self.request(None).await
    }

    /// Replaces everything with another member's image.
    pub async fn install(&self, image: Image) -> io::Result<Image> {
        self.request(Some(image)).await
    }

    async fn request(&self, install: Option<Image>) -> io::Result<Image> {
        let (reply, image) = oneshot::channel();
        {
            let mut queue = self.shared.queue.lock();
            if !queue.closed {
                queue.requests.push(Request { install, reply });
            } else {
                drop(reply);
            }
        }
        self.shared.wake.notify_one();
        image.await.map_err(|_| io::Error::other("the store is closed"))?
    }

    /// Writes what is queued and ends the thread.
    pub fn close(&self) {
        self.shared.queue.lock().closed = true;
        self.shared.wake.notify_one();
        if let Some(thread) = self.thread.lock().take() {
            // A panic there has been printed, and the log holds all that it did not write.
            let _ = thread.join();
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}
