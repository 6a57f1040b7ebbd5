//! The calls about the cluster as a whole, and the questions about absent features whose answer is "none".

use dfs_protocol::acl::Access;
use dfs_protocol::proto::{self, *};
use dfs_protocol::rpc::Call;
use dfs_protocol::{Block, BlockId, Error, ErrorKind, InodeId, Result};

use super::ClientService;
use super::settings::HOT;
use super::writing::node_ids;
use crate::admin::count_blocks;
use crate::cluster::NodeStatus;
use crate::namespace::limits::{PAGE, WALK_STEP};
use crate::namespace::{AdminState, Namespace, OpenFile};

/// Hadoop's -1. Counting damaged blocks takes a scan, which is `fsck`'s job and too much for every `df`.
const NOT_COUNTED: u64 = u64::MAX;

impl ClientService {
    /// An empty success, if this member leads.
    pub(super) async fn answer_nothing<T>(&self, _: &Call, _: T) -> Result<Empty> {
        self.gate.read(|_| Ok(Empty {})).await
    }

    pub(super) async fn get_server_defaults(
        &self,
        _: &Call,
        _: GetServerDefaultsRequest,
    ) -> Result<GetServerDefaultsResponse> {
        Ok(GetServerDefaultsResponse { server_defaults: self.settings.defaults })
    }

    pub(super) async fn get_fs_stats(&self, _: &Call, _: GetFsStatsRequest) -> Result<GetFsStatsResponse> {
        let usage = self.gate.read(|_| Ok(self.cluster.capacity())).await?;
        Ok(GetFsStatsResponse {
            capacity: usage.capacity,
            used: usage.used,
            remaining: usage.remaining,
            under_replicated: NOT_COUNTED,
            corrupt_blocks: NOT_COUNTED,
            missing_blocks: NOT_COUNTED,
        })
    }

    pub(super) async fn get_replicated_block_stats(
        &self,
        call: &Call,
        _: GetReplicatedBlockStatsRequest,
    ) -> Result<GetReplicatedBlockStatsResponse> {
        call.caller.require_superuser()?;
        let counts = count_blocks(&self.gate.log, &self.cluster).await?;
        Ok(GetReplicatedBlockStatsResponse {
            low_redundancy: counts.under_replicated,
            corrupt_blocks: counts.corrupt,
            missing_blocks: counts.missing + counts.corrupt,
            missing_repl_one_blocks: NOT_COUNTED,
            blocks_in_future: 0,
            pending_deletion_blocks: NOT_COUNTED,
        })
    }

    /// No block is erasure-coded.
    pub(super) async fn get_ec_block_group_stats(
        &self,
        _: &Call,
        _: GetEcBlockGroupStatsRequest,
    ) -> Result<GetEcBlockGroupStatsResponse> {
        Ok(GetEcBlockGroupStatsResponse::default())
    }

    pub(super) async fn get_datanode_report(
        &self,
        call: &Call,
        request: GetDatanodeReportRequest,
    ) -> Result<GetDatanodeReportResponse> {
        call.caller.require_superuser()?;
        let wanted = |status: &NodeStatus, state| match DatanodeReportType::try_from(request.r#type) {
            Ok(DatanodeReportType::All) => true,
            Ok(DatanodeReportType::Live) => status.live,
            Ok(DatanodeReportType::Dead) => !status.live,
            Ok(DatanodeReportType::Decommissioning) => state == AdminState::Decommissioning,
            // The other types are about maintenance, which no node is ever in.
            Err(_) => false,
        };
        let report = self.gate.read(|ns| {
            let nodes = self.cluster.nodes().into_iter().map(|status| (ns.admin_state(status.node.id), status));
            Ok(nodes.filter(|(state, status)| wanted(status, *state)).map(wire_node).collect())
        });
        Ok(GetDatanodeReportResponse { di: report.await? })
    }

    pub(super) async fn set_safe_mode(&self, call: &Call, request: SetSafeModeRequest) -> Result<BoolResponse> {
        self.answer_nothing(call, ()).await?;
        let action = SafeModeAction::try_from(request.action).map_err(|unknown| Error::illegal(unknown.to_string()))?;
        if action != SafeModeAction::Get {
            call.caller.require_superuser()?;
            self.gate.set_safe_mode(action == SafeModeAction::Enter);
        }
        Ok(BoolResponse { result: self.gate.in_safe_mode() })
    }

    pub(super) async fn list_open_files(
        &self,
        call: &Call,
        request: ListOpenFilesRequest,
    ) -> Result<ListOpenFilesResponse> {
        call.caller.require_superuser()?;
        let all = request.types.is_empty() || request.types().any(|kind| kind == OpenFilesType::AllOpenFiles);
        let (mut entries, mut after) = (Vec::new(), Some(InodeId(request.id.max(0).cast_unsigned())));
        while let Some(from) = after.filter(|_| entries.len() < PAGE) {
            let page = self.gate.read(|ns| {
                let files: Vec<_> = ns.open_files_after(from).take(PAGE).collect();
                let wanted = files.iter().filter(|file| all || blocks_decommissioning(ns, file));
                entries.extend(wanted.filter_map(|file| wire_open_file(ns, file, request.path())));
                Ok(files.last().map(|file| file.id))
            });
            after = page.await?;
            tokio::task::yield_now().await;
        }
        Ok(ListOpenFilesResponse { entries, has_more: after.is_some(), types: request.types })
    }

    pub(super) async fn list_corrupt_file_blocks(
        &self,
        call: &Call,
        request: ListCorruptFileBlocksRequest,
    ) -> Result<ListCorruptFileBlocksResponse> {
        call.caller.require_superuser()?;
        // The cookie is the last block that was looked at.
        let (mut files, mut after) = (Vec::new(), BlockId(request.cookie().parse().unwrap_or(0)));
        while files.len() < PAGE {
            let page = self.gate.read(|ns| {
                let (state, blocks) =
                    (self.cluster.state(), Vec::from_iter(ns.blocks_after(Some(after)).take(WALK_STEP)));
                let lost = blocks.iter().filter(|it| it.pipeline.is_none() && state.good(it.block.id).next().is_none());
                files.extend(lost.filter_map(|it| ns.path_of(it.file)).filter(|path| is_within(path, &request.path)));
                Ok(blocks.last().map(|it| it.block.id))
            });
            let Some(last) = page.await? else { break };
            after = last;
            tokio::task::yield_now().await;
        }
        Ok(ListCorruptFileBlocksResponse { corrupt: CorruptFileBlocks { files, cookie: after.0.to_string() } })
    }

    pub(super) async fn report_bad_blocks(&self, call: &Call, request: ReportBadBlocksRequest) -> Result<Empty> {
        self.answer_nothing(call, ()).await?;
        for located in request.blocks.iter().take(PAGE) {
            node_ids(&located.locs).into_iter().for_each(|node| self.cluster.report_bad(Block::from(&located.b), node));
        }
        Ok(Empty {})
    }

    pub(super) async fn get_ha_service_state(
        &self,
        _: &Call,
        _: GetHaServiceStateRequest,
    ) -> Result<GetHaServiceStateResponse> {
        let state = if self.gate.log.leads() { HaServiceState::Active } else { HaServiceState::Standby };
        Ok(GetHaServiceStateResponse { state: state.into() })
    }

    pub(super) async fn get_storage_policy(
        &self,
        call: &Call,
        request: GetStoragePolicyRequest,
    ) -> Result<GetStoragePolicyResponse> {
        let found = self.gate.read(|ns| Ok(ns.entry(&call.caller, &request.path, Access::READ)?.map(|_| hot_policy())));
        let missing = || Error::new(ErrorKind::NotFound, format!("File/Directory does not exist: {}", request.path));
        Ok(GetStoragePolicyResponse { storage_policy: found.await?.ok_or_else(missing)? })
    }

    pub(super) async fn get_storage_policies(
        &self,
        _: &Call,
        _: GetStoragePoliciesRequest,
    ) -> Result<GetStoragePoliciesResponse> {
        Ok(GetStoragePoliciesResponse { policies: vec![hot_policy()] })
    }

    pub(super) async fn get_enclosing_root(
        &self,
        _: &Call,
        _: GetEnclosingRootRequest,
    ) -> Result<GetEnclosingRootResponse> {
        Ok(GetEnclosingRootResponse { enclosing_root_path: Some("/".to_owned()) })
    }
}

fn hot_policy() -> BlockStoragePolicy {
    let creation_policy = StorageTypes { storage_types: vec![StorageType::Disk.into()] };
    BlockStoragePolicy { policy_id: HOT, name: "HOT".to_owned(), creation_policy }
}

fn wire_node((state, status): (AdminState, NodeStatus)) -> DatanodeInfo {
    let state = match state {
        AdminState::InService => proto::AdminState::Normal,
        AdminState::Decommissioning => proto::AdminState::DecommissionInprogress,
        AdminState::Decommissioned => proto::AdminState::Decommissioned,
    };
    DatanodeInfo {
        capacity: Some(status.usage.capacity),
        dfs_used: Some(status.usage.used),
        remaining: Some(status.usage.remaining),
        block_pool_used: Some(status.usage.used),
        last_update: Some(status.last_contact_ms()),
        xceiver_count: Some(status.transfers),
        admin_state: Some(state.into()),
        num_blocks: status.replicas.try_into().ok(),
        ..status.node.to_proto()
    }
}

fn blocks_decommissioning(ns: &Namespace, file: &OpenFile) -> bool {
    file.lease.pipeline().unwrap_or_default().iter().any(|&node| ns.admin_state(node) == AdminState::Decommissioning)
}

fn wire_open_file(ns: &Namespace, OpenFile { id, lease }: &OpenFile, under: &str) -> Option<OpenFileEntry> {
    let path = ns.path_of(*id).filter(|path| is_within(path, under))?;
    let (client_name, client_machine) = (lease.holder.clone(), lease.machine.clone());
    Some(OpenFileEntry { id: id.0.cast_signed(), path, client_name, client_machine })
}

fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
