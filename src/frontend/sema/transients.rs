//! Determines which `transient` variables can be omitted from the state.
//!
//! A read is *exposed* unless the same low-level step has already assigned the variable: only an exposed read can
//! observe a value stored in the state. A read is *relevant* unless it is part of a fault-free value that is assigned
//! to a transient variable with no relevant reads. A variable is stored if and only if it has a read that is both
//! exposed and relevant.

use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{BodyId, Code, Expr, ExprKind, GlobalId, LocalId, Model, RemoteReference, StorageRole, Type};
use super::walk::{self, WalkEvent};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::quote;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum VariableRef {
    Global(GlobalId),
    Local(BodyId, LocalId),
}

struct VariableRead {
    variable_ref: VariableRef,
    span: Span,
    is_exposed: bool,
}

pub fn assign_storage_roles(model: &mut Model, transients: &[VariableRef], diagnostics: &mut Vec<Diagnostic>) {
    if transients.is_empty() {
        return;
    }
    let (mut relevant_reads, mut flows) = find_reads(model, &transients.iter().copied().collect());
    let mut stored: FxHashMap<VariableRef, Span> = FxHashMap::default();
    while let Some(read) = relevant_reads.pop() {
        if read.is_exposed {
            stored.entry(read.variable_ref).and_modify(|first| *first = read.span.min(*first)).or_insert(read.span);
        }
        relevant_reads.extend(flows.remove(&read.variable_ref).into_iter().flatten());
    }
    for variable_ref in transients {
        let variable = match *variable_ref {
            VariableRef::Global(global) => &mut model.globals[global],
            VariableRef::Local(body, local) => &mut model.bodies[body].locals[local],
        };
        match stored.get(variable_ref) {
            None => variable.role = StorageRole::Scratch,
            Some(&read) => diagnostics.push(
                Diagnostic::warning(
                    "transient-stored",
                    format!("{} must be stored in the state", quote(&variable.name)),
                )
                .with_label(variable.span, "declared `transient`")
                .with_label(read, "may read a value from an earlier step")
                .with_help("leaving it out of the state could change the verdict"),
            ),
        }
    }
}

/// Returns the directly relevant reads, and the other reads grouped by the variable that they flow into.
fn find_reads(
    model: &Model,
    transients: &FxHashSet<VariableRef>,
) -> (Vec<VariableRead>, FxHashMap<VariableRef, Vec<VariableRead>>) {
    let mut relevant_reads = Vec::new();
    let mut flows = FxHashMap::<VariableRef, Vec<VariableRead>>::default();
    for (id, body) in model.bodies.iter_enumerated() {
        let as_transient = |expr: &Expr| {
            let variable_ref = match expr.kind {
                ExprKind::Global(global) => VariableRef::Global(global),
                ExprKind::Local(local) => VariableRef::Local(id, local),
                ExprKind::Remote(thread, _, RemoteReference::Local(local)) => VariableRef::Local(thread, local),
                _ => return None,
            };
            transients.get(&variable_ref).copied()
        };
        let mut assigned = FxHashSet::default();
        walk::visit_code(&body.code, &mut |event| {
            let (target, value) =
                if let WalkEvent::Store(place, value) = event { (as_transient(place), value) } else { (None, None) };
            let reads = match target.filter(|_| value.is_some_and(is_fault_free)) {
                Some(target) => flows.entry(target).or_default(),
                None => &mut relevant_reads,
            };
            walk::visit_evaluated(event, &mut |value| {
                walk::visit_nodes(value, &mut |node| {
                    reads.extend(as_transient(node).map(|variable_ref| VariableRead {
                        variable_ref,
                        span: node.span,
                        is_exposed: !assigned.contains(&variable_ref),
                    }));
                });
            });
            match event {
                WalkEvent::Boundary => assigned = FxHashSet::default(),
                _ => assigned.extend(target.filter(|_| matches!(body.code, Code::Locations { .. }))),
            }
        });
    }
    (relevant_reads, flows)
}

/// Whether evaluating `value` cannot fault, and makes the same accesses for all values of its variables.
fn is_fault_free(value: &Expr) -> bool {
    let mut fault_free = true;
    walk::visit_nodes(value, &mut |node| {
        fault_free &= match &node.kind {
            ExprKind::Constant(_) | ExprKind::Global(_) | ExprKind::Local(_) => true,
            ExprKind::Not(_) | ExprKind::Negate(_) | ExprKind::Indivisible(_) => true,
            ExprKind::Convert(_) => matches!(node.ty, Type::Number(_, range) if range.is_none_or(|range| range.wraps)),
            ExprKind::Binary(operator, number_type, left, right) => {
                let divides_safely = matches!(right.kind, ExprKind::Constant(divisor) if divisor != 0);
                matches!(left.ty, Type::Number(..) | Type::Boolean | Type::Enum(_) | Type::Symmetric(_))
                    && (!operator.faults_on_zero(*number_type) || divides_safely)
            }
            _ => false,
        };
    });
    fault_free
}
