//! The values that a report lists for a failing action or property.

use serde_json::{Value, json};

use crate::{TestDirectory, assert_line_ends, check_violated};

fn get_values(model: &str) -> Value {
    TestDirectory::with_model(model).run_json("check m.bir")["violations"][0]["values"].take()
}

#[test]
fn reads_of_earlier_steps_of_the_action_are_listed() {
    let model = "system S { int produced; int consumed; int other;
        active thread T() { produced := 1; other := other + 1; assert produced == consumed; } }";
    assert_eq!(
        get_values(model),
        json!([{ "place": "produced", "value": "1" }, { "place": "consumed", "value": "0" }])
    );
    assert_line_ends(&check_violated(model, ""), &["produced = 1", "consumed = 0"]);
}

#[test]
fn a_value_that_changed_after_it_was_read_is_listed_as_read() {
    let model = "system S { int a; int b;
        active thread T() { assert a == b; }
        active thread U() { atomic a := 1; b := 1; end } }";
    let expected = json!([{ "place": "a", "value": "0", "read_in_step": 1 }, { "place": "b", "value": "1" }]);
    assert_eq!(get_values(model), expected);
    assert_line_ends(&check_violated(model, ""), &["a = 0 (as read in step 1)", "b = 1"]);
}

#[test]
fn reads_in_folded_steps_are_listed_and_earlier_iterations_are_not() {
    let model = "system S { int a; int b; int phase;
        active thread T() { a := 5; for i in 0 .. 20 do assert a > b; end phase := 1; a := 6; assert a == 0 || b == 0; }
        active thread U() { await phase == 1; for i in 0 .. 50 do phase := 2; end b := 9; } }";
    let directory = TestDirectory::with_model(model);
    let report = directory.run_json("check m.bir --no-reduce");
    let expected = json!([{ "place": "a", "value": "6" }, { "place": "b", "value": "9" }]);
    assert_eq!(report["violations"][0]["values"], expected);
}

#[test]
fn a_fault_after_a_call_lists_the_reads_of_the_caller_only() {
    let model = "system S { int[] cells := new int[2]; int index; int hidden;
        function get() returns int { hidden := hidden + 1; return 7; }
        active thread T() { index := 2; cells[index] := get(); } }";
    assert_eq!(get_values(model), json!([{ "place": "index", "value": "2" }, { "place": "get()", "value": "7" }]));
}

#[test]
fn an_invariant_lists_the_first_witness_of_each_quantifier() {
    let model = "system S { use Set; Set.type<int> s := Set.create<int>(1, 2);
        active thread T() { Set.add(s, 5); Set.add(s, 0); }
        invariant close: forall a in s: forall i in 0 .. 3: a - i < 4; }";
    let expected = json!([
        { "place": "s", "value": "{1, 2, 5}" },
        { "place": "a", "value": "5", "origin": { "thread": "T#0", "step": 1 } },
        { "place": "i", "value": "0" },
    ]);
    assert_eq!(get_values(model), expected);
}

#[test]
fn the_last_reads_of_a_long_step_are_listed() {
    let model = "system S { int n; int limit;
        active thread T() { atomic limit := 3; while n < 40000 do n := n + 1; end assert n < limit; end } }";
    assert_eq!(get_values(model), json!([{ "place": "n", "value": "40000" }, { "place": "limit", "value": "3" }]));
}

#[test]
fn values_above_the_limit_are_counted() {
    let model = "system S { int[] a := new int[40]; active thread T() { assert exists i in 0 .. 40: a[i] == 1; } }";
    assert_line_ends(&check_violated(model, ""), &["a[16] = 0", "a[39] = 0", "… and 16 values read before"]);
    assert_line_ends(&check_violated(model, "--full-trail"), &["a[0] = 0", "a[39] = 0"]);
}

#[test]
fn a_ctl_counterexample_gives_the_position_of_each_thread() {
    let model = "system S { int n;
        active thread T() { n := 1;
          await n == 2; }
        ctl back: AG(EF(n == 0)); }";
    assert_line_ends(&check_violated(model, "--no-deadlock"), &["T#0 at line 3"]);
}
