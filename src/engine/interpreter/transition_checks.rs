//! Evaluates the properties that decide about transitions: `constraint` before them, and `step` and `refines` after.

use super::Interpreter;
use super::abstract_system::AbstractSystems;
use crate::engine::limits::LimitExceeded;
use crate::frontend::sema::model::{Property, PropertyKind, TransitionCheck};
use crate::frontend::source::Span;
use crate::ir::violation::{Kind, Violation};
use crate::state::unpacked::State;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;

/// It has an interpreter of its own, since it runs in the middle of an expansion.
pub struct TransitionChecker<'a> {
    interpreter: Interpreter<'a>,
    abstract_systems: AbstractSystems<'a>,
    /// Whether only constraints are evaluated.
    pub allows_all_transitions: bool,
}

impl<'a> TransitionChecker<'a> {
    /// `None` if the program has no such property. Those of an abstract system are ignored.
    pub fn new(values: &'a ValueInterner<'a>, cancellation: &'a CancellationToken) -> Option<Box<Self>> {
        let model = &values.program.model;
        let is_checked =
            |property: &Property| property.kind == PropertyKind::Constraint || property.transition_check.is_some();
        (model.state_accessors.is_none() && model.properties.iter().any(is_checked)).then(|| {
            Box::new(Self {
                interpreter: Interpreter::without_checks(values, cancellation),
                abstract_systems: AbstractSystems::default(),
                allows_all_transitions: false,
            })
        })
    }

    /// The span of a constraint that is false in `state`. One that faults is reported as a property, and cuts nothing off.
    pub fn find_false_constraint(&mut self, state: &State) -> Result<Option<Span>, LimitExceeded> {
        for constraint in self.interpreter.program.model.list_constraints() {
            if self.interpreter.call_fun(state, constraint.body, &[])? == Ok(0) {
                return Ok(Some(constraint.span));
            }
        }
        Ok(None)
    }

    /// Returns the first violation of the transition from `source` to `state`, or of the initial `state` if `source` is
    /// `None`. It is that of a failing step.
    pub fn find_violation(
        &mut self,
        source: Option<&State>,
        state: &State,
    ) -> Result<Option<Violation>, LimitExceeded> {
        if self.allows_all_transitions {
            return Ok(None);
        }
        for (property, check) in self.interpreter.program.model.list_transition_checks() {
            let name = &property.name;
            let (kind, message) = match (self.evaluate_check(check, source, state), check.abstract_system, source) {
                (Ok(true), ..) => continue,
                (Err(CheckError::Limit(exceeded)), ..) => return Err(exceeded),
                (Err(CheckError::Fault(fault)), ..) => return Ok(Some(Violation { anchor: property.span, ..fault })),
                (_, None, _) => (Kind::Step, format!("the step property `{name}` is false")),
                (_, _, None) => {
                    (Kind::Refinement, format!("the abstract system of `{name}` has no such initial state"))
                }
                _ => (Kind::Refinement, format!("no step of the abstract system of `{name}` makes this change")),
            };
            return Ok(Some(Violation { kind, message, anchor: property.span, span: property.span, property: None }));
        }
        Ok(None)
    }

    fn evaluate_check(
        &mut self,
        check: TransitionCheck,
        source: Option<&State>,
        state: &State,
    ) -> Result<bool, CheckError> {
        let Self { interpreter, abstract_systems, .. } = self;
        let Interpreter { values, cancellation, .. } = *interpreter;
        let mut call =
            |state, fun, arguments: &[_]| interpreter.call_fun(state, fun, arguments)?.map_err(CheckError::Fault);
        let old_snapshot = source.map(|source| call(source, check.snapshot, &[])).transpose()?;
        if check.abstract_system.is_none() {
            let holds = old_snapshot.map(|snapshot| call(state, check.condition, &[snapshot])).transpose()?;
            return Ok(holds != Some(0));
        }
        let snapshot = call(state, check.snapshot, &[])?;
        let system = abstract_systems.get_or_create(values, check, cancellation)?;
        Ok(match old_snapshot {
            Some(old_snapshot) => old_snapshot == snapshot || system.has_step(old_snapshot, snapshot)?,
            None => system.is_initial(snapshot)?,
        })
    }
}

enum CheckError {
    Limit(LimitExceeded),
    Fault(Violation),
}

impl From<LimitExceeded> for CheckError {
    fn from(exceeded: LimitExceeded) -> Self {
        Self::Limit(exceeded)
    }
}
