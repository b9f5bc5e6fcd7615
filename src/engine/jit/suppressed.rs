//! Violations that the search has already recorded. Compiled code skips them, so that a search that continues after a
//! violation does not interpret every state that has it.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData};
use rustc_hash::FxHashSet;

use super::translator::{Path, Translator};
use crate::frontend::source::Span;
use crate::ir::Program;
use crate::ir::violation::{Kind, Violation};

/// A flag for each fault, invariant and access. Compiled code reads them through the session that borrows this value.
pub struct SuppressedViolations<'p> {
    pub(super) program: &'p Program,
    pub(super) faults: Box<[bool]>,
    pub(super) invariants: Box<[bool]>,
    /// By access: whether races in which it is the write are suppressed.
    pub(super) races: Box<[bool]>,
    inserted: FxHashSet<(Kind, Span)>,
}

impl<'p> SuppressedViolations<'p> {
    pub fn new(program: &'p Program) -> Self {
        let create_flags = |count| vec![false; count].into();
        Self {
            program,
            faults: create_flags(program.faults.len()),
            invariants: create_flags(program.model.properties.len()),
            races: create_flags(program.instrumentation.accesses.len()),
            inserted: FxHashSet::default(),
        }
    }

    pub fn insert(&mut self, violation: &Violation) {
        let identity = (violation.kind, violation.anchor);
        if let Some(property) = violation.property {
            self.invariants[usize::from(property)] |= violation.kind == Kind::Invariant;
        } else if self.inserted.insert(identity) {
            for (flag, fault) in self.faults.iter_mut().zip(&self.program.faults) {
                // Such a fault also stands for the faults and the limits of a specification.
                *flag |= (fault.kind, fault.anchor) == identity && fault.kind != Kind::Linearizability;
            }
            for (flag, access) in self.races.iter_mut().zip(&self.program.instrumentation.accesses) {
                *flag |= (Kind::Race, access.anchor) == identity;
            }
        }
    }
}

impl Translator<'_, '_> {
    /// False inside a fun, where the violation's anchor depends on the caller.
    pub fn can_skip_fault(&self, path: &Path) -> bool {
        let is_in_step = path.key.frames.last().is_some_and(|frame| !self.program.bodies[frame.body].is_pure);
        self.options.skips_suppressed && is_in_step && path.key.check.is_none()
    }

    /// Tests the flag at `index` in the array that the context's field at `offset` points to.
    pub fn emit_bailout_unless_suppressed(&mut self, offset: usize, index: usize) {
        let flag = if self.options.skips_suppressed {
            let flags = self.load_context_field(offset);
            self.builder.ins().uload8(I64, MemFlagsData::trusted(), flags, index as i32)
        } else {
            self.emit_constant(0)
        };
        let is_new = self.builder.ins().icmp_imm_s(IntCC::Equal, flag, 0);
        self.emit_bailout_if(is_new);
    }
}
