//! The data of a history's time line.

use serde::Serialize;

use crate::report::history::{describe_call, describe_outcome, describe_possible_outcomes};
use crate::trail::{EventTime, History};

#[derive(Serialize)]
pub struct HistoryData<'a> {
    calls: Vec<CallData<'a>>,
    explanation: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallData<'a> {
    thread: &'a str,
    text: String,
    outcome: Option<String>,
    call: EventTime,
    end: Option<EventTime>,
    is_failing: bool,
}

impl<'a> HistoryData<'a> {
    pub fn new(history: &'a History) -> Self {
        let calls = history.calls.iter().enumerate().map(|(index, call)| CallData {
            thread: &call.thread,
            text: describe_call(call),
            outcome: call.outcome.as_ref().map(describe_outcome),
            call: call.call,
            end: call.end,
            is_failing: index == history.failing_call,
        });
        Self { calls: calls.collect(), explanation: describe_possible_outcomes(history) }
    }
}
