//! Behaviour when the operating system denies executable memory.

#![allow(unsafe_code, reason = "calls `prctl` between `fork` and `exec`")]
#![cfg(target_os = "linux")]

use std::io;
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::{CommandOutput, TestDirectory, get_error_code};

const MODEL: &str = "system S { int (0, 300) a; int (0, 300) b; active thread T() {
  loc l: do { a := (a + 1) % 300; } goto l; do { b := (b + 1) % 300; } goto l; } }";

/// Runs under memory-deny-write-execute, as systemd can set it. `None` if the kernel is older than Linux 6.3.
fn check_without_executable_memory(engine: &str) -> Option<Value> {
    let directory = TestDirectory::with_model(MODEL);
    let mut command = directory.build_command(&format!("check m.bir --format json --engine {engine}"));
    let deny_write_execute = || {
        let flags: libc::c_ulong = libc::PR_MDWE_REFUSE_EXEC_GAIN.into();
        let unused: libc::c_ulong = 0;
        // SAFETY: this option takes no pointers.
        match unsafe { libc::prctl(libc::PR_SET_MDWE, flags, unused, unused, unused) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    // SAFETY: the closure makes one system call, and does not allocate.
    match unsafe { command.pre_exec(deny_write_execute) }.output() {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => None,
        output => Some(CommandOutput::from(output.unwrap()).into_json_report()),
    }
}

#[test]
fn the_default_engine_warns_and_interprets() {
    let Some(report) = check_without_executable_memory("auto") else { return };
    assert_eq!([&report["verdict"], &report["states"]], [&json!("verified"), &json!(90_000)]);
    assert_eq!(report["diagnostics"][0]["code"], "jit-fallback");
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains("refused executable memory"));
}

#[test]
fn the_jit_engine_is_reported_as_unavailable() {
    let Some(report) = check_without_executable_memory("jit") else { return };
    assert_eq!(get_error_code(&report), "jit-unavailable");
}
