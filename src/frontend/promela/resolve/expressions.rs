//! Expressions, references and message patterns.

use super::declarations::{Shape, Symbol};
use super::{Resolver, create_type_error, create_unknown_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::promela::program::*;
use crate::frontend::promela::syntax::ast::{self, ChannelTest, ExprKind, Name};
use crate::frontend::promela::{create_syntax_error, create_unsupported_error};
use crate::frontend::syntax::quote;

/// The name of `reference`, if it has no index and no field.
pub fn as_plain_name(reference: &ast::Reference) -> Option<&Name> {
    if let [(name, None)] = &reference.path[..] { Some(name) } else { None }
}

/// Whether `reference` is `_`, which discards what is stored in it.
pub fn is_wildcard(reference: &ast::Reference) -> bool {
    as_plain_name(reference).is_some_and(|name| &*name.text == "_")
}

pub fn strip_parentheses(mut syntax: &ast::Expr) -> &ast::Expr {
    while let ExprKind::Group(inner) = &*syntax.kind {
        syntax = inner;
    }
    syntax
}

impl Resolver {
    pub(super) fn resolve_expr(&mut self, syntax: &ast::Expr) -> Result<Expr, Diagnostic> {
        let mut resolve_boxed = |operand| self.resolve_expr(operand).map(Box::new);
        Ok(match &*syntax.kind {
            &ExprKind::Number(value) => Expr::Constant(value),
            ExprKind::Group(inner) => self.resolve_expr(inner)?,
            ExprKind::Not(operand) => Expr::Not(resolve_boxed(operand)?),
            ExprKind::Negate(operand) => Expr::Negate(resolve_boxed(operand)?),
            ExprKind::Enabled(pid) => Expr::Enabled(resolve_boxed(pid)?),
            ExprKind::GetPriority(pid) => Expr::Priority(resolve_boxed(pid)?),
            ExprKind::Complement(operand) => {
                Expr::binary(BinaryOperator::BitXor, self.resolve_expr(operand)?, Expr::Constant(-1))
            }
            ExprKind::Binary(operator, left, right) => {
                Expr::binary(*operator, self.resolve_expr(left)?, self.resolve_expr(right)?)
            }
            ExprKind::Conditional(condition, then_value, else_value) => {
                let [condition, then_value, else_value] =
                    [condition, then_value, else_value].map(|it| self.resolve_expr(it));
                Expr::Conditional(Box::new([condition?, then_value?, else_value?]))
            }
            ExprKind::Reference(reference) => match self.find_mtype_constant(reference) {
                Some(constant) => constant,
                None => Expr::Read(self.resolve_place(reference, None)?),
            },
            ExprKind::ChannelTest(test, channel) => {
                let channel = Box::new(self.resolve_channel(channel)?);
                let compare_length =
                    |operator, channel| Expr::binary(operator, Expr::Length(channel), Expr::Constant(0));
                match test {
                    ChannelTest::Length => Expr::Length(channel),
                    ChannelTest::Empty => compare_length(BinaryOperator::Equal, channel),
                    ChannelTest::NotEmpty => compare_length(BinaryOperator::Greater, channel),
                    ChannelTest::Full => Expr::IsFull(channel),
                    ChannelTest::NotFull => Expr::Not(Expr::IsFull(channel).into()),
                }
            }
            ExprKind::Poll(pattern) => Expr::Poll(self.resolve_pattern(pattern)?.into()),
            ExprKind::Timeout => Expr::Timeout,
            ExprKind::NonProgress => Expr::NonProgress,
            ExprKind::RemoteLabel(process, label) => {
                let remote = self.resolve_remote_process(process)?;
                self.remote_labels.push((remote.process, label.clone()));
                Expr::AtLabel(remote, label.clone())
            }
            ExprKind::RemoteVariable(process, reference) => {
                let remote = self.resolve_remote_process(process)?;
                let place = self.resolve_place(reference, Some(remote.process))?;
                Expr::RemoteRead(remote, place)
            }
            ExprKind::Run { .. } => {
                let error = create_unsupported_error("`run` inside a larger expression", syntax.span);
                return Err(error.with_help("make it a statement, or assign its result: `child = run P()`"));
            }
            ExprKind::Temporal(..) => {
                let error = create_syntax_error("a temporal formula is used as a number", syntax.span);
                return Err(error.with_help("`[]`, `<>` and `X` bind tightly, so write `[] (x < 3)`"));
            }
        })
    }

    fn find_mtype_constant(&self, reference: &ast::Reference) -> Option<Expr> {
        let &(mtype, value) = self.mtype_constants.get(&as_plain_name(reference)?.text)?;
        Some(Expr::Mtype(mtype, value))
    }

    pub(super) fn resolve_process_name(&self, name: &Name) -> Result<ProcessId, Diagnostic> {
        self.process_ids
            .get(&name.text)
            .copied()
            .ok_or_else(|| create_unknown_error("proctype", name, self.process_ids.keys()))
    }

    fn resolve_remote_process(&mut self, syntax: &ast::RemoteProcess) -> Result<RemoteProcess, Diagnostic> {
        let pid = syntax.pid.as_ref().map(|pid| self.resolve_expr(pid).map(Box::new)).transpose()?;
        Ok(RemoteProcess { process: self.resolve_process_name(&syntax.name)?, pid })
    }

    /// Returns what `reference` names, and its indices. Only the last name may be an array without an index.
    /// `remote_process` is the process whose local it names, if that is not the current one.
    pub(super) fn resolve_symbol(
        &mut self,
        reference: &ast::Reference,
        remote_process: Option<ProcessId>,
    ) -> Result<(Symbol, Vec<Expr>), Diagnostic> {
        let (root, _) = &reference.path[0];
        let scopes = match remote_process {
            Some(process) => self.process_scopes.get(process).map_or(&[][..], std::slice::from_ref),
            None => &self.scopes,
        };
        let symbol = scopes.iter().rev().find_map(|scope| scope.get(&root.text)).cloned();
        let list_names = || scopes.iter().flat_map(|scope| scope.keys()).chain(self.mtype_constants.keys());
        let mut symbol = symbol.ok_or_else(|| create_unknown_error("variable", root, list_names()))?;
        let mut indices = Vec::new();
        for (position, (name, index)) in reference.path.iter().enumerate() {
            if position > 0 {
                let fields = match &symbol {
                    Symbol { length: Some(_), .. } => return Err(create_index_error(&reference.path[position - 1].0)),
                    Symbol { shape: Shape::Struct(fields), .. } => &fields[..],
                    _ => &[],
                };
                let field = fields.iter().find(|(field, _)| *field == name.text).map(|(_, symbol)| symbol.clone());
                symbol =
                    field.ok_or_else(|| create_unknown_error("field", name, fields.iter().map(|(field, _)| field)))?;
            }
            let Some(index) = index else { continue };
            match (symbol.length.take(), self.resolve_expr(index)?) {
                (Some(_), index) => indices.push(index),
                (None, Expr::Constant(0)) => {}
                (None, _) => {
                    return Err(create_type_error(format!("{} is not an array", quote(&name.text)), name.span));
                }
            }
        }
        Ok((symbol, indices))
    }

    /// The scalars of `reference`, which may be a structure.
    fn resolve_places(
        &mut self,
        reference: &ast::Reference,
        remote_process: Option<ProcessId>,
    ) -> Result<Vec<Place>, Diagnostic> {
        let (symbol, indices) = self.resolve_symbol(reference, remote_process)?;
        if symbol.length.is_some() {
            return Err(create_index_error(&reference.path[reference.path.len() - 1].0));
        }
        let mut places = Vec::new();
        symbol.collect_places(&indices, &mut places);
        self.reserve_elements(places.len() as u64 - 1, reference.span)?;
        Ok(places)
    }

    fn resolve_place(
        &mut self,
        reference: &ast::Reference,
        remote_process: Option<ProcessId>,
    ) -> Result<Place, Diagnostic> {
        match self.resolve_symbol(reference, remote_process)? {
            (Symbol { length: Some(_), .. }, _) => Err(create_index_error(&reference.path[reference.path.len() - 1].0)),
            (Symbol { shape: Shape::Scalar(variable), .. }, indices) => Ok(Place { variable, indices }),
            _ => Err(create_type_error("a structure is used as a number; name one of its fields", reference.span)),
        }
    }

    pub(super) fn resolve_target(&mut self, reference: &ast::Reference) -> Result<Place, Diagnostic> {
        if self.find_mtype_constant(reference).is_some() {
            return Err(create_type_error("an `mtype` name cannot be assigned", reference.span));
        }
        let place = self.resolve_place(reference, None)?;
        self.check_assignable(&place, reference).map(|()| place)
    }

    fn check_assignable(&self, place: &Place, reference: &ast::Reference) -> Result<(), Diagnostic> {
        let is_predefined = [VariableId::PROCESS_COUNT, VariableId::LAST_PROCESS].contains(&place.variable)
            || matches!(self.program.variables[place.variable].initialiser, Initialiser::Pid);
        if is_predefined {
            return Err(create_type_error("a predefined variable cannot be assigned", reference.span));
        }
        Ok(())
    }

    pub(super) fn resolve_channel(&mut self, reference: &ast::Reference) -> Result<Expr, Diagnostic> {
        let place = self.resolve_place(reference, None)?;
        if self.program.variables[place.variable].ty != ScalarType::Channel {
            return Err(create_type_error("expected a variable of type `chan`", reference.span));
        }
        Ok(Expr::Read(place))
    }

    /// The values of a message or the arguments of `run`, with one for each scalar of a structure.
    pub(super) fn resolve_values(&mut self, syntax: &[ast::Expr]) -> Result<Vec<Expr>, Diagnostic> {
        let mut values = Vec::new();
        for value in syntax {
            match &*strip_parentheses(value).kind {
                ExprKind::Reference(reference) if self.find_mtype_constant(reference).is_none() => {
                    values.extend(self.resolve_places(reference, None)?.into_iter().map(Expr::Read));
                }
                _ => values.push(self.resolve_expr(value)?),
            }
        }
        Ok(values)
    }

    pub(super) fn resolve_pattern(&mut self, syntax: &ast::MessagePattern) -> Result<MessagePattern, Diagnostic> {
        let channel = self.resolve_channel(&syntax.channel)?;
        let mut fields = Vec::new();
        for field in &syntax.fields {
            match &*field.kind {
                ExprKind::Reference(reference) if is_wildcard(reference) => fields.push(FieldPattern::Ignore),
                ExprKind::Reference(reference) if self.find_mtype_constant(reference).is_none() => {
                    fields.extend(self.resolve_stored_fields(reference)?);
                }
                _ => fields
                    .extend(self.resolve_values(std::slice::from_ref(field))?.into_iter().map(FieldPattern::Equal)),
            }
        }
        Ok(MessagePattern { channel, fields, is_random: syntax.is_random })
    }

    pub(super) fn resolve_stored_fields(
        &mut self,
        reference: &ast::Reference,
    ) -> Result<Vec<FieldPattern>, Diagnostic> {
        let places = self.resolve_places(reference, None)?;
        self.check_assignable(&places[0], reference)?;
        Ok(places.into_iter().map(FieldPattern::Store).collect())
    }
}

fn create_index_error(array: &Name) -> Diagnostic {
    create_type_error(format!("the array {} needs an index", quote(&array.text)), array.span)
}
