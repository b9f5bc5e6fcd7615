//! Threads whose shared accesses mostly commute: one sender and one receiver for each buffer, and one owner for each
//! key, element or object. Some models break that pattern once.

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};
use super::gen_assertions;

const LOCALS: &str = "int wrap (0, 3) r;";

fn gen_script(rng: &Rng, header: &str, mut instructions: Vec<Instruction>, is_checked: bool) -> String {
    instructions.extend(is_checked.then(|| gen_assertions(rng, 100, &["r == 0", "r == 1", "r == 2", "r == 3"])));
    Script::new(header, LOCALS, instructions).render(rng)
}

/// A producer and a consumer, which may have to request a message. `step` shows whether an `atomic` was torn.
fn gen_pipeline(rng: &Rng) -> Vec<String> {
    let (declaration, send, receive, size) = if rng.gen_bool(25) {
        ("Queue.type<int> buffer := Queue.create<int>();".into(), "Queue.enqueue", "Queue.dequeue", "Queue.size")
    } else {
        let create = weighted!(rng, 4 => "create", 2 => "createLossy", 2 => "createReordering");
        let declaration = format!("Channel.type<int> buffer := Channel.{create}<int>({});", rng.gen_range(1..=2));
        (declaration, "Channel.send", "Channel.receive", "Channel.size")
    };
    let gen_transfer = |transfer: String| {
        weighted!(rng,
            12 => action(transfer),
            3 => Instruction::Either(transfer, "r := r + 1;".into()),
            1 => conditional_action(format!("{size}(buffer) == 1"), "r := r + 2;"),
        )
    };
    let mut producer = rng.gen_vec(1..=3, |index| gen_transfer(format!("{send}(buffer, {});", index + 1)));
    let mut consumer = rng.gen_vec(1..=2, |_| gen_transfer(format!("r := 2 * r + {receive}(buffer);")));
    if rng.gen_bool(70) {
        rng.insert_randomly(&mut producer, guarded_action("isRequested", "r := 0;"));
        rng.insert_randomly(&mut consumer, action("isRequested := true;"));
    }
    let mut members = vec![format!("use Queue; use Channel; int step; boolean isRequested; {declaration}")];
    let producer_count = 1 + i64::from(rng.gen_bool(15));
    members.push(gen_script(rng, &format!("active [{producer_count}] daemon thread Producer()"), producer, false));
    if rng.gen_bool(25) {
        let first = format!("step := 1; r := {receive}(buffer); step := 0;");
        members.push(format!("active daemon thread Consumer() {{ {LOCALS} atomic {first} end }}"));
        members.push("active daemon thread Observer() { assert step == 0; }".into());
    } else {
        members.push(gen_script(rng, "active daemon thread Consumer()", consumer, true));
    }
    rng.shuffle(&mut members[1..]);
    members
}

fn gen_owned_access(rng: &Rng, storage: &str) -> Instruction {
    let key = weighted!(rng, 14 => "me", 1 => "0", 1 => "1 - me");
    let (read, write) = match storage {
        "table" => (format!("Map.getOrElse(table, {key}, 0)"), format!("Map.put(table, {key}, r + me + 1);")),
        "members" => (
            format!("(Set.isMember(members, {key}) ? 1 : 0)"),
            format!("Set.{}(members, {key});", rng.choose_word("add add remove")),
        ),
        "cells" => (format!("cells[{key}]"), format!("cells[{key}] := r + me + 1;")),
        _ => (format!("nodes[{key}].value"), format!("nodes[{key}].value := r + me + 1;")),
    };
    weighted!(rng,
        6 => action(write),
        6 => action(format!("r := r + {read};")),
        1 => guarded_action(format!("{read} != 1"), "r := r + 1;"),
        1 => action("r := r + Set.size(members) + Map.size(table);"),
    )
}

/// Two copies of a thread, each with its own entry of one container.
fn gen_partition(rng: &Rng) -> Vec<String> {
    let storage = rng.choose_word("table members cells nodes nodes");
    let second_node = weighted!(rng, 1 => "new Node", 1 => "nodes[0]");
    let instructions = rng.gen_vec(2..=3, |_| gen_owned_access(rng, storage));
    vec![
        "use Map; use Set; record Node { int value; } Node[] nodes := new Node[2]; int[] cells := new int[2];".into(),
        "Map.type<int, int> table := Map.create<int, int>(); Set.type<int> members := Set.create<int>();".into(),
        format!("init {{ nodes[0] := new Node; nodes[1] := {second_node}; }}"),
        gen_script(rng, "active [2] daemon thread Owner(int me)", instructions, true),
    ]
}

/// Threads that add to a multiset, which commutes, and sometimes read it or remove from it.
fn gen_accumulator(rng: &Rng) -> Vec<String> {
    let gen_thread = |index: i64| {
        let instructions = rng.gen_vec(1..=3, |_| {
            let element = rng.gen_range(0..=1);
            weighted!(rng,
                5 => action(format!("Multiset.add(tokens, {element});")),
                1 => action(format!("Multiset.remove(tokens, {element});")),
                2 => action(format!("r := 2 * r + Multiset.frequency(tokens, {element});")),
                1 => action("r := r + Multiset.size(tokens);"),
            )
        });
        gen_script(rng, &format!("active daemon thread Worker{index}()"), instructions, index == 0)
    };
    let mut members = vec!["use Multiset; Multiset.type<int> tokens := Multiset.create<int>();".into()];
    members.extend((0..rng.gen_range(2..=3)).map(gen_thread));
    members
}

pub fn gen_mailbox_model(rng: &Rng) -> Vec<String> {
    weighted!(rng, 3 => gen_pipeline(rng), 3 => gen_partition(rng), 1 => gen_accumulator(rng))
}
