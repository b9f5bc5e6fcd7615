//! Property statuses, property selection, witnesses, fairness, and the replay of lassos.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{TestDirectory, get_error_code, read_example};

const MIXED_PROPERTIES_MODEL: &str = "system Mixed {
  int wrap (0, 3) n;
  active thread T() { loc l: do { n := n + 1; } goto l; do { } goto l; }
  invariant small: n < 3; invariant smaller: n < 2;
  invariant fits: n < 4;
  reachable three: n == 3;
  reachable five: n == 5;
  ltl moves: eventually(n == 1);
  ltl noResetAfterOne: always(n == 1 => !next(n == 0));
  ctl stays: AG(n == 0 => AX(n == 0));
  ctl zeroIsReachable: AG(EF(n == 0));
}";

fn list_properties_with_status<'r>(report: &'r Value, status: &str) -> Vec<&'r str> {
    let rows = report["properties"].as_array().unwrap().iter().filter(|row| row["status"] == status);
    rows.map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn each_property_has_a_status_and_all_errors_saves_each_trail() {
    let directory = TestDirectory::with_model(MIXED_PROPERTIES_MODEL);
    let first_error_report = directory.run_json("check m.bir");
    assert_eq!(
        (
            list_properties_with_status(&first_error_report, "violated"),
            list_properties_with_status(&first_error_report, "holds")
        ),
        (vec!["smaller"], vec![])
    );

    let all_errors_report = directory.run_json("check m.bir --all-errors");
    assert_eq!(
        list_properties_with_status(&all_errors_report, "violated"),
        ["small", "smaller", "five", "moves", "stays"]
    );
    assert_eq!(
        list_properties_with_status(&all_errors_report, "holds"),
        ["fits", "three", "noResetAfterOne", "zeroIsReachable"]
    );
    let list_properties_with_trails = |report: &Value| {
        let violations =
            report["violations"].as_array().unwrap().iter().filter(|violation| !violation["trail"].is_null());
        violations.map(|violation| violation["property"].as_str().unwrap().to_owned()).sorted().collect_vec()
    };
    assert_eq!(list_properties_with_trails(&all_errors_report), ["moves", "small", "smaller", "stays"]);
    assert_eq!(
        list_properties_with_trails(&directory.run_json("replay m.bir m.trail")),
        list_properties_with_trails(&all_errors_report)
    );
}

#[test]
fn the_property_flag_selects_properties() {
    let directory = TestDirectory::with_model(MIXED_PROPERTIES_MODEL);
    let report = directory.run_json("check m.bir --property zeroIsReachable --property fits");
    assert_eq!(
        (&report["verdict"], list_properties_with_status(&report, "holds")),
        (&json!("verified"), vec!["fits", "zeroIsReachable"])
    );
    assert_eq!(report["properties_left_out"].as_array().unwrap().len(), 7);
    assert!(
        directory
            .run_bir("check m.bir --property fits")
            .expect_exit_code(0)
            .contains("left out: small, smaller, three,")
    );
    assert_eq!(get_error_code(&directory.run_json("check m.bir --property fist")), "unknown-name");
}

#[test]
fn a_depth_limit_leaves_temporal_properties_undecided() {
    let report = TestDirectory::with_model(MIXED_PROPERTIES_MODEL)
        .run_json("check m.bir --max-depth 1 --property noResetAfterOne --property zeroIsReachable --property fits");
    assert_eq!(
        (&report["verdict"], list_properties_with_status(&report, "not-decided").len()),
        (&json!("incomplete"), 3)
    );
}

#[test]
fn a_reachable_property_shows_a_shortest_witness() {
    let report = TestDirectory::with_model(MIXED_PROPERTIES_MODEL).run_json("check m.bir --property three --witness");
    assert_eq!(report["properties"][0]["witness"]["steps"].as_array().unwrap().len(), 3);
    assert_eq!((&report["verdict"], &report["trail_file"]), (&json!("verified"), &Value::Null));
}

#[test]
fn witness_search_stops_at_the_witness_and_ignores_violations() {
    let directory = TestDirectory::with_model(
        "system Endless { long x;
           active thread A() { loc a: do { x := x + 1; } goto a; }
           active thread B() { loc a: when x == 1 do { assert false; } goto a; }
           reachable four: x == 4; }",
    );
    for flags in ["--all-errors --max-depth 6", "--max-preemptions 0 --max-depth 6"] {
        let report = directory.run_json(&format!("check m.bir --witness {flags}"));
        assert_eq!(report["properties"][0]["witness"]["steps"].as_array().map(Vec::len), Some(4), "{flags}");
    }
}

#[test]
fn a_deep_witness_is_found_with_the_requested_search_order() {
    let directory = TestDirectory::with_model(
        "system Wide { long x; long y;
           active thread A() { loc a: do { x := x + 1; y := 2 * y % 1000000007; } goto a; do { y := 2 * y + 1; } goto a; }
           reachable far: x == 60; invariant near: x < 70; }",
    );
    let report = directory.run_json("check m.bir --witness --search dfs");
    assert_eq!(report["properties"][0]["witness"]["steps"].as_array().map(Vec::len), Some(60));
}

#[test]
fn temporal_properties_stay_undecided_when_a_step_fails() {
    let directory = TestDirectory::with_model(
        "system Fails { int x;
           active thread A() { loc a: do { x := 1; } goto b; do { x := 2; } goto c;
             loc b: do { assert false; } goto b;
             loc c: do { } goto c; }
           ltl never: always(x != 1);
           ctl nowhere: AG(x != 1); }",
    );
    assert_eq!(
        list_properties_with_status(&directory.run_json("check m.bir --all-errors"), "not-decided"),
        ["never", "nowhere"]
    );
}

#[test]
fn ctl_and_local_deadlock_trails_replay_with_race_detection() {
    let ctl_model = "system C { int x; active thread A() { x := 1; } ctl back: AG(EF(x == 0)); }";
    let local_deadlock_model = "system L { boolean go; int wrap (0, 1) x;
      active thread A() { await go; } active thread B() { while true do <x := x + 1;> end } }";
    for (model, kind) in [(ctl_model, "ctl"), (local_deadlock_model, "local-deadlock")] {
        let directory = TestDirectory::with_model(model);
        directory.run_bir("check m.bir --races --local-deadlock").expect_exit_code(1);
        assert_eq!(directory.run_json("replay m.bir m.trail")["violations"][0]["kind"], kind);
    }
}

#[test]
fn a_single_letter_ltl_operator_suggests_its_keyword() {
    let report = TestDirectory::with_model("system S { boolean p; ltl often: G(F(p)); }").run_json("check m.bir");
    assert_eq!(report["diagnostics"][0]["help"], "in an `ltl` property, this operator is written `always`");
}

#[test]
fn a_shallow_lasso_is_found_in_an_unbounded_state_space() {
    let directory = TestDirectory::with_model(
        "system Endless { long a; long b;
           active thread T() { loc l: do { a := a + 1; } goto l; do { b := b + 1; } goto l; when a == 3 do { } goto l; }
           ltl grows: eventually(b > 0 || a > 3); }",
    );
    for flags in ["", "--max-depth 9"] {
        assert_eq!(directory.run_json(&format!("check m.bir {flags}"))["violations"][0]["trail"]["loop_start"], 3);
    }
}

#[test]
fn the_fairness_flag_overrides_every_thread() {
    let format_loop_behaviors = |report: Value| {
        let threads = report["violations"][0]["threads"].as_array().cloned().unwrap_or_default();
        threads.iter().map(|thread| thread["fate"].as_str().unwrap().to_owned()).join(" ")
    };
    let directory = TestDirectory::with_model(read_example("ticket_lock_broken"));
    assert_eq!(format_loop_behaviors(directory.run_json("check m.bir")), "overtaken moves overtaken");
    assert_eq!(directory.run_json("check m.bir --fairness strong")["verdict"], "verified");
    directory.write(
        "m.bir",
        "system S { boolean b; active fair thread A() { b := true; }
        active thread B() { while true do skip; end } ltl set: eventually(b); }",
    );
    assert_eq!(directory.run_json("check m.bir")["verdict"], "verified");
    assert_eq!(format_loop_behaviors(directory.run_json("check m.bir --fairness none")), "ignored moves");
    directory.run_bir("replay m.bir m.trail").expect_exit_code(1);
}

/// Checks `model`, replaces `old` with `new` in `file` (the model or its trail), and returns the replay error message.
fn get_replay_error_after_edit(model: &str, flags: &str, file: &str, (old, new): (&str, &str)) -> String {
    let directory = TestDirectory::with_model(model);
    directory.run_bir(&format!("check m.bir {flags}")).expect_exit_code(1);
    directory.run_bir("replay m.bir m.trail").expect_exit_code(1);
    assert!(directory.read(file).contains(old), "{}", directory.read(file));
    directory.write(file, directory.read(file).replace(old, new));
    let report = directory.run_json("replay m.bir m.trail");
    assert_eq!(get_error_code(&report), "trail-does-not-fit");
    report["diagnostics"][0]["message"].as_str().unwrap().into()
}

#[test]
fn replay_validates_lasso_closure_fairness_and_violation() {
    let lock_model = &read_example("ticket_lock_broken");
    let loop_start_field = "\"loop_start\": 0";
    assert!(
        get_replay_error_after_edit(lock_model, "", "m.trail", (loop_start_field, "\"loop_start\": 1"))
            .contains("does not return")
    );
    assert!(
        get_replay_error_after_edit(lock_model, "", "m.trail", (loop_start_field, "\"loop_start\": 2"))
            .contains("does not repeat")
    );
    assert!(
        get_replay_error_after_edit(lock_model, "", "m.trail", (loop_start_field, "\"loop_start\": 3"))
            .contains("after its last step")
    );
    assert!(
        get_replay_error_after_edit(lock_model, "", "m.bir", ("fair thread", "strong fair thread"))
            .contains("not fair to thread #0")
    );
    assert!(
        get_replay_error_after_edit(lock_model, "", "m.bir", ("eventually(Worker[i]@critical", "eventually(!taken"))
            .contains("holds on it")
    );
}

#[test]
fn replay_rechecks_ctl_and_local_deadlock_violations() {
    let tellers_model = &read_example("tellers_broken");
    assert!(
        get_replay_error_after_edit(tellers_model, "", "m.bir", ("AG(EF(", "EF(EF(")).contains("`recoverable` holds")
    );
    let waiting_model = "system S { boolean go; active thread A() { await go; }
        active thread B() { while true do go := false; end } }";
    assert!(
        get_replay_error_after_edit(waiting_model, "--local-deadlock", "m.bir", ("go := false", "go := true"))
            .contains("can move again")
    );
}

#[test]
fn a_global_deadlock_is_reported_as_local_only_with_no_deadlock() {
    let directory = TestDirectory::with_model(read_example("philosophers_broken"));
    let format_violation_kinds = |flags: &str| {
        let report = directory.run_json(&format!("check m.bir -D Table.SEATS=3 --local-deadlock {flags}"));
        report["violations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|violation| violation["kind"].as_str().unwrap().to_owned())
            .join(" ")
    };
    assert_eq!(
        [format_violation_kinds(""), format_violation_kinds("--all-errors"), format_violation_kinds("--no-deadlock")],
        ["deadlock", "deadlock", "local-deadlock"]
    );
}

#[test]
fn a_faulting_atom_gets_a_hint_and_a_vacuous_premise_a_warning() {
    let model = "system S { record Cell { int v; } Cell c; active thread T() { skip; } ltl p: always(c != null => eventually(c.v == 0)); }";
    let directory = TestDirectory::with_model(model);
    assert!(directory.run_bir("check m.bir").expect_exit_code(1).contains("guard the inner part too"));
    directory.write("m.bir", model.replace("c.v == 0", "c == null"));
    assert!(directory.run_bir("check m.bir").expect_exit_code(0).contains("premise"));
}
