//! Selects the properties to check, reports the status of each, and searches for witnesses.

use std::sync::Arc;

use super::{Checker, warn_of_omission};
use crate::engine::{Limit, LimitExceeded};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::{BodyKind, Model, Property, PropertyId, PropertyKind};
use crate::frontend::source::Span;
use crate::frontend::syntax::{quote, suggest_name};
use crate::ir::Program;
use crate::ir::violation::Kind;
use crate::report::properties::{PropertyRow, Status};
use crate::report::{Report, Verdict};
use crate::search::{Exploration, Options, PropertyResults, ResourceMonitor, Stop};
use crate::support::memory::release_free_memory;
use crate::trail::{Counterexample, TrailFile};

/// Removes and returns the properties that are not selected, other than constraints. This follows lowering, so that a
/// trail does not depend on the selection.
fn retain_properties(program: &mut Program, is_selected: impl Fn(&Property) -> bool) -> Vec<Property> {
    let model = Arc::get_mut(&mut program.model).expect("the model is not shared yet");
    let excluded;
    (model.properties.raw, excluded) = std::mem::take(&mut model.properties)
        .into_iter()
        .partition(|property| property.kind == PropertyKind::Constraint || is_selected(property));
    excluded
}

impl Checker {
    pub(super) fn select_properties(
        &self,
        program: &mut Program,
        trails: Option<&TrailFile>,
        report: &mut Report,
    ) -> Result<(), Diagnostic> {
        if let Some(file) = trails {
            retain_properties(program, |property| {
                let position = self.get_source().get_position(property.span);
                file.trails.iter().map(|trail| &trail.violation).any(|violation| match &violation.property {
                    Some(name) => *name == property.name,
                    // A transition check is recorded as a failing step, at the position of its property.
                    None => {
                        (violation.file, violation.line, violation.column)
                            == (position.file, position.line, position.column)
                    }
                })
            });
            return Ok(());
        }
        let requested = &self.options.properties;
        let get_names = || program.model.properties.iter().map(|property| &*property.name);
        if let Some(unknown) = requested.iter().find(|requested| get_names().all(|name| name != *requested)) {
            let help = suggest_name(unknown, get_names().chain(report.excluded_properties.iter().map(String::as_str)));
            let error =
                Diagnostic::error("unknown-name", format!("the model has no property named {}", quote(unknown)));
            return Err(Diagnostic { help, ..error });
        }
        let excluded = retain_properties(program, |property| {
            requested.is_empty() && !self.options.skips_properties || requested.contains(&property.name)
        });
        if self.is_witness_search {
            let properties = &mut Arc::get_mut(&mut program.model).expect("the model is not shared yet").properties;
            let property = properties
                .iter_mut()
                .find(|property| property.kind == PropertyKind::Reachable)
                .expect("it is selected");
            property.kind = PropertyKind::Invariant;
            property.is_negated = true;
        }
        // An excluded property may be a fun's only caller, so coverage must not report funs.
        let funs = program.model.bodies.iter().filter(|body| !excluded.is_empty() && body.kind == BodyKind::Fun);
        let is_checked = |end: Span| program.model.properties.iter().any(|property| property.span.end == end.end);
        report.excluded_spans = funs.map(|fun| fun.end).filter(|&end_span| !is_checked(end_span)).collect();
        report.constraints = program.model.list_constraints().map(|constraint| constraint.name.clone()).collect();
        report.excluded_properties.extend(excluded.into_iter().map(|property| property.name));
        Ok(())
    }

    /// The options that auxiliary searches inherit: the memory model, those for speed, and the limits that size a lossy store or a random
    /// search.
    pub(super) fn derive_base_options(&self) -> Options {
        let memory = self.options.get_memory_model();
        let Options { workers, engine, reductions, max_buffer, max_memory, max_time, .. } = self.options;
        Options {
            workers,
            engine,
            reductions,
            memory,
            max_buffer,
            max_memory,
            max_time,
            check_deadlock: false,
            ..Options::default()
        }
    }

    pub(super) fn add_witnesses(&self, monitor: &ResourceMonitor, report: &mut Report) {
        for index in 0..report.properties.len() {
            let PropertyRow { name, kind, status, .. } = &report.properties[index];
            if !self.options.witnesses || (*kind, *status) != (PropertyKind::Reachable, Status::Holds) {
                continue;
            }
            release_free_memory();
            // `all_errors` disables partial-order reduction, so it is used only if another violation ends the first
            // search.
            let search =
                || [false, true].into_iter().find_map(|all_errors| self.find_witness(name, all_errors, monitor));
            match monitor.cancellation.run_with_grace(search) {
                Some(witness) => report.properties[index].witness = Some(witness),
                None => {
                    let part = format!("the witness of `{name}`");
                    warn_of_omission(report, &part, &monitor.cancellation);
                }
            }
        }
    }

    /// Merged stores add behaviours, so a `reachable` property then holds only if it has a witness that `c11` allows.
    /// `overflow` is a store that has exceeded the bound.
    pub(super) fn confirm_reachability(&self, overflow: Span, monitor: &ResourceMonitor, report: &mut Report) {
        for index in 0..report.properties.len() {
            let PropertyRow { name, kind, status, witness, .. } = &report.properties[index];
            let find_witness = |all_errors| self.find_witness(name, all_errors, monitor);
            if (*kind, *status, witness) == (PropertyKind::Reachable, Status::Holds, &None)
                && [false, true].into_iter().find_map(find_witness).is_none()
            {
                report.properties[index].status = Status::NotDecided;
                let stop = Stop::LimitExceeded(LimitExceeded { limit: Limit::Buffer, span: overflow });
                report.set_incomplete(report.stop.or(monitor.cancellation.reason().map(Stop::from)).unwrap_or(stop));
            }
        }
    }

    /// Searches for a violation of the negated `property`, with the order and the limits of the main search.
    fn find_witness(&self, property: &str, all_errors: bool, monitor: &ResourceMonitor) -> Option<Counterexample> {
        if monitor.cancellation.is_cancelled() {
            return None;
        }
        let options = Options {
            properties: vec![property.into()],
            all_errors,
            exploration: Exploration { listener: None, ..self.options.exploration.clone() },
            max_depth: self.options.max_depth,
            spill: self.options.spill.clone(),
            ..self.derive_base_options()
        };
        monitor.restart_counts(format!("for a witness of `{property}`"));
        let mut report = Report::new(self.get_source().clone(), Verdict::WellFormed);
        let checker = Self { options, is_witness_search: true, ..self.clone() };
        checker.run_check(&checker.compile(None, &mut report)?, monitor, &mut report);
        report.violations.into_iter().find(|finding| finding.kind == Kind::Invariant)?.counterexample
    }
}

/// The status of each property. `report` must already have its verdict and its violations.
pub(super) fn build_rows(model: &Model, results: &PropertyResults, report: &Report) -> Vec<PropertyRow> {
    let build_row = |(id, property): (PropertyId, &Property)| {
        let mut findings = report.violations.iter().filter(|finding| finding.kind != Kind::Vacuous);
        let status = if results.refuted.contains(&id)
            || findings.any(|finding| finding.property.as_ref() == Some(&property.name))
        {
            Status::Violated
        } else if results.proved.contains(&id) || report.verdict == Verdict::Verified {
            Status::Holds
        } else {
            Status::NotDecided
        };
        PropertyRow { name: property.name.clone(), kind: property.kind, span: property.span, status, witness: None }
    };
    model
        .properties
        .iter_enumerated()
        .filter(|(_, property)| property.kind != PropertyKind::Constraint)
        .map(build_row)
        .collect()
}
