//! Conversions of violations and coverage to and from a compatible checkpoint.

use super::description::encode_span;
use super::schema;
use crate::engine::Observations;
use crate::frontend::sema::model::PropertyId;
use crate::frontend::source::Span;
use crate::ir::violation::Violation;
use crate::search::context::SearchContext;
use crate::search::violations::ViolationRecord;
use crate::state::portable::DecodeError;

impl From<Observations> for schema::Observations {
    fn from(observations: Observations) -> Self {
        Self {
            satisfied_properties: observations.witnessed,
            torn_points: observations.torn_points,
            site_counts: observations.hit_counts,
            dead_end_count: observations.dead_end_count,
            first_dead_end: observations.first_dead_end,
            cut_off_count: observations.cut_off_count,
        }
    }
}

impl From<&schema::Observations> for Observations {
    fn from(observations: &schema::Observations) -> Self {
        Self {
            witnessed: observations.satisfied_properties.clone(),
            torn_points: observations.torn_points.clone(),
            hit_counts: observations.site_counts.clone(),
            dead_end_count: observations.dead_end_count,
            first_dead_end: observations.first_dead_end,
            cut_off_count: observations.cut_off_count,
        }
    }
}

impl From<&ViolationRecord> for schema::Violation {
    fn from(ViolationRecord { step_count, state, violation }: &ViolationRecord) -> Self {
        Self {
            state: *state,
            step_count: *step_count,
            kind: violation.kind.to_string(),
            message: violation.message.clone(),
            anchor: encode_span(violation.anchor),
            span: encode_span(violation.span),
            property: violation.property.map(|PropertyId(index)| index),
        }
    }
}

pub fn decode_violations(
    saved: &[schema::Violation],
    context: SearchContext,
) -> Result<Vec<ViolationRecord>, DecodeError> {
    let decode_span = |(start, end): schema::Span| {
        context.instance.source.text.get(start as usize..end as usize).map(|_| Span { start, end })
    };
    let decode_violation = |saved: &schema::Violation| {
        let property = saved.property.map(PropertyId);
        if let Some(id) = property {
            context.instance.values.program.model.properties.get(id)?;
        }
        let violation = Violation {
            kind: saved.kind.parse().ok()?,
            message: saved.message.clone(),
            anchor: decode_span(saved.anchor)?,
            span: decode_span(saved.span)?,
            property,
        };
        Some(ViolationRecord { step_count: saved.step_count, state: saved.state, violation })
    };
    saved.iter().map(decode_violation).collect::<Option<_>>().ok_or(DecodeError("a violation does not match the model"))
}
