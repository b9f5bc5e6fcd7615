//! Evaluates [`MemoryFunction`]s for both engines. This is the only definition of `tso` and `c11`.

mod c11;
mod sc_order;
mod tso;

use crate::frontend::sema::model::MemoryOrder;
use crate::ir::{MemoryFunction, MemoryLayout, MemoryOperation, MemoryStatus};
use crate::state::values::ValueInterner;
use crate::state::weak_memory::{Address, Memory, get_layout};
use crate::support::arithmetic::Word;

/// The arguments of a [`MemoryFunction`]. Those that it does not take are 0.
#[derive(Clone, Copy, Debug)]
pub struct MemoryCall {
    pub operation: MemoryOperation,
    pub memory: Word,
    /// Negative outside any thread.
    pub tid: Word,
    pub is_fenced: bool,
    pub address: Address,
    pub newest: Word,
    pub choice: usize,
    pub value: Word,
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryOutcome {
    pub status: MemoryStatus,
    pub read_value: Word,
    /// The location's newest value after a write.
    pub newest: Word,
    /// The number of stores, from before the operation, that follow the one that it has read or written.
    pub later_store_count: usize,
    /// Whether it has used the stores whose order is not kept. `later_store_count` is then a lower bound.
    pub is_merged: bool,
}

impl MemoryCall {
    pub fn new(layout: &MemoryLayout, function: &MemoryFunction, arguments: &[Word]) -> Self {
        let [memory, tid, is_fenced, object, index, newest, choice, value] =
            std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        let target = function.target.map(|target| layout.get_target_id(target)).unwrap_or_default();
        let (operation, address) = (function.operation, Address { target, object, index });
        Self { operation, memory, tid, is_fenced: is_fenced != 0, address, newest, choice: choice as usize, value }
    }

    /// Whether it is a store that enters the store buffer under `tso`.
    pub fn is_buffered(&self) -> bool {
        !self.is_fenced && matches!(self.operation, MemoryOperation::Write(order) if order != Some(MemoryOrder::SeqCst))
    }

    /// Returns the outcome and the next memory, which is not in normal form.
    pub fn run(&self, values: &ValueInterner) -> (MemoryOutcome, Memory) {
        let layout = get_layout(values);
        let mut memory = Memory::decode(values, self.memory);
        let mut outcome = MemoryOutcome {
            status: MemoryStatus::Done,
            read_value: self.newest,
            newest: self.value,
            later_store_count: 0,
            is_merged: false,
        };
        match layout.is_tso() {
            true if self.tid > 0 => tso::run_operation(layout, &mut memory, self, &mut outcome),
            // The specification of a `linearizable` property runs as a thread, but with an empty memory.
            false if self.tid > 0 && self.memory != 0 || self.operation == MemoryOperation::Start => {
                c11::run_operation(layout, &mut memory, self, &mut outcome)
            }
            _ => {}
        }
        (outcome, memory)
    }

    /// The stores that [`Self::run`] has flushed to give `next_memory`. A value is `None` if it is the newest.
    pub fn list_flushed_stores(&self, values: &ValueInterner, next_memory: &Memory) -> Vec<(Address, Option<Word>)> {
        match get_layout(values).is_tso() {
            true => tso::list_flushed_stores(&Memory::decode(values, self.memory), next_memory),
            false => Vec::new(),
        }
    }

    fn count_choices(&self, values: &ValueInterner, is_write: bool) -> usize {
        match get_layout(values).is_tso() {
            _ if self.is_fenced || self.tid < 0 => 1,
            true => tso::count_positions(Memory::decode(values, self.memory), self),
            false => c11::count_choices(&Memory::decode(values, self.memory), self, is_write),
        }
    }
}

pub fn apply_function(values: &ValueInterner, function: &MemoryFunction, arguments: &[Word], results: &mut [Word]) {
    use MemoryOperation::*;
    let layout = get_layout(values);
    let call = MemoryCall::new(layout, function, arguments);
    if let CountChoices { is_write } = call.operation {
        results[0] = call.count_choices(values, is_write) as Word;
        return;
    }
    let (outcome, mut memory) = call.run(values);
    let is_query = match call.operation {
        Peek(_) | ReadConstant => true,
        Read(_) => layout.is_tso() && !call.is_fenced,
        _ => false,
    };
    let is_done = matches!(outcome.status, MemoryStatus::Done | MemoryStatus::BoundReached);
    let next_memory = if is_done && !is_query { memory.intern(values) } else { call.memory };
    let value = if let Write(_) | Update(_) = call.operation { outcome.newest } else { outcome.read_value };
    results.copy_from_slice(&[outcome.status as Word, next_memory, value]);
}

/// Drops the locations of the object at `address`.
fn remove_object(layout: &MemoryLayout, memory: &mut Memory, address: Address) {
    memory.remove_locations(|other| is_same_object(layout, other, address));
}

fn is_same_object(layout: &MemoryLayout, left: Address, right: Address) -> bool {
    let get_region = |address: Address| layout.targets[address.target].object.map(|(region, _)| region);
    left.object == right.object && get_region(left) == get_region(right)
}
