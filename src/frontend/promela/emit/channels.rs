//! Translates the tests and operations of channels. A buffered channel is a `seq`, and a `chan` value is an id.

use itertools::Itertools;

use super::Emitter;
use super::code::Code;
use super::expressions::Context;
use super::step::StepBuilder;
use crate::frontend::promela::analysis::Storage;
use crate::frontend::promela::operator::BinaryOperator::*;
use crate::frontend::promela::program::*;

/// One declaration whose channels an expression may name.
#[derive(Clone)]
pub struct ChannelCandidate {
    pub id: ChannelId,
    /// Whether the expression names one of them.
    pub condition: Code,
    /// The BIR variable or element that has the messages.
    pub queue: String,
}

impl Emitter<'_> {
    pub(super) fn list_candidates(&self, context: &Context, channel: &Expr) -> Vec<ChannelCandidate> {
        let create_candidate =
            |id, condition, index| ChannelCandidate { id, condition, queue: self.format_queue(id, index) };
        if let Expr::Read(place) = channel
            && self.analysis.storage[place.variable] == Storage::Computed
            && let Initialiser::Channel(id) = self.program.variables[place.variable].initialiser
        {
            // A rendezvous has no array whose access would check the index.
            let is_checked = self.program.channels[id].capacity > 0 || place.indices.is_empty();
            let condition = if is_checked { true.into() } else { self.translate_condition(context, channel) };
            return vec![create_candidate(
                id,
                condition,
                self.flatten_index(context, context.instance.as_ref(), place),
            )];
        }
        let value = self.translate_expr(context, channel);
        let create_indirect_candidate = |id: ChannelId| {
            let names = &self.names.channels[id];
            let variable = &self.program.variables[self.program.channels[id].variable];
            // A local channel exists only while its process does.
            let instance_count = variable.owner.and_then(|owner| self.names.processes[owner].count.as_ref());
            let count = instance_count.map_or(names.count.into(), |count| {
                Code::index(count, MAX_PROCESSES + 1).apply(Multiply, variable.count_elements())
            });
            let condition = match count.constant() {
                Some(1) => value.clone().apply(Equal, names.first_id),
                _ => Code::all([
                    value.clone().apply(GreaterOrEqual, names.first_id),
                    value.clone().apply(Less, count.apply(Add, names.first_id)),
                ]),
            };
            let is_array = variable.is_array() || self.count_slots(variable).is_some();
            create_candidate(id, condition, is_array.then(|| value.clone().apply(Subtract, names.first_id)))
        };
        self.analysis.channels.find_channels(channel).into_iter().map(create_indirect_candidate).collect()
    }

    pub(super) fn format_queue(&self, channel: ChannelId, index: Option<Code>) -> String {
        let name = &self.names.channels[channel].queue;
        index.map_or_else(|| name.clone(), |index| format!("{name}[{index}]"))
    }

    /// The value of `query` for the channel that `channel` names. It faults if there is none, or if `query` is `None`.
    fn query_channel(
        &self,
        context: &Context,
        channel: &Expr,
        query: impl Fn(&ChannelCandidate) -> Option<Code>,
    ) -> Code {
        let candidates = self.list_candidates(context, channel);
        let results = candidates.iter().filter_map(|candidate| Some((candidate.condition.clone(), query(candidate)?)));
        results.rev().fold(Code::integer("invalid_channel()", 0..=0), |otherwise, (condition, result)| {
            let otherwise = if result.is_boolean() { otherwise.into_boolean() } else { otherwise };
            condition.select(result, otherwise)
        })
    }

    fn get_length(&self, candidate: &ChannelCandidate) -> Code {
        match self.program.channels[candidate.id].capacity {
            0 => 0.into(),
            capacity => Code::integer(format!("{}.size", candidate.queue), 0..=capacity.into()),
        }
    }

    pub(super) fn test_has_space(&self, candidate: &ChannelCandidate) -> Code {
        self.get_length(candidate).apply(Less, self.program.channels[candidate.id].capacity.max(1))
    }

    pub(super) fn translate_length(&self, context: &Context, channel: &Expr) -> Code {
        self.query_channel(context, channel, |candidate| Some(self.get_length(candidate)))
    }

    pub(super) fn translate_is_full(&self, context: &Context, channel: &Expr) -> Code {
        self.query_channel(context, channel, |candidate| Some(self.test_has_space(candidate).negate_condition()))
    }

    /// It is an error in `pan` to poll a rendezvous, or a field that the messages lack.
    pub(super) fn translate_poll(&self, context: &Context, pattern: &MessagePattern) -> Code {
        self.query_channel(context, &pattern.channel, |candidate| {
            let Channel { capacity, fields, .. } = &self.program.channels[candidate.id];
            let compares_missing_field =
                pattern.fields.iter().skip(fields.len()).any(|field| matches!(field, FieldPattern::Equal(_)));
            (*capacity > 0 && !compares_missing_field).then(|| self.test_has_match(context, candidate, pattern))
        })
    }

    fn read_fields(&self, channel: ChannelId, message: &str) -> Vec<Code> {
        match self.program.channels[channel].fields[..] {
            [ty] => vec![Code::integer(message, ty.get_range())],
            ref types => types
                .iter()
                .enumerate()
                .map(|(index, ty)| Code::integer(format!("{message}.field_{index}"), ty.get_range()))
                .collect(),
        }
    }

    /// Whether `values` have the constants and the `eval`s of `pattern`.
    pub(super) fn test_fields(&self, context: &Context, pattern: &MessagePattern, values: &[Code]) -> Code {
        Code::all(pattern.fields.iter().zip(values).filter_map(|(field, value)| match field {
            FieldPattern::Equal(expected) => Some(value.clone().apply(Equal, self.translate_expr(context, expected))),
            _ => None,
        }))
    }

    fn test_message(
        &self,
        context: &Context,
        candidate: &ChannelCandidate,
        pattern: &MessagePattern,
        index: &Code,
    ) -> Code {
        self.test_fields(context, pattern, &self.read_fields(candidate.id, &format!("{}[{index}]", candidate.queue)))
    }

    /// Whether the buffered channel has a message that `pattern` can receive.
    pub(super) fn test_has_match(
        &self,
        context: &Context,
        candidate: &ChannelCandidate,
        pattern: &MessagePattern,
    ) -> Code {
        let first_matches = self.test_message(context, candidate, pattern, &0.into());
        if !pattern.is_random || first_matches.is_true() {
            return Code::all([self.get_length(candidate).apply(Greater, 0), first_matches]);
        }
        let (index, inner_context) = context.bind_variable(self.program.channels[candidate.id].capacity);
        let binder = format!("{index} in 0 .. {}", self.get_length(candidate));
        self.test_message(&inner_context, candidate, pattern, &index).quantify("exists", &binder, None)
    }

    /// The index of the first message for which `test` holds, or the length if there is none.
    fn find_message(
        &self,
        context: &Context,
        candidate: &ChannelCandidate,
        test: impl Fn(&Context, &Code) -> Code,
    ) -> Code {
        let capacity = self.program.channels[candidate.id].capacity;
        let length = self.get_length(candidate);
        let (index, inner_context) = context.bind_variable(capacity);
        let binder = format!("{index} in 0 .. {length} + 1");
        let is_found = index.clone().apply(Equal, length).apply(Or, test(&inner_context, &index));
        index.quantify("min", &format!("{binder} where ({is_found})"), Some(0..=capacity.into()))
    }

    /// The values that a send puts in the fields of `channel`.
    pub(super) fn translate_message(&self, context: &Context, channel: ChannelId, values: &[Expr]) -> Vec<Code> {
        let types = &self.program.channels[channel].fields;
        values.iter().zip(types).map(|(value, &ty)| self.translate_expr(context, value).truncate(ty)).collect()
    }

    pub(super) fn add_send(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        candidate: &ChannelCandidate,
        values: &[Expr],
        is_sorted: bool,
    ) {
        let queue = &candidate.queue;
        let fields = self.translate_message(context, candidate.id, values).into_iter().join(", ");
        let message = self.names.channels[candidate.id]
            .message
            .as_ref()
            .map_or(fields.clone(), |record| format!("{record}({fields})"));
        if !is_sorted {
            return step.add_action(format!("{queue} := {queue} + seq({message});"));
        }
        // `pan` compares the values before it truncates them.
        let precedes_message = |context: &Context, index: &Code| {
            let pairs = values
                .iter()
                .map(|value| self.translate_expr(context, value))
                .zip(self.read_fields(candidate.id, &format!("{queue}[{index}]")));
            pairs.rev().fold(false.into(), |rest: Code, (value, field)| {
                Code::any([value.clone().apply(Less, field.clone()), Code::all([value.apply(Equal, field), rest])])
            })
        };
        let index = step.add_temporary("int", "index", self.find_message(context, candidate, precedes_message));
        step.add_action(format!(
            "{queue} := {queue}[0 .. {index}] + seq({message}) + {queue}[{index} .. {queue}.size];"
        ));
    }

    /// Takes or copies the message, and returns its fields.
    pub(super) fn add_receive(
        &self,
        step: &mut StepBuilder,
        context: &Context,
        candidate: &ChannelCandidate,
        pattern: &MessagePattern,
        is_copy: bool,
    ) -> Vec<Code> {
        let queue = &candidate.queue;
        let test_message = |context: &Context, index: &Code| self.test_message(context, candidate, pattern, index);
        let index = (pattern.is_random && !test_message(context, &0.into()).is_true())
            .then(|| step.add_temporary("int", "index", self.find_message(context, candidate, test_message)));
        let mut message = format!("{queue}[{}]", index.as_deref().unwrap_or("0"));
        if pattern.fields.iter().any(|field| matches!(field, FieldPattern::Store(_))) {
            message = step.add_temporary(&self.format_message_type(candidate.id), "message", message);
        }
        match index {
            _ if is_copy => {}
            Some(index) => {
                step.add_action(format!("{queue} := {queue}[0 .. {index}] + {queue}[{index} + 1 .. {queue}.size];"))
            }
            None => step.add_action(format!("{queue} := {queue}[1 .. {queue}.size];")),
        }
        self.read_fields(candidate.id, &message)
    }

    pub(super) fn format_message_type(&self, channel: ChannelId) -> String {
        let record = self.names.channels[channel].message.clone();
        record.unwrap_or_else(|| self.format_type(self.program.channels[channel].fields[0]))
    }
}
