//! `bir ext`, as a user runs it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::tempdir;

use crate::{CommandOutput, get_plugin_path, run_bir, run_command};

/// Runs `bir ext` in the plugin's directory, to test a plugin path that is a bare file name.
fn run_ext_command(subcommand: &str, plugin: &str, extra_arguments: &[&str]) -> CommandOutput {
    let file = get_plugin_path(plugin);
    let name = file.file_name().unwrap().to_str().unwrap();
    run_bir(file.parent().unwrap(), &[&["ext", subcommand, "--plugin", name], extra_arguments].concat())
}

#[test]
fn ext_test_passes_the_example_plugin() {
    assert_eq!(
        run_ext_command("test", "example", &[]).expect_output(0, "").stdout,
        "Cache: ok\norg.example.Clock: ok\n"
    );
}

#[test]
fn ext_test_detects_each_contract_violation() {
    let expected = [
        "SortedStack: FAILED: the encoding merges different values",
        "OmittedField: FAILED: the encoding merges different values",
        "Ring: FAILED: the encoding splits equal values",
        "ElementAsData: FAILED: a reference is hidden from the checker",
        "NumberSorter: FAILED: a reference is hidden from the checker",
        "Counting: FAILED: a result is not repeatable",
        "Hashing: FAILED: a result is not repeatable",
        "FalseCommutativity: FAILED: an effect declaration is false",
        "HiddenWrite: FAILED: an effect declaration is false",
        "Panicking: FAILED: the extension panics",
    ];
    for seed in ["0", "1", "2"] {
        let output = run_ext_command("test", "broken", &["--seed", seed]).expect_output(1, "");
        assert_eq!(output.stdout.lines().filter(|line| !line.starts_with(' ')).collect::<Vec<_>>(), expected);
        assert_eq!(output.stderr, "", "a panic in a plugin prints nothing");
    }
}

#[test]
fn ext_list_prints_signatures_and_documentation() {
    run_ext_command("list", "example", &[])
        .expect_output(0, "  // Removes the entries that satisfy `matches`.\n")
        .expect_output(
            0,
            "  actiondef invalidate<'k, 'v>(Cache.type<'k, 'v> cache, 'k * 'v -> boolean matches);  // writes\n",
        )
        .expect_output(0, "extension Clock for org.example.Clock {\n")
        .expect_output(0, "  expdef Clock.type tick<'integral$p>(Clock.type clock, 'integral$p process);\n");
    run_ext_command("list", "example", &["Choose"]).expect_output(0, "  expdef 'a oneOf<'a>('a ...);  // chooses\n");
    run_ext_command("list", "example", &["Chose"])
        .expect_output(2, "error[unknown-extension]\n  × there is no extension `Chose`");
}

#[test]
fn ext_new_rejects_invalid_names_and_existing_directories() {
    let directory = tempdir().unwrap();
    for name in ["../up", "9lives", "std", ""] {
        run_bir(directory.path(), &["ext", "new", name]).expect_output(2, "cannot name a plugin");
    }
    fs::create_dir(directory.path().join("taken")).unwrap();
    run_bir(directory.path(), &["ext", "new", "taken"]).expect_output(2, "cannot create `taken`");
    assert_eq!(fs::read_dir(directory.path().join("taken")).unwrap().count(), 0);
}

#[test]
fn ext_new_avoids_standard_extension_names() {
    run_bir(tempdir().unwrap().path(), &["ext", "new", "stack"]).expect_output(0, "the extension `MyStack`");
}

#[test]
fn a_generated_plugin_builds_and_passes_its_tests() {
    let parent = tempdir().unwrap();
    run_bir(parent.path(), &["ext", "new", "ring-buffer"]).expect_output(0, "cargo build --release");
    let directory = parent.path().join("ring-buffer");

    // Offline, since building `bir` fetched every crate that the SDK uses; and cached between runs.
    let target_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-plugin");
    let run_cargo = |verb| {
        run_command(
            Command::new(env!("CARGO"))
                .current_dir(&directory)
                .args([verb, "--release", "--offline", "--target-dir"])
                .arg(&target_directory),
        )
    };
    let build = run_cargo("build").expect_output(0, "Finished");
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    run_cargo("test").expect_output(0, "2 passed");

    let library = target_directory.join(format!("release/{DLL_PREFIX}ring_buffer{DLL_SUFFIX}"));
    let library = library.to_str().unwrap();
    run_bir(&directory, &["ext", "test", library]).expect_output(0, "RingBuffer: ok");
    run_bir(&directory, &["check", "example.bir", "--plugin", library]).expect_output(0, "verified");
}
