//! Classifies tokens for the parser, and leaves exactly one separator between two statements.

use rustc_hash::FxHashSet;

use super::inlines::INLINE_BRACE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::preprocessor::token::{Token, TokenKind};
use crate::frontend::promela::{MAX_NESTING, create_limit_error, create_syntax_error, create_unsupported_error};
use crate::frontend::source::Span;
use crate::frontend::syntax::{get_confusable_name, quote};

/// The name of a terminal of the grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terminal(pub &'static str);

const FIXED_TERMINALS: &str = "active assert atomic break d_step do else empty enabled eval fi for full get_priority goto \
    hidden if init len ltl mtype nempty never nfull np_ od of printf printm priority proctype provided run select \
    set_priority timeout typedef unless {inline {probe { } ( ) [ ] ; , : :: . .. @ -> = == != < <= > >= << >> + - * / % ++ -- \
    ! !! ? ?? ~ & | ^ && ||";

const TYPE_KEYWORDS: [&str; 8] = ["bit", "bool", "byte", "pid", "short", "int", "unsigned", "chan"];

pub fn is_keyword(name: &str) -> bool {
    FIXED_TERMINALS.split(' ').chain(TYPE_KEYWORDS).chain(["inline", "skip", "true", "false"]).any(|word| word == name)
}

/// The terminals after which a line break separates two statements.
const STATEMENT_ENDS: [&str; 11] = ["}", ")", "]", "od", "fi", "break", "name", "number", "++", "--", "timeout"];
const SEQUENCE_STARTS: [&str; 3] = ["{", INLINE_BRACE, "::"];
const SEQUENCE_ENDS: [&str; 4] = ["}", "::", "fi", "od"];

/// An open bracket, `if` or `do`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nesting {
    /// Statements, or the fields of a typedef.
    Sequence,
    Formula,
    ForHeader,
    Other,
}

#[derive(Default)]
struct TerminalBuilder<'t> {
    process_names: FxHashSet<&'t str>,
    type_names: FxHashSet<&'t str>,
    nestings: Vec<Nesting>,
    is_in_formula: bool,
    has_pending_separator: bool,
    output: Vec<(Terminal, Token)>,
}

pub fn build_terminals(tokens: &[Token]) -> Result<Vec<(Terminal, Token)>, Diagnostic> {
    let collect_names_after =
        |keyword| tokens.windows(2).filter(|pair| pair[0].is(keyword)).map(|pair| &*pair[1].text).collect();
    let mut builder = TerminalBuilder {
        process_names: collect_names_after("proctype"),
        type_names: collect_names_after("typedef"),
        ..TerminalBuilder::default()
    };
    let mut rest = tokens;
    while let Some(token) = rest.first() {
        // SPIN ignores the stray end of a comment, which a nested comment leaves.
        if let [star, slash, after @ ..] = rest
            && star.is("*")
            && slash.is("/")
            && !slash.follows_space
        {
            rest = after;
            continue;
        }
        let (terminal, length) = match builder.match_temporal_operator(rest) {
            Some(operator) => operator,
            None => (builder.classify_token(token)?, 1),
        };
        let span = Span { end: rest[length - 1].span.end.max(token.span.end), ..token.span };
        builder.add_terminal(terminal, &Token { span, ..token.clone() })?;
        rest = &rest[length..];
    }
    Ok(builder.output)
}

impl TerminalBuilder<'_> {
    /// Returns the operator at the start of `tokens`, and its number of tokens.
    fn match_temporal_operator(&self, tokens: &[Token]) -> Option<(&'static str, usize)> {
        let second = tokens.get(1).map_or("", |token| &token.text);
        Some(match (&*tokens.first().filter(|_| self.is_in_formula)?.text, second) {
            ("[", "]") => ("[]", 2),
            ("<", ">") => ("<>", 2),
            ("<", "->") => ("<->", 2),
            ("always", _) => ("[]", 1),
            ("eventually", _) => ("<>", 1),
            ("equivalent", _) => ("<->", 1),
            ("->" | "implies", _) => ("implies", 1),
            ("X" | "next", _) => ("X", 1),
            ("U" | "until" | "stronguntil", _) => ("U", 1),
            ("W" | "weakuntil", _) => ("W", 1),
            ("V" | "release", _) => ("V", 1),
            _ => return None,
        })
    }

    fn classify_token(&self, token: &Token) -> Result<&'static str, Diagnostic> {
        let text = &*token.text;
        let refuse = |feature: &str| Err(create_unsupported_error(feature, token.span));
        Ok(match (token.kind, text) {
            (_, "c_code" | "c_decl" | "c_expr" | "c_state" | "c_track") => return refuse("embedded C"),
            (_, "D_proctype" | "pc_value" | "STDIN") => return refuse(&quote(text)),
            (_, "return") => {
                return Err(create_syntax_error("`return` needs an inline whose call is assigned", token.span));
            }
            _ if TYPE_KEYWORDS.contains(&text) => "type",
            (_, "show" | "local") => "annotation",
            (_, "xr" | "xs") => "xr",
            (_, "trace" | "notrace") => "trace",
            (_, "true" | "false" | "skip") | (TokenKind::Number | TokenKind::Character, _) => "number",
            (_, "in") if self.nestings.last() == Some(&Nesting::ForHeader) && self.get_previous(1) != "(" => "in",
            (TokenKind::String, _) => "string",
            _ if let Some(terminal) = FIXED_TERMINALS.split(' ').find(|&terminal| terminal == text) => terminal,
            (TokenKind::Name, _) if self.process_names.contains(text) => "proctype-name",
            (TokenKind::Name, _) if self.type_names.contains(text) => "type-name",
            (TokenKind::Name, _) => "name",
            _ => {
                let description = text.chars().next().and_then(get_confusable_name).map_or(quote(text), String::from);
                return Err(create_syntax_error(format!("unexpected {description}"), token.span));
            }
        })
    }

    fn get_previous(&self, distance: usize) -> &'static str {
        self.output.len().checked_sub(distance).map_or("", |index| self.output[index].0.0)
    }

    fn add_terminal(&mut self, terminal: &'static str, token: &Token) -> Result<(), Diagnostic> {
        let is_in_sequence = self.nestings.last() == Some(&Nesting::Sequence);
        if is_in_sequence && matches!(terminal, ";" | "->") {
            self.has_pending_separator = true;
            return Ok(());
        }
        if is_in_sequence {
            self.insert_implied_terminals(terminal, token);
        }
        match terminal {
            "{" | INLINE_BRACE | "(" | "[" | "if" | "do" => self.open_nesting(terminal, token.span)?,
            "}" | ")" | "]" | "fi" | "od" => self.is_in_formula &= self.nestings.pop() != Some(Nesting::Formula),
            _ => {}
        }
        self.output.push((Terminal(terminal), token.clone()));
        Ok(())
    }

    /// Adds what a sequence needs before `terminal`: a separator, or a `skip` after a label or in an empty block.
    fn insert_implied_terminals(&mut self, terminal: &str, token: &Token) {
        let has_separator = std::mem::take(&mut self.has_pending_separator);
        let ends_sequence = SEQUENCE_ENDS.contains(&terminal);
        let (Terminal(previous), previous_token) = self.output.last().expect("a sequence has been opened");
        let previous = *previous;
        if previous == ":" && (has_separator || ends_sequence) || SEQUENCE_STARTS.contains(&previous) && ends_sequence {
            self.output.push((Terminal("number"), previous_token.with_text(TokenKind::Name, "skip")));
        }
        let is_implied = token.starts_line && STATEMENT_ENDS.contains(&previous) && !is_infix(terminal)
            || matches!(previous, "}" | "else") && terminal != ",";
        let starts_sequence = SEQUENCE_STARTS.contains(&previous);
        if (has_separator || is_implied) && !ends_sequence && !starts_sequence && terminal != "unless" {
            self.output.push((Terminal(";"), token.with_text(TokenKind::Punctuator, ";")));
        }
    }

    fn open_nesting(&mut self, terminal: &str, span: Span) -> Result<(), Diagnostic> {
        if self.nestings.len() == MAX_NESTING {
            return Err(create_limit_error(
                format!("blocks and brackets are nested more than {MAX_NESTING} deep"),
                span,
            ));
        }
        self.nestings.push(match (terminal, self.get_previous(2), self.get_previous(1)) {
            ("{", "ltl", _) | ("{", _, "ltl") => Nesting::Formula,
            ("(", _, "for") => Nesting::ForHeader,
            ("(" | "[", ..) | ("{", _, "=" | "of" | "mtype") => Nesting::Other,
            _ => Nesting::Sequence,
        });
        self.is_in_formula |= self.nestings.last() == Some(&Nesting::Formula);
        Ok(())
    }
}

/// Whether `terminal` cannot begin a statement, so that a line break before it separates nothing.
fn is_infix(terminal: &str) -> bool {
    "&& || + * / % & | ^ == != < <= > >= << >> , = of".split(' ').any(|infix| infix == terminal)
}
