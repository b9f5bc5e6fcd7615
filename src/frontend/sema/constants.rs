//! Lazy evaluation of constants and type aliases, which may refer to each other in any order, and their
//! replacement by `-D` and by `import … with`.

use super::checker::{TypeChecker, collect_checked};
use super::members::Member;
use super::model::{Expr, ExprKind, ReplacedConstant, Type};
use super::scope::ExprContext;
use super::walk;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::snippet::Snippet;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::ast::{self, Literal};
use crate::frontend::syntax::{MAX_DEPTH, format_suggestion, parse_expression, parse_literal, quote};
use crate::support::arithmetic::{NumberType, Word};
use crate::support::index::indices;

indices!(ConstantId, AliasId);

enum LazyValue<T> {
    Pending,
    InProgress,
    Done(Option<T>),
}

/// A `-D` argument.
pub struct Define {
    /// As in `C.X=5`.
    text: String,
    /// The value, if it parses as an expression that is not just a literal.
    expression: Option<(Snippet, ast::Expr)>,
}

/// Parses the values of `defines`. Their spans follow those of `previous`.
pub fn parse_defines(defines: &[String], source: &Source, system: &ast::System, previous: &Snippet) -> Vec<Define> {
    let mut previous = previous.create_next("");
    let parse_define = |text: &String| {
        let value = text.split_once('=').map(|(_, value)| value).filter(|value| parse_literal(value).is_none());
        let expression = value.and_then(|value| {
            let snippet = previous.create_next(value);
            previous = snippet.create_next("");
            // A string constant takes the text as it is, so no string literal of an expression reaches the model.
            let expression = parse_expression(&snippet, source, &mut system.strings.clone()).ok()?;
            Some((snippet, expression))
        });
        Define { text: text.clone(), expression }
    };
    defines.iter().map(parse_define).collect()
}

pub struct Constant<'a> {
    name: Span,
    syntax: &'a ast::Expr,
    /// The `-D` argument that replaces this constant.
    define: Option<&'a Define>,
    /// The replacements by `import … with`, other than those that an outer import replaces in turn.
    overrides: Vec<&'a ast::Override>,
    value: LazyValue<(Type, Word)>,
}

pub struct Alias<'a> {
    syntax: &'a ast::Type,
    ty: LazyValue<Type>,
}

impl<'a> Alias<'a> {
    pub fn new(syntax: &'a ast::Type) -> Self {
        Self { syntax, ty: LazyValue::Pending }
    }
}

impl<'a> TypeChecker<'a> {
    pub fn declare_constants(&mut self, group: Span, constants: &'a [(Span, ast::Expr)]) -> Member {
        for &(name, ref syntax) in constants {
            let id = self.constants.push_and_get_key(Constant {
                name,
                syntax,
                define: None,
                overrides: Vec::new(),
                value: LazyValue::Pending,
            });
            if let Some(first) = self.constant_names.insert((self.get_text(group), self.get_text(name)), id) {
                self.report_duplicate("constant", name, self.constants[first].name);
            }
        }
        Member::Constants
    }

    /// Applies the `with` clauses of the imports. The members of `system` are in the order of their files.
    pub fn apply_overrides(&mut self, system: &'a ast::System) {
        for member in &system.members {
            let ast::Member::Import(import) = member else { continue };
            let Some(target) = self.source.find_target(import.path) else { continue };
            let imported_files = self.source.sort_imports_first(target);
            for replacement in &import.overrides {
                self.apply_override(replacement, import.path, &imported_files);
            }
        }
    }

    fn apply_override(&mut self, replacement: &'a ast::Override, path: Span, imported_files: &[usize]) -> Option<()> {
        self.expect_member(replacement.group, "a group of constants", |member| {
            matches!(member, Member::Constants).then_some(())
        })?;
        let id = self.resolve_constant(replacement.group, replacement.name)?;
        let is_imported = |span| imported_files.contains(&self.source.find_file(span));
        let constant = &mut self.constants[id];
        if !is_imported(constant.name) {
            let message = format!("{} is not declared in the imported file", self.quote_span(replacement.name));
            let error = Diagnostic::error("invalid-import", message)
                .with_label(replacement.name, "replaced here")
                .with_label(path, "does not declare it");
            return self.fail(error);
        }
        constant.overrides.retain(|inner| !is_imported(inner.name));
        constant.overrides.push(replacement);
        let span = constant.syntax.span;
        self.record_replacement(span, self.source.slice(replacement.value.span), None);
        Some(())
    }

    /// Records that `value` replaces the expression at `span`, and any earlier replacement of it.
    fn record_replacement(&mut self, span: Span, value: &str, define: Option<String>) {
        self.model.replaced_constants.retain(|earlier| earlier.span != span);
        self.model.replaced_constants.push(ReplacedConstant { span, value: value.into(), define });
    }

    /// Returns the value on which all `overrides` of one constant agree.
    fn evaluate_overrides(&mut self, overrides: &[&ast::Override], ty: &Type) -> Option<Word> {
        let words =
            collect_checked(overrides.iter().map(|replacement| self.evaluate_constant_expr(&replacement.value, ty)))?;
        let Some(conflict) = words.iter().position(|&word| word != words[0]) else { return Some(words[0]) };
        let message = format!("two imports give {} different values", self.quote_span(overrides[0].name));
        let error = Diagnostic::error("invalid-import", message)
            .with_label(overrides[conflict].value.span, "this value")
            .with_label(overrides[0].value.span, "and this one");
        self.fail(error.with_help("a file is imported only once, so each of its constants has one value"))
    }

    pub fn apply_defines(&mut self, defines: &'a [Define]) {
        for define in defines {
            self.snippets.extend(define.expression.as_ref().map(|(snippet, _)| snippet));
            let Some((name, value)) = define.text.split_once('=') else {
                let message = format!("{} gives no value", quote(&format!("-D {}", define.text)));
                self.report(Diagnostic::error("invalid-define", message).with_help("write it as `-D C.X=5`"));
                continue;
            };
            // An escaped name may contain dots, so try every split.
            let name = name.trim();
            let mut splits = name.match_indices('.').map(|(offset, _)| (&name[..offset], &name[offset + 1..]));
            if let Some(&id) = splits.find_map(|key| self.constant_names.get(&key)) {
                self.constants[id].define = Some(define);
                self.record_replacement(self.constants[id].syntax.span, value, Some(define.text.clone()));
                continue;
            }
            let known_names: Vec<_> =
                self.constant_names.keys().map(|(group, name)| format!("{group}.{name}")).collect();
            let qualified = known_names.iter().filter(|known_name| known_name.ends_with(&format!(".{name}"))).min();
            let help = qualified
                .map(|suggested_name| format_suggestion(suggested_name))
                .or_else(|| self.suggest_name(name, known_names.iter().map(String::as_str)));
            let message = format!("`-D` names {}, which is not a constant of the model", quote(name));
            self.report(Diagnostic { help, ..Diagnostic::error("invalid-define", message) });
        }
    }

    /// The type of an alias that has been resolved without an error.
    pub fn get_alias_type(&self, id: AliasId) -> Option<&Type> {
        if let LazyValue::Done(ty) = &self.aliases[id].ty { ty.as_ref() } else { None }
    }

    /// Evaluates them in source order, so that only forward references cause recursion.
    pub fn evaluate_constants_and_aliases(&mut self) {
        let mut aliases = self.aliases.keys().peekable();
        for id in self.constants.keys() {
            let name = self.constants[id].name;
            while let Some(alias) = aliases.next_if(|&alias| self.aliases[alias].syntax.span < name) {
                self.resolve_alias(alias, self.aliases[alias].syntax.span);
            }
            self.evaluate_constant(id, name);
        }
        for alias in aliases {
            self.resolve_alias(alias, self.aliases[alias].syntax.span);
        }
    }

    pub fn resolve_alias(&mut self, id: AliasId, use_span: Span) -> Option<Type> {
        self.force_lazy_value(
            use_span,
            |checker| &mut checker.aliases[id].ty,
            |checker| checker.resolve_type(checker.aliases[id].syntax),
        )
    }

    pub fn evaluate_constant(&mut self, id: ConstantId, use_span: Span) -> Option<(Type, Word)> {
        let evaluate = |checker: &mut Self| {
            let Constant { name, syntax, define, .. } = checker.constants[id];
            let overrides = checker.constants[id].overrides.clone();
            let value = checker.with_context(ExprContext::Constant, |checker| checker.check_expr(syntax, None))?;
            let word = match define {
                Some(define) => checker.parse_define_value(define, &value.ty, name),
                None if overrides.is_empty() => checker.require_folded_value(&value),
                None => checker.evaluate_overrides(&overrides, &value.ty),
            };
            Some((value.ty, word?))
        };
        self.force_lazy_value(use_span, |checker| &mut checker.constants[id].value, evaluate)
    }

    fn force_lazy_value<T: Clone>(
        &mut self,
        use_span: Span,
        get_cell: impl for<'c> Fn(&'c mut Self) -> &'c mut LazyValue<T>,
        compute: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let is_too_deep = self.depth > MAX_DEPTH;
        match get_cell(self) {
            LazyValue::Done(value) => value.clone(),
            LazyValue::InProgress => {
                let message = format!("{} is defined in terms of itself", self.quote_span(use_span));
                self.fail(Diagnostic::error("cyclic-definition", message).with_label(use_span, "this closes the cycle"))
            }
            LazyValue::Pending if is_too_deep => {
                let message = format!("forward references between definitions are more than {MAX_DEPTH} levels deep");
                self.report_limit_exceeded(message, use_span)
            }
            pending => {
                *pending = LazyValue::InProgress;
                let value = compute(self);
                *get_cell(self) = LazyValue::Done(value.clone());
                value
            }
        }
    }

    /// Whether `syntax` consists only of literals, named constants and operators.
    pub fn is_constant_syntax(&self, syntax: &ast::Expr) -> bool {
        use ast::ExprKind::*;
        let is_constant = |operand| self.is_constant_syntax(operand);
        match &*syntax.kind {
            Literal(_) => true,
            Member(owner, _) => match *owner.kind {
                Name(name) => {
                    self.find_union(name).is_none()
                        && matches!(
                            self.find_member(name),
                            Some(self::Member::Constants | self::Member::Enum(_) | self::Member::Alias(_))
                        )
                }
                _ => false,
            },
            Parenthesised(operand)
            | Indivisible(operand)
            | Unary(_, operand)
            | Cast(_, operand)
            | IsA { value: operand, .. } => is_constant(operand),
            Binary(_, _, left, right) | Implies(_, left, right) => is_constant(left) && is_constant(right),
            Conditional(condition, first, second) => [condition, first, second].into_iter().all(is_constant),
            Chain(_, operands) => operands.iter().all(is_constant),
            _ => false,
        }
    }

    /// Evaluates the constant expression `syntax`, converted to `ty`.
    pub fn evaluate_constant_expr(&mut self, syntax: &ast::Expr, ty: &Type) -> Option<Word> {
        let value = self.with_context(ExprContext::Constant, |checker| checker.check_expr_as(syntax, ty))?;
        self.require_folded_value(&value)
    }

    /// Returns the folded `value`, or reports the fault that prevented folding. The faulting operation is found by
    /// descending into the first unfolded operand.
    pub fn require_folded_value(&mut self, mut value: &Expr) -> Option<Word> {
        if let ExprKind::Constant(word) = value.kind {
            return Some(word);
        }
        loop {
            let mut unfolded = None;
            walk::visit_operands(value, &mut |operand| {
                unfolded = unfolded.or(Some(operand).filter(|operand| !matches!(operand.kind, ExprKind::Constant(_))));
            });
            let Some(operand) = unfolded else { break };
            value = operand;
        }
        let fault = match &value.kind {
            ExprKind::Convert(_) => format!("the value is outside {}", self.quote_type(&value.ty)),
            _ => "division by zero".into(),
        };
        let error = Diagnostic::error("constant-fault", "this constant expression has no value");
        self.fail(error.with_label(value.span, fault))
    }

    fn parse_define_value(&mut self, define: &Define, ty: &Type, declaration_span: Span) -> Option<Word> {
        let (_, text) = define.text.split_once('=')?;
        let word = match (ty, parse_literal(text)) {
            (Type::Boolean, Some(Literal::Boolean(value))) => Some(value.into()),
            (&Type::Number(number_type, range), _) => parse_number(text.trim(), number_type)
                .filter(|word| range.is_none_or(|range| (range.low..=range.high).contains(word))),
            (&Type::Enum(id), _) => {
                let element = text.strip_prefix(&format!("{}.", self.model.enums[id].name)).unwrap_or(text);
                self.element_names.get(&(id, element)).copied()
            }
            (Type::String, Some(Literal::String(text))) => Some(self.intern_string(text)),
            (Type::String | Type::Null | Type::Lock | Type::Record(_) | Type::Array(_), Some(Literal::Null)) => Some(0),
            // Accept an unquoted string, because the shell removes quotes.
            (Type::String, _) => Some(self.intern_string(text.into())),
            _ => None,
        };
        let (word, errors) = match (word, &define.expression) {
            (None, Some((_, expression))) => {
                self.capture_errors(|checker| checker.evaluate_constant_expr(expression, ty))
            }
            _ => (word, Vec::new()),
        };
        word.or_else(|| {
            let message = format!(
                "{} does not give a value of type {}",
                quote(&format!("-D {}", define.text)),
                self.quote_type(ty)
            );
            let error = Diagnostic::error("invalid-define", message)
                .with_label(declaration_span, "a replaced constant keeps its type");
            self.fail(Diagnostic { help: errors.into_iter().next().map(|cause| cause.message), ..error })
        })
    }

    fn intern_string(&mut self, text: String) -> Word {
        self.strings.insert_full(text).0 as Word + 1
    }
}

/// Parses an optionally signed literal as `target_type`. A `long` or a `float` needs no suffix.
fn parse_number(text: &str, target_type: NumberType) -> Option<Word> {
    let is_negative = text.starts_with('-');
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let suffixed = match target_type {
        NumberType::Long if !digits.ends_with(['l', 'L']) => parse_literal(&format!("{digits}L")),
        NumberType::Float if digits.contains(['.', 'e', 'E']) => parse_literal(&format!("{digits}f")),
        _ => None,
    };
    let (number_type, word) = match suffixed.or_else(|| parse_literal(digits))? {
        Literal::Number(number_type, word) => (number_type, if is_negative { number_type.negate(word) } else { word }),
        Literal::MinMagnitude(number_type) if is_negative => {
            (number_type, super::operators::get_min_value(number_type))
        }
        _ => return None,
    };
    super::conversions::is_widening(number_type, target_type).then(|| number_type.convert(target_type, word))
}
