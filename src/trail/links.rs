//! Causal links between threads along a trail: messages, reads of stores, lock transfers, notifications and thread starts.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Change, Changes, ElementChange, MemoryEffect, Origin, StepInput};

/// A link from a step to a later step of another thread. Step numbers start at 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CausalLink {
    pub from: usize,
    pub to: usize,
    pub kind: LinkKind,
    /// The message, the store or the lock.
    pub label: String,
    /// For a rendezvous, which is a link from a step to itself: the thread that receives the message.
    pub recipient: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    Message,
    Lock,
    Notify,
    Start,
    /// From a store to a read of it, under weak memory.
    ReadsFrom,
}

/// A step's number, and its thread.
type StepEvent = (usize, Arc<str>);

#[derive(Default)]
pub struct LinkBuilder {
    pub links: Vec<CausalLink>,
    /// `None` before the first step.
    current_step: Option<StepEvent>,
    /// The last release of each lock, by lock name.
    releases: FxHashMap<String, StepEvent>,
    /// By thread name: the source step, kind and label of each link that ends at the thread's next step.
    pending_links: FxHashMap<String, Vec<(usize, LinkKind, String)>>,
}

impl LinkBuilder {
    pub fn record_step(&mut self, step_number: usize, thread: &Arc<str>, changes: &Changes) {
        let current_step = (step_number, thread.clone());
        self.current_step = Some(current_step.clone());
        for (from, kind, label) in self.pending_links.remove(&**thread).unwrap_or_default() {
            self.links.push(CausalLink { from, to: step_number, kind, label, recipient: None });
        }
        for input in &changes.inputs {
            if let StepInput::Memory(
                MemoryEffect::Read { place, value, source }
                | MemoryEffect::StaleRead { place, value, source: Some(source), .. },
            ) = input
            {
                self.add_link(
                    Some((source.step, source.thread.clone())),
                    LinkKind::ReadsFrom,
                    format!("{place} = {value}"),
                );
            }
            if let StepInput::Message { text, recipient } = input {
                let (label, recipient) = (text.clone(), Some(recipient.clone()));
                self.links.push(CausalLink {
                    from: step_number,
                    to: step_number,
                    kind: LinkKind::Message,
                    label,
                    recipient,
                });
            }
        }
        for (origin, message) in iter_received_messages(changes).unique_by(|&(origin, message)| (origin.step, message))
        {
            self.add_link(Some((origin.step, origin.thread.clone())), LinkKind::Message, message.clone());
        }
        for change in &changes.listed {
            match change {
                Change::Lock { lock, new: 0, .. } | Change::Wait { lock } => {
                    self.releases.insert(lock.clone(), current_step.clone());
                }
                Change::Lock { lock, old: 0, .. } => {
                    let release = self.releases.remove(lock);
                    self.add_link(release, LinkKind::Lock, lock.clone());
                }
                Change::Notify { lock, thread } => {
                    self.pending_links.entry(thread.clone()).or_default().push((
                        step_number,
                        LinkKind::Notify,
                        lock.clone(),
                    ));
                }
                Change::Start { thread, .. } => {
                    self.pending_links.insert(thread.clone(), vec![(step_number, LinkKind::Start, String::new())]);
                }
                _ => {}
            }
        }
    }

    fn add_link(&mut self, source_step: Option<StepEvent>, kind: LinkKind, label: String) {
        if let (Some((from, sender)), Some((to, receiver))) = (source_step, &self.current_step)
            && sender != *receiver
        {
            self.links.push(CausalLink { from, to: *to, kind, label, recipient: None });
        }
    }
}

/// The elements that a step chose, read or removed, with the steps that added them.
fn iter_received_messages(changes: &Changes) -> impl Iterator<Item = (&Origin, &String)> {
    let inputs = changes.inputs.iter().filter_map(|input| input.get_value());
    let element_changes = changes.listed.iter().flat_map(|change| match change {
        Change::Set { elements, .. } => &elements.listed[..],
        _ => &[],
    });
    let removals = element_changes.filter_map(|change| match change {
        ElementChange::Remove { value, origin, .. } => Some((origin.as_ref()?, value)),
        _ => None,
    });
    inputs.filter_map(|input| Some((input.origin.as_ref()?, &input.value))).chain(removals)
}
