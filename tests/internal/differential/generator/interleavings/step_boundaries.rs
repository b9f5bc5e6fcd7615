//! Statement sequences in which the lowering must end a step: an effect, then local statements, then a statement
//! that may drop the transition, block, fault or never terminate.
//!
//! If the lowering merges them into one step, another thread or a property no longer observes the effect.

use itertools::Itertools;

use super::super::rng::Rng;
use super::super::script::{Script, action};
use super::super::text::{indent_lines, render_block, render_braced};
use super::gen_assertions;

const DECLARATIONS: &str = "extension Choose for Choose { expdef int range(int, int); }
use Semaphore;
throwable record Failure { }
int wrap (0, 1) x; int wrap (0, 1) y; lock m := new lock; Semaphore.type permits := Semaphore.create(0);";

const LOCALS: &str = "int wrap (0, 2) k; Failure caught;";

/// Generates the bodies of one model, and records the conditions that a property can test.
pub struct BoundaryGenerator<'r> {
    rng: &'r Rng,
    /// The threads loop forever and have fair alternatives. Nothing faults, and no thread is started.
    is_for_liveness: bool,
    /// The only write is one of `x`, and every condition is false. No label or local is observed, since that would
    /// add step boundaries.
    is_minimal: bool,
    label_percent: i64,
    /// The thread being generated, and the body within it.
    thread_name: String,
    body_name: String,
    name_count: usize,
    pub members: Vec<String>,
    /// Conditions on the labels and locals of the threads.
    pub thread_conditions: Vec<String>,
}

impl<'r> BoundaryGenerator<'r> {
    pub fn new(rng: &'r Rng, is_for_liveness: bool) -> Self {
        let is_minimal = !is_for_liveness && rng.gen_bool(35);
        Self {
            rng,
            is_for_liveness,
            is_minimal,
            label_percent: if is_minimal { 0 } else { rng.choose([0, 20, 40]) },
            thread_name: String::new(),
            body_name: String::new(),
            name_count: 0,
            members: vec![DECLARATIONS.into()],
            thread_conditions: Vec::new(),
        }
    }

    fn make_name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }

    fn add_label_conditions(&mut self, label: &str) {
        let negation = self.rng.gen_optional(50, "!");
        self.thread_conditions.push(weighted!(self.rng,
            1 => format!("{negation}({}@{label} > 0)", self.body_name),
            1 => format!("{negation}({}[0]@{label})", self.thread_name),
        ));
    }

    fn add_optional_label(&mut self, statement: String) -> String {
        if !self.rng.gen_bool(self.label_percent) {
            return statement;
        }
        let label = self.make_name("p");
        self.add_label_conditions(&label);
        format!("label {label}: {statement}")
    }

    fn gen_condition(&self) -> String {
        if self.is_minimal {
            return "k == 2".into();
        }
        let rng = self.rng;
        weighted!(rng,
            // `k` is rarely 2, so an `assume` of that usually drops every transition.
            6 => format!("k == {}", rng.choose([0, 1, 2, 2])),
            2 => format!("{} == {}", rng.choose_word("x y"), rng.gen_range(0..=1)),
        )
    }

    fn gen_local_action(&self) -> String {
        self.rng.choose(["k := 1;", "k := k + 1;", "k := 0;", "k := Choose.range(0, 1);"]).into()
    }

    fn gen_shared_action(&self) -> String {
        let variable = self.rng.choose_word("x x x y");
        weighted!(self.rng,
            8 => format!("{variable} := 1;"),
            2 + 4 * i64::from(self.is_for_liveness) => format!("{variable} := {};", self.rng.choose_word("0 k")),
            2 => format!("{variable} := {variable} + 1;"),
            2 => format!("k := {variable};"),
            i64::from(!self.is_for_liveness) => self.rng.choose(["Semaphore.release(permits);", "lock(m);"]).into(),
        )
    }

    fn gen_local_statement(&mut self) -> String {
        let statement = weighted!(self.rng,
            6 => self.gen_local_action(),
            1 => "skip;".into(),
            1 => format!("if k == {} do {} end", self.rng.gen_range(0..=1), self.gen_local_action()),
            1 => format!("choose do {} do skip; end", self.gen_local_action()),
        );
        self.add_optional_label(statement)
    }

    /// Generates a local statement that begins a new step even inside `atomic`.
    fn gen_step_splitter(&self) -> String {
        let statement = weighted!(self.rng,
            2 => "k := Choose.range(0, 1);",
            1 => "k := x + (Choose.range(0, 1) + Choose.range(0, 1));",
            2 => "choose do k := 0; do k := 1; end",
            2 => "await k < 2;",
            1 => "while k == 1 do k := 0; end",
        );
        statement.into()
    }

    /// Generates an action that may drop the transition, block or fault.
    fn gen_stopping_action(&self) -> String {
        weighted!(self.rng,
            10 => format!("assume {};", self.gen_condition()),
            1 => "assume false;".into(),
            1 => format!("assume Choose.range(0, 1) == k + {};", self.rng.gen_range(0..=2)),
            i64::from(!self.is_for_liveness) => "Semaphore.acquire(permits);".into(),
            i64::from(!self.is_for_liveness) => self.rng.choose(["k := 1 / k;", "assert k != 1;", "throw new Failure;"]).into(),
        )
    }

    fn gen_stopping_statement(&mut self, depth: i64) -> String {
        let rng = self.rng;
        let condition = self.gen_condition();
        let statement = weighted!(rng,
            20 => self.gen_stopping_action(),
            1 => format!("<{}>", self.gen_stopping_action()),
            4 => format!("await {condition};"),
            1 => format!("choose when <{condition}> do skip; end"),
            1 => format!("if {condition} do {} end", rng.choose_word("exit; return;")),
            1 => format!("while {condition} do {} end", rng.choose(["skip;", "k := k;", "k := Choose.range(0, 1);"])),
            2 * i64::from(depth > 0) => render_block("atomic", &[self.gen_stopping_statement(depth - 1)]),
            i64::from(depth > 0) => self.gen_high_level_call(|this| vec![this.gen_stopping_statement(depth - 1)]),
            i64::from(depth > 0) => self.gen_low_level_call(&[self.gen_stopping_action()]),
        );
        self.add_optional_label(statement)
    }

    /// Generates a statement whose effect another thread can observe.
    fn gen_effect(&mut self, depth: i64) -> String {
        let rng = self.rng;
        let get_nested_weight = |weight| if depth > 0 { weight } else { 0 };
        let statement = weighted!(rng,
                    4 => self.gen_shared_action(),
                    1 => format!("<{}>", self.gen_shared_action()),
                    get_nested_weight(7) => render_block("atomic", &self.gen_block(depth - 1)),
                    get_nested_weight(2) => self.gen_high_level_call(|this| this.gen_block(depth - 1)),
                    get_nested_weight(3) => {
                        let mut actions = rng.gen_vec(1..=2, |_| self.gen_shared_action());
        if rng.gen_bool(50) { actions.push(self.gen_local_action()); }
        if rng.gen_bool(20) { actions.push(self.gen_stopping_action()); }
                        self.gen_low_level_call(&actions)
                    },
                    get_nested_weight(if self.is_for_liveness { 5 } else { 2 }) => self.gen_choose_statement(depth - 1),
                    get_nested_weight(1) => render_block(&format!("if {} do", self.gen_condition()), &self.gen_block(depth - 1)),
                    get_nested_weight(1) => {
                        let jump = rng.choose_word("break; continue; skip;").into();
                        let body = render_block("atomic", &[self.gen_effect(depth - 1), jump]);
                        render_block(&format!("for {} in 0 .. {} do", self.make_name("i"), rng.gen_range(1..=2)), &[body])
                    },
                    get_nested_weight(1) => {
                        let body = render_block("atomic", &[self.gen_effect(depth - 1), "throw new Failure;".into()]);
                        let handler = if rng.gen_bool(50) { self.gen_local_statement() } else { self.gen_stopping_statement(0) };
                        format!("try\n{}\n{}", indent_lines(&[body]), render_block("catch (Failure caught)", &[handler]))
                    },
                    i64::from(!self.is_for_liveness) => {
                        let name = self.make_name("Child");
                        let child = Script::new(format!("daemon thread {name}()"), LOCALS, vec![action(self.gen_shared_action())]);
                        self.members.push(child.render(rng));
                        format!("start {name}();")
                    },
                );
        self.add_optional_label(statement)
    }

    /// Generates a transition that writes `x` and then continues through the start of another step.
    fn gen_minimal_effect(&mut self) -> String {
        let write = String::from("x := 1;");
        let atomic = render_block("atomic", &[write.clone(), self.gen_step_splitter()]);
        weighted!(self.rng,
            4 => atomic,
            1 => self.gen_high_level_call(|_| vec![atomic]),
            2 => format!("{}\n{}", self.gen_low_level_call(&[write]), self.gen_step_splitter()),
        )
    }

    fn gen_choose_statement(&mut self, depth: i64) -> String {
        let rng = self.rng;
        let modifier = if self.is_for_liveness { rng.choose(["", "fair ", "strong fair "]) } else { "" };
        let guard = if rng.gen_bool(40) { format!("when <{}> ", self.gen_condition()) } else { String::new() };
        let first = indent_lines(&self.gen_block(depth));
        let second = if rng.gen_bool(50) { self.gen_local_statement() } else { self.gen_stopping_statement(0) };
        let header = if !guard.is_empty() && rng.gen_bool(50) { "else do" } else { "do" };
        format!("choose\n{modifier}{guard}do\n{first}\n{}", render_block(header, &[second]))
    }

    fn gen_block(&mut self, depth: i64) -> Vec<String> {
        let mut statements = vec![self.gen_effect(depth)];
        if self.rng.gen_bool(65) {
            statements.push(self.gen_step_splitter());
        }
        if self.rng.gen_bool(20) {
            statements.push(self.gen_local_statement());
        }
        if self.rng.gen_bool(10) {
            statements.push(self.gen_stopping_statement(0));
        }
        statements
    }

    fn gen_high_level_call(&mut self, gen_body: impl FnOnce(&mut Self) -> Vec<String>) -> String {
        let name = self.make_name("f");
        let caller = std::mem::replace(&mut self.body_name, name.clone());
        let body = [vec![LOCALS.into()], gen_body(self)].concat();
        self.members.push(render_braced(&format!("function {name}()"), &body));
        self.body_name = caller;
        format!("{name}();")
    }

    /// Generates a function with one step for each of `actions`, most of them invisible, and returns a call of it.
    fn gen_low_level_call(&mut self, actions: &[String]) -> String {
        let name = self.make_name("f");
        let locations = actions.iter().enumerate().map(|(index, action)| {
            let jump = if index + 1 == actions.len() { "return k".into() } else { format!("goto l{}", index + 1) };
            format!("loc l{index}: do {}{{ {action} }} {jump};", self.rng.gen_optional(70, "invisible "))
        });
        let body = [LOCALS.into()].into_iter().chain(locations).collect_vec();
        self.members.push(render_braced(&format!("function {name}() returns int"), &body));
        if self.rng.gen_bool(self.label_percent) {
            self.thread_conditions.push(format!("{name}@l{} > 0", actions.len() - 1));
        }
        format!("{}{name}();", self.rng.choose(["", "", "k := ", "y := "]))
    }

    fn gen_thread_statements(&mut self, depth: i64) -> Vec<String> {
        let rng = self.rng;
        let mut body = Vec::from_iter(rng.gen_bool(20).then(|| self.gen_local_statement()));
        if rng.gen_bool(85) {
            body.push(self.gen_effect(depth));
        }
        if body.is_empty() || rng.gen_bool(50) {
            body.push(self.gen_local_statement());
        }
        if rng.gen_bool(85) {
            body.push(self.gen_stopping_statement(1));
        }
        if rng.gen_bool(30) {
            body.push(self.gen_effect(0));
        }
        body
    }

    /// Adds a thread. `modifiers` is the part of its declaration before `thread`.
    pub fn add_thread(&mut self, modifiers: &str, depth: i64) {
        let rng = self.rng;
        self.thread_name = self.make_name("W");
        self.body_name = self.thread_name.clone();
        let mut body = if self.is_minimal {
            vec![self.gen_minimal_effect(), self.gen_stopping_statement(1)]
        } else {
            self.gen_thread_statements(depth)
        };
        if self.is_for_liveness && rng.gen_bool(70) {
            body = vec![render_block("while true do", &body)];
        }
        let name = &self.thread_name;
        self.members.push(render_braced(&format!("{modifiers}thread {name}()"), &[vec![LOCALS.into()], body].concat()));
        if !self.is_minimal && rng.gen_bool(60) {
            self.thread_conditions.push(format!("{name}[0].k == {}", rng.choose([1, 1, 2])));
        }
    }
}

/// Generates a thread that reads `x` and one more value, and asserts on the pair.
fn gen_observer(rng: &Rng) -> String {
    let other = rng.choose(["y", "y", "y", "y", "x", "Semaphore.available(permits)", "lockAvailable(m) ? 0 : 1"]);
    let mut instructions = vec![action("r := x;"), action(format!("s := {other};"))];
    rng.shuffle(&mut instructions);
    instructions.push(gen_assertions(rng, 25, &["r == 1 && s == 0", "r == 0 && s == 1", "r == 1 && s == 1"]));
    Script::new("active thread Observer()", "int r; int s;", instructions).render(rng)
}

/// Generates a property for one combination of a thread condition and a global's value, or one for each combination.
fn gen_properties(rng: &Rng, thread_conditions: &[String]) -> Vec<String> {
    let variable = rng.choose_word("x x x y");
    let literals = thread_conditions.iter().flat_map(|condition| [condition.clone(), format!("!({condition})")]);
    let mut outcomes = literals
        .cartesian_product(0..2)
        .map(|(literal, value)| format!("{literal} && {variable} == {value}"))
        .collect_vec();
    rng.shuffle(&mut outcomes);
    outcomes.truncate(if rng.gen_bool(35) { 1 } else { 8 });
    let gen_property = |(index, outcome): (usize, &String)| weighted!(rng, 2 => format!("invariant q{index}: !({outcome});"), 1 => format!("reachable q{index}: {outcome};"));
    outcomes.iter().enumerate().map(gen_property).collect()
}

pub fn gen_step_boundary_model(rng: &Rng) -> Vec<String> {
    let mut generator = BoundaryGenerator::new(rng, false);
    let copies = rng.choose([1, 1, 1, 2]);
    generator.add_thread(
        &format!("active [{copies}] {}", rng.gen_optional(85, "daemon ")),
        if copies == 1 { rng.gen_range(1..=2) } else { 1 },
    );
    if copies == 1 && !generator.is_minimal && rng.gen_bool(50) {
        let write = action(format!("{} := 1;", rng.choose_word("x y y y")));
        generator.members.push(Script::new("active thread Writer()", "", vec![write]).render(rng));
    }
    let BoundaryGenerator { mut members, thread_conditions, .. } = generator;
    if thread_conditions.is_empty() || rng.gen_bool(35) {
        members.push(gen_observer(rng));
    } else {
        members.extend(gen_properties(rng, &thread_conditions));
    }
    members
}
