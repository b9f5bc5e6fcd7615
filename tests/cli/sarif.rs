//! `--format sarif`.

use serde_json::{Value, json};

use crate::{TestDirectory, read_example};

fn parse_single_run(text: &str) -> Value {
    let mut log: Value = serde_json::from_str(text).unwrap();
    assert_eq!(log["version"], "2.1.0");
    log["runs"][0].take()
}

#[test]
fn a_violation_has_a_location_and_a_code_flow() {
    let directory = TestDirectory::with_model("");
    directory.write("a é#.bir", "system S { int 𝑛;\nmain thread T() { loc a: do { 𝑛 := 1; } goto b;\nloc b: do { /* 𝑛 */ assert 𝑛 == 0: \"{0} [a](1)\"; } return; } }");
    let output = directory.build_command("check --format sarif").arg("./a é#.bir").output().unwrap();
    let run = parse_single_run(&crate::CommandOutput::from(output).expect_exit_code(1));
    let description = json!({ "text": "an `assert` is false" });
    let help = json!({ "text": "assertion: an `assert` is false" });
    assert_eq!(
        run["tool"]["driver"]["rules"],
        json!([{ "id": "assertion", "shortDescription": description, "fullDescription": description, "help": help }])
    );
    let result = &run["results"][0];
    assert_eq!(result["message"]["text"], "{{0}} [a] (1)");
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "a%20%C3%A9%23.bir");
    assert_eq!([&location["region"]["startLine"], &location["region"]["startColumn"]], [3, 21]);
    let steps = &result["codeFlows"][0]["threadFlows"][0]["locations"];
    assert_eq!(
        (steps.as_array().unwrap().len(), &steps[0]["location"]["message"]["text"]),
        (2, &json!("T#0: 𝑛: 0 → 1"))
    );
}

#[test]
fn only_a_verified_run_is_successful_without_results() {
    let directory = TestDirectory::with_model(read_example("peterson"));
    directory.write("wrong.bir", "system S { bool b; }");
    for (arguments, exit_code, result, notification) in [
        ("m.bir", 0, None, None),
        ("m.bir --max-depth 1", 3, Some("max-depth"), None),
        ("wrong.bir", 2, Some("unknown-name"), None),
        ("missing.bir", 2, None, Some("unreadable-file")),
        ("m.bir --nonexistent", 2, None, Some("usage")),
    ] {
        let run = parse_single_run(
            &directory.run_bir(&format!("check {arguments} --format sarif")).expect_exit_code(exit_code),
        );
        let invocation = &run["invocations"][0];
        assert_eq!(invocation["executionSuccessful"], exit_code == 0, "{arguments}");
        assert_eq!(run["results"][0]["ruleId"].as_str(), result, "{arguments}");
        assert_eq!(
            invocation["toolExecutionNotifications"][0]["descriptor"]["id"].as_str(),
            notification,
            "{arguments}"
        );
    }
}

#[test]
fn results_are_absent_only_if_the_analysis_did_not_start() {
    let directory = TestDirectory::with_model("system S { active thread T() { skip; } }");
    directory.write("wrong.bir", "system S { bool b; }");
    directory.write("warns.bir", "system S { invariant p: true => true => true; }");
    directory.write("wrong.toml", "nonexistent = 1");
    for (arguments, exit_code, expected_count) in [
        ("m.bir", 0, Some(0)),
        ("wrong.bir", 2, Some(1)),
        ("missing.bir", 2, None),
        ("m.bir --nonexistent", 2, None),
        ("m.bir --plugin missing.so", 2, None),
        ("m.bir --config wrong.toml", 2, None),
        ("warns.bir --property missing", 2, None),
    ] {
        let run = parse_single_run(
            &directory.run_bir(&format!("check {arguments} --format sarif")).expect_exit_code(exit_code),
        );
        assert_eq!(run.get("results").map(|results| results.as_array().unwrap().len()), expected_count, "{arguments}");
        let notification = &run["invocations"][0]["toolExecutionNotifications"][0];
        assert_eq!(notification.is_object(), expected_count.is_none(), "{arguments}");
    }
}

#[test]
fn uris_have_no_dot_or_empty_segments() {
    let directory = TestDirectory::with_model("wrong");
    std::fs::create_dir_all(directory.resolve_path("a/b")).unwrap();
    std::os::unix::fs::symlink("a/b", directory.resolve_path("link")).unwrap();
    directory.write("a/m.bir", "wrong");
    let root = directory.resolve_path("").canonicalize().unwrap().display().to_string();
    for (working_directory, path, expected) in [
        ("", "a/../m.bir", "m.bir".into()),
        ("", ".//a/.//m.bir", "a/m.bir".into()),
        ("", "link/../m.bir", "a/m.bir".into()),
        ("a", "../a/m.bir", "m.bir".into()),
        ("a", "../m.bir", format!("file://{root}/m.bir")),
        ("", &format!("{root}/a/b/..//m.bir"), format!("file://{root}/a/m.bir")),
    ] {
        let output = directory
            .build_command("check --format sarif")
            .arg(path)
            .current_dir(directory.resolve_path(working_directory))
            .output();
        let run = parse_single_run(&crate::CommandOutput::from(output.unwrap()).expect_exit_code(2));
        assert_eq!(
            run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], expected,
            "{path}"
        );
    }
}

#[test]
fn a_result_meets_the_requirements_of_github() {
    let directory = TestDirectory::with_model(
        r#"system S { int n; active thread T() { loc a: do { n := n + 1; assert n < 10005: ""; } goto a; } }"#,
    );
    let run = parse_single_run(&directory.run_bir("check m.bir --full-trail --format sarif").expect_exit_code(1));
    assert_eq!(run["results"][0]["message"]["text"], "an `assert` is false");
    let flow = &run["results"][0]["codeFlows"][0]["threadFlows"][0];
    assert_eq!(flow["message"]["text"], "5 of 10005 steps are omitted from the middle");
    let locations = flow["locations"].as_array().unwrap();
    assert_eq!(locations.len(), 10_000);
    assert_eq!([0, 4_999, 5_000, 9_999].map(|index| &locations[index]["executionOrder"]), [1, 5_000, 5_006, 10_005]);
}
