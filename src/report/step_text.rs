//! The text of a step: its source, and a line for each of its inputs and changes.

use itertools::Itertools;

use super::excerpt::{extract_excerpt, extract_option_excerpt};
use super::weak_memory::describe_effect;
use super::wording::{format_count, format_origin, format_values, truncate_printable};
use crate::frontend::source::{Source, Span};
use crate::trail::{Change, Changes, ElementChange, InputValue, MemoryEffect, Step, StepInput, VariableValue};

const MAX_LINE_CHARS: usize = 240;
/// Two long values are shown from this many characters before their first difference.
const CONTEXT_CHARS: usize = 16;
const MAX_REPLACED_CHARS: usize = 96;

/// The source text that stands for a step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StepSource {
    Statement(Span),
    /// The option of `choose` that the step begins with.
    Option(Span),
    /// The step only makes stores visible, while its thread is at this statement.
    Propagation(Span),
}

impl StepSource {
    /// The first option that the step at `span` takes, if that is the step itself or lies inside it.
    pub fn new(span: Span, changes: &Changes) -> Self {
        let option = changes.inputs.iter().find_map(|input| match *input {
            StepInput::Option { span, .. } => Some(span),
            _ => None,
        });
        match option {
            _ if changes.inputs.contains(&StepInput::Memory(MemoryEffect::Propagation)) => Self::Propagation(span),
            Some(option) if (span.start..span.end).contains(&option.start) => Self::Option(option),
            _ => Self::Statement(span),
        }
    }

    pub fn get_span(self) -> Span {
        let (Self::Statement(span) | Self::Option(span) | Self::Propagation(span)) = self;
        span
    }

    pub fn extract_text(self, source: &Source) -> String {
        match self {
            Self::Statement(span) => extract_excerpt(source, span),
            Self::Propagation(_) => "(stores become visible)".into(),
            Self::Option(span) => extract_option_excerpt(source, span),
        }
    }
}

/// The lines that follow the [`StepSource`] of `step`.
pub fn describe_step(source: &Source, step: &Step, changes: &Changes) -> Vec<String> {
    let mut lines = describe_lines(source, changes, &step.thread, Some(StepSource::new(step.span, changes)));
    let torn_line = step.torn_at.map(|span| source.locate_line(span));
    lines.extend(torn_line.map(|line| format!("blocks inside `atomic` at line {line}, so others may run")));
    lines
}

/// The lines for `init`, or for folded steps.
pub fn describe_changes(source: &Source, changes: &Changes) -> Vec<String> {
    describe_lines(source, changes, "", None)
}

fn describe_lines(source: &Source, changes: &Changes, acting_thread: &str, shown: Option<StepSource>) -> Vec<String> {
    let Changes { listed, omitted_count, inputs, omitted_input_count } = changes;
    let mut shown_option = shown;
    let mut lines = Vec::new();
    for input in inputs {
        // The first pass through the option is evident from the step's source.
        let is_shown = matches!(*input, StepInput::Option { span, .. }
            if shown_option.take_if(|shown| *shown == StepSource::Option(span)).is_some());
        if !is_shown || matches!(input, StepInput::Option { label: Some(_), .. }) {
            lines.extend(describe_input(source, input));
        }
    }
    lines.extend(describe_omission(*omitted_input_count, "more input"));
    let values = inputs.iter().filter_map(StepInput::get_value).collect_vec();
    for change in listed {
        match change {
            Change::Set { elements, .. } if !elements.listed.is_empty() => {
                lines.extend(elements.listed.iter().map(|change| describe_element_change(change, &values)));
                lines.extend(describe_omission(elements.omitted_count, "more element"));
            }
            // These repeat an input.
            Change::Choose { .. } if inputs.iter().any(|input| matches!(input, StepInput::Option { .. })) => {}
            Change::Return { function } if values.iter().any(|value| is_call_of(&value.expression, function)) => {}
            Change::Read(read) if values.iter().any(|value| value.collection.as_ref() == Some(&read.place)) => {}
            _ => lines.push(describe_change(change, acting_thread)),
        }
    }
    lines.extend(describe_omission(*omitted_count, "more change"));
    lines.iter().map(|line| truncate_printable(line, MAX_LINE_CHARS)).collect()
}

fn is_call_of(expression: &str, function: &str) -> bool {
    expression.strip_prefix(function).is_some_and(|rest| rest.starts_with('('))
}

pub fn describe_omission(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("… and {}", format_count(count as u64, noun)))
}

fn describe_input(source: &Source, input: &StepInput) -> Option<String> {
    let text = match input {
        StepInput::Memory(effect) => describe_effect(effect)?,
        StepInput::Option { label: Some(label), .. } => format!("option {label}"),
        StepInput::Option { span, .. } => {
            let line = source.locate_line(*span);
            format!("option at line {line}: {}", extract_option_excerpt(source, *span))
        }
        StepInput::Output { text } => format!("prints {}", text.trim_end().replace(['\n', '\t'], " ")),
        StepInput::Message { text, recipient } => format!("{text} is received by {recipient}"),
        StepInput::Alternative { expression, number, count } => {
            format!("{expression} chooses alternative {number} of {count}")
        }
        StepInput::Choice(InputValue { value, collection: Some(collection), .. }) => {
            format!("chooses {value} from {collection}")
        }
        StepInput::Choice(InputValue { expression, value, .. }) => format!("chooses {expression} = {value}"),
        StepInput::Result(InputValue { expression, value, .. }) => format!("{expression} returns {value}"),
        StepInput::Element(InputValue { value, collection: Some(collection), expression, .. })
            if !expression.ends_with(']') =>
        {
            format!("finds {value} in {collection}")
        }
        StepInput::Element(InputValue { expression, value, .. }) => format!("finds {expression} = {value}"),
    };
    Some(text + &format_origin(input.get_value().and_then(|value| value.origin.as_ref())))
}

/// A removal's origin is left out if one of `inputs` already gives it.
fn describe_element_change(change: &ElementChange, inputs: &[&InputValue]) -> String {
    let format_key = |key: &Option<String>| key.as_ref().map(|key| format!("[{key}] = ")).unwrap_or_default();
    match change {
        ElementChange::Add { place, key, value } => format!("{place}: + {}{value}", format_key(key)),
        ElementChange::Remove { place, key, value, origin } => {
            let is_repeated = inputs.iter().any(|input| input.value == *value && input.origin == *origin);
            format!("{place}: - {}{value}{}", format_key(key), format_origin(origin.as_ref().filter(|_| !is_repeated)))
        }
        ElementChange::Set { place, old, new } => describe_replacement(place, old, new),
    }
}

/// Shortens long values so that their first difference is visible.
fn describe_replacement(place: &str, old: &str, new: &str) -> String {
    let common_count = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let is_long = [old, new].iter().any(|text| text.chars().nth(MAX_REPLACED_CHARS).is_some());
    let skipped_count = if is_long { common_count.saturating_sub(CONTEXT_CHARS) } else { 0 };
    let [old, new] = [old, new].map(|text| {
        let shown: String = text.chars().skip(skipped_count).take(MAX_REPLACED_CHARS + 1).collect();
        format!("{}{}", if skipped_count > 0 { "…" } else { "" }, truncate_printable(&shown, MAX_REPLACED_CHARS))
    });
    format!("{place}: {old} → {new}")
}

/// `acting_thread` is the thread that takes the step. Its name is omitted from the text.
fn describe_change(change: &Change, acting_thread: &str) -> String {
    match change {
        Change::Set { place, old: Some(old), new, .. } => describe_replacement(place, old, new),
        Change::Set { place: variable, old: None, new, .. } => format!("{variable} = {new}"),
        Change::New { object, content } => format!("new {object} {content}").trim_end().into(),
        Change::Free { object } => format!("frees {object}"),
        Change::Reuse { object, content } => format!("reuses {object} {content}"),
        Change::Write(VariableValue { place: variable, value, .. }) => {
            format!("writes {variable} = {value} (no change)")
        }
        Change::Read(VariableValue { place: variable, value, .. }) => format!("reads {variable} = {value}"),
        Change::Lock { lock, old: 0, new: 1 } => format!("takes {lock}"),
        Change::Lock { lock, new: 0, .. } => format!("releases {lock}"),
        Change::Lock { lock, new: 1, .. } => format!("holds {lock} once"),
        Change::Lock { lock, new, .. } => format!("holds {lock} {new} times"),
        Change::Wait { lock } => format!("releases {lock}, to wait on it"),
        Change::Notify { lock, thread } => format!("notifies {thread} on {lock}"),
        Change::Start { thread, arguments } if arguments.is_empty() => format!("starts {thread}"),
        Change::Start { thread, arguments } => format!("starts {thread} ({})", format_values(arguments)),
        Change::End { thread } if thread == acting_thread => "ends".into(),
        Change::End { thread } => format!("{thread} ends"),
        Change::Call { function, arguments } => format!("enters {function}({})", format_values(arguments)),
        Change::Return { function } => format!("leaves {function}"),
        Change::Choose { lines } => {
            format!("via line{} {}", if lines.len() == 1 { "" } else { "s" }, lines.iter().format(", "))
        }
    }
}
