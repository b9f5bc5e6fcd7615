//! Type checking of `for`. A loop over anything but a range in ascending order is expanded to simpler statements.

use super::checker::TypeChecker;
use super::collections::make_collection_operation;
use super::expressions::make_constant;
use super::model::{
    Binder, ChooseOption, CollectionKind, CollectionOperation, Domain, Expr, ExprKind, LocalId, Selection, Statement,
    StatementKind, StorageRole, Type,
};
use super::order_independence::is_order_independent;
use super::types::{ERROR_TYPE, INT};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::ast;
use crate::support::arithmetic::{NumberType, Operator};

/// A checked loop that remains to be expanded.
struct Loop {
    /// The span of `variable in domain`, which the statements of the expansion have.
    span: Span,
    variable: LocalId,
    body: Vec<Statement>,
    /// The statements that precede the loop.
    setup: Vec<Statement>,
    /// If set, the loop ranges over the indices of the array in this local, and reads an element in each iteration.
    array: Option<LocalId>,
}

impl TypeChecker<'_> {
    /// Declares the variable in the current scope.
    pub fn check_for(
        &mut self,
        is_any_order: bool,
        name: Span,
        syntax: &ast::Domain,
        body: &[ast::Statement],
    ) -> Option<StatementKind> {
        let (domain, ty) = self.check_domain(syntax).map_or((None, ERROR_TYPE), |(domain, ty)| (Some(domain), ty));
        let variable = self.declare_read_only_local(name, ty.clone());
        let body = self.check_loop_body(body);
        let span = Span { start: name.start, end: syntax.span().end };
        let mut expansion = Loop { span, variable, body: body?, setup: Vec::new(), array: None };
        let (domain, ty) = match domain? {
            domain if !is_any_order && !self.model.is_ordered(&domain, &ty) => {
                let error = Diagnostic::error("unordered", format!("{} has no order", self.quote_span(syntax.span())));
                return self.fail(
                    error
                        .with_label(syntax.span(), "`for` needs an array, a sequence, a range or an enum")
                        .with_help(format!("`for any {} in …` tries every order", self.get_text(name))),
                );
            }
            Domain::Range(low, high) if !is_any_order => {
                self.scope.locals[variable].role = StorageRole::Bound;
                return Some(StatementKind::For { variable, low, high, body: expansion.body });
            }
            Domain::Elements(array @ Expr { ty: Type::Array(_), .. }) => {
                let array = self.add_loop_state(&mut expansion, array);
                expansion.array = Some(array);
                let length = Expr {
                    span,
                    ty: INT,
                    kind: ExprKind::Length(Box::new(self.scope.make_local_expr(array, syntax.span()))),
                };
                (Domain::Range(make_constant(span, INT, 0), length), INT)
            }
            domain => (domain, ty),
        };
        let has_duplicates = match &domain {
            Domain::Range(..) => false,
            Domain::Elements(collection) => !matches!(
                self.model.get_collection_kind(&collection.ty),
                Some(CollectionKind::Set | CollectionKind::Map)
            ),
        };
        // Outside `atomic`, other threads can observe the order of the writes.
        let needs_every_order = is_any_order
            && !(self.scope.is_atomic
                && expansion.array.is_none()
                && is_order_independent(&expansion.body, variable, has_duplicates));
        let kind = match domain {
            _ if needs_every_order => {
                let kind = if has_duplicates { CollectionKind::Multiset } else { CollectionKind::Set };
                let elements = self.make_snapshot(domain, ty.clone(), kind, span);
                self.expand_every_order(&mut expansion, elements, ty)
            }
            Domain::Range(low, high) if !is_any_order => {
                let index = self.scope.add_hidden_local(span, INT, StorageRole::Bound);
                let body = self.take_iteration(&mut expansion, self.scope.make_local_expr(index, span));
                StatementKind::For { variable: index, low, high, body }
            }
            _ => {
                let mut elements = self.make_snapshot(domain, ty.clone(), CollectionKind::Sequence, span);
                if let ExprKind::Comprehension { is_order_irrelevant, .. } = &mut elements.kind {
                    *is_order_irrelevant |= is_any_order;
                }
                self.expand_sequence_order(&mut expansion, elements, ty)
            }
        };
        expansion.setup.push(Statement { span, kind });
        Some(StatementKind::Block(expansion.setup))
    }

    fn add_loop_state(&mut self, expansion: &mut Loop, value: Expr) -> LocalId {
        let (local, assignment) = self.assign_hidden_local(value, expansion.span);
        expansion.setup.push(assignment);
        local
    }

    /// Returns the statements of the iteration for `item`, which is an element or an index of the array.
    fn take_iteration(&self, expansion: &mut Loop, item: Expr) -> Vec<Statement> {
        let span = expansion.span;
        let element = match expansion.array {
            Some(array) => {
                let kind = ExprKind::Element(Box::new(self.scope.make_local_expr(array, span)), Box::new(item));
                Expr { span, ty: self.scope.locals[expansion.variable].ty.clone(), kind }
            }
            None => item,
        };
        [self.make_assignment(expansion.variable, element, span)].into_iter().chain(expansion.body.drain(..)).collect()
    }

    /// Returns a selection of one element of `domain`, and its hidden variable.
    pub fn make_selection(&mut self, domain: Domain, element: Type, span: Span) -> (Selection, LocalId) {
        let variable = self.scope.add_hidden_local(span, element, StorageRole::Bound);
        (Selection { span, binders: vec![Binder { domain, variables: vec![variable] }], filter: None }, variable)
    }

    /// Returns the elements of `domain` as an immutable collection of `kind`.
    fn make_snapshot(&mut self, domain: Domain, element: Type, kind: CollectionKind, span: Span) -> Expr {
        let ty = Type::Collection(kind, [element.clone()].into());
        match domain {
            Domain::Elements(collection) if collection.ty == ty => collection,
            domain => {
                let (selection, variable) = self.make_selection(domain, element, span);
                let values = vec![self.scope.make_local_expr(variable, span)];
                Expr {
                    span,
                    ty,
                    kind: ExprKind::Comprehension {
                        selection: Box::new(selection),
                        values,
                        is_order_irrelevant: false,
                    },
                }
            }
        }
    }

    /// `for i in 0 .. sequence.size do x := sequence[i]; … end`
    fn expand_sequence_order(&mut self, expansion: &mut Loop, sequence: Expr, element: Type) -> StatementKind {
        let span = expansion.span;
        let sequence = self.add_loop_state(expansion, sequence);
        let index = self.scope.add_hidden_local(span, INT, StorageRole::Bound);
        let read = |local| self.scope.make_local_expr(local, span);
        let high = make_collection_operation(CollectionOperation::Size, vec![read(sequence)], INT, span);
        let item =
            make_collection_operation(CollectionOperation::Get, vec![read(sequence), read(index)], element, span);
        StatementKind::For {
            variable: index,
            low: make_constant(span, INT, 0),
            high,
            body: self.take_iteration(expansion, item),
        }
    }

    /// `while remaining != set() do with x in remaining do remaining := remaining - set(x); … end end`
    fn expand_every_order(&mut self, expansion: &mut Loop, elements: Expr, element: Type) -> StatementKind {
        let span = expansion.span;
        let ty = elements.ty.clone();
        let remaining = self.add_loop_state(expansion, elements);
        let (selection, item) =
            self.make_selection(Domain::Elements(self.scope.make_local_expr(remaining, span)), element, span);
        let read = |local| self.scope.make_local_expr(local, span);
        let make_literal =
            |elements| make_collection_operation(CollectionOperation::Literal, elements, ty.clone(), span);
        let operands = vec![read(remaining), make_literal(vec![read(item)])];
        let rest = make_collection_operation(CollectionOperation::Difference, operands, ty.clone(), span);
        let mut body = self.take_iteration(expansion, read(item));
        body.insert(0, self.make_assignment(remaining, rest, span));
        let option =
            ChooseOption { span, label: None, alternative: None, guard: None, selection: Some(selection), body };
        let choice = Statement { span, kind: StatementKind::Choose { options: vec![option], otherwise: None } };
        let kind = ExprKind::Binary(
            Operator::NotEqual,
            NumberType::Long,
            Box::new(read(remaining)),
            Box::new(make_literal(Vec::new())),
        );
        StatementKind::While(Expr { span, ty: Type::Boolean, kind }, vec![choice])
    }
}
