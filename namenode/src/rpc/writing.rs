//! The calls that open, write and close files.

use dfs_protocol::acl::Access;
use dfs_protocol::proto::*;
use dfs_protocol::rpc::Call;
use dfs_protocol::{Block, BlockAccess, Error, ErrorKind, NodeId, Result};

use super::leases::Start;
use super::reading::wire_status;
use super::settings::MIN_BLOCK_SIZE;
use super::{ClientService, empty, flag, mismatched, unsupported};
use crate::cluster::Wanted;
use crate::namespace::command::*;
use crate::namespace::limits::PIPELINE;
use crate::namespace::{Entry, Reply};

/// How often an append or truncate looks again for a last block that other writers keep changing.
const REOPEN_ATTEMPTS: usize = 4;

impl ClientService {
    pub(super) async fn create(&self, call: &Call, request: CreateRequest) -> Result<StatusResponse> {
        self.check_supported(&request)?;
        let has = |flag: CreateFlag| request.create_flag & flag as u32 != 0;
        let op = || {
            Op::Create(Create {
                path: request.src.clone(),
                mode: request.masked.perm,
                unmasked: request.unmasked.map(|mode| mode.perm),
                parents: request.create_parent,
                client: client(call, &request.client_name),
                overwrite: has(CreateFlag::Overwrite),
                must_exist: !has(CreateFlag::Create),
                replication: request.replication,
                block_size: request.block_size,
            })
        };
        let reply = self.take(call, &request.src, &request.client_name, op).await?;
        let Reply::Opened(opened) = reply else { return Err(mismatched(call)) };
        self.note_deletion();
        Ok(StatusResponse { fs: Some(wire_status(&opened.status, "")) })
    }

    fn check_supported(&self, request: &CreateRequest) -> Result<()> {
        let (size, least) = (request.block_size, self.settings.min_block_size);
        if !matches!(request.ec_policy_name(), "" | "replication") {
            Err(unsupported("erasure coding"))
        } else if !matches!(request.storage_policy(), "" | "HOT") {
            Err(unsupported("storage policies"))
        } else if request.create_flag & CreateFlag::LazyPersist as u32 != 0 {
            Err(unsupported("LAZY_PERSIST"))
        } else if size < least {
            let setting = format!("{MIN_BLOCK_SIZE}={least}");
            Err(Error::io(format!("Specified block size {size} is less than configured minimum value {setting}")))
        } else {
            Ok(())
        }
    }

    pub(super) async fn append(&self, call: &Call, request: AppendRequest) -> Result<AppendResponse> {
        let (path, name) = (&request.src, &request.client_name);
        let new_block = request.flag() & CreateFlag::NewBlock as u32 != 0;
        let op = |replicas| Op::Append(Append { path: path.clone(), client: client(call, name), new_block, replicas });
        let reply = self.reopen(call, path, name, |file| file.blocks().last().copied(), op).await?;
        let Reply::Opened(opened) = reply else { return Err(mismatched(call)) };
        let block = match opened.last {
            Some(last) => Some(self.locate_for_writer(last).await),
            None => None,
        };
        Ok(AppendResponse { block, stat: Some(wire_status(&opened.status, "")) })
    }

    pub(super) async fn truncate(&self, call: &Call, request: TruncateRequest) -> Result<BoolResponse> {
        let (path, name, length) = (&request.src, &request.client_name, request.new_length);
        let op = |replicas| Op::Truncate(Truncate { path: path.clone(), client: client(call, name), length, replicas });
        let reply = self.reopen(call, path, name, |file| file.cut_at(length).1.map(|(block, _)| block), op).await?;
        // The answer stays HDFS's `false`, but a client that does not then wait finds the file ready all the same.
        if let Reply::Recover(recovery) = &reply {
            self.leases.recover(recovery.file, Start::Begun(recovery.clone())).await?;
        }
        Ok(flag(reply))
    }

    /// Makes a change that may open a closed block again, and so needs to know where that block lies.
    async fn reopen(
        &self,
        call: &Call,
        path: &str,
        client: &str,
        expected: impl FnOnce(Entry) -> Option<Block>,
        op: impl Fn(Option<Replicas>) -> Op,
    ) -> Result<Reply> {
        let closed = |file: Entry| expected(file).filter(|_| !file.is_open());
        let mut block = self.read_file(call, path, closed).await.unwrap_or_default();
        for _ in 0..REOPEN_ATTEMPTS {
            if let Some(block) = block {
                self.cluster.await_replicas(block).await;
            }
            let replicas = block.map(|block| {
                let nodes: Vec<_> = self.cluster.locations(&block).iter().take(PIPELINE).map(|node| node.id).collect();
                Replicas { block: block.into(), nodes: pack_nodes(&nodes) }
            });
            match self.take(call, path, client, || op(replicas.clone())).await? {
                Reply::NeedsReplicas(needed) => block = Some(needed),
                reply => return Ok(reply),
            }
        }
        Err(Error::new(ErrorKind::AlreadyBeingCreated, format!("other clients keep changing {path}")))
    }

    /// Makes a change that needs `path` not to be open. If its writer has fallen silent, the file is recovered first.
    async fn take(&self, call: &Call, path: &str, client: &str, op: impl Fn() -> Op) -> Result<Reply> {
        let mut reply = self.change_once(call, op()).await;
        let refusal = reply.as_ref().err().map(Error::kind);
        if matches!(refusal, Some(ErrorKind::AlreadyBeingCreated | ErrorKind::RecoveryInProgress)) {
            let abandoned = |file: Entry| {
                let lease = file.lease().filter(|lease| self.leases.may_take_over(lease, client))?;
                Some((file.id(), lease.holder.clone()))
            };
            if let Ok(Some((file, holder))) = self.read_file(call, path, abandoned).await {
                self.leases.recover(file, Start::From(holder)).await?;
                reply = self.change_once(call, op()).await;
            }
        }
        if let Ok(Reply::Opened(_)) = reply {
            self.leases.start_timer(client);
        }
        reply
    }

    pub(super) async fn add_block(&self, call: &Call, request: AddBlockRequest) -> Result<BlockResponse> {
        let writer = Writer { file: request.file_id(), path: request.src, client: request.client_name };
        let next = self.gate.read(|ns| ns.next_block(&call.caller, &writer)).await?;
        self.leases.renew(&writer.client);
        let wanted = Wanted {
            count: PIPELINE.min(next.replication.into()),
            block_size: next.block_size,
            // Each flag asks that the writer's own node not be preferred.
            writer: request.flags.is_empty().then(|| call.from.ip()),
            favored: &request.favored_nodes,
            exclude: &node_ids(&request.exclude_nodes),
            existing: &[],
        };
        let targets = self.cluster.choose_targets(wanted).await.map_err(|error| error.context(&writer.path))?;
        let pipeline = pack_nodes(&Vec::from_iter(targets.iter().map(|node| node.id)));
        let op = AddBlock { writing: Writing { writer, last: request.previous.as_ref().map(stored) }, pipeline };
        let Reply::Block(block) = self.change(call, Op::AddBlock(op)).await? else { return Err(mismatched(call)) };
        Ok(BlockResponse { block: self.locate_for_writer(block).await })
    }

    pub(super) async fn abandon_block(&self, call: &Call, request: AbandonBlockRequest) -> Result<Empty> {
        let writer = Writer { file: request.file_id(), path: request.src, client: request.holder };
        self.change(call, Op::AbandonBlock(Writing { writer, last: Some(stored(&request.b)) })).await.map(empty)
    }

    pub(super) async fn get_additional_datanode(
        &self,
        call: &Call,
        request: GetAdditionalDatanodeRequest,
    ) -> Result<BlockResponse> {
        let block = Block::from(&request.blk);
        let writer = Writer { file: request.file_id(), path: request.src, client: request.client_name };
        let next = self.gate.read(|ns| {
            let next = ns.next_block(&call.caller, &writer)?;
            ns.check_writing_block(&call.caller, &writer.client, block.id).map(|()| next)
        });
        let (block_size, existing) = (next.await?.block_size, node_ids(&request.existings));
        let count = PIPELINE.saturating_sub(existing.len()).min(request.num_additional_nodes as usize);
        let exclude = &node_ids(&request.excludes);
        let wanted = Wanted { count, block_size, exclude, existing: &existing, ..Default::default() };
        // With no node to spare, the client's own settings decide whether it goes on with those that it has.
        let added = self.cluster.choose_targets(wanted).await.unwrap_or_default();
        let nodes = [self.datanodes(&existing), added].concat();
        Ok(BlockResponse { block: self.located(block, 0, &nodes, Some(BlockAccess::Write)) })
    }

    pub(super) async fn update_block_for_pipeline(
        &self,
        call: &Call,
        request: UpdateBlockForPipelineRequest,
    ) -> Result<BlockResponse> {
        let block = Block::from(&request.block);
        let op = UpdatePipeline { client: request.client_name, block: block.into(), pipeline: Vec::new() };
        let Reply::Stamp(stamp) = self.change(call, Op::NewStamp(op)).await? else { return Err(mismatched(call)) };
        Ok(BlockResponse { block: self.located(Block { stamp, ..block }, 0, &[], Some(BlockAccess::Write)) })
    }

    pub(super) async fn update_pipeline(&self, call: &Call, request: UpdatePipelineRequest) -> Result<Empty> {
        if request.old_block.block_id != request.new_block.block_id {
            return Err(Error::illegal("updatePipeline: the old and the new block have different ids"));
        }
        let nodes: Vec<NodeId> = request.new_nodes.iter().map(|id| id.datanode_uuid.parse()).collect::<Result<_>>()?;
        let (block, pipeline) = (stored(&request.new_block), pack_nodes(&nodes));
        let op = UpdatePipeline { client: request.client_name, block, pipeline };
        self.change_once(call, Op::UpdatePipeline(op)).await.map(empty)
    }

    pub(super) async fn fsync(&self, call: &Call, request: FsyncRequest) -> Result<Empty> {
        let (file, length) = (request.file_id(), request.last_block_length());
        let writer = Writer { file, path: request.src, client: request.client };
        if length <= 0 {
            // The file's blocks were logged when they were added.
            return self.gate.read(|ns| ns.next_block(&call.caller, &writer).map(|_| Empty {})).await;
        }
        self.change(call, Op::Fsync(Fsync { writer, length: length.cast_unsigned() })).await.map(empty)
    }

    pub(super) async fn complete(&self, call: &Call, request: CompleteRequest) -> Result<BoolResponse> {
        let writer = Writer { file: request.file_id(), path: request.src, client: request.client_name };
        self.change(call, Op::Complete(Writing { writer, last: request.last.as_ref().map(stored) })).await.map(flag)
    }

    pub(super) async fn renew_lease(&self, call: &Call, request: RenewLeaseRequest) -> Result<Empty> {
        self.leases.renew(&request.client_name);
        self.answer_nothing(call, request).await
    }

    pub(super) async fn recover_lease(&self, call: &Call, request: RecoverLeaseRequest) -> Result<BoolResponse> {
        let open = self.gate.read(|ns| {
            let file = ns.existing_file(&call.caller, &request.src, Access::NONE)?;
            let Some(lease) = file.lease() else { return Ok(None) };
            ns.existing_file(&call.caller, &request.src, Access::WRITE)?;
            Ok(Some((file.id(), lease.holder.clone())))
        });
        let Some((file, holder)) = open.await? else { return Ok(BoolResponse { result: true }) };
        self.gate.check_safe_mode(|| format!("recover the lease of {}", request.src))?;
        Ok(BoolResponse { result: self.leases.recover(file, Start::From(holder)).await? })
    }
}

fn client(call: &Call, name: &str) -> Client {
    Client { name: name.to_owned(), machine: call.from.ip().to_string() }
}

fn stored(block: &ExtendedBlock) -> StoredBlock {
    Block::from(block).into()
}

pub(super) fn node_ids(nodes: &[DatanodeInfo]) -> Vec<NodeId> {
    nodes.iter().filter_map(|node| node.id.datanode_uuid.parse().ok()).collect()
}
