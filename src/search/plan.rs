//! Validates a combination of options, and selects the driver and the reductions for it.

use std::ops::RangeInclusive;

use super::options::{Exploration, Options, Order, Storage};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::{MemoryModel, Model};
use crate::ir::{Reduction, ReductionNote, Reductions};

const FINGERPRINT_BITS: RangeInclusive<u32> = 24..=64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Parallel breadth-first search in this process, with an exact or a lossy store.
    Bfs,
    /// Breadth-first search on all nodes of a cluster.
    Distributed,
    /// Other search orders, preemption bounds, swarms and hooks.
    Worklist,
}

/// How a check with `options` searches.
#[derive(Clone, Debug)]
pub struct SearchPlan<'a> {
    pub options: &'a Options,
    pub driver: Driver,
    /// The requested reductions that are sound with the other options.
    pub reductions: Reductions,
    /// The other requested reductions, each with the reason why it is disabled.
    pub disabled_reductions: Vec<ReductionNote>,
}

impl<'a> SearchPlan<'a> {
    /// Fails if `options` conflict with each other, or with the properties of `model`.
    pub fn new(options: &'a Options, model: &Model) -> Result<Self, Diagnostic> {
        let needs_graph = options.needs_graph(model);
        validate_memory(options, model.get_memory_model())?;
        validate_exploration(options, needs_graph)?;
        validate_cluster(options, needs_graph)?;
        validate_spill(options, needs_graph)?;
        Ok(Self::without_validation(options))
    }

    /// For `options` that the checker has derived itself.
    pub fn without_validation(options: &'a Options) -> Self {
        let driver = match options.cluster {
            _ if needs_worklist(&options.exploration) => Driver::Worklist,
            Some(_) => Driver::Distributed,
            None => Driver::Bfs,
        };
        let mut plan = Self { options, driver, reductions: options.reductions, disabled_reductions: Vec::new() };
        plan.disable_unsound_reductions();
        plan
    }

    fn disable_unsound_reductions(&mut self) {
        use Reduction::{DeadVariables, PartialOrder, Symmetry};
        let options = self.options;
        if options.exploration.get_step_listener().is_some() {
            let reason = "disabled because a listener must receive the states and steps of the unreduced model";
            self.disable_reductions(&[PartialOrder, Symmetry, DeadVariables], reason);
        }
        if options.exploration.counts_switches() {
            let reason = "disabled because context switches are counted in the unreduced model";
            self.disable_reductions(&[PartialOrder, Symmetry], reason);
        }
        if options.max_depth.is_some() {
            self.disable_reductions(
                &[PartialOrder],
                "disabled because a depth limit counts the steps of the full graph",
            );
        }
    }

    /// Disables those of `reductions` that are enabled, and records `reason` for each.
    pub fn disable_reductions(&mut self, reductions: &[Reduction], reason: &str) {
        for &reduction in reductions {
            let is_enabled = match reduction {
                Reduction::PartialOrder => &mut self.reductions.partial_order,
                Reduction::Symmetry => &mut self.reductions.symmetry,
                Reduction::DeadVariables => &mut self.reductions.dead_variables,
            };
            if std::mem::take(is_enabled) {
                self.disabled_reductions.push(ReductionNote { reduction, message: reason.into(), span: None });
            }
        }
    }
}

fn needs_worklist(exploration: &Exploration) -> bool {
    !matches!(exploration.order, Order::BreadthFirst)
        || matches!(exploration.storage, Storage::Custom(_))
        || exploration.swarm.is_some()
        || exploration.max_preemptions.is_some()
        || exploration.get_step_listener().is_some()
}

fn validate_memory(options: &Options, model: MemoryModel) -> Result<(), Diagnostic> {
    let (message, help) = match model {
        MemoryModel::C11 if options.local_deadlock => (
            "`--local-deadlock` cannot be checked under `c11`",
            "a waiting thread moves whenever it reads a newer store; use `--termination`",
        ),
        MemoryModel::Sc if options.weaken => {
            ("`--weaken` requires weak memory", "pass `--memory c11` or `--memory tso`")
        }
        _ if options.weaken && (options.checkpoints.are_used() || options.cluster.is_some()) => (
            "`--weaken` runs several searches, so it cannot be used with checkpoints or a cluster",
            "run it separately",
        ),
        _ => return Ok(()),
    };
    Err(Diagnostic::error("conflicting-options", message).with_help(help))
}

fn validate_exploration(options: &Options, needs_graph: bool) -> Result<(), Diagnostic> {
    let exploration @ Exploration { order, storage, swarm, max_preemptions, .. } = &options.exploration;
    let Some(option) = exploration.get_non_default_option() else { return Ok(()) };
    if needs_graph {
        let message = format!(
            "`ltl`, `ctl`, `lockfree`, termination and local deadlocks require the default search, so they cannot be checked with {option}"
        );
        return Err(Diagnostic::error("search-needs-graph", message)
            .with_help("select only the other properties with `--property`"));
    }
    let message = match (order, storage) {
        _ if options.checkpoints.are_used() || options.spill.is_some() => {
            &format!("checkpoints and `--spill` require the default search, so they cannot be used with {option}")
        }
        (_, Storage::Fingerprint { bits }) if !FINGERPRINT_BITS.contains(bits) => "a fingerprint has 24 to 64 bits",
        (Order::Random { .. }, Storage::Fingerprint { .. } | Storage::Bitstate { .. } | Storage::Custom(_)) => {
            "`--search random` stores no states, so it takes no `--store`"
        }
        (_, Storage::Fingerprint { .. } | Storage::Custom(_)) if swarm.is_some() => {
            "each search of a swarm has a bit array, so `--swarm` supports only `--store bitstate`"
        }
        (_, Storage::Custom(_)) if max_preemptions.is_some() || options.max_depth.is_some() => {
            "a custom `Store` cannot be used with a depth or preemption limit, which may expand a state again"
        }
        _ if swarm.is_some() && exploration.get_step_listener().is_some() => {
            "a `Listener` that receives steps requires a single search, so it cannot be used with a swarm"
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::error("conflicting-options", message))
}

fn validate_cluster(options: &Options, needs_graph: bool) -> Result<(), Diagnostic> {
    if options.cluster.is_none() {
        return Ok(());
    }
    let create_error = |action: &str| Diagnostic::error("not-on-a-cluster", format!("a cluster cannot {action}"));
    if needs_graph {
        let help = "check those on one machine, and select the other properties with `--property`";
        return Err(create_error("check `ltl`, `ctl`, `lockfree`, termination or local deadlocks").with_help(help));
    }
    let flags =
        [(options.witnesses, "`--witness`"), (options.spill.is_some(), "`--spill`"), (options.profile, "`--profile`")];
    let flag = flags.into_iter().find_map(|(is_set, flag)| is_set.then_some(flag));
    match flag.or(options.exploration.get_non_default_option()) {
        Some(flag) => {
            Err(create_error(&format!("use {flag}")).with_help("remove that option, or search on one machine"))
        }
        None => Ok(()),
    }
}

fn validate_spill(options: &Options, needs_graph: bool) -> Result<(), Diagnostic> {
    if options.spill.is_none() || !needs_graph {
        return Ok(());
    }
    let message = "`ltl`, `ctl`, `lockfree`, termination and local deadlocks require all states in memory, so they cannot be checked with `--spill`";
    Err(Diagnostic::error("spill-needs-graph", message)
        .with_help("select only the other properties with `--property`, or search without `--spill`"))
}
