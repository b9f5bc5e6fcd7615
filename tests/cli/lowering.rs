//! Results that must not depend on how the lowering and the reductions merge steps.

use std::fs;

use serde_json::Value;

use crate::TestDirectory;

fn read_case(name: &str) -> String {
    fs::read_to_string(format!("tests/cases/regressions/{name}.bir")).unwrap()
}

fn reports_premise(model: &str, flags: &str) -> bool {
    TestDirectory::with_model(model)
        .run_bir(&format!("check m.bir {flags}"))
        .expect_exit_code(0)
        .contains("never held: the premise")
}

#[test]
fn a_local_step_before_a_blocking_step_preserves_the_deadlock() {
    let report =
        TestDirectory::with_model(include_str!("fixtures/local_step_before_blocking.bir")).run_json("check m.bir");
    assert_eq!(report["violations"][0]["kind"], "deadlock");
    assert_eq!(report["states"], 41);
}

#[test]
fn a_short_circuited_premise_is_reported_as_never_true() {
    for flags in ["", "--no-reduce"] {
        assert!(reports_premise(&read_case("premise_never_holds"), flags), "{flags}");
    }
}

#[test]
fn a_premise_over_a_set_is_independent_of_element_order() {
    for value in [0, 1] {
        let model = format!(
            "system S {{ use Set; Set.type<int> s := Set.create(0, 1);
              active thread T() {{ assert exists n in s: n == {value} => n < 2; }} }}"
        );
        assert!(!reports_premise(&model, ""), "{value}");
    }
}

#[test]
fn symmetry_does_not_change_whether_a_premise_holds() {
    let create_model = |property: &str| {
        format!(
            "system S {{ int[] level := new int[3];
              active [3] thread W(int me) {{ level[me] := 1; level[me] := 2; }}
              invariant p: {property}; }}"
        )
    };
    // Index 0 decides both quantifiers, so the model never evaluates `i != j` as true.
    let skipped = create_model("exists i in 0 .. 3: exists j in 0 .. 3: i != j => level[i] == level[j]");
    for flags in ["", "--no-reduce"] {
        assert!(reports_premise(&skipped, flags), "{flags}");
    }
    let exhaustive = create_model("forall i in 0 .. 3: level[i] == 3 => level[i] == 0");
    let report = TestDirectory::with_model(exhaustive).run_json("check m.bir");
    assert!(report["reductions"].as_array().unwrap().contains(&"symmetry".into()), "{report}");
}

#[test]
fn a_lasso_reports_the_assume_that_makes_it_fair() {
    let text = TestDirectory::with_model(read_case("dropped_transition_is_exempt_from_fairness"))
        .run_bir("check m.bir")
        .expect_exit_code(1);
    assert!(text.contains("the steps of Receiver#1 that the `assume` at line 11 drops"), "{text}");
    let text = TestDirectory::with_model(read_case("dropped_alternative_is_exempt_from_fairness"))
        .run_bir("check m.bir")
        .expect_exit_code(1);
    assert!(text.contains("the steps of T#0 that the `assume` at line 8 drops"), "{text}");
}

/// The trails were saved by a release that merged more steps. Never regenerate them.
#[test]
fn trails_from_an_earlier_release_replay_with_inserted_steps() {
    for (name, kind) in [
        ("observed_local", "invariant"),
        ("fault_after_atomic", "assertion"),
        ("deadlock_after_local", "deadlock"),
        ("lasso_with_local", "ltl"),
    ] {
        let read_fixture = |extension| fs::read(format!("tests/cli/fixtures/trails_1/{name}.{extension}")).unwrap();
        let directory = TestDirectory::with_model(read_fixture("bir"));
        directory.write("m.trail", read_fixture("trail"));
        let report = directory.run_json("replay m.bir m.trail");
        assert_eq!(report["violations"][0]["kind"], kind, "{name}: {report}");
        let saved: Value = serde_json::from_slice(&read_fixture("trail")).unwrap();
        let count_steps = |trail: &Value| trail["steps"].as_array().unwrap().len();
        assert!(count_steps(&report["violations"][0]["trail"]) > count_steps(&saved["trails"][0]), "{name}");
    }
}

#[test]
fn a_ctl_counterexample_moves_the_copy_that_the_property_names() {
    let model = "system S { active [2] thread W() { int x; int y; while true do x := 1; end }
      ctl p: AG(W[1].x != 1); }";
    let report = TestDirectory::with_model(model).run_json("check m.bir");
    assert_eq!(report["violations"][0]["trail"]["steps"][0]["thread"], "W#1", "{report}");
}
