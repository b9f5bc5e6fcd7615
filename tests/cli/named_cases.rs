//! The `// case` lines of `bir test`, and its `-D` and limits.

use crate::TestDirectory;

const MODEL: &str = "system Count {
  const C { N = 1; }
  int total;
  active thread T() { total := C.N; assert total != 7: \"an unlucky total\"; }
  invariant small: total != 4;
}";

fn run_tests(header: &str, arguments: &str, expected_exit_code: i32) -> String {
    TestDirectory::with_model(format!("{header}\n{MODEL}"))
        .run_bir(&format!("test m.bir {arguments}"))
        .expect_exit_code(expected_exit_code)
}

#[test]
fn each_case_has_its_own_result() {
    let header = "// expect: verified
// case 1: the constant is small
// case plain: => verified
// case large: -D C.N=4 => violated invariant small
// case unlucky: -D C.N=7 => violated assertion \"unlucky\"
// case unknown: -D C.M=1 => invalid \"not a constant\"";
    let text = run_tests(header, "", 0);
    assert!(text.contains("ok    m.bir [large]\n") && text.contains("5 passed, 0 failed"), "{text}");
}

#[test]
fn a_wrong_or_malformed_case_fails() {
    for (header, expected) in [
        ("// case a: -D C.N=4 => verified", "verdict: expected verified, found violated"),
        ("// case a: -D C.N=4 => violated assertion", "kind: expected assertion, found invariant"),
        ("// case a: -D C.N=4 => violated invariant large", "property: expected large, found small"),
        ("// case a: -D C.N=7 => violated assertion \"lucky seven\"", "message: expected"),
        ("// case a: => verifed", "did you mean `verified`"),
        ("// case a: => verified small", "unexpected `small`"),
        ("// case a: --plugin p.so => verified", "cannot ask for `--plugin`"),
        ("// case a: => verified\n// case a: => verified", "given twice"),
        ("// expect: verified\n// case a: -D C.N=4 -> violated", "would ignore this comment"),
    ] {
        let text = run_tests(header, "", 1);
        assert!(text.contains(expected), "{header}:\n{text}");
    }
}

#[test]
fn the_command_line_sets_what_a_case_does_not() {
    run_tests("// case given: => violated invariant\n// case own: -D C.N=2 => verified", "-D C.N=4", 0);
    run_tests("// expect: incomplete\n// case own: --max-depth 9 => verified", "--max-depth 0 --max-memory 4G", 0);
}
