//! Encodings and line endings of model files, and redirection of the standard streams.

use crate::{CommandOutput, TestDirectory, get_error_code, read_example};

#[test]
fn bom_line_endings_tabs_and_unicode_do_not_change_the_report() {
    let original = read_example("bank_broken");
    let directory = TestDirectory::with_model(&original);
    std::fs::create_dir(directory.resolve_path("mes modèles")).unwrap();
    let path = "mes modèles/la banque.bir";
    let run_check = || {
        directory
            .build_command("check --format json --trail t")
            .arg(path)
            .output()
            .map(CommandOutput::from)
            .unwrap()
            .into_json_report()
    };
    directory.write(path, &original);
    let expected = run_check();
    assert_eq!(expected["verdict"], "violated");
    for content in [
        format!("\u{feff}{original}"),
        original.replace('\n', "\r\n"),
        original.replace('\n', "\r"),
        original.replace("  ", "\t\t"),
        original.replace('\n', " // é, “ü”\u{a0}🙂\n"),
        original.trim_end().into(),
    ] {
        directory.write(path, &content);
        assert_eq!(run_check(), expected, "{content}");
        directory.run_bir("replay m.bir t").expect_exit_code(1);
    }
}

#[test]
fn invalid_encodings_and_characters_are_diagnosed() {
    let text = "system S { int n; main thread T() { assert n == 0: \"zero\"; } }";
    let encode_utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (content, code, expected_message) in [
        (encode_utf_16(&format!("\u{feff}{text}")), "not-utf-8", "save it as UTF-8"),
        (encode_utf_16(text), "not-utf-8", "save it as UTF-8"),
        ([b"// caf\xe9\n", text.as_bytes()].concat(), "not-utf-8", "line 1"),
        (text.replace("\"zero\"", "“zero”").into(), "unexpected-character", "curly quote"),
        (text.replace("int n", "int\u{a0}n").into(), "unexpected-character", "no-break space"),
    ] {
        let directory = TestDirectory::with_model(content);
        assert_eq!(get_error_code(&directory.run_json("check m.bir")), code, "{expected_message}");
        let check_output = directory.run_bir("check m.bir").stdout;
        let fmt_errors = directory.run_bir("fmt m.bir").stderr;
        assert!(
            check_output.contains(expected_message)
                && check_output.ends_with("1 error\n")
                && fmt_errors.contains(expected_message),
            "{check_output}"
        );
    }
}

#[test]
fn a_model_on_standard_input_is_not_overwritten() {
    let model = read_example("counter_broken");
    let directory = TestDirectory::with_model(&model);
    for arguments in ["check - --output m.bir", "check - --trail m.bir", "graph - -o m.bir"] {
        let input = std::fs::File::open(directory.resolve_path("m.bir")).unwrap();
        CommandOutput::from(directory.build_command(arguments).stdin(input).output().unwrap()).expect_exit_code(2);
        assert_eq!(directory.read("m.bir"), model, "{arguments}");
    }
}

#[test]
fn writing_to_standard_output_does_not_truncate_it() {
    let directory = TestDirectory::with_model(read_example("counter"));
    directory.write("log", "earlier\n");
    let log = std::fs::File::options().append(true).open(directory.resolve_path("log")).unwrap();
    assert!(
        directory
            .build_command("check m.bir --format json --output /dev/stdout")
            .stdout(log)
            .status()
            .unwrap()
            .success()
    );
    let log = directory.read("log");
    assert!(log.starts_with("earlier\n{\"verdict\"") && log.contains("\nverified: "), "{log}");
    assert_eq!(directory.run_json("check m.bir --output -")["verdict"], "verified");
    assert!(
        directory.run_bir("graph m.bir -o -").expect_exit_code(0).starts_with("digraph")
            && !directory.resolve_path("-").exists()
    );
}

#[test]
fn invalid_settings_overwrite_a_stale_report_but_never_the_model() {
    let model = read_example("counter");
    let directory = TestDirectory::with_model(&model);
    directory.write("report", "stale");
    directory.run_bir("check m.bir --format json --output report --config missing.toml").expect_exit_code(2);
    assert!(directory.read("report").starts_with(r#"{"verdict":"invalid""#));
    directory.run_bir("check m.bir --output m.bir --config missing.toml").expect_exit_code(2);
    assert_eq!(directory.read("m.bir"), model);
}
