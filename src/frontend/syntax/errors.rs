//! Converts parser errors to diagnostics, and suppresses cascading errors.

use super::builder::{SyntaxError, span};
use super::contextual_keywords::TokenWindow;
use super::token::{self, GREATER, LESS, RESERVED, SpannedToken, Token};
use super::{find_closest, join_with_conjunction, quote};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::arithmetic::Operator;

/// How many tokens to scan for a statement boundary. Without a bound, each error in a text without semicolons would
/// scan the whole text.
const MAX_SCAN_DISTANCE: usize = 1000;

/// Returns a diagnostic for each of `errors` that is not caused by an earlier error, or by a lexer error at one of
/// `lexical_error_spans`.
pub fn describe_syntax_errors(
    text: &str,
    tokens: &[SpannedToken],
    lexical_error_spans: &[Span],
    mut errors: Vec<SyntaxError>,
) -> Vec<Diagnostic> {
    let find_token_index = |span: Span| tokens.partition_point(|spanned| spanned.span.end <= span.start);
    let get_error_index = |error: &SyntaxError| error.found.map_or(tokens.len(), find_token_index);
    errors.sort_by_key(get_error_index);
    let mut diagnostics = Vec::new();
    let mut resync_index = 0;
    for error in &errors {
        let token_index = get_error_index(error);
        let statement = find_enclosing_statement(tokens, token_index);
        let follows_lexical_error =
            lexical_error_spans.iter().any(|&span| (statement.start..=token_index).contains(&find_token_index(span)));
        let is_synchronized = token_index >= resync_index;
        let window = TokenWindow { text, before: &tokens[..token_index], rest: &tokens[token_index..] };
        let context = SyntaxErrorContext::new(window, error, &tokens[statement.clone()]);
        if is_synchronized && !follows_lexical_error {
            diagnostics.push(context.to_diagnostic());
        }
        if is_synchronized && context.is_statement_local() {
            resync_index = statement.end + 1;
        } else {
            // Recovery may have dropped a brace or an `end`, so the parser resynchronizes only at the next member.
            let member_distance = tokens[token_index..].iter().position(|spanned| starts_member(spanned.token));
            resync_index = member_distance.map_or(usize::MAX, |distance| token_index + distance + 1);
        }
    }
    diagnostics
}

/// Returns the token range of the simple statement that contains `token_index`, excluding its semicolon.
fn find_enclosing_statement(tokens: &[SpannedToken], token_index: usize) -> std::ops::Range<usize> {
    use Token::*;
    let is_boundary =
        |spanned: &SpannedToken| matches!(spanned.token, Semicolon | OpenBrace | CloseBrace | Do | End | Atomic | Try);
    let (first, last) =
        (token_index.saturating_sub(MAX_SCAN_DISTANCE), tokens.len().min(token_index + MAX_SCAN_DISTANCE));
    let start = first + tokens[first..token_index].iter().rposition(is_boundary).map_or(0, |boundary| boundary + 1);
    let end = tokens[token_index..last]
        .iter()
        .position(|spanned| spanned.token == Semicolon)
        .map_or(last, |length| token_index + length);
    start..end
}

fn is_structural_token(token: Token) -> bool {
    use Token::*;
    token.opens_statement()
        || starts_member(token)
        || matches!(token, OpenBrace | CloseBrace | OpenAngle | Do | End | Else | Loc | Catch | Invoke | Goto)
}

fn starts_member(token: Token) -> bool {
    use Token::*;
    matches!(
        token,
        Const
            | Enum
            | Record
            | Typealias
            | Extension
            | Fun
            | Function
            | Thread
            | Init
            | Never
            | Use
            | Import
            | Refines
            | Symmetric
            | Property(_)
            | OperationProperty(_)
    )
}

/// Summarizes sets of expected terminals. Each entry has a marker terminal that implies that a whole construct is
/// expected, the construct's description, and the terminals that the description replaces.
const CONSTRUCTS: &[(&str, &str, &str)] = &[
    (
        "typealias",
        "a declaration",
        "const enum record throwable top value extension use import refines typealias virtual fun function thread active main never daemon \
         strong fair init property operation-property collection modifier name qualifier primitive integer lock type-variable",
    ),
    (
        "while",
        "a statement",
        "atomic while for with match if choose try [ [] collection return await break continue skip label assert assume throw exit start lock \
         monitor-action modifier name qualifier primitive integer type-variable literal ( < new monitor-test \
         threadTerminated",
    ),
    (
        "assert",
        "an action",
        "assert assume throw exit start [ [] collection lock monitor-action name qualifier literal ( < new monitor-test threadTerminated",
    ),
    (
        "!",
        "an expression",
        "! + - ( [ [] collection cast < name qualifier literal new let quantifier monitor-test threadTerminated start",
    ),
    ("primitive", "a type", "primitive integer collection lock name qualifier type-variable modifier"),
    (
        "division",
        "an operator",
        "division * + - shift comparison is-in is with-fields for-each is-a equality & ^ | && || => ? . [ [] ( @ ->",
    ),
    ("equality", "an operator", "comparison is-in is is-a equality & ^ | && || => ? [] ("),
];

/// Converts the grammar's terminal names to user-facing descriptions.
fn describe_terminals(mut terminals: Vec<&str>) -> Vec<String> {
    let mut constructs = Vec::new();
    for (marker, construct, covered) in CONSTRUCTS {
        if terminals.contains(marker) {
            terminals.retain(|&terminal| !covered.split(' ').any(|covered_terminal| covered_terminal == terminal));
            constructs.push(construct.to_string());
        }
    }
    let mut descriptions: Vec<String> = Vec::new();
    for terminal in terminals {
        descriptions.push(match terminal {
            "name" => "a name".into(),
            "literal" => "a string".into(),
            "type-variable" => "a type variable".into(),
            "<types" => quote("<"),
            "types>" => quote(">"),
            "fields}" => quote("}"),
            // These are rarely intended, and listing them would obscure the likely terminals.
            "strong" | "fair" | "daemon-clause" | "visibility" | "@" | "[]" | "qualifier" | "with-clause"
            | "with-fields" | "for-each" | "any" => continue,
            _ => quote(terminal),
        });
    }
    descriptions.extend(constructs);
    descriptions
}

struct SyntaxErrorContext<'a> {
    window: TokenWindow<'a>,
    expected_terminals: Vec<&'a str>,
    statement: &'a [SpannedToken],
}

impl<'a> SyntaxErrorContext<'a> {
    fn new(window: TokenWindow<'a>, error: &'a SyntaxError, statement: &'a [SpannedToken]) -> Self {
        Self {
            window,
            expected_terminals: error.expected.iter().map(|name| name.trim_matches('"')).collect(),
            statement,
        }
    }

    fn expects(&self, terminal: &str) -> bool {
        self.expected_terminals.contains(&terminal)
    }

    /// Whether skipping to the next semicolon resynchronizes the parser.
    fn is_statement_local(&self) -> bool {
        let is_structural = self.expected_terminals.is_empty()
            || ["goto", "loc", "do", "{", ">"].iter().any(|terminal| self.expects(terminal));
        !is_structural && !self.statement.iter().any(|spanned| is_structural_token(spanned.token))
    }

    fn is_at_reserved_word(&self) -> bool {
        token::classify_word(self.window.peek_text(0)) != Token::Name
    }

    fn to_diagnostic(&self) -> Diagnostic {
        let previous_end = self.window.before.last().map_or(0, |spanned| spanned.span.end);
        let after_previous = span(previous_end, previous_end);
        // Many terminals may follow the first name of a statement, but `:=` is by far the most likely.
        let expects_assignment = self.expects(":=") && self.expects(".");
        let descriptions =
            if expects_assignment { vec![quote(":=")] } else { describe_terminals(self.expected_terminals.clone()) };
        let expected = if descriptions.is_empty() {
            "the end of the file".into()
        } else {
            join_with_conjunction(&descriptions, "or")
        };
        let mut error = match self.window.rest.first() {
            None => Diagnostic::error("syntax", format!("expected {expected}, found the end of the file"))
                .with_label(after_previous, "the model ends here"),
            Some(found) if self.is_semicolon_missing(span(previous_end, found.span.start)) => {
                let message = format!("expected `;`, found {}", quote(self.window.peek_text(0)));
                return Diagnostic::error("syntax", message).with_label(after_previous, "add `;` here");
            }
            Some(found) => {
                let message = format!("expected {expected}, found {}", quote(self.window.peek_text(0)));
                Diagnostic::error("syntax", message).with_label(found.span, "unexpected")
            }
        };
        if self.expects("end")
            && self.window.peek_ahead(0) == Token::CloseBrace
            && let Some(opener) = self.find_unclosed_statement()
        {
            error = error
                .with_label(opener.span, format!("this {} has no `end`", quote(opener.get_text(self.window.text))));
        }
        error.help = self
            .get_operator_hint()
            .or_else(|| self.get_structure_hint())
            .map(String::from)
            .or_else(|| self.get_keyword_hint());
        error
    }

    fn is_semicolon_missing(&self, gap: Span) -> bool {
        let on_next_line = self.window.text[gap.start as usize..gap.end as usize].contains('\n');
        let is_closer = matches!(self.window.peek_ahead(0), Token::CloseBrace | Token::End | Token::CloseAngle);
        self.expects(";") && (on_next_line || is_closer) && self.window.peek_ahead(0) != Token::OpenBrace
    }

    fn find_unclosed_statement(&self) -> Option<&SpannedToken> {
        let mut unmatched_end_count = 0;
        self.window.before.iter().rev().find(|spanned| {
            unmatched_end_count += i32::from(spanned.token == Token::End) - i32::from(spanned.token.opens_statement());
            unmatched_end_count < 0
        })
    }

    /// Whether the statement contains `first` immediately followed by `second`, with no whitespace between them.
    fn has_adjacent_tokens(&self, first: Token, second: Token) -> bool {
        self.statement
            .windows(2)
            .any(|pair| (pair[0].token, pair[1].token, pair[0].span.end) == (first, second, pair[1].span.start))
    }

    /// Returns a hint if the error looks like an operator from another language.
    fn get_operator_hint(&self) -> Option<&'static str> {
        use Token::*;
        Some(match self.window.peek_ahead(0) {
            Equals | Equality(Operator::Equal) if self.expects(":=") && !self.expects("equality") => {
                "assignment is written `:=`"
            }
            Equals if self.expects("equality") => "comparison is written `==`",
            Assign if self.expects("=") => "constants, funs and `let` are defined with `=`",
            Assign if self.expects("equality") => "an assignment is a statement; comparison is written `==`",
            Plus | Minus | Star | Division(_) if self.expects(":=") => "there is no `++` or `+=`: write `x := x + 1;`",
            Let | Quantifier(_) if self.expects("!") => "as an operand, a quantifier or a `let` needs parentheses",
            Start if self.expects("!") => "`start` is a statement, or the whole right side of an assignment",
            _ if self.has_adjacent_tokens(LESS, OpenAngle) || self.has_adjacent_tokens(GREATER, GREATER) => {
                "shifts are written `shl`, `shr` and `ushr`"
            }
            _ => return None,
        })
    }

    fn get_structure_hint(&self) -> Option<&'static str> {
        use Token::*;
        let window = self.window;
        Some(match window.peek_ahead(0) {
            _ if self.expects("system") => "a model has the form `system Name { … }`",
            _ if window.rest.is_empty() => "a `}` is missing",
            _ if self.expected_terminals.is_empty() => "the system's closing `}` came before this",
            Semicolon if window.peek_behind(1) == End => "no `;` follows `end`",
            _ if self.follows_parameter_mode() => {
                "parameters are passed by value: return the result, or pass a record or an array"
            }
            If if window.peek_behind(1) == Else => "write `elseif` as one word",
            _ if window.peek_behind(1) == Else => "write `else do`",
            OpenBrace if self.expects("do") => "the statements go between `do` and `end`",
            OpenBrace if self.expects("while") => "statements are not grouped by braces: an `end` closes them",
            OpenParen if window.peek_behind(1) == For => "a loop is written `for i in 0 .. n do … end`",
            OpenBracket | Brackets if window.peek_behind(1) == Name && self.expects(";") => {
                "an array is declared as `int[] a := new int[3];`"
            }
            End | Else | Elseif | Catch if self.expects("while") && !self.expects("end") && !self.expects("}") => {
                "at least one statement goes here; `skip;` does nothing"
            }
            _ if self.expects("goto") && !self.expects(",") => "every step ends with `goto` a location, or `return`",
            _ if self.expects(">") && window.peek_behind(1) == Semicolon => {
                "`<…>` holds one action; `atomic … end` holds several"
            }
            token if starts_member(token) && self.expects("}") && !self.expects("typealias") => {
                "the `}` of the previous declaration may be missing"
            }
            _ => return None,
        })
    }

    /// Whether the error is in a parameter that starts with a word such as `ref`.
    fn follows_parameter_mode(&self) -> bool {
        let mut recent_pairs = self.window.before.windows(2).rev().take(2);
        recent_pairs.any(|pair| {
            matches!(pair[0].token, Token::OpenParen | Token::Comma)
                && matches!(pair[1].get_text(self.window.text), "ref" | "var" | "out" | "inout")
        }) && (self.window.peek_ahead(0) == Token::Name || self.window.peek_ahead(0).is_type_keyword())
    }

    fn get_keyword_hint(&self) -> Option<String> {
        let found = self.window.peek_text(0);
        if self.is_at_reserved_word() && self.expects("name") && !self.expects("while") && !self.expects("typealias") {
            return Some(format!("{} is a reserved word, and cannot be a name", quote(found)));
        }
        let expected_words = RESERVED.iter().copied().filter(|word| self.expects(word));
        // A misspelt keyword at the start of a statement parses as a name, so the error is at a later token.
        let first_word = self
            .statement
            .first()
            .filter(|spanned| spanned.token == Token::Name)
            .map(|spanned| spanned.get_text(self.window.text));
        let suggestion = find_closest(found, expected_words).map(|suggestion| (found, suggestion)).or_else(|| {
            let keywords = RESERVED.iter().copied().chain(["invariant", "reachable", "await"]);
            Some((first_word?, find_closest(first_word?, keywords.filter(|word| word.len() > 3))?))
        });
        suggestion
            .map(|(written, suggestion)| format!("did you mean {} instead of {}?", quote(suggestion), quote(written)))
    }
}
