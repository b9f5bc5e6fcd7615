//! Dead-variable reduction: a local that is overwritten before its next read is omitted from the state.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use typed_index_collections::TiVec;

use crate::frontend::sema::model::BodyId;
use crate::ir::analysis::liveness::{Liveness, MAX_BITS};
use crate::ir::analysis::requirements::find_observed_locals;
use crate::ir::{Program, Sort};
use crate::support::cancellation::CancellationToken;

/// Sets `live_locals` of each control point. Returns whether a thread or function has a dead local at some point.
pub fn clear_dead_variables(program: &mut Program, cancellation: &CancellationToken) -> bool {
    let liveness = Liveness::new(program);
    let mut assigned: TiVec<BodyId, _> =
        program.bodies.iter().map(|body| FixedBitSet::with_capacity(body.frame_size)).collect();
    for block in &program.blocks {
        block
            .ops
            .iter()
            .flat_map(|op| op.written_registers())
            .for_each(|register| assigned[block.body].insert(register.into()));
    }
    let observed: FxHashSet<_> = find_observed_locals(program).collect();
    let mut has_dead_variables = false;
    let mut remaining_capacity = MAX_BITS / 64;
    for id in program.points.keys().collect::<Vec<_>>() {
        let point = &program.points[id];
        let body_id = program.points[id].body;
        let body = &program.bodies[body_id];
        let blocks = point.get_entry_blocks();
        let Some(capacity_after_point) =
            remaining_capacity.checked_sub(body.locals.len()).filter(|_| !cancellation.is_cancelled())
        else {
            break;
        };
        // A thread parameter that is never assigned adds no states, and compiled code is faster if it is kept.
        let is_constant_parameter = |live_register: &crate::ir::LiveRegister| {
            program.is_thread(body_id)
                && usize::from(live_register.register) < program.model.bodies[body_id].parameter_count
                && live_register.sort == Sort::Scalar
                && !assigned[body_id].contains(live_register.register.into())
                && liveness.is_live(&[body.entry], live_register.register)
        };
        let live: Vec<_> = body
            .locals
            .iter()
            .filter(|live_register| {
                liveness.is_live(&blocks, live_register.register)
                    || is_constant_parameter(live_register)
                    || observed.contains(&(body_id, live_register.register))
            })
            .copied()
            .collect();
        remaining_capacity = capacity_after_point;
        if live.len() < body.locals.len() {
            has_dead_variables |= program.is_thread(body_id)
                || program.model.bodies[body_id].kind == crate::frontend::sema::model::BodyKind::Function;
            program.points[id].live_locals = Some(live);
        }
    }
    has_dead_variables
}
