//! Specifications in several files: an imported module, symmetric types, and an abstract system that the model refines.
//!
//! Both systems draw their steps from one list, so the refinement holds unless a step is weakened, split or left out.

use itertools::Itertools;

use super::super::rng::Rng;
use super::super::text::{FILE_SEPARATOR, render_braced};

/// How a model declares its nodes and values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IndexKind {
    Symmetric,
    /// The same model with `int`s, whose symmetry is inferred.
    Integer,
    /// With `int`s, and code that tells them apart.
    Asymmetric,
}

const DECLARATIONS: &str = "const C { N = 1; V = 2; }
typealias Small int wrap (0, 2);
value record Vote { Node voter := null; Value choice := null; }
value enum Message { Stop { } Ask { Node from; } Reply { Value choice; Node from; Node to; } }";

/// The declaration of each global that both systems have, and its name.
const GLOBALS: [(&str, &str); 9] = [
    ("Small[] phase := new Small[NODE_COUNT];", "phase"),
    ("Node leader := null;", "leader"),
    ("Value[] choice := new Value[NODE_COUNT];", "choice"),
    ("Node[][] link := new Node[VALUE_COUNT][NODE_COUNT];", "link"),
    ("set<Node> members;", "members"),
    ("seq<Node> line;", "line"),
    ("map<Node, Value> ballots;", "ballots"),
    ("set<Message> sent;", "sent"),
    ("Vote vote;", "vote"),
];

/// The guard, the `with` clause and the actions of a step.
type Step = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const STEPS: [Step; 22] = [
    ("phase[me] == 0", "", "phase[me] := 1;"),
    ("phase[me] == 1 && (forall p in phase: p != 0)", "", "phase[me] := 2;"),
    ("(count n in NODES: phase[n] == 2) == 0", "", "phase[me] := 0;"),
    ("phase[me] != 0", "with n in NODES where phase[n] == 0", "phase[n] := phase[me];"),
    ("leader == null", "", "leader := me;"),
    ("leader == me", "with n in NODES where n != me", "leader := n;"),
    ("leader != null", "", "phase[leader] := 2; leader := null;"),
    ("phase[me] == 1", "", "phase[leader] := 0;"),
    ("(exists n in NODES: phase[n] == 1 || 1 / phase[n] == 0)", "", "phase[me] := 2;"),
    ("choice[me] == null", "with v in VALUES", "choice[me] := v;"),
    ("choice[me] == null", "with v in choice where v != null", "choice[me] := v;"),
    ("choice[me] != null && link[choice[me]][me] == null", "", "link[choice[me]][me] := leader == null ? me : leader;"),
    ("members.size < 2", "", "members := members + set(me);"),
    ("me in members", "", "members := set(n for n in NODES where !(n in members));"),
    ("!(me in line) && line.size < 2", "", "line := line + seq(me);"),
    ("line.size > 0 && line[0] == me", "", "line := line[1 .. line.size]; leader := me;"),
    ("!(me in ballots)", "with v in VALUES", "ballots[me] := v;"),
    ("me in ballots", "", "vote := Vote(me, ballots[me]);"),
    ("vote.voter == null", "with v in VALUES", "vote := vote with { choice := v };"),
    ("sent.size == 0", "", "sent := set(Message.Ask(me));"),
    ("sent.size == 1", "with m in sent, v in VALUES where m is Ask", "sent := set(Message.Reply(v, me, m.from));"),
    ("phase[me] != 1", "with m in sent where m is Reply && m.to == me", "sent := set(Message.Stop); leader := m.from;"),
];

const ASYMMETRIC_GUARDS: [&str; 6] =
    ["me != 0", "me != 1", "me < C.N - 1", "me >= leader", "phase[0] != 2", "leader != 1"];

/// Steps of the concrete system that change no mapped global.
const HIDDEN_STEPS: [Step; 4] = [
    ("true", "", "seen[me] := !seen[me];"),
    ("mine == null", "with v in VALUES", "mine := v;"),
    ("!seen[me]", "", "last := me; seen[me] := true;"),
    ("last != null", "", "seen[last] := false; last := null;"),
];

fn render_step((guard, clause, actions): Step, extra_guard: &str) -> String {
    format!("when ({guard}) && {extra_guard} {clause} do {{ {actions} }} goto run;")
}

fn gen_property(rng: &Rng, is_low_level: bool) -> &'static str {
    let on_transitions = i64::from(is_low_level);
    weighted!(rng,
        4 => "",
        1 => "invariant distinct: forall a, b in NODES: phase[a] == 2 && phase[b] == 2 => a == b;",
        1 => "invariant owned: forall n in NODES: Worker[n].mine == null || leader != n;",
        1 => "reachable elected: leader != null && (forall n in NODES: n == leader || !seen[n]);",
        1 => "ltl served: forall n in NODES: always(phase[n] == 1 => eventually(phase[n] != 1));",
        1 => "ctl possible: exists n in NODES: AG(EF(leader == n));",
        on_transitions => "step growing: forall n in NODES: phase[n] >= old(phase[n]);",
        on_transitions => "step stable: old(leader) == null || leader == null || leader == old(leader);",
        on_transitions => "constraint few: (count n in NODES: phase[n] != 0 || seen[n]) < 2;",
    )
}

fn gen_mapping(rng: &Rng, names: &[&'static str], index_kind: IndexKind) -> String {
    let render_entry = |&name: &&'static str| {
        let is_asymmetric = rng.gen_bool(25) && index_kind == IndexKind::Asymmetric;
        let value = match (name, rng.gen_bool(30), is_asymmetric) {
            ("phase", _, true) => "seq(phase[C.N - 1 - n] for n in NODES)",
            ("leader", _, true) => "leader == 1 ? null : leader",
            ("phase", true, _) => "seq(phase[n] for n in NODES)",
            ("choice", true, _) => "seq(v for v in choice)",
            ("members", true, _) => "set(n for n in NODES where n in members)",
            _ => name,
        };
        format!("{name} = {value};")
    };
    names.iter().map(render_entry).join(" ")
}

/// The text of a model and of its two imports. A seed gives the same choices for each `index_kind`.
pub fn gen_specification(rng: &Rng, index_kind: IndexKind) -> String {
    let first_step = rng.gen_range(0..=STEPS.len() as i64 - 1) as usize;
    // Adjacent steps enable each other.
    let adjacent_steps = STEPS.iter().copied().cycle().skip(first_step).take(rng.gen_range(2..=3) as usize);
    let steps = adjacent_steps.chain(rng.gen_vec(1..=2, |_| rng.choose(STEPS))).unique().collect_vec();
    let gen_extra_guard = |percent| {
        let guard = rng.choose(ASYMMETRIC_GUARDS);
        if rng.gen_bool(percent) && index_kind == IndexKind::Asymmetric { guard } else { "true" }
    };
    let abstract_steps = steps.iter().enumerate().filter(|&(index, _)| index == 0 || rng.gen_bool(95));
    let abstract_steps = abstract_steps.map(|(_, &step)| render_step(step, gen_extra_guard(25))).join("\n");
    let is_low_level = rng.gen_bool(70);
    let concrete_steps =
        steps.iter().map(|&(guard, clause, actions)| (if rng.gen_bool(7) { "true" } else { guard }, clause, actions));
    let concrete_steps = concrete_steps.chain(rng.gen_vec(0..=1, |_| rng.choose(HIDDEN_STEPS))).collect_vec();
    let code = if is_low_level {
        format!("loc run:\n{}", concrete_steps.iter().map(|&step| render_step(step, gen_extra_guard(3))).join("\n"))
    } else {
        let options =
            concrete_steps.iter().map(|(guard, clause, actions)| format!("when <{guard}> {clause} do {actions}"));
        let choice = format!("choose\n{}\nend", options.format("\n"));
        let local_step =
            rng.choose(["", "seen[me] := !seen[me];", "atomic for any n in NODES do seen[n] := n == me; end end"]);
        format!(
            "while true do\n{}\n{local_step}\nend",
            if rng.gen_bool(85) { format!("atomic {choice} end") } else { choice }
        )
    };
    let setup = rng.choose([
        "",
        "",
        "",
        "with n in NODES do leader := n; end",
        "for any n in NODES do phase[n] := 1; end",
        "phase[0] := 1;",
    ]);
    // Unused globals would only slow the tests. Properties and the setup may use the first two.
    let is_used = |&(index, (_, name)): &(usize, (&str, &str))| {
        index < 2
            || steps
                .iter()
                .any(|(guard, clause, actions)| [guard, clause, actions].iter().any(|text| text.contains(name)))
    };
    let (globals, names): (Vec<_>, Vec<_>) =
        GLOBALS.into_iter().enumerate().filter(is_used).map(|(_, global)| global).unzip();
    let node_count = rng.choose([2, 2, 3]);
    let refinement = format!(
        "refines specification: \"abstract.bir\" with (C.N = C.N) {{ {} }}",
        gen_mapping(rng, &names, index_kind)
    );
    let system = [
        format!("import \"shared.bir\" with (C.N = {node_count});"),
        "boolean[] seen := new boolean[NODE_COUNT];\nNode last := null;".into(),
        format!(
            "active [NODE_COUNT] daemon {}thread Worker(Node me) {{\nValue mine := null;\n{code}\n}}",
            rng.gen_optional(30, "fair ")
        ),
        gen_property(rng, is_low_level).into(),
        rng.gen_optional(80, &refinement).into(),
    ];
    let abstract_system = [
        "import \"shared.bir\";".into(),
        format!("active [NODE_COUNT] daemon thread Step(Node me) {{\nloc run:\n{abstract_steps}\n}}"),
    ];
    let null_stores = [
        ("choice", "for n in 0 .. C.N do choice[n] := null; end"),
        ("link", "for n in 0 .. C.N do for v in 0 .. C.V do link[v][n] := null; end end"),
    ];
    let needs_stores = |(name, _): &&(&str, &str)| index_kind != IndexKind::Symmetric && names.contains(name);
    let null_stores = null_stores.iter().filter(needs_stores).map(|(_, stores)| stores).join(" ");
    let module = ["TYPES".into(), DECLARATIONS.into(), globals.join("\n"), format!("init {{ {null_stores} {setup} }}")];
    let files = [
        render_braced("system Specification", &system),
        format!("abstract.bir\n{}", render_braced("system Abstract", &abstract_system)),
        format!("shared.bir\n{}\n", render_braced("module Shared", &module)),
    ];
    replace_placeholders(files.join(FILE_SEPARATOR), index_kind)
}

fn replace_placeholders(text: String, index_kind: IndexKind) -> String {
    let replacements = [
        ("TYPES", "symmetric Node[C.N]; symmetric Value[C.V];", "typealias Node int; typealias Value int;"),
        ("NODES", "Node", "0 .. C.N"),
        ("VALUES", "Value", "0 .. C.V"),
        ("NODE_COUNT", "Node", "C.N"),
        ("VALUE_COUNT", "Value", "C.V"),
        ("null", "null", "-1"),
    ];
    replacements.iter().fold(text, |text, &(placeholder, symmetric, integer)| {
        text.replace(placeholder, if index_kind == IndexKind::Symmetric { symmetric } else { integer })
    })
}
