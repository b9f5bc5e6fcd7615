//! Models of several files: errors of `import`, and positions, trails and checkpoints across files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::{TestDirectory, get_error_code};

const MAIN: &str = "system Main {
  import \"parts/counter.bir\" with (C.LIMIT = 1);
  active [2] thread Worker() { increment(); }
}
";

const COUNTER: &str = "module Counter {
  const C { LIMIT = 2; }
  int total;
  function increment() {
    <total := total + 1;>
    assert total <= C.LIMIT;
  }
}
";

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::with_model(MAIN);
    fs::create_dir(directory.resolve_path("parts")).unwrap();
    directory.write("parts/counter.bir", COUNTER);
    directory
}

#[test]
fn every_report_names_the_file_of_a_position() {
    let directory = create_directory();
    let text = directory.run_bir("check m.bir --lcov m.info").expect_exit_code(1);
    assert!(text.contains("line 6 of parts/counter.bir"), "{text}");
    let records = directory.read("m.info");
    assert!(records.contains("SF:m.bir\n") && records.contains("SF:parts/counter.bir\n"), "{records}");

    let violation = &directory.run_json("check m.bir")["violations"][0];
    assert_eq!((&violation["file"], &violation["line"]), (&"parts/counter.bir".into(), &6.into()));
    assert_eq!(violation["trail"]["steps"][0]["file"], "parts/counter.bir");

    let sarif: serde_json::Value =
        serde_json::from_str(&directory.run_bir("check m.bir --format sarif").stdout).unwrap();
    let location = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "parts/counter.bir");
    assert_eq!(location["region"]["startLine"], 6);
}

#[test]
fn violations_on_the_same_line_of_two_files_are_distinct() {
    let directory = TestDirectory::with_model("system A { import \"b.bir\"; active thread S() { assert false; } }");
    directory.write("b.bir", "module B { active thread T() { assert false; } }");
    assert_eq!(directory.run_json("check m.bir --all-errors")["violations"].as_array().unwrap().len(), 2);
}

#[test]
fn a_define_wins_over_an_import() {
    assert_eq!(create_directory().run_json("check m.bir -D C.LIMIT=1+1")["verdict"], "verified");
}

#[test]
fn trails_and_checkpoints_notice_a_changed_import() {
    let directory = create_directory();
    directory.run_bir("check m.bir").expect_exit_code(1);
    assert_eq!(directory.run_json("replay m.bir m.trail")["diagnostics"], serde_json::json!([]));
    directory.write(
        "deep.bir",
        "system Deep { import \"parts/counter.bir\"; active thread T() { increment(); increment(); } }",
    );
    directory.run_bir("check deep.bir --max-depth 1 --checkpoint saved").expect_exit_code(3);

    directory.write("parts/counter.bir", COUNTER.replace("+ 1", "+ 1 * 1"));
    let replayed = directory.run_json("replay m.bir m.trail");
    assert_eq!(
        (&replayed["verdict"], &replayed["diagnostics"][0]["code"]),
        (&"violated".into(), &"import-changed".into())
    );
    assert_eq!(
        get_error_code(&directory.run_json("check deep.bir --max-depth 1 --resume saved")),
        "checkpoint-mismatch"
    );
}

#[test]
fn several_processes_read_the_imports() {
    assert_eq!(create_directory().run_json("check m.bir --processes 2")["violations"][0]["file"], "parts/counter.bir");
}

#[test]
fn a_trail_has_no_more_readers_than_an_import() {
    let directory = create_directory();
    fs::set_permissions(directory.resolve_path("parts/counter.bir"), PermissionsExt::from_mode(0o600)).unwrap();
    directory.run_bir("check m.bir --html m.html").expect_exit_code(1);
    for name in ["m.trail", "m.html"] {
        assert_eq!(directory.resolve_path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn a_bad_import_is_one_error_that_names_its_cause() {
    let directory = create_directory();
    directory.write("cycle.bir", "module Cycle { import \"m.bir\"; }");
    directory.write("other.bir", "module Other { import \"parts/counter.bir\" with (C.LIMIT = 3); }");
    directory.write("third.bir", "module Third { import \"parts/counter.bir\" with (C.LIMIT = 4); }");
    directory.write("empty.bir", "");
    directory.write("binary.bir", [0xff]);
    fs::create_dir(directory.resolve_path("directory.bir")).unwrap();
    for depth in 0..70 {
        directory.write(&format!("{depth}.bir"), format!("module M {{ import \"{}.bir\"; }}", depth + 1));
    }
    for (members, expected) in [
        ("import \"missing.bir\"; Unknown x;", "No such file"),
        ("import \"cycle.bir\";", "cycle of imports"),
        ("import \"0.bir\";", "nested more than 64 deep"),
        ("import \"notes.txt\";", "ends in `.bir`"),
        ("import \"directory.bir\";", "not a regular file"),
        ("import \"binary.bir\";", "not UTF-8"),
        ("import \"empty.bir\";", "empty.bir:1:1"),
        ("import 3;", "by a string"),
        ("import \"other.bir\"; import \"third.bir\";", "different values"),
        ("import \"other.bir\" with (C.LIMIT = true);", "expected `int`"),
        ("import \"other.bir\" with (C.LIMITS = 1);", "did you mean `LIMIT`"),
        ("const D { N = 1; } import \"other.bir\" with (D.N = 2);", "not declared in the imported file"),
        ("import \"other.bir\"; int total;", "note: parts/counter.bir:3:7: first declared"),
    ] {
        directory.write("m.bir", format!("system Main {{ {members} }}"));
        let text = directory.run_bir("check m.bir").expect_exit_code(2);
        assert!(text.contains(expected) && text.matches("error[").count() == 1, "{members}:\n{text}");
    }
}

#[test]
fn the_formatter_knows_imported_types_and_changes_only_its_file() {
    let directory = TestDirectory::with_model(
        "system Main { import  \"b.bir\"  with(C.N=2) ; fun f(map<Id,Id> m) returns Id = (Id)-1; }\n",
    );
    let module = "module   B { typealias Id int; const C { N = 1; } }";
    directory.write("b.bir", module);
    directory.run_bir("fmt m.bir").expect_exit_code(0);
    assert_eq!(
        directory.read("m.bir"),
        "system Main {\n  import \"b.bir\" with (C.N = 2);\n  fun f(map<Id, Id> m) returns Id = (Id) -1;\n}\n"
    );
    assert_eq!(directory.read("b.bir"), module);
}
