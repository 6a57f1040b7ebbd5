//! The files that hold a task's spills and map output. They say where the disk is when a write to it fails.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};

use crate::Task;
use crate::local_writer::LocalWriter;

pub(super) struct Scratch<'a> {
    writer: LocalWriter,
    task: &'a Task,
}

impl<'a> Scratch<'a> {
    /// A file with no name, which therefore cannot be left behind.
    pub fn unnamed(task: &'a Task) -> Result<Self> {
        let dir = &task.spec().scratch;
        let file =
            tempfile::tempfile_in(dir).with_context(|| format!("cannot create a spill file in {}", dir.display()))?;
        Ok(Self { writer: LocalWriter::scratch(file), task })
    }

    pub fn map_output(task: &'a Task) -> Result<Self> {
        let path = task.spec().map_output();
        let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { writer: LocalWriter::scratch(file), task })
    }

    pub fn finish(self) -> Result<File> {
        Ok(self.writer.finish().map_err(|error| explain(self.task, error))?)
    }
}

fn explain(task: &Task, error: io::Error) -> io::Error {
    let dir = task.spec().scratch.display();
    io::Error::new(error.kind(), format!("cannot write to {dir} (mapreduce.cluster.local.dir): {error}"))
}

impl Write for Scratch<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| explain(self.task, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
