//! Records each resolved name for the language server, if `TypeChecker::references` is enabled.

use super::checker::TypeChecker;
use super::model::{BodyId, EnumId, FieldId};
use crate::frontend::source::Span;

#[derive(Clone, Copy)]
pub enum Resolution {
    /// The member or local that is declared at this span.
    Declared(Span),
    /// An item of the constant group or the extension whose name is at this span.
    MemberOf(Span),
    Element(EnumId),
    Field(FieldId),
    Location(BodyId),
}

impl TypeChecker<'_> {
    pub fn record_reference(&self, name: Span, resolution: Resolution) {
        if let Some(references) = &self.references {
            references.borrow_mut().push((name, resolution));
        }
    }

    /// Records the local or the member that the unqualified `name` resolves to.
    pub fn record_unqualified_reference(&self, name: Span) {
        if self.references.is_some() {
            let local = self.scope.find_local(self.get_text(name)).map(|local| self.scope.locals[local].span);
            let declaration_span = local.or_else(|| self.members.get(self.get_text(name)).map(|&(_, span)| span));
            if let Some(declaration_span) = declaration_span {
                self.record_reference(name, Resolution::Declared(declaration_span));
            }
        }
    }
}
