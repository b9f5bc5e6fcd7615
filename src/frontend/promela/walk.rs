//! Traversals of a resolved model.

use super::program::*;

impl Expr {
    pub fn get_operands(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) | Self::Mtype(..) | Self::Timeout | Self::NonProgress => Vec::new(),
            Self::Read(place) => place.indices.iter().collect(),
            Self::Not(operand)
            | Self::Negate(operand)
            | Self::Length(operand)
            | Self::IsFull(operand)
            | Self::Enabled(operand)
            | Self::Priority(operand) => vec![operand],
            Self::Binary(_, operands) => operands.iter().collect(),
            Self::Conditional(operands) => operands.iter().collect(),
            Self::Poll(pattern) => pattern.get_compared_operands(),
            Self::AtLabel(remote, _) => remote.pid.as_deref().into_iter().collect(),
            Self::RemoteRead(remote, place) => remote.pid.as_deref().into_iter().chain(&place.indices).collect(),
        }
    }

    /// The variable that this node itself reads.
    pub fn get_variable(&self) -> Option<VariableId> {
        match self {
            Self::Read(place) | Self::RemoteRead(_, place) => Some(place.variable),
            _ => None,
        }
    }
}

/// Yields `roots` and all their subexpressions.
pub fn iter_nodes<'a>(roots: impl IntoIterator<Item = &'a Expr>) -> impl Iterator<Item = &'a Expr> {
    let mut pending = Vec::from_iter(roots);
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.get_operands());
        Some(node)
    })
}

pub fn iter_read_variables<'a>(roots: impl IntoIterator<Item = &'a Expr>) -> impl Iterator<Item = VariableId> {
    iter_nodes(roots).filter_map(Expr::get_variable)
}

impl MessagePattern {
    /// The channel, and the values that fields must have.
    pub fn get_compared_operands(&self) -> Vec<&Expr> {
        let values = self
            .fields
            .iter()
            .filter_map(|field| if let FieldPattern::Equal(value) = field { Some(value) } else { None });
        [&self.channel].into_iter().chain(values).collect()
    }
}

impl Statement {
    /// The expressions that decide whether the statement is executable.
    pub fn get_guard_operands(&self) -> Vec<&Expr> {
        match self {
            Self::Condition(operand) | Self::Send { channel: operand, .. } => vec![operand],
            Self::Receive { pattern, .. } => pattern.get_compared_operands(),
            _ => Vec::new(),
        }
    }

    /// All that the statement evaluates, including the indices of its targets.
    pub fn get_operands(&self) -> Vec<&Expr> {
        let mut operands = self.get_guard_operands();
        match self {
            Self::Assign(_, value) | Self::Assert(value) => operands.push(value),
            Self::Print(parts) => operands.extend(parts.iter().filter_map(PrintPart::get_value)),
            Self::SetPriority { pid, priority } => operands.extend([pid, priority]),
            Self::Send { values, .. } | Self::Run { arguments: values, .. } => operands.extend(values),
            Self::Condition(_) | Self::Receive { .. } | Self::Exit => {}
        }
        operands.extend(self.get_targets().into_iter().flat_map(|place| &place.indices));
        operands
    }

    pub fn get_targets(&self) -> Vec<&Place> {
        match self {
            Self::Assign(target, _) | Self::Run { result: target, .. } => target.iter().collect(),
            Self::Receive { pattern, .. } => (pattern.fields.iter())
                .filter_map(|field| if let FieldPattern::Store(place) = field { Some(place) } else { None })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The variables that the statement reads or writes.
    pub fn iter_variables(&self) -> impl Iterator<Item = VariableId> {
        iter_read_variables(self.get_operands()).chain(self.get_targets().into_iter().map(|place| place.variable))
    }

    /// Whether the statement is executable in every state.
    pub fn is_unconditional(&self) -> bool {
        match self {
            Self::Condition(condition) => condition.to_constant().is_some_and(|value| value != 0),
            Self::Send { .. } | Self::Receive { .. } | Self::Exit => false,
            _ => true,
        }
    }
}

impl PrintPart {
    pub fn get_value(&self) -> Option<&Expr> {
        match self {
            Self::Text(_) => None,
            Self::Number(value) | Self::Mtype(value) => Some(value),
        }
    }
}

impl Formula {
    pub fn get_operands(&self) -> &[Self] {
        match &self.kind {
            FormulaKind::Atom(_) => &[],
            FormulaKind::Not(operand) => std::slice::from_ref(operand),
            FormulaKind::Connective(_, operands) => &operands[..],
            FormulaKind::Temporal(_, operands) => operands,
        }
    }

    /// This formula and all its subformulas.
    pub fn collect_subformulas(&self) -> Vec<&Self> {
        let mut subformulas = vec![self];
        let mut index = 0;
        while let Some(formula) = subformulas.get(index) {
            subformulas.extend(formula.get_operands());
            index += 1;
        }
        subformulas
    }
}

impl ClaimKind {
    pub fn get_operands(&self) -> Vec<&Expr> {
        match self {
            Self::Never(automaton) => {
                automaton.iter_transitions().flat_map(|(_, transition)| transition.statement.get_operands()).collect()
            }
            Self::Ltl(formula) => (formula.collect_subformulas().into_iter())
                .filter_map(|formula| if let FormulaKind::Atom(atom) = &formula.kind { Some(atom) } else { None })
                .collect(),
            Self::Acceptance | Self::Progress => Vec::new(),
        }
    }
}

impl Initialiser {
    pub fn get_value(&self) -> Option<&Expr> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}
