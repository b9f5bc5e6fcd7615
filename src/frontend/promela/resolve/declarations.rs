//! Declarations of variables, channels, typedefs and `mtype` names.

use std::rc::Rc;

use super::{Resolver, create_duplicate_error, create_type_error, create_unknown_error};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::create_limit_error;
use crate::frontend::promela::program::*;
use crate::frontend::promela::syntax::ast::{self, Name};
use crate::frontend::source::Span;
use crate::frontend::syntax::quote;

/// The number of scalars in all variables and messages, counting a local once.
pub const MAX_ELEMENTS: u64 = 1 << 18;
const MAX_MTYPE_NAMES: usize = 255;
const MAX_TYPEDEF_DEPTH: usize = 64;

/// A declared variable, or a field of one.
#[derive(Clone)]
pub struct Symbol {
    pub length: Option<u32>,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    Scalar(VariableId),
    Struct(Rc<[(Rc<str>, Symbol)]>),
}

pub struct Typedef {
    fields: Vec<Template>,
    depth: usize,
    element_count: u64,
}

/// A declarator, before variables are created for it.
struct Template {
    name: Name,
    length: Option<u32>,
    content: Content,
}

enum Content {
    Scalar(ScalarType, Initialiser),
    /// The capacity, and the fields.
    Channel(u32, Vec<ScalarType>),
    Struct(Rc<Typedef>),
}

impl Template {
    fn count_elements(&self) -> u64 {
        let element_count = match &self.content {
            Content::Struct(typedef) => typedef.element_count,
            _ => 1,
        };
        element_count.saturating_mul(self.length.unwrap_or(1).into())
    }

    /// Appends the type of each scalar, in the order of a message's fields.
    fn collect_field_types(&self, types: &mut Vec<ScalarType>) {
        for _ in 0..self.length.unwrap_or(1) {
            match &self.content {
                &Content::Scalar(ty, _) => types.push(ty),
                Content::Channel(..) => types.push(ScalarType::Channel),
                Content::Struct(typedef) => typedef.fields.iter().for_each(|field| field.collect_field_types(types)),
            }
        }
    }
}

impl Symbol {
    /// Appends each scalar of the element that `indices` select, in the order of a message's fields.
    pub fn collect_places(&self, indices: &[Expr], places: &mut Vec<Place>) {
        let fields = match &self.shape {
            &Shape::Scalar(variable) => return places.push(Place { variable, indices: indices.to_vec() }),
            Shape::Struct(fields) => fields,
        };
        for (_, field) in fields.iter() {
            for index in 0..field.length.unwrap_or(1) {
                let field_index = field.length.map(|_| Expr::Constant(index as i32));
                field.collect_places(&[indices, field_index.as_slice()].concat(), places);
            }
        }
    }
}

impl Resolver {
    pub(super) fn declare_mtype(&mut self, subtype: Option<&Name>, names: &[Name]) -> Result<(), Diagnostic> {
        let id = self.resolve_mtype(subtype);
        // SPIN numbers the names of each declaration from the last to the first.
        for name in names.iter().rev() {
            let elements = &mut self.program.mtypes[id].elements;
            if elements.len() == MAX_MTYPE_NAMES {
                return Err(create_limit_error(format!("an `mtype` has at most {MAX_MTYPE_NAMES} names"), name.span));
            }
            elements.push(name.text.clone());
            let is_declared = self.mtype_constants.insert(name.text.clone(), (id, elements.len() as i32)).is_some();
            if is_declared || self.scopes[0].contains_key(&name.text) {
                return Err(create_duplicate_error(name));
            }
        }
        Ok(())
    }

    fn resolve_mtype(&mut self, subtype: Option<&Name>) -> MtypeId {
        let Some(subtype) = subtype else { return MtypeId(0) };
        let mtypes = &mut self.program.mtypes;
        let known = mtypes.position(|mtype| mtype.name == subtype.text);
        known.unwrap_or_else(|| mtypes.push_and_get_key(Mtype { name: subtype.text.clone(), elements: Vec::new() }))
    }

    pub(super) fn declare_typedef(&mut self, name: &Name, declarations: &[ast::Declaration]) -> Result<(), Diagnostic> {
        let mut typedef = Typedef { fields: Vec::new(), depth: 1, element_count: 0 };
        let mut names = rustc_hash::FxHashSet::default();
        for declaration in declarations {
            for declarator in &declaration.declarators {
                let field = self.resolve_template(&declaration.ty, declarator)?;
                if !names.insert(field.name.text.clone()) {
                    return Err(create_duplicate_error(&field.name));
                }
                if let Content::Struct(inner) = &field.content {
                    typedef.depth = typedef.depth.max(inner.depth + 1);
                }
                typedef.element_count = typedef.element_count.saturating_add(field.count_elements());
                typedef.fields.push(field);
            }
        }
        if typedef.depth > MAX_TYPEDEF_DEPTH {
            return Err(create_limit_error(
                format!("typedefs are nested more than {MAX_TYPEDEF_DEPTH} deep"),
                name.span,
            ));
        }
        self.typedefs.insert(name.text.clone(), typedef.into()).map_or(Ok(()), |_| Err(create_duplicate_error(name)))
    }

    /// Returns the statements that initialise the variables, if the declaration is a step.
    pub(super) fn declare_variables(
        &mut self,
        syntax: &ast::Declaration,
    ) -> Result<Vec<(Statement, Span)>, Diagnostic> {
        let mut statements = Vec::new();
        for declarator in &syntax.declarators {
            let mut template = self.resolve_template(&syntax.ty, declarator)?;
            let is_step = self.has_statements && self.scopes.len() > 1;
            let assigned_value = match &mut template.content {
                Content::Scalar(_, Initialiser::Value(value)) if is_step => {
                    Some(std::mem::replace(value, Expr::Constant(0)))
                }
                Content::Scalar(_, Initialiser::Value(value)) => {
                    self.check_initial_value(value, declarator.span).map(|()| None)?
                }
                _ => None,
            };
            let symbol = self.declare_template(&template, syntax.is_hidden)?;
            let statement = match (assigned_value, symbol.shape) {
                // Of an array, `pan` assigns only the first element.
                (Some(value), Shape::Scalar(variable)) => {
                    let indices = symbol.length.map(|_| Expr::Constant(0)).into_iter().collect();
                    Statement::Assign(Some(Place { variable, indices }), value)
                }
                _ => Statement::Condition(Expr::Constant(1)),
            };
            statements.extend(is_step.then_some((statement, declarator.span)));
        }
        Ok(statements)
    }

    pub(super) fn declare_parameters(&mut self, declarations: &[ast::Declaration]) -> Result<Vec<Place>, Diagnostic> {
        let mut parameters = Vec::new();
        for declaration in declarations {
            for declarator in &declaration.declarators {
                if declarator.length.is_some() || declarator.initialiser.is_some() {
                    return Err(create_type_error(
                        "a parameter is not an array, and has no initialiser",
                        declarator.span,
                    ));
                }
                let template = self.resolve_template(&declaration.ty, declarator)?;
                self.declare_template(&template, false)?.collect_places(&[], &mut parameters);
            }
        }
        for parameter in &parameters {
            self.program.variables[parameter.variable].initialiser = Initialiser::Parameter;
        }
        Ok(parameters)
    }

    pub(super) fn declare_predefined(&mut self, name: &str, initialiser: Initialiser, span: Span) -> VariableId {
        let path = vec![(name.into(), None)];
        let variable =
            Variable { path, span, ty: ScalarType::BYTE, owner: self.current_process, is_hidden: false, initialiser };
        let id = self.program.variables.push_and_get_key(variable);
        self.insert_symbol(name.into(), Symbol { length: None, shape: Shape::Scalar(id) });
        id
    }

    /// Returns false if the innermost scope already has `name`.
    fn insert_symbol(&mut self, name: Rc<str>, symbol: Symbol) -> bool {
        if let Some(process) = self.current_process {
            self.process_scopes[process].entry(name.clone()).or_insert_with(|| symbol.clone());
        }
        self.scopes.last_mut().expect("the global scope is never closed").insert(name, symbol).is_none()
    }

    fn declare_template(&mut self, template: &Template, is_hidden: bool) -> Result<Symbol, Diagnostic> {
        self.reserve_elements(template.count_elements(), template.name.span)?;
        let symbol = self.create_variables(template, &[], template.name.span, is_hidden);
        let name = &template.name;
        if !self.insert_symbol(name.text.clone(), symbol.clone()) || self.mtype_constants.contains_key(&name.text) {
            return Err(create_duplicate_error(name));
        }
        Ok(symbol)
    }

    pub(super) fn reserve_elements(&mut self, count: u64, span: Span) -> Result<(), Diagnostic> {
        self.element_count = self.element_count.saturating_add(count);
        if self.element_count > MAX_ELEMENTS {
            return Err(create_limit_error(
                format!("variables and messages have at most {MAX_ELEMENTS} scalars in all"),
                span,
            ));
        }
        Ok(())
    }

    fn create_variables(
        &mut self,
        template: &Template,
        prefix: &[(Rc<str>, Option<u32>)],
        span: Span,
        is_hidden: bool,
    ) -> Symbol {
        let length = template.length;
        let path = [prefix, &[(template.name.text.clone(), length)]].concat();
        let (ty, initialiser) = match &template.content {
            // `pan` stores an array of bits as bytes.
            Content::Scalar(ScalarType::BIT, initialiser) if length.is_some() => {
                (ScalarType::BYTE, initialiser.clone())
            }
            Content::Scalar(ty, initialiser) => (*ty, initialiser.clone()),
            Content::Channel(capacity, fields) => {
                let channel = Channel {
                    variable: self.program.variables.next_key(),
                    capacity: *capacity,
                    fields: fields.clone(),
                };
                (ScalarType::Channel, Initialiser::Channel(self.program.channels.push_and_get_key(channel)))
            }
            Content::Struct(typedef) => {
                let create_field =
                    |field: &Template| (field.name.text.clone(), self.create_variables(field, &path, span, is_hidden));
                return Symbol { length, shape: Shape::Struct(typedef.fields.iter().map(create_field).collect()) };
            }
        };
        let variable = Variable { path, span, ty, owner: self.current_process, is_hidden, initialiser };
        Symbol { length, shape: Shape::Scalar(self.program.variables.push_and_get_key(variable)) }
    }

    fn resolve_template(&mut self, ty: &ast::Type, syntax: &ast::Declarator) -> Result<Template, Diagnostic> {
        let length = syntax.length.as_ref().map(|length| self.evaluate_size(length)).transpose()?;
        if length == Some(0) {
            return Err(create_type_error("an array has at least one element", syntax.span));
        }
        let content = match (self.resolve_type(ty, syntax.width, syntax.span)?, &syntax.initialiser) {
            (content, None) => content,
            (Content::Scalar(ty, _), Some(ast::Initialiser::Value(value))) => {
                Content::Scalar(ty, Initialiser::Value(self.resolve_expr(value)?))
            }
            (Content::Scalar(ty, _), Some(ast::Initialiser::List(items))) if length >= Some(items.len() as u32) => {
                let evaluate_item = |item: &ast::Expr| {
                    self.resolve_expr(item)?
                        .to_constant()
                        .ok_or_else(|| create_type_error("expected a constant", item.span))
                };
                Content::Scalar(ty, Initialiser::List(items.iter().map(evaluate_item).collect::<Result<_, _>>()?))
            }
            (Content::Scalar(ScalarType::Channel, _), Some(ast::Initialiser::Channel(capacity, types))) => {
                Content::Channel(self.evaluate_size(capacity)?, self.resolve_field_types(types, syntax)?)
            }
            _ => {
                let message = format!("this initialiser does not fit the type of {}", quote(&syntax.name.text));
                return Err(create_type_error(message, syntax.span));
            }
        };
        Ok(Template { name: syntax.name.clone(), length, content })
    }

    fn resolve_field_types(
        &mut self,
        types: &[ast::Type],
        channel: &ast::Declarator,
    ) -> Result<Vec<ScalarType>, Diagnostic> {
        let mut fields = Vec::new();
        for ty in types {
            let field = Template {
                name: channel.name.clone(),
                length: None,
                content: self.resolve_type(ty, None, channel.span)?,
            };
            self.reserve_elements(field.count_elements(), channel.span)?;
            field.collect_field_types(&mut fields);
        }
        // `pan` stores a message of one bit as a byte.
        Ok(if fields == [ScalarType::BIT] { vec![ScalarType::BYTE] } else { fields })
    }

    fn resolve_type(&mut self, ty: &ast::Type, width: Option<i32>, span: Span) -> Result<Content, Diagnostic> {
        let ty = match (ty, width) {
            (ast::Type::Basic(keyword), _) if &*keyword.text == "unsigned" => match width {
                Some(width @ 1..32) => ScalarType::Unsigned(width as u8),
                _ => return Err(create_type_error("an `unsigned` has 1 to 31 bits, as in `unsigned x : 3`", span)),
            },
            (_, Some(_)) => return Err(create_type_error("only an `unsigned` has a number of bits", span)),
            (ast::Type::Basic(keyword), _) => match &*keyword.text {
                "bit" | "bool" => ScalarType::BIT,
                "short" => ScalarType::Short,
                "int" => ScalarType::Int,
                "chan" => ScalarType::Channel,
                _ => ScalarType::BYTE,
            },
            (ast::Type::Mtype(subtype), _) => ScalarType::Mtype(self.resolve_mtype(subtype.as_ref())),
            (ast::Type::Struct(name), _) => {
                let typedef = self.typedefs.get(&name.text).cloned();
                return typedef
                    .map(Content::Struct)
                    .ok_or_else(|| create_unknown_error("earlier typedef", name, self.typedefs.keys()));
            }
        };
        Ok(Content::Scalar(ty, Initialiser::Value(Expr::Constant(0))))
    }
}
