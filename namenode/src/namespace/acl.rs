//! Changing ACLs, and handing a directory's default ACL down to what is made in it.

use std::collections::BTreeMap;

use dfs_protocol::acl::{Access, AclEntry, AclKind, AclScope};
use dfs_protocol::{Error, ErrorKind, Result};

use super::Reply;
use super::attributes::{Attributes, STICKY};
use super::command::{AclChange, ChangeAcl};
use super::edit::Edit;
use super::limits::{ACL_ENTRIES, check_principal};
use super::path::Intent;

const SCOPES: [AclScope; 2] = [AclScope::Access, AclScope::Default];
/// The entries that every ACL has, and that a mode can express.
const BASE: [AclKind; 3] = [AclKind::User, AclKind::Group, AclKind::Other];

/// One scope of an ACL in full: the entries that the mode stands for are here too.
#[derive(Clone, Default)]
struct Acl(BTreeMap<(AclKind, Option<String>), Access>);

impl Acl {
    fn of<'a>(scope: AclScope, entries: impl IntoIterator<Item = &'a AclEntry>) -> Self {
        let entries = entries.into_iter().filter(|entry| entry.scope == scope);
        Self(entries.map(|entry| ((entry.kind, entry.name.clone()), entry.access)).collect())
    }

    fn access_of(attributes: &Attributes) -> Self {
        let mut acl = Self::of(AclScope::Access, &attributes.acl);
        let middle = if acl.0.is_empty() { AclKind::Group } else { AclKind::Mask };
        for (kind, shift) in [(AclKind::User, 6), (middle, 3), (AclKind::Other, 0)] {
            acl.0.insert((kind, None), Access::from_bits(attributes.mode >> shift));
        }
        acl
    }

    fn get(&self, kind: AclKind) -> Option<Access> {
        self.0.get(&(kind, None)).copied()
    }

    /// The entries that a mode's digits stand for, with the shift of each.
    fn digits(&self) -> [(AclKind, u16); 3] {
        let middle = if self.get(AclKind::Mask).is_some() { AclKind::Mask } else { AclKind::Group };
        [(AclKind::User, 6), (middle, 3), (AclKind::Other, 0)]
    }

    /// Makes this the access ACL of `attributes`, and `default` its default ACL.
    fn store(mut self, default: Self, attributes: &mut Attributes) {
        attributes.mode &= STICKY;
        for (kind, shift) in self.digits() {
            attributes.mode |= u16::from(self.0.remove(&(kind, None)).unwrap_or_default().bits()) << shift;
        }
        attributes.acl = self.entries(AclScope::Access).chain(default.entries(AclScope::Default)).collect();
    }

    fn entries(self, scope: AclScope) -> impl Iterator<Item = AclEntry> {
        self.0.into_iter().map(move |((kind, name), access)| AclEntry { scope, kind, name, access })
    }

    /// Applies `spec`, and returns what that did to the mask.
    fn change(&mut self, change: AclChange, spec: Self) -> Mask {
        let size = self.0.len();
        let (had_mask, names_mask) = (self.get(AclKind::Mask).is_some(), spec.get(AclKind::Mask).is_some());
        match change {
            _ if spec.0.is_empty() => return Mask::Keep,
            AclChange::Set => *self = spec,
            AclChange::Modify => self.0.extend(spec.0),
            AclChange::RemoveEntries | AclChange::RemoveDefault => {
                self.0.retain(|key, _| !spec.0.contains_key(key));
                return match self.0.len() < size {
                    true if had_mask && names_mask => Mask::Removed,
                    true => Mask::Recompute,
                    false => Mask::Keep,
                };
            }
        }
        if names_mask { Mask::Keep } else { Mask::Recompute }
    }

    /// An ACL with named entries needs a mask. Unless one is given, it allows all that the entries under it do.
    fn settle_mask(&mut self, mask: Mask) -> Result<()> {
        let needed = self.0.keys().any(|(_, name)| name.is_some());
        match mask {
            Mask::Removed if needed => return Err(invalid("mask is required and cannot be deleted.")),
            Mask::Recompute if needed || self.get(AclKind::Mask).is_some() => {
                let masked = self.0.iter().filter(|((kind, name), _)| *kind == AclKind::Group || name.is_some());
                let union = masked.fold(Access::NONE, |union, (_, &access)| union | access);
                self.0.insert((AclKind::Mask, None), union);
            }
            _ => {}
        }
        Ok(())
    }

    fn is_complete(&self) -> bool {
        BASE.iter().all(|&kind| self.get(kind).is_some())
    }
}

#[derive(Clone, Copy)]
enum Mask {
    Keep,
    Recompute,
    Removed,
}

impl Edit<'_> {
    pub(super) fn change_acl(&mut self, op: &ChangeAcl) -> Result<Reply> {
        let found = self.ns.resolve(self.who, &op.path, Intent::Write)?;
        let slot = self.ns.owned(self.who, &found)?;
        let spec = op.entries.iter().map(AclEntry::try_from).collect::<Result<Vec<_>>>()?;
        spec.iter()
            .filter_map(|entry| entry.name.as_deref())
            .try_for_each(|name| check_principal("ACL entry", name))?;

        let inode = &self.ns.tree[slot];
        let with_path = |error: Error| Error::new(error.kind(), format!("{error} Path: {}", found.path));
        let (access, default) = transform(&inode.attributes, op.change(), &spec).map_err(with_path)?;
        if !default.0.is_empty() && !inode.is_directory() {
            return Err(with_path(with_path(invalid("only directories may have a default ACL."))));
        }
        self.touch_extras(slot);
        self.change_attributes(slot, |attributes| access.store(default, attributes));
        self.touch_extras(slot);
        Ok(Reply::Done)
    }
}

/// The access ACL and the default ACL that a change leaves.
fn transform(attributes: &Attributes, change: AclChange, spec: &[AclEntry]) -> Result<(Acl, Acl)> {
    let (mut access, mut default) = (Acl::access_of(attributes), Acl::of(AclScope::Default, &attributes.acl));
    if change == AclChange::RemoveDefault {
        return Ok((access, Acl::default()));
    } else if change == AclChange::Set && spec.is_empty() {
        access.0.retain(|(kind, name), _| name.is_none() && *kind != AclKind::Mask);
        return Ok((access, Acl::default()));
    }
    for scope in SCOPES {
        check_size(scope, spec.iter().filter(|entry| entry.scope == scope).count())?;
    }
    let [access_spec, default_spec] = SCOPES.map(|scope| Acl::of(scope, spec));
    let has_duplicates = access_spec.0.len() + default_spec.0.len() < spec.len();
    let masks = [access.change(change, access_spec), default.change(change, default_spec)];

    if default.0.keys().all(|key| *key == (AclKind::Mask, None)) {
        default.0.clear();
    } else {
        for (kind, rights) in BASE.iter().filter_map(|&kind| Some((kind, access.get(kind)?))) {
            default.0.entry((kind, None)).or_insert(rights);
        }
    }
    access.settle_mask(masks[0])?;
    default.settle_mask(masks[1])?;

    if change != AclChange::RemoveEntries {
        let misnamed = |entry: &&AclEntry| entry.name.is_some() && matches!(entry.kind, AclKind::Mask | AclKind::Other);
        if has_duplicates {
            return Err(invalid("multiple entries with same scope, type and name."));
        } else if let Some(entry) = spec.iter().find(misnamed) {
            return Err(invalid(&format!("this entry type must not have a name: {entry}.")));
        }
    }
    check_size(AclScope::Access, access.0.len())?;
    check_size(AclScope::Default, default.0.len())?;
    if !access.is_complete() {
        return Err(invalid("the user, group and other entries are required."));
    }
    Ok((access, default))
}

/// Gives a new inode the default ACL of its `parent`, if that has one. The mode that its creator asked for limits
/// the inherited rights, and the creator's umask does not.
pub fn inherit(parent: &Attributes, child: &mut Attributes, unmasked: Option<u16>, is_directory: bool) {
    let default = Acl::of(AclScope::Default, &parent.acl);
    if default.0.is_empty() {
        return;
    }
    child.mode = unmasked.unwrap_or(child.mode);
    let mut access = default.clone();
    for (kind, shift) in access.digits() {
        access.0.entry((kind, None)).and_modify(|rights| *rights = *rights & Access::from_bits(child.mode >> shift));
    }
    access.store(if is_directory { default } else { Acl::default() }, child);
}

fn check_size(scope: AclScope, entries: usize) -> Result<()> {
    if entries > ACL_ENTRIES {
        let scope = if scope == AclScope::Access { "access" } else { "default" };
        return Err(invalid(&format!("ACL has {entries} {scope} entries, which exceeds maximum of {ACL_ENTRIES}.")));
    }
    Ok(())
}

fn invalid(reason: &str) -> Error {
    Error::new(ErrorKind::Acl, format!("Invalid ACL: {reason}"))
}
