//! Streaming jobs whose attempts say when they have started, and then wait for the test to let them go on.

use std::fs;
use std::path::PathBuf;

use dfs_mrengine::{Config, JobArgs, JobId, streaming::STREAMING};

use super::client;
use crate::harness::{Cluster, files_under, wait_for};

/// Passes its input on. An attempt such as `m_000001_0` goes on when the start of its name has been opened.
const SCRIPT: &str = r#"
attempt=${mapreduce_task_attempt_id#attempt_*_*_}
echo "reporter:counter:Gate,Entered,1" >&2
echo "reporter:status:at the gate" >&2
echo "$attempt is waiting" >&2
echo "$PWD" >"$GATE/$attempt" && mv "$GATE/$attempt" "$GATE/started/"
setsid sleep 600 >/dev/null 2>&1 &
while [ -d "$GATE" ]; do
    for open in "$GATE"/open/*; do
        case $attempt in "${open##*/}"*) exec cat ;; esac
    done
    sleep 0.05
done
"#;

pub struct Gate {
    dir: PathBuf,
    name: String,
    maps: usize,
}

impl Gate {
    /// Stores one line for each of `maps` in `/NAME-in`. The job's output is `/NAME`.
    pub fn new(cluster: &Cluster, name: &str, maps: usize) -> Self {
        let (dir, jobs) = (cluster.local().join(name), client(cluster));
        ["started", "open"].iter().for_each(|part| fs::create_dir_all(dir.join(part)).unwrap());
        fs::write(dir.join("gate.sh"), SCRIPT).unwrap();
        for map in 0..maps {
            jobs.filesystem().write(&format!("/{name}-in/{map}"), format!("{map}\tline\n").as_bytes()).unwrap();
        }
        Self { dir, name: name.to_owned(), maps }
    }

    /// What the job's one reducer writes.
    pub fn expected(&self) -> String {
        (0..self.maps).map(|map| format!("{map}\tline\n")).collect()
    }

    /// The flags of `dfs job stream`.
    pub fn flags(&self) -> Vec<String> {
        let (name, dir) = (&self.name, self.dir.display());
        let script = format!("'sh {dir}/gate.sh'");
        let flags = format!("-input /{name}-in -output /{name} -mapper {script} -reducer {script} -cmdenv GATE={dir}");
        shlex::split(&flags).unwrap()
    }

    /// Submits the job. Stragglers are left alone unless `settings` say otherwise.
    pub fn submit(&self, cluster: &Cluster, settings: &[(&str, &str)]) -> JobId {
        let mut config = Config::default().with("mapreduce.map.speculative", false);
        config.extend(settings.iter().copied());
        let args: JobArgs = (STREAMING.arguments)(self.flags(), config).unwrap();
        client(cluster).submit_builtin(STREAMING.name, &args).unwrap().id
    }

    /// Lets the attempts go on whose names start so.
    pub fn open(&self, prefix: &str) {
        fs::write(self.dir.join("open").join(prefix), "").unwrap();
    }

    pub fn open_all(&self) {
        ["m", "r"].iter().for_each(|kind| self.open(kind));
    }

    pub fn started(&self) -> usize {
        files_under(&self.dir.join("started")).len()
    }

    /// Waits until the attempt has started, and gives the number of the datanode that it runs beside.
    #[track_caller]
    pub fn worker_of(&self, cluster: &Cluster, attempt: &str) -> usize {
        let dir = PathBuf::from(wait_for(attempt, || fs::read_to_string(self.dir.join("started").join(attempt)).ok()));
        cluster.datanodes.iter().position(|node| dir.starts_with(&node.dir)).unwrap()
    }
}
