//! Explains the violation of a `step` property or of a `refines` by the snapshots of its two states.

use itertools::Itertools;

use super::SubformulaNote;
use super::view::StateView;
use crate::engine::LimitExceeded;
use crate::engine::ModelInstance;
use crate::engine::interpreter::{AbstractSystem, Interpreter, get_snapshot_type};
use crate::frontend::sema::model::{TransitionCheck, Type};
use crate::ir::Sort;
use crate::state::unpacked::State;
use crate::support::arithmetic::Word;

const MAX_LISTED_STATES: usize = 8;

/// Formats each named field of `snapshot` as `name = value`.
fn format_fields(view: StateView, (ty, sort): (&Type, Sort), snapshot: Word) -> Vec<String> {
    let program = view.program();
    let (&Type::Record(record), Sort::Value(value_type)) = (ty, sort) else {
        unreachable!("a snapshot is a value record")
    };
    let fields = program.model.records[record].fields.iter().map(|&field| &program.model.fields[field]).enumerate();
    let named_fields = fields.filter(|(_, field)| !field.name.is_empty());
    named_fields
        .map(|(index, field)| {
            let word = view.values.get_record_store(value_type).get_field(snapshot, index);
            let value = view.resolve_value(&field.ty, (program.value_types[value_type].parameters[index], word));
            format!("{} = {}", field.name, view.format_value(value))
        })
        .collect()
}

/// Returns notes on the transition from `source` to the state of `view`, which is the last of `step_count`. If `source`
/// is `None`, they are on that initial state.
pub fn describe_snapshots(
    instance: ModelInstance,
    view: StateView,
    check: TransitionCheck,
    source: Option<&State>,
    step_count: usize,
) -> Result<Vec<SubformulaNote>, LimitExceeded> {
    let note_after = |text| SubformulaNote { after: Some(step_count), text };
    let note_before = |text| SubformulaNote { after: Some(step_count.saturating_sub(1)), text };
    let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
    let old_snapshot = source.and_then(|source| interpreter.evaluate_fun(source, check.snapshot));
    if check.abstract_system.is_none() {
        let ty = get_snapshot_type(view.program(), check.condition);
        let fields = old_snapshot.into_iter().flat_map(|snapshot| format_fields(view, ty, snapshot));
        return Ok(fields.unique().map(note_after).collect());
    }
    let Some(snapshot) = interpreter.evaluate_fun(view.state, check.snapshot) else { return Ok(Vec::new()) };
    let mut system = AbstractSystem::new(instance.values, check, instance.cancellation)?;
    let abstract_view = StateView { values: system.values(), ..view };
    let state_type = system.get_state_type();
    let format_state = |state| format_fields(abstract_view, state_type, state);
    let describe_state = |fields: &[String]| format!("the abstract state is {}", fields.join(", "));
    let target = format_state(system.convert_snapshot(snapshot));
    let Some(old_state) = old_snapshot.map(|snapshot| system.convert_snapshot(snapshot)) else {
        let states = system.list_initial_states()?.into_iter().unique();
        let candidates = states.map(|state| ("an abstract initial state has".into(), format_state(state)));
        let reasons = describe_closest(candidates.collect(), &target, "the abstract system has no initial state");
        return Ok([describe_state(&target)].into_iter().chain(reasons).map(note_after).collect());
    };
    let name_step = |span| format!("the abstract step at line {}", instance.source.locate_line(span));
    let steps = system.list_steps(old_state)?.into_iter();
    let candidates = steps.map(|(span, state)| (format!("{} gives", name_step(span)), format_state(state))).unique();
    let disabled_steps =
        system.list_disabled_steps(old_state)?.into_iter().map(|span| format!("{} is not enabled", name_step(span)));
    let reasons = disabled_steps.dedup().take(MAX_LISTED_STATES).chain(describe_closest(
        candidates.collect(),
        &target,
        "no abstract step can be taken",
    ));
    let notes = [describe_state(&format_state(old_state))].into_iter().chain(reasons).map(note_before);
    Ok(notes.chain([note_after(describe_state(&target))]).collect())
}

/// Describes the `candidates` that differ from `target` in the fewest fields, by their subject and those fields.
fn describe_closest(candidates: Vec<(String, Vec<String>)>, target: &[String], text_if_empty: &str) -> Vec<String> {
    let omitted_count = candidates.len().saturating_sub(MAX_LISTED_STATES);
    let differences = candidates.into_iter().map(|(subject, mut fields)| {
        fields.retain(|field| !target.contains(field));
        (fields.len(), format!("{subject} {}", fields.join(", ")))
    });
    let mut lines = differences.k_smallest(MAX_LISTED_STATES).map(|(_, line)| line).collect_vec();
    lines.extend(lines.is_empty().then(|| text_if_empty.into()));
    lines.extend((omitted_count > 0).then(|| format!("there are {omitted_count} more possibilities")));
    lines
}
