//! Rejects code that distinguishes the values of a `symmetric` type through the arrays that they index.
//!
//! Setup code is unrestricted, since symmetry reduction does not require symmetric initial states.

use itertools::Itertools;

use super::indices::{Asymmetry, AsymmetryKind, UseClassifier, list_copy_bounds};
use super::instances::InstanceCounts;
use super::liveness::Liveness;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::{SymmetricType, SymmetricTypeId};
use crate::frontend::syntax::{MAX_ERRORS, quote};
use crate::ir::*;

const ERROR_CODE: &str = "asymmetric-use";

/// Returns the errors of `program` and of the systems that it refines, in source order.
pub fn check_symmetric_types(program: &Program) -> Vec<Diagnostic> {
    let programs = [program].into_iter().chain(program.abstract_programs.iter().map(|program| &**program));
    let errors = programs.filter(|program| !program.model.symmetric_types.is_empty()).flat_map(find_errors);
    let get_span = |error: &Diagnostic| error.labels[0].span;
    errors.sorted_by_key(get_span).unique_by(get_span).take(MAX_ERRORS).collect()
}

fn find_errors(program: &Program) -> Vec<Diagnostic> {
    let types = &program.model.symmetric_types;
    if let Some(MergedTypes { types: pair, span }) = program.integer_classes.merged_types {
        let [first, second] = pair.map(|id| quote(&types[id].name));
        let error = Diagnostic::error(ERROR_CODE, format!("{first} and {second} index the same array"));
        return vec![error.with_label(span, "this connects the two types").with_help("give each type its own array")];
    }
    let instances = InstanceCounts::new(program);
    let liveness = Liveness::new(program);
    let classifier = UseClassifier::new(program, &instances, Some(&liveness), Reductions::ALL);
    let is_permanent = instances.find_permanent_bodies(program);
    let find_type_errors = |(id, ty): (SymmetricTypeId, &SymmetricType)| {
        let class = program.integer_classes.symmetric_types[id];
        let uses = classifier.classify_uses(class).asymmetries.into_iter();
        let permanent_uses = uses.filter(|usage| is_permanent[usize::from(usage.body)] && !is_instance(program, usage));
        list_short_arrays(program, class)
            .chain(list_copy_bounds(program, class))
            .chain(permanent_uses)
            .filter(|asymmetry| asymmetry.kind.splits(&(0..ty.size)))
            // Under weak memory every loop with an access depends on its order, which only limits the reduction.
            .filter(|asymmetry| {
                program.memory_layout.is_none() || !matches!(asymmetry.kind, AsymmetryKind::OrderedLoop(_))
            })
            .map(|asymmetry| create_error(program, ty, asymmetry))
            .collect_vec()
    };
    types.iter_enumerated().flat_map(find_type_errors).collect()
}

/// Whether `usage` is a value for which a quantifier around a temporal operator was expanded. That is no error, but it
/// prevents the reduction.
pub fn is_instance(program: &Program, usage: &Asymmetry) -> bool {
    let mut properties = program.model.properties.iter();
    matches!(usage.kind, AsymmetryKind::Default(_))
        && properties.any(|property| property.body == usage.body && property.formula.is_some())
}

fn list_short_arrays(program: &Program, class: ClassId) -> impl Iterator<Item = Asymmetry> {
    program.integer_classes.uses.iter().filter_map(move |&IntegerUse { subject, kind, body, span }| match kind {
        UseKind::NewArray(Some(length)) if subject == UseSubject::Class(class) => {
            Some(Asymmetry { kind: AsymmetryKind::Threshold(length), body, span })
        }
        _ => None,
    })
}

fn create_error(program: &Program, ty: &SymmetricType, asymmetry: Asymmetry) -> Diagnostic {
    let name = quote(&ty.name);
    let (label, help) = match asymmetry.kind {
        AsymmetryKind::Computed => (
            "this depends on their order, or treats them as numbers".into(),
            format!(
                "an array that {name} indexes has a constant length, takes no computed subscript, and is not copied to a `seq`"
            ),
        ),
        AsymmetryKind::Constant(word) | AsymmetryKind::Default(word) => (
            format!("this selects element {word} of an array that {name} indexes"),
            format!("choose a value, as in `with n in {} do`", ty.name),
        ),
        AsymmetryKind::Threshold(bound) => (
            format!("this covers only {bound} of the {} values", ty.size),
            format!("use the type itself, as in `new int[{0}]`, `active [{0}]` and `forall n in {0}`", ty.name),
        ),
        AsymmetryKind::OrderedLoop(dependence) => (
            format!("this loop visits them in order, {}", asymmetry.describe_dependence(program, dependence)),
            "`for any` tries every order".into(),
        ),
    };
    Diagnostic::error(ERROR_CODE, format!("the values of {name} must be interchangeable"))
        .with_label(asymmetry.span, label)
        .with_label(ty.span, "declared `symmetric` here")
        .with_help(help)
}
