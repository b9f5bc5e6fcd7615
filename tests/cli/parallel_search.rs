//! Seeded and lossy breadth-first searches, with levels that are large enough to be divided among the workers.

use serde_json::Value;

use crate::TestDirectory;

/// 12^4 states. With `BOUND` 6, the invariant fails at depth 24, in a level of over a thousand states.
const COUNTERS: &str = "system S {
  const C { BOUND = 12; }
  int wrap (0, 11) w; int wrap (0, 11) x; int wrap (0, 11) y; int wrap (0, 11) z;
  active thread T() {
    loc a: do { w := w + 1; } goto a; do { x := x + 1; } goto a; do { y := y + 1; } goto a; do { z := z + 1; } goto a;
  }
  invariant below: w < C.BOUND || x < C.BOUND || y < C.BOUND || z < C.BOUND;
}";

fn check_on_one_and_three_workers(flags: &str) -> Value {
    let directory = TestDirectory::with_model(COUNTERS);
    let run_check = |workers: u32| directory.run_json(&format!("check m.bir --no-reduce {flags} --workers {workers}"));
    let report = run_check(1);
    assert_eq!(report, run_check(3), "{flags}");
    report
}

#[test]
fn omitted_states_do_not_depend_on_the_worker_count() {
    for store in ["--bitstate-size 15K", "--fingerprint-bits 24"] {
        let report = check_on_one_and_three_workers(store);
        assert_eq!(report["reason"], "lossy-store", "{store}");
        assert!((19_000..12u64.pow(4)).contains(&report["states"].as_u64().unwrap()), "{report}");
    }
}

#[test]
fn a_seed_selects_the_same_shortest_trail_for_any_worker_count() {
    let get_steps = |seed: u32| {
        let report = check_on_one_and_three_workers(&format!("-D C.BOUND=6 --seed {seed}"));
        report["violations"][0]["trail"]["steps"].as_array().unwrap().clone()
    };
    let trails = [1, 2].map(get_steps);
    assert_eq!(trails.each_ref().map(Vec::len), [24, 24]);
    assert_ne!(trails[0], trails[1]);
}
