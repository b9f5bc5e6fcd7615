//! `bir test`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::TestDirectory;

/// Three states without reductions. Its assertion, on the line after the header, fails if `C.MAX` is 1.
const MODEL: &str = "system S { const C { MAX = 2; } int n; active thread T() { loc a: do { assert n <= C.MAX; n := (n + 1) % 3; } goto a; } }";

fn create_model_with_header(header: &str) -> TestDirectory {
    TestDirectory::with_model(format!("{header}\n{MODEL}"))
}

#[test]
fn models_that_meet_their_expectations_pass() {
    let directory = create_model_with_header("// expect: verified\n// states: 3");
    fs::create_dir_all(directory.resolve_path("sub directory/.hidden")).unwrap();
    let header =
        "\u{feff}// expect: violated\r\n// kind: assertion\r\n// line: 6\r\n// steps: 3\r\n// flags: -D 'C.MAX = 1'";
    directory.write("sub directory/é.bir", format!("{header}\r\n{MODEL}"));
    directory.write("sub directory/.hidden/wrong.bir", "// expect: verified");
    directory.write("cut.bir", format!("// expect: incomplete\n// flags: --max-depth 1\n{MODEL}"));
    directory.write("typo.bir", "// expect: invalid\n// line: 3\nsystem S { bool b; }");
    directory.write("plain.bir", MODEL);
    insta::assert_snapshot!(directory.run_bir("test --jobs 3").expect_exit_code(0), @r"
    ok    cut.bir
    ok    m.bir
    skip  plain.bir: it has no `// expect:` line
    ok    sub directory/é.bir
    ok    typo.bir

    4 passed, 0 failed, 1 skipped
    ");
    assert!(!directory.resolve_path("é.trail").exists());
}

#[test]
fn each_expectation_can_fail() {
    let violated = "// expect: violated\n// flags: -D C.MAX=1";
    for (header, message) in [
        ("// expect: violated".into(), "verdict: expected violated, found verified"),
        ("// expect: verified\n// states: 4".into(), "states: expected 4, found 3"),
        ("// expect: verified\n// kind: deadlock".into(), "kind: expected deadlock, found none"),
        (format!("{violated}\n// kind: deadlock"), "kind: expected deadlock, found assertion"),
        (format!("{violated}\n// line: 1"), "line: expected 1, found 4"),
        (format!("{violated}\n// steps: 2"), "steps: expected 2, found 3"),
        ("// expect: verifed".into(), "did you mean `verified`?"),
        ("// states: 3".into(), "does not say which verdict"),
        ("// expect: verified\n// flags: --no-dedlock".into(), "--no-dedlock"),
        ("// expect: verified\n// flags: --search dfs --max-steps 3".into(), "`--max-steps` is for"),
        ("// nothing".into(), "there is no `// expect:` line"),
    ] {
        let stdout = create_model_with_header(&header).run_bir("test m.bir").expect_exit_code(1);
        assert!(stdout.contains(message) && stdout.ends_with("0 passed, 1 failed\n"), "{header}\n{stdout}");
    }
}

#[test]
fn header_flags_cannot_load_plugins_or_name_files() {
    for flag in
        ["--plugin", "--config", "--trail", "--output", "--html", "--lcov", "--spill", "--checkpoint", "--processes"]
    {
        let stdout = create_model_with_header(&format!("// expect: verified\n// flags: {flag} 2"))
            .run_bir("test")
            .expect_exit_code(1);
        assert!(stdout.contains(&format!("a model cannot ask for `{flag}`")), "{stdout}");
    }
}

#[test]
fn a_run_without_test_cases_fails() {
    let directory = TestDirectory::with_model(MODEL);
    for (arguments, code) in
        [("test", "no-models"), ("test missing", "unreadable-file"), ("test --junit m.bir", "unwritable")]
    {
        let output = directory.run_bir(arguments);
        assert!(output.stderr.contains(code), "{}", output.stderr);
        output.expect_exit_code(2);
    }
    assert_eq!(directory.read("m.bir"), MODEL);
}

#[test]
fn an_interrupt_does_not_satisfy_an_incomplete_expectation() {
    let directory = create_model_with_header("// expect: verified");
    directory.write(
        "n.bir",
        "// expect: incomplete\nsystem S { long n; main thread T() { loc a: do { n := n + 1; } goto a; } }",
    );
    // `--max-time` only prevents a leaked process if the test fails.
    let mut child = directory.build_command("test --max-time 2m").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ok    m.bir");
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(lines.collect::<Vec<_>>(), ["", "1 passed, 0 failed, 1 interrupted"]);
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
fn junit_output_counts_models_and_escapes_text() {
    let directory = create_model_with_header("// expect: verified");
    directory.write(
        "<a&b>.bir",
        "// expect: verified\nsystem S { main thread T() { assert false: \"</failure>\\uffff\\1\"; } }",
    );
    directory.write("plain.bir", MODEL);
    directory.run_bir("test --junit out.xml").expect_exit_code(1);
    let xml = directory.read("out.xml");
    for fragment in [r#"tests="3""#, r#"failures="1""#, "<skipped", "&lt;a&amp;b&gt;.bir", "&lt;/failure&gt;"] {
        assert!(xml.contains(fragment), "{fragment}\n{xml}");
    }
    assert!(!xml.contains(['\u{ffff}', '\u{1}']), "{xml}");
}

#[test]
fn a_misspelled_header_key_fails_and_prose_is_ignored() {
    let run_test = |comments: &str| {
        TestDirectory::with_model(format!("{comments}\nsystem S {{ active thread T() {{ skip; }} }}")).run_bir("test .")
    };
    for (comments, suggestion) in [("// expect: verified\n// state: 99", "states"), ("// Expect: violated", "expect")] {
        let output = run_test(comments);
        assert!(
            output.exit_code != Some(0) && output.stdout.contains(&format!("did you mean `{suggestion}`?")),
            "{}",
            output.stdout
        );
    }
    run_test("// expect: verified\n// State: what the threads share").expect_exit_code(0);
}
