//! A thread as a list of instructions, which can be rendered as either kind of body.

use super::rng::Rng;
use super::text::{render_block, render_braced};

#[derive(Clone)]
pub enum Instruction {
    Do(String),
    /// Blocks until the condition holds, and runs the action in the same step.
    When(String, String),
    If(String, String),
    Either(String, String),
    /// `Either`, with a fairness modifier on the first alternative.
    FairEither(&'static str, String, String),
    /// `f(…)`, without a result.
    Call(String),
}

pub fn action(action: impl Into<String>) -> Instruction {
    Instruction::Do(action.into())
}

pub fn guarded_action(condition: impl Into<String>, action: impl Into<String>) -> Instruction {
    Instruction::When(condition.into(), action.into())
}

pub fn conditional_action(condition: impl Into<String>, action: impl Into<String>) -> Instruction {
    Instruction::If(condition.into(), action.into())
}

impl Instruction {
    /// Returns the steps of one low-level location.
    pub fn render_steps(&self, visibility: &str, jump: &str) -> String {
        let render_step = |action: &str| format!("do {visibility}{{ {action} }} {jump};");
        match self {
            Self::Do(action) => render_step(action),
            Self::When(condition, action) => format!("when {condition} {}", render_step(action)),
            Self::If(condition, action) => {
                format!("when {condition} {} when !({condition}) {}", render_step(action), render_step(""))
            }
            Self::Either(first, second) => format!("{} {}", render_step(first), render_step(second)),
            Self::FairEither(modifier, first, second) => {
                format!("{modifier}{} {}", render_step(first), render_step(second))
            }
            Self::Call(call) => format!("invoke {call} {jump};"),
        }
    }

    pub fn render_statement(&self, rng: &Rng) -> String {
        match self {
            Self::Do(action) if rng.gen_bool(15) => format!("atomic {action} end"),
            Self::Do(action) => action.clone(),
            Self::When(condition, action) => format!("atomic await {condition}; {action} end"),
            Self::If(condition, action) => format!("if {condition} do {action} end"),
            Self::Either(first, second) => format!("choose do {first} do {second} end"),
            Self::FairEither(modifier, first, second) if rng.gen_bool(50) => {
                format!("choose {modifier}do {first} do {second} end")
            }
            Self::FairEither(modifier, first, second) => {
                format!("atomic choose do {second} {modifier}do {first} end end")
            }
            Self::Call(call) => format!("{call};"),
        }
    }
}

pub struct Script {
    /// The declaration up to the opening brace.
    pub header: String,
    pub locals: String,
    pub instructions: Vec<Instruction>,
    /// The index of the instruction that follows the last one, if the body loops.
    pub loop_start: Option<usize>,
}

impl Script {
    pub fn new(header: impl Into<String>, locals: impl Into<String>, instructions: Vec<Instruction>) -> Self {
        Self { header: header.into(), locals: locals.into(), instructions, loop_start: None }
    }

    pub fn with_loop(self, repeats: bool) -> Self {
        Self { loop_start: repeats.then_some(0), ..self }
    }

    pub fn render(&self, rng: &Rng) -> String {
        if rng.gen_bool(50) { self.render_low_level(rng) } else { self.render_high_level(rng, None) }
    }

    /// Instruction `n` is at location `ln`.
    pub fn render_low_level(&self, rng: &Rng) -> String {
        let render_location = |(index, instruction): (usize, &Instruction)| {
            let is_last = index + 1 == self.instructions.len();
            let next = if is_last { self.loop_start } else { Some(index + 1) };
            let jump = next.map_or("return".into(), |next| format!("goto l{next}"));
            let visibility = rng.gen_optional(if is_last { 0 } else { 6 }, "invisible ");
            format!("loc l{index}: {}", instruction.render_steps(visibility, &jump))
        };
        self.render_body(self.instructions.iter().enumerate().map(render_location).collect())
    }

    /// The instruction at `label_index` is labelled with the name that its location would have.
    pub fn render_high_level(&self, rng: &Rng, label_index: Option<usize>) -> String {
        let mut statements: Vec<_> =
            self.instructions.iter().map(|instruction| instruction.render_statement(rng)).collect();
        if let Some(index) = label_index {
            statements[index].insert_str(0, &format!("label l{index}: "));
        }
        if let Some(first) = self.loop_start {
            let loop_body = statements.split_off(first);
            statements.push(render_block("while true do", &loop_body));
        }
        self.render_body(statements)
    }

    fn render_body(&self, code: Vec<String>) -> String {
        render_braced(&self.header, &[vec![self.locals.clone()], code].concat())
    }
}
