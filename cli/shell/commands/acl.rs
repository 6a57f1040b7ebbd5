//! `getfacl` and `setfacl`.

use dfs_client::{Access, AclEntry, Result};
use dfs_protocol::acl::{AclKind, AclScope};

use crate::shell::failure::{Outcome, misuse};
use crate::shell::flags::Flags;
use crate::shell::place::Entry;
use crate::shell::session::Shell;

/// The whole ACL: the namenode's entries, and the three that it keeps in the mode.
pub fn full_acl(entry: &Entry) -> Result<Vec<AclEntry>> {
    let mut acl = match entry.status.has_acl {
        true => entry.place.cluster("ACLs")?.acl_status(&entry.place.path)?.entries,
        false => Vec::new(),
    };
    let middle = if acl.iter().any(|it| it.scope == AclScope::Access) { AclKind::Mask } else { AclKind::Group };
    for (kind, shift) in [(AclKind::User, 6), (middle, 3), (AclKind::Other, 0)] {
        let access = Access::from_bits(entry.status.permission >> shift);
        acl.push(AclEntry { scope: AclScope::Access, kind, name: None, access });
    }
    acl.sort();
    Ok(acl)
}

fn one_path<'a>(operands: &'a [&'a str]) -> Outcome<&'a [&'a str]> {
    match operands {
        [] => Err(misuse("<path> is missing")),
        [_] => Ok(operands),
        _ => Err(misuse("Too many arguments")),
    }
}

pub fn getfacl(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R", ..)?;
    shell.walk(one_path(&flags.operands)?, flags.has("-R"), |entry| {
        let (status, acl) = (&entry.status, full_acl(entry)?);
        shell.print(format_args!("# file: {}\n# owner: {}\n# group: {}", entry.place, status.owner, status.group))?;
        if status.permission & 0o1000 != 0 {
            shell.print(if status.permission & 1 == 0 { "# flags: --T" } else { "# flags: --t" })?;
        }
        for line in &acl {
            let masked = line.name.is_some() || line.kind == AclKind::Group;
            match acl.iter().find(|mask| masked && mask.kind == AclKind::Mask && mask.scope == line.scope) {
                Some(mask) if !mask.access.contains(line.access) => {
                    shell.print(format_args!("{line}\t#effective:{}", line.access & mask.access))?;
                }
                _ => shell.print(line)?,
            }
        }
        shell.print("")
    })
}

pub fn setfacl(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R -b -k -m -x --set", ..)?;
    let actions: Vec<_> = ["-b", "-k", "-m", "-x", "--set"].into_iter().filter(|flag| flags.has(flag)).collect();
    let (spec, paths) = match (&actions[..], &flags.operands[..]) {
        ([_, _, ..], _) => return Err(misuse("Specified flags contains both remove and modify flags")),
        ([] | ["-b" | "-k"], paths) => (Vec::new(), paths),
        (_, []) => return Err(misuse("Missing arguments: <acl_spec> <path>")),
        (_, [_]) => return Err(misuse("Missing either <acl_spec> or <path>")),
        (_, [spec, paths @ ..]) => match AclEntry::parse_spec(spec, !flags.has("-x")) {
            Ok(spec) if spec.is_empty() => return Err(misuse("Missing <acl_spec> entry")),
            parsed => (parsed.map_err(|error| misuse(error.message()))?, paths),
        },
    };
    let paths = one_path(paths)?;
    let action = *actions.first().ok_or_else(|| misuse("Expected one of -b, -k, -m, -x or --set options"))?;
    // Files take no default entries, so a recursive change gives them only the others.
    let for_files: Vec<_> =
        spec.iter().filter(|it| it.scope == AclScope::Access || !flags.has("-R")).cloned().collect();
    shell.walk(paths, flags.has("-R"), |entry| {
        let (fs, path) = (entry.place.cluster("ACLs")?, &entry.place.path);
        let spec = if entry.status.is_dir { &spec } else { &for_files };
        Ok(match action {
            "-b" => fs.remove_acl(path),
            "-k" => fs.remove_default_acl(path),
            _ if spec.is_empty() => Ok(()),
            "-m" => fs.modify_acl_entries(path, spec),
            "-x" => fs.remove_acl_entries(path, spec),
            _ => fs.set_acl(path, spec),
        }?)
    })
}
