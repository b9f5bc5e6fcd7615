//! Expands one state with the interpreter.

use std::ops::ControlFlow;

use super::{Annotation, BatchEnd, ExpansionMode, SuccessorBatch, SuccessorGenerator, SuccessorWorker};
use crate::engine::edge::EdgeLabel;
use crate::engine::interpreter::{DropTracker, Interpreter, Transition, TransitionOutcome, TransitionSink};
use crate::engine::selection::PersistentSetSelector;
use crate::engine::{Limit, LimitExceeded, MAX_SUCCESSORS};
use crate::state::unpacked::State;

/// The limits on the overflow states that one expansion collects.
const MAX_OVERFLOW_STATES: usize = 256;
const MAX_OVERFLOW_WORDS: usize = 1 << 20;

impl<'a> SuccessorGenerator<'a> {
    pub(super) fn interpret_root(
        &self,
        worker: &mut SuccessorWorker<'a>,
        imported: Option<&[State]>,
        batch: &mut SuccessorBatch,
    ) -> Result<(), BatchEnd> {
        self.collect_transitions(worker, batch, false, |selector, interpreter, _, sink| match imported {
            Some(states) => {
                selector.emit_states(self.values(), states, sink);
                Ok(())
            }
            None => selector.expand_initial_states(interpreter, self.root_state, sink),
        })?;
        batch.end_parent();
        Ok(())
    }

    /// Appends the expansion of `worker.parent` to `batch`.
    pub(super) fn interpret_parent(
        &self,
        worker: &mut SuccessorWorker<'a>,
        batch: &mut SuccessorBatch,
    ) -> Result<(), BatchEnd> {
        let program = self.values().program;
        let outputs = worker.outputs;
        let parent = batch.ends.len() as u32;
        if outputs.mode == ExpansionMode::Enabledness {
            for thread in worker.interpreter.find_blocked_threads(&worker.parent) {
                let body = worker.parent.threads[thread].body(program).expect("a blocked thread is running");
                batch.metadata.annotate_blocked(program, parent, thread, body);
            }
            batch.end_parent();
            return Ok(());
        }
        self.evaluate_properties(worker, batch)?;
        let first_label = batch.metadata.labels.len();
        let mut deadlock = None;
        let mut drop_tracker = DropTracker::default();
        self.collect_transitions(worker, batch, outputs.needs_labels(), |selector, interpreter, state, sink| {
            deadlock = selector.expand(interpreter, state, &mut |transition: Transition| {
                drop_tracker.record(&transition);
                sink(transition)
            })?;
            Ok(())
        })?;
        if outputs.needs_labels() {
            let call_stacks = worker.parent.threads.iter().map(|thread| thread.points());
            batch.metadata.finish_parent(program, outputs, parent, first_label, call_stacks);
        }
        if drop_tracker.are_all_dropped() {
            let is_cut_off =
                worker.interpreter.find_false_constraint(&worker.parent).map_err(BatchEnd::Limit)?.is_some();
            batch.metadata.coverage.record_dropped_parent(parent, is_cut_off);
        }
        if outputs.atoms {
            batch.metadata.annotate_atoms(parent, &worker.interpreter.atoms);
        }
        for race in worker.interpreter.find_logged_races() {
            batch.add_violation(&race.violation(program));
        }
        if let Some(deadlock) = deadlock.filter(|_| self.settings.check_deadlock) {
            batch.add_violation(&deadlock);
        }
        batch.end_parent();
        Ok(())
    }

    fn evaluate_properties(
        &self,
        worker: &mut SuccessorWorker<'a>,
        batch: &mut SuccessorBatch,
    ) -> Result<(), BatchEnd> {
        drop(worker.interpreter.site_hits.take());
        for id in self.values().program.model.properties.keys() {
            match worker.interpreter.evaluate_property(&worker.parent, id).map_err(BatchEnd::Limit)? {
                Ok(holds) => worker.observations.witnessed[usize::from(id)] |= holds,
                Err(violation) => _ = batch.add_violation(&violation),
            }
        }
        self.record_site_hits(worker, batch);
        Ok(())
    }

    /// Adds the transitions that `generate` passes to its sink to `batch`.
    fn collect_transitions(
        &self,
        worker: &mut SuccessorWorker<'a>,
        batch: &mut SuccessorBatch,
        records_labels: bool,
        generate: impl FnOnce(
            &mut PersistentSetSelector,
            &mut Interpreter<'a>,
            &State,
            &mut TransitionSink,
        ) -> Result<(), LimitExceeded>,
    ) -> Result<(), BatchEnd> {
        let program = self.values().program;
        let parent = batch.ends.len() as u32;
        let start = batch.keys.length;
        let width = if batch.is_uncompressed { self.codec.state_width() } else { 1 };
        let max_words = (MAX_SUCCESSORS * width).min(i32::MAX as usize);
        let mut result = Ok(());
        let mut overflow_word_count = 0;
        let mut sink = |transition: Transition| {
            let label = records_labels.then(|| EdgeLabel::from_transition(program, &worker.parent, &transition));
            let successor = match transition.outcome {
                TransitionOutcome::Successor { state, .. } => state,
                TransitionOutcome::Violation { violation, .. } => {
                    let index = Some(batch.add_violation(violation));
                    batch.metadata.annotations.extend(label.map(|label| (parent, Annotation::Failed(label, index))));
                    return ControlFlow::Continue(());
                }
                TransitionOutcome::Dropped { .. } => {
                    batch.metadata.annotations.extend(label.map(|label| (parent, Annotation::Dropped(label))));
                    return ControlFlow::Continue(());
                }
            };
            let buffer = &mut worker.packed_successors;
            match self.codec.append_encoded(successor, width > 1, &mut batch.keys, buffer, &mut worker.scratch) {
                Some(Ok(())) => {}
                Some(Err(end_reason)) => {
                    worker.has_key_overflow = true;
                    result = Err(end_reason);
                    return ControlFlow::Break(());
                }
                // Continuing finds the parent's other overflow states, so that one new layout fits them all.
                None => {
                    result = Err(BatchEnd::Adapt);
                    worker.overflow_states.push(successor.clone());
                    overflow_word_count += successor.size_in_words();
                    if worker.overflow_states.len() >= MAX_OVERFLOW_STATES || overflow_word_count >= MAX_OVERFLOW_WORDS
                    {
                        return ControlFlow::Break(());
                    }
                    return ControlFlow::Continue(());
                }
            }
            if batch.keys.length - start > max_words {
                result = Err(BatchEnd::Limit(LimitExceeded { limit: Limit::Successors, span: transition.label.span }));
                return ControlFlow::Break(());
            }
            batch.metadata.labels.extend(label);
            if records_labels && program.reduction_info.tracks_threads() {
                batch.metadata.renamings.push(transition.renaming.cloned().unwrap_or_default());
            }
            ControlFlow::Continue(())
        };
        let generation_result = generate(&mut worker.selector, &mut worker.interpreter, &worker.parent, &mut sink);
        for point in worker.interpreter.torn_points.drain() {
            worker.observations.torn_points[usize::from(point)] = true;
        }
        self.record_site_hits(worker, batch);
        generation_result.map_err(BatchEnd::Limit)?;
        result
    }

    /// Moves the interpreter's site hits to `batch` if they are counted, and otherwise to `worker.observations`.
    fn record_site_hits(&self, worker: &mut SuccessorWorker<'a>, batch: &mut SuccessorBatch) {
        let sites = worker.interpreter.site_hits.take();
        if self.values().program.instrumentation.flags.hit_counts {
            let parent = batch.ends.len() as u32;
            batch.metadata.coverage.site_hits.extend(sites.map(|site| (parent, site)));
        } else {
            sites.for_each(|site| worker.observations.hit_counts[usize::from(site)] = 1);
        }
    }
}
