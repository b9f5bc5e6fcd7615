//! The locals and the locations that a range of the model refers to, according to the typed model.

use rustc_hash::FxHashSet;

use crate::frontend::sema::model::{Expr, ExprKind, Model, RemoteReference};
use crate::frontend::sema::walk::{self, WalkEvent};
use crate::frontend::source::Span;

#[derive(Default)]
pub struct References {
    /// Each local by the span of its declaration, which is unique across bodies.
    pub locals: FxHashSet<Span>,
    /// `B@l` or `W[i]@l`.
    pub has_location_test: bool,
}

impl References {
    /// Collects from the expressions that lie within `span`.
    pub fn collect(model: &Model, span: Span) -> Self {
        let mut references = Self::default();
        for body in &model.bodies {
            let mut record = |expr: &Expr| match expr.kind {
                _ if !span.contains(expr.span) => {}
                ExprKind::Local(local) => _ = references.locals.insert(body.locals[local].span),
                ExprKind::ThreadsAt(..) | ExprKind::Remote(_, _, RemoteReference::At(_)) => {
                    references.has_location_test = true
                }
                _ => {}
            };
            walk::visit_code(&body.code, &mut |event| {
                if let WalkEvent::Store(place, _) = event {
                    record(place);
                }
                walk::visit_evaluated(event, &mut |root| walk::visit_nodes(root, &mut record));
            });
        }
        references
    }
}
