//! Evaluates `step` and `refines` on the packed successors of a state. Only the interpreter reports their violations.
//!
//! A snapshot depends only on the bits that its fun can read. So it is memoized by those bits, and a transition that
//! changes none of them satisfies a `refines` without being evaluated.

use smallvec::SmallVec;

use super::runtime::Session;
use crate::engine::interpreter::AbstractSystems;
use crate::frontend::sema::model::TransitionCheck;
use crate::ir::Program;
use crate::ir::analysis::fun_reads::FunReads;
use crate::state::layout::{Layout, Slot};
use crate::state::memo::MemoTable;
use crate::support::arithmetic::Word;

pub struct CompiledCheck {
    pub check: TransitionCheck,
    /// The index of each word of a state that the snapshot depends on, and the bits of that word.
    read_masks: Vec<(usize, u64)>,
}

/// One worker's caches.
#[derive(Default)]
pub struct TransitionCheckCache<'a> {
    abstract_systems: AbstractSystems<'a>,
    /// From a snapshot's fun and the bits that it reads, to its result.
    snapshots: MemoTable,
    /// The [`Layout::id`] of those bits.
    layout_id: u64,
}

impl CompiledCheck {
    pub fn new(program: &Program, layout: &Layout, check: TransitionCheck) -> Self {
        let mut masks = vec![0; layout.word_count()];
        match FunReads::new(program, [check.snapshot].into_iter()) {
            Some(reads) => {
                list_read_slots(layout, &reads).for_each(|slot| masks[slot.word as usize] |= slot.mask << slot.shift)
            }
            None => masks.fill(u64::MAX),
        }
        Self { check, read_masks: masks.into_iter().enumerate().filter(|&(_, mask)| mask != 0).collect() }
    }

    fn has_same_inputs(&self, first: &[u64], second: &[u64]) -> bool {
        self.read_masks.iter().all(|&(index, mask)| (first[index] ^ second[index]) & mask == 0)
    }
}

fn list_read_slots<'l>(layout: &'l Layout, reads: &'l FunReads) -> impl Iterator<Item = Slot> {
    let globals =
        layout.slots.globals.iter().zip(&reads.globals).filter_map(|(&slot, &is_read)| is_read.then_some(slot));
    let columns = layout.slots.columns.iter().zip(&reads.columns).filter(|&(_, &is_read)| is_read);
    let heap_slots = columns.flat_map(|(column, _)| (0..column.slot_count).map(|index| column.slot(index)));
    globals.chain(heap_slots).filter(|slot| slot.width > 0)
}

impl Session<'_, '_> {
    /// Returns `None` to bail out, unless `compiled` holds of the transition from `parent` to each of `successors`.
    pub(super) fn check_transitions<'w>(
        &mut self,
        compiled: &CompiledCheck,
        parent: &[u64],
        mut successors: impl Iterator<Item = &'w [u64]>,
    ) -> Option<()> {
        let check = compiled.check;
        let old_snapshot = self.take_snapshot(compiled, parent)?;
        if check.abstract_system.is_none() {
            let holds = |successor| {
                self.call_fun(check.condition, successor, Some(old_snapshot)).is_some_and(|holds| holds != 0)
            };
            return successors.all(holds).then_some(());
        }
        for successor in successors.filter(|successor| !compiled.has_same_inputs(parent, successor)) {
            let snapshot = self.take_snapshot(compiled, successor)?;
            let (values, cancellation, cache) = self.get_transition_check_cache();
            if snapshot != old_snapshot
                && !cache
                    .abstract_systems
                    .get_or_create(values, check, cancellation)
                    .ok()?
                    .has_step(old_snapshot, snapshot)
                    .ok()?
            {
                return None;
            }
        }
        Some(())
    }

    fn take_snapshot(&mut self, compiled: &CompiledCheck, state: &[u64]) -> Option<Word> {
        let fun = compiled.check.snapshot;
        let inputs = compiled.read_masks.iter().map(|&(index, mask)| (state[index] & mask) as Word);
        let key: SmallVec<[Word; 8]> = [fun.0.into()].into_iter().chain(inputs).collect();
        let layout_id = self.layout.id;
        let (.., cache) = self.get_transition_check_cache();
        if std::mem::replace(&mut cache.layout_id, layout_id) != layout_id || cache.snapshots.is_full() {
            cache.snapshots.clear();
        }
        if let Some(results) = cache.snapshots.get(&key, 1) {
            return Some(results[0]);
        }
        let snapshot = self.call_fun(fun, state, None)?;
        let (.., cache) = self.get_transition_check_cache();
        cache.snapshots.insert(&key, &[snapshot]);
        Some(snapshot)
    }
}
