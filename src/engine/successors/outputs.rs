//! What a worker's batches contain.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExpansionMode {
    /// Produces successors, violations and coverage. Only this mode ends a batch early to adapt, or because it is full.
    #[default]
    Search,
    /// Runs every thread, ignoring reductions, and discards the successors. Only blocked threads can be requested.
    Enabledness,
}

/// The default requests only what every search needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    pub mode: ExpansionMode,
    /// Requests the label of each successor, and an annotation for each dropped or failed transition.
    pub labels: bool,
    /// Requests the fair alternatives in each label. Equal successors then stay distinct if they take different ones,
    /// so all workers of one system must agree on it.
    pub fair_alternatives: bool,
    /// Requests an annotation for each atom of a temporal formula that holds. It requires `labels`.
    pub atoms: bool,
    /// Requests an annotation for each running thread that has no enabled step.
    pub blocked_threads: bool,
    /// Requests the labels and annotations for lock-freedom and termination. It requires `labels`.
    pub progress: bool,
}

impl Outputs {
    pub const BLOCKED_THREADS: Self = Self {
        mode: ExpansionMode::Enabledness,
        labels: false,
        fair_alternatives: false,
        atoms: false,
        blocked_threads: true,
        progress: false,
    };

    /// Blocked threads are computed from labels.
    pub(super) fn needs_labels(self) -> bool {
        self.labels || self.blocked_threads
    }
}
