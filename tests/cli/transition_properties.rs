//! Reports, trails and errors of `constraint`, `step` and `refines`.

use crate::{TestDirectory, get_error_code};

const COUNTER: &str = "system Counter {
  const C { LIMIT = 3; }
  int total;
  active thread Increment() { loc run: when total < C.LIMIT do { total := total + 1; } goto run; }
}";

fn create_directory(property: &str) -> TestDirectory {
    let directory = TestDirectory::with_model(format!(
        "system M {{\n  int n;\n  active thread T() {{ n := 1; n := 3; n := 2; }}\n  {property}\n}}"
    ));
    directory.write("counter.bir", COUNTER);
    directory
}

#[test]
fn a_report_names_the_constraints() {
    let directory = create_directory("constraint small: n < 3; invariant odd: n != 2;");
    let text = directory.run_bir("check m.bir --property odd").expect_exit_code(0);
    assert!(text.contains("no violation within the constraint small"), "{text}");
    assert!(text.contains("cut off: a constraint is false in 1 state") && !text.contains("dead end"), "{text}");
    assert_eq!(directory.run_json("check m.bir")["constraints"], serde_json::json!(["small"]));
}

#[test]
fn cut_off_states_are_counted_apart_from_dead_ends() {
    let directory = TestDirectory::with_model(
        "system M {
          int x; int y;
          active thread T() { loc run: do { assume x != 3; x := x + 1; } goto run; do { assume x != 3; y := y + 1; } goto run; }
          constraint bounded: y < 10;
        }",
    );
    for flags in ["--engine jit", "--engine interpreter", "--processes 2", "--search dfs"] {
        let coverage = &directory.run_json(&format!("check m.bir {flags}"))["coverage"];
        assert_eq!((&coverage["cut_off_states"], &coverage["dead_ends"]), (&3.into(), &10.into()), "{flags}");
    }
}

#[test]
fn a_violation_shows_both_states_and_is_replayed() {
    let cases = [
        ("step p: n >= old(n);", "step", "old(n) = 3"),
        (
            "refines p: \"counter.bir\" { total = n; }",
            "refinement",
            "after step 1, the abstract step at line 4 of counter.bir gives total = 2",
        ),
    ];
    for (property, kind, remark) in cases {
        let directory = create_directory(property);
        let text = directory.run_bir("check m.bir").expect_exit_code(1);
        assert!(text.contains(remark), "{text}");
        for command in ["replay m.bir m.trail", "check m.bir --processes 2", "check m.bir --search dfs"] {
            let violation = &directory.run_json(command)["violations"][0];
            assert_eq!((&violation["kind"], &violation["property"]), (&kind.into(), &"p".into()), "{command}");
        }
        assert_eq!(directory.run_json("check m.bir")["properties"][0]["status"], "violated");
    }
}

#[test]
fn an_invalid_mapping_is_an_error() {
    let cases = [
        ("\"counter.bir\" { }", "invalid-refinement"),
        ("\"counter.bir\" { total = n; totals = n; }", "unknown-name"),
        ("\"counter.bir\" { total = n; total = n; }", "duplicate-name"),
        ("\"counter.bir\" { total = n == 0; }", "type-mismatch"),
        ("\"counter.bir\" with (C.MISSING = 1) { total = n; }", "invalid-define"),
        ("\"missing.bir\" { total = n; }", "invalid-import"),
        ("\"m.bir\" { n = n; }", "invalid-import"),
    ];
    for (text, code) in cases {
        assert_eq!(
            get_error_code(&create_directory(&format!("refines p: {text}")).run_json("check m.bir")),
            code,
            "{text}"
        );
    }
}

#[test]
fn an_error_in_the_abstract_system_is_reported_once() {
    let directory = create_directory("refines p: \"counter.bir\" { total = n; }");
    directory.write("counter.bir", COUNTER.replace("C.LIMIT", "missing"));
    assert_eq!(directory.run_json("check m.bir")["diagnostics"].as_array().unwrap().len(), 1);
}

#[test]
fn a_mapping_must_keep_the_values_of_a_symmetric_type_interchangeable() {
    let directory = TestDirectory::with_model(
        "system M {
          symmetric Node[2];
          boolean[] isDone := new boolean[Node];
          active [Node] thread T(Node me) { isDone[me] := true; }
          refines p: \"abstract.bir\" { isDone = isDone; }
        }",
    );
    let check_with_guard = |guard: &str| {
        let step = format!("loc run: when {guard} do {{ isDone[me] := true; }} goto run;");
        let text =
            format!("system A {{ boolean[] isDone := new boolean[2]; active [2] thread T(int me) {{ {step} }} }}");
        directory.write("abstract.bir", text);
        directory.run_json("check m.bir")
    };
    let report = check_with_guard("!isDone[me]");
    assert_eq!(report["verdict"], "verified");
    assert!(report["reductions"].as_array().unwrap().contains(&"symmetry".into()));
    assert_eq!(get_error_code(&check_with_guard("me == 0 || isDone[0]")), "asymmetric-use");
}

#[test]
fn an_abstract_thread_with_state_is_an_error() {
    let directory = create_directory("refines p: \"counter.bir\" { total = n; }");
    for body in
        ["total := 1; total := 3;", "int last; loc run: do { last := total; } goto run;", "loc run: do { } return;"]
    {
        directory.write("counter.bir", format!("system Counter {{ int total; active thread T() {{ {body} }} }}"));
        assert_eq!(get_error_code(&directory.run_json("check m.bir")), "invalid-refinement", "{body}");
    }
}
