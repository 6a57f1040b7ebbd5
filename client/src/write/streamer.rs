//! The task behind a writer: it takes full packets, sends them block by block, and keeps the lease.

use std::time::Duration;

use dfs_protocol::Result;
use dfs_protocol::proto::{ExtendedBlock, LocatedBlock};
use dfs_protocol::transfer::{OutPacket, PacketHeader, PipelineError, WINDOW};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use super::lease::Lease;
use super::pipeline::Pipeline;

/// Datanodes drop a pipeline that has been silent for a minute.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(15);

/// From the writer. It owns at most [`WINDOW`] packets and waits for each flush, which bounds both queues.
#[derive(Debug)]
pub(super) enum Order {
    Send(OutPacket),
    Flush { sync: bool },
    Close,
}

/// To the writer.
#[derive(Debug)]
pub(super) enum Event {
    Acked(OutPacket),
    /// The outcome of a flush or a close. A failure may also come unasked, and nothing follows it.
    Done(Result<()>),
}

/// Where the next byte goes when no pipeline is open.
#[derive(Debug)]
pub(super) enum Start {
    NewBlock { previous: Option<ExtendedBlock> },
    Within(Box<LocatedBlock>),
}

/// Serves a writer until it closes the file, something fails, or `dropped` is cancelled.
pub(super) async fn run(
    lease: Lease,
    start: Start,
    orders: UnboundedReceiver<Order>,
    events: UnboundedSender<Event>,
    dropped: CancellationToken,
) {
    let streamer = Streamer { lease: &lease, start, pipeline: None, events: &events, synced: true, persisted: true };
    let outcome = tokio::select! {
        biased;
        () = dropped.cancelled() => None,
        outcome = streamer.serve(orders) => Some(outcome),
        never = lease.keep_renewing() => match never {},
    };
    if !matches!(outcome, Some(Ok(()))) {
        lease.give_up().await;
    }
    if let Some(outcome) = outcome {
        events.send(Event::Done(outcome)).ok();
    }
}

struct Streamer<'a> {
    lease: &'a Lease,
    start: Start,
    pipeline: Option<Pipeline<'a>>,
    events: &'a UnboundedSender<Event>,
    /// Whether the open block will be on disk once what is in flight has been acknowledged.
    synced: bool,
    /// Whether the namenode's record of the newest block is durable.
    persisted: bool,
}

impl Streamer<'_> {
    async fn serve(mut self, mut orders: UnboundedReceiver<Order>) -> Result<()> {
        loop {
            let order = match &mut self.pipeline {
                None => orders.recv().await,
                Some(pipeline) => {
                    let in_flight = pipeline.in_flight();
                    tokio::select! {
                        biased;
                        order = orders.recv(), if in_flight < WINDOW => order,
                        ack = pipeline.acked() => {
                            self.on_ack(ack).await?;
                            continue;
                        }
                        () = tokio::time::sleep(HEARTBEAT_PERIOD), if in_flight == 0 => {
                            pipeline.push(OutPacket::heartbeat());
                            continue;
                        }
                    }
                }
            };
            match order {
                Some(Order::Send(packet)) => self.send(packet).await?,
                Some(Order::Flush { sync }) => self.flush(sync).await?,
                Some(Order::Close) => return self.close().await,
                None => return Err(dfs_protocol::Error::io("the writer was dropped")),
            }
        }
    }

    async fn send(&mut self, packet: OutPacket) -> Result<()> {
        let pipeline = match &mut self.pipeline {
            Some(pipeline) => pipeline,
            None => {
                self.persisted = false;
                self.pipeline.insert(match &self.start {
                    Start::NewBlock { previous } => Pipeline::create(self.lease, previous.clone()).await?,
                    Start::Within(block) => Pipeline::append(self.lease, (**block).clone()).await?,
                })
            }
        };
        self.synced = packet.header.sync;
        pipeline.push(packet);
        if pipeline.sent() == self.lease.block_size() { self.end_block().await } else { Ok(()) }
    }

    async fn flush(&mut self, sync: bool) -> Result<()> {
        loop {
            if let Some(pipeline) = self.pipeline.as_mut().filter(|_| sync && !self.synced) {
                let header = PacketHeader { offset: pipeline.sent(), sync, ..Default::default() };
                pipeline.push(OutPacket { header, ..Default::default() });
                self.synced = true;
            }
            self.drain().await?;
            if self.synced || !sync || self.pipeline.is_none() {
                break;
            }
        }
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.is_flushed = true;
        }
        if !std::mem::replace(&mut self.persisted, true) {
            // By this length, fsck and Hadoop's readers tell a block that is out of reach from an empty one.
            let last = match (&self.pipeline, &self.start) {
                (Some(pipeline), _) => Some(pipeline.block()),
                (None, Start::NewBlock { previous }) => previous.as_ref(),
                (None, Start::Within(block)) => Some(&block.b),
            };
            let len = last.map_or(0, |block| block.num_bytes());
            self.lease.persist_blocks(len).await?;
        }
        self.events.send(Event::Done(Ok(()))).ok();
        Ok(())
    }

    async fn close(mut self) -> Result<()> {
        self.end_block().await?;
        let last = match self.start {
            Start::NewBlock { previous } => previous,
            Start::Within(block) => Some(block.b),
        };
        self.lease.complete(last).await
    }

    async fn end_block(&mut self) -> Result<()> {
        // A closed replica takes no more data, so the end follows the last ack. A block of one packet need not wait:
        // until that is acknowledged, a failure replaces the whole block.
        if !self.pipeline.as_ref().is_some_and(|pipeline| pipeline.is_disposable() && pipeline.in_flight() == 1) {
            self.drain().await?;
        }
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.push(OutPacket::last(pipeline.sent()));
        }
        self.drain().await?;
        if let Some(pipeline) = self.pipeline.take() {
            self.start = Start::NewBlock { previous: Some(pipeline.finish()) };
        }
        Ok(())
    }

    async fn drain(&mut self) -> Result<()> {
        while let Some(pipeline) = self.pipeline.as_mut().filter(|pipeline| pipeline.in_flight() > 0) {
            let ack = pipeline.acked().await;
            self.on_ack(ack).await?;
        }
        Ok(())
    }

    async fn on_ack(&mut self, ack: Result<OutPacket, PipelineError>) -> Result<()> {
        match (ack, &mut self.pipeline) {
            (Ok(packet), _) if packet.header.len > 0 => drop(self.events.send(Event::Acked(packet))),
            (Err(failure), Some(pipeline)) => {
                (self.synced, self.persisted) = (false, false);
                pipeline.recover(failure).await?;
            }
            _ => {}
        }
        Ok(())
    }
}
