//! Type checking of `symmetric` types. Their values support only copying and `==`.
//!
//! An array's type does not name its index type, so [`crate::ir::analysis::symmetric_types`] checks the arrays.

use super::bodies::BodySyntax;
use super::checker::TypeChecker;
use super::expressions::make_constant;
use super::members::Member;
use super::model::{BodyId, Expr, ExprKind, SymmetricType, SymmetricTypeId, Type};
use super::types::{ERROR_TYPE, INT};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{ast, quote};

impl TypeChecker<'_> {
    /// Its size is a placeholder until [`Self::evaluate_symmetric_sizes`].
    pub fn declare_symmetric_type(&mut self, span: Span) -> Member {
        if self.model.symmetric_types.len() == SymmetricType::MAX_COUNT {
            let message = format!("a model has at most {} symmetric types", SymmetricType::MAX_COUNT);
            self.report_limit_exceeded::<()>(message, span);
            return Member::Failed;
        }
        let ty = SymmetricType { name: self.get_text(span).into(), span, size: 1 };
        Member::Symmetric(self.model.symmetric_types.push_and_get_key(ty))
    }

    pub fn evaluate_symmetric_sizes(&mut self, system: &ast::System) {
        let sizes = system.members.iter().filter_map(|member| match member {
            ast::Member::Symmetric(_, size) => Some(size),
            _ => None,
        });
        for (id, syntax) in self.model.symmetric_types.keys().zip(sizes) {
            match self.evaluate_constant_expr(syntax, &INT) {
                Some(size @ 1..=SymmetricType::MAX_SIZE) => self.model.symmetric_types[id].size = size,
                Some(size) => {
                    let message = format!("a symmetric type has 1 to {} values", SymmetricType::MAX_SIZE);
                    let error = Diagnostic::error("invalid-range", message);
                    self.report(error.with_label(syntax.span, format!("this is {size}")));
                }
                None => {}
            }
        }
    }

    /// Returns the symmetric type that `syntax` names, directly or by an alias.
    fn as_symmetric_type(&self, syntax: &ast::Expr) -> Option<SymmetricTypeId> {
        match self.as_member(syntax)? {
            Member::Symmetric(id) => Some(id),
            Member::Alias(alias) if let Some(&Type::Symmetric(id)) = self.get_alias_type(alias) => Some(id),
            _ => None,
        }
    }

    /// Checks a size of `new T[size]` or `active [size]`, where a symmetric type stands for its number of values.
    pub fn check_size(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        match self.as_symmetric_type(syntax) {
            Some(id) => Some(make_constant(syntax.span, INT, self.model.symmetric_types[id].size)),
            None => self.check_expr_as(syntax, &INT),
        }
    }

    /// Checks the subscript of an array.
    pub fn check_subscript(&mut self, syntax: &ast::Expr) -> Option<Expr> {
        let index = self.check_expr(syntax, Some(&INT))?;
        if let Type::Symmetric(_) = index.ty { Some(index) } else { self.coerce_value(index, &INT) }
    }

    /// The type whose values identify the `active` copies of `thread`: `Node` for `active [Node]`, and otherwise `int`.
    pub fn get_copy_index_type(&self, thread: BodyId) -> Type {
        match self.signatures[thread].syntax {
            BodySyntax::Body(ast::Body {
                kind: ast::BodyKind::Thread { copies: ast::Copies::Counted(count), .. },
                ..
            }) if let ast::ExprKind::Name(name) = *count.kind => match self.members.get(self.get_text(name)) {
                Some(&(Member::Symmetric(id), _)) => Type::Symmetric(id),
                Some(&(Member::Alias(alias), _)) => self.get_alias_type(alias).cloned().unwrap_or(INT),
                _ => INT,
            },
            _ => INT,
        }
    }

    /// Checks that the parameter of an `active` thread is symmetric if and only if `index_type` is, and then the same.
    pub fn check_symmetric_parameter(&mut self, body: &ast::Body, index_type: &Type, ty: &Type) -> Option<()> {
        let help = match (index_type, ty) {
            _ if index_type == ty || *ty == ERROR_TYPE => return Some(()),
            (Type::Symmetric(_), _) => format!("declare the parameter as {}", self.quote_type(index_type)),
            (_, Type::Symmetric(_)) => format!("write {}", quote(&format!("active [{}]", self.model.format_type(ty)))),
            _ => return Some(()),
        };
        let message = format!("the copies of this thread are identified by {}", self.quote_type(index_type));
        let error = Diagnostic::error("invalid-thread", message);
        self.fail(
            error.with_label(body.parameters[0].0.span, format!("this is {}", self.quote_type(ty))).with_help(help),
        )
    }
}

/// Converts `value`, which has the type of `null`, to the symmetric type `ty`.
pub fn convert_null(value: Expr, ty: &Type) -> Expr {
    let span = value.span;
    let make_null = || make_constant(span, ty.clone(), SymmetricType::NULL);
    match value.kind {
        ExprKind::Constant(_) => make_null(),
        _ => Expr { span, ty: ty.clone(), kind: ExprKind::Convert(Box::new(value)) },
    }
}
