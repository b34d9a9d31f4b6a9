//! Finding a row by its id, among millions.
//!
//! A table that large is not in any cache, and a general hash map then waits for memory several
//! times for each id. This one is a third of the size, and fetches for many ids at once.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Range;

use foldhash::quality::RandomState;
use rayon::prelude::*;

use crate::RowError;

/// The number of ids whose cache misses overlap.
const BLOCK: usize = 64;
const EMPTY: u64 = 0;

/// The rows of distinct ids, in a hash table with linear probing.
pub(crate) struct IdIndex<'a> {
    id_of_row: Box<dyn Fn(usize) -> &'a str + Send + Sync + 'a>,
    hasher: RandomState,
    /// The low half of an id's hash, above its row plus one. Half of them stay empty.
    slots: Vec<u64>,
}

impl<'a> IdIndex<'a> {
    /// An error has the first row whose id is empty or repeated. Rows must fit 32 bits.
    pub(crate) fn new(
        n_rows: usize,
        id_of_row: impl Fn(usize) -> &'a str + Send + Sync + 'a,
    ) -> Result<Self, (usize, RowError)> {
        let (hasher, slots) = (RandomState::default(), vec![EMPTY; 2 * n_rows + 1]);
        let mut index = Self { id_of_row: Box::new(id_of_row), hasher, slots };
        for start in (0..n_rows).step_by(BLOCK) {
            let rows = start..n_rows.min(start + BLOCK);
            for (row, (id, hash)) in rows.clone().zip(index.fetch(rows, &index.id_of_row)) {
                if id.is_empty() {
                    return Err((row, RowError::EmptyId));
                }
                let Err(free) = index.probe(hash, |row| (index.id_of_row)(row) == id) else {
                    return Err((row, RowError::DuplicateId(id.to_owned())));
                };
                index.slots[free] = hash << 32 | (row as u64 + 1);
            }
        }
        Ok(index)
    }

    pub(crate) fn get(&self, id: &str) -> Option<usize> {
        self.find(id, self.hasher.hash_one(id))
    }

    /// What [`Self::get`] gives for each of `count` ids, several times faster.
    pub(crate) fn get_all<'b>(
        &self,
        count: usize,
        id_at: impl Fn(usize) -> &'b str + Sync,
    ) -> Vec<Option<u32>> {
        let mut found = vec![None; count];
        found.par_chunks_mut(BLOCK).enumerate().for_each(|(block, found)| {
            let wanted = self.fetch(block * BLOCK..block * BLOCK + found.len(), &id_at);
            // The ids to compare with are fetched together too.
            let likely = wanted.map(|(_, hash)| self.probe(hash, |_| true));
            let first_byte = |row| (self.id_of_row)(row).bytes().next();
            black_box(likely.into_iter().flatten().filter_map(first_byte).fold(0, u8::max));
            for (found, (id, hash)) in found.iter_mut().zip(wanted) {
                *found = self.find(id, hash).map(|row| row as u32);
            }
        });
        found
    }

    /// Hashes up to a block of ids, and brings their slots into the cache.
    fn fetch<'b>(
        &self,
        positions: Range<usize>,
        id_at: impl Fn(usize) -> &'b str,
    ) -> [(&'b str, u64); BLOCK] {
        let mut hashed = [("", 0); BLOCK];
        for (entry, id) in hashed.iter_mut().zip(positions.map(id_at)) {
            *entry = (id, self.hasher.hash_one(id));
        }
        black_box(hashed.iter().fold(0, |all, &(_, hash)| all ^ self.slots[self.home(hash)]));
        hashed
    }

    fn find(&self, id: &str, hash: u64) -> Option<usize> {
        self.probe(hash, |row| (self.id_of_row)(row) == id).ok()
    }

    /// The first row with this hash that `is_wanted`, or else the slot where it would go.
    fn probe(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mut position = self.home(hash);
        loop {
            let slot = self.slots[position];
            if slot == EMPTY {
                return Err(position);
            }
            let row = (slot as u32 - 1) as usize;
            if (slot >> 32) as u32 == hash as u32 && is_wanted(row) {
                return Ok(row);
            }
            position = if position + 1 == self.slots.len() { 0 } else { position + 1 };
        }
    }

    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_is_found_at_its_row_and_no_other_is_found() {
        let ids = Vec::from_iter((0..2_000).map(|number| format!("é{number}")));
        for n_rows in [0, 1, 2, 3, BLOCK - 1, BLOCK, BLOCK + 1, 1_000] {
            let index = IdIndex::new(n_rows, |row| &ids[row]).unwrap();
            let asked = |position| position * 7 % ids.len();
            let found = index.get_all(ids.len(), |position| &ids[asked(position)]);
            for (position, found) in found.into_iter().enumerate() {
                let expected = Some(asked(position)).filter(|&row| row < n_rows);
                assert_eq!(found.map(|row| row as usize), expected);
                assert_eq!(index.get(&ids[asked(position)]), expected);
            }
        }
    }

    #[test]
    fn an_id_with_the_hash_of_another_is_not_taken_for_it() {
        let index = IdIndex::new(1, |_| "a").unwrap();
        let hash = index.hasher.hash_one("a");
        assert_eq!([index.find("a", hash), index.find("b", hash)], [Some(0), None]);
    }

    #[test]
    fn the_first_empty_or_repeated_id_is_refused() {
        let refusal = |ids: [&str; 4]| IdIndex::new(4, move |row| ids[row]).err();
        assert!(matches!(refusal(["a", "b", "a", ""]), Some((2, RowError::DuplicateId(_)))));
        assert!(matches!(refusal(["a", "", "a", "b"]), Some((1, RowError::EmptyId))));
    }
}
