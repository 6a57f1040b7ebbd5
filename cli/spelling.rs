//! Suggests the command that a mistyped one was meant to be.

use anyhow::{Result, bail};
use dfs_protocol::spelling::closest;

/// Refuses a command that `tree` lacks if it has a similar one. Other mistakes are left to the commands' own parsers.
pub fn check_command(mut tree: &clap::Command, args: &[String]) -> Result<()> {
    let mut typed = "dfs".to_owned();
    for word in args.iter().take_while(|word| !word.starts_with("--") && !["-h", "-V"].contains(&word.as_str())) {
        let name = word.trim_start_matches('-');
        let Some(found) = tree.find_subcommand(name) else {
            match closest(name, tree.get_subcommands().map(clap::Command::get_name)) {
                Some(meant) => bail!("`{typed} {word}` is not a command; did you mean `{typed} {meant}`?"),
                None => break,
            }
        };
        (tree, typed) = (found, format!("{typed} {name}"));
    }
    Ok(())
}
