//! The scope of the body being checked: its locals, and the side effects that its expressions may have.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use typed_index_collections::TiVec;

use super::checker::TypeChecker;
use super::members::Member;
use super::model::{BodyId, Expr, ExprKind, LocalId, StorageRole, Type, Variable};
use super::step_properties::OldValues;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::arithmetic::Word;

#[derive(Default)]
pub struct Scope<'a> {
    pub body: BodyId,
    pub locals: TiVec<LocalId, Variable>,
    names: FxHashMap<&'a str, LocalId>,
    /// For each declaration in scope, its name and the local that it shadows, innermost last.
    shadowed: Vec<(&'a str, Option<LocalId>)>,
    pub context: ExprContext,
    /// Whether the expression is inside a quantifier's body.
    pub in_quantifier: bool,
    /// Whether the expression is inside `<…>` or a low-level step, so that it cannot call a function.
    pub in_single_step: bool,
    /// Whether the statement is lexically inside `atomic` or `init`.
    pub is_atomic: bool,
    /// The scoped locals that `for` and `case` declare.
    pub read_only_locals: FxHashSet<LocalId>,
    /// The number of loops that enclose the current statement.
    pub loop_depth: u32,
    /// The variables of the quantifiers that are being unrolled, with their current values.
    pub unrolled_bindings: Vec<(LocalId, Word)>,
    /// Each use of a variable of `unrolled_bindings`, with its start offset.
    pub unrolled_uses: BTreeSet<(LocalId, u32)>,
    /// The values of each bound variable whose domain is constant.
    pub constant_domains: FxHashMap<LocalId, std::ops::Range<Word>>,
    /// Set in a `step` property, outside `old`.
    pub old_values: Option<OldValues>,
    pub first_wait: Option<Span>,
    pub has_unwait: bool,
}

/// The context of an expression, which determines the side effects that it may have.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ExprContext {
    #[default]
    Constant,
    Initialiser,
    Action,
    Guard,
    /// The domains and the filter of a `with`.
    Selection,
    Fun,
    Property,
    /// A lazy or function argument of an extension.
    Callback,
    /// An operand of `print`.
    Output,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SideEffect {
    Allocate,
    Choose,
    Write,
    Block,
}

impl Scope<'_> {
    pub fn find_local(&self, name: &str) -> Option<LocalId> {
        self.names.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.keys().copied()
    }

    /// Adds a local without making it visible to name lookup.
    pub fn add_local(&mut self, name: &str, span: Span, ty: Type, role: StorageRole) -> LocalId {
        self.locals.push_and_get_key(Variable::new(name.into(), span, ty, role))
    }

    /// Adds a local that the expansion of a construct needs.
    pub fn add_hidden_local(&mut self, span: Span, ty: Type, role: StorageRole) -> LocalId {
        self.add_local("", span, ty, role)
    }

    pub fn make_local_expr(&self, local: LocalId, span: Span) -> Expr {
        Expr { span, ty: self.locals[local].ty.clone(), kind: ExprKind::Local(local) }
    }

    pub fn is_read_only(&self, local: LocalId) -> bool {
        self.locals[local].role == StorageRole::Bound || self.read_only_locals.contains(&local)
    }
}

impl<'a> TypeChecker<'a> {
    pub fn with_context<T>(&mut self, context: ExprContext, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer_context = std::mem::replace(&mut self.scope.context, context);
        let checked = check(self);
        self.scope.context = outer_context;
        checked
    }

    pub fn with_single_step<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let was_single_step = std::mem::replace(&mut self.scope.in_single_step, true);
        let checked = check(self);
        self.scope.in_single_step = was_single_step;
        checked
    }

    /// Like [`Self::declare_local`], for a scoped local that only its declaration assigns.
    pub fn declare_read_only_local(&mut self, name: Span, ty: Type) -> LocalId {
        let local = self.declare_local(name, ty, StorageRole::Bound);
        self.scope.locals[local].role = StorageRole::Scoped;
        self.scope.read_only_locals.insert(local);
        local
    }

    /// Runs `check` in a nested scope. The variables that it declares go out of scope when it returns.
    pub fn with_scope<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer_length = self.scope.shadowed.len();
        let checked = check(self);
        for (name, shadowed_local) in self.scope.shadowed.drain(outer_length..).rev() {
            match shadowed_local {
                Some(local) => self.scope.names.insert(name, local),
                None => self.scope.names.remove(name),
            };
        }
        checked
    }

    pub fn declare_local(&mut self, name: Span, ty: Type, role: StorageRole) -> LocalId {
        let text = self.get_text(name);
        if let Some(&(member, declaration_span)) = self.members.get(text)
            && !matches!(member, Member::Failed)
        {
            self.report(
                Diagnostic::error(
                    "hidden-member",
                    format!("{} is already {}", self.quote_span(name), member.describe()),
                )
                .with_label(name, "would hide it")
                .with_label(declaration_span, "declared here")
                .with_help("no local, parameter or bound variable may have a member's name"),
            );
        }
        let local = self.scope.add_local(text, name, ty, role);
        let shadowed_local = self.scope.names.insert(text, local);
        if let Some(first) = shadowed_local.filter(|_| role != StorageRole::Bound) {
            self.report_duplicate("variable", name, self.scope.locals[first].span);
        }
        self.scope.shadowed.push((text, shadowed_local));
        local
    }

    /// Resolves `name` to a parameter or a local. Reports an error for a global or any other member.
    pub fn resolve_local(&mut self, name: Span) -> Option<LocalId> {
        self.record_unqualified_reference(name);
        let text = self.get_text(name);
        self.scope.find_local(text).or_else(|| {
            if self.members.contains_key(text) {
                return self.report_wrong_kind(name, "a local variable", None);
            }
            let help = self.suggest_name(text, self.scope.names());
            let help = help.unwrap_or_else(|| "locals are declared at the start of the body".into());
            self.report_unknown_name(name, "a local variable", Some(help))
        })
    }

    /// Reports an error if the run-time construct at `span` occurs in a constant expression.
    pub fn require_runtime_context(&mut self, span: Span) -> Option<()> {
        if self.scope.context != ExprContext::Constant {
            return Some(());
        }
        self.fail(
            Diagnostic::error("not-constant", format!("{} is not a constant expression", self.quote_span(span)))
                .with_label(span, "known only at run time")
                .with_help("constants, range bounds, `active` counts, fields' defaults and the initialisers of a low-level body use only literals, constants and operators"),
        )
    }

    pub fn check_side_effect(&mut self, effect: SideEffect, span: Span) -> Option<()> {
        let in_quantifier = self.scope.in_quantifier && effect != SideEffect::Allocate;
        let context_description = match (self.scope.context, effect) {
            (ExprContext::Constant, _) => return self.require_runtime_context(span),
            _ if in_quantifier => "a quantifier's body",
            (ExprContext::Initialiser, SideEffect::Choose) => "a global's initialiser",
            (ExprContext::Action | ExprContext::Initialiser, _) | (ExprContext::Guard, SideEffect::Block) => {
                return Some(());
            }
            (ExprContext::Guard, _) => "a guard",
            (ExprContext::Selection, _) => "a `with` clause",
            (ExprContext::Fun, _) => "a fun",
            (ExprContext::Output, _) => "an operand of `print`",
            (ExprContext::Property, _) => "a property",
            (ExprContext::Callback, _) => "a lazy or function argument",
        };
        let (verb, label) = match effect {
            SideEffect::Allocate => ("allocate", "makes an object"),
            SideEffect::Choose => ("choose", "makes a choice"),
            SideEffect::Write => ("change the state", "writes its first argument"),
            SideEffect::Block => ("block", "can block"),
        };
        let help = match self.scope.context {
            ExprContext::Action | ExprContext::Guard if in_quantifier => Some(
                "find the element with a condition alone, or write a `for` loop, inside `atomic` if it must be one step",
            ),
            ExprContext::Initialiser => Some("an `init { … }` block may choose"),
            ExprContext::Guard | ExprContext::Selection | ExprContext::Callback => {
                Some("do it in an action first, and keep the result in a variable")
            }
            ExprContext::Fun => Some("a `function`, which a statement calls, may do this"),
            _ => None,
        };
        let error =
            Diagnostic::error("side-effect", format!("{context_description} may not {verb}")).with_label(span, label);
        self.fail(Diagnostic { help: help.map(String::from), ..error })
    }
}
