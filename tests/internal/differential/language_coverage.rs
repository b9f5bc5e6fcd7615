//! Checks that the generated models use every construct of the language and every standard operation.

use std::collections::BTreeSet;

use bir_ext::provider::Description;
use bircheck::frontend::sema::model::{
    Action, ActionKind, AtomicOperation, Call, Callee, Code, CollectionOperation, Expr, ExprKind, Model, MonitorAction,
    MonitorTest, PropertyKind, Quantifier, Statement, StatementKind, StepEffect,
};
use bircheck::frontend::sema::walk;
use strum::VariantNames;

use crate::tests::differential::compare::with_instance;
use crate::tests::differential::{compare_generated_models, generate_model_for_seed, generator, reductions, temporal};

const MAX_SEED_COUNT: u64 = 5_000;

/// Names of enum variants and of standard operations.
#[derive(Default)]
struct Constructs(BTreeSet<String>);

fn format_variant<Enum>(variant: &str) -> String {
    format!("{}::{variant}", std::any::type_name::<Enum>())
}

fn list_variants<Enum: VariantNames>() -> Vec<String> {
    Enum::VARIANTS.iter().map(|variant| format_variant::<Enum>(variant)).collect()
}

/// Includes the parameter count, which distinguishes overloads.
fn format_operation(extension: &Description, index: usize) -> String {
    let operation = &extension.operations[index];
    let receiver = operation.parameters.first().map(|parameter| &parameter.ty);
    format!("{}.{}/{} on {receiver:?}", extension.name, operation.name, operation.parameters.len())
}

impl Constructs {
    fn from_model(model: &Model) -> Self {
        let mut constructs = Self::default();
        for property in &model.properties {
            constructs.add_variant(&property.kind);
        }
        for body in &model.bodies {
            constructs.add_code(&body.code);
            walk::visit_code(&body.code, &mut |event| {
                walk::visit_evaluated(event, &mut |root| {
                    walk::visit_nodes(root, &mut |node| constructs.add_expression(model, node))
                });
            });
        }
        constructs
    }

    fn add_variant<'v, Enum>(&mut self, value: &'v Enum)
    where
        &'v Enum: Into<&'static str>,
    {
        self.0.insert(format_variant::<Enum>(value.into()));
    }

    fn add_expression(&mut self, model: &Model, expression: &Expr) {
        self.add_variant(&expression.kind);
        match &expression.kind {
            ExprKind::Quantifier { quantifier, .. } => self.add_variant(quantifier),
            ExprKind::Atomic(call) => self.add_variant(&call.access.operation),
            ExprKind::Monitor(test, _) => self.add_variant(test),
            ExprKind::Collection(operation, _) => self.add_variant(operation),
            ExprKind::Extension(call) => {
                self.0
                    .insert(format_operation(model.extensions[call.extension].provider.description(), call.operation));
            }
            _ => {}
        }
    }

    fn add_action(&mut self, action: &Action) {
        self.add_variant(&action.kind);
        if let ActionKind::Monitor(operation, _) = &action.kind {
            self.add_variant(operation);
        }
    }

    fn add_call(&mut self, call: &Call) {
        self.add_variant(&call.callee);
    }

    fn add_code(&mut self, code: &Code) {
        match code {
            Code::Statements(statements) => self.add_statements(statements),
            Code::Locations { locations, .. } => {
                for step in locations.iter().flat_map(|location| &location.steps) {
                    match &step.effect {
                        StepEffect::Actions(actions) => actions.iter().for_each(|action| self.add_action(action)),
                        StepEffect::Invoke(call) => self.add_call(call),
                    }
                }
            }
            Code::Expression(_) => {}
        }
    }

    fn add_statements(&mut self, statements: &[Statement]) {
        use StatementKind::*;
        for statement in statements {
            self.add_variant(&statement.kind);
            match &statement.kind {
                Block(body) | Atomic(body) | While(_, body) | For { body, .. } => self.add_statements(body),
                If { branches, otherwise } => {
                    branches.iter().for_each(|(_, body)| self.add_statements(body));
                    self.add_statements(otherwise);
                }
                Choose { options, otherwise } => {
                    options.iter().chain(otherwise).for_each(|option| self.add_statements(&option.body));
                }
                Try { body, catch_clauses } => {
                    self.add_statements(body);
                    catch_clauses.iter().for_each(|clause| self.add_statements(&clause.body));
                }
                Labelled(_, inner) => self.add_statements(std::slice::from_ref(inner)),
                Indivisible(action) | Action(action) => self.add_action(action),
                Call(call) => self.add_call(call),
                Return(_) | Await(_) | Break | Continue | Skip => {}
            }
        }
    }
}

fn list_all_constructs() -> Vec<String> {
    let mut constructs = [
        list_variants::<StatementKind>(),
        list_variants::<ActionKind>(),
        list_variants::<ExprKind>(),
        list_variants::<PropertyKind>(),
        list_variants::<Callee>(),
        list_variants::<AtomicOperation>(),
        list_variants::<MonitorAction>(),
        list_variants::<MonitorTest>(),
        list_variants::<Quantifier>(),
        list_variants::<CollectionOperation>(),
    ]
    .concat();
    for provider in bir_ext::standard() {
        let extension = provider.description();
        constructs.extend((0..extension.operations.len()).map(|index| format_operation(extension, index)));
    }
    constructs
}

fn find_constructs(text: &str) -> BTreeSet<String> {
    let constructs = with_instance(text, |instance| Ok(Constructs::from_model(&instance.values.program.model)));
    constructs.unwrap_or_else(|failure| panic!("{failure:?}\n{text}")).0
}

/// A construct that is too rare for the default seeds is compared here, on the first seed that generates it.
#[test]
fn every_construct_is_generated_and_compared() {
    let mut missing = list_all_constructs();
    let mut remove_constructs = |text: &str| {
        let constructs = find_constructs(text);
        let removed_count = missing.extract_if(.., |name| constructs.contains(name)).count();
        (removed_count, missing.len())
    };
    for text in temporal::generate_default_models() {
        remove_constructs(&text);
    }
    remove_constructs(&generator::generate_concurrent_object(0).render_with_lock_freedom());
    for seed in 0..MAX_SEED_COUNT {
        let (removed_count, missing_count) = remove_constructs(&generate_model_for_seed(seed));
        if removed_count > 0 && !reductions::DEFAULT_SEEDS.contains(&seed) {
            compare_generated_models(seed..seed + 1, reductions::compare_reductions);
        }
        if missing_count == 0 {
            return;
        }
    }
    panic!("none of {MAX_SEED_COUNT} generated models uses {missing:#?}");
}
