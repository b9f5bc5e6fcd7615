//! The records of version 1 that say how far a search had come.

use super::*;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Progress {
    Local(LocalProgress),
    Node(NodeProgress),
}

#[derive(Deserialize)]
pub struct LocalProgress {
    position: Position,
    states: u64,
    transitions: u64,
    depth: u64,
    #[serde(rename = "witnesses")]
    violations: Vec<ViolationRecord>,
    #[serde(rename = "marks")]
    observations: Observations,
}

#[derive(Deserialize)]
struct Position {
    #[serde(rename = "next")]
    next_state: u64,
    level: u64,
    level_end: u64,
}

#[derive(Deserialize)]
pub struct NodeProgress {
    #[serde(rename = "course")]
    cursor: ClusterCursor,
    states: u64,
    #[serde(rename = "findings")]
    result: NodeResult,
    #[serde(rename = "marks")]
    observations: Observations,
}

#[derive(Deserialize)]
struct ClusterCursor {
    /// The level plus one.
    depth: std::num::NonZeroU64,
    level: std::ops::Range<u64>,
    #[serde(rename = "next")]
    next_state: u64,
    #[serde(rename = "chunk")]
    next_chunk: u64,
    chunk_size: u64,
    #[serde(rename = "earlier_transitions")]
    earlier_transition_count: u64,
    is_violated: bool,
    #[serde(rename = "is_under_way")]
    is_mid_level: bool,
}

#[derive(Deserialize)]
struct NodeResult {
    transitions: u64,
    bytes_sent: u64,
    depth: u64,
    #[serde(rename = "dead_end")]
    first_dead_end: Option<(u64, u64)>,
    #[serde(rename = "witnesses")]
    violations: Vec<ViolationRecord>,
}

#[derive(Deserialize)]
struct ViolationRecord {
    #[serde(rename = "steps")]
    step_count: u64,
    state: u64,
    violation: Violation,
}

#[derive(Deserialize)]
struct Violation {
    kind: String,
    message: String,
    anchor: Span,
    span: Span,
    property: Option<u32>,
}

#[derive(Deserialize)]
struct Observations {
    #[serde(rename = "witnessed")]
    satisfied_properties: Vec<bool>,
    #[serde(rename = "torn")]
    torn_points: Vec<bool>,
    #[serde(rename = "passes")]
    site_counts: Vec<i64>,
    #[serde(rename = "dead_ends")]
    dead_end_count: i64,
    first_dead_end: Option<u64>,
}

impl From<ViolationRecord> for current::Violation {
    fn from(ViolationRecord { step_count, state, violation }: ViolationRecord) -> Self {
        let Violation { kind, message, anchor, span, property } = violation;
        Self { state, step_count, kind, message, anchor: anchor.into(), span: span.into(), property }
    }
}

impl From<Observations> for current::Observations {
    fn from(observations: Observations) -> Self {
        Self {
            satisfied_properties: observations.satisfied_properties,
            torn_points: observations.torn_points,
            site_counts: observations.site_counts,
            dead_end_count: observations.dead_end_count,
            first_dead_end: observations.first_dead_end,
            cut_off_count: 0,
        }
    }
}

impl From<Progress> for current::Progress {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Local(LocalProgress { position, states, transitions, depth, violations, observations }) => Self {
                state_count: states,
                transition_count: transitions,
                depth,
                next_state: position.next_state,
                level: position.level,
                level_end: position.level_end,
                is_migrated: false,
                violations: violations.into_iter().map_into().collect(),
                observations: observations.into(),
                node: None,
            },
            Progress::Node(NodeProgress { cursor, states, result, observations }) => Self {
                state_count: states,
                transition_count: result.transitions,
                depth: result.depth,
                next_state: cursor.next_state,
                level: cursor.depth.get() - 1,
                level_end: cursor.level.end,
                is_migrated: false,
                violations: result.violations.into_iter().map_into().collect(),
                observations: observations.into(),
                node: Some(current::NodeProgress {
                    level_start: cursor.level.start,
                    next_chunk: cursor.next_chunk,
                    chunk_size: cursor.chunk_size,
                    earlier_transition_count: cursor.earlier_transition_count,
                    is_mid_level: cursor.is_mid_level,
                    is_violated: cursor.is_violated,
                    bytes_sent: result.bytes_sent,
                    first_dead_end: result.first_dead_end,
                }),
            },
        }
    }
}
