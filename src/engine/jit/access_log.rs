//! Translates probes. Accesses are appended to a log, which is truncated to its committed end after each step.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};

use super::runtime::{self, VmContext};
use super::translator::{AbstractValue, CodeOwner, Path, Translator};
use crate::engine::races::MemoryAccess;
use crate::ir::{AccessId, Operand, ProbeOp, Progress, SiteId};
use crate::support::arithmetic::Word;

impl Translator<'_, '_> {
    pub fn translate_probe(&mut self, path: &mut Path, probe: ProbeOp) {
        match probe {
            ProbeOp::SiteHit(site) => self.record_site_hit(site),
            ProbeOp::Access(id, object, index) if self.logs_accesses(path) => {
                self.log_access(path, id, [object, index])
            }
            ProbeOp::CommitAccesses
                if self.logs_accesses(path)
                    && path.key.progress == Progress::Visible
                    && !self.is_called_atomically(path) =>
            {
                self.commit_accesses();
                path.key.has_committed_accesses = true;
            }
            ProbeOp::Access(..) | ProbeOp::CommitAccesses => {}
        }
    }

    fn record_site_hit(&mut self, site: SiteId) {
        if self.program.instrumentation.flags.hit_counts {
            let site = self.emit_constant(site.0.into());
            let tid = self.materialize(self.get_tid());
            self.call_helper(runtime::record_site_hit as *const (), &[site, tid]);
        } else {
            let site_hits = self.load_context_field(offset_of!(VmContext, site_hits));
            let one = self.emit_constant(1);
            self.builder.ins().store(MemFlagsData::trusted(), one, site_hits, 8 * site.0 as i32);
        }
    }

    pub fn detects_races(&self) -> bool {
        self.program.instrumentation.flags.races
    }

    fn logs_accesses(&self, path: &Path) -> bool {
        path.key.check.is_none() && !path.key.has_committed_accesses && !matches!(self.owner, CodeOwner::Property(_))
    }

    fn is_called_atomically(&self, path: &Path) -> bool {
        path.key.frames.iter().rev().skip(1).any(|frame| self.program.points[frame.point].is_atomic)
    }

    fn log_access(&mut self, path: &Path, id: AccessId, address: [Operand; 2]) {
        let cursor = self.load_context_field(offset_of!(VmContext, log_cursor));
        let log_end_address = self.load_context_field(offset_of!(VmContext, log_end));
        let is_full = self.builder.ins().icmp(IntCC::Equal, cursor, log_end_address);
        self.emit_bailout_if(is_full);
        let is_atomic = match self.owner {
            CodeOwner::Fun { .. } => self.load_context_field(offset_of!(VmContext, is_atomic_call)),
            _ => self.emit_constant(
                (self.program.instrumentation.accesses[id].is_atomic || self.is_called_atomically(path)).into(),
            ),
        };
        let [object, index] = address.map(|operand| self.materialize(path.get(operand)));
        let access = self.emit_constant(id.0.into());
        let tid = self.materialize(self.get_tid());
        let flags = MemFlagsData::trusted();
        self.builder.ins().istore32(flags, object, cursor, offset_of!(MemoryAccess, object) as i32);
        self.builder.ins().istore32(flags, index, cursor, offset_of!(MemoryAccess, index) as i32);
        self.builder.ins().istore32(flags, access, cursor, offset_of!(MemoryAccess, access) as i32);
        self.builder.ins().istore16(flags, tid, cursor, offset_of!(MemoryAccess, tid) as i32);
        self.builder.ins().istore16(flags, is_atomic, cursor, offset_of!(MemoryAccess, is_atomic) as i32);
        let next_cursor = self.builder.ins().iadd_imm_s(cursor, size_of::<MemoryAccess>() as Word);
        self.store_context_field(offset_of!(VmContext, log_cursor), next_cursor);
    }

    /// Keeps the accesses logged so far for race detection.
    pub fn commit_accesses(&mut self) {
        self.copy_log_pointer(offset_of!(VmContext, log_cursor), offset_of!(VmContext, log_committed));
    }

    pub fn discard_uncommitted_accesses(&mut self) {
        self.copy_log_pointer(offset_of!(VmContext, log_committed), offset_of!(VmContext, log_cursor));
    }

    /// Discards the uncommitted accesses that were logged after the cursor was `saved_cursor`.
    pub fn discard_accesses_after(&mut self, saved_cursor: clif::Value) {
        let committed_end = self.load_context_field(offset_of!(VmContext, log_committed));
        let cursor = self.builder.ins().umax(saved_cursor, committed_end);
        self.store_context_field(offset_of!(VmContext, log_cursor), cursor);
    }

    fn copy_log_pointer(&mut self, source_offset: usize, destination_offset: usize) {
        if self.detects_races() {
            let end = self.load_context_field(source_offset);
            self.store_context_field(destination_offset, end);
        }
    }

    /// Calls a fun that is not inlined. Its code always logs accesses, so this passes it `is_atomic` through the
    /// context, and discards its log entries if `path` does not log accesses.
    pub fn call_with_logging(
        &mut self,
        path: &Path,
        is_atomic: bool,
        call: impl FnOnce(&mut Self) -> AbstractValue,
    ) -> AbstractValue {
        if !self.detects_races() || matches!(self.owner, CodeOwner::Fun { .. }) {
            return call(self);
        }
        let is_atomic = self.emit_constant((is_atomic || self.is_called_atomically(path)).into());
        self.store_context_field(offset_of!(VmContext, is_atomic_call), is_atomic);
        let saved_cursor = self.load_context_field(offset_of!(VmContext, log_cursor));
        let result = call(self);
        if !self.logs_accesses(path) {
            self.store_context_field(offset_of!(VmContext, log_cursor), saved_cursor);
        }
        result
    }
}
