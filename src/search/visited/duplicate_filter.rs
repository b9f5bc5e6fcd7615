//! A direct-mapped cache of the keys that one worker has generated recently. It removes many duplicates before they
//! reach the visited set.

use crate::support::bits;

const INDEX_BITS: u32 = 15;

pub struct DuplicateFilter {
    key_hashes: Box<[u64; 1 << INDEX_BITS]>,
    /// The first parent of the latest chunk.
    latest_parent: u64,
}

impl DuplicateFilter {
    pub fn new() -> Self {
        let mut key_hashes: Box<[u64; 1 << INDEX_BITS]> =
            vec![0; 1 << INDEX_BITS].try_into().expect("the vector has the array's length");
        // Zero maps to slot 0, so that slot needs another value to be empty.
        key_hashes[0] = u64::MAX;
        Self { key_hashes, latest_parent: 0 }
    }

    /// Visits the keys, with their indices, that no earlier parent is known to have generated.
    #[inline]
    pub fn filter_duplicates(&mut self, first_parent: u64, keys: &[u64], mut visit: impl FnMut(usize, u64)) {
        if first_parent < self.latest_parent {
            return keys.iter().enumerate().for_each(|(index, &key)| visit(index, key));
        }
        self.latest_parent = first_parent;
        for (block, keys) in keys.chunks(64).enumerate() {
            let unseen = bits::pack_bools(keys.iter().map(|key| {
                let hash = key.wrapping_mul(0xbf58_476d_1ce4_e5b9);
                std::mem::replace(&mut self.key_hashes[(hash >> (64 - INDEX_BITS)) as usize], hash) != hash
            }));
            bits::iter_ones(unseen).for_each(|bit| visit(64 * block + bit, keys[bit]));
        }
    }
}
