//! The state graph that a search records for temporal checks, and the second search that replaces it.

use crate::TestDirectory;

/// The values of `setup` above 0 occur only during the warm-up and after the last count, so the first layout lacks them.
const RETURN_TO_SETUP: &str = "system S {
    int setup := 900; int (0, 12000) count;
    active thread T() {
        loc a:
            when setup > 0 do { setup := setup - 100; } goto a;
            when setup == 0 && count < 12000 do { count := count + 1; } goto a;
            when count == 12000 do { count := 0; setup := 300; } goto a;
            when count == 12000 do { count := 0; setup := 700; } goto a;
    }
    ctl restarts: AG(count == 12000 => EX(setup == 300) && EX(setup == 700) && AX(setup == 300 || setup == 700));
}";

const COUNTERS: &str = "system S {
    int (0, 19)[] count := new int (0, 19)[3];
    active [3] fair thread T(int index) { loc a: do { count[index] := (count[index] + 1) % 20; } goto a; }
    ltl target_recurs: always(eventually(count[0] == 7 && count[1] == 9));
}";

#[test]
fn edges_lead_to_states_that_the_first_layout_lacks() {
    let directory = TestDirectory::with_model(RETURN_TO_SETUP);
    for engine in ["auto", "interpreter"] {
        let report = directory.run_json(&format!("check m.bir --engine {engine}"));
        assert_eq!(report["verdict"], "verified", "{report}");
        assert_eq!(report["states"], 12_010);
    }
}

#[test]
fn a_resumed_search_and_any_worker_count_give_the_same_lasso() {
    let directory = TestDirectory::with_model(COUNTERS);
    let get_trail = |flags: &str| {
        let report = directory.run_json(&format!("check m.bir --no-reduce --trail m.trail {flags}"));
        assert_eq!(report["violations"][0]["kind"], "ltl", "{report}");
        assert_eq!(report["states"], 8_000);
        directory.read("m.trail")
    };
    let expected = get_trail("--workers 1");
    assert_eq!(get_trail("--workers 3"), expected);
    assert_eq!(
        directory.run_json("check m.bir --no-reduce --max-depth 10 --checkpoint saved")["verdict"],
        "incomplete"
    );
    assert_eq!(get_trail("--resume saved"), expected);
}

#[test]
fn fair_alternatives_with_equal_successors_are_one_transition_and_two_edges() {
    let directory = TestDirectory::with_model(
        "system S {
            boolean flag;
            active fair thread T() {
                while true do atomic flag := !flag; choose fair do skip; fair do skip; end end end
            }
            ltl flag_stabilizes: eventually(always(flag));
        }",
    );
    let report = directory.run_json("check m.bir --no-reduce");
    assert_eq!(report["violations"][0]["kind"], "ltl", "{report}");
    assert_eq!(report["transitions"], report["states"]);
}

#[test]
fn a_violation_is_reached_when_the_graph_exceeds_the_memory_limit() {
    // The graph would have 6 million edges of 6 bytes each.
    let directory = TestDirectory::with_model(
        "system S {
            use Choose; int (0, 255) count; int (0, 199) choice;
            active fair thread T() {
                loc a: do { assert count < 150; count := count + 1; choice := Choose.range(0, 199); } goto a;
            }
            ltl progresses: always(eventually(choice >= 0));
        }",
    );
    let report = directory.run_json("check m.bir --no-reduce --workers 1 --engine jit --max-memory 56M");
    assert_eq!(report["violations"][0]["kind"], "assertion", "{report}");
}
