//! What the reports say about a weak memory model.

use itertools::Itertools;
use serde::Serialize;

use super::Finding;
use super::excerpt::extract_excerpt;
use super::json::get_import_path;
use super::text::summarize_finding;
use super::wording::{describe_stop, format_list};
use crate::frontend::sema::model::{MemoryModel, MemoryOrder};
use crate::frontend::source::{Source, Span};
use crate::search::Stop;
use crate::trail::{MemoryEffect, Origin};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemorySummary {
    pub model: MemoryModel,
    pub max_buffer: u16,
    /// The `atomic` statements, `<…>` and low-level steps that act as full fences.
    pub implicit_fences: Vec<Span>,
}

/// The result of a check in which only the operation at `span` is weaker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Weakening {
    pub span: Span,
    /// Whether the orders are those of a compare-and-swap that fails.
    pub is_failure_order: bool,
    pub order: MemoryOrder,
    /// `None` if a fence is removed.
    pub weaker_order: Option<MemoryOrder>,
    pub result: WeakeningResult,
}

#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum WeakeningResult {
    Needed(Box<Finding>),
    Removable,
    Undecided(Stop),
}

impl Weakening {
    /// As in "line 7: `fence(seq_cst)` as `acq_rel`".
    pub(super) fn describe_change(&self, source: &Source) -> String {
        let change = match (self.weaker_order, self.is_failure_order) {
            (None, _) => "removed".into(),
            (Some(order), false) => format!("as `{order}`"),
            (Some(order), true) => format!("failing as `{order}`"),
        };
        format!("line {}: `{}` {change}", source.locate_line(self.span), extract_excerpt(source, self.span))
    }

    pub(super) fn describe_result(&self, source: &Source) -> String {
        match &self.result {
            WeakeningResult::Needed(finding) => format!("needed: {}", summarize_finding(source, finding)),
            WeakeningResult::Removable => "could go: still verified".into(),
            WeakeningResult::Undecided(stop) => format!("not decided: {}", describe_stop(*stop).1),
        }
    }
}

#[derive(Serialize)]
pub(super) struct MemoryObject<'a> {
    model: String,
    max_buffer: u16,
    implicit_fences: Vec<LineObject<'a>>,
}

#[derive(Serialize)]
pub(super) struct LineObject<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: u32,
}

impl<'a> LineObject<'a> {
    pub fn new(source: &'a Source, span: Span) -> Self {
        Self { file: get_import_path(source, span), line: source.get_line(span) }
    }
}

impl MemorySummary {
    pub(super) fn to_object<'a>(&self, source: &'a Source) -> MemoryObject<'a> {
        let implicit_fences = self.implicit_fences.iter().map(|&span| LineObject::new(source, span)).collect();
        MemoryObject { model: self.model.to_string(), max_buffer: self.max_buffer, implicit_fences }
    }

    pub(super) fn describe(&self, source: &Source) -> String {
        let lines = self.implicit_fences.iter().map(|&span| source.locate_line(span).to_string()).dedup().collect_vec();
        let fences = match lines.len() {
            0 => String::new(),
            1 => format!("; the indivisible code at line {} is a full fence", lines[0]),
            _ => format!("; the indivisible code at lines {} is a full fence", format_list(&lines)),
        };
        format!("memory: {}{fences}", self.model)
    }
}

fn describe_store(origin: &Origin) -> String {
    format!("by {} in step {}", origin.thread, origin.step)
}

/// The line of a trail for `effect`, if it has one.
pub(super) fn describe_effect(effect: &MemoryEffect) -> Option<String> {
    Some(match effect {
        MemoryEffect::Read { .. } | MemoryEffect::Propagation => return None,
        MemoryEffect::StaleRead { place, value, missed: Some(missed), missed_value: Some(missed_value), .. } => {
            format!("stale read: {place} = {value}, missing {missed_value} stored {}", describe_store(missed))
        }
        MemoryEffect::StaleRead { place, value, .. } => format!("stale read: {place} = {value}"),
        MemoryEffect::EarlyStore { place, value, before } => {
            let other =
                before.as_ref().map_or("an earlier store".into(), |it| format!("the store {}", describe_store(it)));
            format!("stores {place} = {value}, which {other} overwrites")
        }
        MemoryEffect::DelayedStore { place, value, flushed_in_step } => {
            let end = flushed_in_step.map(|step| format!(" until step {step}")).unwrap_or_default();
            format!("delayed store: {place} = {value} waits in the store buffer{end}")
        }
        MemoryEffect::Flush { place, value, .. } => format!("flushes {place} = {value}"),
    })
}
