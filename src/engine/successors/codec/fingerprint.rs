//! Decoding and hashing of states, for searches that look inside them or store only their fingerprints.

use super::{Encoding, Scratch, StateCodec};
use crate::ir::Sort;
use crate::state::digest::{self, Digest, Digester, TermCache, ValueHashCache};
use crate::state::unpacked::State;

const WORDS_PER_CHUNK: usize = 1_024;

/// One thread's buffers and caches for decoding and hashing states.
#[derive(Default)]
pub struct StateInspector {
    scratch: Scratch,
    value_hashes: ValueHashCache,
    digester: Option<Digester>,
    terms: TermCache,
    digests: Vec<Digest>,
}

impl StateCodec<'_> {
    /// As [`Self::decode_state`], reusing the allocations of `inspector` and `state`.
    pub fn inspect_state(&self, inspector: &mut StateInspector, key: u64, state: &mut State) {
        self.decode_into(key, state, &mut inspector.scratch);
    }

    /// Overwrites `fingerprints` with a hash of each key's state, which does not depend on the encoding.
    pub fn compute_fingerprints(&self, inspector: &mut StateInspector, keys: &[u64], fingerprints: &mut Vec<u64>) {
        let StateInspector { scratch, value_hashes, digester, terms, digests } = inspector;
        let values = self.values;
        fingerprints.clear();
        match &self.encoding {
            Encoding::Unpacked(table) => {
                let states = &table.lock().states;
                let hash_state = |&key: &u64| {
                    digest::digest_state(values, &states[key as usize].as_view(values.program), value_hashes).0
                };
                fingerprints.extend(keys.iter().map(hash_state));
            }
            Encoding::Packed(packing) => {
                let layout = &packing.layout;
                digester.take_if(|digester| !digester.matches_layout(layout));
                let digester = digester.get_or_insert_with(|| Digester::new(values.program, layout));
                for keys in keys.chunks((WORDS_PER_CHUNK / layout.word_count()).max(1)) {
                    let hash_value = |ty, value| value_hashes.get_content_hash(values, Sort::Value(ty), value);
                    digester.digest_states(packing.decompress_keys(keys, scratch), digests, terms, hash_value);
                    fingerprints.extend(digests.iter().map(|digest| digest.0));
                }
            }
        }
    }
}
