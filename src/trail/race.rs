//! Describes both accesses of a data race with the model's identifiers.

use super::view::StateView;
use super::{Race, RacingAccess, final_state};
use crate::engine::LimitExceeded;
use crate::engine::interpreter::Interpreter;
use crate::engine::races::MemoryAccess;
use crate::ir::violation::Violation;

/// Finds the race in the state of `view` that corresponds to `violation`.
pub fn describe_race(
    view: StateView,
    interpreter: &mut Interpreter,
    violation: &Violation,
) -> Result<Option<Race>, LimitExceeded> {
    let program = view.program();
    let statuses = final_state::collect_thread_statuses(view, interpreter, false)?;
    let describe_access = |access: MemoryAccess| {
        let thread = view.names.format_tid(access.tid.into());
        let access_info = access.access_info(program);
        let held_locks =
            statuses.iter().filter(|status| status.thread == thread).flat_map(|status| status.held_locks.clone());
        let held_locks = held_locks.collect();
        let is_atomic = access.is_atomic != 0;
        RacingAccess {
            thread,
            span: access_info.span,
            is_write: access_info.is_write,
            is_atomic,
            held_locks,
            step: None,
        }
    };
    Ok(interpreter.find_matching_race(view.state, violation)?.map(|race| Race {
        variable: view.format_location(race.write.location(program)),
        accesses: [race.write, race.other].map(describe_access),
        cause: None,
    }))
}
