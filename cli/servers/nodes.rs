//! The parts of the nodes in one process, and the order in which they stop.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use dfs_protocol::{Config, Error, Listener, Services};
use futures_util::future::{FutureExt, LocalBoxFuture};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

/// The nodes that this process runs.
pub struct Nodes {
    pub(super) config: Config,
    /// How to stop each part, in the order that the parts started.
    stops: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    failure: Arc<SetOnce<Error>>,
    announced: Cell<bool>,
}

impl Nodes {
    pub fn new(config: Config) -> Self {
        Self { config, stops: RefCell::default(), failure: Arc::default(), announced: Cell::default() }
    }

    /// Prints the `ready` line, once.
    pub fn announce(&self, address: &str) {
        if !self.announced.replace(true) {
            println!("ready {address}");
        }
    }

    /// Ends the process if `failed` ever gives a cause.
    pub(super) fn watch(&self, failed: impl Future<Output = Error> + Send + 'static) {
        let failure = self.failure.clone();
        self.spawn(async move { drop(failure.set(failed.await)) });
    }

    /// Waits until a node cannot go on, and gives the cause.
    pub async fn failed(&self) -> Error {
        self.failure.wait().await.clone()
    }

    /// Stops every part, the last to start first.
    pub async fn stop(self) {
        for stop in self.stops.into_inner().into_iter().rev() {
            stop.await;
        }
    }

    pub(super) fn on_stop(&self, stop: impl Future<Output = ()> + 'static) {
        self.stops.borrow_mut().push(Box::pin(stop));
    }

    /// Runs `work` until its turn to stop, and then drops it.
    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn_graceful(|shutdown| shutdown.run_until_cancelled_owned(work).map(drop));
    }

    /// Runs `work`, which ends by itself once its token is cancelled.
    pub(super) fn spawn_graceful<F: Future<Output = ()> + Send + 'static>(
        &self,
        work: impl FnOnce(CancellationToken) -> F,
    ) {
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(work(shutdown.clone()));
        self.on_stop(async move {
            shutdown.cancel();
            task.await.ok();
        });
    }

    pub(super) fn serve(&self, listener: Listener, services: Services) {
        self.spawn_graceful(|shutdown| async move { listener.serve(services, shutdown).await });
    }
}
