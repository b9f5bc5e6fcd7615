//! `--checkpoint` and `--resume`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{CommandOutput, TestDirectory, get_error_code};

pub const CHECKPOINT_FILE_NAME: &str = "search.checkpoint";

/// An (N + 1) × (N + 1) grid of states. Only the deepest state violates the invariant.
pub const GRID_MODEL: &str = "system S {
  const C { N = 20; }
  int a; int b;
  active thread T() { loc l: when a < C.N do { a := a + 1; } goto l; when b < C.N do { b := b + 1; } goto l; }
  invariant less: a + b < 2 * C.N;
}";

pub fn strip_checkpoint_fields(mut report: Value) -> Value {
    report.as_object_mut().unwrap().retain(|key, _| !["checkpoint", "resumed_states"].contains(&key.as_str()));
    report
}

/// Simulates a full disk by limiting each file to `block_count` blocks of 512 bytes.
pub fn run_with_file_size_limit(directory: &TestDirectory, block_count: u32, arguments: &str) -> Value {
    let script = format!("trap '' XFSZ; ulimit -f {block_count}; exec \"$0\" {arguments} --format json");
    let mut shell = Command::new("sh");
    CommandOutput::from(
        shell
            .current_dir(directory.resolve_path(""))
            .args(["-c", &script, env!("CARGO_BIN_EXE_bir")])
            .output()
            .unwrap(),
    )
    .into_json_report()
}

#[track_caller]
fn get_error_text(directory: &TestDirectory, arguments: &str) -> String {
    let report = directory.run_json(arguments);
    format!("{}: {}", get_error_code(&report), report["diagnostics"][0]["message"].as_str().unwrap())
}

#[test]
fn repeatedly_killed_search_resumes_with_the_same_counts_and_trail() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let check_command = "check m.bir -D C.N=150";
    let uninterrupted = directory.run_json(check_command);
    let trail = directory.read("m.trail");
    fs::remove_file(directory.resolve_path("m.trail")).unwrap();
    let mut rng = fastrand::Rng::with_seed(8);
    let get_modified_time =
        || fs::metadata(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).and_then(|file| file.modified()).ok();
    for _ in 0..20 {
        let previous_modified_time = get_modified_time();
        let workers = rng.usize(1..4);
        let arguments =
            format!("{check_command} --workers {workers} --checkpoint c --resume c --checkpoint-interval 0s");
        let mut child = directory.build_command(&arguments).stdout(Stdio::null()).spawn().unwrap();
        // Wait for the first checkpoint. With a zero interval, the kill then most likely interrupts a write.
        while get_modified_time() == previous_modified_time && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let resumed = directory.run_json(&format!("{check_command} --resume c"));
    assert!(resumed["resumed_states"].as_u64().unwrap() > 20, "{resumed}");
    assert_eq!((strip_checkpoint_fields(resumed), directory.read("m.trail")), (uninterrupted, trail));
}

#[test]
fn a_violating_state_that_exceeds_a_limit_is_saved_and_resumed() {
    for flags in ["", "--processes 2"] {
        let directory = TestDirectory::with_model(
            "system Cut { int x; function f() { f(); }
               active thread A() { x := 1; atomic f(); end }
               invariant zero: x == 0; }",
        );
        let check_command = format!("check m.bir --no-reduce --all-errors {flags}");
        let saved = directory.run_json(&format!("{check_command} --checkpoint c"));
        let resumed = directory.run_json(&format!("{check_command} --resume c"));
        assert_eq!((&resumed["resumed_states"], &resumed["violations"]), (&json!(2), &saved["violations"]), "{flags}");
    }
}

#[test]
fn a_depth_limit_saves_a_checkpoint_that_resumes_with_a_higher_limit() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    insta::assert_snapshot!(directory.run_bir("check m.bir --no-reduce --max-depth 5 --checkpoint c").expect_exit_code(3), @r"
    incomplete: no violation so far, but the depth limit of 5 steps hid some states
      invariant less  not decided
      21 states, 42 transitions, depth 5
      a checkpoint of 21 states is saved: continue with `--resume c`
    ");
    let deeper = directory.run_json("check m.bir --no-reduce --max-depth 9 --resume c");
    assert_eq!((&deeper["resumed_states"], &deeper["checkpoint"]), (&json!(21), &json!({"folder": "c", "states": 55})));
    assert_eq!(strip_checkpoint_fields(deeper), directory.run_json("check m.bir --no-reduce --max-depth 9"));
    assert!(
        get_error_text(&directory, "check m.bir --no-reduce --max-depth 8 --resume c").contains("it reached depth 9")
    );
    assert_eq!(
        strip_checkpoint_fields(directory.run_json("check m.bir --no-reduce --resume c --checkpoint d")),
        directory.run_json("check m.bir --no-reduce")
    );
    assert_eq!(directory.run_json("check m.bir --no-reduce --resume c")["resumed_states"], 55);
}

#[test]
fn sigterm_saves_every_visited_state() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let check_command = "check m.bir -D C.N=100000 --no-reduce --format json --workers 1";
    // `--max-time` only prevents a leaked process if the test fails.
    let mut command =
        directory.build_command(&format!("{check_command} --engine interpreter --checkpoint c --max-time 2m"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
    let report = CommandOutput::from(child.wait_with_output().unwrap()).into_json_report();
    assert_eq!((&report["reason"], &report["checkpoint"]["states"]), (&json!("interrupted"), &report["states"]));
    let depth = report["depth"].as_u64().unwrap() + 1;
    let resumed = directory.run_bir(&format!("{check_command} --resume c --max-depth {depth}")).into_json_report();
    assert_eq!(
        [&resumed["resumed_states"], &resumed["states"]],
        [&report["states"], &json!((depth + 1) * (depth + 2) / 2)]
    );
}

#[test]
fn a_checkpoint_mismatch_is_rejected_and_names_the_difference() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    directory.write("other.bir", GRID_MODEL.replace("int b;", "long b;"));
    directory.write("windows.bir", format!("\u{feff}{}", GRID_MODEL.replace('\n', "\r\n")));
    directory.run_bir("check m.bir -D C.N=3 --no-symmetry --checkpoint c").expect_exit_code(1);
    directory
        .run_bir("check windows.bir -D C.N=3 --no-symmetry --resume c --engine jit --workers 3")
        .expect_exit_code(1);
    let saved = fs::read(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).unwrap();
    let invalid_commands = [
        "other.bir -D C.N=3 --no-symmetry --resume c",
        "m.bir -D C.N=4 --no-symmetry --resume c",
        "m.bir -D C.N=3 --no-symmetry --races --no-deadlock --resume c",
        "m.bir --resume c",
        "m.bir -D C.N=3 --no-symmetry --checkpoint c",
        "m.bir --resume nowhere",
        "m.bir --checkpoint m.bir",
    ];
    insta::assert_snapshot!(invalid_commands.map(|arguments| get_error_text(&directory, &format!("check {arguments}"))).join("\n"), @r"
    checkpoint-mismatch: the checkpoint in `c` was made with another model: the texts differ from line 3
    checkpoint-mismatch: the checkpoint in `c` was made with other constants: it has `-D C.N=3`, and this run has `-D C.N=4`
    checkpoint-mismatch: the checkpoint in `c` was made with other checks: this run has `--no-deadlock`, `--races`, and it does not
    checkpoint-mismatch: the checkpoint in `c` was made with other constants: it has `-D C.N=3`, and this run does not; and other reductions: it has `--no-symmetry`, and this run does not
    checkpoint-exists: `c` holds a checkpoint, which this search would replace
    no-checkpoint: there is no checkpoint in `nowhere`
    checkpoint-folder: cannot save checkpoints in `m.bir`: it is not a directory
    ");
    assert!(
        fs::read(directory.resolve_path("c").join(CHECKPOINT_FILE_NAME)).unwrap() == saved
            && !directory.resolve_path("nowhere").exists()
    );
}

#[cfg(unix)]
#[test]
fn checkpoints_and_new_directories_are_accessible_only_to_their_owner() {
    use std::os::unix::fs::PermissionsExt;

    let directory = TestDirectory::with_model(GRID_MODEL);
    directory.run_bir("check m.bir --checkpoint new/c --spill new/s").expect_exit_code(1);
    let get_mode = |path| fs::metadata(directory.resolve_path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["new", "new/c", "new/s", "new/c/search.checkpoint"].map(get_mode), [0o700, 0o700, 0o700, 0o600]);
}

#[test]
fn a_full_disk_preserves_the_verdict_and_the_previous_checkpoint() {
    let directory = TestDirectory::with_model(GRID_MODEL);
    let check_command = "check m.bir --no-reduce";
    directory.run_bir(&format!("{check_command} --max-depth 5 --checkpoint c")).expect_exit_code(3);
    let report = run_with_file_size_limit(&directory, 4, &format!("{check_command} --resume c"));
    assert_eq!([&report["verdict"], &report["diagnostics"][0]["code"]], ["violated", "checkpoint-not-saved"]);
    assert_eq!(report["checkpoint"]["states"], 21);
    assert!(!directory.resolve_path("c/search.checkpoint.draft").exists());
    assert_eq!(
        strip_checkpoint_fields(directory.run_json(&format!("{check_command} --resume c"))),
        directory.run_json(check_command)
    );
}

#[test]
fn a_resumed_check_keeps_the_reductions_that_it_had_disabled() {
    // The division by zero is spurious: the quantifier never reaches index 2.
    let directory = TestDirectory::with_model(
        "system S {
          int[] weight := new int[3];
          init { weight[2] := 1; }
          active [3] thread T(int me) {
            int n;
            loc l: when n < 9 && (exists i in 0 .. 3: 1 / (1 - weight[i]) == 1) do { n := n + 1; } goto l;
                   when weight[me] >= 0 do {} goto l;
          }
        }",
    );
    let stopped = directory.run_json("check m.bir --max-depth 10 --checkpoint c");
    assert!(stopped["reduction_obstacles"].to_string().contains("spurious"), "{stopped}");
    let resumed = directory.run_json("check m.bir --max-depth 50 --resume c");
    assert_eq!((&resumed["resumed_states"], &resumed["states"]), (&stopped["states"], &json!(1000)));
    assert_eq!(resumed["reduction_obstacles"], stopped["reduction_obstacles"]);
}

#[test]
fn temporal_properties_support_resume_and_reject_spill() {
    for case in ["unfair_thread_may_starve", "symmetric_token_reaches_each_copy", "persistence_fails_as_af_ag"] {
        let directory = TestDirectory::with_model(fs::read(format!("tests/cases/temporal/{case}.bir")).unwrap());
        let uninterrupted = directory.run_json("check m.bir --no-por");
        directory.run_json("check m.bir --no-por --max-depth 1 --checkpoint c");
        assert_eq!(
            strip_checkpoint_fields(directory.run_json("check m.bir --no-por --resume c")),
            uninterrupted,
            "{case}"
        );
        // The previous run saved its checkpoint after exploration and before cycle detection.
        let resumed_again = directory.run_json("check m.bir --no-por --resume c");
        assert_eq!(resumed_again["resumed_states"], uninterrupted["states"]);
        assert_eq!(strip_checkpoint_fields(resumed_again), uninterrupted, "{case}");
        assert!(
            get_error_text(&directory, "check m.bir --no-por --resume c --fairness weak").contains("`--fairness weak`")
        );
        assert_eq!(get_error_code(&directory.run_json("check m.bir --spill s")), "spill-needs-graph");
    }
}
