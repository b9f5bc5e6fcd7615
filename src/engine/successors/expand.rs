//! The expansion loop. It runs compiled code, and passes each parent on which that bails out to the interpreter.

use std::time::Instant;

use super::batch::Metadata;
use super::codec::Packing;
use super::{Annotation, BatchEnd, ExpansionMode, Outputs, SuccessorBatch, SuccessorGenerator, SuccessorWorker};
use crate::engine::edge::EdgeLabel;
use crate::engine::jit::{Executable, Session, SessionOptions};
use crate::engine::selection::PersistentSetSelector;
use crate::engine::word_buffer::WordBuffer;
use crate::engine::{Limit, LimitExceeded};

/// A search's batch ends after the parent that takes it past this many words.
const MAX_BATCH_WORDS: usize = 1 << 18;

#[inline]
fn is_full(buffer: &WordBuffer, outputs: Outputs) -> bool {
    buffer.length > MAX_BATCH_WORDS && outputs.mode == ExpansionMode::Search
}

impl<'a> SuccessorGenerator<'a> {
    pub(super) fn expand_parents(
        &self,
        worker: &mut SuccessorWorker<'a>,
        parents: &[u64],
        batch: &mut SuccessorBatch,
    ) -> Result<(), BatchEnd> {
        let outputs = worker.outputs;
        let compiled = self.codec.packing().and_then(|packing| Some((packing, packing.find_executable(outputs)?)));
        loop {
            if let Some((packing, executable)) = compiled {
                let remaining = &parents[batch.ends.len()..];
                if executable.has_labels() {
                    self.run_compiled::<true>(packing, executable, worker, remaining, batch)?;
                } else {
                    self.run_compiled::<false>(packing, executable, worker, remaining, batch)?;
                }
            }
            let Some(&parent) = parents.get(batch.ends.len()) else { return Ok(()) };
            if outputs.mode == ExpansionMode::Search && worker.interpreter_time >= self.jit_threshold {
                return Err(BatchEnd::Adapt);
            }
            let start_time = Instant::now();
            self.codec.decode_into(parent, &mut worker.parent, &mut worker.scratch);
            self.interpret_parent(worker, batch)?;
            worker.interpreter_time += start_time.elapsed();
            self.check_batch_end(batch, outputs)?;
        }
    }

    #[inline]
    fn check_batch_end(&self, batch: &SuccessorBatch, outputs: Outputs) -> Result<(), BatchEnd> {
        if self.cancellation.is_cancelled() {
            return Err(BatchEnd::Limit(LimitExceeded { limit: Limit::Cancelled, span: Default::default() }));
        }
        if is_full(&batch.keys, outputs) { Err(BatchEnd::Full) } else { Ok(()) }
    }

    /// Expands `parents` up to the first on which the code bails out.
    fn run_compiled<const HAS_LABELS: bool>(
        &self,
        packing: &Packing<'a>,
        executable: Executable<'_, 'a>,
        worker: &mut SuccessorWorker<'a>,
        parents: &[u64],
        batch: &mut SuccessorBatch,
    ) -> Result<(), BatchEnd> {
        let outputs = worker.outputs;
        let SuccessorWorker { workspace, packed_successors, scratch, selector, has_key_overflow, .. } = worker;
        let options = SessionOptions {
            checks_deadlock: self.settings.check_deadlock && outputs.mode == ExpansionMode::Search,
            applies_reductions: outputs.mode != ExpansionMode::Enabledness,
        };
        let session = Session::new(executable, workspace, &self.suppressed, options);
        let mut expander = CompiledExpander::<HAS_LABELS> { session, selector, outputs };
        let Some((tree, shape)) = &packing.tree else {
            return self.expand_uncompressed(&mut expander, parents.chunks_exact(1), batch).map(drop);
        };
        let width = packing.layout.word_count();
        for parents in parents.chunks(tree.batch_size()) {
            tree.decompress(shape, parents, &mut scratch.decompressed);
            let states = scratch.decompressed.states.chunks_exact(width);
            if batch.is_uncompressed {
                if self.expand_uncompressed(&mut expander, states, batch)? {
                    continue;
                }
                return Ok(());
            }
            let first_parent = batch.ends.len();
            let mut successor_count = 0;
            packed_successors.length = 0;
            for state in states {
                if is_full(packed_successors, outputs)
                    || self.cancellation.is_cancelled()
                    || !expander.expand_state(state, batch.ends.len(), packed_successors, &mut batch.metadata)
                {
                    break;
                }
                successor_count = (packed_successors.length as u32 / width as u32) as usize;
                batch.ends.push((batch.keys.length + successor_count) as u32);
            }
            let budget = self.codec.budget();
            let compression_result = tree.compress(
                packed_successors.as_slice(),
                Some(&scratch.decompressed),
                &mut scratch.compressed,
                budget,
            );
            let keys = &mut batch.keys.reserve_spare(successor_count)[..successor_count];
            if compression_result.is_err() || !tree.write_keys(shape, &scratch.compressed, keys) {
                batch.ends.truncate(first_parent);
                *has_key_overflow = true;
                return Err(if compression_result.is_err() { BatchEnd::Memory } else { BatchEnd::Adapt });
            }
            batch.keys.length += successor_count;
            self.check_batch_end(batch, outputs)?;
            if batch.ends.len() < first_parent + parents.len() {
                return if is_full(packed_successors, outputs) { Err(BatchEnd::Full) } else { Ok(()) };
            }
        }
        Ok(())
    }

    /// Writes the packed successors of `states` directly to the keys of `batch`. Returns `false` on a bailout.
    #[inline(always)]
    fn expand_uncompressed<'s, const HAS_LABELS: bool>(
        &self,
        expander: &mut CompiledExpander<HAS_LABELS>,
        states: impl Iterator<Item = &'s [u64]>,
        batch: &mut SuccessorBatch,
    ) -> Result<bool, BatchEnd> {
        for state in states {
            if !expander.expand_state(state, batch.ends.len(), &mut batch.keys, &mut batch.metadata) {
                return Ok(false);
            }
            batch.end_parent();
            self.check_batch_end(batch, expander.outputs)?;
        }
        Ok(true)
    }
}

/// `HAS_LABELS` says whether the session's code writes a label after each successor.
struct CompiledExpander<'s, 'a, const HAS_LABELS: bool> {
    session: Session<'s, 'a>,
    selector: &'s mut PersistentSetSelector,
    outputs: Outputs,
}

impl<const HAS_LABELS: bool> CompiledExpander<'_, '_, HAS_LABELS> {
    /// Appends the packed successors of `state`, whose index in the batch is `parent`. Returns `false` on a bailout.
    #[inline(always)]
    fn expand_state(
        &mut self,
        state: &[u64],
        parent: usize,
        successors: &mut WordBuffer,
        metadata: &mut Metadata,
    ) -> bool {
        let start = successors.length;
        if HAS_LABELS {
            self.session.clear_aborted_transitions();
        }
        if !self.session.expand_state(state, successors, self.selector) {
            return false;
        }
        let parent = parent as u32;
        if self.session.are_all_dropped() {
            metadata.coverage.record_dropped_parent(parent, self.session.is_cut_off());
        }
        if let Some(sites) = self.session.take_site_hits() {
            metadata.coverage.site_hits.extend(sites.map(|site| (parent, site)));
        }
        if HAS_LABELS {
            let first_label = metadata.labels.len();
            extract_labels(successors, start, state.len(), &mut metadata.labels);
            metadata.renamings.append(&mut self.selector.thread_renamings);
            if self.outputs.mode == ExpansionMode::Enabledness {
                successors.length = start;
            }
            self.annotate_parent(state, parent, first_label, metadata);
        }
        true
    }

    #[inline]
    fn annotate_parent(&self, state: &[u64], parent: u32, first_label: usize, metadata: &mut Metadata) {
        for aborted in self.session.aborted_transitions() {
            let label = aborted.label;
            let annotation =
                if aborted.has_failed { Annotation::Failed(label, None) } else { Annotation::Dropped(label) };
            metadata.annotations.push((parent, annotation));
        }
        let call_stacks = self.session.get_call_stacks(state);
        metadata.finish_parent(self.session.program(), self.outputs, parent, first_label, call_stacks);
        if self.outputs.atoms {
            metadata.annotate_atoms(parent, self.session.atoms());
        }
    }
}

/// From offset `start`, `successors` has a label after every `width` words. Moves the labels to `labels`.
#[inline]
fn extract_labels(successors: &mut WordBuffer, start: usize, width: usize, labels: &mut Vec<EdgeLabel>) {
    let words = &mut successors.as_mut_slice()[start..];
    let mut source = 0;
    let mut destination = 0;
    while source < words.len() {
        labels.push(EdgeLabel(words[source + width]));
        // For a few words, a call of `memmove` costs more than the copy.
        match width {
            1 => words[destination] = words[source],
            2 => words.copy_within(source..source + 2, destination),
            3 => words.copy_within(source..source + 3, destination),
            _ => words.copy_within(source..source + width, destination),
        }
        source += width + 1;
        destination += width;
    }
    successors.length = start + destination;
}
