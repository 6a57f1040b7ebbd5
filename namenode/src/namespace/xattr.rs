//! Extended attributes.

use dfs_protocol::acl::Access;
use dfs_protocol::xattr::{XAttrName, XAttrNamespace};
use dfs_protocol::{Caller, Error, ErrorKind, Result};

use super::command::{ChangeXAttr, XAttr};
use super::edit::Edit;
use super::limits::{XATTR_BYTES, XATTRS_PER_INODE};
use super::path::{Intent, Resolved};
use super::permission::{Who, denied};
use super::{Namespace, Reply};

impl Namespace {
    /// The attributes called `names`, or all that the caller may see if there are no names.
    pub fn xattrs(&self, caller: &Caller, path: &str, names: &[XAttrName]) -> Result<Vec<(XAttrName, &[u8])>> {
        let (who, raw) = (Who::from(caller), is_raw(path));
        names.iter().try_for_each(|name| check_namespace(who, name, raw))?;
        let found = self.resolve(who, path, Intent::Read)?;
        let slot = found.target().ok_or_else(|| missing(&found))?;
        self.check(who, slot, Access::READ)?;

        let mut visible = Vec::new();
        for xattr in self.xattrs.get(&self.tree[slot].id).into_iter().flatten() {
            let name = xattr.name()?;
            visible.extend(may_use(who, name.namespace, raw).then_some((name, &xattr.value[..])));
        }
        if names.is_empty() {
            return Ok(visible);
        }
        let named = names.iter().map(|wanted| visible.iter().find(|(name, _)| name == wanted).cloned());
        let absent = || Error::new(ErrorKind::XAttrNotFound, "At least one of the attributes provided was not found.");
        named.collect::<Option<_>>().ok_or_else(absent)
    }
}

impl Edit<'_> {
    pub(super) fn change_xattr(&mut self, op: &ChangeXAttr) -> Result<Reply> {
        let (who, name, setting) = (self.who, op.xattr.name()?, op.create || op.replace);
        let size = name.name.len() + op.xattr.value.len();
        if size > XATTR_BYTES {
            return Err(Error::illegal(format!(
                "The XAttr is too big. The maximum combined size of the name and value is {XATTR_BYTES}, \
                 but the total size is {size}"
            )));
        }
        check_namespace(who, &name, is_raw(&op.path))?;
        let found = self.ns.resolve(who, &op.path, Intent::Write)?;
        let slot = found.target().ok_or_else(|| missing(&found))?;
        let inode = &self.ns.tree[slot];
        if inode.is_directory() && inode.attributes.is_sticky() {
            self.ns.owned(who, &found)?;
        } else {
            self.ns.check(who, slot, Access::WRITE)?;
        }

        let id = inode.id;
        let present = self.ns.xattrs.get(&id).map_or(&[][..], Vec::as_slice);
        let name = name.name;
        let refusal = match (present.iter().any(|xattr| xattr.has_name_of(&op.xattr)), setting) {
            (false, false) => Some("No matching attributes found for remove operation".to_owned()),
            (true, true) if !op.replace => {
                Some(format!("XAttr: {name} already exists. The REPLACE flag must be specified."))
            }
            (false, true) if !op.create => {
                Some(format!("XAttr: {name} does not exist. The CREATE flag must be specified."))
            }
            (false, true) if present.len() >= XATTRS_PER_INODE => {
                Some(format!("Cannot add additional XAttr to inode, would exceed limit of {XATTRS_PER_INODE}"))
            }
            _ => None,
        };
        refusal.map_or(Ok(()), |message| Err(Error::io(message)))?;

        self.touch_extras(slot);
        let mut xattrs: Vec<XAttr> = self.ns.xattrs.remove(&id).unwrap_or_default();
        xattrs.retain(|xattr| !xattr.has_name_of(&op.xattr));
        if setting {
            // HDFS lists the latest first.
            xattrs.insert(0, op.xattr.clone());
        }
        self.ns.xattrs.extend((!xattrs.is_empty()).then_some((id, xattrs)));
        self.touch_extras(slot);
        Ok(Reply::Done)
    }
}

fn is_raw(path: &str) -> bool {
    path.strip_prefix("/.reserved/raw").is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn may_use(who: Who, namespace: XAttrNamespace, raw: bool) -> bool {
    match namespace {
        XAttrNamespace::User => true,
        XAttrNamespace::Trusted => who.superuser,
        XAttrNamespace::Raw => raw,
        XAttrNamespace::Security | XAttrNamespace::System => false,
    }
}

fn check_namespace(who: Who, name: &XAttrName, raw: bool) -> Result<()> {
    if may_use(who, name.namespace, raw) {
        Ok(())
    } else if name.namespace == XAttrNamespace::Security && name.name == "hdfs.unreadable.by.superuser" {
        Err(Error::new(ErrorKind::Unsupported, format!("dfs does not support {name}")))
    } else {
        Err(denied(format!("User doesn't have permission for xattr: {name}")))
    }
}

fn missing(found: &Resolved) -> Error {
    found.not_found("cannot find")
}
