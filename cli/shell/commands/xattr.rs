//! `getfattr` and `setfattr`.

use dfs_client::XAttrMode;
use dfs_protocol::xattr::{Encoding, decode_value};

use crate::shell::failure::{Outcome, misuse};
use crate::shell::flags::Flags;
use crate::shell::session::Shell;

const FEATURE: &str = "extended attributes";

fn one_path<'a>(flags: &'a Flags) -> Outcome<&'a [&'a str]> {
    match flags.operands.len() {
        0 => Err(misuse("<path> is missing.")),
        1 => Ok(&flags.operands),
        _ => Err(misuse("Too many arguments.")),
    }
}

pub fn getfattr(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse_anywhere(args, "-R -d -n= -e=")?;
    let encoding = flags.value("-e").unwrap_or("text").parse::<Encoding>().map_err(|error| misuse(error.message()))?;
    if !flags.has("-d") && !flags.has("-n") {
        return Err(misuse("Must specify '-n name' or '-d' option."));
    }
    shell.walk(one_path(&flags)?, flags.has("-R"), |entry| {
        let (fs, path) = (entry.place.cluster(FEATURE)?, &entry.place.path);
        shell.print(format_args!("# file: {}", entry.place))?;
        let mut attributes = match flags.value("-n") {
            Some(name) if !flags.has("-d") => vec![(name.to_owned(), fs.xattr(path, name)?)],
            _ => fs.xattrs(path, &[])?,
        };
        attributes.sort();
        attributes.iter().try_for_each(|(name, value)| match value.is_empty() {
            true => shell.print(name),
            false => shell.write(&[name.as_bytes(), b"=", &encoding.encode(value), b"\n"].concat()),
        })
    })
}

pub fn setfattr(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse_anywhere(args, "-n= -v= -x=")?;
    let value = decode_value(flags.value("-v").unwrap_or_default())?;
    let name = match (flags.value("-n"), flags.value("-x")) {
        (Some(_), Some(_)) => return Err(misuse("Can not specify both '-n name' and '-x name' option.")),
        (None, None) => return Err(misuse("Must specify '-n name' or '-x name' option.")),
        (Some(name), None) | (None, Some(name)) => name,
    };
    shell.each(one_path(&flags)?, |entry| {
        let (fs, path) = (entry.place.cluster(FEATURE)?, &entry.place.path);
        Ok(if flags.has("-x") {
            fs.remove_xattr(path, name)
        } else {
            fs.set_xattr(path, name, &value, XAttrMode::Either)
        }?)
    })
}
