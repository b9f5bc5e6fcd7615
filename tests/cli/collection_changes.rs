//! A changed collection is reported by the elements that differ.

use serde_json::json;

use crate::{TestDirectory, assert_line_ends, check_violated};

/// The text report of a thread that runs `statements` and then fails.
#[track_caller]
fn check_statements(declarations: &str, statements: &str) -> String {
    check_violated(&format!("system S {{ {declarations}\nactive thread T() {{\n{statements}\nassert false; }} }}"), "")
}

#[test]
fn one_element_of_a_large_set_is_shown_with_field_names() {
    let model = "system S { use Set; value record Vote { int term; int from; }
        Set.type<Vote> network := Set.create<Vote>();
        init { for i in 0 .. 500 do Set.add(network, Vote(1, i)); end }
        active thread T() { Set.add(network, Vote(2, 1)); }
        active thread U() { await Set.size(network) > 500; Set.remove(network, Vote(2, 1)); assert false; } }";
    let expected = [
        "… and 488 more elements",
        "network: + Vote { term: 2, from: 1 }",
        "network: - Vote { term: 2, from: 1 } (added by T#0 in step 1)",
    ];
    assert_line_ends(&check_violated(model, ""), &expected);
    let report = TestDirectory::with_model(model).run_json("check m.bir");
    let change = &report["violations"][0]["trail"]["steps"][0]["changes"][0];
    assert_eq!(
        change["elements"],
        json!([{ "kind": "add", "place": "network", "value": "Vote { term: 2, from: 1 }" }])
    );
    assert_eq!(["old", "new"].map(|key| change[key].as_str().unwrap().matches("Vote").count()), [500, 501]);
}

#[test]
fn a_sequence_gives_an_index_only_for_a_change_inside_it() {
    let statements = "List.add(l, 4);
        List.insert(l, 1, 9);
        List.set(l, 2, 7);
        List.removeAt(l, 3);
        List.removeAt(l, 0);
        atomic List.removeAt(l, 0); List.add(l, 5); end
        atomic List.set(l, 0, 4); List.set(l, 1, 7); end";
    let text = check_statements("use List; List.type<int> l := List.create<int>(1, 2, 3);", statements);
    let expected =
        ["l: + 4", "l: + [1] = 9", "l[2]: 2 → 7", "l: - [3] = 3", "l: - 1", "l: + 5", "l[0]: 7 → 4", "l[1]: 4 → 7"];
    assert_line_ends(&text, &expected);
}

#[test]
fn a_map_is_compared_by_key_and_a_multiset_by_copy() {
    let declarations = r#"use Map; use Multiset;
        Map.type<string, int> m := Map.create<string, int>(); Multiset.type<int> b := Multiset.create<int>(3, 3);"#;
    let statements = r#"Map.put(m, "a, b: [", 1);
        Map.put(m, "a, b: [", 2);
        Map.remove(m, "a, b: [");
        Multiset.add(b, 3);
        Multiset.remove(b, 3);"#;
    let expected = [r#"m: + ["a, b: ["] = 1"#, r#"m["a, b: ["]: 1 → 2"#, r#"m: - ["a, b: ["] = 2"#, "b: + 3", "b: - 3"];
    assert_line_ends(&check_statements(declarations, statements), &expected);
}

#[test]
fn a_short_record_is_replaced_whole_and_a_long_one_by_field() {
    let declarations = "value record P { int x; } P p;
        value record Entry { int term; int index; int leaderCommit; int previousTerm; } Entry entry;";
    let text = check_statements(declarations, "p := P(1);\nentry := Entry(0, 0, 0, 3);");
    assert_line_ends(&text, &["p: P { x: 0 } → P { x: 1 }", "entry.previousTerm: 0 → 3"]);
}

#[test]
fn long_values_are_shown_from_their_first_difference() {
    let prefix = "x".repeat(300);
    let text = check_statements(&format!(r#"string s := "{prefix}a";"#), &format!(r#"s := "{prefix}b";"#));
    assert_line_ends(&text, &[&format!(r#"s: …{0}a" → …{0}b""#, &prefix[..16])]);
}

#[test]
fn a_message_keeps_its_sender_across_folded_steps() {
    let declarations = "use Queue; Queue.type<int> q := Queue.create<int>(); int n;";
    let statements = "int k; for i in 0 .. 20 do n := 1; end
        Queue.enqueue(q, 8);
        for i in 0 .. 50 do n := 2; end
        k := Queue.dequeue(q);";
    assert_line_ends(
        &check_statements(declarations, statements),
        &["Queue.dequeue(q) returns 8 (added by T#0 in step 21)"],
    );
}
