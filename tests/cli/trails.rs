//! Saving trails, and replaying them.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::{TestDirectory, get_error_code, read_example};

const MODEL: &str = include_str!("fixtures/version_1.bir");
/// Written by a released version. It tests backward compatibility, so never regenerate it.
const VERSION_1_TRAIL: &str = include_str!("fixtures/version_1.trail");

fn list_violation_kinds(report: &Value) -> Vec<&str> {
    report["violations"].as_array().unwrap().iter().map(|violation| violation["kind"].as_str().unwrap()).collect()
}

fn replay_trail(model: &str, trail: &str) -> Value {
    let directory = TestDirectory::with_model(model);
    directory.write("m.trail", trail);
    directory.run_json("replay m.bir m.trail")
}

#[test]
fn a_version_1_trail_replays() {
    assert_eq!(list_violation_kinds(&replay_trail(MODEL, VERSION_1_TRAIL)), ["invariant", "assertion", "deadlock"]);
}

#[test]
fn all_errors_share_one_file_that_records_the_constants() {
    let directory = TestDirectory::with_model(MODEL);
    let report = directory.run_json("check m.bir --all-errors -D C.LIMIT=4");
    assert_eq!((list_violation_kinds(&report).len(), report["trail_file"].as_str()), (3, Some("m.trail")));
    assert_eq!(directory.run_json("replay m.bir m.trail")["violations"], report["violations"]);
}

#[test]
fn crlf_and_a_byte_order_mark_do_not_affect_replay() {
    let to_windows_text = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        replay_trail(&to_windows_text(MODEL), &to_windows_text(VERSION_1_TRAIL)),
        replay_trail(MODEL, VERSION_1_TRAIL)
    );
}

#[test]
fn corrupt_and_newer_trail_files_are_rejected() {
    let damaged = [
        "",
        "[]",
        &VERSION_1_TRAIL[..200],
        &VERSION_1_TRAIL.replace("#0", "zero"),
        &VERSION_1_TRAIL.replace("bir-trail", "other"),
    ];
    for trail in damaged {
        assert_eq!(get_error_code(&replay_trail(MODEL, trail)), "damaged-trail", "{trail}");
    }
    assert_eq!(
        get_error_code(&replay_trail(MODEL, r#"{"format": "bir-trail", "version": 2, "trails": 0}"#)),
        "trail-version"
    );
}

#[test]
fn a_trail_that_does_not_match_the_model_is_rejected() {
    let edited_models = [
        format!("\n{MODEL}"),
        MODEL.replace("assert n < C.LIMIT", "assert n <= C.LIMIT"),
        MODEL.replace("small: n < C.LIMIT", "small: true"),
        MODEL.replace("small:", "other:"),
        MODEL.replace("when n == 2", "when n >= 0"),
        MODEL.replace("Choose.range(0, 1)", "0"),
    ];
    for model in edited_models {
        assert_eq!(get_error_code(&replay_trail(&model, VERSION_1_TRAIL)), "trail-does-not-fit", "{model}");
    }
    assert_eq!(get_error_code(&replay_trail(MODEL, &VERSION_1_TRAIL.replace("#1", "#99"))), "trail-does-not-fit");
}

#[test]
fn replay_does_not_load_the_plugins_listed_in_a_trail() {
    let directory = TestDirectory::with_model(
        "system S { use Cache; active thread T() { assert Cache.create<int, int>(1) == null; } }",
    );
    let library = format!("{DLL_PREFIX}bir_ext_example{DLL_SUFFIX}");
    symlink(std::env::current_exe().unwrap().with_file_name(&library), directory.resolve_path(&library)).unwrap();
    directory.run_bir(&format!("check m.bir --plugin ./{library}")).expect_exit_code(1);
    assert_eq!(get_error_code(&directory.run_json("replay m.bir m.trail")), "missing-plugin");
    directory.run_bir(&format!("replay m.bir m.trail --plugin ./{library}")).expect_exit_code(1);
}

#[test]
fn a_trail_never_overwrites_the_model() {
    let model = read_example("counter_broken");
    let directory = TestDirectory::with_model(&model);
    symlink("m.bir", directory.resolve_path("link")).unwrap();
    directory.write("named.trail", &model);
    for command in ["check m.bir --trail ./m.bir", "check m.bir --trail link", "check named.trail"] {
        assert_eq!(get_error_code(&directory.run_json(command)), "trail-overwrites-input");
    }
    assert_eq!([directory.read("m.bir"), directory.read("named.trail")], [&*model; 2]);
}

#[test]
fn a_trail_that_cannot_be_saved_does_not_hide_the_verdict() {
    let report =
        TestDirectory::with_model(read_example("counter_broken")).run_json("check m.bir --trail no/such/directory");
    assert_eq!([&report["verdict"], &report["diagnostics"][0]["code"]], ["violated", "trail-not-saved"]);
    assert!(report["trail_file"].is_null());
}

#[test]
fn saving_follows_a_symlink_and_leaves_no_temporary_file() {
    let directory = TestDirectory::with_model(read_example("counter_broken"));
    directory.write("target", "an older trail");
    symlink("target", directory.resolve_path("link")).unwrap();
    directory.run_bir("check m.bir --trail link").expect_exit_code(1);
    directory.run_bir("replay m.bir target").expect_exit_code(1);
    assert_eq!(std::fs::read_dir(directory.resolve_path("")).unwrap().count(), 3);
}
