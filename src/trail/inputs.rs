//! Derives from a step's trace what it chose, what its calls returned and which elements it read.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::origins::OriginTable;
use super::view::{StateView, Value};
use super::{InputValue, StepInput};
use crate::engine::interpreter::{ExecutionTrace, PointEvent, StableLocation, StableWord, TraceEvent};
use crate::frontend::sema::model::Type;
use crate::frontend::source::{Source, Span};
use crate::ir::{Sort, TraceKind, TracePoint};

const MAX_EXPRESSION_CHARS: usize = 60;
/// Bounds the search for the location from which a collection was read.
const MAX_REMEMBERED_COLLECTIONS: usize = 32;

/// Formats the values of a trace's points. It must see the trace's reads in order.
pub struct PointFormatter<'a> {
    view: StateView<'a>,
    source: &'a Source,
    origins: &'a OriginTable,
    /// The composite values that were read, most recent last.
    collections: Vec<(StableLocation, StableWord)>,
}

impl<'a> PointFormatter<'a> {
    /// `origins` must have recorded the traced step.
    pub fn new(view: StateView<'a>, source: &'a Source, origins: &'a OriginTable) -> Self {
        Self { view, source, origins, collections: Vec::new() }
    }

    pub fn get_point(&self, event: PointEvent) -> &'a TracePoint {
        &self.view.program().trace.points[event.id]
    }

    pub fn record_read(&mut self, location: StableLocation, word: StableWord) {
        if matches!(word.sort, Sort::Value(_)) {
            self.collections.retain(|&entry| entry != (location, word));
            self.collections.push((location, word));
            self.collections.drain(..self.collections.len().saturating_sub(MAX_REMEMBERED_COLLECTIONS));
        }
    }

    /// `None` if the point has no value.
    pub fn describe_value(&self, event: PointEvent) -> Option<InputValue> {
        let point = self.get_point(event);
        let (_, _, ty) = point.value.as_ref()?;
        let value = Value::new(ty, event.value?);
        let get_candidates = || self.collections.iter().rev().copied();
        let find_origin = |(location, collection)| {
            let origin = self.origins.find_origin(location, collection, value.to_stable())?;
            Some((location, Some(origin)))
        };
        let exact_source = get_candidates().find(|&(_, word)| Some(word) == event.collection);
        let found = exact_source.and_then(find_origin).or_else(|| {
            // The element comes from a copy or a part of a collection. An equal scalar would be a coincidence.
            let is_element = value.is_composite() && event.collection.is_some();
            get_candidates().filter(|_| is_element).find_map(find_origin)
        });
        let (location, origin) = found.or(exact_source.map(|(location, _)| (location, None))).unzip();
        Some(InputValue {
            expression: match point.kind {
                TraceKind::Return(function) => {
                    let body = &self.view.program().model.bodies[function];
                    format!("{}({})", body.name, if body.parameter_count == 0 { "" } else { "…" })
                }
                _ => self.format_expression(point.span),
            },
            value: self.view.format_value(value),
            collection: location
                .filter(|&location| self.view.names.has_name(location))
                .map(|location| self.view.format_stable_location(location)),
            origin: origin.flatten(),
        })
    }

    /// The text of an operand of `print`, in which a string has no quotes.
    fn format_output(&self, event: PointEvent) -> Option<String> {
        let (_, _, ty) = self.get_point(event).value.as_ref()?;
        let value = Value::new(ty, event.value?);
        Some(match ty {
            Type::String if value.word != 0 => self.view.program().model.strings[value.word as usize - 1].clone(),
            _ => self.view.format_value(value),
        })
    }

    fn format_expression(&self, span: Span) -> String {
        let text = self.source.slice(span);
        let is_shown_whole = text.chars().nth(MAX_EXPRESSION_CHARS).is_none() && !text.contains('\n');
        match text.split_once('(') {
            Some((callee, _)) if !is_shown_whole => format!("{}(…)", callee.trim_end()),
            _ => text.into(),
        }
    }
}

/// A trace point that is reported, before it is formatted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InputRole {
    Option,
    Choice,
    Alternative {
        index: u32,
        count: u32,
    },
    Result,
    /// A result that only reads the state.
    Query,
    Element,
    Output,
}

/// At most `max_count` inputs of the traced step, and the number of the others.
pub fn collect_inputs(
    mut formatter: PointFormatter,
    trace: &ExecutionTrace,
    max_count: usize,
) -> (Vec<StepInput>, usize) {
    let mut inputs: Vec<(InputRole, StepInput)> = Vec::new();
    let mut action_start = 0;
    let mut action_span = Span::default();
    let mut pending_choice = None;
    for event in trace.iter_events() {
        let event = match event {
            TraceEvent::Read(location, word) => {
                formatter.record_read(location, word);
                continue;
            }
            TraceEvent::Choice { index, count } => {
                // An operation that makes several choices is reported by the last that has alternatives.
                pending_choice = pending_choice.filter(|_| count == 1).or(Some((index, count)));
                continue;
            }
            TraceEvent::Point(event) => event,
            TraceEvent::Write { .. } | TraceEvent::Block(_) => continue,
        };
        let point = formatter.get_point(event);
        let role = match (&point.kind, pending_choice.take()) {
            (TraceKind::Action, _) => {
                action_start = inputs.len();
                action_span = point.span;
                continue;
            }
            (TraceKind::Option { .. }, _) => {
                // The option implies what its guard's calls returned.
                if point.span.contains(action_span) {
                    inputs.extract_if(action_start.., |(role, _)| *role == InputRole::Query).count();
                }
                InputRole::Option
            }
            (TraceKind::BeginOutput, _) => InputRole::Output,
            (TraceKind::Output, _) => {
                if let Some((_, StepInput::Output { text })) = inputs.last_mut() {
                    text.extend(formatter.format_output(event));
                }
                continue;
            }
            (&TraceKind::Recipient(body), _) => {
                if let (Some((_, StepInput::Output { text })), Some(slot)) = (inputs.pop(), event.value) {
                    let recipient = formatter.view.names.get_instance_name(body, slot.word as usize).to_string();
                    inputs.push((InputRole::Choice, StepInput::Message { text, recipient }));
                }
                continue;
            }
            // The variables and the funs of a translation mean nothing in the original.
            _ if formatter.view.get_presentation().is_some() => continue,
            (TraceKind::Binding, _) => InputRole::Choice,
            (TraceKind::Result { .. }, Some(_)) if event.value.is_some() => InputRole::Choice,
            (TraceKind::Result { .. }, Some((index, count @ 2..))) => InputRole::Alternative { index, count },
            (TraceKind::Result { .. }, _) if event.is_in_selection => continue,
            (TraceKind::Result { is_query: true }, _) if event.collection.is_none() => InputRole::Query,
            (TraceKind::Result { .. } | TraceKind::Return(_), _) => InputRole::Result,
            (TraceKind::Element, _) if event.collection.is_some() => InputRole::Element,
            _ => continue,
        };
        inputs.extend(create_input(&formatter, event, role).map(|input| (role, input)));
    }
    select_inputs(inputs, max_count)
}

fn create_input(formatter: &PointFormatter, event: PointEvent, role: InputRole) -> Option<StepInput> {
    let TracePoint { ref kind, span, .. } = *formatter.get_point(event);
    Some(match role {
        InputRole::Option => {
            let label = if let TraceKind::Option { label } = kind { label.clone() } else { None };
            let file = formatter.source.find_import(span).map(|file| file.path.clone());
            StepInput::Option { file, line: formatter.source.get_line(span), label, span }
        }
        InputRole::Alternative { index, count } => {
            StepInput::Alternative { expression: formatter.format_expression(span), number: index + 1, count }
        }
        InputRole::Output => StepInput::Output { text: String::new() },
        InputRole::Choice => StepInput::Choice(formatter.describe_value(event)?),
        InputRole::Result | InputRole::Query => StepInput::Result(formatter.describe_value(event)?),
        InputRole::Element => StepInput::Element(formatter.describe_value(event)?),
    })
}

/// Removes redundant inputs, and then the least informative ones above `max_count`.
fn select_inputs(mut inputs: Vec<(InputRole, StepInput)>, max_count: usize) -> (Vec<StepInput>, usize) {
    // A quantifier that only guards a choice from the same collection may have found another element than the choice.
    let choices = inputs.iter().filter(|(role, _)| *role == InputRole::Choice);
    let chosen_from = choices.filter_map(|(_, input)| input.get_value()?.collection.clone()).unique().collect_vec();
    let mut seen = FxHashSet::default();
    inputs.retain(|(role, input)| match (role, input.get_value()) {
        (InputRole::Element, Some(InputValue { collection: Some(name), .. })) if chosen_from.contains(name) => false,
        (InputRole::Element | InputRole::Query, Some(InputValue { expression, value, .. })) => {
            seen.insert((expression.clone(), value.clone()))
        }
        _ => true,
    });
    let omitted_count = inputs.len().saturating_sub(max_count);
    let get_rank = |role| match role {
        InputRole::Query => 2,
        InputRole::Element | InputRole::Result | InputRole::Output => 1,
        InputRole::Option | InputRole::Choice | InputRole::Alternative { .. } => 0,
    };
    let ranked = inputs.into_iter().enumerate().sorted_by_key(|&(_, (role, _))| get_rank(role));
    let selected = ranked.take(max_count).sorted_by_key(|&(index, _)| index);
    (selected.map(|(_, (_, input))| input).collect(), omitted_count)
}
