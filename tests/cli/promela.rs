//! Promela models through each command. `tests/cases/promela` covers the language, and `tests/promela` compares it with SPIN.

use itertools::Itertools;
use serde_json::json;

use crate::{CommandOutput, TestDirectory, assert_line_ends, get_error_code};

const REQUEST: &str = "#include \"limits.h\"
mtype = { ping, pong }
typedef Entry { byte hits[2] }
Entry log
chan link = [0] of { mtype, byte }
active proctype Client() { link!ping(TWICE(2)) }
active proctype Server() {
  mtype kind; byte value
  link?kind(value)
  log.hits[1] = value; printf(\"got %e %d\\n\", kind, value)
  assert(value < LIMIT)
}
";
const COUNTERS: &str = "byte count
active [4] proctype Worker() { do :: atomic { count < 3 -> count++ }; count = count; count-- od }
";

fn create_directory(model: impl AsRef<[u8]>) -> TestDirectory {
    let directory = TestDirectory::with_model("");
    directory.write("m.pml", model);
    directory.write("limits.h", "#ifndef LIMIT\n#define LIMIT 4\n#endif\n#define TWICE(x) (2 * (x))\n");
    directory
}

#[test]
fn a_trail_has_the_names_the_messages_and_the_output_of_the_model() {
    let directory = create_directory(REQUEST);
    let report = directory.run_bir("check m.pml --no-reduce --html m.html").expect_exit_code(1);
    assert_line_ends(&report, &["is received by Server#1", "Server#1:kind: 0 → ping", "log.hits[1]: 0 → 4"]);
    assert!(report.contains("got ping 4") && report.contains("[m.pml:11:3]"), "{report}");
    assert!(directory.read("m.html").contains(r#""Server#1"]]"#), "the rendezvous is a link");
    directory.run_bir("replay m.pml m.trail").expect_exit_code(1);
    assert_line_ends(&directory.run_bir("check m.pml").expect_exit_code(1), &["in step 1, by Client#0 and Server#1"]);
}

#[test]
fn a_file_with_a_byte_order_mark_crlf_and_latin_1_gives_the_same_trail() {
    let check = |model: &[u8]| create_directory(model).run_json("check m.pml")["violations"].clone();
    let saved = [b"\xef\xbb\xbf", REQUEST.replace('\n', "\r\n").as_bytes(), b"/* caf\xe9 */"].concat();
    assert_eq!(check(&saved), check(REQUEST.as_bytes()));
}

#[test]
fn defines_and_include_directories_reach_the_preprocessor() {
    let directory = create_directory(REQUEST.replace("\"limits.h\"", "<limits.h>"));
    assert_eq!(get_error_code(&directory.run_json("check m.pml")), "include-failed");
    assert_eq!(directory.run_json("check m.pml -I . -DLIMIT=5")["verdict"], "verified");
    assert_eq!(directory.run_json("check m.pml -I . -DLIMIT")["verdict"], "violated");
    assert_eq!(directory.run_json("check m.pml -I . -DTWICE=1")["diagnostics"][0]["code"], "define-replaced");
    directory.run_bir("check m.pml -I . --trail limits.h").expect_exit_code(2);
    assert!(directory.read("limits.h").contains("TWICE"));
}

#[test]
fn a_translation_has_the_verdict_of_its_model() {
    let directory = create_directory(REQUEST);
    for (limit, verdict) in [(4, "violated"), (5, "verified")] {
        directory.write("m.bir", directory.run_bir(&format!("translate m.pml -DLIMIT={limit}")).expect_exit_code(0));
        assert_eq!(directory.run_json("check m.bir")["verdict"], verdict);
    }
}

#[test]
fn an_error_names_its_cause_and_its_line() {
    let nested = format!("\ninit {{ {}skip{} }}", "{ ".repeat(300), " }".repeat(300));
    let doubling = (0..40).map(|level| format!("#define M{} M{level} + M{level}\n", level + 1)).join("");
    for (model, code, line) in [
        ("init {\n c_code { exit(0); } }", "unsupported", 2),
        ("byte x\ninit { y = 1 }", "unknown-name", 2),
        ("byte x\nbit x\ninit { skip }", "duplicate-name", 2),
        ("init {\n if :: skip\n}", "syntax", 3),
        ("\n#if 1\ninit { skip }", "syntax", 2),
        ("\n#error no size\n", "error-directive", 2),
        ("proctype P(byte x) { skip }\ninit { run P() }", "argument-count", 2),
        ("byte x\ninit { skip }\nnever { x = 1 }", "unsupported", 3),
        ("#include \"m.pml\"\n", "limit-exceeded", 1),
        ("\ninline f() { f() }\ninit { f() }", "syntax", 2),
        ("\nint a[100000000]\ninit { skip }", "limit-exceeded", 2),
        (&nested, "limit-exceeded", 2),
        (&format!("{doubling}init {{ M40 }}"), "limit-exceeded", 41),
    ] {
        let report = create_directory(model).run_json("check m.pml");
        assert_eq!((get_error_code(&report), &report["diagnostics"][0]["line"]), (code, &json!(line)), "{model}");
    }
}

#[test]
fn checks_that_would_see_the_translation_are_refused() {
    for flag in ["--races", "--local-deadlock", "--termination"] {
        assert_eq!(
            get_error_code(&create_directory(COUNTERS).run_json(&format!("check m.pml {flag}"))),
            "conflicting-options"
        );
    }
}

#[test]
fn symmetry_processes_and_checkpoints_apply() {
    let directory = create_directory(COUNTERS);
    let get_counts = |flags: &str| {
        let report = directory.run_json(&format!("check {flags}"));
        assert_eq!(report["verdict"], "verified", "{report}");
        report["states"].as_u64().unwrap()
    };
    let full_count = get_counts("m.pml --no-reduce");
    assert!(get_counts("m.pml") * 4 < full_count);
    directory.write("m.txt", COUNTERS);
    assert_eq!(get_counts("m.txt --language promela --no-reduce --processes 2"), full_count);
    directory.run_bir("check m.pml --no-reduce --max-depth 3 --checkpoint saved").expect_exit_code(3);
    directory.run_bir("check m.pml --resume saved").expect_exit_code(2);
    assert_eq!(get_counts("m.pml --no-reduce --resume saved"), full_count);
}

#[test]
fn a_heuristic_and_the_simulator_evaluate_promela_expressions() {
    let directory = create_directory(REQUEST);
    assert_eq!(directory.run_json("check m.pml --heuristic LIMIT-log.hits[1]")["verdict"], "violated");
    directory.run_bir("replay m.pml m.trail").expect_exit_code(1);
    assert_eq!(get_error_code(&directory.run_json("check m.pml --heuristic value")), "invalid-heuristic");
    directory.write("commands", "print #1 TWICE(log.hits[1]) + value + 30\nprint #1 kind\nprint missing\n");
    let mut command = directory.build_command("simulate m.pml --from m.trail");
    let session = CommandOutput::from(
        command.stdin(std::fs::File::open(directory.resolve_path("commands")).unwrap()).output().unwrap(),
    );
    let (_, output) = session.stdout.split_once("TWICE(log").unwrap();
    assert_line_ends(output, &["42", "ping"]);
    assert!([output, &session.stderr].concat().contains("there is no variable named `missing`"), "{output}");
}

#[test]
fn coverage_names_the_unreached_statement() {
    let model = "byte x\ninit {\n  if\n  :: x == 0 -> x = 1\n  :: else ->\n     x = 2\n  fi\n}\n";
    let directory = create_directory(model);
    directory.run_bir("check m.pml --lcov m.info").expect_exit_code(0);
    assert_line_ends(&directory.read("m.info"), &["m.pml", "DA:4,1", "DA:6,0"]);
}
