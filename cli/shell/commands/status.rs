//! `stat` and `test`.

use dfs_client::Access;
use dfs_protocol::acl::symbolic_mode;
use jiff::tz::TimeZone;

use crate::output;
use crate::shell::failure::{Outcome, misuse};
use crate::shell::flags::Flags;
use crate::shell::place::{Entry, Operand};
use crate::shell::session::Shell;

pub fn stat(shell: &Shell, args: &[String]) -> Outcome {
    let mut flags = Flags::parse(args, "-R", 1..)?;
    let pattern = if flags.operands[0].contains('%') { flags.operands.remove(0) } else { "%y" };
    let flags = flags.expect(1..)?;
    shell.walk(&flags.operands, flags.has("-R"), |entry| {
        let mut line = String::new();
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            match c {
                '%' => line.extend(chars.next().map(|letter| field(entry, letter))),
                c => line.push(c),
            }
        }
        shell.print(line)
    })
}

fn field(entry: &Entry, letter: char) -> String {
    let status = &entry.status;
    let time = |ms| output::time(ms, &TimeZone::UTC, "%Y-%m-%d %H:%M:%S");
    match letter {
        'a' => format!("{:o}", status.permission),
        'A' => symbolic_mode(status.permission),
        'b' => status.len.to_string(),
        'F' => if status.is_dir { "directory" } else { "regular file" }.to_owned(),
        'g' => status.group.clone(),
        'n' => entry.place.name().to_owned(),
        'o' => status.block_size.to_string(),
        'r' => status.replication.to_string(),
        'u' => status.owner.clone(),
        'x' => time(status.accessed),
        'X' => status.accessed.to_string(),
        'y' => time(status.modified),
        'Y' => status.modified.to_string(),
        other => other.to_string(),
    }
}

pub fn test(shell: &Shell, args: &[String]) -> Outcome {
    const TESTS: &str = "-e -d -f -s -z -w -r";
    let flags = Flags::parse(args, TESTS, 1..=1)?;
    let test = match TESTS.split(' ').filter(|test| flags.has(test)).collect::<Vec<_>>()[..] {
        [] => return Err(misuse("No test flag given")),
        [test] => test,
        _ => return Err(misuse("Only one test flag is allowed")),
    };
    shell.each_operand(&flags.operands, |operand| {
        let holds = match (operand, test) {
            (Operand::Missing(_), _) => false,
            (Operand::Found(entry), "-d") => entry.status.is_dir,
            (Operand::Found(entry), "-f") => !entry.status.is_dir,
            (Operand::Found(entry), "-s") => entry.status.len > 0,
            (Operand::Found(entry), "-z") => entry.status.len == 0,
            (Operand::Found(entry), "-w") => entry.place.allows(Access::WRITE)?,
            (Operand::Found(entry), "-r") => entry.place.allows(Access::READ)?,
            (Operand::Found(_), _) => true,
        };
        if !holds {
            shell.fail();
        }
        Ok(())
    })
}
