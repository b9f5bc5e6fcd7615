//! A trail that no longer fits its model is rejected with the reason.

use crate::{TestDirectory, get_error_code};

/// Saves the trail of `model`, and returns the error of replaying it after `old` is replaced by `new`.
#[track_caller]
fn get_mismatch_message(model: &str, old: &str, new: &str) -> String {
    let directory = TestDirectory::with_model(model);
    directory.run_bir("check m.bir --no-reduce --no-deadlock").expect_exit_code(1);
    assert!(model.contains(old));
    directory.write("m.bir", model.replace(old, new));
    let report = directory.run_json("replay m.bir m.trail");
    assert_eq!(get_error_code(&report), "trail-does-not-fit");
    report["diagnostics"].as_array().unwrap().last().unwrap()["message"].as_str().unwrap().into()
}

#[test]
fn each_kind_of_mismatch_is_explained() {
    let model = "system S { use Choose; int n; int m;
init { m := Choose.range(0, 2); }
active thread T() {
  atomic n := Choose.range(0, 5); assume n < 9; assert n < 8; end
  await m == 2;
  atomic choose
    when <n >= 0> do m := 0;
    when <n >= 1> do m := 1;
  end end
  assert n + m != 6;
} }";
    let cases = [
        ("(0, 5)", "(0, 2)", "choice 1 is out of range: the trail takes alternative 6, and there are only 3"),
        ("(0, 2)", "(0, 1)", "`init` cannot be taken: choice 1 is out of range"),
        (
            "n < 8",
            "n < 5",
            "step 1 (thread #0 at line 4, column 3) cannot be taken: it fails with `assertion` at line 4",
        ),
        ("n < 9", "n < 5", "it is dropped by the `assume` at line 4"),
        ("Choose.range(0, 5)", "5", "it completes without a violation, and does not make the recorded choice 1"),
        ("m == 2", "m == 3", "step 2 (thread #0 at line 5, column 3) cannot be taken: it is blocked"),
        ("  await", "await", "the thread's next step is at line 5, column 1"),
        (
            "    when <n >= 1>",
            "  when <n >= 1>",
            "takes the step at line 8, column 5, and the enabled steps are at line 7",
        ),
        ("m := 1;", "m := Choose.range(0, 1);", "it makes more choices than the 1 recorded"),
        ("!= 6", "!= 7", "does not end in the recorded `assertion` at line 10: it completes without a violation"),
    ];
    for (old, new, expected) in cases {
        let message = get_mismatch_message(model, old, new);
        assert!(message.contains(expected), "`{old}` replaced by `{new}`: {message}");
    }
}
