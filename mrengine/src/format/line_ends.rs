//! Finds the line ends in a buffer a few thousand bytes ahead, so that no line waits for the search of the one before.

use crate::short::{any_of, picked};

const WINDOW: usize = 64;
const WINDOWS_AT_ONCE: usize = 64;

/// The places of LF and CR in a buffer that does not change.
pub(super) struct LineEnds {
    /// Those in `taken..found` are yet to be passed.
    places: Vec<usize>,
    taken: usize,
    found: usize,
    searched: usize,
}

impl LineEnds {
    pub fn new() -> Self {
        Self { places: Vec::new(), taken: 0, found: 0, searched: 0 }
    }

    /// For when the buffer has changed.
    pub fn forget(&mut self) {
        (self.taken, self.found, self.searched) = (0, 0, 0);
    }

    /// The first from `from` on that no call has returned. It may miss one in the buffer's last 63 bytes.
    #[inline(always)]
    pub fn next(&mut self, buffer: &[u8], from: usize) -> Option<usize> {
        loop {
            if self.taken == self.found {
                self.search(buffer, from)?;
            }
            self.taken += 1;
            if self.places[self.taken - 1] >= from {
                return Some(self.places[self.taken - 1]);
            }
        }
    }

    #[inline(never)]
    fn search(&mut self, buffer: &[u8], from: usize) -> Option<()> {
        let (mut base, mut found) = (self.searched.max(from), 0);
        for (number, window) in buffer[base..].as_chunks::<WINDOW>().0.iter().enumerate() {
            if number >= WINDOWS_AT_ONCE && found > 0 {
                break;
            }
            if self.places.len() <= found + WINDOW {
                self.places.resize(2 * (found + WINDOW), 0);
            }
            let mut ends = picked::<4>(window, any_of(*b"\n\r"));
            loop {
                // Most windows have at most three, which are taken without a branch.
                for _ in 0..3 {
                    self.places[found] = base + ends.trailing_zeros() as usize;
                    found += usize::from(ends != 0);
                    ends &= ends.wrapping_sub(1);
                }
                if ends == 0 {
                    break;
                }
            }
            base += WINDOW;
        }
        (self.taken, self.found, self.searched) = (0, found, base);
        (found > 0).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_end_is_found_but_for_those_in_the_last_window() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let spacing = 1 << (seed % 14);
            let byte = |_| if random.u32(..spacing) == 0 { b"\n\r"[random.usize(..2)] } else { b'a' };
            let (buffer, mut ends, mut from): (Vec<u8>, _, _) = ((0..20_000).map(byte).collect(), LineEnds::new(), 0);
            while let Some(len) = memchr::memchr2(b'\n', b'\r', &buffer[from..]) {
                let found = ends.next(&buffer, from);
                assert!(found == Some(from + len) || found.is_none() && from + len + WINDOW > buffer.len(), "{seed}");
                from = buffer.len().min(from + len + random.usize(1..3));
            }
        }
    }
}
