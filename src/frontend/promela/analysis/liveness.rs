//! Finds where a variable in a BIR global is dead, so that a step can clear it. The IR clears only a thread's own.

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use super::{Analysis, Storage};
use crate::frontend::promela::TranslationOptions;
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

/// A longer array is never cleared, since that takes an action for each element.
const MAX_CLEARED_ELEMENTS: u32 = 64;
/// Bounds the product of a process's cleared variables and its transitions.
const MAX_WORK: usize = 20_000_000;

#[derive(Default)]
pub struct Liveness {
    /// For each process, the variables that it clears, each with the locations where it is live.
    processes: TiVec<ProcessId, Vec<(VariableId, FixedBitSet)>>,
}

impl Liveness {
    pub fn new(analysis: &Analysis, options: &TranslationOptions) -> Self {
        let program = analysis.program;
        let provided = program.processes.iter().flat_map(|process| &process.provided);
        let mut always_live =
            FxHashSet::from_iter(walk::iter_read_variables(analysis.iter_claim_operands().chain(provided)));
        always_live.extend(
            analysis.iter_nodes().filter(|node| matches!(node, Expr::RemoteRead(..))).filter_map(Expr::get_variable),
        );
        let initial_values = program.variables.iter().flat_map(|variable| variable.initialiser.get_value());
        always_live
            .extend(walk::iter_read_variables(initial_values).filter(|&id| program.variables[id].owner.is_none()));
        always_live.extend(program.processes.iter().flat_map(|process| [process.pid, process.priority]));
        let is_candidate = |id: VariableId| {
            let variable = &program.variables[id];
            analysis.storage[id] == Storage::Global
                && analysis.is_written[id]
                && id > VariableId::LAST_PROCESS
                && (options.clears_variables || variable.is_hidden)
                && variable.count_elements() <= MAX_CLEARED_ELEMENTS
                && !always_live.contains(&id)
        };
        let mut processes: TiVec<ProcessId, Vec<_>> = TiVec::new();
        // A global can be cleared only if each process writes it before reading it, within one step.
        let mut excluded = FxHashSet::default();
        for (process, plans) in program.processes.iter().zip(&analysis.locations) {
            let mut live_sets = Vec::new();
            for (id, live) in compute_live_sets(&process.automaton, is_candidate) {
                let is_global = program.variables[id].owner.is_none();
                match live.filter(|live| !is_global || live.ones().all(|location| !plans.raw[location].is_stop)) {
                    Some(live) => live_sets.push((id, live)),
                    None => _ = excluded.insert(id),
                }
            }
            processes.push(live_sets);
        }
        processes.iter_mut().for_each(|live_sets| live_sets.retain(|(id, _)| !excluded.contains(id)));
        Self { processes }
    }

    pub fn clears_any(&self) -> bool {
        self.processes.iter().any(|live_sets| !live_sets.is_empty())
    }

    pub fn is_dead(&self, process: ProcessId, variable: VariableId, location: LocationId) -> bool {
        let live_sets = &self.processes[process];
        let index = live_sets.binary_search_by_key(&variable, |&(id, _)| id);
        index.is_ok_and(|index| !live_sets[index].1.contains(location.into()))
    }

    /// The variables that are live at `source` and dead at `target`.
    pub fn iter_dying(
        &self,
        process: ProcessId,
        source: LocationId,
        target: LocationId,
    ) -> impl Iterator<Item = VariableId> {
        let is_dying =
            move |(_, live): &&(_, FixedBitSet)| live.contains(source.into()) && !live.contains(target.into());
        self.processes[process].iter().filter(is_dying).map(|&(id, _)| id)
    }
}

/// For each candidate that `automaton` accesses, in order, where it is live. `None` if there are too many.
fn compute_live_sets(
    automaton: &Automaton,
    is_candidate: impl Fn(VariableId) -> bool,
) -> Vec<(VariableId, Option<FixedBitSet>)> {
    let mut uses = FxHashMap::<_, Vec<_>>::default();
    let mut incoming: TiVec<LocationId, _> = vec![Vec::new(); automaton.locations.len()].into();
    for (source, transition) in automaton.iter_transitions() {
        let targets = transition.statement.get_targets();
        targets
            .iter()
            .filter(|place| is_candidate(place.variable))
            .for_each(|place| _ = uses.entry(place.variable).or_default());
        let read = walk::iter_read_variables(transition.statement.get_operands());
        read.filter(|&id| is_candidate(id)).for_each(|id| uses.entry(id).or_default().push(source));
        let overwritten: Vec<_> =
            targets.iter().filter(|place| place.indices.is_empty()).map(|place| place.variable).collect();
        incoming[transition.target].push((source, overwritten));
    }
    let is_feasible = uses.len() * automaton.iter_transitions().count() <= MAX_WORK;
    let compute_live_set = |variable: VariableId, mut pending: Vec<LocationId>| {
        let mut live = FixedBitSet::with_capacity(automaton.locations.len());
        while let Some(location) = pending.pop() {
            if !live.put(location.into()) {
                let preserving = incoming[location].iter().filter(|(_, overwritten)| !overwritten.contains(&variable));
                pending.extend(preserving.map(|&(source, _)| source));
            }
        }
        live
    };
    let mut live_sets: Vec<_> =
        uses.into_iter().map(|(id, sources)| (id, is_feasible.then(|| compute_live_set(id, sources)))).collect();
    live_sets.sort_unstable_by_key(|&(id, _)| id);
    live_sets
}
