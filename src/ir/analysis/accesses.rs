//! Classifies the operations that access shared locations, and decides which pairs of them commute.

use rustc_hash::FxHashSet;

use super::dataflow::{DataflowFacts, SmallBitSet};
use super::instances::InstanceCounts;
use super::requirements::PreservationRequirements;
use crate::frontend::sema::model::{BodyId, GlobalId, MonitorAction, MonitorTest};
use crate::ir::*;
use crate::support::arithmetic::Word;

/// Each distinct constant is a distinct access, and all pairs of a location's accesses are compared.
const DISTINGUISHED_CONSTANTS: std::ops::Range<Word> = -1..64;

/// A location that threads may share. A lock is identified by its owner column.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SharedLocation {
    Global(GlobalId),
    Column(ColumnId),
    /// The set of running threads.
    Threads,
}

/// Why no other thread with the same body makes an access to the same word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ownership {
    OnlyThread,
    /// The subscript or the key is the copy's index.
    OwnEntry,
    /// See [`DataflowFacts::owned`].
    OwnObject,
}

/// What excludes concurrent accesses to the same word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Protection {
    pub holds_object_lock: bool,
    pub locks: SmallBitSet,
    /// The body of the only thread that makes the access.
    pub owning_thread: Option<(BodyId, Ownership)>,
    /// The subscript or the key, if it is a constant.
    constant_entry: Option<Word>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    Write,
    /// Acquires a lock in a transition's first step, so the transition is disabled while another thread holds it.
    Acquire,
    /// Performed by the lock's owner.
    Release,
    Commuting,
    /// Adds to a first-in, first-out buffer. If that can block, it is in a transition's first step.
    Send,
    /// Takes from such a buffer in a transition's first step.
    Receive,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StaticAccess {
    pub location: SharedLocation,
    pub kind: AccessKind,
    pub protection: Protection,
}

impl StaticAccess {
    fn is_protected_from(self, other: Self) -> bool {
        let (protection, other_protection) = (self.protection, other.protection);
        protection.holds_object_lock && other_protection.holds_object_lock
            || protection.locks.overlaps(other_protection.locks)
            || protection.owning_thread.is_some() && protection.owning_thread == other_protection.owning_thread
            || protection.constant_entry.zip(other_protection.constant_entry).is_some_and(|(left, right)| left != right)
    }

    /// Whether `other`, performed by another thread while `self` is enabled, may not commute with `self`.
    pub fn conflicts_with(self, other: Self) -> bool {
        use AccessKind::*;
        let commutes = matches!(
            (self.kind, other.kind),
            (Read, Read) | (Release, Acquire | Release) | (Commuting, Commuting) | (Send, Receive) | (Receive, Send)
        );
        !self.is_protected_from(other) && !commutes
    }

    /// Whether the two conflict, or one may enable the other.
    pub fn depends_on(self, other: Self) -> bool {
        use AccessKind::*;
        let is_independent =
            matches!((self.kind, other.kind), (Read, Read) | (Release, Release) | (Commuting, Commuting));
        !self.is_protected_from(other) && !is_independent
    }
}

pub struct AccessClassifier<'a> {
    program: &'a Program,
    instances: &'a InstanceCounts,
    /// False if the order of operations matters even where their effects commute: for races, and for which of them
    /// fails.
    uses_commutativity: bool,
    /// The types of the channels that may lose or reorder messages.
    unreliable_channels: FxHashSet<Sort>,
    /// Treats a `Send` or a `Receive` anywhere in a transition like one in its first step.
    ignores_blocking: bool,
}

impl<'a> AccessClassifier<'a> {
    pub fn new(
        program: &'a Program,
        instances: &'a InstanceCounts,
        reductions: Reductions,
        requirements: PreservationRequirements,
    ) -> Self {
        let get_unreliable_channel = |function: &PureFunction| match *function {
            PureFunction::Operation { extension, operation, result: ArgumentEncoding::Value(ty), .. } => {
                let description = program.model.extensions[extension].provider.description();
                (description.name == "Channel" && description.operations[operation].name != "create")
                    .then_some(Sort::Value(ty))
            }
            _ => None,
        };
        let functions = program.functions.iter().filter(|_| reductions.enforces(SoundnessCondition::Reliability));
        Self {
            program,
            instances,
            uses_commutativity: !program.instrumentation.flags.races && !requirements.all_errors,
            unreliable_channels: functions.filter_map(get_unreliable_channel).collect(),
            ignores_blocking: !reductions.enforces(SoundnessCondition::Blocking),
        }
    }

    /// `entry` is the subscript or the key.
    pub fn compute_protection(
        &self,
        facts: &DataflowFacts,
        object: Option<Operand>,
        entry: Option<Operand>,
    ) -> Protection {
        let get_ownership = |body| {
            if !self.instances.has_multiple_instances(body) {
                Some(Ownership::OnlyThread)
            } else if object.is_some_and(|object| facts.owned.contains(object)) {
                Some(Ownership::OwnObject)
            } else {
                entry.is_some_and(|entry| facts.copy_index.contains(entry)).then_some(Ownership::OwnEntry)
            }
        };
        Protection {
            holds_object_lock: object.is_some_and(|object| facts.locked.contains(object)),
            locks: facts.locks,
            owning_thread: facts.owning_thread.and_then(|body| Some((body, get_ownership(body)?))),
            constant_entry: match entry {
                Some(Operand::Constant(word)) if DISTINGUISHED_CONSTANTS.contains(&word) => Some(word),
                _ => None,
            },
        }
    }

    /// `None` if the content of `column` must be treated as plainly read and written.
    fn classify_operation(
        &self,
        facts: &DataflowFacts,
        column: ColumnId,
        operation: ContentOperation,
    ) -> Option<AccessKind> {
        let is_reliable = !self.unreliable_channels.contains(&self.program.columns[column].sort);
        // After the first step, a full or empty buffer is observable: it ends the transition at this operation.
        let is_first_step = facts.is_first_step || self.ignores_blocking;
        match operation {
            ContentOperation::Commuting => Some(AccessKind::Commuting),
            ContentOperation::Enqueue => Some(AccessKind::Send),
            ContentOperation::Send => (is_reliable && is_first_step).then_some(AccessKind::Send),
            ContentOperation::Receive => (is_reliable && is_first_step).then_some(AccessKind::Receive),
            ContentOperation::Other => None,
        }
    }

    /// Returns `None` if `op` accesses nothing that another thread can reach.
    pub fn classify_access(&self, facts: &DataflowFacts, op: &Op, next_op: Option<&Op>) -> Option<StaticAccess> {
        let program = self.program;
        let (location, kind, object, entry) = match *op {
            Op::Load(_, place) | Op::Store(place, _) => {
                let location = get_shared_location(program, place)?;
                let kind = if let Op::Load(..) = op { AccessKind::Read } else { AccessKind::Write };
                match (place, next_op) {
                    (Place::Global(_), _) => (location, kind, None, None),
                    (Place::Element(_, object, index), _) => (location, kind, Some(object), Some(index)),
                    (Place::Field(column, object), Some(&Op::Content(operation, key))) if self.uses_commutativity => {
                        (location, self.classify_operation(facts, column, operation).unwrap_or(kind), Some(object), key)
                    }
                    (Place::Field(_, object), _) => (location, kind, Some(object), None),
                }
            }
            // A `transient` global has no load or store, but its accesses can still race.
            Op::Probe(ProbeOp::Access(id, ..)) => {
                let SharedAccess { target: AccessTarget::Global(global), is_write, .. } =
                    program.instrumentation.accesses[id]
                else {
                    return None;
                };
                (
                    SharedLocation::Global(global),
                    if is_write { AccessKind::Write } else { AccessKind::Read },
                    None,
                    None,
                )
            }
            Op::IsRunning(..) => (SharedLocation::Threads, AccessKind::Read, None, None),
            // Only the current thread can change the result.
            Op::Monitor(Monitor::Test(MonitorTest::HasLock), ..) => return None,
            Op::Monitor(operation, owner, _) => {
                let kind = match operation {
                    Monitor::Test(_) => AccessKind::Read,
                    Monitor::Action(MonitorAction::Lock | MonitorAction::Unwait) if facts.is_first_step => {
                        AccessKind::Acquire
                    }
                    // After the first step, a held lock is observable: it ends the transition at this operation.
                    Monitor::Action(MonitorAction::Lock | MonitorAction::Unwait) => AccessKind::Write,
                    Monitor::Action(_) => AccessKind::Release,
                };
                (SharedLocation::Column(owner), kind, None, None)
            }
            _ => return None,
        };
        let mut protection = self.compute_protection(facts, object, entry);
        if matches!(op, Op::Monitor(..)) {
            // The lock set does not protect monitor operations: waiting does not imply ownership, and a release ends it.
            protection.locks = SmallBitSet::default();
        }
        (!object.is_some_and(|object| facts.unique.contains(object))).then_some(StaticAccess {
            location,
            kind,
            protection,
        })
    }
}

pub fn get_shared_location(program: &Program, place: Place) -> Option<SharedLocation> {
    match place {
        Place::Global(global) => Some(SharedLocation::Global(global)),
        Place::Field(column, _) | Place::Element(column, ..) => {
            (!matches!(program.columns[column].part, ObjectPart::Owner | ObjectPart::LockCount | ObjectPart::Waiters))
                .then_some(SharedLocation::Column(column))
        }
    }
}
