//! Contextual keywords. Each is a keyword only where the adjacent tokens rule out an identifier.

use rustc_hash::FxHashSet;

use super::ast::{Modifier, PropertyKind, Quantifier};
use super::token::{SpannedToken, Token};

/// The maximum number of variables of one quantifier, comprehension or `with`.
pub const MAX_BOUND_VARIABLES: usize = 64;

/// The keywords that [`TokenWindow::resolve_keyword`] recognizes, separated by spaces.
pub const CONTEXTUAL_KEYWORDS: &str = "main never daemon strong fair use init top value on at volatile invariant reachable ltl ctl \
                              forall exists count sum min max break continue label await with where any is match case set bag seq map \
    module import linearizable lockfree constraint step refines symmetric ghost";

/// The declared member names that affect token disambiguation.
#[derive(Default)]
pub struct DeclaredNames<'a> {
    pub types: FxHashSet<&'a str>,
    pub extensions: FxHashSet<&'a str>,
    functions: FxHashSet<&'a str>,
}

impl<'a> DeclaredNames<'a> {
    /// Adds the names that `text` declares. `tokens` are its raw tokens.
    pub fn add_declarations(mut self, text: &'a str, tokens: &[SpannedToken]) -> Self {
        for window in tokens.windows(3).filter(|window| window[1].token == Token::Name) {
            let names = match window[0].token {
                Token::Record | Token::Enum | Token::Typealias => &mut self.types,
                Token::Name if window[2].token == Token::OpenBracket && window[0].get_text(text) == "symmetric" => {
                    &mut self.types
                }
                Token::Function => &mut self.functions,
                Token::Extension => &mut self.extensions,
                Token::Name if window[2].token == Token::Semicolon && window[0].get_text(text) == "use" => {
                    &mut self.extensions
                }
                _ => continue,
            };
            names.insert(window[1].get_text(text));
        }
        self
    }
}

/// The context of the current token: `before` is already disambiguated, and `rest` is raw and starts with it.
#[derive(Clone, Copy)]
pub struct TokenWindow<'a> {
    pub text: &'a str,
    pub before: &'a [SpannedToken],
    pub rest: &'a [SpannedToken],
}

impl<'a> TokenWindow<'a> {
    /// Returns the token `distance` positions ahead. Past the end, returns `Token::System`, which no rule matches.
    pub fn peek_ahead(self, distance: usize) -> Token {
        self.rest.get(distance).map_or(Token::System, |spanned| spanned.token)
    }

    pub fn peek_behind(self, distance: usize) -> Token {
        self.before.len().checked_sub(distance).map_or(Token::System, |index| self.before[index].token)
    }

    pub fn peek_text(self, distance: usize) -> &'a str {
        self.rest.get(distance).map_or("", |spanned| spanned.get_text(self.text))
    }

    pub fn starts_declaration(self) -> bool {
        matches!(self.peek_behind(1), Token::Semicolon | Token::OpenBrace | Token::CloseBrace)
    }

    /// Whether the current token starts a statement, a step or a `choose` option.
    pub fn starts_statement(self) -> bool {
        use Token::*;
        match self.peek_behind(1) {
            Semicolon | OpenBrace | CloseBrace | Do | Atomic | Try | Choose | End => true,
            Colon => matches!(self.peek_behind(3), Label | Loc),
            CloseAngle => self.peek_behind(2) == Semicolon,
            CloseParen => self.peek_behind(5) == Catch,
            _ => false,
        }
    }

    fn is_thread_modifier(self) -> bool {
        let is_modifier = |&distance: &usize| matches!(self.peek_text(distance), "daemon" | "strong" | "fair");
        self.peek_ahead(1 + (1..4).take_while(is_modifier).count()) == Token::Thread
    }

    fn is_alternative_start(self, distance: usize) -> bool {
        let is_invoke_at = |distance| matches!(self.peek_ahead(distance), Token::Invoke | Token::Visibility { .. });
        matches!(self.peek_ahead(distance), Token::When | Token::Do)
            || self.peek_text(distance) == "with" && self.starts_binder(distance + 1)
            || is_invoke_at(distance)
            || self.peek_ahead(distance + 1) == Token::Assign && is_invoke_at(distance + 2)
    }

    /// Whether `x in` or `x, y in` follows at `distance`. The bound keeps the pass linear.
    pub fn starts_binder(self, distance: usize) -> bool {
        let positions = (distance..).step_by(2).take(2 * MAX_BOUND_VARIABLES);
        let mut separators = positions
            .take_while(|&position| self.peek_ahead(position) == Token::Name)
            .map(|position| self.peek_ahead(position + 1));
        separators.find(|&separator| separator != Token::Comma) == Some(Token::In)
    }

    /// Returns the keyword token if the current name is a keyword in this context.
    pub fn resolve_keyword(self, declared_names: &DeclaredNames) -> Option<Token> {
        use Token::*;
        let word = self.peek_text(0);
        let is_name_followed_by = |token| self.peek_ahead(1) == Name && self.peek_ahead(2) == token;
        let match_property = |kind| (Property(kind), self.starts_declaration() && is_name_followed_by(Colon));
        let match_operation_property = |kind| (OperationProperty(kind), match_property(kind).1);
        let match_quantifier = |quantifier| (Quantifier(quantifier), self.starts_binder(1));
        let is_whole_statement = || self.starts_statement() && self.peek_ahead(1) == Semicolon;
        let (keyword, is_keyword) = match word {
            "main" => (Main, self.is_thread_modifier()),
            "never" => (Never, self.starts_declaration() && is_name_followed_by(OpenBrace)),
            "daemon"
                if self.peek_behind(3) == Loc || self.peek_behind(1) == CloseBrace && !self.is_thread_modifier() =>
            {
                (DaemonClause, matches!(self.peek_ahead(1), Semicolon | When))
            }
            "daemon" => (Daemon, self.is_thread_modifier()),
            "strong" => {
                let starts_alternative =
                    self.starts_statement() && self.peek_text(1) == "fair" && self.is_alternative_start(2);
                (Strong, self.is_thread_modifier() || starts_alternative)
            }
            "fair" => {
                let starts_alternative = self.starts_statement() && self.is_alternative_start(1);
                (Fair, self.is_thread_modifier() || self.peek_behind(1) == Strong || starts_alternative)
            }
            "use" => (
                Use,
                self.starts_declaration() && is_name_followed_by(Semicolon) && !declared_names.types.contains(word),
            ),
            "module" => (System, matches!(self.peek_behind(1), System | CloseBrace) && is_name_followed_by(OpenBrace)),
            "import" => (Import, self.starts_declaration() && self.peek_ahead(1) == Literal),
            "with" => (WithFields, self.peek_behind(2) == Import || self.peek_behind(4) == Refines),
            "refines" => (Refines, self.starts_declaration() && is_name_followed_by(Colon)),
            "symmetric" => (Symmetric, self.starts_declaration() && is_name_followed_by(OpenBracket)),
            "constraint" => match_property(PropertyKind::Constraint),
            "step" => match_property(PropertyKind::Step),
            "init" => (Init, self.starts_declaration() && self.peek_ahead(1) == OpenBrace),
            "top" => (Top, matches!(self.peek_ahead(1), Record | Throwable)),
            "value" => (Value, matches!(self.peek_ahead(1), Record | Enum)),
            "on" => (On, self.peek_behind(2) == Virtual && self.peek_behind(1) == Name),
            "at" => (At, self.peek_behind(3) == Catch && self.peek_behind(2) == Name),
            "volatile" | "ghost" => {
                let type_follows = self.peek_ahead(1).is_type_keyword() || self.peek_ahead(1) == Name;
                let is_type_name = is_name_followed_by(Semicolon) || is_name_followed_by(Assign);
                let (modifier, is_at_start) = match word {
                    "ghost" => (self::Modifier::Ghost, self.starts_statement()),
                    _ => (self::Modifier::Volatile, self.starts_declaration()),
                };
                (Modifier(modifier), is_at_start && type_follows && !is_type_name)
            }
            "invariant" => match_property(PropertyKind::Invariant),
            "reachable" => match_property(PropertyKind::Reachable),
            "linearizable" => match_operation_property(PropertyKind::Linearizable),
            "lockfree" => match_operation_property(PropertyKind::Lockfree),
            "ltl" => match_property(PropertyKind::Ltl),
            "ctl" => match_property(PropertyKind::Ctl),
            "forall" => match_quantifier(self::Quantifier::Forall),
            "exists" => match_quantifier(self::Quantifier::Exists),
            "count" => match_quantifier(self::Quantifier::Count),
            "sum" => match_quantifier(self::Quantifier::Sum),
            "min" => match_quantifier(self::Quantifier::Min),
            "max" => match_quantifier(self::Quantifier::Max),
            "any" => (Any, self.peek_behind(1) == For && is_name_followed_by(In)),
            "break" => (Break, is_whole_statement()),
            "continue" => (Continue, is_whole_statement()),
            "label" => (Label, self.starts_statement() && is_name_followed_by(Colon)),
            "await" | "match" => {
                let is_call = self.peek_ahead(1) == OpenParen && declared_names.functions.contains(word);
                let is_type = (is_name_followed_by(Semicolon) || is_name_followed_by(Assign))
                    && declared_names.types.contains(word);
                let operand_follows = self.peek_ahead(1).starts_operand() || self.peek_ahead(1) == Let;
                (
                    if word == "await" { Await } else { Match },
                    self.starts_statement() && operand_follows && !is_call && !is_type,
                )
            }
            _ => return None,
        };
        is_keyword.then_some(keyword)
    }
}
