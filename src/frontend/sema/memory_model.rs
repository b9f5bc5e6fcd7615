//! The choice of a memory model, and what a weak one adds to the typed model.

use std::num::NonZeroU16;

use super::model::*;
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::arithmetic::NumberType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum MemoryModel {
    /// Sequential consistency.
    Sc,
    /// x86-TSO.
    Tso,
    /// RC11.
    C11,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySettings {
    pub model: MemoryModel,
    /// Under `tso`, the capacity of a store buffer. Under `c11`, the number of overwritten stores to one location whose
    /// order is kept.
    pub max_buffer: NonZeroU16,
}

impl MemorySettings {
    pub fn new(model: MemoryModel, max_buffer: Option<NonZeroU16>) -> Self {
        let default = if model == MemoryModel::Tso { 16 } else { 8 };
        Self { model, max_buffer: max_buffer.or(NonZeroU16::new(default)).expect("the default is not 0") }
    }
}

/// Present in a model that runs under `tso` or `c11`.
#[derive(Clone, Copy)]
pub struct WeakMemory {
    pub settings: MemorySettings,
    /// The hidden global that holds the store buffers, or the histories and views.
    pub global: GlobalId,
    /// The weakly fair alternative of the steps that make stores visible. Set if a property depends on fairness.
    pub propagation: Option<AlternativeId>,
    pub order_override: Option<OrderOverride>,
}

/// Replaces the orders of the atomic operation at `span`.
#[derive(Clone, Copy)]
pub struct OrderOverride {
    pub span: Span,
    pub access: AtomicAccess,
}

impl Model {
    /// The atomic operations, with the span of each call.
    pub fn list_atomic_calls(&self) -> Vec<(Span, &AtomicCall)> {
        let mut calls = Vec::new();
        for body in &self.bodies {
            walk::visit_all_nodes(&body.code, &mut |node| {
                if let ExprKind::Atomic(call) = &node.kind {
                    calls.push((node.span, &**call));
                }
            });
        }
        calls
    }

    /// `c11` if the model names an order other than `seq_cst`, and otherwise `sc`.
    pub fn get_default_memory_model(&self) -> MemoryModel {
        let is_weak = |AtomicAccess { order, failure_order, .. }| {
            order != MemoryOrder::SeqCst || failure_order.is_some_and(|order| order != MemoryOrder::SeqCst)
        };
        let has_weak_order = self.list_atomic_calls().iter().any(|(_, call)| is_weak(call.access));
        if has_weak_order { MemoryModel::C11 } else { MemoryModel::Sc }
    }

    /// Must precede lowering, and be called at most once.
    pub fn set_memory_model(
        &mut self,
        settings: MemorySettings,
        order_override: Option<OrderOverride>,
    ) -> Result<(), Diagnostic> {
        if settings.model == MemoryModel::Sc {
            return Ok(());
        }
        if self.presentation.is_some() {
            let message = format!("a Promela model cannot be checked with `--memory {}`", settings.model);
            return Err(Diagnostic::error("conflicting-options", message)
                .with_help("each of its statements is indivisible, and would be a fence"));
        }
        let span = self.bodies[self.initialisers].span;
        let needs_fairness =
            !self.lock_freedom_checks.is_empty() || self.properties.iter().any(|property| property.formula.is_some());
        if let Some(last) = self.alternatives.raw.get(MAX_FAIR_ALTERNATIVES - 1).filter(|_| needs_fairness) {
            let message = format!("weak memory needs one of the {MAX_FAIR_ALTERNATIVES} fair alternatives");
            return Err(Diagnostic::error("conflicting-options", message).with_label(last.span, "this takes the last"));
        }
        let propagation = needs_fairness
            .then(|| self.alternatives.push_and_get_key(FairAlternative { span, fairness: Fairness::Weak }));
        let ty = Type::Number(NumberType::Long, None);
        let global = self.globals.push_and_get_key(Variable::new("(memory)".into(), span, ty, StorageRole::Stored));
        self.weak_memory = Some(WeakMemory { settings, global, propagation, order_override });
        Ok(())
    }

    /// The operation and the orders of `call`, which is at `span`.
    pub fn get_atomic_access(&self, call: &AtomicCall, span: Span) -> AtomicAccess {
        let order_override = self.weak_memory.and_then(|memory| memory.order_override);
        order_override.filter(|it| it.span == span).map_or(call.access, |it| it.access)
    }

    pub fn get_memory_model(&self) -> MemoryModel {
        self.weak_memory.map_or(MemoryModel::Sc, |memory| memory.settings.model)
    }

    /// The alternative of [`WeakMemory::propagation`], as a mask.
    pub fn get_propagation_mask(&self) -> AlternativeMask {
        self.weak_memory.and_then(|memory| memory.propagation).map_or(0, |alternative| 1 << alternative.0)
    }
}
