//! Low-level bodies. Only a thread's visible step jumps backwards, so an invisible run terminates or has few states.

use itertools::Itertools;

use super::super::text::indent_lines;
use super::super::types::Type;
use super::Feature::*;
use super::scope::{Scope, Variable, weight_if};

struct Locations<'s, 'r> {
    scope: &'s Scope<'r>,
    locals: &'s [Variable],
    output: Vec<String>,
    handlers: Vec<String>,
}

impl Scope<'_> {
    /// The first location is `l0`, and the last is `last`.
    pub fn gen_low_level_body(&self, locals: &[Variable]) -> Vec<String> {
        let mut body = Locations { scope: self, locals, output: Vec::new(), handlers: Vec::new() };
        for _ in 0..self.rng.gen_range(if self.routine.is_some() { 1..=2 } else { 2..=4 }) {
            weighted!(self.rng,
                10 => body.add_branching_location(),
                self.weight_for(Locks, 4) => body.add_critical_section(),
                self.weight_for(Collections, 3) => body.add_library_call(),
                self.weight_for(Atomicity, 2) => body.add_invisible_loop(),
                weight_if(self.routine.as_ref().is_some_and(|routine| routine.name.starts_with('f')), 4) => body.add_recursive_call(),
            );
        }
        let loops_forever = self.routine.is_none() && self.has_feature(InfiniteLoops) && self.rng.gen_bool(70);
        let jump = if loops_forever { "goto l0" } else { body.get_return_jump() };
        body.add_location(&["do invisible { } goto last;".into()], false);
        body.output.push(format!("loc last: do {{ {} }} {jump};", self.gen_action()));
        [body.output, body.handlers].concat()
    }
}

impl Locations<'_, '_> {
    fn get_current_name(&self) -> String {
        format!("l{}", self.output.len())
    }

    fn goto_next(&self) -> String {
        format!("goto l{}", self.output.len() + 1)
    }

    fn get_return_jump(&self) -> &'static str {
        if self.scope.routine.as_ref().is_some_and(|routine| routine.result.is_some()) {
            "return result"
        } else {
            "return"
        }
    }

    fn gen_jump(&self) -> String {
        weighted!(self.scope.rng, 12 => self.goto_next(), 1 => "goto last".into(), 1 => self.get_return_jump().into())
    }

    fn gen_visibility(&self) -> &'static str {
        weighted!(self.scope.rng, 5 => "", 1 => "visible ", self.scope.weight_for(Atomicity, 5) => "invisible ")
    }

    fn add_location(&mut self, steps: &[String], may_drop_locals: bool) {
        let Scope { rng, .. } = self.scope;
        let mut live = String::new();
        if may_drop_locals && rng.gen_bool(self.scope.weight_for(Live, 60)) {
            live = format!(
                " live {{ {} }}",
                self.locals.iter().filter(|_| rng.gen_bool(60)).map(|local| &local.name).join(", ")
            );
        }
        let daemon = weighted!(rng,
            20 => String::new(),
            1 => " daemon;".into(),
            1 => format!(" daemon when clock % 2 == {};", rng.gen_range(0..=1)),
        );
        self.output.push(format!("loc {}:{live}{daemon}\n{}", self.get_current_name(), indent_lines(steps)));
    }

    fn add_branching_location(&mut self) {
        let rng = self.scope.rng;
        let catches = rng.gen_bool(self.scope.weight_for(Exceptions, 50));
        let scope = &Scope { may_throw: catches || self.scope.may_throw, ..self.scope.clone() };
        let gen_guard = || scope.to_pure().gen_condition();
        let guards = weighted!(rng,
            3 => vec![None],
            2 => vec![None, None],
            2 => vec![Some(gen_guard()), None],
            3 => {
                let guard = gen_guard();
                vec![Some(format!("!{guard}")), Some(guard)]
            },
            1 => vec![Some(gen_guard()), Some(gen_guard()), None],
            scope.weight_for(Await, 3) => vec![Some(gen_guard()), Some(gen_guard())],
        );
        let gen_step = |guard: Option<String>| {
            let guard = guard.map_or(String::new(), |guard| format!("when {guard} "));
            format!("{guard}{} {};", self.gen_invoke(scope).unwrap_or_else(|| self.gen_block(scope)), self.gen_jump())
        };
        let steps: Vec<_> = guards.into_iter().map(gen_step).collect();
        if catches {
            for record in if rng.gen_bool(30) { &["SubFailure", "Failure"][..] } else { &["Failure"] } {
                self.handlers.push(format!(
                    "catch {record} caught at {} {};",
                    self.get_current_name(),
                    self.gen_jump()
                ));
            }
        }
        self.add_location(&steps, true);
    }

    fn gen_block(&self, scope: &Scope) -> String {
        let mut actions = scope.rng.gen_vec(1..=2, |_| scope.gen_action());
        if scope.rng.gen_bool(if scope.may_throw { 50 } else { 10 }) {
            actions.extend(scope.gen_abrupt_exit());
        }
        format!("do {}{{\n{}\n}}", self.gen_visibility(), indent_lines(&actions))
    }

    fn gen_invoke(&self, scope: &Scope) -> Option<String> {
        let rng = scope.rng;
        let inner = scope.descend();
        let function = rng.try_choose(scope.functions.iter().filter(|function| scope.may_throw || !function.throws));
        let gen_colour = || inner.gen_value(&Type::Colour);
        let (call, result) = weighted!(rng,
            6 => return None,
            weight_if(function.is_some(), 4) => function.map(|function| (inner.gen_call(function), function.result.clone()))?,
            weight_if(scope.has_tables, 4) => {
                let call = weighted!(rng,
                    1 => format!("virtual ByColour({})", gen_colour()),
                    1 => {
                        let name = inner.to_pure().gen_value(&Type::String);
                        let name = if scope.omits_guard() { name } else { format!("{name} == null ? \"byRed\" : {name}") };
                        format!("reflect({name}, {})", gen_colour())
                    },
                    scope.weight_for(Heap, 3) => format!("virtual ByRecord({})", scope.gen_object("Node")),
                );
                (call, Some(Type::Int))
            },
        );
        Some(format!("{}{}invoke {call}", self.gen_result_variable(result.as_ref()), self.gen_visibility()))
    }

    fn gen_result_variable(&self, result: Option<&Type>) -> String {
        let is_result_type = |ty: &Type| Some(ty) == result || result == Some(&Type::Int) && ty.is_wrap();
        let variables =
            self.scope.variables.iter().filter(|variable| variable.is_writable && is_result_type(&variable.ty));
        self.scope.rng.try_choose(variables).map_or(String::new(), |variable| format!("{} := ", variable.name))
    }

    fn add_recursive_call(&mut self) {
        let routine = self.scope.routine.as_ref().expect("only a function recurses");
        let next = self.goto_next();
        let call = format!("{}(fuel - 1, {})", routine.name, self.scope.gen_value(&routine.parameter));
        let target = self.gen_result_variable(routine.result.as_ref());
        let steps = [
            format!("when fuel > 0 {target}{}invoke {call} {};", self.gen_visibility(), self.gen_jump()),
            format!("when fuel == 0 do {{ }} {next};"),
        ];
        self.add_location(&steps, true);
    }

    fn add_critical_section(&mut self) {
        let scope = self.scope;
        let lock = self.scope.gen_lock();
        let mut actions = vec![format!("lock({lock});"), scope.gen_action(), format!("unlock({lock});")];
        actions.splice(1..1, scope.gen_monitor_actions(lock));
        // Blocking after another action must roll back that action.
        if scope.rng.gen_bool(30) {
            actions[0] = format!("{} {}", scope.gen_action(), actions[0]);
        }
        for action in actions {
            self.add_location(&[format!("do {}{{ {action} }} {};", self.gen_visibility(), self.goto_next())], true);
        }
    }

    fn add_library_call(&mut self) {
        for instruction in self.scope.gen_library_instructions() {
            self.add_location(&[instruction.render_steps(self.gen_visibility(), &self.goto_next())], true);
        }
    }

    fn add_invisible_loop(&mut self) {
        let scope = self.scope;
        let current_location = self.get_current_name();
        let next = self.goto_next();
        let exit = if scope.omits_guard() {
            scope.to_pure().gen_condition()
        } else {
            format!("clock > {}", scope.rng.gen_range(0..=3))
        };
        let steps = weighted!(scope.rng,
            1 => [
                format!("when round1 < 2 do invisible {{ round1 := round1 + 1; {} }} goto {current_location};", scope.gen_action()),
                format!("when round1 >= {} do {}{{ round1 := 0; }} {next};", scope.rng.gen_range(1..=2), self.gen_visibility()),
            ],
            1 => [
                format!("do invisible {{ clock := clock + 1; }} goto {current_location};"),
                format!("when {exit} do {}{{ }} {next};", self.gen_visibility()),
            ],
        );
        self.add_location(&steps, false);
    }
}
