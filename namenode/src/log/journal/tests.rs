//! The journal against a model, under power cuts and damage.

use super::*;
use crate::store::disk::simulated::SimulatedDir;

const SMALL: Sizes = Sizes { segment: 4096, growth: 2048, cache: 600 };

fn open(dir: &SimulatedDir) -> io::Result<Journal> {
    Journal::open(Arc::new(dir.clone()), SMALL)
}

fn write(journal: &Journal, records: Vec<Record>) {
    let (done, synced) = std::sync::mpsc::channel();
    journal.append(records, Box::new(move |result| done.send(result).unwrap())).unwrap();
    synced.recv().unwrap().unwrap();
}

fn entry(index: u64, term: u64, len: usize) -> Record {
    Record::Entry(Entry { id: EntryId { index, term }, payload: vec![index as u8 | 1; len].into() })
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    vote: Option<Vote>,
    purged: Option<EntryId>,
    entries: Vec<Entry>,
}

impl Model {
    fn of(journal: &Journal) -> Self {
        let (mut entries, mut wanted) = (Vec::new(), journal.indexes());
        while !wanted.is_empty() {
            entries.extend(journal.find(wanted.clone()).load().unwrap());
            wanted.start = entries.last().unwrap().id.index + 1;
        }
        Self { vote: journal.vote(), purged: journal.purged(), entries }
    }

    fn apply(&mut self, record: &Record) {
        match record {
            Record::Entry(entry) => self.entries.push(entry.clone()),
            Record::Vote(vote) => self.vote = Some(*vote),
            Record::Truncate(from) => self.entries.retain(|entry| entry.id.index < *from),
            Record::Purge(id) => {
                self.entries.retain(|entry| entry.id.index > id.index);
                self.purged = Some(*id);
            }
            Record::Mark | Record::End => {}
        }
    }

    fn random_group(&self, term: u64, rng: &mut fastrand::Rng) -> Vec<Record> {
        let next = self.entries.last().map(|entry| entry.id).or(self.purged).map_or(0, |id| id.index + 1);
        match (rng.u8(..10), rng.choice(&self.entries)) {
            (0, _) => vec![Record::Vote(Vote { term, member: 7, committed: rng.bool() })],
            (1, Some(entry)) => vec![Record::Truncate(entry.id.index)],
            (2, Some(entry)) => vec![Record::Purge(entry.id)],
            _ => (next..next + rng.u64(1..6)).map(|index| entry(index, term, rng.usize(..700))).collect(),
        }
    }
}

/// Each life starts on a disk that the last one left behind, so that cuts during recovery count too.
#[test]
fn power_cut_at_any_point_keeps_all_that_was_acknowledged() {
    for seed in 0..4 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut dir, mut model) = (SimulatedDir::default(), Model::default());
        for life in 0..4 {
            let cuts = Arc::new(Mutex::new(Vec::new()));
            // What may be found: the acknowledged state, then each step through the group under way.
            let allowed = Arc::new(Mutex::new(vec![model.clone()]));
            let (sink, source, mut cut_rng) = (cuts.clone(), allowed.clone(), rng.fork());
            dir.watch(move |disk| sink.lock().push((disk.cut_power(&mut cut_rng), source.lock().clone())));
            let journal = open(&dir).unwrap();
            for term in 0..30 {
                let group = model.random_group(life * 100 + term, &mut rng);
                for record in &group {
                    model.apply(record);
                    allowed.lock().push(model.clone());
                }
                write(&journal, group);
                *allowed.lock() = vec![model.clone()];
                assert_eq!(Model::of(&journal), model, "seed {seed}");
            }
            drop(journal);
            let mut cuts = std::mem::take(&mut *cuts.lock());
            rng.shuffle(&mut cuts);
            for (disk, allowed) in cuts {
                dir = disk.cut_power(&mut rng);
                model = Model::of(&open(&disk).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
                assert!(allowed.contains(&model), "seed {seed}: a state that was never acknowledged or proposed");
            }
        }
    }
}

fn filled(groups: u64) -> (SimulatedDir, Model) {
    let dir = SimulatedDir::default();
    let journal = open(&dir).unwrap();
    (0..groups).for_each(|n| write(&journal, vec![entry(2 * n, 1, 90), entry(2 * n + 1, 1, 30)]));
    (dir, Model::of(&journal))
}

#[test]
fn a_flipped_bit_is_reported_or_harmless() {
    let (dir, model) = filled(40);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut reported = 0;
    assert!(dir.list().unwrap().len() > 1);
    for name in dir.list().unwrap() {
        for offset in (0..dir.open(&name).unwrap().size().unwrap() as usize).step_by(7) {
            let copy = dir.cut_power(&mut rng);
            copy.flip_bit(&name, offset);
            match open(&copy) {
                Ok(journal) => assert_eq!(Model::of(&journal), model, "{name} at {offset}"),
                Err(error) => reported += usize::from(error.to_string().contains(&format!("{name}: it is damaged"))),
            }
        }
    }
    assert!(reported > 40 * 120 / 7);
}

#[test]
fn a_missing_later_segment_is_reported() {
    let (dir, _) = filled(80);
    for name in &dir.list().unwrap()[1..] {
        let copy = dir.cut_power(&mut fastrand::Rng::with_seed(1));
        copy.remove(name).unwrap();
        let error = open(&copy).err().expect("an error").to_string();
        assert!(error.contains(&format!("{name}, is missing")), "{error}");
    }
}

#[test]
fn purged_segments_are_removed() {
    let (dir, model) = filled(80);
    let before = dir.list().unwrap().len();
    write(&open(&dir).unwrap(), vec![Record::Purge(model.entries[158].id)]);
    assert!(before > 2 && dir.list().unwrap().len() <= 2);
    assert_eq!(Model::of(&open(&dir).unwrap()).entries, model.entries[159..]);
}

#[test]
fn appends_during_a_sync_share_the_next() {
    let dir = SimulatedDir::default();
    let journal = Journal::open(Arc::new(dir.clone()), Sizes::default()).unwrap();
    let (release, held) = std::sync::mpsc::channel::<()>();
    let (entered, busy) = std::sync::mpsc::channel();
    let hold_writer = move |_| {
        entered.send(()).unwrap();
        held.recv().unwrap_err();
    };
    journal.append(vec![entry(0, 1, 9)], Box::new(hold_writer)).unwrap();
    busy.recv().unwrap();
    let before = dir.file_syncs();
    let (done, synced) = std::sync::mpsc::channel();
    for index in 1..=100 {
        let done = done.clone();
        journal.append(vec![entry(index, 1, 9)], Box::new(move |result| done.send(result).unwrap())).unwrap();
    }
    drop((release, done));
    assert_eq!(synced.iter().filter(Result::is_ok).count(), 100);
    assert_eq!(dir.file_syncs() - before, 1);
}
