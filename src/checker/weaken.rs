//! `--weaken`: checks a verified model again with each fence and order one step weaker.

use itertools::Itertools;

use super::Checker;
use crate::frontend::sema::model::{AtomicAccess, AtomicOperation, MemoryModel, MemoryOrder, Model, OrderOverride};
use crate::report::weak_memory::{Weakening, WeakeningResult};
use crate::report::{Report, Verdict};
use crate::search::{Exploration, Options, ResourceMonitor};
use crate::support::memory::release_free_memory;

impl Checker {
    pub(super) fn add_weakenings(&self, model: &Model, monitor: &ResourceMonitor, report: &mut Report) {
        if !self.options.weaken || report.verdict != Verdict::Verified {
            return;
        }
        let memory_model = model.get_memory_model();
        let mut calls = model.list_atomic_calls();
        calls.sort_by_key(|&(span, _)| span);
        calls.dedup_by_key(|&mut (span, _)| span);
        let mut weakenings = Vec::new();
        for (span, call) in calls {
            for access in list_weaker_accesses(call.access, memory_model) {
                let is_failure_order = access.order == call.access.order;
                let select_order = |it: AtomicAccess| it.failure_order.filter(|_| is_failure_order).unwrap_or(it.order);
                let is_removal = access.operation == AtomicOperation::Fence && access.order == MemoryOrder::Relaxed;
                weakenings.push(Weakening {
                    span,
                    is_failure_order,
                    order: select_order(call.access),
                    weaker_order: (!is_removal).then(|| select_order(access)),
                    result: self.check_weakened(OrderOverride { span, access }, memory_model, monitor),
                });
            }
        }
        report.weakenings = Some(weakenings);
    }

    fn check_weakened(
        &self,
        order_override: OrderOverride,
        model: MemoryModel,
        monitor: &ResourceMonitor,
    ) -> WeakeningResult {
        if let Some(reason) = monitor.cancellation.reason() {
            return WeakeningResult::Undecided(reason.into());
        }
        release_free_memory();
        let line = self.get_source().locate_line(order_override.span);
        monitor.restart_counts(format!("with a weaker order at line {line}"));
        let options = Options {
            memory: Some(model),
            weaken: false,
            all_errors: false,
            witnesses: false,
            coverage: false,
            profile: false,
            exploration: Exploration { listener: None, ..self.options.exploration.clone() },
            ..self.options.clone()
        };
        let checker = Self { options, order_override: Some(order_override), records_states: false, ..self.clone() };
        let mut report = Report::new(self.get_source().clone(), Verdict::WellFormed);
        let program = checker.compile(None, &mut report).expect("an order does not affect whether a model compiles");
        checker.run_check(&program, monitor, &mut report);
        match (report.verdict, report.violations.into_iter().next(), report.stop) {
            (Verdict::Verified, ..) => WeakeningResult::Removable,
            (_, Some(finding), _) => WeakeningResult::Needed(Box::new(finding)),
            (_, _, Some(stop)) => WeakeningResult::Undecided(stop),
            _ => panic!("{}", report.diagnostics.iter().map(|diagnostic| &diagnostic.message).format("; ")),
        }
    }
}

fn list_weaker_orders(operation: AtomicOperation, order: MemoryOrder) -> &'static [MemoryOrder] {
    use MemoryOrder::*;
    match (order, operation) {
        (SeqCst, AtomicOperation::Load) => &[Acquire],
        (SeqCst, AtomicOperation::Store) => &[Release],
        (SeqCst, _) => &[AcqRel],
        (AcqRel, _) => &[Acquire, Release],
        (Acquire | Release, _) => &[Relaxed],
        (Relaxed, _) => &[],
    }
}

fn list_weaker_accesses(access: AtomicAccess, model: MemoryModel) -> Vec<AtomicAccess> {
    let AtomicAccess { operation, order, failure_order } = access;
    if model == MemoryModel::Tso {
        // No other order changes the code for x86.
        return match (operation, order) {
            (AtomicOperation::Store, MemoryOrder::SeqCst) => {
                vec![AtomicAccess { order: MemoryOrder::Release, ..access }]
            }
            (AtomicOperation::Fence, MemoryOrder::SeqCst) => {
                vec![AtomicAccess { order: MemoryOrder::Relaxed, ..access }]
            }
            _ => Vec::new(),
        };
    }
    // An omitted failure order follows the other.
    let is_derived = failure_order == Some(order.to_failure_order());
    let weaker_successes = list_weaker_orders(operation, order).iter().map(|&order| AtomicAccess {
        order,
        failure_order: if is_derived { Some(order.to_failure_order()) } else { failure_order },
        ..access
    });
    let weaker_failures = failure_order.into_iter().flat_map(|order| list_weaker_orders(AtomicOperation::Load, order));
    weaker_successes
        .chain(weaker_failures.map(|&order| AtomicAccess { failure_order: Some(order), ..access }))
        .collect()
}
