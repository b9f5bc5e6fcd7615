//! Renaming of the references, thread ids and indices inside values.

use super::ValueInterner;
use crate::ir::{Sort, ValueTypeId};
use crate::state::memo::MemoTable;
use crate::support::arithmetic::Word;

/// Renames the words inside values, and caches the results.
#[derive(Default)]
pub struct ValueRenamer {
    cache: MemoTable,
    key: Vec<Word>,
}

impl ValueRenamer {
    pub fn rename(
        &mut self,
        values: &ValueInterner,
        ty: ValueTypeId,
        value: Word,
        rename_word: impl Fn(Sort, Word) -> Word,
    ) -> Word {
        let (Self { cache, key }, mut changed) = (self, false);
        key.clear();
        key.extend([Word::from(ty.0), value]);
        values.for_each_word(Sort::Value(ty), value, &mut |sort, word| {
            let new_word = rename_word(sort, word);
            key.push(new_word);
            changed |= new_word != word;
        });
        let cached = if changed { cache.get(key, 1).map(|results| results[0]) } else { Some(value) };
        cached.unwrap_or_else(|| {
            let result = values.map_words(Sort::Value(ty), value, &rename_word);
            if cache.is_full() {
                cache.clear();
            }
            cache.insert(key, &[result]);
            result
        })
    }
}
