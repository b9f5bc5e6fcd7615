//! Builds violations, with their messages, from runtime faults.

use super::Interpreter;
use crate::engine::pure::HistoryFailure;
use crate::frontend::source::Span;
use crate::ir::violation::{Kind, Violation};
use crate::ir::{FaultId, FaultMessage, Program};
use crate::state::unpacked::{Frame, State};
use crate::support::arithmetic::Word;

impl Interpreter<'_> {
    pub(super) fn make_violation(&self, fault: FaultId, operands: &[Word], frames: &[Frame]) -> Box<Violation> {
        let program = self.program;
        let fault = &program.faults[fault];
        let message = match &fault.message {
            FaultMessage::History => match self.pure_calls.histories.get_last_failure() {
                HistoryFailure::Fault(violation) => {
                    let message = format!("in the specification, {}", violation.message);
                    return Box::new(Violation { message, anchor: fault.anchor, ..**violation });
                }
                _ => "no sequential order of the calls explains this return".into(),
            },
            FaultMessage::TooManyViews => unreachable!("a limit is not a violation"),
            FaultMessage::Text(text) => text.clone(),
            FaultMessage::Numbers(text) => operands
                .iter()
                .enumerate()
                .fold(text.clone(), |text, (index, word)| text.replace(&format!("{{{index}}}"), &word.to_string())),
            FaultMessage::Class(text) => {
                text.replace("{0}", &program.model.format_type(&program.classes[operands[0] as usize]))
            }
            FaultMessage::String(text) => {
                text.replace("{0}", &format!("{:?}", program.model.strings[operands[0] as usize - 1]))
            }
            FaultMessage::Failure(operation) => {
                format!("{operation} failed: {}", self.pure_calls.get_failure_message(operands[0]))
            }
        };
        // A fault inside a fun is attributed to the calling action.
        let is_in_fun = |frame: &Frame| program.bodies[program.points[frame.point].body].is_pure;
        let caller =
            frames.last().filter(|frame| is_in_fun(frame)).and_then(|_| frames.iter().rfind(|frame| !is_in_fun(frame)));
        let anchor = caller.map_or(fault.anchor, |frame| program.points[frame.point].span);
        Box::new(Violation { kind: fault.kind, message, anchor, span: fault.span, property: None })
    }
}

pub fn make_blocked_setup_violation(span: Span) -> Violation {
    Violation {
        kind: Kind::Deadlock,
        message: "this blocks before any thread runs".into(),
        anchor: span,
        span,
        property: None,
    }
}

/// The violation for `state`, from which the threads other than daemons can never all end. `None` if they have ended.
pub fn make_non_termination_violation(program: &Program, state: &State) -> Option<Violation> {
    let threads =
        state.threads.iter().filter(|thread| thread.body(program).is_some_and(|body| !program.is_daemon(body)));
    let span = threads.filter_map(|thread| Some(program.points[thread.point()?].span)).min()?;
    let message = "the threads can never all end, however they are scheduled".into();
    Some(Violation { kind: Kind::NonTermination, message, anchor: span, span, property: None })
}

pub fn make_divergence_violation(span: Span) -> Violation {
    let message = "this atomic or invisible run can never end".into();
    Violation { kind: Kind::Divergence, message, anchor: span, span, property: None }
}
