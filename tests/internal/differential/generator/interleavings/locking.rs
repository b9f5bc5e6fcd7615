//! Critical sections that break an invariant and restore it, and one check that may read without the right lock.

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action};

const DECLARATIONS: &str = "record Account { int wrap (0, 3) v; }
lock m := new lock; lock other := new lock; lock current := m;
Account account := new Account;
int wrap (0, 3) x; int wrap (0, 3)[] cells := new int wrap (0, 3)[2];
int wrap (0, 2) visits; boolean skipLocking;";

const LOCALS: &str = "lock held; boolean skips; int wrap (0, 3) r;";

fn wrap_in_lock(lock: &str, body: Vec<Instruction>) -> Vec<Instruction> {
    [vec![action(format!("lock({lock});"))], body, vec![action(format!("unlock({lock});"))]].concat()
}

pub fn gen_locking_model(rng: &Rng) -> Vec<String> {
    let (data, lock) = rng.choose([("x", "m"), ("cells[1]", "m"), ("account.v", "m"), ("account.v", "account")]);
    let (increment, decrement) = (action(format!("{data} := {data} + 1;")), action(format!("{data} := {data} - 1;")));
    let check = action(format!("assert {data} == 0;"));
    let mut update = wrap_in_lock(lock, vec![increment.clone(), action("visits := visits + 1;"), decrement.clone()]);
    let mut reader = wrap_in_lock(lock, vec![check.clone()]);
    let mut interferer = None;
    weighted!(rng,
            4 => {},
            1 => update = wrap_in_lock(lock, update),
            1 => reader = vec![check],
            1 => reader = wrap_in_lock("other", vec![check]),
            1 => {
                reader = wrap_in_lock(lock, vec![action("r := visits;")]);
                reader.push(conditional_action("r == 1", format!("assert {data} == 0;")));
            },
            1 => update = [wrap_in_lock(lock, vec![increment]), wrap_in_lock(lock, vec![decrement])].concat(),
            1 => {
                let unless_skipping = |action: &str| conditional_action("!skips", format!("{action}({lock});"));
                reader = vec![action("skips := skipLocking;"), unless_skipping("lock"), check, unless_skipping("unlock")];
                interferer = Some(conditional_action(format!("visits == {}", rng.gen_range(1..=2)), "skipLocking := true;"));
            },
            // The variable that names the lock changes.
            1 => {
                let wrap_in_current_lock = |body| [vec![action("held := current;")], wrap_in_lock("held", body)].concat();
    update = wrap_in_current_lock(vec![increment, decrement]); reader = wrap_in_current_lock(vec![check]);
                interferer = Some(action(format!("current := {};", rng.choose_word("m other"))));
            },
            // `wait` releases the lock in the middle of the section.
            1 => {
                let wait = action(format!("wait({lock});")); let unwait = action(format!("unwait({lock});"));
                let mut body = vec![increment, decrement];
                let index = rng.gen_range(0..=2) as usize;
                body.splice(index..index, [wait, unwait]);
                update = wrap_in_lock(lock, body);
                reader = wrap_in_lock(lock, vec![action(format!("notify({lock});")), check]);
            },
        );
    let copies = rng.gen_range(1..=2);
    let updater = Script::new(format!("active [{copies}] daemon thread Updater()"), LOCALS, update);
    let mut bodies = vec![
        updater.with_loop(rng.gen_bool(30)).render(rng),
        Script::new("active daemon thread Reader()", LOCALS, reader).with_loop(rng.gen_bool(30)).render(rng),
    ];
    bodies.extend(
        interferer.map(|instruction| Script::new("active thread Interferer()", "", vec![instruction]).render(rng)),
    );
    rng.shuffle(&mut bodies);
    [vec![DECLARATIONS.into()], bodies].concat()
}
