//! Guesses what a mistyped word was meant to be.

use anyhow::{Result, bail};

/// The nearest of `known`, if a slip or two would explain `typed`.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (typed, slips) = (typed.to_lowercase(), if typed.len() > 4 { 2 } else { 1 });
    let likely = known.into_iter().filter(|word| word.len().abs_diff(typed.len()) <= slips);
    let distances = likely.map(|word| (strsim::osa_distance(&typed, &word.to_lowercase()), word));
    distances.min().filter(|(distance, _)| *distance <= slips).map(|(_, word)| word)
}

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
