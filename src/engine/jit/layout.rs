//! Ties compiled code to the layout that it was specialized for.

use std::ops::Deref;
use std::sync::OnceLock;

use super::JitError;
use super::code::{CodeOptions, CompiledCode};
use super::cost::CostEstimator;
use crate::state::layout::Layout;
use crate::state::unpacked::State;
use crate::state::value_profile::ValueProfile;
use crate::state::values::ValueInterner;
use crate::support::cancellation::CancellationToken;
use crate::support::thread_pool::ThreadPool;

/// A layout that owns the code compiled for it. Its slots are immutable, so the code cannot run on another layout.
pub struct JitLayout<'p> {
    values: &'p ValueInterner<'p>,
    layout: Layout,
    code: Option<CompiledCode<'p>>,
    /// The result of [`Self::estimate_cost`] for the current call stacks.
    cost: OnceLock<usize>,
}

/// Compiled code with its layout. Only [`JitLayout`] pairs them.
#[derive(Clone, Copy)]
pub struct Executable<'e, 'p> {
    code: &'e CompiledCode<'p>,
    layout: &'e Layout,
}

impl<'e, 'p> Executable<'e, 'p> {
    #[inline]
    pub fn has_labels(self) -> bool {
        self.code.options.has_labels
    }

    pub(super) fn into_parts(self) -> (&'e CompiledCode<'p>, &'e Layout) {
        (self.code, self.layout)
    }
}

impl Deref for JitLayout<'_> {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        &self.layout
    }
}

impl<'p> JitLayout<'p> {
    pub fn new(values: &'p ValueInterner<'p>, layout: Layout) -> Self {
        Self { values, layout, code: None, cost: OnceLock::new() }
    }

    /// The code stays valid, and bails out on the new call stacks until it is recompiled.
    pub fn add_call_stacks(&mut self, state: &State) {
        self.layout.add_call_stacks(self.values.program, state);
        self.cost.take();
    }

    /// Replaces the value profile with another node's, which has the same slots and may have more call stacks.
    pub fn set_value_profile(&mut self, value_profile: ValueProfile) {
        self.layout.profile = value_profile;
        self.cost.take();
    }

    /// The approximate number of operations to compile.
    pub fn estimate_cost(&self) -> usize {
        *self.cost.get_or_init(|| CostEstimator::new(self.values.program).estimate_total(&self.layout))
    }

    #[inline]
    pub fn code(&self) -> Option<Executable<'_, 'p>> {
        self.code.as_ref().map(|code| Executable { code, layout: &self.layout })
    }

    /// Replaces the code. After an error there is none.
    pub fn compile_code(
        &mut self,
        options: CodeOptions,
        pool: &ThreadPool,
        cancellation: &CancellationToken,
    ) -> Result<(), JitError> {
        self.code = None;
        let code = CompiledCode::new(self.values, &self.layout, options, pool, cancellation)?;
        self.code = Some(code);
        Ok(())
    }
}
