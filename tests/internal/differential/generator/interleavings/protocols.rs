//! Indexed threads that exchange indices and chosen values through collections, with loops over all indices. The
//! iterations of some loops commute, and those of others do not.

use itertools::Itertools;

use super::super::rng::Rng;
use super::super::text::render_braced;

const DECLARATIONS: &str = "use Choose; use Set; use Multiset; use Map; use Queue;
value record Message { int sender; int receiver; int content; }
record Node { int wrap (0, 2) phase; int content; Set.type<int> votes; Queue.type<int> inbox; }
Node[] nodes := new Node[C.N];
int wrap (0, 2)[] phase := new int wrap (0, 2)[C.N];
int wrap (0, 2)[] saved := new int wrap (0, 2)[C.N];
boolean[][] links := new boolean[C.N][C.N];
Set.type<Message> network := Set.create<Message>();
Multiset.type<int> tokens := Multiset.create<int>();
Map.type<int, int> table := Map.create<int, int>();
Queue.type<int> log := Queue.create<int>();
int last := -1; int decided := -1; int total; boolean flag;";

/// Statements about the index `j`, whose order among all `j` cannot be observed if each is alone in its loop.
fn gen_commuting_statement(rng: &Rng) -> String {
    let condition = format!("phase[j] == {}", rng.gen_range(0..=1));
    weighted!(rng,
        2 => "phase[j] := phase[j] + 1;".into(),
        2 => "saved[j] := phase[j];".into(),
        1 => "links[me][j] := phase[j] == 0;".into(),
        2 => format!("if {condition} do total := total + 1; end"),
        1 => "r := r + phase[j];".into(),
        1 => format!("if {condition} do flag := true; end"),
        3 => "if j != me do Set.add(network, Message(me, j, content)); end".into(),
        1 => "Set.remove(network, Message(j, me, content));".into(),
        1 => "Multiset.add(tokens, phase[j]);".into(),
        1 => format!("if {condition} do Map.put(table, j, content); end"),
        1 => format!("if {condition} do Set.add(nodes[me].votes, j); end"),
        1 => "Queue.enqueue(nodes[j].inbox, me);".into(),
        1 => "nodes[j].phase := nodes[j].phase + phase[me];".into(),
        1 => "advance(j);".into(),
        1 => "assert phase[j] + saved[j] < 3;".into(),
    )
}

fn gen_ordered_statement(rng: &Rng) -> String {
    let condition = format!("phase[j] == {}", rng.gen_range(0..=1));
    weighted!(rng,
        1 => "phase[j] := phase[me] + 1;".into(),
        1 => format!("if {condition} do last := j; end"),
        1 => "total := 2 * total + phase[j];".into(),
        1 => "total := total + 1; saved[j] := total;".into(),
        1 => "r := phase[j];".into(),
        1 => format!("flag := {condition};"),
        1 => format!("if {condition} do flag := true; else do flag := false; end"),
        1 => "if Set.isEmpty(network) do Set.add(network, Message(me, j, content)); end".into(),
        1 => "Set.add(nodes[me].votes, j); Set.remove(nodes[me].votes, me);".into(),
        1 => "Multiset.add(tokens, phase[j]); Multiset.remove(tokens, 0);".into(),
        1 => "Map.put(table, me, phase[j]);".into(),
        1 => "Queue.enqueue(log, j);".into(),
        1 => "links[me][j] := !links[j][me]; links[j][j] := links[me][me];".into(),
        1 => format!("if {condition} do break; end saved[j] := 1;"),
        1 => format!("assume {condition}; assert saved[j] == 0;"),
        1 => "advance(me); saved[j] := phase[me];".into(),
    )
}

fn gen_loop(rng: &Rng) -> String {
    let statements = rng
        .gen_vec(1..=2, |_| if rng.gen_bool(85) { gen_commuting_statement(rng) } else { gen_ordered_statement(rng) });
    let bounds = weighted!(rng, 8 => "0 .. C.N", 2 => "0 .. phase.length", 1 => "1 .. C.N");
    format!("for j in {bounds} do {} end", statements.join(" "))
}

fn gen_action(rng: &Rng) -> String {
    let choose_peer = format!("peer := Choose.range({}, C.N - 1);", weighted!(rng, 22 => 0, 2 => 1, 1 => -1));
    weighted!(rng,
        7 => gen_loop(rng),
        3 => "phase[me] := phase[me] + 1;".into(),
        2 => "content := Choose.range(C.FIRST, C.FIRST + 1); nodes[me].content := content;".into(),
        2 => format!("{choose_peer} Set.add(network, Message(me, peer, content));"),
        1 => format!("{choose_peer} links[me][peer] := true;"),
        1 => format!("{choose_peer} Set.add(nodes[peer].votes, me);"),
        2 => "if exists m in network: m.receiver == me do receive(me, Set.take(network, m -> m.receiver == me)); end".into(),
        1 => "if decided == -1 do decided := content; last := me; end".into(),
        1 => "if !Queue.isEmpty(nodes[me].inbox) do last := Queue.dequeue(nodes[me].inbox); end".into(),
        1 => format!("if {} do flag := true; end", rng.choose(["me == 0", "last == C.N - 1", "content == C.FIRST", "content > decided"])),
    )
}

fn gen_condition(rng: &Rng) -> String {
    let number = rng.gen_range(1..=2);
    weighted!(rng,
        2 => format!("(count j in 0 .. C.N: phase[j] == {number}) > 1"),
        2 => format!("(exists j in 0 .. C.N: saved[j] == {number} && phase[j] != {number})"),
        1 => "(exists m in network: m.sender == last || m.content != decided && phase[m.receiver] == 1)".into(),
        1 => "(exists n in nodes: n.content != -1 && decided != -1 && n.content != decided)".into(),
        1 => format!("(total == {number} && flag)"),
        1 => format!("Set.size(network) > {number}"),
    )
}

fn gen_thread(rng: &Rng, name: &str, action_count: i64, functions: &mut Vec<String>) -> String {
    const LOCALS: &str = "int peer; int r;";
    let mut statements = rng.gen_vec(1..=action_count, |index| {
        let action = gen_action(rng);
        weighted!(rng,
            14 => format!("atomic {action} end"),
            1 => action,
            3 => {
                functions.push(format!("function step{name}{index}(int me, int content) {{ {LOCALS} {action} }}"));
                let call = format!("step{name}{index}(me, content);");
                if rng.gen_bool(85) { format!("atomic {call} end") } else { call }
            },
        )
    });
    statements.insert(0, format!("{LOCALS} int content := -1;"));
    statements.extend(rng.gen_bool(30).then(|| "atomic total := total + r; end".into()));
    render_braced(&format!("daemon thread {name}(int me)"), &statements)
}

pub fn gen_protocol_model(rng: &Rng) -> Vec<String> {
    let (copies, names, action_count) = weighted!(rng,
        4 => (2, &["Peer"][..], 4),
        4 => (3, &["Peer"][..], 2),
        1 => (4, &["Peer"][..], 1),
        2 => (2, &["Peer", "Helper"][..], 2),
    );
    let mut members =
        vec![format!("const C {{ N = {copies}; FIRST = {}; }}", rng.gen_range(0..=1)), DECLARATIONS.into()];
    members.push("function advance(int index) { phase[index] := phase[index] + 1; }".into());
    members.push(
        "function receive(int me, Message m) { nodes[me].content := m.content; links[me][m.sender] := true; }".into(),
    );
    // With one queue for all, the order of a broadcast is visible.
    let inbox = if rng.gen_bool(15) { "log" } else { "Queue.create<int>()" };
    let mut init_statements = vec![format!(
        "for i in 0 .. C.N do nodes[i] := new Node; nodes[i].content := -1; \
         nodes[i].votes := Set.create<int>(); nodes[i].inbox := {inbox}; end"
    )];
    init_statements.extend(rng.gen_bool(15).then(|| "phase[0] := 1;".into()));
    let is_started = rng.gen_bool(20);
    let mut functions = Vec::new();
    for name in names {
        let thread = gen_thread(rng, name, action_count, &mut functions);
        members.push(if is_started { thread } else { format!("active [C.N] {thread}") });
        init_statements.extend(is_started.then(|| format!("for i in 0 .. C.N do start {name}(i); end")));
    }
    let condition = rng.gen_vec(1..=2, |_| gen_condition(rng)).into_iter().join(" || ");
    members.push(
        weighted!(rng, 3 => format!("invariant never: !({condition});"), 1 => format!("reachable once: {condition};")),
    );
    members.extend(functions);
    members.push(render_braced("init", &init_statements));
    members
}
