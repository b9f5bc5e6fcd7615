//! `--profile`, and the likely causes that an incomplete search reports.

use serde_json::json;

use crate::{TestDirectory, read_example};

#[test]
fn components_and_choices_are_ranked_by_contribution() {
    let directory = TestDirectory::with_model(
        "system S { use Choose;
          int die; boolean coin; int fixed := 7; int twice;
          active thread T() {
            loc a: do { coin := Choose.bool(); } goto a;
                   do { die := Choose.range(0, 5); twice := 2 * (die % 2); } goto a;
          }
        }",
    );
    let profile = &directory.run_json("check m.bir --profile")["profile"];
    assert_eq!((&profile["states"], &profile["whole"]), (&json!(12), &json!(true)));
    let create_component =
        |name, factor, values| json!({"name": name, "kind": "variable", "line": 2, "factor": factor, "values": values});
    assert_eq!(
        profile["parts"],
        json!([create_component("die", 3.0, 6), create_component("coin", 2.0, 2), create_component("twice", 1.0, 2)])
    );
    // Each state has eight successors: the six-way choice of `die` adds five, and the choices of step and of `coin` add
    // one each.
    assert_eq!(profile["choices"][0], json!({"line": 5, "share": 0.625, "ways": 6}));
    assert!(directory.run_bir("check m.bir --profile").expect_exit_code(0).contains("×3.0          6      2  `die`"));
}

#[test]
fn an_incomplete_search_reports_the_unbounded_component() {
    let noise = "int wrap (0, 40) bounded; active thread Noise() { while true do bounded := bounded + 1; end }";
    for (members, name, symptom) in [
        (
            "int n; active thread T() { while true do choose do n := n - 1; do n := 0; do return; end end }",
            "n",
            "falls",
        ),
        ("active thread T() { long i; while i >= 0 do i := i + 1; bounded := 0; end }", "T.i", "rises"),
        (
            "record N { N next; } N head;
             active thread T() { N n; while true do n := new N; n.next := head; head := n; end }",
            "head",
            "objects",
        ),
        (
            "use Stack; Stack.type<boolean> log := Stack.create<boolean>();
             active thread T() { while true do choose do Stack.push(log, true); do Stack.pop(log); end end }",
            "log",
            "content",
        ),
        ("thread W() { await false; } active thread T() { while true do start W(); end }", "W", "threads"),
        ("function f() { bounded := 0; f(); } active thread T() { f(); }", "T", "calls"),
    ] {
        let report = TestDirectory::with_model(format!("system S {{ {noise}\n{members} }}"))
            .run_json("check m.bir --max-depth 3");
        let causes: Vec<_> = report["likely_causes"].as_array().into_iter().flatten().collect();
        let causes: Vec<_> =
            causes.iter().map(|cause| json!([cause["name"], cause["symptom"], cause["line"]])).collect();
        assert_eq!(causes, [json!([name, symptom, 2])], "{members}");
    }
}

#[test]
fn a_bounded_model_reports_no_growth() {
    let report = TestDirectory::with_model(read_example("philosophers")).run_json("check m.bir --max-depth 3");
    assert_eq!((&report["verdict"], report.get("likely_causes")), (&json!("incomplete"), None));

    let directory = TestDirectory::with_model(
        "system S { use Choose; boolean c; boolean[] b := new boolean[60];
          active thread T() { while true do <b[Choose.range(0, 59)] := c;> c := !c; end }
        }",
    );
    assert!(
        directory
            .run_bir("check m.bir --no-reduce --workers 1 --max-memory 44M")
            .expect_exit_code(3)
            .contains("the part with the most distinct values is `b[]`")
    );
}
