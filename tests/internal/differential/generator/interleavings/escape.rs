//! An owner works on an object before and after another thread can reach it.

use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, guarded_action};

const DECLARATIONS: &str = "use Stack; use Multiset; use Channel;
record Box { int (0, 3) v; Box inner; }
throwable record BoxException { Box content; }
value record Wrapper { Box content; }
Box shared; Box holder := new Box; Box[] slots := new Box[2]; Wrapper wrapper; BoxException exception := new BoxException;
Stack.type<Box> stack := Stack.create<Box>();
Multiset.type<Box> bag := Multiset.create<Box>();
Channel.type<Box> channel := Channel.create<Box>(1);";

const THROWER: &str = "function throwBox(Box b) { BoxException p; p := new BoxException; p.content := b; throw p; }
function publishByException(Box b) { BoxException caught; try throwBox(b); catch (BoxException caught) exception := caught; end }";

/// Returns the instruction that publishes `local`, and the one that loads it into `found`: `None` if `found` is a
/// thread parameter.
fn gen_publication(rng: &Rng) -> (Instruction, Option<Instruction>) {
    let load_from = |place: &str| Some(guarded_action(format!("{place} != null"), format!("found := {place};")));
    let publish_in = |place: &str| (action(format!("{place} := local;")), load_from(place));
    weighted!(rng,
        3 => publish_in(rng.choose_word("shared holder.inner slots[1]")),
        1 => (action("alias := holder; alias.inner := local;"), load_from("holder.inner")),
        1 => (action("wrapper := Wrapper(local);"), load_from("wrapper.content")),
        1 => (Instruction::Call("publish(local)".into()), load_from("shared")),
        2 => (Instruction::Call("publishByException(local)".into()), load_from("exception.content")),
        2 => (action("start Other(local);"), None),
        1 => {
            let top = guarded_action("!Stack.isEmpty(stack)", "found := Stack.getTop(stack);");
            (action("Stack.push(stack, local);"), Some(top))
        },
        1 => (action("Multiset.add(bag, local);"), Some(action("found := Multiset.take(bag, m -> m != null);"))),
        1 => (action("Channel.send(channel, local);"), Some(action("found := Channel.receive(channel);"))),
    )
}

pub fn gen_escape_model(rng: &Rng) -> Vec<String> {
    let (release, acquire) = gen_publication(rng);
    // The checked object may escape only transitively, through a field of the published one.
    let (checked_object, field) = rng.choose([("local", "v"), ("local", "v"), ("part", "inner.v")]);
    let write = |value: i64| action(format!("{checked_object}.v := {value};"));
    let mut owner =
        vec![action("local := new Box; part := new Box; local.inner := part;"), write(1), write(0), release];
    let mut other = Vec::from_iter(acquire.clone());
    weighted!(rng,
        // The field is 1 only while the object is thread-local, and 2 only briefly after it escapes.
        2 => {
            owner.extend([write(2), write(0)]);
            other.push(action(format!("assert found.{field} != {};", rng.choose_word("1 2 2 3"))));
        },
        1 => {
            owner.extend([action(format!("r := {checked_object}.v;")), action(format!("assert r == {checked_object}.v;"))]);
            other.push(action(format!("found.{field} := {};", rng.choose_word("0 3"))));
        },
    );
    if rng.gen_bool(30) {
        owner.extend([action("local := new Box; part := local;"), write(3)]);
    }
    let other = match acquire {
        Some(_) => Script::new("active daemon thread Other()", "Box found;", other),
        None => Script::new("thread Other(Box found)", "", other),
    };
    let owner = Script::new("active thread Owner()", "Box local; Box part; Box alias; int r;", owner);
    let publish = Script::new("function publish(Box b)", "", vec![action("shared := b;")]);
    let mut bodies = [owner, other, publish].map(|script| script.render(rng));
    rng.shuffle(&mut bodies);
    [DECLARATIONS, THROWER].map(String::from).into_iter().chain(bodies).collect()
}
