//! What a step of a counterexample chose, what its calls returned, and which elements it read.

use serde_json::json;

use crate::{TestDirectory, assert_line_ends, check_violated, read_example};

#[test]
fn choices_and_results_are_shown_without_a_changed_variable() {
    let model = "system S { use Choose; use Set; Set.type<int> s := Set.create<int>(4); int n;
        function isEven(int k) returns boolean { boolean result; result := k % 2 == 0; return result; }
        fun twice(int k) returns int = 2 * k;
        active thread T() {
          boolean b;
          if Choose.bool() do return; end
          if Choose.range(3, 5) != 4 do return; end
          if !Set.isMember(s, twice(2)) do return; end
          b := isEven(1);
          assert b;
        } }";
    let expected = [
        "chooses Choose.bool() = false",
        "chooses Choose.range(3, 5) = 4",
        "twice(2) returns 4",
        "Set.isMember(s, twice(2)) returns true",
        "isEven(…) returns false",
    ];
    assert_line_ends(&check_violated(model, ""), &expected);
    let report = TestDirectory::with_model(model).run_json("check m.bir");
    let expected = json!([{ "kind": "choice", "expression": "Choose.bool()", "value": "false" }]);
    assert_eq!(report["violations"][0]["trail"]["steps"][0]["inputs"], expected);
}

#[test]
fn a_choice_of_init_and_of_an_operation_without_a_result_is_shown() {
    let model = "system S { use Choose; use Net; Net.port<int> port := Net.create<int>(1, false, true); int n;
        init { if Choose.oneOf(7, 8) == 8 do n := 1; end }
        active thread T() {
          Net.socket socket;
          Net.listen(port);
          socket := Net.connect(port);
          Net.send(port, socket, 1);
          assert n == 0 || !Net.isReady(port, socket);
        } }";
    let expected = ["chooses Choose.oneOf(7, 8) = 8", "Net.send(port, socket, 1) chooses alternative 2 of 2"];
    assert_line_ends(&check_violated(model, ""), &expected);
}

#[test]
fn a_step_shows_the_options_that_it_took() {
    let model = "system S { int n; int unused;
        active thread T() { while true do atomic choose
          when <n == 0 && unused == 0> do n := 1;
          when <n == 1> do label grow: n := 2;
          when <n == 2> do n := 3; choose do n := 4; do n := 5; end
        end end end }
        invariant small: n != 5; }";
    let text = check_violated(model, "");
    let expected = [
        "1 T#0 3 when <n == 0 && unused == 0> do n := 1; n: 0 → 1",
        "2 T#0 4 when <n == 1> do label grow: n := 2; option grow",
        "option at line 5: do n := 5;",
    ];
    assert_line_ends(&text, &expected);
    let report = TestDirectory::with_model(model).run_json("check m.bir");
    let step = &report["violations"][0]["trail"]["steps"][1];
    assert_eq!(
        [&step["line"], &step["inputs"]],
        [&json!(2), &json!([{ "kind": "option", "line": 4, "label": "grow" }])]
    );
}

#[test]
fn a_step_shows_the_elements_that_its_quantifier_counted() {
    let model = "system S { use Set; Set.type<int> s := Set.create<int>(1, 2);
        active thread T() { Set.add(s, 7); }
        active thread U() { await (count k in s: k > 1) == 2; assert false; } }";
    let text = check_violated(model, "");
    assert_line_ends(&text, &["finds 2 in s", "finds 7 in s (added by T#0 in step 1)"]);
    assert!(!text.contains("finds 1"), "{text}");
}

#[test]
fn equal_messages_on_two_connections_keep_their_senders() {
    let model = "system S { use Net; Net.port<int> port := Net.create<int>(); int phase;
        active [2] thread Client(int id) {
          Net.socket socket;
          await phase == id;
          socket := Net.connect(port);
          Net.send(port, socket, 9);
          phase := id + 1;
        }
        active thread Server() {
          Net.socket socket;
          Net.listen(port);
          await phase == 2;
          socket := Net.accept(port);
          socket := Net.accept(port);
          assert Net.receive(port, socket) == 0;
        } }";
    let report = TestDirectory::with_model(model).run_json("check m.bir");
    let received = report["violations"][0]["values"].as_array().unwrap().last().unwrap();
    assert_eq!([&received["value"], &received["origin"]["thread"]], ["9", "Client#1"]);
}

#[test]
fn the_broken_protocols_name_the_deciding_message_and_its_sender() {
    let check_example = |name: &str, imported_names: &[&str], flags: &str| {
        let directory = TestDirectory::with_model(read_example(name));
        imported_names.iter().for_each(|name| directory.write(&format!("{name}.bir"), read_example(name)));
        directory.run_bir(&format!("check m.bir {flags}")).expect_exit_code(1)
    };
    let paxos = check_example("paxos_broken", &["paxos", "consensus"], "-D N.ACCEPTORS=2");
    let stale_proposal =
        "chooses Proposal { ballot: 0, value: Value#0 } from proposals (added by Proposer#0 in step 7)";
    assert_line_ends(&paxos, &[stale_proposal, "promised: 1 → 0"]);
    let raft = check_example("raft_election_broken", &["raft_election"], "");
    let second_request =
        "RequestVote { term: 1, to: Node#2, candidate: Node#1 } from network (added by Run#1 in step 2)";
    assert_line_ends(&raft, &[second_request, "Server#3.votedFor: Node#0 → Node#1"]);
    let echo = check_violated(&read_example("net/echo_broken"), "--all-errors");
    assert_line_ends(
        &echo,
        &["chooses Choose.bool() = false", "Net.receive(port, socket) = 1 (added by Handler#4 in step 18)"],
    );
}

#[test]
fn selections_over_value_collections_show_their_bindings() {
    let model = "system S {
        value enum Message { Vote { int term; seq<int> log; } Stop { } }
        set<Message> network; map<int, bag<int>> inboxes := map(1 -> bag(4)); seq<int> log;
        active thread T() { <network := network + set(Message.Vote(2, seq(1)), Message.Stop);> <log := log + seq(6);> }
        active thread U() {
          with m in network, k in 0 .. 3 where m is Vote && k > 1 do <network := network - set(m);> end
          <inboxes[1] := inboxes[1] + bag(5);>
          for any n in inboxes[1] do await log.size > 0; assert log[0] != n + 1; end
        } }";
    let expected = [
        "network: + Vote { term: 2, log: seq(1) }",
        "chooses Vote { term: 2, log: seq(1) } from network (added by T#0 in step 1)",
        "chooses k = 2",
        "network: - Vote { term: 2, log: seq(1) } (added by T#0 in step 1)",
        "inboxes[1]: + 5",
        "finds log[0] = 6 (added by T#0 in step 2)",
    ];
    assert_line_ends(&check_violated(model, ""), &expected);
}
