//! Thresholds that affect speed and memory use, but never a result.

use std::time::Duration;

/// Every check uses [`Self::DEFAULT`]. Tests also use `STRESS`.
#[derive(Debug)]
pub struct Tuning {
    /// How long the interpreter expands unpacked states before a layout is chosen and code is compiled.
    pub warmup_duration: Duration,
    /// Whether a new layout is sized by sampling states ahead of the search, to make later repacking rarer.
    pub samples_ahead: bool,
    /// Whether restored states are repacked even if their layout is current.
    pub always_repacks_on_restore: bool,
    /// Unused bits in a tree-compressed key. A few more bits in each key cost less than one late rewrite.
    pub spare_key_bits: u32,
    /// A cluster's new layout has capacity for this multiple of the number of interned values.
    pub value_capacity_factor: u64,
    /// Whether work of any size is divided among the workers, instead of only work that is large enough to
    /// amortize the synchronization.
    pub always_parallel: bool,
    /// Caps the number of product states in one parallel task.
    pub max_task_size: usize,
    /// A search stops recording the state graph above this edge count, as it does when memory is scarce.
    pub max_recorded_edges: usize,
    /// The buffer size of each spill file.
    pub spill_buffer_bytes: usize,
    /// Caps the number of states that are read back from the spilled frontier at once.
    pub max_refill_states: usize,
    /// If set, `--spill` uses the disk from the start, with this many bytes of memory for its cache and candidates.
    pub forced_spill_bytes: Option<u64>,
}

impl Tuning {
    pub const DEFAULT: &Self = &Self {
        warmup_duration: Duration::from_millis(3),
        samples_ahead: true,
        always_repacks_on_restore: false,
        spare_key_bits: 13,
        value_capacity_factor: 16,
        always_parallel: false,
        max_task_size: usize::MAX,
        max_recorded_edges: usize::MAX,
        spill_buffer_bytes: 1 << 16,
        max_refill_states: usize::MAX,
        forced_spill_bytes: None,
    };

    /// Makes a small model take the code paths of large ones: packing, repacking, parallel rounds and spilling.
    #[cfg(test)]
    pub const STRESS: &Self = &Self {
        warmup_duration: Duration::ZERO,
        samples_ahead: false,
        always_repacks_on_restore: true,
        spare_key_bits: 1,
        value_capacity_factor: 1,
        always_parallel: true,
        max_task_size: 2,
        max_recorded_edges: 300,
        spill_buffer_bytes: 200,
        max_refill_states: 7,
        forced_spill_bytes: Some(2_000),
    };
}
