//! Adds the statements of a body to its control-flow graph.

use super::declarations::{Shape, Symbol};
use super::expressions::{as_plain_name, is_wildcard, strip_parentheses};
use super::graph::{ControlGraph, Fragment, NodeId, NodeKind};
use super::{Resolver, Scope, create_type_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::create_syntax_error;
use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::promela::preprocessor::token::decode_escape;
use crate::frontend::promela::program::*;
use crate::frontend::promela::syntax::ast::{self, BlockKind, ExprKind, StatementKind};
use crate::frontend::source::Span;

/// SPIN makes `select` one step if its bounds are literals that differ by at most this.
const MAX_UNROLLED_SELECT: i32 = 32;

fn create_increment(place: &Place, amount: i32) -> Statement {
    let operator = if amount < 0 { BinaryOperator::Subtract } else { BinaryOperator::Add };
    Statement::Assign(
        Some(place.clone()),
        Expr::binary(operator, Expr::Read(place.clone()), Expr::Constant(amount.abs())),
    )
}

/// Whether `statement` is `skip` or a print, without a label.
fn has_no_effect(statement: &ast::Statement) -> bool {
    statement.labels.is_empty()
        && match &statement.kind {
            StatementKind::Condition(condition) => matches!(*strip_parentheses(condition).kind, ExprKind::Number(1)),
            kind => matches!(kind, StatementKind::Print(..)),
        }
}

impl Resolver {
    pub(super) fn resolve_body(&mut self, body: &ast::Body) -> Result<ControlGraph, Diagnostic> {
        self.has_statements = false;
        self.graph.open_block();
        let mut fragments = self.resolve_statements(&body.statements)?;
        let exit = self.graph.add_statement(Statement::Exit, body.end);
        self.graph.nodes[exit.first].marks.is_end = true;
        fragments.push(exit);
        self.graph.entry = self.graph.concatenate(&fragments).unwrap_or(exit).first;
        self.graph.end = body.end;
        self.graph.resolve_gotos()?;
        Ok(std::mem::take(&mut self.graph))
    }

    fn resolve_statements<'s>(
        &mut self,
        statements: impl IntoIterator<Item = &'s ast::Statement>,
    ) -> Result<Vec<Fragment>, Diagnostic> {
        let mut fragments = Vec::new();
        for statement in statements {
            self.has_statements |=
                !matches!(statement.kind, StatementKind::Declaration(_) | StatementKind::ExclusiveAccess);
            let added = self.resolve_statement(statement)?;
            // The label of a `for` is that of its loop, which follows the assignment of the first value.
            for (label, fragment) in statement.labels.iter().zip(added.last().into_iter().cycle()) {
                self.graph.add_label(label, fragment.first)?;
            }
            fragments.extend(added);
        }
        Ok(fragments)
    }

    fn resolve_sequence<'s>(
        &mut self,
        statements: impl IntoIterator<Item = &'s ast::Statement>,
        span: Span,
    ) -> Result<Fragment, Diagnostic> {
        let fragments = self.resolve_statements(statements)?;
        let sequence = self.graph.concatenate(&fragments);
        Ok(sequence.unwrap_or_else(|| self.graph.add_statement(Statement::Condition(Expr::Constant(1)), span)))
    }

    /// A sequence in braces, which have a scope for variables and labels.
    fn resolve_braces(
        &mut self,
        kind: BlockKind,
        statements: &[ast::Statement],
        span: Span,
    ) -> Result<Fragment, Diagnostic> {
        let outer_block = self.graph.open_block();
        let was_in_inline = self.is_in_inline;
        self.is_in_inline |= kind == BlockKind::Inline;
        self.scopes.push(Scope::default());
        let sequence = self.resolve_sequence(statements, span);
        self.scopes.pop();
        self.is_in_inline = was_in_inline;
        self.graph.current_block = outer_block;
        sequence
    }

    fn resolve_statement(&mut self, syntax: &ast::Statement) -> Result<Vec<Fragment>, Diagnostic> {
        let span = syntax.span;
        let fragment = match &syntax.kind {
            StatementKind::Declaration(declaration) => {
                let statements = self.declare_variables(declaration)?.into_iter();
                return Ok(statements.map(|(statement, span)| self.graph.add_statement(statement, span)).collect());
            }
            StatementKind::ExclusiveAccess => return Ok(Vec::new()),
            StatementKind::For(variable, domain, body) => return self.resolve_for(variable, domain, body, span),
            StatementKind::Select(variable, low, high) => return self.resolve_select(variable, low, high, span),
            StatementKind::If(options) => {
                self.resolve_options(options, span).map(|options| self.add_if(&options, span))?
            }
            StatementKind::Do(options) => self.add_loop(span, |resolver| resolver.resolve_options(options, span))?,
            StatementKind::Block(kind, statements) => self.resolve_block(*kind, statements, span)?,
            StatementKind::Unless(main, escape) => self.resolve_unless(main, escape)?,
            StatementKind::Else => self.graph.add_node(NodeKind::Else, span).into(),
            StatementKind::Goto(label) => self.graph.add_goto(label, span).into(),
            StatementKind::Break => self.add_break(span)?,
            _ => self.resolve_basic_statement(syntax).map(|statement| self.graph.add_statement(statement, span))?,
        };
        Ok(vec![fragment])
    }

    fn resolve_basic_statement(&mut self, syntax: &ast::Statement) -> Result<Statement, Diagnostic> {
        Ok(match &syntax.kind {
            StatementKind::Condition(condition) => match self.resolve_run(condition, None)? {
                Some(run) => run,
                None => Statement::Condition(self.resolve_expr(condition)?),
            },
            StatementKind::Assign(target, value) => {
                let target = (!is_wildcard(target)).then(|| self.resolve_target(target)).transpose()?;
                match self.resolve_run(value, target.as_ref())? {
                    Some(run) => run,
                    None => Statement::Assign(target, self.resolve_expr(value)?),
                }
            }
            StatementKind::Increment(target, amount) => create_increment(&self.resolve_target(target)?, *amount),
            StatementKind::Assert(condition) => Statement::Assert(self.resolve_expr(condition)?),
            StatementKind::Print(format, arguments) => Statement::Print(self.resolve_format(format, arguments)?),
            StatementKind::SetPriority(pid, priority) => {
                Statement::SetPriority { pid: self.resolve_expr(pid)?, priority: self.resolve_expr(priority)? }
            }
            StatementKind::Send { channel, values, is_sorted } => Statement::Send {
                channel: self.resolve_channel(channel)?,
                values: self.resolve_values(values)?,
                is_sorted: *is_sorted,
            },
            StatementKind::Receive { pattern, is_copy } => {
                Statement::Receive { pattern: self.resolve_pattern(pattern)?, is_copy: *is_copy }
            }
            _ => unreachable!("the caller handles the statements that are control flow"),
        })
    }

    /// `None` if `syntax` is not a `run`.
    fn resolve_run(&mut self, syntax: &ast::Expr, result: Option<&Place>) -> Result<Option<Statement>, Diagnostic> {
        let ExprKind::Run { process, arguments, priority } = &*strip_parentheses(syntax).kind else { return Ok(None) };
        Ok(Some(Statement::Run {
            process: self.resolve_process_name(process)?,
            arguments: self.resolve_values(arguments)?,
            priority: priority.unwrap_or(1),
            result: result.cloned(),
        }))
    }

    fn resolve_format(&mut self, format: &str, arguments: &[ast::Expr]) -> Result<Vec<PrintPart>, Diagnostic> {
        let mut arguments = arguments.iter();
        let mut parts = Vec::new();
        let mut text = String::new();
        let mut characters = format.chars();
        while let Some(character) = characters.next() {
            let conversion = match character {
                '%' => characters.find(|character| !matches!(character, '0'..='9' | '-' | '.' | 'l')),
                _ => None,
            };
            match (character, conversion) {
                ('\\', _) => text.extend(characters.next().map(decode_escape)),
                (_, None | Some('%')) => text.push(character),
                (_, Some(conversion)) => match arguments.next().map(|value| self.resolve_expr(value)).transpose()? {
                    None => text.extend([character, conversion]),
                    Some(Expr::Constant(code)) if conversion == 'c' => text.extend(char::from_u32(code as u32)),
                    Some(value) => {
                        parts.push(PrintPart::Text(std::mem::take(&mut text)));
                        parts.push(if conversion == 'e' { PrintPart::Mtype(value) } else { PrintPart::Number(value) });
                    }
                },
            }
        }
        parts.push(PrintPart::Text(text));
        parts.retain(|part| !matches!(part, PrintPart::Text(text) if text.is_empty()));
        arguments.try_for_each(|unused| self.resolve_expr(unused).map(drop))?;
        Ok(parts)
    }

    fn resolve_options(&mut self, options: &[Vec<ast::Statement>], span: Span) -> Result<Vec<Fragment>, Diagnostic> {
        let mut fragments = Vec::new();
        for option in options {
            // SPIN omits a `skip` that follows another or a print, unless it ends the option.
            let is_kept = |&(index, statement): &(usize, &ast::Statement)| {
                let is_skip = has_no_effect(statement) && matches!(statement.kind, StatementKind::Condition(_));
                !(is_skip && (1..option.len() - 1).contains(&index) && has_no_effect(&option[index - 1]))
            };
            let statements = option.iter().enumerate().filter(is_kept).map(|(_, statement)| statement);
            fragments.push(self.resolve_sequence(statements, span)?);
        }
        let is_else = |option: &Fragment| matches!(self.graph.nodes[option.first].kind, NodeKind::Else);
        fragments.sort_by_key(is_else);
        match fragments[..] {
            [.., first, second] if is_else(&first) => Err(create_syntax_error(
                "this is the second `else` of its options",
                self.graph.nodes[second.first].span,
            )),
            _ => Ok(fragments),
        }
    }

    fn add_choice(&mut self, options: &[Fragment], span: Span) -> NodeId {
        self.graph.add_node(NodeKind::Choice(options.iter().map(|option| option.first).collect()), span)
    }

    fn add_if(&mut self, options: &[Fragment], span: Span) -> Fragment {
        let last = self.graph.add_node(NodeKind::Join, span);
        options.iter().for_each(|option| self.graph.link(option.last, last));
        Fragment { first: self.add_choice(options, span), last }
    }

    fn add_loop(
        &mut self,
        span: Span,
        add_options: impl FnOnce(&mut Self) -> Result<Vec<Fragment>, Diagnostic>,
    ) -> Result<Fragment, Diagnostic> {
        let last = self.graph.add_node(NodeKind::Join, span);
        self.graph.loop_exits.push(last);
        let options = add_options(self)?;
        self.graph.loop_exits.pop();
        let first = self.add_choice(&options, span);
        options.iter().for_each(|option| self.graph.link(option.last, first));
        Ok(Fragment { first, last })
    }

    fn add_break(&mut self, span: Span) -> Result<Fragment, Diagnostic> {
        let exit = self.graph.loop_exits.last().copied();
        let node = self.graph.add_node(NodeKind::Jump, span);
        self.graph.nodes[node].next = exit.ok_or_else(|| create_syntax_error("`break` is outside every loop", span))?;
        Ok(node.into())
    }

    /// Adds `counter = low; do :: condition -> body; counter++ :: else -> break od`, without the `else` if there is no
    /// body.
    fn add_counting_loop(
        &mut self,
        counter: &Place,
        (low, comparison, high): (Expr, BinaryOperator, Expr),
        body: Option<(Vec<Statement>, &[ast::Statement])>,
        span: Span,
    ) -> Result<Vec<Fragment>, Diagnostic> {
        let start = self.graph.add_statement(Statement::Assign(Some(counter.clone()), low), span);
        let is_select = body.is_none();
        let repetition = self.add_loop(span, |resolver| {
            let condition = Statement::Condition(Expr::binary(comparison, Expr::Read(counter.clone()), high));
            let mut iteration = vec![resolver.graph.add_statement(condition, span)];
            let mut exit = Vec::new();
            if let Some((prologue, statements)) = body {
                iteration.extend(prologue.into_iter().map(|statement| resolver.graph.add_statement(statement, span)));
                iteration.push(resolver.resolve_braces(BlockKind::Plain, statements, span)?);
                exit.push(resolver.graph.add_node(NodeKind::Else, span).into());
            }
            iteration.push(resolver.graph.add_statement(create_increment(counter, 1), span));
            exit.push(resolver.add_break(span)?);
            // In a `d_step`, which takes the first executable option, `select` gives its lower bound.
            let options = if is_select { [exit, iteration] } else { [iteration, exit] };
            Ok(options.iter().filter_map(|option| resolver.graph.concatenate(option)).collect())
        })?;
        Ok(vec![start, repetition])
    }

    fn resolve_for(
        &mut self,
        variable: &ast::Reference,
        domain: &ast::Domain,
        body: &[ast::Statement],
        span: Span,
    ) -> Result<Vec<Fragment>, Diagnostic> {
        let (low, high, header_end) = match domain {
            ast::Domain::Range(low, high) => (self.resolve_expr(low)?, self.resolve_expr(high)?, high.span),
            ast::Domain::Container(container) => match self.resolve_symbol(container, None)? {
                (Symbol { length: Some(length), .. }, _) => {
                    (Expr::Constant(0), Expr::Constant(length as i32 - 1), container.span)
                }
                _ => return self.resolve_channel_loop(variable, container, body, span),
            },
        };
        let counter = self.resolve_target(variable)?;
        let header = Span { end: header_end.end.clamp(span.start, span.end), ..span };
        self.add_counting_loop(&counter, (low, BinaryOperator::LessOrEqual, high), Some((Vec::new(), body)), header)
    }

    /// `for (message in channel)` rotates the channel, by receiving and sending each message.
    fn resolve_channel_loop(
        &mut self,
        variable: &ast::Reference,
        container: &ast::Reference,
        body: &[ast::Statement],
        span: Span,
    ) -> Result<Vec<Fragment>, Diagnostic> {
        let channel = self.resolve_channel(container)?;
        let (Symbol { shape: Shape::Struct(_), .. }, _) = self.resolve_symbol(variable, None)? else {
            return Err(create_type_error("the variable of a `for` over a channel is a structure", variable.span));
        };
        let fields = self.resolve_stored_fields(variable)?;
        let receive = Statement::Receive {
            pattern: MessagePattern { channel: channel.clone(), fields, is_random: false },
            is_copy: false,
        };
        let values = receive.get_targets().into_iter().cloned().map(Expr::Read).collect();
        let send = Statement::Send { channel: channel.clone(), values, is_sorted: false };
        let counter = self.declare_predefined("_message_index", Initialiser::Value(Expr::Constant(0)), span);
        self.program.variables[counter].ty = ScalarType::Int;
        let range = (Expr::Constant(0), BinaryOperator::Less, Expr::Length(channel.into()));
        self.add_counting_loop(&Place::scalar(counter), range, Some((vec![receive, send], body)), span)
    }

    fn resolve_select(
        &mut self,
        variable: &ast::Reference,
        low: &ast::Expr,
        high: &ast::Expr,
        span: Span,
    ) -> Result<Vec<Fragment>, Diagnostic> {
        let target = self.resolve_target(variable)?;
        let has_simple_name = as_plain_name(variable).is_some_and(|name| !name.text.contains('_'));
        if let (&ExprKind::Number(low), &ExprKind::Number(high)) = (&*low.kind, &*high.kind)
            && has_simple_name
            && !self.is_in_inline
            && (0..=MAX_UNROLLED_SELECT).contains(&high.wrapping_sub(low))
            && low <= high
        {
            let add_option =
                |value| self.graph.add_statement(Statement::Assign(Some(target.clone()), Expr::Constant(value)), span);
            let options: Vec<_> = (low..=high).map(add_option).collect();
            return Ok(vec![self.add_if(&options, span)]);
        }
        let range = (self.resolve_expr(low)?, BinaryOperator::Less, self.resolve_expr(high)?);
        self.add_counting_loop(&target, range, None, span)
    }

    fn resolve_block(
        &mut self,
        kind: BlockKind,
        statements: &[ast::Statement],
        span: Span,
    ) -> Result<Fragment, Diagnostic> {
        let start = self.graph.nodes.next_key();
        let is_d_step = kind == BlockKind::Deterministic && !std::mem::replace(&mut self.is_in_d_step, true);
        let content = self.resolve_braces(kind, statements, span)?;
        if kind == BlockKind::Atomic {
            self.graph.mark_atomic(start, content);
        }
        if !is_d_step {
            return Ok(self.graph.add_node(NodeKind::Block(content), span).into());
        }
        self.is_in_d_step = false;
        let exit = self.graph.add_node(NodeKind::DStepExit, span);
        self.graph.link(content.last, exit);
        let d_step = self.graph.nodes.next_key();
        self.graph.nodes[start..].iter_mut().for_each(|node| node.d_step = Some(d_step));
        Ok(self.graph.add_node(NodeKind::DStep(content.first), span).into())
    }

    fn resolve_unless(&mut self, main: &ast::Statement, escape: &ast::Statement) -> Result<Fragment, Diagnostic> {
        let mut resolve_side = |side: &ast::Statement| {
            let fragment = match &side.kind {
                StatementKind::Block(kind @ (BlockKind::Plain | BlockKind::Inline), statements)
                    if side.labels.is_empty() =>
                {
                    self.resolve_braces(*kind, statements, side.span)
                }
                _ => self.resolve_sequence([side], side.span),
            };
            fragment.map(|fragment| (fragment, self.graph.nodes.next_key()))
        };
        let (escape_fragment, main_start) = resolve_side(escape)?;
        let (main_fragment, _) = resolve_side(main)?;
        self.graph.nodes[main_start..].iter_mut().for_each(|node| node.escapes.push(escape_fragment.first));
        let last = self.graph.add_node(NodeKind::Join, escape.span);
        [main_fragment, escape_fragment].iter().for_each(|fragment| self.graph.link(fragment.last, last));
        Ok(Fragment { first: main_fragment.first, last })
    }
}
