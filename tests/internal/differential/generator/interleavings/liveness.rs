//! Threads that mostly never terminate, with and without fairness, and conditions for formulas about them.

use itertools::Itertools;

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};
use super::step_boundaries::BoundaryGenerator;

const DECLARATIONS: &str = "use Choose; use Semaphore; use Channel;
int wrap (0, 1) x; int wrap (0, 1) y; lock m := new lock;
Semaphore.type permits := Semaphore.create(1); Channel.type<int> channel := Channel.createLossy<int>(1);";

const LOCALS: &str = "int wrap (0, 1) r; int wrap (0, 1) s;";

pub struct LivenessModel {
    pub members: Vec<String>,
    pub conditions: Vec<String>,
    /// `next`, `AX` and `EX` may be used.
    pub is_low_level: bool,
    /// The conditions may use `i`, an index below this.
    pub index_count: i64,
}

fn gen_fairness(rng: &Rng, percent: i64) -> &'static str {
    if rng.gen_bool(percent) { rng.choose(["fair ", "fair ", "strong fair "]) } else { "" }
}

fn gen_local_instruction(rng: &Rng) -> Instruction {
    weighted!(rng,
        3 => action("s := s + 1;"),
        1 => action("s := r;"),
        2 => Instruction::Either("s := 0;".into(), "s := 1;".into()),
    )
}

fn gen_instructions(rng: &Rng, has_alternatives: bool) -> Vec<Instruction> {
    let place = rng.choose_word("x y");
    let other = rng.choose_word("x y");
    let value = rng.gen_range(0..=1);
    let assumption = format!("assume {other} == {value}; ");
    let gen_write = || format!("{place} := {};", rng.choose_word("0 1 s"));
    weighted!(rng,
        4 => vec![action(gen_write())],
        1 => vec![action(format!("{place} := {place} + 1;"))],
        1 => vec![action(format!("r := {place};"))],
        2 => vec![guarded_action(format!("{other} == {value}"), gen_write())],
        1 => vec![conditional_action(format!("{other} == {value}"), gen_write())],
        1 => vec![conditional_action(format!("{other} == {value}"), format!("assume {} == 0;", rng.choose_word("s x y")))],
        3 => vec![action("lock(m);"), action("unlock(m);")],
        2 => vec![action("lock(m);"), action(gen_write()), action("unlock(m);")],
        4 => vec![gen_local_instruction(rng)],
        2 => {
            let modifier = gen_fairness(rng, if has_alternatives { 100 } else { 0 });
            let [first, second] = [gen_write(), "s := 0;".into()].map(|last| rng.gen_optional(25, &assumption).to_owned() + &last);
            vec![Instruction::FairEither(modifier, first, second)]
        },
        1 => vec![action(format!("{assumption}{}", gen_write()))],
        1 => vec![action(format!("s := Choose.range(0, 1); assume s == {other}; {}", gen_write()))],
        1 => vec![action("Semaphore.acquire(permits);"), action(gen_write()), action("Semaphore.release(permits);")],
        1 => vec![action(rng.choose(["Channel.send(channel, 1);".into(), format!("{place} := Channel.receive(channel);")]))],
    )
}

/// Generates an arbitrary small graph: one variable holds the current node, and each step is an edge.
fn gen_graph_model(rng: &Rng) -> LivenessModel {
    let node_count = rng.gen_range(2..=9);
    let mut members = vec!["int at;".into()];
    let has_alternatives = rng.gen_bool(30);
    for thread in 0..rng.gen_range(1..=4) {
        let steps = rng.gen_vec(1..=node_count + 1, |_| {
            let modifier = gen_fairness(rng, if has_alternatives { 30 } else { 0 });
            let from = rng.gen_range(0..=node_count - 1);
            let assumption = weighted!(rng,
                17 => String::new(),
                1 => "assume false; ".into(),
                2 => format!("assume at != {}; ", rng.gen_range(0..=node_count - 1)),
            );
            let action = format!("{assumption}at := {};", rng.gen_range(0..=node_count - 1));
            let comparison = rng.choose_word("== == == <=");
            format!(
                "{modifier}when at {comparison} {from} do {{ {action} }} {};",
                if rng.gen_bool(5) { "return" } else { "goto l" }
            )
        });
        members.push(format!("active {}thread T{thread}() {{ loc l: {} }}", gen_fairness(rng, 60), steps.join("\n")));
    }
    let gen_condition = |_| {
        (0..node_count)
            .filter(|_| rng.gen_bool(45))
            .map(|node| format!("at == {node}"))
            .chain(["at < 0".into()])
            .join(" || ")
    };
    LivenessModel { members, conditions: rng.gen_vec(3..=3, gen_condition), is_low_level: true, index_count: 0 }
}

/// Generates threads in which statements that can drop the transition follow `atomic` blocks, calls and choices.
fn gen_boundary_model(rng: &Rng) -> LivenessModel {
    let mut generator = BoundaryGenerator::new(rng, true);
    for depth in [2, 0] {
        generator.add_thread(&format!("active {}", gen_fairness(rng, 70)), depth);
    }
    let BoundaryGenerator { members, thread_conditions: mut conditions, .. } = generator;
    conditions.extend(["x == 0", "x == 1", "y == 1", "x == y"].map(String::from));
    LivenessModel {
        members,
        conditions: rng.gen_vec(3..=3, |_| rng.choose(&conditions).clone()),
        is_low_level: false,
        index_count: 0,
    }
}

pub fn gen_liveness_model(rng: &Rng) -> LivenessModel {
    weighted!(rng, 5 => gen_graph_model(rng), 4 => gen_boundary_model(rng), 11 => gen_script_model(rng), 10 => gen_copies_model(rng))
}

fn gen_indexed_instructions(rng: &Rng) -> Vec<Instruction> {
    weighted!(rng,
        2 => vec![guarded_action("owner == -1", "owner := me;"), action("owner := -1;")],
        1 => vec![guarded_action("owner == -1 || owner == me", "owner := Choose.range(0, C.N - 1);")],
        1 => vec![guarded_action("owner != me", "owner := me;")],
        1 => vec![action("ready[me] := !ready[me];")],
        1 => vec![guarded_action("!ready[me]", "ready[me] := true;"), action("ready[Choose.range(0, C.N - 1)] := false;")],
    )
}

/// Generates copies of one short thread, which symmetry reduction permutes.
fn gen_copies_model(rng: &Rng) -> LivenessModel {
    let copies = rng.choose([2, 3, 3, 3]);
    let is_indexed = rng.gen_bool(50);
    let has_alternatives = rng.gen_bool(15);
    let mut members = vec![format!("const C {{ N = {copies}; }}"), DECLARATIONS.into()];
    members.push("int owner := -1; boolean[] ready := new boolean[C.N];".into());
    let gen_part = |_| {
        if is_indexed && rng.gen_bool(70) {
            gen_indexed_instructions(rng)
        } else {
            gen_instructions(rng, has_alternatives)
        }
    };
    let instructions = rng.gen_vec(1..=2, gen_part).concat();
    let label_index = rng.gen_range(0..=instructions.len() as i64 - 1) as usize;
    let (parameter, argument) = if is_indexed { ("int me", "i") } else { ("", "") };
    let start_loop = format!("for i in 0 .. C.N do start W({argument}); end");
    let mut init_statements =
        Vec::from_iter(rng.gen_bool(25).then(|| format!("ready[{}] := true;", rng.gen_range(0..=1))));
    let is_active = rng.gen_bool(75);
    let has_main_thread = !is_active && rng.gen_bool(50);
    if has_main_thread {
        members.push(format!("main {}thread Main() {{ {start_loop} }}", gen_fairness(rng, 80)));
    } else if !is_active {
        init_statements.push(start_loop);
    }
    members.push(format!("init {{ {} }}", init_statements.join(" ")));
    let header =
        format!("{}{}thread W({parameter})", if is_active { "active [C.N] " } else { "" }, gen_fairness(rng, 90));
    let script = Script::new(header, LOCALS, instructions).with_loop(rng.gen_bool(90));
    let is_low_level = rng.gen_bool(60);
    members.push(if is_low_level {
        script.render_low_level(rng)
    } else {
        script.render_high_level(rng, Some(label_index))
    });
    let mut conditions = ["x == 0", "y == 1", "owner == -1", "(exists b in ready: b)"].map(String::from).to_vec();
    conditions.extend((0..copies).map(|count| format!("W@l{label_index} > {count}")));
    let subscript = rng.choose_word("i i i 0 C.N-1");
    if is_active && rng.gen_bool(60) {
        conditions.extend(vec![format!("W[{subscript}]@l{label_index}"); 6]);
        conditions.push(format!("(forall k in 0 .. C.N: W[k]@l{label_index})"));
    }
    if is_indexed && rng.gen_bool(50) {
        conditions.extend([
            format!("owner == {subscript}"),
            format!("ready[{subscript}]"),
            format!("ready[({subscript} + 1) % C.N]"),
            format!("x {} {subscript}", rng.choose_word("< >")),
        ]);
    }
    LivenessModel {
        members,
        conditions: rng.gen_vec(3..=3, |_| rng.choose(&conditions).clone()),
        is_low_level: is_low_level && !has_main_thread,
        index_count: copies,
    }
}

fn gen_script_model(rng: &Rng) -> LivenessModel {
    let mut members = vec![DECLARATIONS.into()];
    let mut conditions = ["x == 0", "x == 1", "y == 0", "y == 1", "x == y"].map(String::from).to_vec();
    let is_low_level = rng.gen_bool(30);
    let has_alternatives = rng.gen_bool(15);
    let fair_percent = rng.choose([0, 50, 100]);
    let thread_count = rng.gen_range(1..=3);
    let uses_remote_references = rng.gen_bool(20);
    for index in 0..thread_count {
        let mut instructions = rng.gen_vec(1..=3, |_| gen_instructions(rng, has_alternatives)).concat();
        let mut loop_start = rng.gen_bool(80).then(|| if rng.gen_bool(80) { 0 } else { instructions.len() - 1 });
        loop_start
            .take_if(|first| matches!(&instructions[*first], Instruction::Do(action) if action.contains("unlock") || action.contains("release")));
        if index == 0 && rng.gen_bool(20) {
            let started_thread =
                Script::new(format!("{}thread Late()", gen_fairness(rng, 70)), LOCALS, gen_instructions(rng, false));
            members.push(started_thread.render_low_level(rng));
            instructions.insert(0, action("start Late();"));
            instructions.insert(0, action(format!("y := {};", rng.gen_range(0..=1))));
            loop_start = loop_start.map(|first| first + 2);
        }
        let copies = if thread_count < 3 && index == thread_count - 1 && index > 0 || thread_count == 1 {
            rng.gen_range(1..=2)
        } else {
            1
        };
        let header = format!(
            "active [{copies}] {}{}thread W{index}()",
            rng.gen_optional(10, "daemon "),
            gen_fairness(rng, fair_percent)
        );
        let label_index = rng.gen_range(0..=instructions.len() as i64 - 1);
        let copy = rng.gen_range(0..=copies - 1);
        let script = Script { loop_start, ..Script::new(header, LOCALS, instructions) };
        let is_observed = rng.gen_bool(30);
        members.push(if is_low_level || rng.gen_bool(40) {
            script.render_low_level(rng)
        } else {
            script.render_high_level(rng, is_observed.then_some(label_index as usize))
        });
        if is_observed {
            conditions.push(format!("W{index}@l{label_index} > 0"));
        }
        if is_observed && uses_remote_references {
            conditions.push(format!("W{index}[{copy}]@l{label_index}"));
        }
        if uses_remote_references {
            conditions.push(format!("W{index}[{copy}].s == 1"));
        }
    }
    LivenessModel {
        members,
        conditions: rng.gen_vec(3..=3, |_| rng.choose(&conditions).clone()),
        is_low_level,
        index_count: 0,
    }
}
