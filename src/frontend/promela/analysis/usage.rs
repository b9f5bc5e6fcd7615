//! Finds the variables whose values matter.

use typed_index_collections::TiVec;

use super::Analysis;
use crate::frontend::promela::TranslationOptions;
use crate::frontend::promela::operator::BinaryOperator;
use crate::frontend::promela::program::*;
use crate::frontend::promela::walk;

/// The operands of `node` whose values decide whether it faults.
pub fn get_checked_operands(node: &Expr) -> Vec<&Expr> {
    match node {
        Expr::Binary(BinaryOperator::Divide | BinaryOperator::Remainder, operands) => vec![&operands[1]],
        Expr::Not(_) | Expr::Negate(_) | Expr::Binary(..) | Expr::Conditional(_) => Vec::new(),
        _ => node.get_operands(),
    }
}

impl Expr {
    /// Whether this node, apart from its operands, asks about the running processes.
    pub fn queries_processes(&self) -> bool {
        use Expr::*;
        matches!(self, Timeout | NonProgress | Enabled(_) | Priority(_) | AtLabel(..) | RemoteRead(..))
    }

    /// Conservative: any index, divisor or channel counts, except a literal divisor other than 0.
    pub fn may_fault(&self) -> bool {
        walk::iter_nodes([self]).any(|node| match node {
            Self::Binary(..) => {
                get_checked_operands(node).iter().any(|divisor| divisor.to_constant().is_none_or(|value| value == 0))
            }
            _ => !get_checked_operands(node).is_empty(),
        })
    }
}

/// Without `clears_variables`, only a predefined variable can be unread. With it, so is one that flows only to unread
/// variables, as in SPIN. Printing counts as a read, except of a counter, which would give a model too many states.
pub fn find_read_variables(analysis: &Analysis, options: &TranslationOptions) -> TiVec<VariableId, bool> {
    let program = analysis.program;
    // For each variable, those that its assignments read.
    let mut sources: TiVec<VariableId, Vec<VariableId>> = program
        .variables
        .iter()
        .map(|variable| walk::iter_read_variables(variable.initialiser.get_value()).collect())
        .collect();
    let mut roots: Vec<&Expr> = analysis.iter_claim_operands().collect();
    roots.extend(program.processes.iter().flat_map(|process| &process.provided));
    roots.extend(
        program
            .variables
            .iter()
            .flat_map(|variable| variable.initialiser.get_value())
            .filter(|value| value.may_fault()),
    );
    let mut printed = Vec::new();
    for (.., transition) in program.iter_transitions() {
        let statement = &*transition.statement;
        match statement {
            Statement::Assign(target, value) => {
                roots.extend(target.iter().flat_map(|place| &place.indices));
                roots.extend(find_fault_operands(value));
                target.iter().for_each(|place| sources[place.variable].extend(walk::iter_read_variables([value])));
            }
            Statement::Print(_) => {
                roots.extend(statement.get_operands().into_iter().flat_map(find_fault_operands));
                printed.extend(statement.iter_variables());
            }
            _ => roots.extend(statement.get_operands()),
        }
    }
    let is_counter = |id: VariableId| {
        matches!(program.variables[id].ty, ScalarType::Int | ScalarType::Short) && sources[id].contains(&id)
    };
    let mut pending: Vec<_> =
        walk::iter_read_variables(roots).chain(printed.into_iter().filter(|&id| !is_counter(id))).collect();
    pending.extend(list_implicit_reads(analysis));
    pending.extend(program.variables.keys().filter(|&id| !options.clears_variables && !program.is_predefined(id)));
    let mut is_read: TiVec<VariableId, _> = vec![false; program.variables.len()].into();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_read[id], true) {
            pending.extend(&sources[id]);
        }
    }
    // A started process takes its pid from `_nr_pr`.
    let needs_pid = |(process, &is_started): (&Process, &bool)| is_started && is_read[process.pid];
    is_read[VariableId::PROCESS_COUNT] |= program.processes.iter().zip(&analysis.is_started).any(needs_pid);
    is_read
}

/// The parts of `value` that decide whether it faults.
fn find_fault_operands(value: &Expr) -> Vec<&Expr> {
    let is_conditional =
        |node: &Expr| matches!(node, Expr::Conditional(_) | Expr::Binary(BinaryOperator::And | BinaryOperator::Or, _));
    if value.may_fault() && walk::iter_nodes([value]).any(is_conditional) {
        return vec![value];
    }
    walk::iter_nodes([value]).flat_map(get_checked_operands).collect()
}

/// The predefined variables that scheduling, process removal and remote references read.
fn list_implicit_reads(analysis: &Analysis) -> Vec<VariableId> {
    let program = analysis.program;
    let mut variables = Vec::new();
    let mut names_pids = false;
    let mut reads_priorities = analysis.features.has_priorities;
    for node in analysis.iter_nodes() {
        names_pids |= matches!(node, Expr::Enabled(_) | Expr::Priority(_))
            || node.get_variable() == Some(VariableId::LAST_PROCESS);
        reads_priorities |= matches!(node, Expr::Priority(_));
        if let Expr::AtLabel(remote, _) | Expr::RemoteRead(remote, _) = node {
            variables.extend(remote.pid.as_ref().map(|_| program.processes[remote.process].pid));
        }
    }
    for (process, _, transition) in program.iter_transitions() {
        match *transition.statement {
            Statement::Exit if analysis.features.removes_processes => {
                variables.extend([VariableId::PROCESS_COUNT, program.processes[process].pid]);
            }
            Statement::Run { ref result, .. } if result.is_some() || analysis.may_exceed_process_limit() => {
                variables.push(VariableId::PROCESS_COUNT);
            }
            Statement::SetPriority { .. } => names_pids = true,
            _ => {}
        }
    }
    variables.extend(program.processes.iter().filter(|_| names_pids).map(|process| process.pid));
    variables.extend(program.processes.iter().filter(|_| reads_priorities).map(|process| process.priority));
    variables
}
