//! Extension calls, value records and iteration over collections: all are pure functions on immutable values.

use std::ops::Range;

use bir_ext::provider;

use super::heap::get_element_type;
use super::memory_plan::Sharing;
use super::provider_call::{OperationCall, OperationResult};
use super::selection::IterationOrder;
use super::sorts::{SCALAR, SortVariable, TID};
use super::standard::{Collection, ElementList, annotate_operation};
use super::{Lowering, SortedOperand};
use crate::frontend::sema::model::{Expr, ExprKind, ExtensionArgument, ExtensionCall, ExtensionId, FieldId, Type};
use crate::frontend::source::Span;
use crate::ir::violation::Kind;
use crate::ir::*;
use crate::support::arithmetic::{NumberType, Operator, Word};

/// An array or a collection over which a binder iterates.
pub struct IteratedCollection {
    /// The indices of the elements, in the array or in the element list.
    pub indices: Range<Operand>,
    pub order: IterationOrder,
    value: SortedOperand,
    /// The element type of an array.
    array_element_type: Option<Type>,
    /// That of an array's elements.
    sharing: Sharing,
    element: SortVariable,
    span: Span,
}

impl IteratedCollection {
    /// The collection's value, unless it is an array.
    pub(super) fn get_content(&self) -> Option<SortedOperand> {
        self.array_element_type.is_none().then_some(self.value)
    }
}

/// The types and sorts that are substituted for the type variables of one signature.
pub struct TypeInstantiation<'a> {
    extension: ExtensionId,
    types: &'a [Type],
    sort_variables: Vec<SortVariable>,
}

/// A provider's type with its type variables substituted.
pub struct InstantiatedType {
    ty: Type,
    pub sort_variable: SortVariable,
    /// The sort of the content, if this is one of the extension's own types.
    content_sort: Option<SortVariable>,
}

/// An evaluated plain argument of an extension call.
struct LoweredArgument<'e> {
    value: SortedOperand,
    expr: &'e Expr,
    ty: Type,
    encoding: ArgumentEncoding<SortVariable>,
}

impl<'m> Lowering<'m> {
    pub(super) fn emit_apply(
        &mut self,
        function: PureFunction<SortVariable>,
        arguments: Vec<Operand>,
        results: &[SortVariable],
    ) -> Vec<Register> {
        let function = self.program.functions.push_and_get_key(function);
        let results: Vec<_> = results.iter().map(|&sort_variable| self.create_temporary(sort_variable)).collect();
        self.emit(Op::Apply(results.clone(), function, arguments));
        results
    }

    pub(super) fn get_record_fields(&self, ty: &Type) -> &'m [FieldId] {
        match ty {
            Type::Record(record) => &self.model.records[*record].fields,
            other => unreachable!("{other:?} is not a record"),
        }
    }

    pub(super) fn lower_construct(&mut self, ty: &Type, fields: &[Expr]) -> SortedOperand {
        let values = self.lower_expressions(fields);
        let sort_variable = self.sorts.create_variable(ty);
        for (field, value) in self.get_record_fields(ty).iter().copied().zip(&values) {
            let part = self.sorts.get_part_variable(sort_variable, &ObjectPart::Field(field));
            self.constrain_sort(*value, part);
        }
        let record = self.emit_apply(
            PureFunction::Construct(sort_variable),
            values.iter().map(|value| value.operand).collect(),
            &[sort_variable],
        )[0];
        self.get_register_value(record)
    }

    pub(super) fn lower_projection(&mut self, record: &Expr, field: FieldId) -> SortedOperand {
        let value = self.lower_expression(record);
        let position = self
            .get_record_fields(&record.ty)
            .iter()
            .position(|&candidate| candidate == field)
            .expect("the record has the field");
        let sort_variable = self.sorts.get_part_variable(value.sort_variable, &ObjectPart::Field(field));
        let result = self.emit_apply(
            PureFunction::Project(value.sort_variable, position),
            vec![value.operand],
            &[sort_variable],
        )[0];
        self.get_register_value(result)
    }

    /// Lowers `expr`, a `value enum`, and the check that its case has `field`.
    pub(super) fn lower_field_requirement(&mut self, expr: &Expr, field: FieldId, span: Span) -> SortedOperand {
        let Type::Record(record) = expr.ty else { unreachable!("a union is a record") };
        let record = &self.model.records[record];
        let value = self.lower_expression(expr);
        let tag = self.emit_apply(PureFunction::Project(value.sort_variable, 0), vec![value.operand], &[SCALAR])[0];
        let success_block = self.create_block();
        let cases = (0..).zip(&record.cases).filter(|(_, case)| !case.fields.contains(&field));
        let failures: Vec<_> = cases.map(|(index, _)| (index, self.create_block())).collect();
        self.terminate_block(Exit::Switch(tag.into(), failures.clone(), success_block));
        for (index, block) in failures {
            self.switch_to_block(block);
            let case = &record.cases[index as usize].name;
            let message =
                format!("this is a `{}.{case}`, which has no field `{}`", record.name, self.model.fields[field].name);
            self.emit_fault(Kind::BadCast, span, FaultMessage::Text(message), &[]);
        }
        self.switch_to_block(success_block);
        value
    }

    /// Returns a `ptypedef` value itself, or loads the content of a `typedef` object.
    fn load_content(&mut self, value: SortedOperand, ty: &Type, expr: &Expr) -> SortedOperand {
        if self.model.is_value_type(ty) {
            return value;
        }
        self.emit_null_check(value, expr);
        let (place, sort_variable) = self.create_field_place(value, ObjectPart::Content(ty.clone()));
        self.emit_access_probe(place, expr.span, false);
        self.emit_load((place, sort_variable))
    }

    /// `function` lists the elements of a standard collection.
    pub(super) fn open_collection(
        &mut self,
        value: SortedOperand,
        expr: &Expr,
        function: CollectionFunction,
    ) -> IteratedCollection {
        if let Type::Collection(kind, _) = expr.ty {
            let element_list = self.emit_element_list(value.into(), function);
            return IteratedCollection {
                indices: element_list.start
                    ..self.emit_word_operation(Operator::Add, element_list.start, element_list.length),
                order: IterationOrder::Provided {
                    is_order_hidden: Word::from(kind != CollectionKind::Sequence).into(),
                },
                value,
                array_element_type: None,
                sharing: Sharing::Exempt,
                element: self.sorts.get_part_variable(value.sort_variable, &ObjectPart::Parameter(0)),
                span: expr.span,
            };
        }
        let Type::Extension(extension, index, types) = &expr.ty else {
            let array_element_type = Some(get_element_type(&expr.ty).clone());
            return IteratedCollection {
                indices: 0.into()..self.load_length(value, expr),
                order: IterationOrder::Ascending(
                    self.sorts.get_part_variable(value.sort_variable, &ObjectPart::Subscript),
                ),
                value,
                array_element_type,
                sharing: self.get_classifier().map_or(Sharing::Exempt, |classifier| classifier.classify_elements(expr)),
                element: SCALAR,
                span: expr.span,
            };
        };
        let content = self.load_content(value, &expr.ty, expr);
        let type_info = &self.model.extensions[*extension].provider.description().types[*index];
        let sort_variables = (0..types.len())
            .map(|position| self.sorts.get_part_variable(content.sort_variable, &ObjectPart::Parameter(position)))
            .collect();
        let element = self
            .instantiate_type(
                type_info.element.as_ref().expect("a collection type has an element type"),
                &TypeInstantiation { extension: *extension, types, sort_variables },
            )
            .sort_variable;
        let name = &self.model.extensions[*extension].provider.description().name;
        let (element_list, is_order_hidden) = match CollectionKind::from_extension_name(name) {
            Some(kind) if self.inlines_standard_operations => {
                let collection = Collection { operand: content.operand, sort_variable: content.sort_variable };
                let is_order_hidden = Word::from(kind != CollectionKind::Sequence);
                (self.emit_element_list(collection, function), is_order_hidden.into())
            }
            _ => self.emit_provided_element_list(*extension, content, expr.span),
        };
        IteratedCollection {
            indices: element_list.start
                ..self.emit_word_operation(Operator::Add, element_list.start, element_list.length),
            order: IterationOrder::Provided { is_order_hidden },
            value: content,
            array_element_type: None,
            sharing: Sharing::Exempt,
            element,
            span: expr.span,
        }
    }

    /// Also returns whether the order of the elements is hidden from the model.
    fn emit_provided_element_list(
        &mut self,
        extension: ExtensionId,
        content: SortedOperand,
        span: Span,
    ) -> (ElementList, Operand) {
        let [status, length, start, is_order_hidden] =
            self.emit_apply(PureFunction::ListProvided(content.sort_variable), vec![content.operand], &[SCALAR; 4])[..]
        else {
            unreachable!("there is one register for each result")
        };
        let is_listed = self.emit_word_operation(Operator::Equal, status, OperationStatus::Done as Word);
        let name = &self.model.extensions[extension].name;
        self.emit_unless(is_listed, |this| {
            this.emit_fault(Kind::ExtensionFault, span, FaultMessage::Failure(name.clone()), &[length.into()])
        });
        (ElementList { length: length.into(), start: start.into() }, is_order_hidden.into())
    }

    /// `escapes` is whether the element outlives the loop, so that the objects that it references may be modified.
    pub(super) fn load_element(
        &mut self,
        collection: &IteratedCollection,
        index: Operand,
        escapes: bool,
    ) -> SortedOperand {
        let IteratedCollection { value, element, .. } = *collection;
        if let Some(ty) = &collection.array_element_type {
            let (place, sort_variable) = self.create_element_place(value, ObjectPart::Elements(ty.clone()), index);
            self.emit_access_probe(place, collection.span, false);
            return self.emit_read((place, sort_variable), collection.sharing, None, collection.span);
        }
        let element = self.emit_apply(
            PureFunction::ReadElementList(escapes.then_some(value.sort_variable)),
            vec![index],
            &[element],
        )[0];
        self.get_register_value(element)
    }

    /// Returns the model type and sort for the provider type `ty`.
    pub(super) fn instantiate_type(
        &mut self,
        ty: &provider::Type,
        instantiation: &TypeInstantiation,
    ) -> InstantiatedType {
        let make_scalar = |ty| InstantiatedType { ty, sort_variable: SCALAR, content_sort: None };
        match ty {
            provider::Type::Boolean => make_scalar(Type::Boolean),
            provider::Type::Int => make_scalar(Type::Number(NumberType::Int, None)),
            provider::Type::Long => make_scalar(Type::Number(NumberType::Long, None)),
            provider::Type::Float => make_scalar(Type::Number(NumberType::Float, None)),
            provider::Type::Double => make_scalar(Type::Number(NumberType::Double, None)),
            provider::Type::String => make_scalar(Type::String),
            provider::Type::Tid => InstantiatedType { ty: Type::Tid, sort_variable: TID, content_sort: None },
            provider::Type::Variable(index) => InstantiatedType {
                ty: instantiation.types[*index].clone(),
                sort_variable: instantiation.sort_variables[*index],
                content_sort: None,
            },
            provider::Type::Own(index, arguments) => {
                let arguments: Vec<_> =
                    arguments.iter().map(|argument| self.instantiate_type(argument, instantiation)).collect();
                let ty = Type::Extension(
                    instantiation.extension,
                    *index,
                    arguments.iter().map(|argument| argument.ty.clone()).collect(),
                );
                let sort_variable = self.sorts.create_variable(&ty);
                let content = if self.model.is_value_type(&ty) {
                    sort_variable
                } else {
                    self.sorts.get_part_variable(sort_variable, &ObjectPart::Content(ty.clone()))
                };
                for (position, argument) in arguments.iter().enumerate() {
                    let parameter = self.sorts.get_part_variable(content, &ObjectPart::Parameter(position));
                    self.constrain_sort(
                        SortedOperand { operand: Register::default().into(), sort_variable: argument.sort_variable },
                        parameter,
                    );
                }
                InstantiatedType { ty, sort_variable, content_sort: Some(content) }
            }
        }
    }

    fn trace_operation(
        &mut self,
        call: &OperationCall,
        receiver: Option<&LoweredArgument>,
        result: Option<&InstantiatedType>,
        returned: SortedOperand,
    ) {
        let operation = call.operation;
        // A new object is reported as an allocation.
        let result = result.filter(|result| result.content_sort.is_none() || self.model.is_value_type(&result.ty));
        let collection = match (receiver.map(|receiver| receiver.encoding), &operation.result) {
            (Some(ArgumentEncoding::Value(sort_variable)), Some(provider::Type::Variable(_))) => {
                Some(SortedOperand { operand: call.words[0], sort_variable })
            }
            _ => None,
        };
        let kind = TraceKind::Result { is_query: !operation.writes && !operation.blocks };
        self.trace_value(kind, call.span, result.map(|result| (returned, &result.ty)), collection);
    }

    pub(super) fn lower_extension_call(&mut self, call: &ExtensionCall, expr: &Expr) -> SortedOperand {
        let operation = &self.model.extensions[call.extension].provider.description().operations[call.operation];
        // An operation may do arithmetic on values of a constrained type variable such as `integral$a`.
        let variables = call.type_arguments.iter().zip(&operation.type_parameters);
        let sort_variables = variables
            .map(|(ty, name)| {
                if name.contains('$') && matches!(ty, Type::Number(..)) {
                    SCALAR
                } else {
                    self.sorts.create_variable(ty)
                }
            })
            .collect();
        let instantiation =
            TypeInstantiation { extension: call.extension, types: &call.type_arguments, sort_variables };
        let caller_expr = Expr { span: expr.span, ty: Type::Tid, kind: ExprKind::Constant(0) };
        let mut arguments = Vec::new();
        for (argument, parameter) in call.arguments.iter().zip(&operation.parameters) {
            let InstantiatedType { ty, sort_variable, content_sort } =
                self.instantiate_type(&parameter.ty, &instantiation);
            let exprs = match argument {
                ExtensionArgument::Plain(expr) => std::slice::from_ref(expr),
                ExtensionArgument::Variadic(exprs) => exprs,
                ExtensionArgument::Function(..) => &[],
                ExtensionArgument::Caller => {
                    arguments.push(LoweredArgument {
                        value: SortedOperand {
                            operand: self.emit_to_temporary(TID, Op::CurrentTid).into(),
                            sort_variable,
                        },
                        expr: &caller_expr,
                        ty,
                        encoding: ArgumentEncoding::Word,
                    });
                    continue;
                }
            };
            let default_encoding =
                if parameter.ty == provider::Type::String { ArgumentEncoding::Text } else { ArgumentEncoding::Word };
            for expr in exprs {
                let value = self.lower_expression(expr);
                self.constrain_sort(value, sort_variable);
                arguments.push(LoweredArgument {
                    value: SortedOperand { sort_variable, ..value },
                    expr,
                    ty: ty.clone(),
                    encoding: content_sort.map_or(default_encoding, ArgumentEncoding::Value),
                });
            }
        }
        let synchronization = self.get_classifier().and_then(|classifier| classifier.get_synchronization(call));
        self.with_single_step(expr.span, |this| {
            let mut words = Vec::new();
            let extension_name = &this.model.extensions[call.extension].provider.description().name;
            let has_object_receiver = arguments.first().is_some_and(|receiver| {
                matches!(receiver.encoding, ArgumentEncoding::Value(_)) && !this.model.is_value_type(&receiver.ty)
            });
            let operands: Vec<_> = arguments.iter().map(|argument| argument.value.operand).collect();
            let annotation = annotate_operation(extension_name, operation, &operands).filter(|_| has_object_receiver);
            for LoweredArgument { value, expr, ty, encoding } in &arguments {
                words.push(match encoding {
                    ArgumentEncoding::Value(_) => this.load_content(*value, ty, expr).operand,
                    ArgumentEncoding::Text => {
                        this.emit_null_check(*value, expr);
                        value.operand
                    }
                    ArgumentEncoding::Word => value.operand,
                });
                if let (Some(annotation), [_]) = (&annotation, &words[..]) {
                    this.emit(annotation.clone());
                }
            }
            let result = operation.result.as_ref().map(|ty| this.instantiate_type(ty, &instantiation));
            let content_sort = result.as_ref().and_then(|result| result.content_sort);
            let function = PureFunction::Operation {
                phase: CallPhase::Begin,
                extension: call.extension,
                operation: call.operation,
                arguments: arguments.iter().map(|argument| argument.encoding).collect(),
                result: content_sort.map_or(ArgumentEncoding::Word, ArgumentEncoding::Value),
            };
            let call = OperationCall {
                extension: call.extension,
                operation,
                arguments: &call.arguments,
                words,
                result_sort: content_sort.or(result.as_ref().map(|result| result.sort_variable)).unwrap_or(SCALAR),
                function,
                instantiation: &instantiation,
                annotation: annotation.clone(),
                span: expr.span,
            };
            let flow = this.context.flow;
            let inlined = if this.inlines_standard_operations { this.lower_standard_operation(&call) } else { None };
            let OperationResult { returned, receiver } = inlined.unwrap_or_else(|| this.emit_operation_loop(&call));
            this.context.flow = flow;
            if operation.writes {
                let (place, sort_variable) =
                    this.create_field_place(arguments[0].value, ObjectPart::Content(arguments[0].ty.clone()));
                this.emit_access_probe(place, expr.span, true);
                this.emit_store((place, sort_variable), SortedOperand::scalar(receiver));
                if let Some(annotation) = annotation {
                    this.emit(annotation);
                }
            }
            if let Some(order) = synchronization {
                let part = ObjectPart::Content(arguments[0].ty.clone());
                this.emit_object_operation(MemoryOperation::Synchronize(order), arguments[0].value, part, expr.span);
            }
            this.trace_operation(&call, arguments.first(), result.as_ref(), returned);
            match result {
                Some(InstantiatedType { ty, sort_variable, content_sort: Some(_) })
                    if !this.model.is_value_type(&ty) =>
                {
                    let object = this.emit_new_object(&ty, Some((ObjectPart::Content(ty.clone()), returned)));
                    this.sorts.unify(object.sort_variable, sort_variable);
                    object
                }
                _ => returned,
            }
        })
    }
}
