//! Text formatting that the report formats share.

use std::fmt::Display;

use indicatif::{HumanBytes, HumanCount};
use itertools::Itertools;

use super::Settings;
use crate::engine::Limit;
use crate::frontend::source::Language;
use crate::ir::violation::Kind;
use crate::search::Stop;
use crate::trail::{Counterexample, LoopBehavior, Origin, SubformulaNote, VariableValue, WaitReason};

const MAX_LISTED_NAMES: usize = 8;
const MAX_VALUE_CHARS: usize = 320;

pub fn format_list(names: &[impl Display]) -> String {
    match names.split_at_checked(MAX_LISTED_NAMES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.iter().format(", "), rest.len()),
        _ => names.iter().join(", "),
    }
}

pub fn format_count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// The machine-readable code and the message for `stop`.
pub fn describe_stop(stop: Stop) -> (&'static str, String) {
    match stop {
        Stop::Depth(limit) => {
            ("max-depth", format!("the depth limit of {} hid some states", format_count(limit, "step")))
        }
        Stop::Time(limit) => {
            ("max-time", format!("the time limit of {} was reached", humantime::format_duration(limit)))
        }
        Stop::Memory(limit) => ("max-memory", format!("the memory limit of {} was reached", HumanBytes(limit))),
        Stop::Disk(failure) => ("disk", format!("states could not be kept on the disk: {failure}")),
        Stop::Interrupted => ("interrupted", "the search was interrupted".into()),
        Stop::Preemptions(limit) => {
            ("max-preemptions", format!("the limit of {} hid some states", format_count(limit.into(), "preemption")))
        }
        Stop::Lossy => ("lossy-store", "the store is lossy, and may have hidden some states".into()),
        Stop::RandomWalks => ("random", "random walks visit only some states".into()),
        Stop::Swarm(size) => ("swarm", format!("a swarm of {size} visits only some states")),
        Stop::OneRun => ("one-run", "only one run was tried".into()),
        Stop::Abandoned => ("strategy", "the strategy left some states unexpanded".into()),
        Stop::Lost(node) => ("lost-node", node.to_string()),
        Stop::LimitExceeded(exceeded) => {
            let code = match exceeded.limit {
                Limit::TransitionLength | Limit::NestedChoices => "endless-transition",
                Limit::Recursion => "recursion",
                Limit::StateSize => "state-size",
                Limit::Threads => "threads",
                Limit::Successors | Limit::Branches => "successors",
                Limit::Formula => "formula-size",
                Limit::Graph => "graph-size",
                Limit::Buffer => "max-buffer",
                Limit::Views => "views",
                Limit::Cancelled => "interrupted",
            };
            (code, exceeded.limit.to_string())
        }
    }
}

pub fn format_settings(Settings { file, values }: &Settings) -> String {
    let entries = values.iter().flat_map(|(key, value)| match value.as_object() {
        Some(constants) => constants.iter().collect(),
        None => vec![(key, value)],
    });
    let entries = entries.map(|(key, value)| format!("{key} = {value}")).join(", ");
    format!("settings, from {file} and the flags: {}", if entries.is_empty() { "none" } else { &entries })
}

pub fn describe_loop_behavior(behavior: LoopBehavior, language: Language) -> &'static str {
    match behavior {
        LoopBehavior::Ignored if language == Language::Promela => {
            "starves: it is continuously enabled, which `--fairness weak` would exclude"
        }
        LoopBehavior::Overtaken { .. } if language == Language::Promela => {
            "starves: it is enabled infinitely often, but not continuously"
        }
        LoopBehavior::Moves => "keeps moving",
        LoopBehavior::Ignored => "starves: it is continuously enabled, but is not `fair`",
        LoopBehavior::Overtaken { is_fair: false } => {
            "starves: it is enabled infinitely often, but is not `strong fair`"
        }
        LoopBehavior::Overtaken { is_fair: true } => {
            "starves: it is enabled infinitely often, but is only `fair`, not `strong fair`"
        }
        LoopBehavior::Dropped => "never moves: `assume` drops its steps",
        LoopBehavior::Spins => "spins: it keeps running, and its call never returns",
        LoopBehavior::Waits => "is blocked inside its call",
        LoopBehavior::Stopped => "is stopped: it is never scheduled again",
        LoopBehavior::Blocked => "is permanently blocked",
    }
}

pub fn format_subformula_note(note: &SubformulaNote) -> String {
    format!("{}, {}", describe_note_scope(note), note.text)
}

/// The states to which `note` applies.
pub fn describe_note_scope(note: &SubformulaNote) -> String {
    match note.after {
        None => "throughout the loop".into(),
        Some(0) => "in the initial state".into(),
        Some(after) => format!("after step {after}"),
    }
}

/// Describes the steps that repeat in a lasso. `None` if `counterexample` has no loop.
pub fn describe_loop(counterexample: &Counterexample) -> Option<String> {
    Some(match (counterexample.loop_start? + 1, counterexample.steps.len()) {
        (first, last) if first > last => "no step is enabled, so the last state repeats for ever".into(),
        (first, last) if first == last => format!("step {last} repeats for ever"),
        (first, last) => format!("steps {first} to {last} repeat for ever"),
    })
}

pub fn describe_formula_violation(counterexample: &Counterexample, kind: Kind) -> String {
    match describe_loop(counterexample) {
        Some(description) if kind == Kind::Ltl => format!("false on this run: {description}"),
        _ => "false in the initial state".into(),
    }
}

pub fn format_values(values: &[VariableValue]) -> String {
    values.iter().map(|VariableValue { place, value, .. }| format!("{place} = {value}")).join(", ")
}

/// A line for each value on which the failure depends.
pub fn describe_failure_values(counterexample: &Counterexample) -> impl Iterator<Item = String> {
    let omitted_count = counterexample.omitted_value_count as u64;
    let omission = (omitted_count > 0).then(|| format!("… and {} read before", format_count(omitted_count, "value")));
    let lines = counterexample.values.iter().map(|VariableValue { place, value, origin, read_in_step }| {
        let read_note = read_in_step.map(|step| format!(" (as read in step {step})")).unwrap_or_default();
        format!("{place} = {}{}{read_note}", truncate_printable(value, MAX_VALUE_CHARS), format_origin(origin.as_ref()))
    });
    lines.chain(omission)
}

/// A suffix for an element. Empty without an `origin`.
pub fn format_origin(origin: Option<&Origin>) -> String {
    origin.map(|Origin { thread, step }| format!(" (added by {thread} in step {step})")).unwrap_or_default()
}

/// Describes what a blocked thread waits for. `reasons` are alternatives.
pub fn describe_wait_reasons(reasons: &[WaitReason]) -> String {
    format!("awaits {}", reasons.iter().map(describe_wait_reason).format(", or "))
}

fn describe_wait_reason(reason: &WaitReason) -> String {
    match reason {
        WaitReason::Lock { lock, holder } => format!("{lock}, held by {holder}"),
        WaitReason::Notification { lock } => format!("a notification on {lock}"),
        WaitReason::Process => "another process".into(),
        WaitReason::Condition { readings } if readings.is_empty() => {
            "a condition that no other thread can change".into()
        }
        WaitReason::Condition { readings } => format!("a condition ({})", format_values(readings)),
    }
}

/// Replaces line breaks and terminal control characters in untrusted text from a model, a trail or a plugin.
pub fn to_printable(text: &str) -> String {
    text.chars().map(to_printable_char).collect()
}

/// Replaces `c` if it could move the cursor, start an escape sequence or reorder a line.
pub fn to_printable_char(c: char) -> char {
    match c {
        '\t' => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f'..='\u{9f}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => {
            char::REPLACEMENT_CHARACTER
        }
        '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// Applies [`to_printable`], and truncates after `max_chars` characters.
pub fn truncate_printable(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => to_printable(&text[..end]) + "…",
        None => to_printable(text),
    }
}

/// Replaces U+FFFE and U+FFFF, which XML forbids and [`to_printable`] keeps.
pub fn sanitize_for_xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
