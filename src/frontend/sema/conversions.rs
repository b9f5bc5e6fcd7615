//! Subtyping, assignability and conversions.

use super::checker::TypeChecker;
use super::model::{Expr, ExprKind, RecordId, Type};
use super::symmetric_types::convert_null;
use super::types::ERROR_TYPE;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::support::arithmetic::{NumberType, wrap};

/// Whether `from` converts to `to` by a Java widening conversion or by the identity.
pub fn is_widening(from: NumberType, to: NumberType) -> bool {
    let get_rank = |number_type| {
        [NumberType::Int, NumberType::Long, NumberType::Float, NumberType::Double]
            .iter()
            .position(|&ranked_type| ranked_type == number_type)
    };
    get_rank(from) <= get_rank(to)
}

pub fn get_wider_number_type(left: NumberType, right: NumberType) -> NumberType {
    if is_widening(left, right) { right } else { left }
}

/// Converts `value` to the type `to`. It must be assignable to `to`, or both types must be numeric.
pub fn convert_value(value: Expr, to: &Type) -> Expr {
    let span = value.span;
    let (&Type::Number(from, _), &Type::Number(number_type, range)) = (&value.ty, to) else {
        return match (&value.ty, to) {
            (Type::Null, Type::Symmetric(_)) => convert_null(value, to),
            (Type::Null, _) => Expr { ty: to.clone(), ..value },
            _ => value,
        };
    };
    if let ExprKind::Constant(word) = value.kind {
        let word = from.convert(number_type, word);
        let folded = match range {
            Some(range) if range.wraps => Some(wrap(word, range.low, range.high)),
            Some(range) if !(range.low..=range.high).contains(&word) => None,
            _ => Some(word),
        };
        if let Some(word) = folded {
            return Expr { span, ty: to.clone(), kind: ExprKind::Constant(word) };
        }
    }
    if value.ty == *to || from == number_type && range.is_none() {
        return value;
    }
    Expr { span, ty: to.clone(), kind: ExprKind::Convert(Box::new(value)) }
}

impl TypeChecker<'_> {
    fn is_subrecord(&self, record: RecordId, ancestor: RecordId) -> bool {
        self.model.records[record].ancestors.contains(&ancestor)
    }

    pub fn is_reference(&self, ty: &Type) -> bool {
        match *ty {
            Type::Lock | Type::Null | Type::Array(_) => true,
            Type::Record(_) | Type::Extension(..) => !self.model.is_value_type(ty),
            _ => false,
        }
    }

    pub fn is_assignable(&self, from: &Type, to: &Type) -> bool {
        match (from, to) {
            (&Type::Number(from, _), &Type::Number(to, _)) => is_widening(from, to),
            (Type::Null, _) => matches!(to, Type::String | Type::Symmetric(_)) || self.is_reference(to),
            (&Type::Record(from), &Type::Record(to)) => self.is_subrecord(from, to),
            (Type::Array(_), &Type::Record(to)) => self.top_record == Some(to),
            _ => from == to,
        }
    }

    /// Whether a cast from one reference type to the other could succeed on an object.
    pub fn has_common_subtype(&self, left: &Type, right: &Type) -> bool {
        if self.is_assignable(left, right) || self.is_assignable(right, left) {
            return true;
        }
        let (&Type::Record(left), &Type::Record(right)) = (left, right) else { return false };
        let get_descendants = |record: RecordId| &self.records[record].descendants;
        let (smaller, larger) =
            if get_descendants(left).len() < get_descendants(right).len() { (left, right) } else { (right, left) };
        get_descendants(smaller).iter().any(|&descendant| self.is_subrecord(descendant, larger))
    }

    /// Returns the narrowest type to which `left` and `right` are assignable. If neither is assignable to the other,
    /// `expected` is preferred to a common ancestor.
    pub fn find_common_type(&self, left: &Type, right: &Type, expected: Option<&Type>) -> Option<Type> {
        let accepts_both = |ty: &Type| self.is_assignable(left, ty) && self.is_assignable(right, ty);
        if let (&Type::Number(left_type, _), &Type::Number(right_type, _)) = (left, right) {
            return Some(if left == right {
                left.clone()
            } else {
                Type::Number(get_wider_number_type(left_type, right_type), None)
            });
        }
        if let Some(ty) = [left, right].into_iter().chain(expected).find(|ty| accepts_both(ty)) {
            return Some(ty.clone());
        }
        let ancestors =
            if let &Type::Record(id) = left { &self.model.records[id].ancestors } else { self.top_record.as_slice() };
        let common = ancestors.iter().copied().filter(|&id| accepts_both(&Type::Record(id)));
        common.max_by_key(|&id| self.model.records[id].ancestors.len()).map(Type::Record)
    }

    pub fn require_assignable(&mut self, from: &Type, to: &Type, span: Span) -> Option<()> {
        if *to == ERROR_TYPE {
            return None;
        }
        if self.is_assignable(from, to) {
            return Some(());
        }
        let help = match (from, to) {
            (Type::Number(..), Type::Number(..)) => {
                Some(format!("narrowing needs a cast: `({}) …`", self.model.format_type(to)))
            }
            (Type::Symmetric(_), Type::Number(..)) | (Type::Number(..), Type::Symmetric(_)) => {
                Some("the values of a symmetric type have no numbers; bind one by `with` or a quantifier".into())
            }
            (Type::Number(..), Type::Boolean) => Some("compare it, as in `… != 0`".into()),
            (Type::Boolean, Type::Number(..)) => Some("pick the numbers, as in `… ? 1 : 0`".into()),
            (Type::Record(_), _) if self.has_common_subtype(from, to) => {
                Some(format!("a cast checks it at run time: `({}) …`", self.model.format_type(to)))
            }
            (Type::Array(_), Type::Collection(kind, _)) => Some(format!("it is written `{kind}(…)`")),
            (Type::Collection(from, _), Type::Collection(to, _)) if from != to => {
                Some(format!("a comprehension converts it: `{to}(… for x in …)`"))
            }
            (Type::Array(_), Type::Array(_))
            | (Type::Extension(..), Type::Extension(..))
            | (Type::Collection(..), Type::Collection(..)) => {
                Some("the types of the elements must be exactly the same".into())
            }
            (Type::Null, Type::Record(_)) => Some("a value record is never `null`".into()),
            _ => None,
        };
        self.report_type_mismatch(&self.quote_type(to), from, span, help)
    }

    pub fn report_type_mismatch<T>(
        &mut self,
        expected: &str,
        found: &Type,
        span: Span,
        help: Option<String>,
    ) -> Option<T> {
        let found = self.quote_type(found);
        let error = Diagnostic::error("type-mismatch", format!("expected {expected}, found {found}"));
        self.fail(Diagnostic { help, ..error.with_label(span, format!("this is {found}")) })
    }

    /// Checks that `value` is assignable to the type `to`, and converts it.
    pub fn coerce_value(&mut self, value: Expr, to: &Type) -> Option<Expr> {
        self.require_assignable(&value.ty, to, value.span)?;
        Some(convert_value(value, to))
    }
}
