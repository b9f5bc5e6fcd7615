//! Finds the classes of `int`s that may be scalarsets: symmetric types, thread indices, and the results of choices from a range.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;
use typed_index_collections::TiVec;

use super::quantifiers;
use super::sample::Sampler;
use crate::frontend::sema::formula::QuantifierInstances;
use crate::frontend::sema::model::{BodyId, PropertyId, SymmetricTypeId};
use crate::ir::analysis::graph;
use crate::ir::analysis::indices::{Asymmetry, AsymmetryKind, UseClassifier, find_symmetric_range};
use crate::ir::analysis::instances::InstanceCounts;
use crate::ir::analysis::symmetric_types::is_instance;
use crate::ir::*;
use crate::support::arithmetic::Word;

/// Each index is sorted for each successor, and a choice has a successor for each index.
const MAX_CHOSEN_INDEX_COUNT: Word = 64;
const MAX_CLASSES_TRIED: usize = 16;

/// A class with at least two interchangeable values.
#[derive(Clone)]
pub struct Candidate {
    pub class: ClassId,
    pub indices: Range<Word>,
    /// Whether it is that of a symmetric type, which is permuted whether or not that is profitable.
    pub is_declared: bool,
    /// The threads whose copies have these indices.
    pub threads: Vec<BodyId>,
    /// By body: whether it, or code that it calls or starts, tells `indices` apart.
    pub is_broken_by: Vec<bool>,
    /// The properties that are a conjunction of one instance for each index.
    pub quantified_properties: Vec<PropertyId>,
    pub loop_faults: Vec<FaultId>,
}

/// The values that a class takes, and the threads whose indices they are.
struct Origin {
    declared_type: Option<SymmetricTypeId>,
    values: Range<Word>,
    threads: Vec<BodyId>,
}

pub struct CandidateFinder<'a> {
    pub program: &'a Program,
    pub instances: &'a InstanceCounts,
    pub classifier: UseClassifier<'a>,
    pub sampler: Sampler<'a>,
}

impl CandidateFinder<'_> {
    /// Also returns what limits the first class of thread indices that is not fully symmetric.
    pub fn find_candidates(&self) -> (Vec<Candidate>, Option<ReductionNote>) {
        let mut candidates = Vec::new();
        let mut first_note = None;
        for (class, origin) in self.find_origins().into_iter().take(MAX_CLASSES_TRIED) {
            let (candidate, note) = self.analyse_class(class, &origin);
            candidates.extend(candidate);
            // A model that declares its symmetric types expects no other symmetry.
            let is_expected = origin.declared_type.is_some()
                || !origin.threads.is_empty() && self.program.model.symmetric_types.is_empty();
            first_note = first_note.or(note.filter(|_| is_expected));
        }
        candidates.truncate(SymmetryInfo::MAX_SCALARSET_COUNT);
        (candidates, first_note)
    }

    fn find_origins(&self) -> IndexMap<ClassId, Origin> {
        let program = self.program;
        let create_declared_origin = |(id, &class): (SymmetricTypeId, &ClassId)| {
            (
                class,
                Origin {
                    declared_type: Some(id),
                    values: 0..program.model.symmetric_types[id].size,
                    threads: Vec::new(),
                },
            )
        };
        let mut origins: IndexMap<_, _> =
            program.integer_classes.symmetric_types.iter_enumerated().map(create_declared_origin).collect();
        let mut add_origin = |class, values: Range<Word>, thread: Option<BodyId>| {
            let origin = origins.entry(class).or_insert(Origin {
                declared_type: None,
                values: values.clone(),
                threads: Vec::new(),
            });
            if origin.declared_type.is_none() && (thread.is_some() || origin.threads.is_empty()) {
                origin.values = origin.values.start.min(values.start)..origin.values.end.max(values.end);
            }
            origin.threads.extend(thread);
        };
        let started_indices = self.sample_started_indices();
        for thread in
            program.bodies.keys().filter(|&body| program.is_thread(body) && self.instances.has_multiple_instances(body))
        {
            let copy_indices = 0..program.get_active_threads(thread).len() as Word;
            let indices = started_indices[thread].clone().unwrap_or(copy_indices);
            if let Some(class) = get_index_class(program, thread) {
                add_origin(class, indices, Some(thread));
            }
        }
        for usage in &program.integer_classes.uses {
            if let (UseSubject::Class(class), UseKind::Chosen { low, end }) = (usage.subject, usage.kind) {
                add_origin(class, low..end, None);
            }
        }
        origins.retain(|_, Origin { declared_type, values, threads }| {
            let max_count = if threads.is_empty() && declared_type.is_none() {
                MAX_CHOSEN_INDEX_COUNT
            } else {
                SymmetryInfo::MAX_INDEX_COUNT as Word
            };
            (2..=max_count).contains(&values.end.saturating_sub(values.start))
        });
        origins
    }

    /// For each thread that `start` creates, the range of its first argument in a sample.
    fn sample_started_indices(&self) -> TiVec<BodyId, Option<Range<Word>>> {
        let program = self.program;
        let mut ranges: TiVec<BodyId, Option<Range<Word>>> = vec![None; program.bodies.len()].into();
        let is_indexed = |body: BodyId| self.instances.is_started(body) && get_parameter_class(program, body).is_some();
        let indexed_bodies = program.bodies.keys().filter(|&body| is_indexed(body)).collect_vec();
        if indexed_bodies.is_empty() {
            return ranges;
        }
        self.sampler.for_each_state(program, |_, state| {
            for thread in &state.threads {
                if let Some(&body) =
                    indexed_bodies.iter().find(|&&body| thread.point() == Some(program.bodies[body].start))
                {
                    let index = thread.registers[0];
                    let range = ranges[body].get_or_insert(index..index);
                    *range = range.start.min(index)..range.end.max(index.saturating_add(1));
                }
            }
            true
        });
        ranges
    }

    fn analyse_class(&self, class: ClassId, origin: &Origin) -> (Option<Candidate>, Option<ReductionNote>) {
        let program = self.program;
        let uses = self.classifier.classify_uses(class);
        let quantified_properties = self.find_quantified_properties(class);
        // A thread moves with its index, so the indices must not extend beyond the copies.
        let copy_bounds =
            origin.threads.iter().map(|&thread| program.get_active_threads(thread)).filter(|copies| !copies.is_empty());
        let copy_bounds = copy_bounds.flat_map(|copies| [0, copies.len() as Word]);
        let instance_bounds =
            quantified_properties.iter().flat_map(|(_, instances)| [instances.values.start, instances.values.end]);
        // No array has an element for a negative index.
        let subscript_bound = program.integer_classes.subscripts.iter().contains(&Some(class)).then_some(0);
        let bounds =
            itertools::chain!(copy_bounds, instance_bounds, self.find_named_copy_bounds(class), subscript_bound)
                .map(AsymmetryKind::Threshold);

        let is_permanent = self.instances.find_permanent_bodies(program);
        let get_permanent_asymmetries =
            || uses.asymmetries.iter().filter(|asymmetry| is_permanent[usize::from(asymmetry.body)]);
        let make_note = |message, span| ReductionNote { reduction: Reduction::Symmetry, message, span: Some(span) };
        let note = get_permanent_asymmetries()
            .filter(|asymmetry| asymmetry.kind.splits(&origin.values))
            .min_by_key(|asymmetry| !matches!(asymmetry.kind, AsymmetryKind::Computed | AsymmetryKind::OrderedLoop(_)))
            .map(|asymmetry| match origin.declared_type.filter(|_| is_instance(program, asymmetry)) {
                Some(id) => {
                    let name = &program.model.symmetric_types[id].name;
                    make_note(format!("a temporal property is expanded for each value of `{name}`; only one outermost `forall` keeps the symmetry"), asymmetry.span)
                }
                None => make_note(asymmetry.describe(program), asymmetry.span),
            });
        let Some(indices) = find_symmetric_range(
            &origin.values,
            get_permanent_asymmetries().map(|asymmetry| asymmetry.kind).chain(bounds),
        ) else {
            return (None, note);
        };
        if let Some(span) = quantifiers::find_order_dependent_premise(program, self.sampler, class) {
            let message = "whether this premise ever holds may depend on the order of the thread indices".into();
            return (None, Some(make_note(message, span)));
        }
        let covers_indices =
            |(_, instances): &(PropertyId, &QuantifierInstances)| instances.values.contains(&indices.start);
        let candidate = Candidate {
            class,
            is_declared: origin.declared_type.is_some(),
            threads: origin.threads.clone(),
            is_broken_by: self.find_breaking_bodies(&uses.asymmetries, &indices),
            quantified_properties: quantified_properties.into_iter().filter(covers_indices).map(|(id, _)| id).collect(),
            loop_faults: uses.loop_faults,
            indices,
        };
        (Some(candidate), note)
    }

    fn find_quantified_properties(&self, class: ClassId) -> Vec<(PropertyId, &QuantifierInstances)> {
        let uses = self.program.integer_classes.uses.iter();
        let bodies =
            uses.filter(|usage| usage.subject == UseSubject::Class(class) && matches!(usage.kind, UseKind::Instance));
        let bodies: rustc_hash::FxHashSet<_> = bodies.map(|usage| usage.body).collect();
        let properties =
            self.program.model.properties.iter_enumerated().filter(|(_, property)| bodies.contains(&property.body));
        properties
            .filter_map(|(id, property)| Some((id, property.formula.as_ref()?.outer_instances.as_ref()?)))
            .collect()
    }

    /// The bounds of the subscripts of each `W[i]` whose subscript has `class`.
    fn find_named_copy_bounds(&self, class: ClassId) -> impl Iterator<Item = Word> {
        let threads = find_named_threads(self.program).filter(move |&(_, other_class)| other_class == class);
        threads.flat_map(|(thread, _)| [0, self.program.get_active_threads(thread).len() as Word])
    }

    fn find_breaking_bodies(&self, asymmetries: &[Asymmetry], indices: &Range<Word>) -> Vec<bool> {
        let mut is_breaking = vec![false; self.program.bodies.len()];
        for asymmetry in asymmetries.iter().filter(|asymmetry| asymmetry.kind.splits(indices)) {
            is_breaking[usize::from(asymmetry.body)] = true;
        }
        graph::mark_ancestors(&mut is_breaking, &[&self.instances.calls[..], &self.instances.starts[..]].concat());
        is_breaking
    }
}

/// Each thread that a property names as `W[i]`, with the class of `i`.
pub fn find_named_threads(program: &Program) -> impl Iterator<Item = (BodyId, ClassId)> {
    let get_named_thread = |usage: &IntegerUse| match (usage.kind, usage.subject) {
        (UseKind::CopyIndex(thread), UseSubject::Class(class)) => Some((thread, class)),
        _ => None,
    };
    program.integer_classes.uses.iter().filter_map(get_named_thread).unique()
}

/// The class of the thread's first parameter, if that is an `int` that it uses.
fn get_parameter_class(program: &Program, thread: BodyId) -> Option<ClassId> {
    let first_register = program.get_live_registers(program.bodies[thread].start).next()?;
    let is_parameter = first_register.register == Register(0) && program.model.bodies[thread].parameter_count > 0;
    first_register.class.filter(|_| is_parameter)
}

/// The class of the integers that identify the copies of `thread`.
fn get_index_class(program: &Program, thread: BodyId) -> Option<ClassId> {
    let subscript_class = find_named_threads(program).find(|&(body, _)| body == thread).map(|(_, class)| class);
    subscript_class.or_else(|| get_parameter_class(program, thread))
}
