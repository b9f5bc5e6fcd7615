//! Builds the text of one BIR step.

use std::fmt::Display;

use super::code::Code;
use super::writer::Writer;
use crate::frontend::source::Span;

const MAX_LINE_WIDTH: usize = 100;

#[derive(Clone)]
struct Action {
    text: String,
    span: Span,
    /// For the `print` that shows a rendezvous, the receiver's thread.
    recipient: Option<String>,
}

#[derive(Clone)]
pub struct StepBuilder {
    span: Span,
    /// The `when` and `with` clauses.
    header: Vec<String>,
    actions: Vec<Action>,
    /// The statement that the next actions belong to.
    pub action_span: Span,
    /// The value of the acting process's control variable, if it is known.
    pub location_code: Option<u32>,
    temporary_count: usize,
}

impl StepBuilder {
    pub fn new(span: Span, guard: &Code, location_code: Option<u32>) -> Self {
        let header = (!guard.is_true()).then(|| format!("when {guard}")).into_iter().collect();
        Self { span, header, actions: Vec::new(), action_span: span, location_code, temporary_count: 0 }
    }

    pub fn add_selection(&mut self, binder: &str, filter: &Code) {
        self.header.push(format!("with {binder} where {filter}"));
    }

    pub fn add_action(&mut self, text: String) {
        self.actions.push(Action { text, span: self.action_span, recipient: None });
    }

    pub fn add_assignment(&mut self, target: impl Display, value: impl Display) {
        self.add_action(format!("{target} := {value};"));
    }

    pub fn add_assertion(&mut self, condition: &Code, message: &str) {
        self.add_action(format!("assert {condition}: \"{message}\";"));
    }

    /// Returns the name of a new local of the step.
    pub fn add_temporary(&mut self, ty: &str, purpose: &str, value: impl Display) -> String {
        self.temporary_count += 1;
        let name = format!("{purpose}${}", self.temporary_count);
        self.add_assignment(format!("{ty} {name}"), value);
        name
    }

    /// Adds a `print` whose last two operands name the `slot` of `thread` as the recipient of the others.
    pub fn add_message(&mut self, operands: &[String], thread: &str, slot: &Code) {
        let text = format!("print({}, \" to {thread} \", {slot});", operands.join(", "));
        self.actions.push(Action { text, span: self.action_span, recipient: Some(thread.into()) });
    }

    pub fn write(self, writer: &mut Writer, is_invisible: bool, jump: &str) {
        let mut words = self.header;
        words.push(if is_invisible { "do invisible {" } else { "do {" }.into());
        let header = words.join(" ");
        let width = header.len() + self.actions.iter().map(|action| action.text.len() + 1).sum::<usize>() + jump.len();
        let is_multiline = width > MAX_LINE_WIDTH && !self.actions.is_empty();
        writer.begin_line(3, self.span);
        writer.write(&header);
        for action in self.actions {
            if is_multiline {
                writer.begin_line(4, action.span)
            } else {
                writer.write(" ")
            }
            writer.mark(action.span);
            if let Some(thread) = action.recipient {
                writer.mark_message(thread);
            }
            writer.write(&action.text);
        }
        if is_multiline {
            writer.begin_line(3, self.span)
        } else {
            writer.write(" ")
        }
        writer.mark(self.span);
        writer.write(&format!("}} {jump};"));
    }
}
