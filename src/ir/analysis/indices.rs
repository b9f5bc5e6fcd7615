//! Finds which values of a class of `int`s the code cannot tell apart.

use std::ops::Range;

use bir_ext::provider::Item;
use itertools::Itertools;

use super::instances::InstanceCounts;
use super::liveness::Liveness;
use super::loop_order::{Location, LoopAnalysis, OrderDependence};
use crate::frontend::sema::model::BodyId;
use crate::frontend::source::Span;
use crate::ir::*;
use crate::support::arithmetic::Word;

/// Gives the members of each of `classes` the [`Sort::Index`] of its position, and all other `int`s [`Sort::Scalar`].
pub fn set_index_classes(program: &mut Program, classes: &[ClassId]) {
    let find_scalarset =
        |class: Option<ClassId>| classes.iter().position(|&other| Some(other) == class).map(ScalarsetId::from);
    let update_sort = |sort: &mut Sort, class: Option<ClassId>| {
        if class.is_some() {
            *sort = find_scalarset(class).map_or(Sort::Scalar, Sort::Index);
        }
    };
    let Program { globals, columns, value_types, bodies, points, integer_classes, .. } = program;
    globals.iter_mut().zip(&integer_classes.globals).for_each(|(sort, &class)| update_sort(sort, class));
    for (id, column) in columns.iter_mut_enumerated() {
        update_sort(&mut column.sort, integer_classes.columns[id]);
        column.subscripts = find_scalarset(integer_classes.subscripts[id]);
    }
    for (ty, classes) in value_types.iter_mut().zip(&integer_classes.parameters) {
        ty.parameters.iter_mut().zip(classes).for_each(|(sort, &class)| update_sort(sort, class));
    }
    let point_registers =
        points.iter_mut().flat_map(|point| point.temporaries.iter_mut().chain(point.live_locals.iter_mut().flatten()));
    bodies
        .iter_mut()
        .flat_map(|body| &mut body.locals)
        .chain(point_registers)
        .for_each(|live_register| update_sort(&mut live_register.sort, live_register.class));
}

/// Whether a value of type `ty` contains, at any depth, a word whose sort satisfies `predicate`.
pub fn contains_sort(program: &Program, ty: ValueTypeId, predicate: &impl Fn(Sort) -> bool) -> bool {
    let matches_sort = |&sort: &Sort| {
        if let Sort::Value(inner) = sort { contains_sort(program, inner, predicate) } else { predicate(sort) }
    };
    program.value_types[ty].parameters.iter().any(matches_sort)
}

/// A piece of code that treats some values of a class differently from others.
#[derive(Clone, Copy)]
pub struct Asymmetry {
    pub kind: AsymmetryKind,
    pub body: BodyId,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AsymmetryKind {
    Computed,
    OrderedLoop(OrderDependence),
    Constant(Word),
    Default(Word),
    /// It separates the values below this one from the rest.
    Threshold(Word),
}

impl AsymmetryKind {
    /// Whether it tells two of `indices` apart.
    pub fn splits(self, indices: &Range<Word>) -> bool {
        match self {
            Self::Computed | Self::OrderedLoop(_) => true,
            Self::Constant(word) | Self::Default(word) => indices.contains(&word),
            Self::Threshold(word) => word > indices.start && word < indices.end,
        }
    }
}

/// The bounds of the copy indices of each `active` thread whose parameter has `class`.
pub fn list_copy_bounds(program: &Program, class: ClassId) -> impl Iterator<Item = Asymmetry> {
    let threads = program.model.bodies.iter_enumerated().filter(move |&(id, body)| {
        body.parameter_count > 0
            && !program.get_active_threads(id).is_empty()
            && program.bodies[id].locals[0].class == Some(class)
    });
    threads.flat_map(|(id, body)| {
        let bounds = [0, program.get_active_threads(id).len() as Word];
        bounds.map(|bound| Asymmetry { kind: AsymmetryKind::Threshold(bound), body: id, span: body.span })
    })
}

/// The longest run of `values` that none of `asymmetries` splits, if it has at least two values.
pub fn find_symmetric_range(
    values: &Range<Word>,
    asymmetries: impl Iterator<Item = AsymmetryKind>,
) -> Option<Range<Word>> {
    let mut boundaries = vec![values.start, values.end];
    for kind in asymmetries.filter(|kind| kind.splits(values)) {
        match kind {
            AsymmetryKind::Computed | AsymmetryKind::OrderedLoop(_) => return None,
            AsymmetryKind::Constant(word) | AsymmetryKind::Default(word) => boundaries.extend([word, word + 1]),
            AsymmetryKind::Threshold(word) => boundaries.push(word),
        }
    }
    let runs = boundaries.into_iter().sorted().tuple_windows().map(|(start, end)| start..end);
    runs.max_by_key(|run| run.end - run.start).filter(|run| run.end - run.start >= 2)
}

/// The uses of one class.
#[derive(Default)]
pub struct ClassUses {
    pub asymmetries: Vec<Asymmetry>,
    /// The faults inside the loops over the class whose iterations commute.
    pub loop_faults: Vec<FaultId>,
}

pub struct UseClassifier<'a> {
    program: &'a Program,
    /// `None` if dead variables are part of the state.
    liveness: Option<&'a Liveness>,
    loops: LoopAnalysis<'a>,
    /// Treats every loop as commutative.
    ignores_loop_order: bool,
}

impl<'a> UseClassifier<'a> {
    pub fn new(
        program: &'a Program,
        instances: &InstanceCounts,
        liveness: Option<&'a Liveness>,
        reductions: Reductions,
    ) -> Self {
        let ignores_loop_order = !reductions.enforces(SoundnessCondition::LoopOrder);
        Self { program, liveness, loops: LoopAnalysis::new(program, instances, liveness), ignores_loop_order }
    }

    /// [`UseKind::Instance`] is left to the caller.
    pub fn classify_uses(&self, class: ClassId) -> ClassUses {
        let program = self.program;
        let mut class_uses = ClassUses::default();
        let mut array_lengths = Vec::new();
        let mut length_bounds = Vec::new();
        for &IntegerUse { subject, kind, body, span } in &program.integer_classes.uses {
            let mut add_asymmetry = |kind| class_uses.asymmetries.push(Asymmetry { kind, body, span });
            match (subject, kind) {
                (_, UseKind::Default(_, Some(location))) if !self.is_in_state(location) => {}
                (UseSubject::Value(ty), _) => {
                    for_each_default_word(program, ty, class, &mut |word| add_asymmetry(AsymmetryKind::Default(word)))
                }
                _ if subject != UseSubject::Class(class) => {}
                (_, UseKind::Computed) => add_asymmetry(AsymmetryKind::Computed),
                (_, UseKind::Constant(word)) => add_asymmetry(AsymmetryKind::Constant(word)),
                (_, UseKind::Default(word, _)) => add_asymmetry(AsymmetryKind::Default(word)),
                (_, UseKind::Threshold(word)) => add_asymmetry(AsymmetryKind::Threshold(word)),
                // It copies an array of the concrete system, where its length is a use already.
                (_, UseKind::NewArray(_))
                    if program.model.state_accessors.is_some_and(|accessors| accessors.write == body) => {}
                (_, UseKind::NewArray(length)) => {
                    let kind = length.map_or(AsymmetryKind::Computed, AsymmetryKind::Threshold);
                    array_lengths.push(kind);
                    add_asymmetry(kind)
                }
                (_, UseKind::LengthBound) => length_bounds.push((body, span)),
                (_, UseKind::Chosen { low, end }) => {
                    [low, end].into_iter().for_each(|bound| add_asymmetry(AsymmetryKind::Threshold(bound)))
                }
                (_, UseKind::Counter { continue_block }) => match self.loops.check_loop(continue_block) {
                    Ok(faults) => class_uses.loop_faults.extend(faults),
                    Err(OrderDependence::Conflict(_)) if self.ignores_loop_order => {}
                    Err(dependence) => add_asymmetry(AsymmetryKind::OrderedLoop(dependence)),
                },
                (_, UseKind::Quantified { quantifier, .. })
                    if let Some(layout) = &program.memory_layout
                        && layout.access_spans.iter().any(|&access| quantifier.contains(access)) =>
                {
                    add_asymmetry(AsymmetryKind::OrderedLoop(OrderDependence::Conflict(Location::Global(
                        layout.global,
                    ))))
                }
                (_, UseKind::Quantified { .. } | UseKind::CopyIndex(_) | UseKind::Instance) => {}
            }
        }
        // A short array prevents permutation only while it exists, and its length may outlive it as a pending bound.
        let pending_bounds = length_bounds.into_iter().unique_by(|&(body, _)| body);
        for ((body, span), kind) in pending_bounds.cartesian_product(array_lengths.into_iter().dedup().collect_vec()) {
            class_uses.asymmetries.push(Asymmetry { kind, body, span });
        }
        class_uses
    }

    fn is_in_state(&self, (point, register): (PointId, Register)) -> bool {
        let point = &self.program.points[point];
        self.liveness.is_none_or(|liveness| liveness.is_live(&point.get_entry_blocks(), register))
            || point.live_locals.as_ref().is_some_and(|locals| locals.iter().any(|local| local.register == register))
    }
}

/// Visits the words of `class` in the default value of `ty`.
fn for_each_default_word(program: &Program, ty: ValueTypeId, class: ClassId, visit: &mut impl FnMut(Word)) {
    let model = &program.model;
    let parts = match program.value_types[ty].origin {
        ValueOrigin::Record(record) => {
            model.records[record].fields.iter().map(|&field| model.fields[field].default).enumerate().collect_vec()
        }
        ValueOrigin::Extension(extension, index) => {
            let items = model.extensions[extension].provider.description().types[index].default.iter();
            let get_part = |item: &Item| {
                if let Item::Element(parameter, word) = *item { Some((parameter.into(), word)) } else { None }
            };
            items.filter_map(get_part).collect()
        }
        ValueOrigin::Collection(_) | ValueOrigin::History | ValueOrigin::Memory => Vec::new(),
    };
    for (parameter, word) in parts {
        if let Sort::Value(inner) = program.value_types[ty].parameters[parameter] {
            for_each_default_word(program, inner, class, visit);
        } else if program.integer_classes.parameters[ty][parameter] == Some(class) {
            visit(word);
        }
    }
}

impl Asymmetry {
    /// Names the construct and the remedy, for a class of thread indices.
    pub fn describe(self, program: &Program) -> String {
        const OUTSIDE_VALUE: &str = "a value that is no index, such as -1";
        match self.kind {
            AsymmetryKind::Computed => "a thread index is computed, or used in arithmetic or an ordered comparison; \
                                        use it only as a subscript and with `==` and `!=`"
                .into(),
            AsymmetryKind::Constant(word) => {
                format!(
                    "a constant distinguishes thread index {word}; quantify over all indices, or use {OUTSIDE_VALUE}"
                )
            }
            AsymmetryKind::Default(word) => {
                format!("the initial value {word} is also a thread index; start with {OUTSIDE_VALUE}")
            }
            AsymmetryKind::Threshold(word) => {
                format!("a bound separates thread indices < {word} from those >= {word}; range over all indices")
            }
            AsymmetryKind::OrderedLoop(dependence) => {
                format!(
                    "a `for` loop visits the thread indices in order, {}",
                    self.describe_dependence(program, dependence)
                )
            }
        }
    }

    pub(super) fn describe_dependence(self, program: &Program, dependence: OrderDependence) -> String {
        let model = &program.model;
        let location = match dependence {
            OrderDependence::Interleaved => {
                return "and other threads can run between iterations; put it inside `atomic`".into();
            }
            OrderDependence::Synchronizes => {
                return "and an iteration can wait, `assume`, lock or start a thread; move that out of the loop".into();
            }
            OrderDependence::ExitsEarly => return "and can end early; use `exists` or `forall`".into(),
            OrderDependence::TooLarge => return "and is too large to analyse; shorten its body".into(),
            OrderDependence::Conflict(Location::Global(global))
                if model.weak_memory.is_some_and(|memory| memory.global == global) =>
            {
                return "and weak memory makes the order of its accesses observable".into();
            }
            OrderDependence::Conflict(location) => location,
        };
        let name = match location {
            Location::Global(global) => Some(&model.globals[global].name),
            Location::Column(column) if let ObjectPart::Field(field) = program.columns[column].part => {
                Some(&model.fields[field].name)
            }
            Location::Column(_) => None,
            Location::Local(register) => (program.bodies[self.body].locals.get(usize::from(register)))
                .and_then(|local| Some(&model.bodies[self.body].locals[local.local?].name)),
        };
        let name = name.map_or("a local, an array or a collection".into(), |name| format!("`{name}`"));
        format!("and its iterations conflict on {name}; let each write only its own element, or add to a set or a sum")
    }
}
