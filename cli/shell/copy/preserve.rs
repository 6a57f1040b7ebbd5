//! The attributes that `-p` carries over to a copy.

use dfs_client::Result;
use dfs_client::XAttrMode;

use crate::shell::commands::acl::full_acl;
use crate::shell::failure::{Outcome, misuse};
use crate::shell::place::{Entry, Place, Store};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Preserve {
    times: bool,
    owner: bool,
    pub mode: bool,
    acl: bool,
    xattrs: bool,
}

impl Preserve {
    /// Reads the letters after `-p`. None stands for `top`.
    pub fn parse(letters: &str) -> Outcome<Self> {
        let mut preserve = Self::default();
        for letter in if letters.is_empty() { "top" } else { letters }.chars() {
            match letter.to_ascii_lowercase() {
                't' => preserve.times = true,
                'o' => preserve.owner = true,
                'p' => preserve.mode = true,
                'a' => (preserve.acl, preserve.mode) = (true, true),
                'x' => preserve.xattrs = true,
                _ => return Err(misuse(format!("No attribute for {letter}"))),
            }
        }
        Ok(preserve)
    }

    /// The order matters: a mode may take away the right to write, and an owner the right to change anything.
    pub fn apply(self, source: &Entry, target: &Place) -> Result<()> {
        let status = &source.status;
        if let (true, Store::Cluster(fs)) = (self.xattrs, &source.place.store) {
            for (name, value) in fs.xattrs(&status.path, &[])? {
                target.cluster("extended attributes")?.set_xattr(&target.path, &name, &value, XAttrMode::Either)?;
            }
        }
        if self.times {
            target.set_times(Some(status.modified), Some(status.accessed))?;
        }
        if self.mode {
            target.set_mode(status.permission)?;
        }
        if self.acl && status.has_acl {
            target.cluster("ACLs")?.set_acl(&target.path, &full_acl(source)?)?;
        }
        if self.owner {
            target.set_owner(Some(&status.owner), Some(&status.group))?;
        }
        Ok(())
    }
}
