//! A quantifier whose pure body can fault or has a premise, over data that symmetric threads change.
//!
//! The element that decides it and the element that faults can come in either order.

use super::super::library::render_use_declarations;
use super::super::rng::Rng;
use super::super::script::{Instruction, Script, action, conditional_action, guarded_action};

const DECLARATIONS: &str = "record Item { int v; Item next; }
int turn; int[] short := new int[2];
fun isValid(int v) returns boolean = v == 1 => turn > 1;
fun isPositive(Item item) returns boolean = item.v > 0 => 2 / (item.v - 1) > 0;";

const LOCALS: &str = "int v; Item item; boolean result;";

/// What a quantifier ranges over.
struct Domain {
    declaration: String,
    /// The text after `in`.
    expression: &'static str,
    /// Whether `element` is an `Item`, and not an `int`.
    has_items: bool,
    /// An expression in the bound variable `e`.
    element: &'static str,
    /// The action that stores the worker's value.
    insertion: String,
    /// The extension whose `take` accepts a predicate on the elements.
    take_extension: Option<&'static str>,
}

fn gen_domain(rng: &Rng) -> Domain {
    let has_items = rng.gen_bool(40);
    let (ty, value) = if has_items { ("Item", "item") } else { ("int", "v") };
    if rng.gen_bool(35) {
        let (expression, element) = rng.choose([("0 .. 2", "data[e]"), ("0 .. data.length", "data[e]"), ("data", "e")]);
        let initialiser = if has_items { "\ninit { for i in 0 .. 2 do data[i] := new Item; end }" } else { "" };
        let declaration = format!("{ty}[] data := new {ty}[2];{initialiser}");
        let insertion = format!("data[me] := {value};");
        return Domain { declaration, expression, has_items, element, insertion, take_extension: None };
    }
    // In each call, `$` stands for the value.
    let (extension, constructor, insertion) = rng.choose([
        ("Set", "create<T>()", "add(data, $)"),
        ("Set", "create<T>()", "add(data, $)"),
        ("Multiset", "create<T>()", "add(data, $)"),
        ("Map", "create<T, T>()", "put(data, $, $)"),
        ("PriorityQueue", "create<T>()", "enqueue(data, turn % 2, $)"),
        ("Channel", "createReordering<T>(2)", "send(data, $)"),
        ("Channel", "create<T>(2)", "send(data, $)"),
        ("List", "create<T>()", "add(data, $)"),
        ("Queue", "create<T>()", "enqueue(data, $)"),
        ("Stack", "create<T>()", "push(data, $)"),
    ]);
    let type_arguments = if extension == "Map" { format!("{ty}, {ty}") } else { ty.into() };
    Domain {
        declaration: format!(
            "{extension}.type<{type_arguments}> data := {extension}.{};",
            constructor.replace('T', ty)
        ),
        expression: "data",
        has_items,
        element: "e",
        insertion: format!("{extension}.{};", insertion.replace('$', value)),
        take_extension: matches!(extension, "Set" | "Multiset").then_some(extension),
    }
}

fn gen_body(rng: &Rng, domain: &Domain) -> String {
    let element = domain.element;
    let value = if domain.has_items { format!("{element}.v") } else { element.into() };
    let gen_test = || format!("{value} {} {}", rng.choose_word("== == !="), rng.gen_range(0..=2));
    let gen_partial_test = || {
        weighted!(rng,
            2 => format!("2 / ({value} - {}) {} 0", rng.gen_range(1..=3), rng.choose_word("< >")),
            1 => format!("short[{value}] {} 0", rng.choose_word("== !=")),
            1 => format!("(int (0, 1)) {value} == {}", rng.gen_range(0..=1)),
            i64::from(domain.has_items) => format!("{element}.next.v == 0"),
        )
    };
    weighted!(rng,
        1 => gen_test(),
        3 => gen_partial_test(),
        2 => format!("{} {} {}", gen_test(), rng.choose_word("=> || &&"), gen_partial_test()),
        1 => format!("{} ? {} : {}", gen_test(), gen_partial_test(), gen_partial_test()),
        2 => format!("{} => turn == {}", gen_test(), rng.gen_range(1..=2)),
        2 => format!("{}isValid({value})", rng.gen_optional(50, "!")),
        i64::from(domain.has_items) => format!("isPositive({element})"),
        1 => format!("({} j in 0 .. {value} + 1 : short[j] == 0 => j == 1)", rng.choose_word("forall exists")),
    )
}

fn gen_quantifier(rng: &Rng, domain: &Domain) -> String {
    let binding = format!("e in {} : {}", domain.expression, gen_body(rng, domain));
    weighted!(rng,
        5 => format!("({} {binding})", rng.choose_word("forall exists")),
        1 => format!("((count {binding}) == {})", rng.gen_range(0..=2)),
    )
}

fn gen_use(rng: &Rng, domain: &Domain) -> Instruction {
    let quantifier = gen_quantifier(rng, domain);
    weighted!(rng,
        3 => action(format!("result := {quantifier};")),
        1 => action(format!("assert {quantifier};")),
        1 => action(format!("assume {quantifier};")),
        1 => guarded_action(quantifier, "result := true;"),
        1 => conditional_action(quantifier, "result := true;"),
        2 * i64::from(domain.take_extension.is_some()) => {
            let (target, fun) = if domain.has_items { ("item", "isPositive") } else { ("v", "isValid") };
            let predicate = if rng.gen_bool(30) { fun.into() } else { format!("e -> {}", gen_body(rng, domain)) };
            action(format!("{target} := {}.take(data, {predicate});", domain.take_extension.unwrap_or_default()))
        },
    )
}

pub fn gen_quantifier_model(rng: &Rng) -> Vec<String> {
    let domain = gen_domain(rng);
    let mut worker = vec![weighted!(rng,
        2 => guarded_action("true", format!("turn := turn + 1; v := {};", rng.choose(["turn", "3 - turn", "turn - 1"]))),
        1 => Instruction::Either("v := 1;".into(), format!("v := {};", rng.choose([0, 2]))),
    )];
    if domain.has_items {
        worker.push(action("item := new Item; item.v := v;"));
    }
    worker.push(action(&domain.insertion));
    if domain.has_items && rng.gen_bool(30) {
        worker.push(action("item.next := item;"));
    }
    let mut members = vec![DECLARATIONS.into(), domain.declaration.clone()];
    weighted!(rng,
            2 => worker.push(gen_use(rng, &domain)),
            2 => {
                let mut reader = vec![gen_use(rng, &domain)];
    if rng.gen_bool(30) { reader.push(action("assert !result;")); }
                members.push(Script::new("active daemon thread Reader()", LOCALS, reader).render(rng));
            },
            1 => members.push(format!("invariant p: {} || turn < 3;", gen_quantifier(rng, &domain))),
            1 => members.push(format!("reachable p: {};", gen_quantifier(rng, &domain))),
        );
    members.push(Script::new("active [2] daemon thread Worker(int me)", LOCALS, worker).render(rng));
    members.insert(0, render_use_declarations(&members));
    members
}
