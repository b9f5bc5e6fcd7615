//! Place expressions (variables, elements and fields) whose evaluation does not fault.

use super::super::types::Type;
use super::Feature;
use super::scope::{Scope, Variable, weight_if};

impl Scope<'_> {
    /// Generates a readable place whose type satisfies `type_filter`.
    pub fn gen_source(&self, type_filter: impl Fn(&Type) -> bool) -> Option<(String, Type)> {
        if self.depth > 0
            && self.rng.gen_bool(20)
            && let Some(field) = self.rng.try_choose(self.message_fields.iter().filter(|field| type_filter(&field.ty)))
        {
            return Some((format!("{}.{}", self.descend().gen_value(&Type::Message), field.name), field.ty.clone()));
        }
        self.gen_place(&type_filter, false)
    }

    pub fn gen_target(&self, type_filter: impl Fn(&Type) -> bool) -> Option<(String, Type)> {
        self.gen_place(&type_filter, true)
    }

    fn gen_place(&self, type_filter: &dyn Fn(&Type) -> bool, is_target: bool) -> Option<(String, Type)> {
        let rng = self.rng;
        let mut places = Vec::new();
        for variable in &self.variables {
            let mut ty = Some(&variable.ty);
            for subscript_count in 0.. {
                let Some(current_type) = ty else { break };
                if type_filter(current_type) && (subscript_count > 0 || variable.is_writable || !is_target) {
                    places.push((None, variable, subscript_count));
                }
                ty = if let Type::Array(element, _) = current_type { Some(element) } else { None };
            }
        }
        let fields = self.fields.iter().filter(|(_, field)| type_filter(&field.ty));
        places.extend(fields.map(|(record, field)| (Some(*record), field, 0)));
        let (record, Variable { name, ty, .. }, subscript_count) = rng.try_choose(places)?;
        let mut place = match record {
            Some(record) => (format!("{}.{name}", self.gen_object(record)), ty.clone()),
            None => (name.clone(), ty.clone()),
        };
        for _ in 0..subscript_count {
            let (array, Type::Array(element, length)) = place else { unreachable!("only arrays have subscripts") };
            place = (format!("{array}[{}]", self.gen_index(&array, length)), *element);
        }
        Some(place)
    }

    fn gen_index(&self, array: &str, length: Option<i64>) -> String {
        let last = length.unwrap_or(1) - 1;
        let gen_number = || self.descend().gen_int();
        if self.depth < 0 {
            return self.rng.gen_range(0..=last).to_string();
        }
        weighted!(self.rng,
            2 => self.rng.gen_range(0..=last).to_string(),
            weight_if(length.is_some(), 3) => {
                format!("(int wrap (0, {last})) ({} * {})", gen_number(), self.rng.choose_word("1 7 29"))
            },
            2 => format!("({} & 1023) % {array}.length", gen_number()),
            1 => format!("{array}.length - 1"),
            weight_if(self.omits_guard(), 30) => gen_number(),
        )
    }

    /// Generates a reference to a `record` that is not `null`, unless another thread interferes.
    /// If the model declares the record `Both`, `root` always has that class.
    pub fn gen_object(&self, record: &str) -> String {
        let node = match self.rng.try_choose(self.variables.iter().filter(|variable| variable.ty == Type::Node)) {
            Some(variable) if self.rng.gen_bool(70) => &variable.name,
            _ => self.rng.choose_word("root.next root.next root"),
        };
        match record {
            "Node" if self.omits_guard() || node == "root" => node.into(),
            "Node" => format!("({node} != null ? {node} : root)"),
            _ if self.omits_guard() => format!("(({record}) {node})"),
            _ => format!("(({record}) ({node} kindof {record} ? {node} : root))"),
        }
    }

    /// Generates an expression that always evaluates to the same lock.
    pub fn gen_lock(&self) -> &'static str {
        self.rng.choose_word(if self.has_feature(Feature::Heap) { "m0 m0 m1 root" } else { "m0 m0 m1" })
    }
}
