//! Queries on the typed model and its types.

use super::model::{
    Body, BodyId, BodyKind, CollectionKind, CollectionOperation, Domain, Expr, ExprKind, Fairness, Model, Property,
    PropertyKind, Range, StorageRole, SymmetricType, TransitionCheck, Type, Variable,
};
use super::types::format_type_arguments;
use crate::frontend::source::Span;
use crate::support::arithmetic::{NumberType, Word};

impl Type {
    pub fn get_default_word(&self) -> Word {
        match self {
            Self::Number(_, Some(range)) if !(range.low..=range.high).contains(&0) => range.low,
            Self::Symmetric(_) => SymmetricType::NULL,
            _ => 0,
        }
    }

    pub fn without_range(&self) -> Self {
        if let Self::Number(number_type, _) = *self { Self::Number(number_type, None) } else { self.clone() }
    }

    /// The word of a field in the cases of a `value enum` that lack it. That of an `int` is no thread index, so that
    /// symmetry reduction does not rename it.
    pub fn get_padding_word(&self) -> Word {
        if matches!(self, Self::Number(NumberType::Int, _) | Self::Symmetric(_)) { SymmetricType::NULL } else { 0 }
    }
}

impl SymmetricType {
    pub fn format_value(&self, word: Word) -> String {
        if word == Self::NULL { "null".into() } else { format!("{}#{word}", self.name) }
    }
}

impl CollectionKind {
    /// The kind of the only type of the standard extension `name`. Plugins cannot reuse these names.
    pub fn from_extension_name(name: &str) -> Option<Self> {
        match name {
            "Set" => Some(Self::Set),
            "Multiset" => Some(Self::Multiset),
            "Map" => Some(Self::Map),
            "List" | "Queue" | "Stack" => Some(Self::Sequence),
            _ => None,
        }
    }
}

impl Variable {
    pub fn new(name: String, span: Span, ty: Type, role: StorageRole) -> Self {
        Self { name, span, ty, volatile: false, is_ghost: false, role, initial: None }
    }
}

impl StorageRole {
    /// Whether a local with this role exists for the whole of its body.
    pub fn is_body_wide(self) -> bool {
        matches!(self, Self::Stored | Self::Scratch)
    }
}

impl Expr {
    /// The variable, field or array element that an assignment to this place writes: `m` for `m[k]` on a map.
    pub fn get_assigned_place(&self) -> &Self {
        match &self.kind {
            ExprKind::Collection(CollectionOperation::Get, operands) => operands[0].get_assigned_place(),
            _ => self,
        }
    }
}

impl BodyKind {
    /// Returns the fairness of a thread, or `None` for any other body.
    pub fn fairness(self) -> Option<Fairness> {
        if let Self::Thread { fairness, .. } = self { Some(fairness) } else { None }
    }
}

impl Model {
    /// The numbers of the `active` copies of `body`.
    pub fn get_active_threads(&self, body: BodyId) -> std::ops::Range<usize> {
        let count_copies =
            |body: &Body| if let BodyKind::Thread { active, .. } = body.kind { active as usize } else { 0 };
        let first_thread = self.bodies[..body].iter().map(count_copies).sum();
        first_thread..first_thread + count_copies(&self.bodies[body])
    }

    /// Returns the fun that the search heuristic was compiled to. Panics if the model has none.
    pub fn find_heuristic(&self) -> BodyId {
        self.heuristic.expect("the model was analysed with a heuristic")
    }

    pub fn list_transition_checks(&self) -> impl Iterator<Item = (&Property, TransitionCheck)> {
        self.properties.iter().filter_map(|property| Some((property, property.transition_check?)))
    }

    /// Whether the model or a system that it refines declares a symmetric type.
    pub fn has_symmetric_types(&self) -> bool {
        !self.symmetric_types.is_empty() || self.abstract_systems.iter().any(Self::has_symmetric_types)
    }

    pub fn list_constraints(&self) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(|property| property.kind == PropertyKind::Constraint)
    }

    /// The bodies that may observe labels and locals, in ascending order.
    pub fn list_property_bodies(&self) -> Vec<BodyId> {
        let funs = self.list_transition_checks().flat_map(|(_, check)| [check.snapshot, check.condition]);
        let mut bodies: Vec<_> = self.properties.iter().map(|property| property.body).chain(funs).collect();
        bodies.sort_unstable();
        bodies
    }

    /// The kind of an immutable collection, or of the type of a standard extension.
    pub fn get_collection_kind(&self, ty: &Type) -> Option<CollectionKind> {
        match *ty {
            Type::Collection(kind, _) => Some(kind),
            Type::Extension(id, ..) => {
                CollectionKind::from_extension_name(&self.extensions[id].provider.description().name)
            }
            _ => None,
        }
    }

    /// Whether the model can observe the order of `domain`, whose values have type `element`. A plugin's collection does not declare it.
    pub fn is_ordered(&self, domain: &Domain, element: &Type) -> bool {
        match domain {
            Domain::Range(..) => !matches!(element, Type::Symmetric(_)),
            Domain::Elements(Expr { ty, .. }) => {
                matches!(ty, Type::Array(_)) || self.get_collection_kind(ty) == Some(CollectionKind::Sequence)
            }
        }
    }

    /// Whether `ty` is a value record, a `value enum`, an immutable collection or a `ptypedef`.
    pub fn is_value_type(&self, ty: &Type) -> bool {
        match ty {
            Type::Record(record) => self.records[*record].by_value,
            Type::Collection(..) => true,
            Type::Extension(extension, index, _) => {
                self.extensions[*extension].provider.description().types[*index].by_value
            }
            _ => false,
        }
    }

    /// Formats `ty` in BIR syntax.
    pub fn format_type(&self, ty: &Type) -> String {
        match ty {
            Type::Boolean => "boolean".into(),
            Type::Number(NumberType::Int, None) => "int".into(),
            Type::Number(NumberType::Long, None) => "long".into(),
            Type::Number(NumberType::Float, _) => "float".into(),
            Type::Number(NumberType::Double, _) => "double".into(),
            &Type::Number(number_type, Some(Range { low, high, wraps, .. })) => {
                format!(
                    "{}{} ({low}, {high})",
                    self.format_type(&Type::Number(number_type, None)),
                    if wraps { " wrap" } else { "" }
                )
            }
            Type::Enum(id) => self.enums[*id].name.clone(),
            Type::Symmetric(id) => self.symmetric_types[*id].name.clone(),
            Type::Tid => "tid".into(),
            Type::String => "string".into(),
            Type::Lock => "lock".into(),
            Type::Null => "null".into(),
            Type::Record(id) => self.records[*id].name.clone(),
            Type::Array(element) => format!("{}[]", self.format_type(element)),
            Type::Collection(kind, arguments) => {
                format!("{kind}{}", format_type_arguments(arguments.iter().map(|argument| self.format_type(argument))))
            }
            Type::Extension(id, index, arguments) => {
                let extension = &self.extensions[*id];
                let name = &extension.provider.description().types[*index].name;
                format!(
                    "{}.{name}{}",
                    extension.name,
                    format_type_arguments(arguments.iter().map(|argument| self.format_type(argument)))
                )
            }
        }
    }
}
