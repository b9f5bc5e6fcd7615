//! Each verdict, with its exit code and JSON report.

use std::fs::File;

use serde_json::json;

use crate::{CommandOutput, TestDirectory, get_error_code, read_example};

#[test]
fn a_verified_model_reports_counts_and_writes_no_trail() {
    let directory = TestDirectory::with_model(
        "system S { int (0, 2) n; active thread T() { loc a: do { n := (n + 1) % 3; } goto a; } }",
    );
    let expected = json!({
        "verdict": "verified", "states": 3, "transitions": 3, "depth": 2,
        "reason": null, "reason_message": null, "reason_line": null, "reductions": [], "reduction_obstacles": [],
        "properties": [], "properties_left_out": [],
        "violations": [], "diagnostics": [], "trail_file": null,
        "coverage": {
            "exhaustive": true, "unreached": [], "counts": null, "dead_ends": 0, "dead_end_trail": null,
            "cut_off_states": 0,
        },
    });
    assert_eq!(directory.run_json("check m.bir --no-reduce --workers 2 --engine jit"), expected);
    assert!(!directory.resolve_path("m.trail").exists());
}

#[test]
fn a_violation_is_reported_as_json() {
    let report = TestDirectory::with_model(read_example("philosophers_broken"))
        .run_json("check m.bir --no-reduce -D Table.SEATS=2");
    insta::assert_snapshot!(serde_json::to_string_pretty(&report).unwrap());
}

#[test]
fn syntax_only_skips_the_search() {
    let report = TestDirectory::with_model(read_example("counter_broken")).run_json("check m.bir --syntax-only");
    assert_eq!((&report["verdict"], &report["states"]), (&json!("well-formed"), &json!(0)));
}

#[test]
fn no_deadlock_disables_deadlock_detection() {
    assert_eq!(
        TestDirectory::with_model(read_example("philosophers_broken")).run_json("check m.bir --no-deadlock")["verdict"],
        "verified"
    );
}

#[test]
fn a_usage_error_prints_one_json_object() {
    let directory = TestDirectory::with_model(read_example("counter"));
    let invalid_arguments =
        ["--workers 0", "--max-time soon", "--max-memory lots", "--engine steam", "--wat", "-D C.N", "other.bir"];
    for argument in invalid_arguments {
        assert_eq!(get_error_code(&directory.run_json(&format!("check m.bir {argument}"))), "usage", "{argument}");
        assert_eq!(directory.run_bir(&format!("check m.bir {argument}")).expect_exit_code(2), "");
    }
    assert_eq!(get_error_code(&directory.run_bir("check --format=json").into_json_report()), "usage");
}

#[test]
fn unreadable_oversized_and_non_utf_8_files_are_rejected() {
    let directory = TestDirectory::with_model(b"system S {\n// caf\xe9\n}");
    let report = directory.run_json("check m.bir");
    assert_eq!(get_error_code(&report), "not-utf-8");
    assert_eq!(report["diagnostics"][0]["message"], "`m.bir` is not UTF-8 text (see line 2)");
    assert_eq!(get_error_code(&directory.run_json("check missing.bir")), "unreadable-file");
    assert_eq!(get_error_code(&directory.run_json("check .")), "unreadable-file");
    File::create(directory.resolve_path("huge.bir")).unwrap().set_len(65 << 20).unwrap();
    assert_eq!(get_error_code(&directory.run_json("check huge.bir")), "file-too-large");
}

#[test]
fn a_fault_in_an_initialiser_is_a_compile_error() {
    let directory =
        TestDirectory::with_model("system S {\n int zero;\n int n := 1 / zero;\n active thread T() { skip; } }");
    for command in ["check m.bir", "check m.bir --syntax-only"] {
        let report = directory.run_json(command);
        assert_eq!((get_error_code(&report), &report["diagnostics"][0]["line"]), ("initialiser-fault", &json!(3)));
    }
}

fn create_model_with_init(statements: &str) -> TestDirectory {
    TestDirectory::with_model(format!(
        "system S {{ use Choose; int n; init {{ {statements} }} active thread T() {{ await n != 7; }} reachable r: n == 0; }}"
    ))
}

#[test]
fn an_init_that_blocks_or_leaves_no_state_is_a_compile_error() {
    assert_eq!(get_error_code(&create_model_with_init("await n == 1;").run_json("check m.bir")), "init-blocks");
    assert_eq!(
        get_error_code(&create_model_with_init("n := Choose.range(0, 1); await n == 0;").run_json("check m.bir")),
        "init-blocks"
    );
    assert_eq!(
        get_error_code(&create_model_with_init("n := Choose.range(0, 1); assume n > 1;").run_json("check m.bir")),
        "no-initial-state"
    );
}

#[test]
fn an_init_fault_and_an_initial_deadlock_have_empty_trails() {
    for (statements, kind) in [("n := Choose.range(0, 3); assert n != 2;", "assertion"), ("n := 7;", "deadlock")] {
        let directory = create_model_with_init(statements);
        let violation = directory.run_json("check m.bir")["violations"][0].take();
        assert_eq!((&violation["kind"], &violation["trail"]["steps"]), (&json!(kind), &json!([])));
        assert_eq!(directory.run_json("replay m.bir m.trail")["violations"][0], violation);
    }
}

#[test]
fn a_closed_pipe_exits_silently_with_the_verdict_code() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = CommandOutput::from(
        TestDirectory::with_model(read_example("counter_broken"))
            .build_command("check m.bir")
            .stdout(writer)
            .output()
            .unwrap(),
    );
    assert_eq!((output.exit_code, &*output.stderr), (Some(1), ""));
}

#[test]
fn ir_prints_the_model_to_stdout_and_errors_to_stderr() {
    assert!(
        TestDirectory::with_model(read_example("counter"))
            .run_bir("ir m.bir -D C.WORKERS=3")
            .expect_exit_code(0)
            .contains("body Worker")
    );
    let output = TestDirectory::with_model("system S { active thread T() { x := 1; } }").run_bir("ir m.bir");
    assert!(output.stderr.contains("`x`"), "{}", output.stderr);
    assert_eq!(output.expect_exit_code(2), "");
}
