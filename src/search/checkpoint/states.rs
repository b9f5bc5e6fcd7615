//! Writes the states of a search, and restores them with the same keys from a compatible checkpoint.

use std::io;

use bir_ext::provider;
use itertools::Itertools;

use super::dictionary::{Dictionary, INVALID_KEY, ValueTable, unpack_valid_state};
use super::error::CheckpointError;
use super::file::Writer;
use super::packing::{decode_layout, encode_layout};
use super::saved_search::SavedSearch;
use super::schema::{self, FIRST_PARAMETER_TAG, Frame, KeyTree, State, THREAD_TAG, WordTable};
use crate::engine::successors::{KeyEncoding, KeyStore, RestoredEncoding, SuccessorGenerator};
use crate::ir::{PointId, Program, Sort, ValueTypeId};
use crate::search::context::SearchContext;
use crate::search::visited::store::StateStore;
use crate::state::portable::{self, DecodeError};
use crate::state::tree::{CompressionTree, KeyShape, TreeStructure, WordInterner};
use crate::state::unpacked::{self, Location, State as UnpackedState, Thread};
use crate::state::values::ValueInterner;
use crate::support::arithmetic::Word;
use crate::support::error::ResourceError;

pub const INCONSISTENT_COUNTS: DecodeError = DecodeError("its state counts disagree");
/// Validating a state unpacks it, which takes longer than expanding it, so only a sample is validated.
const MAX_VALIDATED_STATES: usize = 4_096;
const MAX_VALIDATED_WORDS: usize = 1 << 22;
const WORDS_PER_RECORD: usize = 8_192;

/// Writes the dictionary, the visited keys and the frontier.
pub fn write_states(generator: &SuccessorGenerator, store: &StateStore, writer: &mut Writer) -> io::Result<()> {
    let values = generator.values();
    for ty in values.program.value_types.keys() {
        writer.write_list(
            (0..values.get_value_count(ty))
                .map(|value| values.to_vec(ty, value).into_iter().map(encode_item).collect_vec()),
        )?;
    }
    generator.codec.inspect_encoding(|KeyEncoding { unpacked_states, layout, tree, tree_state_count }| {
        writer.write_json(&layout.map(|layout| encode_layout(values.program, layout, tree_state_count)))?;
        writer.write_list(unpacked_states.iter().map(|state| encode_state(values.program, state)))?;
        tree.map_or(Ok(()), |(tree, shape)| write_tree(tree, shape, writer))
    })?;
    store.for_each_visited(&mut |keys| writer.append_words(keys))?;
    writer.end_list()?;
    store.for_each_queued(&mut |keys| writer.append_words(keys))?;
    writer.end_list()
}

fn write_tree(tree: &CompressionTree, shape: &KeyShape, writer: &mut Writer) -> io::Result<()> {
    let TreeStructure { pairs, interners, roots } = tree.get_structure(shape);
    writer.write_json(&KeyTree { pairs, tables: interners, roots })?;
    for interner in tree.interners().iter() {
        let indices = 0..interner.count() as u32;
        let unused = indices.clone().filter(|&index| interner.is_unused(index)).collect();
        writer.write_json(&WordTable { word_count: interner.count(), unused })?;
        for chunk in &indices.chunks(WORDS_PER_RECORD) {
            writer.append_words(&chunk.map(|index| interner.get_word(index)).collect_vec())?;
        }
        writer.end_list()?;
    }
    Ok(())
}

/// Reads what [`write_states`] wrote into a new `generator` and an empty `store`. The caller must then call
/// [`SuccessorGenerator::finish_restore`].
pub fn restore_states(
    saved: &mut SavedSearch,
    generator: &mut SuccessorGenerator,
    store: &mut StateStore,
    context: SearchContext,
) -> Result<RestoredEncoding, CheckpointError> {
    let values = generator.values();
    let Dictionary { values: tables, packing, unpacked_states, key_tree, word_tables } = saved.read_dictionary()?;
    restore_values(values, tables)?;
    let states: Vec<_> = unpacked_states.into_iter().map(|state| decode_state(values, &state)).try_collect()?;
    let restored = match &packing {
        None => generator.codec.restore_unpacked(&states)?,
        Some(packing) => {
            let (layout, is_current_layout) = decode_layout(values.program, packing)?;
            let mut interners = Vec::new();
            for (table, words) in word_tables {
                let interner = WordInterner::from_words(&words, &table.unused, context.budget)?;
                interners.push(interner.ok_or(DecodeError("a table of words has a duplicate"))?);
            }
            let tree = key_tree.map(|KeyTree { pairs, tables, roots }| {
                CompressionTree::from_structure(
                    &layout.word_bits,
                    TreeStructure { pairs, interners: tables, roots },
                    interners,
                )
            });
            generator.codec.restore_packed(layout, is_current_layout, tree, packing.tree_state_count, states)
        }
    };

    let state_count = saved.progress.state_count;
    let next_state = saved.progress.next_state;
    if generator.codec.is_packed() {
        store.spill_before_restore(state_count);
    }
    store.reserve_for_restore(generator.codec.key_bits(), state_count)?;
    let validate_keys = |keys: &[u64]| match context.monitor.cancellation.is_cancelled() {
        true => Err(CheckpointError::Resource(ResourceError::Cancelled)),
        false if generator.codec.has_keys(keys) => Ok(()),
        false => Err(INVALID_KEY.into()),
    };
    let reader = &mut saved.reader;
    let visited_count =
        reader.read_word_list(|keys| validate_keys(keys).and_then(|()| Ok(store.insert_visited(keys)?)))?;
    let frontier_count = reader.read_word_list(|keys| validate_keys(keys).and_then(|()| Ok(store.enqueue(keys)?)))?;
    if visited_count + generator.codec.keyless_states().len() as u64 != state_count
        || frontier_count + next_state - 1 != state_count
    {
        return Err(INCONSISTENT_COUNTS.into());
    }
    store.state_count = state_count;
    store.rebalance_memory()?;
    if let Some(packing) = &packing {
        let sample_size = MAX_VALIDATED_STATES.min(MAX_VALIDATED_WORDS.div_ceil(packing.word_bits.len()));
        for key in store.sample_frontier(sample_size) {
            let count_values = |value_type| values.get_value_count(ValueTypeId(value_type));
            let state =
                unpack_valid_state(&saved.description.states, packing, &generator.codec.get_words(key), count_values)?;
            decode_state(values, &state)?;
        }
    }
    Ok(restored)
}

/// Gives every value the index that it has in `tables`. The values that the initializers interned come first in both.
fn restore_values(values: &ValueInterner, tables: Vec<ValueTable>) -> Result<(), DecodeError> {
    let counts = tables.iter().map(|table| table.count() as Word).collect_vec();
    let value_exists = |(sort, word)| match sort {
        Sort::Value(ty) => (0..counts[usize::from(ty)]).contains(&word),
        _ => true,
    };
    for (ty, table) in values.program.value_types.keys().zip(tables) {
        for index in 0..table.count() as Word {
            let items = table.get_items(index).expect("the index is in range");
            let items: Vec<_> = items.into_iter().map(decode_item).try_collect()?;
            portable::check_value(values, ty, &items)?;
            let is_complete = items.iter().filter_map(|&item| values.get_item_word(ty, item)).all(value_exists);
            DecodeError::ensure(is_complete, "a value contains a value that is missing")?;
            DecodeError::ensure(values.intern_sorted(ty, &items) == index, "it lists a value twice")?;
        }
    }
    Ok(())
}

fn encode_item(item: provider::Item) -> schema::Item {
    match item {
        provider::Item::End => (0, 0),
        provider::Item::Ordered => (1, 0),
        provider::Item::Unordered => (2, 0),
        provider::Item::Data(word) => (3, word),
        provider::Item::Tid(word) => (THREAD_TAG, word),
        provider::Item::Element(parameter, word) => (FIRST_PARAMETER_TAG + u16::from(parameter), word),
    }
}

pub fn decode_item(item: schema::Item) -> Result<provider::Item, DecodeError> {
    let decoded = match item {
        (0, 0) => Some(provider::Item::End),
        (1, 0) => Some(provider::Item::Ordered),
        (2, 0) => Some(provider::Item::Unordered),
        (3, word) => Some(provider::Item::Data(word)),
        (THREAD_TAG, word) => Some(provider::Item::Tid(word)),
        (tag, word) => {
            (tag.checked_sub(FIRST_PARAMETER_TAG).and_then(|parameter_index| parameter_index.try_into().ok()))
                .map(|parameter| provider::Item::Element(parameter, word))
        }
    };
    decoded.ok_or(DecodeError("a value has an unknown item"))
}

fn encode_state(program: &Program, state: &UnpackedState) -> State {
    let regions = program.regions.iter_enumerated().map(|(id, region)| {
        let encode_object = |object| {
            let fields =
                region.fields.iter().map(|&column| [state.get(program, Location::Field(column, object))].into());
            fields.chain(region.vectors.iter().map(|&column| state.row(program, column, object).into())).collect()
        };
        (1..=state.object_count(id) as Word).map(encode_object).collect()
    });
    let threads = state.threads.iter().map(|thread| {
        let encode_frame = |frame: &unpacked::Frame| {
            let registers = Thread::live_registers(std::slice::from_ref(frame), program);
            Frame { point: frame.point.0, words: registers.map(|(index, _)| thread.registers[index]).collect() }
        };
        thread.frames.iter().map(encode_frame).collect()
    });
    State { globals: state.globals.clone(), regions: regions.collect(), threads: threads.collect() }
}

/// Converts a state that is valid for the schema of `values.program`, and checks that the engines can expand it.
pub fn decode_state(values: &ValueInterner, state: &State) -> Result<UnpackedState, DecodeError> {
    let program = values.program;
    let mut unpacked = UnpackedState::empty(program);
    unpacked.globals.clone_from(&state.globals);
    for ((id, region), objects) in program.regions.iter_enumerated().zip(&state.regions) {
        for columns in objects {
            let object = unpacked.allocate(program, id);
            for (column, words) in region.columns().zip(columns) {
                if program.columns[column].part.is_vector() {
                    *unpacked.row_mut(program, column, object) = words.to_vec();
                } else {
                    unpacked.set(program, Location::Field(column, object), words[0]);
                }
            }
        }
    }
    for frames in &state.threads {
        let mut thread = Thread::default();
        for Frame { point, words } in frames {
            let frame = unpacked::Frame { point: PointId(*point), base: thread.registers.len() };
            thread.registers.resize(frame.base + program.bodies[program.points[frame.point].body].frame_size, 0);
            for ((index, _), &word) in Thread::live_registers(&[frame], program).zip(words) {
                thread.registers[index] = word;
            }
            thread.frames.push(frame);
        }
        unpacked.threads.push(thread);
    }
    while unpacked.threads.pop_if(|thread| !thread.is_running()).is_some() {}
    // Reading a portable state validates its call stacks, classes, array lengths and nested references.
    let mut bytes = Vec::new();
    portable::write_state(values, &unpacked.as_view(program), &mut bytes);
    portable::read_state(values, &mut &bytes[..])?;
    Ok(unpacked)
}
