//! `bir check --sweep`.

use crate::{TestDirectory, get_error_code};

const MODEL: &str = "system Count {
  const C { N = 1; }
  int total;
  active thread T() { loc a: when total < C.N do { total := total + 1; } goto a; when total == C.N do { } return; }
  invariant small: total < 4;
}";

#[test]
fn a_sweep_includes_both_ends_and_stops_at_the_first_violation() {
    let directory = TestDirectory::with_model(MODEL);
    let list_rows = |arguments| {
        let report = directory.run_json(arguments);
        let rows = report["sweep"].as_array().unwrap().iter();
        rows.map(|row| format!("{} {} {}", row["value"], row["verdict"].as_str().unwrap(), row["states"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(list_rows("check m.bir --sweep C.N=2..3"), ["2 verified 4", "3 verified 5"]);
    let rows = list_rows("check m.bir --sweep C.N=3..9");
    assert!(rows.len() == 2 && rows[1].starts_with("4 violated"), "{rows:?}");
    assert_eq!(directory.run_json("replay m.bir m.trail")["verdict"], "violated");
    assert_eq!(list_rows("check m.bir --sweep C.N=1..3 --max-depth 2").len(), 2);

    let text = directory.run_bir("check m.bir --sweep C.N=2..3").expect_exit_code(0);
    let first_words: Vec<_> =
        text.lines().take(3).map(|line| line.split_whitespace().take(3).collect::<Vec<_>>()).collect();
    assert_eq!(first_words, [["C.N", "verdict", "states"], ["2", "verified", "4"], ["3", "verified", "5"]]);
}

#[test]
fn a_bad_sweep_is_invalid() {
    let directory = TestDirectory::with_model(MODEL);
    assert_eq!(get_error_code(&directory.run_json("check m.bir --sweep C.M=1..2")), "invalid-define");
    assert_eq!(get_error_code(&directory.run_json("check m.bir --sweep C.N=1..2 -D C.N=1")), "conflicting-options");
    for arguments in ["C.N=3..2", "C.N=2", "C.N=1..2 --checkpoint saved", "C.N=1..2 --processes 2"] {
        directory.run_bir(&format!("check m.bir --sweep {arguments}")).expect_exit_code(2);
    }
}
