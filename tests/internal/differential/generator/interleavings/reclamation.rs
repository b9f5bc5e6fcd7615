//! Threads that use atomic operations, and that free and reallocate the objects which they operate on.

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};

const DECLARATIONS: &str = "record Box { int wrap (0, 3) v; }
record Large extends Box { int (1, 2) extra; }
int wrap (0, 3) x; int wrap (0, 3)[] cells := new int wrap (0, 3)[2]; Box fixed := new Box;
map<int, int wrap (0, 3)> table := map(0 -> 0);";

/// An object type, with the expressions that use it.
struct Shape {
    ty: &'static str,
    allocations: &'static [&'static str],
    /// Selects an `int wrap (0, 3)` of an object.
    selector: &'static str,
}

const SHAPES: [Shape; 2] = [
    Shape { ty: "Box", allocations: &["new Box", "new Box(1)", "new Box(2)", "new Large"], selector: ".v" },
    Shape { ty: "int wrap (0, 3)[]", allocations: &["new int wrap (0, 3)[1]", "[2, 1]"], selector: "[0]" },
];

fn gen_atomic_instruction(rng: &Rng, target: &str) -> Instruction {
    let value = rng.gen_range(0..=3);
    weighted!(rng,
        1 => action(format!("r := load({target});")),
        1 => guarded_action(format!("load({target}, seq_cst) != 3"), "fence(seq_cst);"),
        1 => action(format!("store({target}, {value});")),
        3 => action(format!("r := {}({target}, {value});", rng.choose_word("swap fetchAdd fetchOr fetchAnd"))),
        2 => action(format!("r := {}({target}, r, {value}) ? 1 : 2;", rng.choose_word("cas weakCas"))),
    )
}

fn gen_worker_instructions(rng: &Rng, shape: &Shape, target: &str) -> Vec<Instruction> {
    let allocation = rng.choose(shape.allocations);
    weighted!(rng,
        3 => vec![gen_atomic_instruction(rng, target)],
        4 => vec![action(format!("own := swap(slot, {allocation});")), action("free(own);")],
        1 => vec![action(format!("own := {allocation};")), action("free(own);")],
        // The dangling reference of a thread-local object may be published by another thread.
        1 => vec![action(format!("own := {allocation};")), action("free(own);"), action("assert own != slot;")],
        1 => vec![
            action(format!("own := {allocation};")),
            action(format!("own{} := 3;", shape.selector)),
            action("store(slot, own);"),
        ],
        // The allocation is undone if the guard is false.
        1 => vec![action(format!("own := {allocation};")), guarded_action("x != 1", "slot := own;")],
    )
}

fn gen_observer_instructions(rng: &Rng, shape: &Shape, target: &str) -> Vec<Instruction> {
    let selector = shape.selector;
    weighted!(rng,
        2 => vec![action(format!("r := load({target});")), action(format!("assert r != {};", rng.gen_range(1..=3)))],
        1 => vec![action("own := load(slot);"), gen_atomic_instruction(rng, &format!("own{selector}"))],
        // Only a reuse brings a replaced object back.
        2 => vec![
            action("own := load(slot);"),
            guarded_action("slot != own", "r := 1;"),
            action("assert !cas(slot, own, own);"),
        ],
        1 => vec![action("own := load(slot);"), conditional_action("x == 1", "free(own);")],
    )
}

pub fn gen_reclamation_model(rng: &Rng) -> Vec<String> {
    let shape = rng.choose(&SHAPES);
    let target = rng.choose_word("x x cells[1] fixed.v table[0]");
    let locals = format!("{} own; int wrap (0, 3) r;", shape.ty);
    let mut members = vec![DECLARATIONS.into(), format!("{} slot := {};", shape.ty, shape.allocations[0])];
    let thread_count = rng.gen_range(1..=2);
    for index in 0..thread_count {
        let copy_count = if thread_count == 1 { 2 } else { 1 };
        let instructions = rng.gen_vec(1..=2, |_| gen_worker_instructions(rng, shape, target)).concat();
        let script = Script::new(format!("active [{copy_count}] daemon thread Worker{index}()"), &locals, instructions);
        members.push(script.with_loop(rng.gen_bool(10)).render(rng));
    }
    let observer = gen_observer_instructions(rng, shape, target);
    members.push(Script::new("active daemon thread Observer()", &locals, observer).render(rng));
    members
}
