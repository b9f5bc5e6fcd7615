//! Copies of one thread, anonymous or with an index that is used only for subscripts and equality.

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};
use super::super::text::render_braced;

const DECLARATIONS: &str = "typealias Id int (-1, C.N - 1);
record Token { int wrap (0, 2) v; }
int wrap (0, 2) total; lock m := new lock; Token token;
Id owner := -1; Id latest := -1;
int wrap (0, 2)[] phase := new int wrap (0, 2)[C.N];
Id[] peer := new Id[C.N];
tid[] workers := new tid[C.N];";

const LOCALS: &str = "Id seen := -1; int wrap (0, 2) r; Token mine;";

fn gen_anonymous_instructions(rng: &Rng) -> Vec<Instruction> {
    let value = rng.gen_range(0..=2);
    weighted!(rng,
        3 => vec![action("r := total;"), action("total := r + 1;")],
        2 => vec![conditional_action(format!("total == {value}"), "r := r + 1;")],
        1 => vec![Instruction::Either("total := total + 1;".into(), "r := 2;".into())],
        2 => vec![action("lock(m);"), action("total := total + 1;"), action("unlock(m);")],
        1 => vec![action("lock(m); notify(m); wait(m);"), action("unwait(m); unlock(m);")],
        2 => vec![action("mine := new Token; token := mine;"), conditional_action("token == mine", "total := total + 1;")],
    )
}

fn gen_indexed_instructions(rng: &Rng) -> Vec<Instruction> {
    let value = rng.gen_range(0..=2);
    weighted!(rng,
        3 => vec![action("phase[me] := phase[me] + 1;")],
        2 => vec![guarded_action("owner == -1", "owner := me;"), action("phase[me] := 2;"), action("owner := -1;")],
        2 => vec![conditional_action("owner == -1", "owner := me;"), conditional_action("owner == me", "phase[me] := 2;")],
        3 => vec![action("seen := latest; latest := me;"), conditional_action("seen != -1", "phase[seen] := phase[seen] + 1;")],
        2 => vec![action("peer[me] := latest;"), action("latest := me;")],
        1 => vec![action("seen := peer[me];"), conditional_action("seen != -1 && peer[seen] == me", "total := total + 1;")],
        2 => vec![conditional_action(format!("(forall j in 0 .. C.N : j == me || phase[j] != {value})"), "phase[me] := 2;")],
        3 => gen_anonymous_instructions(rng),
    )
}

fn gen_asymmetric_instruction(rng: &Rng) -> Instruction {
    weighted!(rng,
        2 => conditional_action(format!("me == {}", rng.choose(["0", "1", "C.N - 1"])), "total := total + 1;"),
        1 => conditional_action("latest != -1 && me < latest", "phase[me] := 2;"),
        1 => action("phase[(me + 1) % C.N] := 1;"),
        1 => action(format!("phase[{}] := 1;", rng.gen_range(0..=1))),
        1 => action("total := me;"),
        1 => action(format!("{} := 1;", rng.choose_word("owner latest"))),
    )
}

fn gen_property(rng: &Rng, is_indexed: bool, is_asymmetric: bool) -> String {
    let value = rng.gen_range(1..=2);
    let total = format!("total == {}", rng.gen_range(0..=2));
    let condition = weighted!(rng,
        i64::from(!is_indexed) => "total == 2".into(),
        i64::from(!is_indexed) => format!("{total} && token != null && !lockAvailable(m)"),
        i64::from(is_indexed) * 2 => format!("(count j in 0 .. C.N : phase[j] == {value}) > 1 && {total}"),
        i64::from(is_indexed) => format!("latest != -1 && phase[latest] == {value}"),
        i64::from(is_indexed) => format!("(exists j in 0 .. C.N : peer[j] != -1 && phase[peer[j]] == {value})"),
        i64::from(is_asymmetric) * 20 => format!("phase[{}] == {value} && phase[C.N - 1] == 0", rng.gen_range(0..=1)),
    );
    weighted!(rng, 2 => format!("invariant never: !({condition});"), 1 => format!("reachable once: {condition};"))
}

pub fn gen_symmetric_model(rng: &Rng) -> Vec<String> {
    let is_indexed = rng.gen_bool(70);
    let is_asymmetric = is_indexed && rng.gen_bool(35);
    let mut instructions = rng
        .gen_vec(1..=3, |_| if is_indexed { gen_indexed_instructions(rng) } else { gen_anonymous_instructions(rng) })
        .concat();
    let copies = if instructions.len() > 4 { 2 } else { rng.choose([2, 3, 3]) };
    let mut members = vec![format!("const C {{ N = {copies}; }}"), DECLARATIONS.into()];
    let has_property = rng.gen_bool(60);
    let has_asymmetric_property = rng.gen_bool(30);
    if is_asymmetric && !(has_property && has_asymmetric_property) {
        rng.insert_randomly(&mut instructions, gen_asymmetric_instruction(rng));
    }
    if has_property {
        members.push(gen_property(rng, is_indexed, is_asymmetric && has_asymmetric_property));
    } else {
        let thread_variable = if is_indexed { "phase[me]" } else { "r" };
        instructions.push(action(format!(
            "assert !({thread_variable} == {} && total == {});",
            rng.gen_range(0..=2),
            rng.gen_range(0..=2)
        )));
    }
    let (parameter, argument) = if is_indexed { ("int me", "i") } else { ("", "") };
    let mut init_statements = vec!["for i in 0 .. C.N do peer[i] := -1; end".to_string()];
    let start_loop =
        format!("for i in 0 .. C.N do {}start Worker({argument}); end", rng.gen_optional(50, "workers[i] := "));
    let active_modifier = weighted!(rng,
        3 => "active [C.N] ",
        1 => {
            init_statements.push(start_loop);
            ""
        },
        1 => {
            let start_loop = if rng.gen_bool(50) { format!("atomic {start_loop} end") } else { start_loop };
            members.push(render_braced("main thread Main()", &[start_loop]));
            ""
        },
    );
    let worker = Script::new(format!("{active_modifier}daemon thread Worker({parameter})"), LOCALS, instructions);
    members.extend([render_braced("init", &init_statements), worker.with_loop(rng.gen_bool(25)).render(rng)]);
    members
}
