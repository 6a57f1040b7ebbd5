//! What the cluster has acknowledged, and so must hold.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// Files by path.
#[derive(Default)]
pub struct Model(Mutex<BTreeMap<String, File>>);

/// The bytes that a `close` or an `hsync` acknowledged. They only ever grow.
pub type File = Arc<Vec<u8>>;

impl Model {
    pub fn acknowledge(&self, path: &str, bytes: &[u8]) {
        self.0.lock().unwrap().insert(path.to_owned(), Arc::new(bytes.to_vec()));
    }

    pub fn remove(&self, path: &str) {
        self.0.lock().unwrap().remove(path);
    }

    /// The files whose paths start with `prefix`.
    pub fn files(&self, prefix: &str) -> Vec<(String, File)> {
        let files = self.0.lock().unwrap();
        files
            .iter()
            .filter(|(path, _)| path.starts_with(prefix))
            .map(|(path, file)| (path.clone(), file.clone()))
            .collect()
    }
}

/// Asserts that `whole` starts with `part`.
#[track_caller]
pub fn assert_starts_with(path: &str, (whole_name, whole): (&str, &[u8]), (part_name, part): (&str, &[u8])) {
    if !whole.starts_with(part) {
        let agreed = whole.iter().zip(part).take_while(|(a, b)| a == b).count();
        panic!("{path}: {} bytes {whole_name}, {} {part_name}; the first {agreed} agree", whole.len(), part.len());
    }
}
