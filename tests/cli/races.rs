//! `--races`: the report, and its trail.

use serde_json::json;

use crate::{TestDirectory, get_error_code};

const MODEL: &str = "system S {
  record Account { int balance; }
  Account savings := new Account;
  lock a := new lock;
  lock b := new lock;
  active thread Teller() {
    lock(a); lock(savings);
    atomic savings.balance := 1; end
  }
  active thread Auditor() {
    lock(b);
    assert savings.balance >= 0;
  }
}";

#[test]
fn a_race_reports_both_accesses_and_their_locks() {
    let directory = TestDirectory::with_model(MODEL);
    directory.run_bir("check m.bir").expect_exit_code(0);
    let report = directory.run_json("check m.bir --races");
    let violation = &report["violations"][0];
    assert_eq!((&violation["kind"], &violation["line"]), (&json!("race"), &json!(8)));
    let accesses = json!([
        { "thread": "Teller#0", "access": "write", "line": 8, "column": 12, "atomic": true, "holds": ["a", "savings"] },
        { "thread": "Auditor#1", "access": "read", "line": 12, "column": 12, "atomic": false, "holds": ["b"] },
    ]);
    assert_eq!(violation["race"], json!({ "place": "savings.balance", "accesses": accesses }));
    assert_eq!(directory.run_json("replay m.bir m.trail")["violations"], report["violations"]);
    insta::assert_snapshot!(directory.run_bir("check m.bir --races").expect_exit_code(1));
}

#[test]
fn a_race_trail_is_rejected_after_the_race_is_fixed() {
    let directory = TestDirectory::with_model(MODEL);
    directory.run_bir("check m.bir --races").expect_exit_code(1);
    directory.write("m.bir", MODEL.replace("int balance", "volatile int balance"));
    assert_eq!(get_error_code(&directory.run_json("replay m.bir m.trail")), "trail-does-not-fit");
    assert!(directory.run_bir("check m.bir --races").expect_exit_code(0).contains("deadlock, races)"));
}

#[test]
fn a_race_is_reported_only_within_the_depth_limit() {
    let directory = TestDirectory::with_model(MODEL);
    directory.run_bir("check m.bir --races --max-depth 2").expect_exit_code(3);
    directory.run_bir("check m.bir --races --max-depth 3").expect_exit_code(1);
}

#[test]
fn all_errors_reports_each_racing_write_and_later_violations() {
    let directory = TestDirectory::with_model(
        "system S { int n;\nactive [2] thread T() {\nn := n + 1;\nn := n - 1;\nassert n >= 0; } }",
    );
    let report = directory.run_json("check m.bir --races --all-errors");
    let violations =
        report["violations"].as_array().unwrap().iter().map(|violation| json!([violation["kind"], violation["line"]]));
    assert_eq!(json!(Vec::from_iter(violations)), json!([["race", 3], ["race", 4], ["assertion", 5]]));
    directory.run_bir("replay m.bir m.trail").expect_exit_code(1);
}
