//! Checkpoints and trails that releases have stored.
//!
//! Never regenerate these fixtures: a change that fails here breaks users' files. If a resumed search has other counts
//! than an uninterrupted one, the change needs a new `REVISION` in `src/search/checkpoint/description.rs`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::TestDirectory;
use crate::checkpoint_migration::{get_counts, list_warning_codes};

const FIXTURES: &str = "tests/cli/fixtures/stored";

/// Copies the model of `fixture` to `m.bir`, and its subdirectory `checkpoint` to `c`, in a new test directory.
pub fn copy_fixture(fixture: &str, checkpoint: &str) -> TestDirectory {
    let directory = Path::new(FIXTURES).join(fixture);
    let test_directory = TestDirectory::with_model(fs::read(directory.join("model.bir")).unwrap());
    fs::create_dir(test_directory.resolve_path("c")).unwrap();
    for entry in fs::read_dir(directory.join(checkpoint)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), test_directory.resolve_path("c").join(entry.file_name())).unwrap();
    }
    test_directory
}

#[test]
fn unreduced_checkpoints_resume_with_exact_counts() {
    for (fixture, checkpoint, flags, expected) in [
        ("collections", "version_1", "--max-depth 11", [2_319, 2_336, 15_842]),
        ("races", "version_1", "-D N.THREADS=5 --races --max-depth 46", [8_735, 9_197, 16_765]),
        ("features", "version_1", "", [393, 1_461, 4_209]),
        ("features", "version_2", "", [393, 1_461, 4_209]),
        ("features", "version_2_cluster", "--processes 2", [393, 1_461, 4_209]),
    ] {
        let report = copy_fixture(fixture, checkpoint).run_json(&format!("check m.bir --no-reduce --resume c {flags}"));
        let counts = ["resumed_states", "states", "transitions"].map(|field| &report[field]);
        assert_eq!(json!(counts), json!(expected), "{fixture}/{checkpoint}: {report}");
    }
}

#[test]
fn reduced_checkpoints_resume() {
    let uninterrupted = copy_fixture("features", "version_1").run_json("check m.bir --no-por");
    for checkpoint in ["version_1_reduced", "version_2_reduced"] {
        let report = copy_fixture("features", checkpoint).run_json("check m.bir --no-por --resume c");
        assert_eq!((&report["verdict"], &report["resumed_states"]), (&json!("verified"), &json!(227)), "{report}");
        if !list_warning_codes(&report).contains(&"checkpoint-migrated") {
            assert_eq!(get_counts(&report), get_counts(&uninterrupted), "{checkpoint}");
        }
    }
}

#[test]
fn a_checkpoint_affected_by_a_fixed_bug_restarts_the_search() {
    for (fixture, symptom) in
        [("assume", "`assume`"), ("observed_local", "local variable"), ("quantified_premise", "`=>`")]
    {
        let test_directory = copy_fixture(fixture, "version_1");
        let report = test_directory.run_json("check m.bir --resume c");
        assert_eq!(list_warning_codes(&report), ["checkpoint-outdated"], "{report}");
        assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains(symptom), "{report}");
        assert_eq!(report["resumed_states"], Value::Null);
        assert_eq!(get_counts(&report), get_counts(&test_directory.run_json("check m.bir")));

        // The new search has replaced the checkpoint.
        let second_report = test_directory.run_json("check m.bir --resume c");
        assert_eq!(
            (&second_report["resumed_states"], list_warning_codes(&second_report)),
            (&report["states"], Vec::new())
        );
    }
}

#[test]
fn a_checkpoint_whose_successors_a_fix_may_have_changed_is_migrated() {
    for (fixture, flags) in
        [("blocked_prefix", ""), ("observed_label", "--no-reduce"), ("unordered_quantifier", "--no-reduce")]
    {
        let test_directory = copy_fixture(fixture, "version_1");
        let report = test_directory.run_json(&format!("check m.bir --resume c {flags}"));
        assert_eq!(list_warning_codes(&report), ["checkpoint-migrated"], "{report}");
        assert_eq!(
            report["violations"],
            test_directory.run_json(&format!("check m.bir {flags}"))["violations"],
            "{fixture}"
        );
    }
}

#[test]
fn stored_trails_replay() {
    for (fixture, expected) in [
        ("trail_all_errors", json!(["deadlock", "assertion"])),
        ("trail_choices", json!(["invariant"])),
        ("trail_lasso", json!(["ltl"])),
    ] {
        let read_file = |name| fs::read_to_string(Path::new(FIXTURES).join(fixture).join(name)).unwrap();
        let test_directory = TestDirectory::with_model(read_file("model.bir"));
        let trail = read_file("model.trail");
        test_directory.write("m.trail", &trail);
        let report = test_directory.run_json("replay m.bir m.trail");
        let kinds: Value =
            report["violations"].as_array().unwrap().iter().map(|violation| violation["kind"].clone()).collect();
        assert_eq!(kinds, expected, "{report}");

        let mut rewritten = Vec::new();
        bircheck::trail::TrailFile::parse(&trail).unwrap().write(&mut rewritten).unwrap();
        assert_eq!(String::from_utf8(rewritten).unwrap(), trail);
    }
}
