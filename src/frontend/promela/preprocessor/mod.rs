//! The C preprocessor, on tokens.

mod condition;
mod macros;
pub mod token;

use std::collections::BTreeMap;

use self::macros::MacroTable;
use self::token::{Token, TokenKind, join_tokens, lex_lines};
use super::{create_limit_error, create_syntax_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::snippet::Snippet;
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::quote;

pub const MAX_INCLUDE_DEPTH: usize = 64;
/// The number of tokens that the files, the macros and the inlines of a model may produce in all.
pub const MAX_TOKENS: usize = 4_000_000;
/// A long token counts once for each this many bytes.
const BYTES_PER_TOKEN: usize = 16;

/// Given the span of an `#include` and the path in it, adds that file to the source unless it is there, and returns its
/// index. The flag is true for `"path"` and false for `<path>`.
pub type IncludeResolver<'a> = &'a mut dyn FnMut(&mut Source, Span, &str, bool) -> Result<usize, String>;

#[derive(Default)]
pub struct TokenBudget {
    used_count: usize,
}

impl TokenBudget {
    pub fn consume(&mut self, tokens: &[Token], span: Span) -> Result<(), Diagnostic> {
        self.used_count += 1 + tokens.iter().map(|token| 1 + token.text.len() / BYTES_PER_TOKEN).sum::<usize>();
        if self.used_count > MAX_TOKENS {
            return Err(create_limit_error(format!("the model expands to more than {MAX_TOKENS} tokens"), span));
        }
        Ok(())
    }
}

/// An `#if` whose `#endif` has not been read.
struct OpenConditional {
    span: Span,
    is_active: bool,
    /// Whether no later branch can be taken.
    is_decided: bool,
    has_else: bool,
}

struct Preprocessor<'a, 'r> {
    source: &'a mut Source,
    resolve_include: IncludeResolver<'r>,
    macros: MacroTable,
    budget: TokenBudget,
    defines: &'a BTreeMap<String, String>,
    output: PreprocessorOutput,
}

#[derive(Default)]
pub struct PreprocessorOutput {
    pub tokens: Vec<Token>,
    pub warnings: Vec<Diagnostic>,
}

/// Returns the tokens of the model's file, after `defines` have been defined as macros, and then those of `probe`.
pub fn preprocess(
    source: &mut Source,
    defines: &BTreeMap<String, String>,
    probe: Option<&Snippet>,
    resolve_include: IncludeResolver,
) -> Result<PreprocessorOutput, Diagnostic> {
    let mut preprocessor = Preprocessor {
        source,
        resolve_include,
        macros: MacroTable::default(),
        budget: TokenBudget::default(),
        defines,
        output: PreprocessorOutput::default(),
    };
    for (name, value) in defines {
        preprocessor.define_option(name, value).ok_or_else(|| {
            Diagnostic::error(
                "invalid-define",
                format!("{} does not define a macro", quote(&format!("-D{name}={value}"))),
            )
            .with_help("write `-DNAME` or `-DNAME=VALUE`")
        })?;
    }
    preprocessor.process_file(0, 0)?;
    if let Some(snippet) = probe {
        let tokens = lex_lines(snippet.text(), snippet.span().start)?.concat();
        let first = tokens.first().ok_or_else(|| create_syntax_error("expected an expression", snippet.span()))?;
        let [marker, open, close] = ["{probe", "(", ")"].map(|text| first.with_text(TokenKind::Punctuator, text));
        let close = Token { span: tokens[tokens.len() - 1].span, ..close };
        preprocessor.expand_text([vec![marker, open], tokens, vec![close]].concat())?;
    }
    Ok(preprocessor.output)
}

fn get_macro_name<'t>(directive: &Token, operands: &'t [Token]) -> Result<&'t Token, Diagnostic> {
    let name = operands.first().filter(|name| name.kind == TokenKind::Name);
    name.ok_or_else(|| create_syntax_error(format!("`#{}` needs the name of a macro", directive.text), directive.span))
}

impl Preprocessor<'_, '_> {
    fn define_option(&mut self, name: &str, value: &str) -> Option<()> {
        let tokens = lex_lines(&format!("{name} {value}"), 0).ok()?.concat();
        let (first, rest) = tokens.split_first()?;
        let is_macro_name = first.kind == TokenKind::Name && name.split('(').next() == Some(&first.text);
        self.macros.define(first, rest).ok().filter(|()| is_macro_name)
    }

    fn define_macro(&mut self, name: &Token, rest: &[Token]) -> Result<(), Diagnostic> {
        if self.defines.contains_key(&*name.text) && self.output.warnings.len() < self.defines.len() {
            let message = format!("this `#define` replaces the value that `-D` gives {}", quote(&name.text));
            let warning = Diagnostic::warning("define-replaced", message).with_label(name.span, "defined again");
            self.output.warnings.push(warning.with_help(format!("put it inside `#ifndef {}`", name.text)));
        }
        self.macros.define(name, rest)
    }

    fn process_file(&mut self, file: usize, depth: usize) -> Result<(), Diagnostic> {
        let span = self.source.files()[file].span;
        let mut conditionals = Vec::<OpenConditional>::new();
        // The lines since the last directive. A macro's arguments may span several.
        let mut text = Vec::new();
        self.budget.used_count += (span.end - span.start) as usize / BYTES_PER_TOKEN;
        for mut line in lex_lines(self.source.slice(span), span.start)? {
            self.budget.consume(&line, line[0].span)?;
            let is_active = conditionals.last().is_none_or(|conditional| conditional.is_active);
            match &line[..] {
                [hash, directive @ ..] if hash.is("#") => {
                    self.expand_text(std::mem::take(&mut text))?;
                    if let [name, operands @ ..] = directive
                        && !self.process_conditional(name, operands, is_active, &mut conditionals)?
                        && is_active
                    {
                        self.process_directive(name, operands, depth)?;
                    }
                }
                _ if is_active => text.append(&mut line),
                _ => {}
            }
        }
        match conditionals.last() {
            Some(conditional) => Err(create_syntax_error("this conditional has no `#endif`", conditional.span)),
            None => self.expand_text(text),
        }
    }

    fn expand_text(&mut self, text: Vec<Token>) -> Result<(), Diagnostic> {
        for token in self.macros.expand(text, &mut self.budget)? {
            self.output.tokens.push(match &*token.text {
                "__LINE__" => token.with_text(TokenKind::Number, &self.source.get_line(token.span).to_string()),
                "__FILE__" => token.with_text(TokenKind::String, &format!("{:?}", self.source.get_path(token.span))),
                _ => token,
            });
        }
        Ok(())
    }

    /// Returns false if `name` is not a conditional directive.
    fn process_conditional(
        &mut self,
        name: &Token,
        operands: &[Token],
        is_active: bool,
        conditionals: &mut Vec<OpenConditional>,
    ) -> Result<bool, Diagnostic> {
        match &*name.text {
            "if" | "ifdef" | "ifndef" => {
                let holds = is_active && self.test_condition(name, operands)?;
                let is_decided = holds || !is_active;
                conditionals.push(OpenConditional { span: name.span, is_active: holds, is_decided, has_else: false });
            }
            "elif" | "else" | "endif" => {
                let is_open = |conditional: &OpenConditional| name.is("endif") || !conditional.has_else;
                let conditional = conditionals.pop().filter(is_open).ok_or_else(|| {
                    create_syntax_error(format!("this `#{}` belongs to no `#if`", name.text), name.span)
                })?;
                if !name.is("endif") {
                    let has_else = name.is("else");
                    let is_active = !conditional.is_decided && (has_else || self.test_condition(name, operands)?);
                    let is_decided = conditional.is_decided || is_active;
                    conditionals.push(OpenConditional { is_active, is_decided, has_else, ..conditional });
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn test_condition(&mut self, directive: &Token, mut operands: &[Token]) -> Result<bool, Diagnostic> {
        if directive.text.ends_with("def") {
            return Ok(self.macros.is_defined(&get_macro_name(directive, operands)?.text) == directive.is("ifdef"));
        }
        let mut tokens = Vec::new();
        while let Some((token, rest)) = operands.split_first() {
            let name;
            (name, operands) = match rest {
                [open, name, close, rest @ ..] if token.is("defined") && open.is("(") && close.is(")") => {
                    (Some(name), rest)
                }
                [name, rest @ ..] if token.is("defined") => (Some(name), rest),
                _ => (None, rest),
            };
            tokens.push(match name.map(|name| self.macros.is_defined(&name.text)) {
                Some(is_defined) => token.with_text(TokenKind::Number, if is_defined { "1" } else { "0" }),
                None => token.clone(),
            });
        }
        condition::evaluate_condition(&self.macros.expand(tokens, &mut self.budget)?, directive.span)
    }

    fn process_directive(&mut self, name: &Token, operands: &[Token], depth: usize) -> Result<(), Diagnostic> {
        match &*name.text {
            "define" => self.define_macro(get_macro_name(name, operands)?, &operands[1..])?,
            "undef" => self.macros.undefine(&get_macro_name(name, operands)?.text),
            "include" => self.include_file(name, operands, depth)?,
            "error" => {
                let error = Diagnostic::error("error-directive", format!("#error {}", join_tokens(operands)));
                return Err(error.with_label(name.span, "the preprocessor stops here"));
            }
            "pragma" | "line" | "warning" => {}
            _ if name.kind == TokenKind::Number => {}
            unknown => return Err(create_syntax_error(format!("unknown directive {}", quote(unknown)), name.span)),
        }
        Ok(())
    }

    fn include_file(&mut self, directive: &Token, operands: &[Token], depth: usize) -> Result<(), Diagnostic> {
        let span = Span { end: operands.last().unwrap_or(directive).span.end, ..directive.span };
        let text = match operands.first() {
            Some(first) if first.kind == TokenKind::Name => {
                join_tokens(&self.macros.expand(operands.to_vec(), &mut self.budget)?)
            }
            _ => join_tokens(operands),
        };
        let get_enclosed = |open, close| text.strip_prefix(open)?.split_once(close).map(|(path, _)| path);
        let path = get_enclosed('"', '"').or(get_enclosed('<', '>'));
        let path = path.ok_or_else(|| create_syntax_error("`#include` needs a path in quotes", span))?;
        if depth == MAX_INCLUDE_DEPTH {
            return Err(create_limit_error(format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep"), span));
        }
        let file = (self.resolve_include)(self.source, span, path, text.starts_with('"')).map_err(|reason| {
            Diagnostic::error("include-failed", format!("cannot include {}", quote(path))).with_label(span, reason)
        })?;
        self.process_file(file, depth + 1)
    }
}
