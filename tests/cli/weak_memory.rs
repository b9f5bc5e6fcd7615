//! The reports and options of weak memory.

use serde_json::{Value, json};

use crate::{TestDirectory, check_violated, get_error_code};

const STORE_BUFFERING: &str = "system StoreBuffering {
  int[] flags := new int[2];
  ghost int winnerCount;
  active [2] thread P(int me) {
    store(flags[me], 1, relaxed);
    if load(flags[1 - me], relaxed) == 0 do <winnerCount := winnerCount + 1;> end
  }
  invariant exclusive: winnerCount < 2;
}";

const MESSAGE_PASSING: &str = "system MessagePassing {
  const C { ACQUIRES = true; }
  int data;
  boolean isReady;
  active thread Sender() {
    data := 42;
    store(isReady, true);
  }
  active thread Receiver() {
    await load(isReady, relaxed);
    if C.ACQUIRES do fence(acquire); end
    assert data == 42;
  }
}";

fn list_inputs<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    let steps = report["violations"][0]["trail"]["steps"].as_array().unwrap();
    let inputs = steps.iter().filter_map(|step| step["inputs"].as_array()).flatten();
    inputs.filter(|input| input["kind"] == kind).collect()
}

#[test]
fn a_stale_read_names_the_store_that_it_missed() {
    let text = check_violated(STORE_BUFFERING, "");
    assert!(text.contains("stale read: flags[0] = 0, missing 1 stored by P#0 in step 1"), "{text}");
    assert!(text.contains("memory: c11\n") && !text.contains("delayed store"), "{text}");
}

#[test]
fn tso_marks_delayed_stores_and_their_flushes() {
    let model =
        STORE_BUFFERING.replace("winnerCount + 1;> end", "winnerCount + 1;> end fence(); assert winnerCount < 2;");
    let directory = TestDirectory::with_model(model);
    let report = directory.run_json("check m.bir --memory tso --no-properties");
    assert_eq!(report["memory"], json!({ "model": "tso", "max_buffer": 16, "implicit_fences": [] }));
    let flush = list_inputs(&report, "flush")[0];
    let steps = &report["violations"][0]["trail"]["steps"];
    let store = &steps[flush["source"]["step"].as_u64().unwrap() as usize - 1]["inputs"][0];
    assert_eq!((&store["kind"], &store["place"]), (&json!("delayed-store"), &flush["place"]));
    let flush_step = &steps[store["flushed_in_step"].as_u64().unwrap() as usize - 1];
    assert!(flush_step["inputs"].as_array().unwrap().contains(flush));
    assert!(!list_inputs(&report, "stale-read").is_empty());
}

#[test]
fn a_trail_replays_under_the_memory_model_that_it_recorded() {
    let directory = TestDirectory::with_model(STORE_BUFFERING);
    let report = directory.run_json("check m.bir --memory tso --max-buffer 3");
    let replayed = directory.run_json("replay m.bir m.trail");
    assert_eq!(replayed["memory"]["max_buffer"], 3);
    assert_eq!(replayed["violations"], report["violations"]);
    assert_eq!(directory.run_json("check m.bir --memory sc")["verdict"], "verified");
}

#[test]
fn a_race_shows_both_accesses_and_the_missing_order() {
    let directory = TestDirectory::with_model(MESSAGE_PASSING);
    let report = directory.run_json("check m.bir -D C.ACQUIRES=false --html page.html");
    let violation = &report["violations"][0];
    assert_eq!((&violation["kind"], &violation["race"]["place"]), (&json!("race"), &json!("data")));
    assert_eq!(violation["race"]["cause"], "step 3 reads isReady from step 2, but the read does not acquire");
    let describe = |access: &Value| json!([access["thread"], access["access"], access["line"], access["step"]]);
    let accesses: Vec<_> = violation["race"]["accesses"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(accesses, [json!(["Sender#0", "write", 6, 1]), json!(["Receiver#1", "read", 12, 4])]);
    assert_eq!(list_inputs(&report, "reads-from")[0]["source"], json!({ "thread": "Sender#0", "step": 2 }));
    assert!(directory.read("page.html").contains(r#"[2,3,"reads-from","isReady = true",null]"#));
}

#[test]
fn the_report_names_the_code_that_acts_as_a_fence() {
    let model = STORE_BUFFERING.replace("store(flags[me], 1, relaxed);", "<flags[me] := 1;>");
    let text = TestDirectory::with_model(model).run_bir("check m.bir").expect_exit_code(0);
    assert!(text.contains("memory: c11; the indivisible code at line 5 is a full fence"), "{text}");
}

#[test]
fn weaken_reports_which_orders_are_needed() {
    let report = TestDirectory::with_model(MESSAGE_PASSING).run_json("check m.bir --weaken");
    let describe =
        |it: &Value| json!([it["line"], it["order"], it["weaker_order"], it["status"], it["violation"]["kind"]]);
    let rows: Vec<_> = report["weakenings"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(
        rows,
        [json!([7, "seq_cst", "release", "removable", null]), json!([11, "acquire", null, "needed", "race"])]
    );
    assert_eq!(report["verdict"], "verified");
}

#[test]
fn an_exceeded_limit_is_incomplete() {
    let run = |model: &str, flags: &str| {
        let report = TestDirectory::with_model(model).run_json(&format!("check m.bir {flags}"));
        assert_eq!(report["verdict"], "incomplete");
        report["reason"].clone()
    };
    let endless_stores = "system S { int x; active thread T() { while true do x := 1; end } }";
    assert_eq!(run(endless_stores, "--memory tso"), "max-buffer");
    assert_eq!(run("system S { active [129] thread T() { skip; } }", "--memory c11"), "views");
}

#[test]
fn unsupported_combinations_are_refused() {
    let directory = TestDirectory::with_model(MESSAGE_PASSING);
    directory.write("m.pml", "active proctype P() { skip }");
    for arguments in [
        "m.bir --local-deadlock",
        "m.bir --weaken --memory sc",
        "m.bir --weaken --checkpoint saved",
        "m.pml --memory tso",
    ] {
        assert_eq!(
            get_error_code(&directory.run_json(&format!("check {arguments}"))),
            "conflicting-options",
            "{arguments}"
        );
    }
}
