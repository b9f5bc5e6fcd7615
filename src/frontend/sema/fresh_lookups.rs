//! Warns about a lookup of a newly allocated record, which no collection can contain.

use bir_ext::provider::{self, Operation};
use rustc_hash::FxHashMap;

use super::model::{Expr, ExprKind, ExtensionArgument, ExtensionCall, LocalId, Model, Type};
use super::walk::{self, WalkEvent};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::quote;

struct FreshLookupAnalysis<'a> {
    model: &'a Model,
    /// The locals that hold the only reference to a new record, each with the span of the allocation.
    fresh_locals: FxHashMap<LocalId, Span>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

pub fn warn_fresh_lookups(model: &Model, diagnostics: &mut Vec<Diagnostic>) {
    if model.extensions.is_empty() {
        return;
    }
    for body in &model.bodies {
        let mut analysis = FreshLookupAnalysis { model, fresh_locals: FxHashMap::default(), diagnostics };
        walk::visit_code(&body.code, &mut |event| analysis.visit_event(event));
    }
}

/// Whether `operation` only compares its arguments with the receiver's elements, and does not store them.
fn is_lookup(operation: &Operation) -> bool {
    let is_extension_type = |ty: &provider::Type| matches!(ty, provider::Type::Own(..));
    // The signature does not distinguish removal from insertion, so use the name.
    let stores_no_argument = !operation.writes || operation.name.starts_with("remove");
    stores_no_argument
        && operation.parameters.first().is_some_and(|receiver| is_extension_type(&receiver.ty))
        && !operation.result.iter().any(is_extension_type)
}

impl FreshLookupAnalysis<'_> {
    fn visit_event(&mut self, event: WalkEvent) {
        match event {
            WalkEvent::Action(_) | WalkEvent::Call(_) | WalkEvent::Selection(_) => {}
            WalkEvent::Boundary => self.fresh_locals = FxHashMap::default(),
            WalkEvent::Evaluate(value) | WalkEvent::Assert(value) => self.visit_read(value),
            WalkEvent::Store(place, value) => {
                let allocation_span = value
                    .filter(|value| matches!(value.kind, ExprKind::New | ExprKind::NewRecord(_)))
                    .map(|value| value.span);
                if let Some(value) = value {
                    self.visit_read(value);
                }
                match (&place.kind, allocation_span) {
                    (ExprKind::Local(local), Some(allocation_span)) => {
                        _ = self.fresh_locals.insert(*local, allocation_span)
                    }
                    _ => self.visit_read(place),
                }
            }
        }
    }

    /// Any use of a local, other than a field access or a lookup, may let its record escape.
    fn visit_read(&mut self, value: &Expr) {
        match &value.kind {
            ExprKind::Local(local) => _ = self.fresh_locals.remove(local),
            ExprKind::Field(owner, _) if matches!(owner.kind, ExprKind::Local(_)) => {}
            ExprKind::Extension(call) if is_lookup(self.get_operation(call)) => {
                walk::visit_operands(value, &mut |argument| {
                    let is_plain = |call_argument: &ExtensionArgument| matches!(call_argument, ExtensionArgument::Plain(expr) if std::ptr::eq(expr, argument));
                    if !(call.arguments.iter().any(is_plain) && self.warn_if_fresh(argument)) {
                        self.visit_read(argument);
                    }
                });
            }
            _ => walk::visit_operands(value, &mut |operand| self.visit_read(operand)),
        }
    }

    fn get_operation(&self, call: &ExtensionCall) -> &Operation {
        &self.model.extensions[call.extension].provider.description().operations[call.operation]
    }

    /// Warns if `argument` is a newly allocated record. Returns whether it warned.
    fn warn_if_fresh(&mut self, argument: &Expr) -> bool {
        let Type::Record(record) = argument.ty else { return false };
        let name = quote(&self.model.records[record].name);
        let warning = Diagnostic::warning("fresh-lookup", format!("a new {name} is in no collection"))
            .with_label(argument.span, "records are compared by identity, so this is never found")
            .with_help("a `value record` is compared by its content");
        self.diagnostics.push(match argument.kind {
            ExprKind::New | ExprKind::NewRecord(_) => warning,
            ExprKind::Local(local) if let Some(&allocation_span) = self.fresh_locals.get(&local) => {
                warning.with_label(allocation_span, "made here")
            }
            _ => return false,
        });
        true
    }
}
