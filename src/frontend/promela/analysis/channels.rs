//! Finds the channels that each variable may name, regardless of control flow.

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use typed_index_collections::TiVec;

use crate::frontend::promela::program::*;

/// A send's possible partner: a receive of another process.
#[derive(Clone, Copy)]
pub struct Receiver {
    pub process: ProcessId,
    pub location: LocationId,
    /// An index into the location's transitions.
    pub index: usize,
}

pub struct ChannelFlow {
    /// A bit for each declaration, and then one for a computed number, which may be the id of any channel.
    variables: TiVec<VariableId, FixedBitSet>,
    /// Whether a local channel may be named after its process has been removed. One that is passed only to `run` cannot,
    /// since a process outlives those that it starts.
    pub may_dangle: bool,
    /// For each rendezvous, the receives that may use it.
    pub receivers: TiVec<ChannelId, Vec<Receiver>>,
}

/// Returns whether `target` has grown.
fn add_channels(target: &mut FixedBitSet, channels: &FixedBitSet) -> bool {
    let is_new = !channels.is_subset(target);
    target.union_with(channels);
    is_new
}

impl ChannelFlow {
    pub fn new(program: &Program) -> Self {
        let mut flow = Self {
            variables: program.variables.iter().map(|_| FixedBitSet::new()).collect(),
            may_dangle: false,
            receivers: program.channels.iter().map(|_| Vec::new()).collect(),
        };
        for (id, channel) in program.channels.iter_enumerated() {
            flow.variables[channel.variable].grow_and_insert(id.into());
        }
        let mut fields =
            program.channels.iter().map(|channel| vec![FixedBitSet::new(); channel.fields.len()]).collect();
        while flow.propagate(program, &mut fields) {}
        flow.may_dangle = flow.can_local_channel_escape(program, &fields);
        for (process, Process { automaton, .. }) in program.processes.iter_enumerated() {
            for (location, content) in
                automaton.locations.iter_enumerated().filter(|(_, content)| !content.is_in_d_step)
            {
                for (index, transition) in content.transitions.iter().enumerate() {
                    let Statement::Receive { pattern, is_copy: false } = &*transition.statement else { continue };
                    for channel in flow.find_rendezvous(program, &pattern.channel) {
                        flow.receivers[channel].push(Receiver { process, location, index });
                    }
                }
            }
        }
        flow
    }

    fn can_local_channel_escape(&self, program: &Program, fields: &TiVec<ChannelId, Vec<FixedBitSet>>) -> bool {
        let is_local = |channel: &Channel| program.variables[channel.variable].owner.is_some();
        let local_channels: FixedBitSet = program.channels.iter().positions(is_local).collect();
        let escapes_through = |(variable, channels): (&Variable, &FixedBitSet)| {
            variable.owner.is_none() && !channels.is_disjoint(&local_channels)
                || variable.ty == ScalarType::Channel && channels.contains(program.channels.len())
        };
        !local_channels.is_clear()
            && (program.variables.iter().zip(&self.variables).any(escapes_through)
                || fields.iter().flatten().any(|channels| !channels.is_disjoint(&local_channels)))
    }

    /// Applies every assignment once, and returns whether any set has grown.
    fn propagate(&mut self, program: &Program, fields: &mut TiVec<ChannelId, Vec<FixedBitSet>>) -> bool {
        let mut has_grown = false;
        for (id, variable) in program.variables.iter_enumerated() {
            has_grown |= variable.initialiser.get_value().is_some_and(|value| self.assign(id, value));
        }
        for (.., transition) in program.iter_transitions() {
            match &*transition.statement {
                Statement::Assign(Some(target), value) => has_grown |= self.assign(target.variable, value),
                Statement::Run { process, arguments, .. } => {
                    for (parameter, argument) in program.processes[*process].parameters.iter().zip(arguments) {
                        has_grown |= self.assign(parameter.variable, argument);
                    }
                }
                Statement::Send { channel, values, .. } => {
                    for channel in self.find_channels(channel) {
                        for (field, value) in fields[channel].iter_mut().zip(values) {
                            has_grown |= add_channels(field, &self.evaluate(value));
                        }
                    }
                }
                Statement::Receive { pattern, .. } => {
                    for channel in self.find_channels(&pattern.channel) {
                        for (field, field_pattern) in fields[channel].iter().zip(&pattern.fields) {
                            if let FieldPattern::Store(target) = field_pattern {
                                has_grown |= add_channels(&mut self.variables[target.variable], field);
                            }
                        }
                    }
                }
                _ => {}
            }
        }
        has_grown
    }

    fn assign(&mut self, variable: VariableId, value: &Expr) -> bool {
        let channels = self.evaluate(value);
        add_channels(&mut self.variables[variable], &channels)
    }

    fn evaluate(&self, value: &Expr) -> FixedBitSet {
        match value {
            Expr::Constant(0) => FixedBitSet::new(),
            Expr::Read(place) | Expr::RemoteRead(_, place) => self.variables[place.variable].clone(),
            Expr::Conditional(operands) => &self.evaluate(&operands[1]) | &self.evaluate(&operands[2]),
            _ => [self.receivers.len()].into_iter().collect(),
        }
    }

    pub fn find_channels(&self, channel: &Expr) -> Vec<ChannelId> {
        let channels = self.evaluate(channel);
        match channels.contains(self.receivers.len()) {
            true => self.receivers.keys().collect(),
            false => channels.ones().map(ChannelId::from).collect(),
        }
    }

    pub fn find_rendezvous(&self, program: &Program, channel: &Expr) -> Vec<ChannelId> {
        self.find_channels(channel).into_iter().filter(|&id| program.channels[id].capacity == 0).collect()
    }

    /// The rendezvous channels on which `statement` may send.
    pub fn find_rendezvous_sends(&self, program: &Program, statement: &Statement) -> Vec<ChannelId> {
        if let Statement::Send { channel, .. } = statement {
            self.find_rendezvous(program, channel)
        } else {
            Vec::new()
        }
    }

    /// Whether `statement` is a receive that only a sender can execute.
    pub fn is_rendezvous_receive(&self, program: &Program, statement: &Statement) -> bool {
        matches!(statement, Statement::Receive { pattern, .. }
            if self.find_channels(&pattern.channel).iter().all(|&id| program.channels[id].capacity == 0))
    }
}
