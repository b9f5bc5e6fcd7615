//! Extensions as models use them, through `bir check`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::{CommandOutput, get_plugin_path, run_bir};

const CLOCK_DECLARATION: &str = "extension Clock for org.example.Clock {
    ptypedef type; expdef Clock.type tick<'integral$p>(Clock.type, 'integral$p); }";

fn create_model_directory(model: &str) -> TempDir {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("m.bir"), model).unwrap();
    directory
}

fn run_with_plugin(directory: &TempDir, plugin: &str, arguments: &[&str]) -> CommandOutput {
    run_bir(directory.path(), &[arguments, &["--plugin", get_plugin_path(plugin).to_str().unwrap()]].concat())
}

fn assert_verified(model: &str) {
    for engine in ["jit", "interpreter"] {
        run_with_plugin(&create_model_directory(model), "example", &["check", "m.bir", "--engine", engine])
            .expect_output(0, "verified");
    }
}

#[test]
fn lazy_arguments_and_value_types_work_in_the_example() {
    assert_verified(include_str!("../../stdlib-ext/example/example.bir"));
}

#[test]
fn a_lazy_argument_races_only_if_it_is_evaluated() {
    let model = "system S { use Cache; int g;
        active thread Writer() { g := 0; }
        active thread T() { Cache.type<int, int> own; own := Cache.create<int, int>(1);
          assert Cache.get(own, 1, 0) == 0; assert Cache.get(own, KEY, g) == 0; } }";
    for engine in ["jit", "interpreter"] {
        let run_check = |key| {
            run_with_plugin(
                &create_model_directory(&model.replace("KEY", key)),
                "example",
                &["check", "m.bir", "--races", "--engine", engine],
            )
        };
        run_check("1").expect_output(0, "verified");
        run_check("2").expect_output(1, "error[race]");
    }
}

#[test]
fn a_lazy_argument_faults_when_it_is_evaluated() {
    let model = "system S { use Cache; active thread T() {
        int zero; assert Cache.get(Cache.create<int, int>(1), 1, 1 / zero) == 0; } }";
    run_with_plugin(&create_model_directory(model), "example", &["check", "m.bir"])
        .expect_output(1, "error[division-by-zero]");
}

#[test]
fn a_fun_is_passed_for_a_function_of_two_arguments() {
    assert_verified(
        "system S { use Cache;
          Cache.type<int, int> cache := Cache.create<int, int>(3);
          fun stale(int key, int held) returns boolean = key > 0 && held < 20;
          active thread T() {
            for key in 0 .. 3 do assert Cache.get(cache, key, 10 * key) == 10 * key; end
            Cache.invalidate(cache, stale);
            assert (count key in cache: true) == 2 && (forall key in cache: key != 1);
          } }",
    );
}

#[test]
fn value_type_equality_is_independent_of_integer_width() {
    let thread = "active thread T() {
        Clock.type none; Clock.type a; Clock.type b;
        a := Clock.tick(Clock.tick(none, 1), 2L);
        b := Clock.tick(Clock.tick(none, 2), 1L);
        assert a == b && a != none && Clock.tick(none, 4294967297L) != Clock.tick(none, 1); }";
    assert_verified(&format!("system S {{ {CLOCK_DECLARATION} {thread} }}"));
}

#[test]
fn an_integral_type_variable_rejects_other_types() {
    let model =
        format!("system S {{ {CLOCK_DECLARATION} Clock.type c; active thread T() {{ c := Clock.tick(c, true); }} }}");
    run_with_plugin(&create_model_directory(&model), "example", &["check", "m.bir"]).expect_output(2, "integral");
}

#[test]
fn a_mismatched_signature_is_rejected() {
    let model = "system S { extension P for Panicking { expdef boolean halve(int); } }";
    run_with_plugin(&create_model_directory(model), "broken", &["check", "m.bir"])
        .expect_output(2, "error[signature-mismatch]")
        .expect_output(2, "expdef int halve(int");
}

#[test]
fn a_panic_is_an_extension_fault_with_a_trail_that_replays() {
    let directory = create_model_directory(
        "system S { use Panicking; int n := 12; active thread T() { while true do n := Panicking.halve(n); end } }",
    );
    for command in [&["check", "m.bir"][..], &["replay", "m.bir", "m.trail"]] {
        let output = run_with_plugin(&directory, "broken", command).expect_output(1, "error[extension-fault]");
        assert_eq!(output.expect_output(1, "n: 6 → 3").expect_output(1, "3 is odd").stderr, "");
    }
    run_bir(directory.path(), &["replay", "m.bir", "m.trail"]).expect_output(2, "error[missing-plugin]");
}

#[test]
fn all_errors_finds_both_seeded_bugs_in_each_network_model() {
    for (name, clients) in [("echo", 2), ("daytime", 1), ("alphabet", 1)] {
        let model = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("models/net/{name}_broken.bir"));
        let command = format!("check m.bir --all-errors --format json -D N.SERVERS=1 -D N.CLIENTS={clients}");
        let directory = create_model_directory(&fs::read_to_string(model).unwrap());
        let output = run_bir(directory.path(), &command.split(' ').collect::<Vec<_>>()).expect_output(1, "");
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        let violations = report["violations"].as_array().unwrap();
        let mut kinds: Vec<_> = violations.iter().map(|violation| violation["kind"].as_str().unwrap()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        assert_eq!(kinds, ["assertion", "deadlock"], "{name}");
    }
}

#[test]
fn a_checkpoint_accepts_a_moved_plugin_and_rejects_a_modified_one() {
    let directory =
        create_model_directory(&format!("system S {{ {CLOCK_DECLARATION} active thread T() {{ skip; }} }}"));
    run_with_plugin(&directory, "example", &["check", "m.bir", "--checkpoint", "c"]).expect_output(0, "verified");
    let resume = |plugin: &[u8]| {
        fs::write(directory.path().join("moved"), plugin).unwrap();
        run_bir(directory.path(), &["check", "m.bir", "--resume", "c", "--plugin", "moved"])
    };
    let plugin = fs::read(get_plugin_path("example")).unwrap();
    resume(&plugin).expect_output(0, "resumed from");
    resume(&[&plugin[..], &[0]].concat()).expect_output(2, "other plugins");
}

#[test]
fn plugin_values_are_transferred_between_processes() {
    let directory = create_model_directory(include_str!("../../stdlib-ext/example/example.bir"));
    let get_counts = |flag: &str| {
        let output =
            run_with_plugin(&directory, "example", &["check", "m.bir", "--no-reduce", "--format", "json", flag]);
        let report: Value = serde_json::from_str(&output.expect_output(0, "verified").stdout).unwrap();
        [report["states"].clone(), report["transitions"].clone()]
    };
    assert_eq!(get_counts("--processes=3"), get_counts("--workers=1"));
}
