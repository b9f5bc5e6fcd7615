//! The reports of `linearizable`, `lockfree` and `--termination`.

use serde_json::json;

use crate::{TestDirectory, check_violated};

const COUNTER: &str = "system Counter {
  const C { USES_LOCK = false; }
  lock mutex := new lock;
  int count;
  int expectedCount;
  function add(int amount) returns int {
    if C.USES_LOCK do lock(mutex); end
    int old := load(count);
    store(count, old + amount);
    if C.USES_LOCK do unlock(mutex); end
    return old;
  }
  function specAdd(int amount) returns int {
    expectedCount := expectedCount + amount;
    return expectedCount - amount;
  }
  active thread First() { add(1); }
  active thread Second() { add(2); }
  linearizable counter: add -> specAdd;
  lockfree progress: add;
}";

const SPIN_LOOP: &str = "system SpinLoop {
  boolean flag;
  active thread Waiter() { while !flag do skip; end }
}";

#[test]
fn a_history_precedes_its_steps() {
    insta::assert_snapshot!(check_violated(COUNTER, "--property counter"));
}

#[test]
fn json_has_the_history() {
    let report = TestDirectory::with_model(COUNTER).run_json("check m.bir");
    let history = &report["violations"][0]["history"];
    let failing_call = &history["calls"][history["failing_call"].as_u64().unwrap() as usize];
    assert_eq!(history["calls"].as_array().unwrap().len(), 2);
    assert_eq!(failing_call["function"], "add");
    assert_eq!(failing_call["outcome"], json!({"kind": "return", "value": "0"}));
    assert_eq!(history["possible_outcomes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_lock_freedom_failure_names_the_stopped_and_the_blocked_thread() {
    insta::assert_snapshot!(check_violated(COUNTER, "-D C.USES_LOCK=true"));
}

#[test]
fn non_termination_shows_the_loop() {
    insta::assert_snapshot!(check_violated(SPIN_LOOP, "--termination"));
}

#[test]
fn each_kind_of_trail_replays() {
    for (model, flags, kind) in [
        (COUNTER, "", "linearizability"),
        (COUNTER, "-D C.USES_LOCK=true", "lock-freedom"),
        (SPIN_LOOP, "--termination", "non-termination"),
    ] {
        let directory = TestDirectory::with_model(model);
        directory.run_bir(&format!("check m.bir {flags}")).expect_exit_code(1);
        assert_eq!(directory.run_json("replay m.bir m.trail")["violations"][0]["kind"], kind);
    }
}

#[test]
fn formatting_keeps_the_properties() {
    let directory = TestDirectory::with_model(COUNTER.replace(" -> ", "->"));
    directory.run_bir("fmt m.bir").expect_exit_code(0);
    assert!(directory.read("m.bir").contains("  linearizable counter: add -> specAdd;\n  lockfree progress: add;\n"));
}
