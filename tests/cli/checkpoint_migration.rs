//! Checkpoints whose fingerprint or schema differs from that of the search that resumes them.

use std::fs;

use serde_json::{Value, json};

use crate::checkpoint_fixtures::copy_fixture;
use crate::checkpoint_records::{change_revision, edit_record, join_records, split_records};
use crate::checkpoints::{CHECKPOINT_FILE_NAME, GRID_MODEL};
use crate::{TestDirectory, get_error_code};

const HEADER: usize = 0;
const DESCRIPTION: usize = 1;
const VERSION_1_PLAN: usize = 2;

pub fn get_counts(report: &Value) -> [&Value; 4] {
    ["verdict", "states", "transitions", "depth"].map(|field| &report[field])
}

pub fn list_warning_codes(report: &Value) -> Vec<&str> {
    let codes = report["diagnostics"].as_array().unwrap().iter().map(|diagnostic| diagnostic["code"].as_str().unwrap());
    codes.filter(|code| code.starts_with("checkpoint-")).collect()
}

#[track_caller]
fn resume_with_migration(directory: &TestDirectory, flags: &str) -> Value {
    let report = directory.run_json(&format!("check m.bir --resume c {flags}"));
    assert_eq!(list_warning_codes(&report), ["checkpoint-migrated"], "{flags}: {report}");
    report
}

/// Makes the checkpoint appear to have been saved with these reduction flags, so that only its fingerprint differs.
fn replace_reduction_flags(directory: &TestDirectory, flags: &[&str]) {
    edit_record(&directory.resolve_path("c"), HEADER, |header| {
        let settings = header["settings"].as_object_mut().unwrap();
        settings.remove("reductions");
        if !flags.is_empty() {
            settings.insert("reductions".into(), json!(flags));
        }
    });
    edit_record(&directory.resolve_path("c"), DESCRIPTION, |description| {
        description["reductions"]["requested"] = json!(["partial-order", "symmetry", "dead-variables"]);
        description["reductions"]["disabled"] = json!([]);
    });
}

#[test]
fn a_migrated_search_has_the_counts_of_an_uninterrupted_one() {
    for flags in ["--no-reduce --engine jit", "--no-por", "--no-reduce --processes 2"] {
        let directory = copy_fixture("features", "version_1");
        fs::remove_dir_all(directory.resolve_path("c")).unwrap();
        let saved = directory.run_json(&format!("check m.bir --max-depth 9 --checkpoint c {flags}"));
        change_revision(&directory.resolve_path("c"));
        // Every saved state is kept, and the depth limit hides the same successors.
        let migrated = resume_with_migration(&directory, &format!("--max-depth 9 {flags}"));
        assert_eq!((get_counts(&migrated), &migrated["resumed_states"]), (get_counts(&saved), &saved["states"]));

        let resumed = directory.run_json(&format!("check m.bir --resume c {flags}"));
        assert!(list_warning_codes(&resumed).is_empty(), "{resumed}");
        assert_eq!(get_counts(&resumed), get_counts(&directory.run_json(&format!("check m.bir {flags}"))), "{flags}");
    }
}

#[test]
fn version_1_checkpoints_migrate() {
    let change_reductions = |directory: &TestDirectory| {
        edit_record(&directory.resolve_path("c"), DESCRIPTION, |record| {
            record[1]["points"][0]["is_merged"] = true.into()
        });
    };
    let directory = copy_fixture("features", "version_1");
    change_reductions(&directory);
    let report = resume_with_migration(&directory, "--no-reduce");
    assert_eq!(json!(get_counts(&report)), json!(["verified", 1_461, 4_209, 27]));

    // This one was saved in the middle of a level.
    let directory = copy_fixture("collections", "version_1");
    change_reductions(&directory);
    let report = resume_with_migration(&directory, "--no-reduce --max-depth 11");
    assert_eq!(json!(get_counts(&report)), json!(["incomplete", 2_336, 15_842, 11]));
}

#[test]
fn a_version_1_cluster_checkpoint_migrates() {
    let directory = crate::checkpoint_format::copy_cluster_fixture();
    edit_record(&directory.resolve_path("c"), VERSION_1_PLAN, |plan| {
        plan["reduced"]["points"][0]["is_merged"] = true.into()
    });
    let report = resume_with_migration(&directory, "--no-por --processes 2 --max-depth 24");
    assert_eq!(report["resumed_states"], 488);
    assert_eq!(get_counts(&report), get_counts(&directory.run_json("check m.bir --processes 2 --max-depth 24")));
}

#[test]
fn states_are_canonicalized_again_under_other_reductions() {
    let directory = copy_fixture("features", "version_2");
    let reduced = directory.run_json("check m.bir --no-por");
    replace_reduction_flags(&directory, &["--no-por"]);
    assert_eq!(get_counts(&resume_with_migration(&directory, "--no-por")), get_counts(&reduced));

    // Partial-order reduction reaches fewer states than were saved, and none of those is lost.
    let directory = copy_fixture("features", "version_2_reduced");
    replace_reduction_flags(&directory, &[]);
    let report = resume_with_migration(&directory, "");
    assert_eq!(report["verdict"], "verified");
    assert!(report["states"].as_u64() >= report["resumed_states"].as_u64(), "{report}");
}

#[test]
fn states_that_were_expanded_under_other_reductions_are_expanded_again() {
    let directory = TestDirectory::with_model(
        "system S { int x; active [2] thread T() { int n; loc l: when n < 5 do { n := n + 1; } goto l; do {} goto l; } }",
    );
    let reduced = directory.run_json("check m.bir --checkpoint c");
    replace_reduction_flags(&directory, &["--no-dead-variables", "--no-por", "--no-symmetry"]);
    assert!(reduced["states"].as_u64().unwrap() < 36);
    assert_eq!(resume_with_migration(&directory, "--no-reduce")["states"], 36);
}

#[test]
fn the_trail_of_a_migrated_search_is_that_of_an_uninterrupted_one() {
    for flags in ["--no-reduce", "--no-reduce --processes 2"] {
        let directory = TestDirectory::with_model(GRID_MODEL);
        let uninterrupted = directory.run_json(&format!("check m.bir {flags}"));
        let trail = directory.read("m.trail");
        fs::remove_file(directory.resolve_path("m.trail")).unwrap();
        directory.run_json(&format!("check m.bir --max-depth 10 --checkpoint c {flags}"));
        change_revision(&directory.resolve_path("c"));
        // The search that finds the violation resumes a checkpoint that has no predecessors for the imported states.
        resume_with_migration(&directory, &format!("--max-depth 15 {flags}"));
        let resumed = directory.run_json(&format!("check m.bir --resume c {flags}"));
        assert_eq!((get_counts(&resumed), directory.read("m.trail")), (get_counts(&uninterrupted), trail), "{flags}");
        directory.run_bir("replay m.bir m.trail").expect_exit_code(1);
    }
}

#[test]
fn temporal_properties_are_decided_after_a_migration() {
    for case in ["unfair_thread_may_starve", "symmetric_token_reaches_each_copy", "persistence_fails_as_af_ag"] {
        let directory = TestDirectory::with_model(fs::read(format!("tests/cases/temporal/{case}.bir")).unwrap());
        let uninterrupted = directory.run_json("check m.bir");
        directory.run_json("check m.bir --no-reduce --checkpoint c");
        replace_reduction_flags(&directory, &[]);
        change_revision(&directory.resolve_path("c"));
        let migrated = resume_with_migration(&directory, "");
        assert_eq!(
            (&migrated["verdict"], &migrated["properties"]),
            (&uninterrupted["verdict"], &uninterrupted["properties"])
        );
    }
}

#[test]
fn states_without_a_translation_start_the_search_again() {
    for (checkpoint, flags) in [("version_2", ""), ("version_2_cluster", "--processes 2")] {
        let directory = copy_fixture("features", checkpoint);
        edit_record(&directory.resolve_path("c"), DESCRIPTION, |description| {
            let mut points = description["states"]["points"].as_array_mut().unwrap().iter_mut();
            points.find(|point| point["is_call"] == true).unwrap()["span"] = json!([0, 0]);
        });
        let report = directory.run_json(&format!("check m.bir --no-reduce --resume c {flags}"));
        assert_eq!(list_warning_codes(&report), ["checkpoint-outdated"], "{report}");
        assert_eq!((&report["states"], &report["resumed_states"]), (&json!(1_461), &Value::Null));
    }
}

#[test]
fn a_damaged_checkpoint_is_not_migrated() {
    let directory = copy_fixture("features", "version_2");
    change_revision(&directory.resolve_path("c"));
    let path = directory.resolve_path("c").join(CHECKPOINT_FILE_NAME);
    let file = fs::read(&path).unwrap();
    let (prefix, mut records) = split_records(&file);
    let frontier_index = records.len() - 4;
    records[frontier_index][..8].fill(0xff);
    let forged = join_records(prefix, &records);
    for damaged in [&file[..file.len() - 1], &forged] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(get_error_code(&directory.run_json("check m.bir --no-reduce --resume c")), "damaged-checkpoint");
        assert!(fs::read(&path).unwrap() == damaged);
    }
}
