//! Decides how a model is represented in BIR, where a thread can neither see nor move another.
//!
//! A process that others observe or move keeps the parts concerned in globals: its location in a *control variable*, and
//! its locals in arrays with one *slot* for each instance.

mod channels;
mod instances;
mod liveness;
mod locations;
mod merging;
mod storage;
mod usage;

use typed_index_collections::TiVec;

pub use self::channels::{ChannelFlow, Receiver};
pub use self::liveness::Liveness;
pub use self::locations::LocationPlan;
pub use self::storage::Storage;
use super::operator::BinaryOperator;
use super::program::*;
use super::syntax::ast::TemporalOperator;
use super::{TranslationOptions, create_unsupported_error, walk};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;

pub struct Analysis<'p> {
    pub program: &'p Program,
    /// The claims that are checked.
    pub claims: Vec<(&'p Claim, &'p ClaimKind)>,
    pub channels: ChannelFlow,
    pub features: Features,
    /// An upper bound on the instances of each process that exist at once.
    pub capacities: TiVec<ProcessId, u32>,
    /// Whether some `run` names the process.
    pub is_started: TiVec<ProcessId, bool>,
    pub is_written: TiVec<VariableId, bool>,
    pub storage: TiVec<VariableId, Storage>,
    pub locations: TiVec<ProcessId, TiVec<LocationId, LocationPlan>>,
    pub liveness: Liveness,
}

/// What the translation of the whole model needs.
#[derive(Clone, Copy, Default)]
pub struct Features {
    /// Whether a step continues through the local steps that follow it.
    pub merges_steps: bool,
    /// Whether statements that always run together become one BIR step.
    pub fuses_statements: bool,
    /// Whether a process at its end is removed, as a step. Otherwise it stays there, and nothing can tell.
    pub removes_processes: bool,
    /// Whether removal only frees a slot, so that it may follow the process's last step at once.
    pub merges_removal: bool,
    pub has_priorities: bool,
    /// Whether anything asks if a process can move.
    pub tests_enabledness: bool,
    pub tests_progress: bool,
    /// Whether a receiver takes a step after a rendezvous, so that fairness counts it as having moved.
    pub acknowledges_rendezvous: bool,
    /// If the model reads `_nr_pr`, a claim that `pan` runs as a process, and so counts there.
    pub counted_claim: Option<Span>,
}

impl Automaton {
    /// For `do :: assert(p) od`, `p`.
    pub fn as_invariant(&self) -> Option<&Expr> {
        let [Location { transitions, marks, .. }] = &self.locations.raw[..] else { return None };
        let [transition] = &transitions[..] else { return None };
        let Statement::Assert(condition) = &*transition.statement else { return None };
        (*marks == LabelMarks::default() && !transition.is_atomic).then_some(condition)
    }
}

impl Formula {
    /// The formula as one expression, if it has no temporal operator.
    fn to_proposition(&self) -> Option<Expr> {
        let create_negation = |operand: &Self| operand.to_proposition().map(|operand| Expr::Not(operand.into()));
        Some(match (&self.kind, self.get_operands()) {
            (FormulaKind::Atom(atom), _) => atom.clone(),
            (FormulaKind::Not(_), [operand]) => create_negation(operand)?,
            (&FormulaKind::Connective(operator, _), [left, right]) => {
                Expr::binary(operator, left.to_proposition()?, right.to_proposition()?)
            }
            (FormulaKind::Temporal(TemporalOperator::Implies, _), [left, right]) => {
                Expr::binary(BinaryOperator::Or, create_negation(left)?, right.to_proposition()?)
            }
            _ => return None,
        })
    }
}

impl ClaimKind {
    /// The condition that the claim requires of every state, if it requires nothing else.
    pub fn to_invariant(&self) -> Option<Expr> {
        match self {
            Self::Never(automaton) => automaton.as_invariant().cloned(),
            Self::Ltl(Formula { kind: FormulaKind::Temporal(TemporalOperator::Always, operands), .. }) => {
                operands[0].to_proposition()
            }
            _ => None,
        }
    }

    /// Whether repeating a state of a run may change the claim's verdict.
    fn counts_steps(&self) -> bool {
        match self {
            Self::Never(automaton) => automaton.as_invariant().is_none(),
            Self::Ltl(formula) => formula
                .collect_subformulas()
                .iter()
                .any(|part| matches!(part.kind, FormulaKind::Temporal(TemporalOperator::Next, _))),
            Self::Acceptance | Self::Progress => false,
        }
    }
}

impl<'p> Analysis<'p> {
    pub fn new(program: &'p Program, options: &TranslationOptions) -> Result<Self, Diagnostic> {
        let selected = program.claims.iter().filter(|claim| options.is_selected(&claim.name));
        let claims = selected.map(|claim| claim.kind.as_ref().map(|kind| (claim, kind))).collect::<Result<_, _>>();
        let mut analysis = Self {
            program,
            claims: claims.map_err(Diagnostic::clone)?,
            channels: ChannelFlow::new(program),
            features: Features::default(),
            capacities: TiVec::new(),
            is_started: program.processes.iter().map(|_| false).collect(),
            is_written: program.variables.iter().map(|_| false).collect(),
            storage: TiVec::new(),
            locations: TiVec::new(),
            liveness: Liveness::default(),
        };
        analysis.record_effects();
        analysis.capacities = instances::compute_capacities(&analysis);
        analysis.select_features(options);
        analysis.storage = storage::select_private_storage(&analysis, &usage::find_read_variables(&analysis, options));
        analysis.locations = locations::plan_locations(&analysis);
        storage::share_variables(&mut analysis);
        analysis.liveness = Liveness::new(&analysis, options);
        analysis.check_combinations()?;
        Ok(analysis)
    }

    fn record_effects(&mut self) {
        for (.., transition) in self.program.iter_transitions() {
            transition.statement.get_targets().iter().for_each(|place| self.is_written[place.variable] = true);
            match *transition.statement {
                Statement::Run { process, .. } => self.is_started[process] = true,
                Statement::SetPriority { .. } => {
                    self.program.processes.iter().for_each(|process| self.is_written[process.priority] = true);
                }
                _ => {}
            }
        }
        self.is_written[VariableId::PROCESS_COUNT] = true;
        self.is_written[VariableId::LAST_PROCESS] = true;
    }

    /// The operands of the checked claims.
    fn iter_claim_operands(&self) -> impl Iterator<Item = &'p Expr> {
        self.claims.iter().flat_map(|(_, kind)| kind.get_operands())
    }

    /// Every subexpression that a process or a checked claim evaluates.
    fn iter_nodes(&self) -> impl Iterator<Item = &'p Expr> {
        let program = self.program;
        let operands = program.iter_transitions().flat_map(|(.., transition)| transition.statement.get_operands());
        let provided = program.processes.iter().flat_map(|process| &process.provided);
        let initial_values = program.variables.iter().flat_map(|variable| variable.initialiser.get_value());
        walk::iter_nodes(operands.chain(provided).chain(initial_values).chain(self.iter_claim_operands()))
    }

    fn select_features(&mut self, options: &TranslationOptions) {
        let program = self.program;
        let has_node = |predicate: &dyn Fn(&Expr) -> bool| self.iter_nodes().any(predicate);
        let reads = |variable| has_node(&|node| node.get_variable() == Some(variable));
        let has_claim = |predicate: &dyn Fn(&ClaimKind) -> bool| self.claims.iter().any(|(_, kind)| predicate(kind));
        let has_statement = |predicate: &dyn Fn(&Statement) -> bool| {
            program.iter_transitions().any(|(.., transition)| predicate(&transition.statement))
        };

        let has_priorities =
            program.processes.iter().any(|process| process.active_priority != 1 || self.is_written[process.priority])
                || has_statement(&|statement| matches!(*statement, Statement::Run { priority, .. } if priority != 1));
        let inspects_scheduling =
            has_priorities || reads(VariableId::LAST_PROCESS) || has_node(&|node| matches!(node, Expr::Enabled(_)));
        let has_progress_claim = has_claim(&|kind| matches!(kind, ClaimKind::Progress));
        let is_fair = options.is_fair && has_claim(&|kind| kind.to_invariant().is_none());
        let merges_steps =
            options.merges_steps && !inspects_scheduling && !is_fair && !has_claim(&ClaimKind::counts_steps);

        let reads_pids = has_statement(&|statement| matches!(statement, Statement::Run { result: Some(_), .. }))
            || has_node(&|node| match node {
                Expr::AtLabel(remote, _) => remote.pid.is_some() || self.is_started[remote.process],
                Expr::Read(place) => matches!(program.variables[place.variable].initialiser, Initialiser::Pid),
                _ => false,
            });
        let observes_removal = reads(VariableId::PROCESS_COUNT)
            || has_node(&|node| matches!(node, Expr::RemoteRead(..) | Expr::Priority(_)))
            || self.channels.may_dangle
            || self.is_started.contains(&true) && reads_pids;

        // `progress_labels` needs a claim only in `pan -l`, and must not change the other checks unless it is selected.
        let counted_claim = self.claims.iter().find(|(_, kind)| match kind {
            ClaimKind::Never(_) | ClaimKind::Ltl(_) => true,
            ClaimKind::Progress => options.claims.is_some(),
            ClaimKind::Acceptance => false,
        });

        self.features = Features {
            merges_steps,
            fuses_statements: !options.separates_statements,
            removes_processes: !merges_steps || observes_removal || self.may_exceed_process_limit(),
            merges_removal: !observes_removal,
            has_priorities,
            tests_enabledness: has_priorities
                || has_progress_claim
                || has_node(&|node| matches!(node, Expr::Timeout | Expr::Enabled(_))),
            tests_progress: has_progress_claim || has_node(&|node| matches!(node, Expr::NonProgress)),
            acknowledges_rendezvous: is_fair,
            counted_claim: counted_claim.map(|(claim, _)| claim.span).filter(|_| reads(VariableId::PROCESS_COUNT)),
        };
    }

    pub fn list_warnings(&self) -> Vec<Diagnostic> {
        let claim_warning = self.features.counted_claim.map(|span| {
            Diagnostic::warning("claim-counted", "`_nr_pr` counts a claim as a process, as it does in `pan`")
                .with_label(span, "adds 1 to `_nr_pr`")
                .with_help("`--no-properties` checks the model without its claims")
        });
        self.program.warnings.iter().cloned().chain(claim_warning).collect()
    }

    pub fn may_exceed_process_limit(&self) -> bool {
        let is_unbounded = |(&capacity, &is_started): (&u32, &bool)| is_started && capacity == MAX_PROCESSES;
        self.capacities.iter().sum::<u32>() > MAX_PROCESSES
            || self.capacities.iter().zip(&self.is_started).any(is_unbounded)
    }

    /// Whether a rendezvous at `location` must be acknowledged: only there could the receiver stay enabled.
    pub fn needs_acknowledgement(&self, process: ProcessId, location: LocationId) -> bool {
        self.features.acknowledges_rendezvous
            && self.locations[process][location].is_waiting
            && self
                .program
                .get_location(process, location)
                .transitions
                .iter()
                .any(|transition| !self.channels.is_rendezvous_receive(self.program, &transition.statement))
    }

    /// Refuses the combinations to which `pan` gives no meaning, or one that the translation lacks.
    fn check_combinations(&self) -> Result<(), Diagnostic> {
        let counts_steps = self.claims.iter().any(|(_, kind)| kind.counts_steps());
        let tests_others =
            self.features.has_priorities || self.iter_nodes().any(|node| matches!(node, Expr::Enabled(_)));
        for (process, id, transition) in self.program.iter_transitions() {
            let has_timeout =
                || walk::iter_nodes(transition.statement.get_operands()).any(|node| matches!(node, Expr::Timeout));
            let feature = if tests_others && self.locations[process][id].is_waiting {
                "a rendezvous in a model with priorities or `enabled`"
            } else if counts_steps && self.needs_acknowledgement(process, id) {
                "a rendezvous beside other options, under fairness and with a `never` claim or `X`,"
            } else if self.program.get_location(process, id).is_in_d_step && has_timeout() {
                "`timeout` after the first statement of a `d_step`"
            } else {
                continue;
            };
            return Err(create_unsupported_error(feature, transition.span));
        }
        Ok(())
    }
}
