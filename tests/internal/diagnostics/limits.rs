//! Very large, deeply nested and mutated inputs produce either a model or a bounded number of errors.

use bircheck::frontend::diagnostic::Severity;
use bircheck::frontend::syntax::{MAX_DEPTH, MAX_ERRORS, MAX_NESTING};
use bircheck::report::diagnostics::render_diagnostic;

use crate::tests::diagnostics::{list_diagnostic_codes, read_models, with_analysis};

const EXCESSIVE_COUNT: usize = 12_000;

fn generate_model_with_body(statements: &str) -> String {
    format!("system M {{ int x; boolean b; record R {{ R r; }} R g; thread T() {{ {statements} }} }}")
}

fn generate_model_with_members(count: usize, member: impl Fn(usize) -> String, last: &str) -> String {
    format!("system M {{ {} {last} }}", (0..count).map(member).collect::<String>())
}

fn assert_limited(allowed_count: usize, generate_model: impl Fn(usize) -> String) {
    assert_eq!(list_diagnostic_codes(&generate_model(allowed_count)), [""; 0], "{}", generate_model(2));
    let error_codes = list_diagnostic_codes(&generate_model(EXCESSIVE_COUNT));
    assert!(
        !error_codes.is_empty() && error_codes.iter().all(|&code| code == "limit-exceeded"),
        "{}: {error_codes:?}",
        generate_model(2)
    );
}

#[test]
fn nesting_is_limited() {
    assert_limited(MAX_NESTING, |count| {
        generate_model_with_body(&format!("x := {}x{};", "(".repeat(count), ")".repeat(count)))
    });
    assert_limited(MAX_NESTING, |count| {
        generate_model_with_body(&format!("{} skip; {}", "if b do ".repeat(count), "end ".repeat(count)))
    });
}

#[test]
fn chains_are_limited() {
    let depth = MAX_DEPTH as usize - 2;
    assert_limited(depth, |count| generate_model_with_body(&format!("x := x{};", " + x".repeat(count))));
    assert_limited(depth, |count| generate_model_with_body(&format!("b := {}b;", "!".repeat(count))));
    assert_limited(depth, |count| generate_model_with_body(&format!("g := g{};", ".r".repeat(count))));
    assert_limited(depth, |count| generate_model_with_body(&format!("x := {}0;", "b ? 1 : ".repeat(count))));
    assert_limited(depth, |count| {
        generate_model_with_body(&format!("b := {}b;", "forall i in 0 .. x : ".repeat(count)))
    });
}

#[test]
fn definitions_are_limited() {
    assert_limited(255, |count| format!("system M {{ int{} a; }}", "[]".repeat(count)));
    assert_limited(255, |count| {
        generate_model_with_members(
            count,
            |index| format!("record R{} extends R{index} {{ int f{index}; }}", index + 1),
            "record R0 { }",
        )
    });
    assert_limited(255, |count| {
        generate_model_with_members(count, |index| format!("typealias A{} A{index}[];", index + 1), "typealias A0 int;")
    });
    assert_limited(4000, |count| {
        generate_model_with_members(
            count,
            |index| format!("typealias A{index} A{};", index + 1),
            &format!("typealias A{count} int;"),
        )
    });
    assert_limited(2000, |count| {
        generate_model_with_members(
            count,
            |index| format!("const C{index} {{ X = C{}.X + 1; }}", index + 1),
            &format!("const C{count} {{ X = 0; }}"),
        )
    });
    assert_limited(6, |count| {
        generate_model_with_members(
            count,
            |index| format!("value record V{} {{ V{index} a; V{index} b; }}", index + 1),
            "value record V0 { int x; }",
        )
    });
    assert_limited(1024, |count| format!("system M {{ active [{count}] thread T() {{ }} }}"));
}

#[test]
fn flat_chains_have_no_limit() {
    let count = EXCESSIVE_COUNT;
    for model in [
        generate_model_with_body(&format!("b := b{};", " && b || x > 0".repeat(count))),
        generate_model_with_body(&format!("if b do skip; {} end", "elseif b do skip; ".repeat(count))),
        generate_model_with_members(
            count,
            |index| format!("const C{} {{ X = C{index}.X + 1; }}", index + 1),
            "const C0 { X = 0; }",
        ),
        generate_model_with_members(
            count,
            |index| format!("fun f{index}() returns int = f{}();", (index + 1) % count),
            "int x := f0();",
        ),
    ] {
        assert_eq!(list_diagnostic_codes(&model), [""; 0]);
    }
}

#[test]
fn errors_are_capped() {
    for invalid_statement in ["x = 1;", "x := true;", "x := 09;", "§ skip;"] {
        let codes = list_diagnostic_codes(&generate_model_with_body(&invalid_statement.repeat(EXCESSIVE_COUNT)));
        assert_eq!((codes.len(), codes.last()), (MAX_ERRORS + 1, Some(&"too-many")), "{invalid_statement}");
    }
}

#[test]
fn mutated_models_yield_either_a_model_or_an_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    let models =
        ["cases/core", "cases/statements", "cases/extensions", "internal/diagnostics/models"].map(read_models).concat();
    for (_, text) in models.iter().cycle().take(1500) {
        let code: String = text.split_inclusive('\n').filter(|line| !line.starts_with("//")).collect();
        let mut tokens: Vec<_> =
            code.split_inclusive(|c: char| !c.is_alphanumeric()).filter(|token| *token != " ").collect();
        let [index, other_index] = [(); 2].map(|()| rng.usize(..tokens.len()));
        match rng.u8(..4) {
            0 => _ = tokens.remove(index),
            1 => tokens.insert(index, tokens[other_index]),
            2 => tokens[index] = tokens[other_index],
            _ => tokens.swap(index, other_index),
        }
        with_analysis(&tokens.concat(), |source, model, diagnostics| {
            let has_error = diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
            assert_eq!(model.is_none(), has_error, "{}", source.text);
            for diagnostic in &diagnostics {
                assert!(!render_diagnostic(source, diagnostic, false).contains("Failed to read"), "{}", source.text);
            }
        });
    }
}
