//! Checks an expression in the scope of a model, and adds it to the model as a pure body.
//!
//! It is a body like any other because it affects whole-program analyses: the sorts, and the roles of variables.

use super::bodies::BodySyntax;
use super::checker::TypeChecker;
use super::model::{Body, BodyId, BodyKind, Code, CompiledQuery, LocalId, PropertyId, StorageRole, Type, Variable};
use super::scope::{ExprContext, Scope};
use crate::frontend::syntax::ast;
use crate::support::arithmetic::NumberType;

/// Either kind may read whatever a property may.
pub enum ExpressionUse {
    /// An integer, which becomes [`Model::heuristic`].
    Heuristic,
    /// A value of any type that may also read these locals. It becomes [`Model::query`].
    Query(Vec<(BodyId, LocalId)>),
}

impl<'a> TypeChecker<'a> {
    pub(super) fn check_standalone(&mut self, expression: &'a ast::Expr, usage: ExpressionUse) -> Option<()> {
        let span = expression.span;
        let fun = self.declare_body(span, BodySyntax::Property(PropertyId::default(), expression));
        self.scope = Scope::default();
        self.scope.body = fun;
        let (name, parameter_count, result, value) = match usage {
            ExpressionUse::Heuristic => {
                let result = Type::Number(NumberType::Long, None);
                let value =
                    self.with_context(ExprContext::Property, |checker| checker.check_expr_as(expression, &result))?;
                self.model.heuristic = Some(fun);
                ("(heuristic)", 0, result, value)
            }
            ExpressionUse::Query(locals) => {
                for &(body, local) in &locals {
                    let Variable { span, ref ty, .. } = self.model.bodies[body].locals[local];
                    self.declare_local(span, ty.clone(), StorageRole::Stored);
                }
                let value = self.with_context(ExprContext::Property, |checker| checker.check_expr(expression, None))?;
                self.scope.add_local("", span, value.ty.clone(), StorageRole::Stored);
                let parameter_count = locals.len();
                self.model.query = Some(CompiledQuery { fun, locals });
                ("(probe)", parameter_count, value.ty.clone(), value)
            }
        };
        self.model.bodies.push(Body {
            name: name.into(),
            span,
            end: span,
            kind: BodyKind::Fun,
            parameter_count,
            locals: std::mem::take(&mut self.scope.locals),
            result: Some(result),
            code: Code::Expression(value),
        });
        Some(())
    }
}
