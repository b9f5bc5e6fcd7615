//! High-level bodies.

use itertools::Itertools;

use super::super::text::{indent_lines, render_block};
use super::super::types::Type;
use super::Feature::*;
use super::scope::{Routine, Scope, weight_if};

/// The maximum statement nesting depth. Each level has its own `while` counter.
pub const MAX_NESTING: i64 = 2;

impl Scope<'_> {
    pub fn gen_high_level_body(&self) -> Vec<String> {
        let mut body = self.rng.gen_vec(2..=4, |_| self.gen_statement(MAX_NESTING));
        let Some(routine) = &self.routine else {
            let loops_forever = self.has_feature(InfiniteLoops) && self.may_block && self.rng.gen_bool(70);
            return if loops_forever { vec![render_block("while true do", &body)] } else { body };
        };
        body.truncate(2);
        if routine.name.starts_with('f') && self.rng.gen_bool(40) {
            let call = format!("{}(fuel - 1, {})", routine.name, self.gen_value(&routine.parameter));
            self.rng
                .insert_randomly(&mut body, render_block("if fuel > 0 do", &[self.gen_call_statement(routine, call)]));
        }
        body.extend(routine.result.as_ref().map(|_| self.gen_return_statement()));
        body
    }

    fn gen_statements(&self, nesting: i64) -> Vec<String> {
        let mut statements = self.rng.gen_vec(1..=2, |_| self.gen_statement(nesting - 1));
        let condition = self.descend().gen_condition();
        let early_exit = weighted!(self.rng,
            5 => None,
            weight_if(self.may_throw, 6) + 1 => self.gen_abrupt_exit(),
            weight_if(self.is_in_loop, 3) => Some(self.rng.choose_word("break; continue;").into()),
            weight_if(self.routine.is_some(), 1) => Some(self.gen_return_statement()),
        );
        if let Some(early_exit) = early_exit {
            self.rng.insert_randomly(&mut statements, format!("if {condition} do {early_exit} end"));
        }
        statements
    }

    fn gen_return_statement(&self) -> String {
        match self.routine.as_ref().and_then(|routine| routine.result.as_ref()) {
            Some(ty) => format!("return {};", self.gen_value(ty)),
            None => "return;".into(),
        }
    }

    fn add_optional_label(&self, statement: String) -> String {
        if !self.rng.gen_bool(self.weight_for(Labels, 25)) {
            return statement;
        }
        format!("label l{}: {statement}", self.label_count.replace(self.label_count.get() + 1))
    }

    fn gen_statement(&self, nesting: i64) -> String {
        let mut statement = self.add_optional_label(self.gen_unlabelled_statement(nesting));
        if self.may_block && self.rng.gen_bool(self.weight_for(Assume, 12)) {
            let assumption = format!("assume {};", self.descend().descend().gen_condition());
            statement += &format!("\n{}", self.add_optional_label(assumption));
        }
        statement
    }

    fn gen_unlabelled_statement(&self, nesting: i64) -> String {
        let rng = self.rng;
        let get_nested_weight = |weight| weight_if(nesting > 0, weight);
        let function = rng.try_choose(self.functions.iter().filter(|function| self.may_throw || !function.throws));
        let loop_scope = Self { is_in_loop: true, ..self.clone() };
        let gen_guard = || self.to_pure().gen_condition();
        weighted!(rng,
            10 => self.gen_action(),
            3 => format!("<{}>", self.gen_action()),
            1 => "skip;".into(),
            weight_if(self.may_block, self.weight_for(Collections, 4)) => {
                self.gen_library_instructions().iter().map(|instruction| instruction.render_statement(rng)).join("\n")
            },
            weight_if(self.may_block, self.weight_for(Await, 2)) => format!("await {} || {};", gen_guard(), gen_guard()),
            weight_if(function.is_some(), 6) => {
                let function = function.expect("the weight is 0 for `None`");
                self.gen_call_statement(function, self.descend().gen_call(function))
            },
            get_nested_weight(3) => self.gen_if_statement(nesting),
            get_nested_weight(3) => self.gen_choose_statement(nesting),
            get_nested_weight(1) => {
                let (name, body) = loop_scope.bind_variable(Type::Int);
                let high = format!("({} & 1) + 1", self.descend().gen_int());
                render_block(&format!("for {name} in {} .. {high} do", rng.gen_range(-1..=1)), &body.gen_statements(nesting))
            },
            get_nested_weight(1) => {
                let counter = format!("round{nesting}");
                let body = [vec![format!("{counter} := {counter} + 1;")], loop_scope.gen_statements(nesting)].concat();
                let statement = render_block(&format!("while {counter} < 2 do"), &body);
                format!("{counter} := 0;\n{}", self.add_optional_label(statement))
            },
            get_nested_weight(self.weight_for(Atomicity, 7)) => render_block("atomic", &self.gen_statements(nesting)),
            weight_if(self.may_block, self.weight_for(Atomicity, 2)) => render_block("atomic", &[self.gen_action(), format!("await {};", gen_guard())]),
            weight_if(self.may_block, self.weight_for(Atomicity, 1)) => self.gen_atomic_loop(),
            get_nested_weight(weight_if(self.may_block, self.weight_for(Locks, 6))) => {
                let lock = self.gen_lock();
                let critical_section = [self.gen_monitor_actions(lock), self.gen_statements(nesting)].concat();
                format!("lock({lock});\n{}\nunlock({lock});", indent_lines(&critical_section))
            },
            get_nested_weight(self.weight_for(Exceptions, 5)) => self.gen_try_statement(nesting),
        )
    }

    /// Generates a loop that cycles through a few states within one transition, and can almost always exit.
    fn gen_atomic_loop(&self) -> String {
        let exit = if self.omits_guard() {
            self.to_pure().gen_condition()
        } else {
            format!("clock > {}", self.rng.gen_range(0..=3))
        };
        let loop_body = format!("choose do clock := clock + 1; when <{exit}> do break; end");
        render_block("atomic", &[render_block("while true do", &[loop_body])])
    }

    fn gen_call_statement(&self, function: &Routine, call: String) -> String {
        match function.result.as_ref().and_then(|result| self.gen_target(|ty| ty == result)) {
            Some((place, _)) if self.rng.gen_bool(85) => format!("{place} := {call};"),
            _ => format!("{call};"),
        }
    }

    fn gen_arm(&self, header: String, nesting: i64) -> String {
        format!("{header}\n{}\n", indent_lines(&self.gen_statements(nesting)))
    }

    fn gen_if_statement(&self, nesting: i64) -> String {
        let gen_condition = || match self.gen_condition() {
            condition if self.rng.gen_bool(20) => format!("<{condition}>"),
            condition => condition,
        };
        let mut text = self.gen_arm(format!("if {} do", gen_condition()), nesting);
        if self.rng.gen_bool(15) {
            text += &self.gen_arm(format!("elseif {} do", gen_condition()), nesting);
        }
        if self.rng.gen_bool(40) {
            text += &self.gen_arm("else do".into(), nesting);
        }
        text + "end"
    }

    fn gen_choose_statement(&self, nesting: i64) -> String {
        let gen_guarded = || self.gen_arm(format!("when <{}> do", self.to_pure().gen_condition()), nesting);
        let last = weighted!(self.rng,
            2 => self.gen_arm("do".into(), nesting),
            2 => self.gen_arm("else do".into(), nesting),
            weight_if(self.may_block, self.weight_for(Await, 1)) => gen_guarded(),
        );
        let first = if self.rng.gen_bool(60) { gen_guarded() } else { self.gen_arm("do".into(), nesting) };
        format!("choose\n{first}{last}end")
    }

    fn gen_try_statement(&self, nesting: i64) -> String {
        let mut text = Self { may_throw: true, ..self.clone() }.gen_arm("try".into(), nesting);
        let catches_subtype = self.rng.gen_bool(40);
        if catches_subtype {
            text += &self.gen_arm("catch (SubFailure caught)".into(), 1);
        }
        if !(catches_subtype && self.may_throw && self.rng.gen_bool(50)) {
            text += &self.gen_arm("catch (Failure caught)\n  caught.code := caught.code + 1;".into(), 1);
        }
        text + "end"
    }
}
