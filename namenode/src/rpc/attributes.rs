//! The calls about an inode's attributes: mode, owner, times, replication, ACLs and extended attributes.

use dfs_protocol::acl::{Access, AclEntry};
use dfs_protocol::proto::{self, *};
use dfs_protocol::rpc::Call;
use dfs_protocol::xattr::XAttrName;
use dfs_protocol::{Error, ErrorKind, Result};

use super::{ClientService, empty, flag};
use crate::namespace::command::{
    self, AclChange, ChangeAcl, ChangeXAttr, Op, SetMode, SetOwner, SetReplication, SetTimes,
};

impl ClientService {
    pub(super) async fn set_replication(&self, call: &Call, request: SetReplicationRequest) -> Result<BoolResponse> {
        let op = SetReplication { path: request.src, replication: request.replication };
        self.change(call, Op::SetReplication(op)).await.map(flag)
    }

    pub(super) async fn set_permission(&self, call: &Call, request: SetPermissionRequest) -> Result<Empty> {
        self.change(call, Op::SetMode(SetMode { path: request.src, mode: request.permission.perm })).await.map(empty)
    }

    pub(super) async fn set_owner(&self, call: &Call, request: SetOwnerRequest) -> Result<Empty> {
        let op = SetOwner { path: request.src, owner: request.username, group: request.groupname };
        self.change(call, Op::SetOwner(op)).await.map(empty)
    }

    pub(super) async fn set_times(&self, call: &Call, request: SetTimesRequest) -> Result<Empty> {
        // A negative time means "leave alone".
        let given = |time: u64| Some(time).filter(|time| time.cast_signed() >= 0);
        let op = SetTimes { path: request.src, modified: given(request.mtime), accessed: given(request.atime) };
        self.change(call, Op::SetTimes(op)).await.map(empty)
    }

    pub(super) async fn get_acl_status(
        &self,
        call: &Call,
        request: GetAclStatusRequest,
    ) -> Result<GetAclStatusResponse> {
        let found = self.gate.read(|ns| Ok(ns.entry(&call.caller, &request.src, Access::NONE)?.map(|it| it.status())));
        let missing = || Error::new(ErrorKind::NotFound, format!("cannot find {}", request.src));
        let attributes = found.await?.ok_or_else(missing)?.attributes;
        let result = AclStatus {
            owner: attributes.owner.clone(),
            group: attributes.group.clone(),
            sticky: attributes.is_sticky(),
            entries: attributes.acl.iter().map(Into::into).collect(),
            permission: Some(FsPermission { perm: attributes.mode.into() }),
        };
        Ok(GetAclStatusResponse { result })
    }

    pub(super) async fn set_acl(&self, call: &Call, request: SetAclRequest) -> Result<Empty> {
        self.change_acl(call, request.src, AclChange::Set, &request.acl_spec).await
    }

    pub(super) async fn modify_acl_entries(&self, call: &Call, request: ModifyAclEntriesRequest) -> Result<Empty> {
        self.change_acl(call, request.src, AclChange::Modify, &request.acl_spec).await
    }

    pub(super) async fn remove_acl_entries(&self, call: &Call, request: RemoveAclEntriesRequest) -> Result<Empty> {
        self.change_acl(call, request.src, AclChange::RemoveEntries, &request.acl_spec).await
    }

    pub(super) async fn remove_default_acl(&self, call: &Call, request: RemoveDefaultAclRequest) -> Result<Empty> {
        self.change_acl(call, request.src, AclChange::RemoveDefault, &[]).await
    }

    pub(super) async fn remove_acl(&self, call: &Call, request: RemoveAclRequest) -> Result<Empty> {
        self.change_acl(call, request.src, AclChange::Set, &[]).await
    }

    async fn change_acl(
        &self,
        call: &Call,
        path: String,
        change: AclChange,
        spec: &[proto::AclEntry],
    ) -> Result<Empty> {
        let entries = spec.iter().map(|entry| Ok((&AclEntry::try_from(entry)?).into())).collect::<Result<_>>()?;
        self.change(call, Op::ChangeAcl(ChangeAcl { path, change: change.into(), entries })).await.map(empty)
    }

    pub(super) async fn set_xattr(&self, call: &Call, request: SetXAttrRequest) -> Result<Empty> {
        let [create, replace] =
            [XAttrSetFlag::Create, XAttrSetFlag::Replace].map(|bit| request.flag() & bit as u32 != 0);
        if !create && !replace {
            return Err(Error::illegal("A flag must be specified."));
        }
        let op = ChangeXAttr { path: request.src, xattr: stored(request.xattr)?, create, replace };
        self.change_once(call, Op::ChangeXAttr(op)).await.map(empty)
    }

    pub(super) async fn remove_xattr(&self, call: &Call, request: RemoveXAttrRequest) -> Result<Empty> {
        let op = ChangeXAttr { path: request.src, xattr: stored(request.xattr)?, create: false, replace: false };
        self.change_once(call, Op::ChangeXAttr(op)).await.map(empty)
    }

    pub(super) async fn get_xattrs(&self, call: &Call, request: GetXAttrsRequest) -> Result<XAttrsResponse> {
        let names = request.xattrs.iter().map(XAttrName::try_from).collect::<Result<Vec<_>>>()?;
        let xattrs = self.gate.read(|ns| {
            let found = ns.xattrs(&call.caller, &request.src, &names)?;
            Ok(found.into_iter().map(|(name, value)| name.to_proto(Some(value.to_vec()))).collect())
        });
        Ok(XAttrsResponse { xattrs: xattrs.await? })
    }

    pub(super) async fn list_xattrs(&self, call: &Call, request: ListXAttrsRequest) -> Result<XAttrsResponse> {
        self.get_xattrs(call, GetXAttrsRequest { src: request.src, xattrs: Vec::new() }).await
    }
}

fn stored(xattr: Option<XAttr>) -> Result<command::XAttr> {
    let xattr = xattr.filter(|it| !it.name.is_empty()).ok_or_else(|| Error::illegal("XAttr name cannot be empty."))?;
    Ok(command::XAttr::new(XAttrName::try_from(&xattr)?, xattr.value.unwrap_or_default()))
}
