//! Splits a statement into the cases in which it is executable: one for each channel that it may name, and one for each
//! receive that a rendezvous may meet.

use super::Emitter;
use super::channels::ChannelCandidate;
use super::code::Code;
use super::expressions::{Context, Instance};
use crate::frontend::promela::analysis::Receiver;
use crate::frontend::promela::operator::BinaryOperator::{Add, Equal, NotEqual};
use crate::frontend::promela::program::*;

const INVALID_CHANNEL: &str = "the channel is not initialised, or its process has ended";
const FIELD_COUNT_MISMATCH: &str = "the number of fields differs from that of the channel's messages";

pub struct Case {
    pub guard: Code,
    /// The binder of a receiver's slot, and the condition on it.
    pub selection: Option<(String, Code)>,
    pub kind: CaseKind,
}

pub enum CaseKind {
    /// The statement is no send and no receive.
    Plain,
    Buffered(ChannelCandidate),
    /// The context has the receiving instance.
    Rendezvous(ChannelId, Receiver, Context),
    Fault(&'static str),
}

impl Case {
    fn new(guard: Code, kind: CaseKind) -> Self {
        Self { guard, selection: None, kind }
    }

    fn into_condition(self) -> Code {
        let has_receiver = self.selection.map(|(binder, filter)| filter.quantify("exists", &binder, None));
        Code::all([self.guard].into_iter().chain(has_receiver))
    }
}

impl Emitter<'_> {
    /// Whether `transition` is executable, unless another takes precedence.
    pub(super) fn test_executable(&self, context: &Context, location: &Location, transition: &Transition) -> Code {
        Code::any(self.list_cases(context, location, transition).into_iter().map(Case::into_condition))
    }

    pub(super) fn test_any_executable(&self, context: &Context, location: &Location) -> Code {
        Code::any(location.transitions.iter().map(|transition| self.test_executable(context, location, transition)))
    }

    pub(super) fn list_cases(&self, context: &Context, location: &Location, transition: &Transition) -> Vec<Case> {
        let statement = &*transition.statement;
        let mut cases = match statement {
            Statement::Condition(condition) => {
                vec![Case::new(self.translate_condition(context, condition), CaseKind::Plain)]
            }
            Statement::Exit if self.analysis.features.removes_processes => {
                let process_count = self.read_place(context, None, &Place::scalar(VariableId::PROCESS_COUNT));
                let is_last = process_count.apply(Equal, self.read_pid(context, context.get_instance()).apply(Add, 1));
                vec![Case::new(is_last, CaseKind::Plain)]
            }
            Statement::Exit => Vec::new(),
            Statement::Send { channel, .. } | Statement::Receive { pattern: MessagePattern { channel, .. }, .. } => {
                let candidates = self.list_candidates(context, channel);
                let is_invalid =
                    Code::any(candidates.iter().map(|candidate| candidate.condition.clone())).negate_condition();
                let list_cases = |candidate| self.list_channel_cases(context, location, transition, candidate);
                candidates
                    .into_iter()
                    .flat_map(list_cases)
                    .chain([Case::new(is_invalid, CaseKind::Fault(INVALID_CHANNEL))])
                    .collect()
            }
            _ => vec![Case::new(true.into(), CaseKind::Plain)],
        };
        cases.retain(|case| {
            !case.guard.is_false() && case.selection.as_ref().is_none_or(|(_, filter)| !filter.is_false())
        });
        cases
    }

    fn list_channel_cases(
        &self,
        context: &Context,
        location: &Location,
        transition: &Transition,
        candidate: ChannelCandidate,
    ) -> Vec<Case> {
        let Channel { capacity, fields, .. } = &self.program.channels[candidate.id];
        let is_in_d_step = location.is_in_d_step
            || self.program.get_location(context.get_instance().process, transition.target).is_in_d_step;
        let is_named = candidate.condition.clone();
        let (is_ready, field_count) = match (&*transition.statement, capacity) {
            (Statement::Send { .. }, 0) if is_in_d_step => {
                return vec![Case::new(is_named, CaseKind::Fault("a `d_step` cannot send on a rendezvous"))];
            }
            (Statement::Send { channel, values, .. }, 0) if values.len() == fields.len() => {
                return self.list_rendezvous_cases(context, &candidate, channel, values);
            }
            (Statement::Send { values, .. }, _) => (self.test_has_space(&candidate), values.len()),
            (Statement::Receive { is_copy: true, .. }, 0) => {
                return vec![Case::new(is_named, CaseKind::Fault("a rendezvous cannot be polled"))];
            }
            (Statement::Receive { pattern, .. }, 1..) => {
                (self.test_has_match(context, &candidate, pattern), pattern.fields.len())
            }
            // The sender executes a rendezvous.
            _ => return Vec::new(),
        };
        let is_partial_copy =
            matches!(*transition.statement, Statement::Receive { is_copy: true, .. }) && field_count < fields.len();
        let kind = match field_count == fields.len() || is_partial_copy {
            true => CaseKind::Buffered(candidate),
            false => CaseKind::Fault(FIELD_COUNT_MISMATCH),
        };
        vec![Case::new(Code::all([is_named, is_ready]), kind)]
    }

    fn list_rendezvous_cases(
        &self,
        context: &Context,
        candidate: &ChannelCandidate,
        channel: &Expr,
        values: &[Expr],
    ) -> Vec<Case> {
        let sender = context.get_instance();
        let create_case = |&receiver: &Receiver| {
            let (instance, binder, sender_context) = self.bind_instance(context, receiver.process);
            let receiver_context = sender_context.with_instance(instance.clone());
            let id = self.translate_expr(&sender_context, channel);
            let message = self.translate_message(&sender_context, candidate.id, values);
            let transitions = &self.program.get_location(receiver.process, receiver.location).transitions;
            let test_accepts = |index: usize| match &*transitions[index].statement {
                Statement::Receive { pattern, is_copy: false }
                    if self.analysis.channels.find_channels(&pattern.channel).contains(&candidate.id) =>
                {
                    let is_same_channel =
                        self.translate_expr(&receiver_context, &pattern.channel).apply(Equal, id.clone());
                    Code::all([is_same_channel, self.test_fields(&receiver_context, pattern, &message)])
                }
                _ => false.into(),
            };
            let is_other = receiver.process != sender.process;
            let conditions = [
                if is_other { true.into() } else { instance.slot.clone().apply(NotEqual, sender.slot.clone()) },
                self.test_location(&instance, receiver.location),
                self.test_provided(&receiver_context),
                Code::any(transitions[receiver.index].iter_blockers().map(test_accepts)).negate_condition(),
                test_accepts(receiver.index),
            ];
            let has_all_fields = matches!(&*transitions[receiver.index].statement, Statement::Receive { pattern, .. } if pattern.fields.len() == values.len());
            let kind = match has_all_fields {
                true => CaseKind::Rendezvous(candidate.id, receiver, receiver_context.clone()),
                false => CaseKind::Fault(FIELD_COUNT_MISMATCH),
            };
            match binder {
                Some(binder) => {
                    Case { guard: candidate.condition.clone(), selection: Some((binder, Code::all(conditions))), kind }
                }
                None => Case::new(Code::all([candidate.condition.clone()].into_iter().chain(conditions)), kind),
            }
        };
        let receivers = self.analysis.channels.receivers[candidate.id].iter();
        receivers.filter(|receiver| self.analysis.capacities[receiver.process] > 0).map(create_case).collect()
    }

    pub(super) fn test_provided(&self, context: &Context) -> Code {
        let Instance { process, .. } = *context.get_instance();
        let provided = &self.program.processes[process].provided;
        provided.as_ref().map_or(true.into(), |condition| self.translate_condition(context, condition))
    }

    /// Whether `provided` and the priorities let the instance move.
    pub(super) fn test_scheduled(&self, context: &Context) -> Code {
        let instance = context.get_instance();
        let is_preempted = self.analysis.features.has_priorities.then(|| {
            let priority = self.read_place(
                context,
                Some(instance),
                &Place::scalar(self.program.processes[instance.process].priority),
            );
            Code::boolean(format!("can_higher_move({priority}, {})", context.timeout))
        });
        Code::all([self.test_provided(context)].into_iter().chain(is_preempted.map(Code::negate_condition)))
    }
}
