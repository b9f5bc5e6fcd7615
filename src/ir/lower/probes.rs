//! Emits the probes for coverage and race detection.

use indexmap::IndexSet;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::Dfs;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::builder::BodyContext;
use super::sorts::SortVariable;
use super::{Lowering, UnresolvedProgram};
use crate::frontend::sema::model::{Action, ActionKind, BodyKind, Code, Expr, ExprKind, Selection, Type};
use crate::frontend::sema::walk;
use crate::frontend::source::Span;
use crate::ir::*;

/// The standard extensions whose operations never race.
const SYNCHRONISATION_EXTENSIONS: [&str; 4] = ["Channel", "Semaphore", "Barrier", "Cell"];

pub fn is_synchronisation_type(model: &Model, ty: &Type) -> bool {
    matches!(*ty, Type::Extension(extension, ..)
        if SYNCHRONISATION_EXTENSIONS.contains(&&*model.extensions[extension].provider.description().name))
}

#[derive(Default)]
pub struct ProbeTable {
    pub flags: InstrumentationFlags,
    /// Deduplicated, because a guard is lowered a second time for the `else` option of its `choose`.
    sites: IndexSet<Site, FxBuildHasher>,
    accesses: TiVec<AccessId, SharedAccess>,
    /// Bodies that may also run outside the search. They get no coverage sites, which could be falsely reported as
    /// unreached.
    uninstrumented_bodies: FxHashSet<BodyId>,
}

impl ProbeTable {
    pub fn new(model: &Model, flags: InstrumentationFlags) -> Self {
        let mut calls = DiGraphMap::<BodyId, ()>::new();
        for (id, body) in model.bodies.iter_enumerated() {
            calls.add_node(id);
            walk::visit_code(&body.code, &mut |event| {
                walk::visit_evaluated(event, &mut |value| {
                    walk::visit_nodes(value, &mut |expr| {
                        if let ExprKind::Fun(callee, _) = expr.kind {
                            calls.add_edge(id, callee, ());
                        }
                    });
                });
            });
        }
        let property_bodies = model.properties.iter().map(|property| property.body);
        let called_bodies: FxHashSet<_> =
            calls.all_edges().map(|(_, callee, _)| callee).chain(property_bodies).collect();
        let mut search = Dfs::new(&calls, model.initialisers);
        search.stack.extend(model.linearizability_checks.iter().flat_map(|check| &check.specification_bodies));
        search.stack.extend(model.list_transition_checks().flat_map(|(_, check)| [check.snapshot, check.condition]));
        search
            .stack
            .extend(calls.nodes().filter(|id| model.bodies[*id].kind == BodyKind::Fun && !called_bodies.contains(id)));
        Self { flags, uninstrumented_bodies: std::iter::from_fn(|| search.next(&calls)).collect(), ..Self::default() }
    }

    /// Removes the access probes whose target cannot race. `columns` maps unresolved columns to solved ones.
    pub fn finish(mut self, blocks: &mut TiVec<BlockId, Block>, columns: &[ColumnId]) -> Instrumentation {
        for access in &mut self.accesses {
            if let AccessTarget::Column(column) = &mut access.target {
                *column = columns[usize::from(*column)];
            }
        }
        let collect_targets = |predicate: fn(&SharedAccess) -> bool| -> FxHashSet<_> {
            self.accesses.iter().filter(|access| predicate(access)).map(|access| access.target).collect()
        };
        let racy_targets = &collect_targets(|access| access.is_write) & &collect_targets(|access| !access.is_atomic);
        let racy_targets = &racy_targets | &collect_targets(|access| access.is_reuse);
        let is_redundant = |op: &Op| matches!(*op, Op::Probe(ProbeOp::Access(id, ..)) if !racy_targets.contains(&self.accesses[id].target));
        blocks.iter_mut().for_each(|block| block.ops.retain(|op| !is_redundant(op)));
        Instrumentation { flags: self.flags, sites: self.sites.into_iter().collect(), accesses: self.accesses }
    }
}

impl UnresolvedProgram {
    /// Prepends `skipped` to each step of `point`. A thread that starts at `point` would otherwise never run the probes
    /// between the body's entry and `point`.
    pub(super) fn prepend_probes(&mut self, point: PointId, skipped: &[Op]) {
        let (control_point, _) = &self.points[point];
        for block in control_point.get_entry_blocks() {
            self.blocks[block].ops.splice(0..0, skipped.iter().cloned());
        }
    }
}

fn is_false(condition: &Expr) -> bool {
    matches!(condition.kind, ExprKind::Constant(0))
}

/// `assert false` marks code that is expected to be unreachable.
pub fn is_assert_false(action: &Action) -> bool {
    matches!(&action.kind, ActionKind::Assert(condition, _) if is_false(condition))
}

/// Whether control never continues after `action`.
pub fn is_diverging(action: &Action) -> bool {
    match &action.kind {
        ActionKind::Assume(condition) => is_false(condition),
        kind => matches!(kind, ActionKind::Throw(_) | ActionKind::Exit),
    }
}

impl Lowering<'_> {
    pub(super) fn emit_site_probe(&mut self, kind: SiteKind, span: Span) {
        let probes = &mut self.program.probes;
        if !probes.uninstrumented_bodies.contains(&self.context.body) {
            let site = probes.sites.insert_full(Site { kind, span }).0;
            self.emit(Op::Probe(ProbeOp::SiteHit(site.into())));
        }
    }

    pub(super) fn emit_bound_probe(&mut self, span: Span) {
        let (site, _) = self.program.probes.sites.insert_full(Site { kind: SiteKind::BufferBound, span });
        self.emit(Op::Probe(ProbeOp::SiteHit(site.into())));
    }

    /// Lowers an action of a high-level body. Its coverage probe follows it, or precedes it if it diverges.
    pub(super) fn lower_action_statement(&mut self, action: &Action, span: Span) {
        if is_diverging(action) {
            self.emit_site_probe(SiteKind::Step, span);
        }
        self.lower_action(action);
        match &action.kind {
            _ if is_diverging(action) => {}
            ActionKind::Assert(..) => {}
            ActionKind::Assume(condition) => self.emit_site_probe(SiteKind::Guard, condition.span),
            _ => self.emit_site_probe(SiteKind::Step, span),
        }
    }

    pub(super) fn emit_assertion_probe(&mut self, assertion: &Action) {
        if !is_assert_false(assertion) {
            self.emit_site_probe(SiteKind::Assertion, assertion.span);
        }
    }

    pub(super) fn emit_guard_probes(&mut self, guard: Option<&Expr>, selection: Option<&Selection>) {
        for span in guard.map(|guard| guard.span).into_iter().chain(selection.map(|selection| selection.span)) {
            self.emit_site_probe(SiteKind::Guard, span);
        }
    }

    /// Emitted on both branches of the condition of an `if` or a `while`.
    pub(super) fn emit_condition_probe(&mut self, condition: &Expr) {
        if !matches!(condition.kind, ExprKind::Constant(_)) {
            self.emit_site_probe(SiteKind::Step, condition.span);
        }
    }

    /// Runs `lower` for code inside `<…>`, which is already one step, and marks its accesses as atomic for race
    /// detection. Under weak memory it is a fence, which `span` names.
    pub(super) fn with_atomic_brackets<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> T) -> T {
        let marks_atomic =
            self.program.probes.flags.races && matches!(self.model.bodies[self.context.body].code, Code::Statements(_));
        let was_atomic = self.context.is_atomic;
        self.context.is_atomic |= marks_atomic;
        let result = self.with_fence(span, lower);
        self.context.is_atomic = was_atomic;
        result
    }

    /// Emitted before a false `assume` drops the transition. The earlier accesses still count, because other threads
    /// may run between them and the `assume`.
    pub(super) fn emit_commit_probe(&mut self) {
        if self.program.probes.flags.races && self.context.is_interleaved && !self.context.is_atomic {
            self.emit(Op::Probe(ProbeOp::CommitAccesses));
        }
    }

    /// Emits the probe for a read or write of the variable, field or element `expr`, whose location is `resolved`.
    pub(super) fn emit_place_probe(
        &mut self,
        expr: &Expr,
        resolved: Result<(Place, SortVariable), Register>,
        is_write: bool,
    ) {
        if !self.program.probes.flags.races
            || !self.write_sets.may_change(expr)
            || self.model.is_ghost_place(self.context.body, expr)
        {
            return;
        }
        match (resolved, &expr.kind) {
            (Ok((place, _)), _) => self.emit_access_probe(place, expr.span, is_write),
            // A `transient` global is shared between threads although it is not stored in the state.
            (Err(_), &ExprKind::Global(global)) => {
                self.begin_access(expr.span);
                self.emit_access_probe(Place::Global(global), expr.span, is_write);
            }
            (Err(_), _) => {}
        }
    }

    pub(super) fn emit_access_probe(&mut self, place: Place, span: Span, is_write: bool) {
        let (target, object, index) = place.to_access_target();
        let is_volatile = match target {
            AccessTarget::Global(global) => self.model.globals[global].volatile,
            AccessTarget::Column(column) => match self.program.columns[column] {
                (_, ObjectPart::Field(field)) => self.model.fields[field].volatile,
                (_, ObjectPart::Content(ref ty)) => is_synchronisation_type(self.model, ty),
                _ => false,
            },
        };
        let is_setup = self.model.bodies[self.context.body].kind == BodyKind::Setup;
        if self.program.probes.flags.races && !is_volatile && !is_setup {
            let is_reuse =
                matches!(target, AccessTarget::Column(column) if self.program.columns[column].1 == ObjectPart::Freed);
            let BodyContext { is_atomic, anchor, .. } = self.context;
            let access = SharedAccess { target, is_write, is_atomic, is_reuse, span, anchor };
            let id = self.program.probes.accesses.push_and_get_key(access);
            self.emit(Op::Probe(ProbeOp::Access(id, object, index)));
        }
    }
}
