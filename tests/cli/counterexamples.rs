//! The text format of counterexamples. Each snapshot contains the model followed by the report.

use crate::TestDirectory;

/// Returns `model` and its report, without the counts, which depend on reductions.
#[track_caller]
fn render_counterexample(model: &str, flags: &str) -> String {
    let report =
        TestDirectory::with_model(model).run_bir(&format!("check m.bir --no-reduce {flags}")).expect_exit_code(1);
    let lines: Vec<_> = report.lines().filter(|line| !line.contains(", depth ")).collect();
    format!("{model}\n\n{}", lines.join("\n"))
}

macro_rules! snapshots {
    ($($name:ident: $model:literal,)*) => {$(
        #[test]
        fn $name() {
            insta::assert_snapshot!(render_counterexample($model, ""));
        }
    )*};
}

snapshots! {
    object_names_are_stable_under_heap_canonicalization: "system S {
  record Node { int id; Node next; }
  Node head;
  active thread T() {
    Node node;
    loc a: do { node := new Node; node.id := 1; head := node; } goto b;
    loc b: do { node := new Node; node.id := 2; node.next := head; } goto c;
    loc c: do { head := node; node := head.next; } goto d;
    loc d: do { head.next := null; head := node; } goto e;
    loc e: do { node := new Node; head.id := head.next.id; } return;
  }
}",
    values_of_every_type_are_printed: r#"system S {
  use Multiset;
  enum Colour { RED, GREEN }
  value record Message { int to; Colour colour; }
  Multiset.type<Message> net := Multiset.create<Message>();
  Colour colour; float f; double d; long big; string s; tid child;
  int[][] grid;
  int[] wide;
  thread Child(int n, boolean b) { await false; }
  active thread T() {
    <colour := Colour.GREEN;>
    atomic f := 0.1f; d := -1.0 / 0.0; big := 1L shl 40; s := "a\tb"; end
    child := start Child(3, true);
    Multiset.add(net, Message(1, Colour.GREEN));
    <grid := new int[2][1];>
    <wide := new int[40];>
    <wide[33] := 1;>
  }
  invariant clean: wide == null || wide[33] + grid[1][0] + Multiset.size(net) < 2;
}"#,
    a_deadlock_shows_monitors_and_a_lock_held_by_a_terminated_thread: "system S {
  lock a := new lock;
  lock b := new lock;
  boolean never;
  boolean isWaiting;
  function awaitSignal() {
    wait(a);
    unwait(a);
  }
  active thread Sleeper() {
    lock(a);
    lock(a);
    isWaiting := true;
    awaitSignal();
  }
  active thread Waker() {
    await isWaiting;
    lock(b);
    lock(a);
    notify(a);
    exit;
  }
  active daemon thread Idler() { await never; }
}",
    a_fault_inside_a_fun_is_reported: "system S {
  int[] table := new int[2];
  fun look(int at) returns int = table[at + 1];
  active thread T() {
    for i in 0 .. 2 do
      assert look(i) == 0;
    end
  }
}",
    an_uncaught_exception_is_reported: "system S {
  throwable record Failure { int code; }
  function throwFailure(int code) {
    Failure failure;
    failure := new Failure;
    failure.code := code;
    throw failure;
  }
  active thread T() { throwFailure(7); }
}",
    a_torn_atomic_block_is_reported: "system S {
  int n;
  active thread T() {
    atomic
      n := 1;
      await n == 2;
      n := 0;
    end
  }
  active thread U() { assert n == 0; }
}",
    divergence_is_reported: "system S {
  boolean b;
  active thread T() {
    b := true;
    atomic
      while true do b := !b; end
    end
  }
}",
    unreachable_has_no_trail: "system S {
  int n;
  active thread T() { n := 1; }
  reachable two: n == 2;
}",
    an_invariant_violation_in_the_initial_state_is_reported: "system S {
  int n := 3;
  active thread T() { loc here: do { } return; }
  invariant away: n == 0 || T@here == 0;
}",
}

const LONG_TRAIL_MODEL: &str = "system S {
  int n;
  active thread T() {
    loc a: do { n := n + 1; assert n < 70; } goto a;
  }
}";

#[test]
fn a_channel_shows_only_its_messages() {
    for (constructor, expected_value) in [("create", "[7, 8]"), ("createReordering", "{7, 8}")] {
        let model = format!(
            "system S {{ use Channel; Channel.type<int> c := Channel.{constructor}<int>(2);
               active thread T() {{ Channel.send(c, 7); Channel.send(c, 8); assert false; }} }}"
        );
        let report = TestDirectory::with_model(model).run_json("check m.bir");
        assert_eq!(report["violations"][0]["trail"]["steps"][1]["changes"][0]["new"], expected_value);
    }
}

#[test]
fn the_middle_of_a_long_trail_is_elided() {
    insta::assert_snapshot!(render_counterexample(LONG_TRAIL_MODEL, ""));
    assert_eq!(render_counterexample(LONG_TRAIL_MODEL, "--full-trail").matches(" → ").count(), 70);
}

#[test]
fn json_lists_every_step_and_omits_changes_of_elided_steps() {
    let count_steps = |flags| {
        let report = TestDirectory::with_model(LONG_TRAIL_MODEL).run_json(&format!("check m.bir {flags}"));
        let steps = report["violations"][0]["trail"]["steps"].as_array().unwrap();
        (steps.len(), steps.iter().filter(|step| step["changes"].is_array()).count())
    };
    assert_eq!([count_steps(""), count_steps("--full-trail")], [(70, 50), (70, 70)]);
}

#[test]
fn control_characters_from_the_model_are_escaped() {
    let model = "system S { string {|s\x1b[2J|}; active thread {|T\x1b[31m\u{202e}|}() {
        {|s\x1b[2J|} := \"\\033]0;x\\007\"; /* \x1b[1A */ assert false: \"\\033[2J\\\"}\"; } }";
    let directory = TestDirectory::with_model(model);
    let text = directory.run_bir("check m.bir").expect_exit_code(1);
    assert!(!text.contains(['\x1b', '\x07', '\u{202e}']), "{text:?}");
    assert_eq!(directory.run_json("check m.bir")["violations"][0]["message"], "\x1b[2J\"}");
}
