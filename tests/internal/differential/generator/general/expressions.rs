//! Expressions of every type. Each is a primary, or in parentheses.

use itertools::Itertools;

use super::super::types::Type;
use super::Feature::*;
use super::scope::{Routine, Scope, weight_if};

impl Scope<'_> {
    /// Generates an expression that is assignable to `ty`.
    pub fn gen_value(&self, ty: &Type) -> String {
        match ty {
            Type::Boolean => self.gen_condition(),
            Type::Int | Type::Wrap(..) => self.gen_int(),
            Type::Long | Type::LongWrap(..) => self.gen_long(),
            Type::Float | Type::Double => self.gen_real(ty),
            Type::Range(..) if self.omits_guard() => self.gen_int(),
            Type::Range(low, high) => format!("((int wrap ({low}, {high})) {})", self.gen_int()),
            Type::Array(..) | Type::Library(_) => match self.gen_source(|other| other == ty) {
                Some((alias, _)) if self.is_pure || self.rng.gen_bool(40) => alias,
                _ => self.gen_allocation(ty),
            },
            _ => weighted!(self.rng,
                5 => self.gen_source(|other| other == ty).map_or_else(|| self.gen_literal(ty), |(text, _)| text),
                weight_if(*ty != Type::Tid, 2) => self.gen_literal(ty),
                weight_if(self.depth > 0, 1) => self.gen_polymorphic_expression(ty),
                weight_if(self.depth > 0 && *ty == Type::Message, 5) => self.gen_message(|ty| self.descend().gen_value(ty)),
                weight_if(!self.is_pure && matches!(ty, Type::Node | Type::Any), 5) => self.gen_allocation(ty),
                weight_if(*ty == Type::Any, 3) => format!("((Any) {})", self.gen_value(&Type::Node)),
                weight_if(*ty == Type::Node, self.weight_for(Inheritance, 1)) => "(any kindof Node ? (Node) any : root)".into(),
            ),
        }
    }

    /// Generates an expression of exactly the type `ty`. For a range type, `gen_value` returns any integer.
    pub fn gen_exact_value(&self, ty: &Type) -> String {
        match ty {
            Type::Range(..) | Type::Wrap(..) | Type::LongWrap(..) => format!("(({ty}) {})", self.gen_value(ty)),
            _ => self.gen_value(ty),
        }
    }

    pub fn gen_literal(&self, ty: &Type) -> String {
        match ty {
            Type::Boolean => self.rng.choose_word("true false").into(),
            Type::Colour => format!("Colour.{}", self.rng.choose_word("RED GREEN BLUE")),
            Type::String if self.omits_guard() => self.rng.choose_word(r#""missing" "f0""#).into(),
            Type::String => self.rng.choose_word(r#""byRed" "byOther""#).into(),
            Type::Tid => "child".into(),
            Type::Node | Type::Any => format!("(({ty}) {})", self.rng.choose_word("null root")),
            Type::Message => self.gen_message(|ty| self.gen_literal(ty)),
            _ => self.gen_number_literal(ty),
        }
    }

    fn gen_message(&self, gen_field_value: impl Fn(&Type) -> String) -> String {
        format!("Message({})", self.message_fields.iter().map(|field| gen_field_value(&field.ty)).join(", "))
    }

    /// Generates an expression that allocates an object of type `ty`.
    pub fn gen_allocation(&self, ty: &Type) -> String {
        match ty {
            Type::Node if self.has_feature(Inheritance) => {
                format!("((Node) new {})", self.rng.choose_word("Node Left Right Both"))
            }
            Type::Node => "(new Node)".into(),
            Type::Any => format!("((Any) new {})", self.rng.choose_word("Mixin Left Any int[2] int[1][] boolean[1]")),
            Type::Array(..) => {
                let mut base = ty;
                let mut sizes = String::new();
                while let Type::Array(element, length) = base {
                    let gen_length = || format!("1 + ({} & 3)", self.descend().gen_int());
                    sizes += &format!("[{}]", length.map_or_else(gen_length, |length| length.to_string()));
                    base = element;
                }
                format!("new {base}{sizes}")
            }
            Type::Library(ty) => self.gen_library_object(ty),
            _ => unreachable!("{ty} is not a reference type"),
        }
    }

    /// Generates a conditional, a `let`, a `fun` call or a choice of type `ty`.
    pub fn gen_polymorphic_expression(&self, ty: &Type) -> String {
        let inner = self.descend();
        let fun = self.rng.try_choose(self.funs.iter().filter(|fun| fun.result.as_ref() == Some(ty)));
        weighted!(self.rng,
            3 => format!("({} ? {} : {})", inner.gen_condition(), inner.gen_value(ty), inner.gen_value(ty)),
            1 => {
                let bound_type = self.gen_simple_type();
                let (name, mut body) = inner.bind_variable(bound_type.clone());
                let mut bindings = format!("{bound_type} {name} = {}", inner.gen_value(&bound_type));
                if self.rng.gen_bool(30) {
                    let value = body.gen_value(&bound_type);
                    let name;
                    (name, body) = body.bind_variable(bound_type.clone());
                    bindings += &format!(", {bound_type} {name} = {value}");
                }
                format!("(let {bindings} in {})", body.gen_value(ty))
            },
            weight_if(fun.is_some(), 12) => inner.gen_call(fun.expect("the weight is 0 for `None`")),
            weight_if(!self.is_pure, self.weight_for(Choose, 2)) => {
                format!("Choose.oneOf<{ty}>({}, {})", inner.gen_value(ty), inner.gen_value(ty))
            },
        )
    }

    pub fn gen_call(&self, routine: &Routine) -> String {
        let fuel = if self.rng.gen_bool(50) {
            self.gen_value(&Type::Range(0, 2))
        } else {
            self.rng.choose_word("0 1 2").into()
        };
        format!("{}({fuel}, {})", routine.name, self.gen_value(&routine.parameter))
    }

    pub fn gen_condition(&self) -> String {
        let inner = self.descend();
        let rng = self.rng;
        if self.depth < 0 {
            return self.gen_equality();
        }
        let get_nested_weight = |weight| weight_if(self.depth > 0, weight);
        weighted!(rng,
            3 => self.gen_equality(),
            4 => format!("({} {} {})", inner.gen_number(), rng.choose_word("< <= > >= == !="), inner.gen_number()),
            2 => match self.gen_source(|ty| !ty.is_int() && !ty.is_long() && !ty.is_real()) {
                Some((place, ty @ (Type::Array(..) | Type::Library(_)))) => {
                    format!("({place} == {})", self.gen_source(|other| *other == ty).map_or(place.clone(), |(text, _)| text))
                }
                Some((place, ty)) => format!("({place} {} {})", rng.choose_word("== !="), inner.gen_value(&ty)),
                None => self.gen_equality(),
            },
            get_nested_weight(3) => format!("({} {} {})", inner.gen_condition(), rng.choose_word("&& || || => & | ^"), inner.gen_condition()),
            get_nested_weight(1) => format!("(!{})", inner.gen_condition()),
            get_nested_weight(1) => self.gen_polymorphic_expression(&Type::Boolean),
            get_nested_weight(self.weight_for(Quantifiers, 4)) => inner.gen_quantifier(rng.choose_word("forall exists")),
            get_nested_weight(self.weight_for(Collections, 3)) => self.gen_library_expression(&Type::Boolean),
            self.weight_for(Inheritance, 2) => {
                let type_operator = rng.choose_word("kindof instanceof");
                weighted!(rng,
                    2 => format!("({} {type_operator} {})", inner.gen_value(&Type::Node), rng.choose_word("Left Right Both Mixin")),
                    1 => format!("(any {type_operator} {})", rng.choose_word("Node Mixin Any int[] boolean[]")),
                )
            },
            self.weight_for(Locks, 1) => format!("{}({})", rng.choose_word("lockAvailable hasLock wasNotified"), self.gen_lock()),
            self.weight_for(Starts, 2) => format!("threadTerminated({})", inner.gen_value(&Type::Tid)),
            weight_if(!self.is_pure, self.weight_for(Choose, 1)) => "Choose.bool()".into(),
        )
    }

    fn gen_equality(&self) -> String {
        let (place, ty) = self.descend().gen_source(Type::is_small).expect("some global is small");
        format!("({place} {} {})", self.rng.choose_word("== == !="), self.gen_literal(&ty))
    }

    /// Generates a condition that is false in the initial state and in most others.
    pub fn gen_rare_condition(&self) -> String {
        let parts = self.rng.gen_vec(1..=2, |_| self.gen_equality());
        format!("(clock == {} && {})", self.rng.gen_range(1..=4), parts.join(" && "))
    }

    pub fn gen_quantifier(&self, keyword: &str) -> String {
        let domain =
            self.gen_source(|ty| ty.get_element_type().is_some_and(|element| !matches!(element, Type::Array(..))));
        let (domain, element) = match domain.filter(|_| self.rng.gen_bool(60)) {
            Some((domain, ty)) if let Some(element) = ty.get_element_type() => (domain, element),
            _ => (format!("{} .. ({} & 3)", self.rng.gen_range(-1..=1), self.gen_int()), Type::Int),
        };
        format!("({keyword} {})", self.gen_predicate(&element, &format!("in {domain} :")))
    }

    /// Generates a new variable of type `ty`, then `separator`, then a condition on that variable.
    pub fn gen_predicate(&self, ty: &Type, separator: &str) -> String {
        let (name, body) = self.to_pure().bind_variable(ty.clone());
        let inner = self.to_pure().descend();
        let comparison = match ty {
            Type::Library(ty) if let Some(call) = inner.gen_method_expression(&name, ty, &Type::Int) => {
                format!("{call} > 0")
            }
            Type::Node if self.omits_guard() => format!("{name}.next == null"),
            _ if ty.is_int() && self.omits_guard() => format!("1 / {name} == 0"),
            _ => format!("{name} {} {}", self.rng.choose_word("== != !="), inner.gen_value(ty)),
        };
        let rest = if self.rng.gen_bool(50) {
            format!(" {} {}", self.rng.choose_word("|| => &&"), body.gen_condition())
        } else {
            String::new()
        };
        format!("{name} {separator} {comparison}{rest}")
    }
}
