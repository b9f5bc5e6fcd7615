//! Translates claims to properties.

use typed_index_collections::TiVec;

use super::Emitter;
use super::code::Code;
use super::expressions::Context;
use super::names::Namespace;
use super::step::StepBuilder;
use super::writer::Writer;
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::promela::create_unsupported_error;
use crate::frontend::promela::program::*;
use crate::frontend::promela::syntax::ast::TemporalOperator;

/// The number of statements that a claim may execute in one step.
const MAX_ATOMIC_DEPTH: usize = 64;

impl Emitter<'_> {
    pub(super) fn write_claim(
        &self,
        writer: &mut Writer,
        name: &str,
        claim: &Claim,
        kind: &ClaimKind,
    ) -> Result<(), Diagnostic> {
        let context = Context::new(None, Code::boolean("timeout()"));
        writer.write_blank_line();
        writer.begin_line(1, claim.span);
        if let Some(condition) = kind.to_invariant() {
            writer.write(&format!("invariant {name}: {};", self.translate_condition(&context, &condition)));
            return Ok(());
        }
        match kind {
            ClaimKind::Never(automaton) => {
                writer.write(&format!("never {name} {{"));
                NeverClaimEmitter::new(self, context, automaton).write_locations(writer)?;
                writer.write_line(1, claim.span, "}");
            }
            ClaimKind::Ltl(formula) => {
                writer.write(&format!("ltl {name}: "));
                self.write_formula(writer, &context, formula)?;
                writer.write(";");
            }
            ClaimKind::Acceptance => writer.write(&format!("ltl {name}: eventually(always(!is_accepting()));")),
            // A run that ends is no cycle without progress.
            ClaimKind::Progress => writer
                .write(&format!("ltl {name}: always(eventually(is_progress() || timeout() && !can_any_move(true)));")),
        }
        Ok(())
    }

    fn write_formula(&self, writer: &mut Writer, context: &Context, formula: &Formula) -> Result<(), Diagnostic> {
        // A digit stands for that operand.
        let template = match &formula.kind {
            FormulaKind::Atom(atom) => {
                writer.mark(formula.span);
                writer.write(&format!("({})", self.translate_condition(context, atom)));
                return writer.check_size(formula.span);
            }
            FormulaKind::Not(_) => "!0".into(),
            FormulaKind::Connective(operator, _) => format!("(0 {operator} 1)"),
            FormulaKind::Temporal(operator, _) => String::from(match operator {
                TemporalOperator::Always => "always(0)",
                TemporalOperator::Eventually => "eventually(0)",
                TemporalOperator::Next => "next(0)",
                TemporalOperator::Until => "until(0, 1)",
                TemporalOperator::WeakUntil => "release(1, 0 || 1)",
                TemporalOperator::Release => "release(0, 1)",
                TemporalOperator::Implies => "(0 => 1)",
                TemporalOperator::Equivalent => "(0 && 1 || !0 && !1)",
            }),
        };
        for character in template.chars() {
            match character.to_digit(10) {
                Some(index) => self.write_formula(writer, context, &formula.get_operands()[index as usize])?,
                None => {
                    writer.mark(formula.span);
                    writer.text.push(character);
                }
            }
        }
        Ok(())
    }
}

struct NeverClaimEmitter<'e> {
    emitter: &'e Emitter<'e>,
    context: Context,
    automaton: &'e Automaton,
    location_names: TiVec<LocationId, String>,
}

impl<'e> NeverClaimEmitter<'e> {
    fn new(emitter: &'e Emitter<'e>, context: Context, automaton: &'e Automaton) -> Self {
        let mut names = Namespace::default();
        let name_location = |location: &Location| {
            let name = emitter.describe_location(location);
            let prefix = if location.marks.is_accepting && !name.starts_with("accept") { "accept_" } else { "" };
            names.allocate(&format!("{prefix}{name}"))
        };
        Self { emitter, context, automaton, location_names: automaton.locations.iter().map(name_location).collect() }
    }

    fn write_locations(&self, writer: &mut Writer) -> Result<(), Diagnostic> {
        for (id, location) in self.automaton.locations.iter_enumerated() {
            writer.write_line(2, location.span, &format!("loc {}:", self.location_names[id]));
            let length = writer.text.len();
            match location.marks.is_end {
                true => StepBuilder::new(location.span, &true.into(), None).write(writer, false, "return"),
                false => self.write_transitions(writer, id, &[])?,
            }
            if writer.text.len() == length {
                StepBuilder::new(location.span, &false.into(), None).write(writer, false, "return");
            }
        }
        Ok(())
    }

    /// Writes a step for each path from `source` to the end of its `atomic`. `path` has the conditions so far.
    fn write_transitions(&self, writer: &mut Writer, source: LocationId, path: &[Code]) -> Result<(), Diagnostic> {
        let location = &self.automaton.locations[source];
        if path.len() > MAX_ATOMIC_DEPTH {
            return Err(create_unsupported_error("a loop inside a claim's `atomic`", location.span));
        }
        writer.check_size(location.span)?;
        let test_executable = |transition: &Transition| match &*transition.statement {
            Statement::Condition(condition) => self.emitter.translate_condition(&self.context, condition),
            _ => true.into(),
        };
        let write_step = |writer: &mut Writer, span, condition: Code, target: Option<LocationId>| {
            let guard = Code::all(path.iter().cloned().chain([condition]));
            let target = target.filter(|&target| !self.automaton.locations[target].marks.is_end);
            let jump = target.map_or("return".into(), |target| format!("goto {}", self.location_names[target]));
            if !guard.is_false() {
                StepBuilder::new(span, &guard, None).write(writer, false, &jump);
            }
        };
        for transition in &location.transitions {
            let blockers = transition
                .iter_blockers()
                .map(|index| test_executable(&location.transitions[index]).negate_condition());
            let condition = Code::all(blockers.chain([test_executable(transition)]));
            if let Statement::Assert(assertion) = &*transition.statement {
                let is_false = self.emitter.translate_expr(&self.context, assertion).negate_condition();
                write_step(writer, transition.span, Code::all([condition.clone(), is_false]), None);
            }
            if transition.is_atomic && !condition.is_false() {
                self.write_transitions(writer, transition.target, &[path, &[condition]].concat())?;
            } else {
                write_step(writer, transition.span, condition, Some(transition.target));
            }
        }
        if !path.is_empty() {
            let is_blocked = Code::any(location.transitions.iter().map(test_executable)).negate_condition();
            write_step(writer, location.span, is_blocked, Some(source));
        }
        Ok(())
    }
}
