//! Owners, modes, times, replication, ACLs and extended attributes.

use dfs_protocol::acl::{Access, AclEntry};
use dfs_protocol::proto::{self, *};
use dfs_protocol::xattr::XAttrName;
use dfs_protocol::{Error, Result};

use crate::status::MODE_BITS;
use crate::{AclStatus, FileSystem};

/// What [`FileSystem::set_xattr`] expects to find.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum XAttrMode {
    /// The attribute must not exist.
    Create = 1,
    /// The attribute must exist.
    Replace = 2,
    /// It may exist or not.
    #[default]
    Either = 3,
}

fn spec(entries: &[AclEntry]) -> Vec<proto::AclEntry> {
    entries.iter().map(Into::into).collect()
}

fn xattr(name: &str, value: Option<&[u8]>) -> Result<XAttr> {
    Ok(name.parse::<XAttrName>()?.to_proto(value.map(Vec::from)))
}

fn name_of(xattr: &XAttr) -> Result<String> {
    Ok(XAttrName::try_from(xattr)?.to_string())
}

impl FileSystem {
    /// Sets how many copies of a file to keep. Returns false if `path` is not a file.
    pub async fn set_replication(&self, path: &str, replication: u16) -> Result<bool> {
        let request = SetReplicationRequest { src: self.resolve(path)?, replication: replication.into() };
        Ok(self.call(&request).await?.result)
    }

    /// Sets the mode, such as `0o640`.
    pub async fn set_permission(&self, path: &str, permission: u16) -> Result<()> {
        let permission = FsPermission { perm: permission.into() };
        self.call(&SetPermissionRequest { src: self.resolve(path)?, permission }).await.map(drop)
    }

    /// Sets the owner, the group or both.
    pub async fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        if owner.or(group).is_none() {
            return Err(Error::illegal("Both owner and group are empty."));
        }
        let (username, groupname) = (owner.map(Into::into), group.map(Into::into));
        self.call(&SetOwnerRequest { src: self.resolve(path)?, username, groupname }).await.map(drop)
    }

    /// Sets the times that are given, in milliseconds since 1970.
    pub async fn set_times(&self, path: &str, modified: Option<u64>, accessed: Option<u64>) -> Result<()> {
        let [mtime, atime] = [modified, accessed].map(|time| time.unwrap_or(u64::MAX));
        self.call(&SetTimesRequest { src: self.resolve(path)?, mtime, atime }).await.map(drop)
    }

    /// Fails unless this user has `access` to `path`.
    pub async fn check_access(&self, path: &str, access: Access) -> Result<()> {
        self.call(&CheckAccessRequest { path: self.resolve(path)?, mode: access.bits().into() }).await.map(drop)
    }

    /// The ACL.
    pub async fn acl_status(&self, path: &str) -> Result<AclStatus> {
        let acl = self.call(&GetAclStatusRequest { src: self.resolve(path)? }).await?.result;
        let entries = acl.entries.iter().map(AclEntry::try_from).collect::<Result<_>>()?;
        let permission = (acl.permission.unwrap_or_default().perm & MODE_BITS) as u16;
        Ok(AclStatus { owner: acl.owner, group: acl.group, sticky: acl.sticky, permission, entries })
    }

    /// Replaces the ACL. `entries` must cover the owner, the group and others.
    pub async fn set_acl(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        self.call(&SetAclRequest { src: self.resolve(path)?, acl_spec: spec(entries) }).await.map(drop)
    }

    /// Adds entries to the ACL, replacing those for the same users and groups.
    pub async fn modify_acl_entries(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        self.call(&ModifyAclEntriesRequest { src: self.resolve(path)?, acl_spec: spec(entries) }).await.map(drop)
    }

    /// Removes the entries for these users and groups from the ACL.
    pub async fn remove_acl_entries(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        self.call(&RemoveAclEntriesRequest { src: self.resolve(path)?, acl_spec: spec(entries) }).await.map(drop)
    }

    /// Removes the entries that a directory hands to new children.
    pub async fn remove_default_acl(&self, path: &str) -> Result<()> {
        self.call(&RemoveDefaultAclRequest { src: self.resolve(path)? }).await.map(drop)
    }

    /// Removes all of the ACL but the mode.
    pub async fn remove_acl(&self, path: &str) -> Result<()> {
        self.call(&RemoveAclRequest { src: self.resolve(path)? }).await.map(drop)
    }

    /// Sets an extended attribute, such as `user.origin`.
    pub async fn set_xattr(&self, path: &str, name: &str, value: &[u8], mode: XAttrMode) -> Result<()> {
        let xattr = Some(xattr(name, Some(value))?);
        self.call(&SetXAttrRequest { src: self.resolve(path)?, xattr, flag: Some(mode as u32) }).await.map(drop)
    }

    /// The value of an extended attribute, which must exist.
    pub async fn xattr(&self, path: &str, name: &str) -> Result<Vec<u8>> {
        let found = self.xattrs(path, &[name]).await?.pop();
        Ok(found.ok_or_else(|| Error::io(format!("{path} has no attribute {name}")))?.1)
    }

    /// The named extended attributes with their values; with no names, all that this user may see.
    pub async fn xattrs(&self, path: &str, names: &[&str]) -> Result<Vec<(String, Vec<u8>)>> {
        let xattrs = names.iter().map(|name| xattr(name, None)).collect::<Result<_>>()?;
        let found = self.call(&GetXAttrsRequest { src: self.resolve(path)?, xattrs }).await?.xattrs;
        found.into_iter().map(|xattr| Ok((name_of(&xattr)?, xattr.value.unwrap_or_default()))).collect()
    }

    /// The names of the extended attributes that this user may see.
    pub async fn list_xattrs(&self, path: &str) -> Result<Vec<String>> {
        self.call(&ListXAttrsRequest { src: self.resolve(path)? }).await?.xattrs.iter().map(name_of).collect()
    }

    /// Removes an extended attribute, which must exist.
    pub async fn remove_xattr(&self, path: &str, name: &str) -> Result<()> {
        self.call(&RemoveXAttrRequest { src: self.resolve(path)?, xattr: Some(xattr(name, None)?) }).await.map(drop)
    }
}
