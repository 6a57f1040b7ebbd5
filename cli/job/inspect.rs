//! `dfs job list`, `status`, `logs` and `kill`.

use anyhow::{Result, bail, ensure};
use dfs_client::Credentials;
use dfs_mrengine::submit::printable;
use dfs_mrengine::{AttemptLog, JobClient, JobState, JobStatus, TaskCounts};
use dfs_protocol::{Config, now_ms};
use jiff::tz::TimeZone;

use crate::output;

pub fn run(command: &str, args: &[String], config: &Config) -> Result<()> {
    let jobs = JobClient::new(config, Credentials::from_env())?;
    let json = args.iter().any(|word| word == "--json");
    let operands: Vec<_> = args.iter().filter(|word| *word != "--json").collect();
    let text = match (command, &operands[..]) {
        ("list", []) if json => serde_json::to_string_pretty(&jobs.list()?)? + "\n",
        ("list", []) => table(&jobs.list()?),
        ("status", [id]) if json => serde_json::to_string_pretty(&jobs.status(id.parse()?)?)? + "\n",
        ("status", [id]) => describe(&jobs.status(id.parse()?)?),
        ("logs", [id]) if json => serde_json::to_string_pretty(&jobs.logs(id.parse()?)?)? + "\n",
        ("logs", [id]) => jobs.logs(id.parse()?)?.iter().map(log).collect(),
        ("kill", [id]) => {
            let state = jobs.kill(id.parse()?)?.state;
            ensure!(state == JobState::Killed, "{id} was not killed: its state is {state}");
            format!("Killed job {id}\n")
        }
        ("list", _) => bail!("usage: dfs job list [--json]"),
        _ => bail!("usage: dfs job {command} ID"),
    };
    output::print(if json { text } else { printable(&text) })
}

fn table(jobs: &[JobStatus]) -> String {
    let row = |[id, state, done, user, submitted, time, name]: [&str; 7]| {
        format!("{id:22}  {state:9}  {done:>4}  {user:10}  {submitted:19}  {time:>8}  {}\n", name.replace('\n', " "))
    };
    let rows = jobs.iter().map(|job| {
        let (id, state, done) = (job.id.to_string(), job.state.to_string(), percent(job.progress));
        row([&id, &state, &done, &job.user, &submitted(job), &elapsed(job), &job.name])
    });
    row(["ID", "STATE", "DONE", "USER", "SUBMITTED", "TIME", "NAME"]) + &rows.collect::<String>()
}

fn describe(job: &JobStatus) -> String {
    let tasks = |TaskCounts { total, running, done, progress }: TaskCounts| {
        format!("{done} of {total} done, {running} running ({})", percent(progress))
    };
    let facts = [
        ("Job", job.id.to_string()),
        ("Name", job.name.clone()),
        ("User", job.user.clone()),
        ("State", job.state.to_string()),
        ("Submitted", submitted(job)),
        ("Time", elapsed(job)),
        ("Maps", tasks(job.maps)),
        ("Reducers", tasks(job.reducers)),
        ("Output", job.output.clone()),
    ];
    let warnings = job.warnings.iter().map(|warning| ("Warning", warning.clone()));
    let lines = facts.into_iter().chain(warnings).chain(job.error.clone().map(|error| ("Error", error)));
    lines.map(|(label, text)| format!("{label:10} {text}\n")).collect::<String>() + &format!("{}\n", job.counters)
}

fn log(AttemptLog { attempt, worker, status, error, stderr }: &AttemptLog) -> String {
    let parts = [("status: ", status.as_str()), ("", stderr), ("failed: ", error.as_deref().unwrap_or_default())];
    let said = parts.iter().filter(|(_, text)| !text.is_empty());
    format!("==> {attempt} on {worker} <==\n")
        + &said.map(|(label, text)| format!("{label}{}\n", text.trim_end_matches('\n'))).collect::<String>()
}

fn percent(share: f32) -> String {
    format!("{}%", (100.0 * share) as u32)
}

fn submitted(job: &JobStatus) -> String {
    output::time(job.submitted, &TimeZone::system(), "%F %T")
}

fn elapsed(job: &JobStatus) -> String {
    format!("{:.1} s", job.finished.unwrap_or_else(now_ms).saturating_sub(job.submitted) as f64 / 1000.0)
}
