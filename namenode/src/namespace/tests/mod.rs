//! The namespace's tests. All of them speak the language of `script.rs`, so a random failure prints as a script.

mod bounds;
mod model;
mod random;
mod rig;
mod script;
mod show;

use std::fs;
use std::path::Path;

use self::rig::Rig;

/// In a script, a line that begins with `> ` is a command, the indented lines after it are its output, and the rest
/// is comment. `UPDATE_SCRIPTS=1` writes the outputs anew.
fn check_script(name: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/namespace/tests/scripts/{name}.txt"));
    let expected = fs::read_to_string(&file).unwrap();
    let (mut rig, mut actual) = (Rig::checked(), Vec::new());
    for line in expected.lines().filter(|line| !line.starts_with("    ")) {
        actual.push(line.to_owned());
        if let Some(command) = line.strip_prefix("> ") {
            actual.extend(rig.run(command).lines().map(|output| format!("    {output}")));
        }
    }
    if std::env::var_os("UPDATE_SCRIPTS").is_some() {
        return fs::write(file, actual.join("\n") + "\n").unwrap();
    }
    for (number, (expected, actual)) in expected.lines().zip(&actual).enumerate() {
        assert_eq!(expected, actual, "{}:{}", file.display(), number + 1);
    }
    assert_eq!(expected.lines().count(), actual.len(), "{} ends differently", file.display());
}

macro_rules! scripts {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            check_script(stringify!($name));
        })*
    };
}

scripts!(acls, append_truncate_concat, leases, paths, permissions, renames, retries, tree, writing, xattrs);
