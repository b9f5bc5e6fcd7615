//! Tracks the open `let`s and binder lists, which decide whether `in` belongs to one of them or is an operator.

use super::token::Token;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clause {
    /// From `let` to its `in`.
    Let,
    /// The names of a binder, up to its `in`.
    Names,
    /// What a binder ranges over.
    Domain,
}

/// Each clause has the number of brackets that enclose it. The innermost is last.
#[derive(Default)]
pub struct OpenClauses(Vec<(Clause, usize)>);

impl OpenClauses {
    fn find_innermost(&self, bracket_depth: usize) -> Option<Clause> {
        self.0.last().filter(|&&(_, depth)| depth == bracket_depth).map(|&(clause, _)| clause)
    }

    pub fn expects_in(&self, bracket_depth: usize) -> bool {
        matches!(self.find_innermost(bracket_depth), Some(Clause::Let | Clause::Names))
    }

    pub fn is_in_binders(&self, bracket_depth: usize) -> bool {
        self.find_innermost(bracket_depth) == Some(Clause::Domain)
    }

    /// `bracket_depth` is the number of open brackets before `token`.
    pub fn advance(&mut self, token: Token, bracket_depth: usize) {
        use Token::*;
        match (token, self.find_innermost(bracket_depth)) {
            (Let, _) => self.0.push((Clause::Let, bracket_depth)),
            (Quantifier(_) | For | ForEach | With | WithClause, _) => self.0.push((Clause::Names, bracket_depth)),
            (In, Some(Clause::Let)) | (Colon | Where, Some(Clause::Domain)) => _ = self.0.pop(),
            (In, Some(Clause::Names)) | (Comma, Some(Clause::Domain)) => {
                self.0.pop();
                self.0.push((if token == In { Clause::Domain } else { Clause::Names }, bracket_depth));
            }
            (CloseParen | CloseBracket | CloseAngle | CloseTypes | CloseFields, _) => {
                self.0.truncate(self.0.partition_point(|&(_, depth)| depth < bracket_depth));
            }
            (Semicolon | OpenBrace | CloseBrace | Do, _) => self.0.clear(),
            _ => {}
        }
    }
}
