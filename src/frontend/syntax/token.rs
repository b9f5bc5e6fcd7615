//! The grammar's terminals. Keywords with the same syntax share a terminal, which keeps the parser tables small.

use super::ast::{CollectionKind, Modifier, MonitorAction, MonitorTest, Primitive, PropertyKind, Quantifier};
use crate::frontend::source::Span;
use crate::support::arithmetic::{NumberType, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpannedToken {
    pub token: Token,
    pub span: Span,
}

impl SpannedToken {
    pub fn get_text(self, source_text: &str) -> &str {
        &source_text[self.span.start as usize..self.span.end as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Token {
    Name, TypeVariable, Literal,

    // Symbols.
    OpenParen, CloseParen, OpenBracket, CloseBracket, OpenBrace, CloseBrace,
    Semicolon, Comma, Colon, Dot, DotDot, Ellipsis, Question, AtSign, Arrow, Assign, Equals,
    Plus, Minus, Star, Bang, Ampersand, Caret, Bar, AndAnd, OrOr, Implies,
    Division(Operator), Shift(Operator), Comparison(Operator), Equality(Operator),

    // Reserved words.
    System, Const, Enum, Record, Throwable, Extends, Typealias, Virtual, Fun, Function, Returns, Thread, Active,
    Extension, Typedef { by_value: bool }, Expdef, Actiondef, Lazy,
    Primitive(Primitive), Integer(NumberType), Wrap, Lock, Modifier(Modifier),
    Loc, Live, When, Do, Visibility { invisible: bool }, Invoke, Reflect, Goto, Return, Catch,
    Atomic, While, For, In, If, Elseif, Else, Choose, Try, End, Skip,
    Assert, Assume, Throw, Exit, Start, MonitorAction(MonitorAction),
    Let, New, IsA { exact: bool }, MonitorTest(MonitorTest), ThreadTerminated,

    // Contextual keywords.
    Never, DaemonClause,
    Main, Daemon, Strong, Fair, Use, Import, Refines, Symmetric, Init, Top, Value, On, At, Await, Break, Continue, Label,
    OperationProperty(PropertyKind),
    Property(PropertyKind), Quantifier(Quantifier), Collection(CollectionKind), Where, Any, Is, Match, Case,

    // `with` as a statement, as the prefix of a step or an option, and after a value record or an import.
    With, WithClause, WithFields,

    // The `for` of a comprehension, and `in` as an operator.
    ForEach, IsIn,

    // Produced by `disambiguate_tokens` from brackets, and from the extension name before a dot.
    OpenAngle, CloseAngle, OpenTypes, CloseTypes, OpenCast, OpenFields, CloseFields, Brackets, Qualifier,
}

pub const LESS: Token = Token::Comparison(Operator::Less);
pub const GREATER: Token = Token::Comparison(Operator::Greater);

macro_rules! reserved {
    ($($($word:literal)|+ => $token:expr,)*) => {
        pub const RESERVED: &[&str] = &[$($($word),+),*];

        /// Returns the token of the reserved word `text`, or [`Token::Name`].
        pub fn classify_word(text: &str) -> Token {
            match text {
                $($($word)|+ => $token,)*
                _ => Token::Name,
            }
        }
    };
}

reserved! {
    "true" | "false" | "null" | "NaNf" | "pINFf" | "nINFf" | "NaNd" | "pINFd" | "nINFd" => Token::Literal,
    "system" => Token::System,
    "const" => Token::Const,
    "enum" => Token::Enum,
    "record" => Token::Record,
    "throwable" => Token::Throwable,
    "extends" => Token::Extends,
    "typealias" => Token::Typealias,
    "virtual" => Token::Virtual,
    "fun" => Token::Fun,
    "function" => Token::Function,
    "returns" => Token::Returns,
    "thread" => Token::Thread,
    "active" => Token::Active,
    "extension" => Token::Extension,
    "typedef" => Token::Typedef { by_value: false },
    "ptypedef" => Token::Typedef { by_value: true },
    "expdef" => Token::Expdef,
    "actiondef" => Token::Actiondef,
    "lazy" => Token::Lazy,
    "boolean" => Token::Primitive(Primitive::Boolean),
    "float" => Token::Primitive(Primitive::Float),
    "double" => Token::Primitive(Primitive::Double),
    "tid" => Token::Primitive(Primitive::Tid),
    "string" => Token::Primitive(Primitive::String),
    "int" => Token::Integer(NumberType::Int),
    "long" => Token::Integer(NumberType::Long),
    "wrap" => Token::Wrap,
    "lock" => Token::Lock,
    "transient" => Token::Modifier(Modifier::Transient),
    "loc" => Token::Loc,
    "live" => Token::Live,
    "when" => Token::When,
    "do" => Token::Do,
    "visible" => Token::Visibility { invisible: false },
    "invisible" => Token::Visibility { invisible: true },
    "invoke" => Token::Invoke,
    "reflect" => Token::Reflect,
    "goto" => Token::Goto,
    "return" => Token::Return,
    "catch" => Token::Catch,
    "atomic" => Token::Atomic,
    "while" => Token::While,
    "for" => Token::For,
    "in" => Token::In,
    "if" => Token::If,
    "elseif" => Token::Elseif,
    "else" => Token::Else,
    "choose" => Token::Choose,
    "try" => Token::Try,
    "end" => Token::End,
    "skip" => Token::Skip,
    "assert" => Token::Assert,
    "assume" => Token::Assume,
    "throw" => Token::Throw,
    "exit" => Token::Exit,
    "start" => Token::Start,
    "unlock" => Token::MonitorAction(MonitorAction::Unlock),
    "wait" => Token::MonitorAction(MonitorAction::Wait),
    "unwait" => Token::MonitorAction(MonitorAction::Unwait),
    "notify" => Token::MonitorAction(MonitorAction::Notify),
    "notifyAll" => Token::MonitorAction(MonitorAction::NotifyAll),
    "let" => Token::Let,
    "new" => Token::New,
    "kindof" => Token::IsA { exact: false },
    "instanceof" => Token::IsA { exact: true },
    "lockAvailable" => Token::MonitorTest(MonitorTest::LockAvailable),
    "hasLock" => Token::MonitorTest(MonitorTest::HasLock),
    "wasNotified" => Token::MonitorTest(MonitorTest::WasNotified),
    "threadTerminated" => Token::ThreadTerminated,
    "shl" => Token::Shift(Operator::ShiftLeft),
    "shr" => Token::Shift(Operator::ShiftRight),
    "ushr" => Token::Shift(Operator::ShiftRightUnsigned),
}

impl Token {
    /// Whether this raw token, before disambiguation, can start an operand.
    pub fn starts_operand(self) -> bool {
        use Token::*;
        self == LESS
            || matches!(
                self,
                Name | Literal | OpenParen | Plus | Minus | Bang | New | MonitorTest(_) | ThreadTerminated
            )
    }

    pub fn is_type_keyword(self) -> bool {
        matches!(self, Self::Primitive(_) | Self::Integer(_) | Self::Lock)
    }

    /// Whether this token starts a statement that `end` closes.
    pub fn opens_statement(self) -> bool {
        use Token::*;
        matches!(self, Atomic | While | For | If | Choose | Try | With | Match)
    }
}
