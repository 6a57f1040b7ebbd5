//! The environment variables that a script gets, under Hadoop's names.

use crate::{Storage, Task, TaskKind};

/// The prefix of the settings that `-cmdenv` makes.
pub(super) const CMDENV: &str = "stream.env.";
/// The kernel refuses to start a program with a very long variable.
const MAX_VALUE_BYTES: usize = 20_000;

/// Every setting and the task's own facts, with `_` for all but letters and digits, and then those of `-cmdenv`.
pub(super) fn of(task: &Task) -> Vec<(String, String)> {
    let (spec, attempt) = (task.spec(), task.spec().attempt);
    let (job, is_map) = (spec.job_id.trim_start_matches("job_"), attempt.kind == TaskKind::Map);
    let mut settings = task.config().clone();
    settings.set("mapreduce.job.id", &spec.job_id);
    settings.set("mapreduce.job.maps", spec.maps);
    settings.set("mapreduce.job.reduces", spec.reducers);
    settings.set("mapreduce.task.id", format!("task_{job}_{}_{:06}", attempt.kind.letter(), attempt.task));
    settings.set("mapreduce.task.attempt.id", format!("attempt_{job}_{attempt}"));
    settings.set("mapreduce.task.ismap", is_map);
    settings.set("mapreduce.task.partition", attempt.task);
    settings.set("mapreduce.output.fileoutputformat.outputdir", url(task, &task.args().output));
    if let Some(piece) = spec.split.pieces.first() {
        for prefix in ["mapreduce.map.input", "map.input"] {
            settings.set(format!("{prefix}.file"), url(task, &piece.path));
            settings.set(format!("{prefix}.start"), piece.start);
            settings.set(format!("{prefix}.length"), piece.len);
        }
    }
    let fitting = settings.iter().filter(|(_, value)| value.len() <= MAX_VALUE_BYTES && !value.contains('\0'));
    let plain = fitting.filter(|(key, _)| !key.is_empty() && !key.starts_with(CMDENV));
    let plain = plain.map(|(key, value)| (key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), value));
    let given = settings.iter().filter_map(|(key, value)| Some((key.strip_prefix(CMDENV)?.to_owned(), value)));
    plain.chain(given).map(|(name, value)| (name, value.to_owned())).collect()
}

fn url(task: &Task, path: &str) -> String {
    match task.storage() {
        Storage::Local => format!("file:{path}"),
        Storage::Cluster(fs) => format!("{}{path}", fs.url()),
    }
}
