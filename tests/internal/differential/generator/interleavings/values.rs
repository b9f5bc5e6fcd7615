//! Copies of one thread that keep their indices in immutable collections and unions, and select from them.

use super::super::rng::Rng;
use super::super::text::{render_block, render_braced};

const DECLARATIONS: &str = "typealias Id int (-1, C.N - 1);
typealias Small int wrap (0, 2);
enum Colour { RED, GREEN }
value enum Message { Ask { Id from; } Reply { Small v; Id from; Id to; } Stop { } }
value record Vote { Small round := 1; Id voter := -1; set<Id> witnesses; }
record Node { Small v := 1; Id owner := -1; }
set<Message> sent;
bag<Small> pool;
set<Id> members;
seq<Id> line;
map<Id, Small> score;
set<Node> nodes;
Vote vote := Vote(1, -1, set());
Small total;
tid last;
Small[] phase := new Small[C.N];
Small[] pair := [1, 2];
function bump(Small v) returns Small { total := total + v; return total; }";

fn gen_condition(rng: &Rng) -> String {
    let value = rng.gen_range(0..=2);
    weighted!(rng,
        2 => format!("total == {value}"),
        2 => "me in members".into(),
        1 => "me in line".into(),
        1 => format!("me in score && score[me] == {value}"),
        1 => format!("score[me] == {value}"),
        1 => format!("pool[{value}] > 0"),
        1 => format!("pool {} bag({value}, 1)", rng.choose_word("<= >=")),
        1 => format!("vote.witnesses {} members", rng.choose_word("<= >= ==")),
        1 => "Message.Ask(me) in sent".into(),
        1 => "last == self".into(),
        1 => format!("(exists n in nodes: n.v == {value})"),
        1 => "(forall i, j in members where i != j: phase[i] != phase[j])".into(),
        1 => "(exists m in sent, i in 0 .. C.N: m is Ask && m.from == i && phase[i] == 0)".into(),
        1 => format!("(count c in Colour, v in pool: v == {value}) > 1"),
        1 => format!("(sum i in 0 .. C.N where i != me: phase[i]) == {value}"),
        1 => format!("pool.size > 0 && ({} v in pool: v) == {value}", rng.choose_word("min max")),
        1 => "seq(phase[i] for i in 0 .. C.N)[0] == 1".into(),
    )
}

fn gen_action(rng: &Rng) -> String {
    let value = rng.gen_range(0..=2);
    weighted!(rng,
        3 => "phase[me] := phase[me] + 1;".into(),
        2 => "total := total + 1;".into(),
        3 => "sent := sent + set(Message.Ask(me));".into(),
        1 => "sent := set(Message.Stop) + sent;".into(),
        3 => format!("members := members {} set(me);", rng.choose_word("+ + - &")),
        2 => "pool := pool.size < 3 ? pool + bag(total) : pool - pool;".into(),
        1 => format!("pool := pool {} bag({value}, 1);", rng.choose_word("- &")),
        2 => "line := line.size < 2 ? line + seq(me) : line[1 .. line.size];".into(),
        1 => "line := line.size < 2 ? seq(me) + line : line[0 .. 1];".into(),
        2 => "score[me] := total;".into(),
        1 => "score := score + map(i -> phase[i] for i in members);".into(),
        1 => format!("score := score - {};", rng.choose(["members", "set(me)"])),
        1 => "members := set(m.from for m in sent where !(m is Stop));".into(),
        1 => "vote := vote with { voter := me, witnesses := members };".into(),
        1 => format!("nodes := nodes.size < 2 ? nodes + set(new Node({})) : set();", rng.choose(["total, me", "2", ""])),
        1 => "last := self;".into(),
        1 => "pair := [pair[1], total];".into(),
    )
}

/// Returns a `with` clause, and an action that uses its variables.
fn gen_selection(rng: &Rng) -> (&'static str, &'static str) {
    rng.choose([
        (
            "with m in sent where m is Ask && m.from != me",
            "sent := sent - set(m) + set(Message.Reply(total, me, m.from));",
        ),
        ("with m in sent where m is Reply && m.to == me", "phase[m.from] := m.v;"),
        ("with m in sent", "phase[m.from] := 1;"),
        ("with i in 0 .. C.N where phase[i] == 0", "phase[i] := 1;"),
        ("with i, j in 0 .. C.N where i != j && phase[i] != 0", "phase[j] := phase[i];"),
        ("with i in members, v in Small where v != phase[i]", "phase[i] := v;"),
        ("with v in pool", "pool := pool - bag(v);"),
        ("with v in pair", "total := v;"),
        ("with i in score", "score[i] := score[i] + 1;"),
        ("with n in nodes where n.owner != me", "n.v := n.v + 1;"),
        ("with c in Colour", "total := c == Colour.RED ? 0 : 2;"),
    ])
}

fn gen_loop(rng: &Rng) -> String {
    let any = rng.gen_optional(60, "any ");
    let header = rng.choose([
        format!("{any}i in 0 .. C.N"),
        format!("{any}i in line"),
        "any i in members".into(),
        "any i in score".into(),
    ]);
    weighted!(rng,
        1 => format!("for {any}v in phase do total := total + total + v; end"),
        4 => format!("for {header} do {} end", rng.choose([
            "phase[i] := phase[i] + 1;",
            "phase[i] := phase[me] + 1;",
            "score[i] := phase[i];",
            "if phase[i] == 0 do sent := sent + set(Message.Ask(i)); end",
            "total := total + total + phase[i];",
            "vote := vote with { voter := i }; if phase[i] == 1 do break; end",
        ])),
    )
}

fn gen_statement(rng: &Rng) -> String {
    let (clause, action) = gen_selection(rng);
    let statement = weighted!(rng,
        5 => gen_action(rng),
        2 => format!("if {} do {} end", gen_condition(rng), gen_action(rng)),
        2 => format!("{clause} do {action} end"),
        2 => {
            let guard = if rng.gen_bool(30) { format!("when <{}> ", gen_condition(rng)) } else { String::new() };
            let (other_clause, other_action) = gen_selection(rng);
            let otherwise = rng.gen_optional(60, "else do skip; ");
            format!("choose {guard}{clause} do {action} {other_clause} do {other_action} {otherwise}end")
        },
        3 => gen_loop(rng),
        1 => format!("if total < 2 do set<Id> seen := members; {} members := members + seen; end", gen_action(rng)),
        1 => "phase[me] := bump(1) + bump(phase[me]);".into(),
        1 => "for any m in sent do match m case Ask(from) do phase[from] := 2; case Reply, Stop do total := 1; end end".into(),
    );
    if rng.gen_bool(45) {
        format!("atomic {} {statement} end", if rng.gen_bool(30) { gen_action(rng) } else { String::new() })
    } else {
        statement
    }
}

fn gen_step(rng: &Rng, jump: &str) -> String {
    let guard = if rng.gen_bool(25) { format!("when {} ", gen_condition(rng)) } else { String::new() };
    let (clause, action) =
        if rng.gen_bool(50) { gen_selection(rng) } else { ("", "Small previous := total; pair[0] := previous;") };
    let visibility = rng.gen_optional(15, "invisible ");
    format!("{guard}{clause} do {visibility}{{ {action} {} }} {jump};", gen_action(rng))
}

/// Only for low-level bodies, whose transitions do not depend on how local steps are merged.
fn gen_transition_property(rng: &Rng) -> &'static str {
    rng.choose([
        "constraint bounded: total < 2;",
        "constraint bounded: sent.size + members.size < 3;",
        "step growing: old(sent) <= sent;",
        "step growing: forall i in 0 .. C.N: phase[i] >= old(phase[i]);",
        "step stable: old(total) == 1 => members == old(members);",
    ])
}

pub fn gen_values_model(rng: &Rng) -> Vec<String> {
    let length = rng.gen_range(2..=4);
    let assertion = format!("assert !({});", gen_condition(rng));
    let is_low_level = rng.gen_bool(35);
    let code = if is_low_level {
        let render_location = |index| {
            let jump = format!("goto l{}", index + 1);
            format!("loc l{index}: {}", rng.gen_vec(1..=2, |_| gen_step(rng, &jump)).join(" "))
        };
        (0..length).map(render_location).chain([format!("loc l{length}: do {{ {assertion} }} return;")]).collect()
    } else {
        let statements: Vec<_> = (0..length).map(|_| gen_statement(rng)).chain([assertion]).collect();
        if length == 2 && rng.gen_bool(30) { vec![render_block("while true do", &statements)] } else { statements }
    };
    let copies = if length == 2 { rng.choose([2, 3]) } else { 2 };
    let initial_content = rng.gen_optional(
        60,
        "members := set(i for i in 0 .. C.N); score := map(i -> 0 for i in members); pool := bag(1, 1);",
    );
    vec![
        format!("const C {{ N = {copies}; }}"),
        DECLARATIONS.into(),
        format!("init {{ {initial_content} }}"),
        render_braced("active [C.N] daemon thread Worker(int me)", &code),
        if is_low_level && rng.gen_bool(50) { gen_transition_property(rng).into() } else { String::new() },
    ]
}
