//! Hadoop's ClientProtocol. This is where wire types and soft state meet the namespace; neither goes further in.

mod attributes;
mod changing;
mod chores;
mod gate;
mod leases;
mod locating;
mod overview;
mod reading;
mod settings;
mod writing;

use std::sync::Arc;
use std::time::Instant;

use dfs_protocol::metrics::Latencies;
use dfs_protocol::proto::{self, BoolResponse, Empty};
use dfs_protocol::rpc::{Call, Method, NAMENODE_PROTOCOL, RpcService};
use dfs_protocol::{BlockKey, Caller, ClusterId, Config, Error, ErrorKind, Result, now_ms};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prost::Message;

use self::chores::Chores;
use self::gate::Gate;
use self::leases::Leases;
use self::settings::Settings;
use crate::cluster::Cluster;
use crate::log::Log;
use crate::namespace::command::Op;
use crate::namespace::{Command, Reply};

/// The namenode as its clients see it. [`Self::run`] must be running for it to take changes.
pub struct ClientService {
    gate: Arc<Gate>,
    cluster: Cluster,
    leases: Arc<Leases>,
    chores: Chores,
    cluster_id: ClusterId,
    block_key: BlockKey,
    settings: Settings,
    pub latencies: Latencies,
}

impl ClientService {
    pub fn new(log: Log, cluster: Cluster, id: ClusterId, block_key: BlockKey, config: &Config) -> Result<Arc<Self>> {
        let (gate, settings) = (Arc::new(Gate::new(log)), Settings::new(config)?);
        let leases = Arc::new(Leases::new(gate.clone(), cluster.clone(), config)?);
        Ok(Arc::new(Self {
            gate,
            cluster,
            leases,
            chores: Chores::default(),
            cluster_id: id,
            block_key,
            settings,
            latencies: Latencies::default(),
        }))
    }

    pub fn in_safe_mode(&self) -> bool {
        self.gate.in_safe_mode()
    }

    /// Logs a change that has the same effect however often it is made.
    async fn change(&self, call: &Call, op: Op) -> Result<Reply> {
        use Op::{ChangeAcl, Mkdirs, SetMode, SetOwner, SetReplication, SetTimes};
        // Sent again to a new leader, these would undo what others have done since they first took effect.
        let overwrites =
            matches!(op, Mkdirs(_) | SetMode(_) | SetOwner(_) | SetTimes(_) | SetReplication(_) | ChangeAcl(_));
        if overwrites && !self.gate.log.is_alone() {
            return self.change_once(call, op).await;
        }
        self.gate.propose(Command::new(&call.caller, op, now_ms())).await
    }

    /// Logs a change that a retry of the call must not make again.
    async fn change_once(&self, call: &Call, op: Op) -> Result<Reply> {
        let id = call.id.map(|id| [&id.client[..], &id.call.to_be_bytes()].concat()).unwrap_or_default();
        self.gate.propose(Command { call: id, ..Command::new(&call.caller, op, now_ms()) }).await
    }
}

/// Pairs each request with its handler. Each call gets a future of its own size, which keeps the small ones cheap.
macro_rules! handlers {
    ($service:ident, $call:ident, $($request:ident => $handler:ident,)*) => {
        match $call.method.as_str() {
            $(proto::$request::NAME => async move {
                let started = Instant::now();
                let response: Result<<proto::$request as Method>::Response> =
                    $service.$handler(&$call, $call.request::<proto::$request>()?).await;
                $service.latencies.record(proto::$request::NAME, response.is_ok(), started);
                Ok(response?.encode_to_vec())
            }.boxed(),)*
            _ => std::future::ready(Err($call.no_such_method())).boxed(),
        }
    };
}

impl RpcService for ClientService {
    fn protocol(&self) -> &'static str {
        NAMENODE_PROTOCOL
    }

    fn call(&self, mut call: Call) -> BoxFuture<'_, Result<Vec<u8>>> {
        if self.settings.waives_permissions(&call.method) {
            call.caller = Arc::new(Caller { superuser: true, ..Caller::clone(&call.caller) });
        }
        handlers! { self, call,
            GetFileInfoRequest => get_file_info,
            GetBlockLocationsRequest => get_block_locations,
            GetListingRequest => get_listing,
            GetFileLinkInfoRequest => get_file_link_info,
            GetLocatedFileInfoRequest => get_located_file_info,
            GetContentSummaryRequest => get_content_summary,
            GetQuotaUsageRequest => get_quota_usage,
            GetPreferredBlockSizeRequest => get_preferred_block_size,
            IsFileClosedRequest => is_file_closed,
            CheckAccessRequest => check_access,

            MkdirsRequest => mkdirs,
            DeleteRequest => delete,
            RenameRequest => rename,
            Rename2Request => rename2,
            ConcatRequest => concat,

            CreateRequest => create,
            AppendRequest => append,
            TruncateRequest => truncate,
            AddBlockRequest => add_block,
            AbandonBlockRequest => abandon_block,
            GetAdditionalDatanodeRequest => get_additional_datanode,
            UpdateBlockForPipelineRequest => update_block_for_pipeline,
            UpdatePipelineRequest => update_pipeline,
            FsyncRequest => fsync,
            CompleteRequest => complete,
            RenewLeaseRequest => renew_lease,
            RecoverLeaseRequest => recover_lease,

            SetReplicationRequest => set_replication,
            SetPermissionRequest => set_permission,
            SetOwnerRequest => set_owner,
            SetTimesRequest => set_times,
            GetAclStatusRequest => get_acl_status,
            SetAclRequest => set_acl,
            ModifyAclEntriesRequest => modify_acl_entries,
            RemoveAclEntriesRequest => remove_acl_entries,
            RemoveDefaultAclRequest => remove_default_acl,
            RemoveAclRequest => remove_acl,
            SetXAttrRequest => set_xattr,
            GetXAttrsRequest => get_xattrs,
            ListXAttrsRequest => list_xattrs,
            RemoveXAttrRequest => remove_xattr,

            GetServerDefaultsRequest => get_server_defaults,
            GetFsStatsRequest => get_fs_stats,
            GetReplicatedBlockStatsRequest => get_replicated_block_stats,
            GetEcBlockGroupStatsRequest => get_ec_block_group_stats,
            GetDatanodeReportRequest => get_datanode_report,
            SetSafeModeRequest => set_safe_mode,
            ListOpenFilesRequest => list_open_files,
            ListCorruptFileBlocksRequest => list_corrupt_file_blocks,
            ReportBadBlocksRequest => report_bad_blocks,
            GetHaServiceStateRequest => get_ha_service_state,
            GetStoragePolicyRequest => get_storage_policy,
            GetStoragePoliciesRequest => get_storage_policies,
            GetEnclosingRootRequest => get_enclosing_root,
            GetSlowDatanodeReportRequest => answer_nothing,
            MsyncRequest => answer_nothing,
            GetEzForPathRequest => answer_nothing,
            GetErasureCodingPolicyRequest => answer_nothing,
            GetDataEncryptionKeyRequest => answer_nothing,
            GetDelegationTokenRequest => answer_nothing,
        }
    }
}

fn flag(reply: Reply) -> BoolResponse {
    BoolResponse { result: reply == Reply::Flag(true) }
}

fn empty(_: Reply) -> Empty {
    Empty {}
}

/// A client that gives one id to two different calls is answered, from the retry cache, with the wrong kind of reply.
fn mismatched(call: &Call) -> Error {
    Error::io(format!("{}: the client has used this call's id for another call", call.method))
}

fn unsupported(feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("dfs does not support {feature}"))
}
