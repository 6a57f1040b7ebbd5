//! Gives each command's help its line of `examples.txt`.

/// The end of the help of `command`, such as `dfs admin report`: the first example that starts with those words.
pub fn of(command: &str) -> String {
    let starts = |line: &&str| line.strip_prefix(command).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let example = include_str!("examples.txt").lines().find(starts);
    example.map(|line| format!("Example:\n  {line}\n")).unwrap_or_default()
}

/// `tree` with an example under each of its subcommands.
fn attach(tree: clap::Command) -> clap::Command {
    fn below(command: clap::Command, path: &str) -> clap::Command {
        command.mut_subcommands(|child| {
            let path = format!("{path} {}", child.get_name());
            let example = of(&path);
            below(if example.is_empty() { child } else { child.after_help(example) }, &path)
        })
    }
    below(tree, "dfs")
}

/// Reads the words after `dfs`, or prints help and exits.
pub fn parse<T: clap::Parser>(args: impl IntoIterator<Item = String>) -> T {
    let matches = attach(T::command()).get_matches_from(["dfs".to_owned()].into_iter().chain(args));
    T::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}
