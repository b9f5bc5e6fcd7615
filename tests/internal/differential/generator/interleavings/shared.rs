//! Threads on a few shared variables.

use itertools::Itertools;

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};

const LOCALS: &str = "int wrap (0, 2) r; int wrap (0, 2) s; Box own;";

/// Some of these alias each other, and an index may be a local or another shared place.
const PLACES: [&str; 9] = ["x", "y", "z", "cells[0]", "cells[1]", "cells[r]", "cells[x]", "box.v", "same.v"];

fn get_declarations() -> Vec<String> {
    let text = "record Box { int wrap (0, 2) v; }
int wrap (0, 2) x; int wrap (0, 2) y; int wrap (0, 2) z;
int wrap (0, 2)[] cells := new int wrap (0, 2)[3];
Box box := new Box; Box same := box;";
    vec![text.into()]
}

fn gen_local_instruction(rng: &Rng) -> Instruction {
    weighted!(rng,
        3 => action("s := s + 1;"),
        1 => action("s := r;"),
        1 => action("own := new Box; own.v := s;"),
        1 => Instruction::Either("s := 1;".into(), "s := 2;".into()),
    )
}

fn gen_shared_instruction(rng: &Rng, places: &[&str]) -> Instruction {
    let place = rng.choose(places);
    let other = rng.choose(places);
    let value = rng.gen_range(0..=2);
    weighted!(rng,
        4 => action(format!("{place} := {value};")),
        3 => action(format!("{place} := {other} + 1;")),
        2 => action(format!("r := {place};")),
        2 => action(format!("{place} := r + s + 1;")),
        2 => conditional_action(format!("{other} == {value}"), format!("{place} := {place} + 1;")),
        1 => guarded_action(format!("{other} != {value}"), format!("{place} := {};", rng.gen_range(0..=2))),
        1 => Instruction::Either(format!("{place} := {value};"), "s := s + 1;".into()),
        3 => gen_local_instruction(rng),
    )
}

/// Generates two reads and a check on their values, which fails as an assertion, a fault or a deadlock.
fn gen_observation(rng: &Rng, places: &[&str]) -> Vec<Instruction> {
    let condition = format!("r == {} && s == {}", rng.gen_range(0..=2), rng.gen_range(1..=2));
    let check = weighted!(rng,
        5 => action(format!("assert !({condition});")),
        1 => action(format!("s := 1 / ({condition} ? 0 : 1);")),
        1 => conditional_action(condition, "own := null; own.v := 1;"),
        1 => guarded_action(format!("!({condition})"), "r := 0;"),
    );
    vec![action(format!("r := {};", rng.choose(places))), action(format!("s := {};", rng.choose(places))), check]
}

fn gen_racing_threads(rng: &Rng, writer_count: i64) -> Vec<String> {
    let places = rng.gen_vec(1..=3, |_| rng.choose(PLACES));
    let mut threads = Vec::new();
    for index in 0..writer_count {
        let mut instructions = rng.gen_vec(2..=4, |_| gen_shared_instruction(rng, &places));
        if rng.gen_bool(20) {
            let helper = rng.gen_vec(1..=2, |_| gen_shared_instruction(rng, &places));
            let (header, launch) = weighted!(rng,
                1 => (format!("function help{index}()"), Instruction::Call(format!("help{index}()"))),
                1 => (format!("daemon thread Late{index}()"), action(format!("start Late{index}();"))),
            );
            threads.push(Script::new(header, LOCALS, helper).render(rng));
            rng.insert_randomly(&mut instructions, launch);
            threads.push(Script::new(format!("active daemon thread W{index}()"), LOCALS, instructions).render(rng));
        } else {
            let script = Script::new(format!("active daemon thread W{index}()"), LOCALS, instructions);
            threads.push(script.with_loop(rng.gen_bool(15)).render(rng));
        }
    }
    threads.push(Script::new("active thread Observer()", LOCALS, gen_observation(rng, &places)).render(rng));
    threads
}

pub fn gen_race_model(rng: &Rng) -> Vec<String> {
    let mut threads = gen_racing_threads(rng, rng.gen_range(1..=3));
    rng.shuffle(&mut threads);
    [get_declarations(), threads].concat()
}

pub fn gen_spin_loop_model(rng: &Rng) -> Vec<String> {
    let mut threads = gen_racing_threads(rng, 1);
    for index in 0..rng.gen_range(1..=2) {
        let mut instructions = rng.gen_vec(0..=1, |_| gen_shared_instruction(rng, &PLACES[..3]));
        let loop_start = Some(instructions.len());
        instructions.extend(rng.gen_vec(1..=2, |_| gen_local_instruction(rng)));
        let script = Script::new(format!("active daemon thread Spinner{index}()"), LOCALS, instructions);
        threads.push(Script { loop_start, ..script }.render(rng));
    }
    rng.shuffle(&mut threads);
    [get_declarations(), threads].concat()
}

/// No two threads access the same place, so only the property makes their order matter.
pub fn gen_write_order_model(rng: &Rng) -> Vec<String> {
    let mut places = ["x", "y", "z", "cells[0]", "cells[1]", "box.v"];
    rng.shuffle(&mut places);
    let mut members = get_declarations();
    let mut conjuncts = Vec::new();
    for (index, place) in places.iter().take(rng.gen_range(2..=3) as usize).enumerate() {
        let mut instructions = rng.gen_vec(1..=3, |_| action(format!("{place} := {};", rng.gen_range(0..=2))));
        for _ in 0..rng.gen_range(0..=2) {
            rng.insert_randomly(&mut instructions, gen_local_instruction(rng));
        }
        let location = rng.gen_range(0..=instructions.len() as i64 - 1);
        let locations = 0..instructions.len();
        let script = Script::new(format!("active thread W{index}()"), LOCALS, instructions).with_loop(rng.gen_bool(15));
        if rng.gen_bool(30) {
            members.push(script.render_low_level(rng));
            let location_sum = locations.map(|location_index| format!("W{index}@l{location_index}")).join(" + ");
            conjuncts
                .push(weighted!(rng, 2 => format!("W{index}@l{location} == 1"), 1 => format!("{location_sum} == 0")));
        } else {
            members.push(script.render(rng));
            conjuncts.push(format!(
                "{} == {}",
                place.replace("box", rng.choose_word("box same")),
                rng.gen_range(0..=2)
            ));
        }
    }
    let mut condition = conjuncts.iter().join(" && ");
    if !condition.contains('@') && rng.gen_bool(30) {
        members.push(format!("fun seen() returns boolean = {condition};"));
        condition = "seen()".into();
    }
    members.push(weighted!(rng,
        1 => format!("invariant never: !({condition});"),
        1 => format!("reachable once: {condition};"),
    ));
    members
}
