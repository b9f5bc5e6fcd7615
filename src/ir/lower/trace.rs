//! Records the trace points of the program.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::sorts::{SortSolution, SortVariable};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{BodyKind, LocalId, Type};
use crate::frontend::source::Span;
use crate::ir::*;

impl Lowering<'_> {
    pub(super) fn trace_marker(&mut self, kind: TraceKind, span: Span) {
        self.trace_value(kind, span, None, None);
    }

    /// Adds a trace point at the current position. No step boundary may lie between it and the computation of `value`
    /// or `collection`, since a trace point keeps no register alive.
    pub(super) fn trace_value(
        &mut self,
        kind: TraceKind,
        span: Span,
        value: Option<(SortedOperand, &Type)>,
        collection: Option<SortedOperand>,
    ) {
        let is_in_declared_fun = || {
            self.model.bodies[self.context.body].kind == BodyKind::Fun
                && self.model.properties.iter().all(|property| property.body != self.context.body)
        };
        // A fun is reported by its result, not by the calls that compute it.
        if matches!(kind, TraceKind::Result { .. }) && is_in_declared_fun() {
            return;
        }
        let point = self.program.trace.points.push_and_get_key(TracePoint {
            op_count: self.program.blocks[self.context.block].ops.len(),
            kind,
            span,
            value: value.map(|(value, ty)| (value.operand, value.sort_variable, ty.clone())),
            collection: collection.map(|collection| (collection.operand, collection.sort_variable)),
        });
        self.context.trace_points.push((self.context.block, point));
    }

    /// Traces the value of a bound variable, unless the compiler introduced it.
    pub(super) fn trace_variable(&mut self, kind: TraceKind, local: LocalId, collection: Option<SortedOperand>) {
        let variable = &self.model.bodies[self.context.body].locals[local];
        if !variable.name.is_empty() {
            let value = self.get_register_value(self.context.locals[&local]);
            self.trace_value(kind, variable.span, Some((value, &variable.ty)), collection);
        }
    }

    /// Runs `lower` for code that is evaluated for each candidate element, and discards its trace points.
    pub(super) fn without_tracing<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let point_count = self.context.trace_points.len();
        let result = lower(self);
        self.context.trace_points.truncate(point_count);
        result
    }

    /// Completes the trace table for the current body's blocks, before their registers and probes are changed.
    pub(super) fn finish_body_trace(&mut self, first_block: BlockId) {
        let registers = &self.context.registers;
        let declared_locals: FxHashMap<_, _> =
            self.context.locals.iter().map(|(&local, &register)| (register, local)).collect();
        let table = &mut self.program.trace;
        for block in &self.program.blocks[first_block..] {
            let operands =
                block.ops.iter().map(Op::registers).flat_map(|(read, written)| read.into_iter().chain(written));
            let mut locals: Vec<_> = (operands.chain(block.exit.registers()))
                .filter_map(|register| registers.get_bound_local(register).or(declared_locals.get(&register).copied()))
                .collect();
            locals.retain(|&local| !self.model.bodies[block.body].locals[local].name.is_empty());
            locals.sort_unstable();
            locals.dedup();
            table.blocks.push(BlockTrace { points: Vec::new(), locals });
        }
        let mut probe_indices = FxHashMap::default();
        for &(block, id) in &self.context.trace_points {
            table.blocks[block].points.push(id);
            let TracePoint { op_count, value, collection, .. } = &mut table.points[id];
            let probes = probe_indices
                .entry(block)
                .or_insert_with(|| self.program.blocks[block].ops.iter().positions(Op::is_probe).collect_vec());
            *op_count -= probes.partition_point(|index| index < op_count);
            let operands = value.iter_mut().map(|(operand, ..)| operand);
            for operand in operands.chain(collection.iter_mut().map(|(operand, _)| operand)) {
                if let Operand::Register(register) = operand {
                    *register = registers.get_frame_register(*register);
                }
            }
        }
    }
}

impl TraceTable<SortVariable> {
    pub(super) fn resolve_sorts(self, solution: &SortSolution) -> TraceTable {
        let resolve_point =
            |TracePoint { op_count, kind, span, value, collection }: TracePoint<SortVariable>| TracePoint {
                op_count,
                kind,
                span,
                value: value.map(|(operand, sort_variable, ty)| (operand, solution.sorts[sort_variable], ty)),
                collection: collection.map(|(operand, sort_variable)| (operand, solution.sorts[sort_variable])),
            };
        TraceTable { points: self.points.into_iter().map(resolve_point).collect(), blocks: self.blocks }
    }
}
