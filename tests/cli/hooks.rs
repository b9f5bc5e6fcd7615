//! Custom strategies, stores and listeners, and the `testing` helpers.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use bircheck::search::{Call, Listener, Options, State, Step, Stop, Store, Strategy, Ticket};
use bircheck::testing;
use bircheck::{Checker, Finding, Kind, Report, Source, Verdict};

use crate::exact_store::ExactStore;

const COUNTERS_MODEL: &str = "system S {
  int[] n := new int[2];
  int total;
  active [2] thread T(int me) { loc a: when n[me] < 9 do { n[me] := n[me] + 1; total := total + 1; } goto a; }
}";

fn check_model(model: &str, options: Options) -> Report {
    Checker::new(Source::new("m.bir", model)).options(options).check()
}

fn create_unreduced_options() -> Options {
    Options { check_deadlock: false, reductions: bircheck::search::Reductions::NONE, ..Options::default() }
}

/// A FIFO strategy that queues only the states that satisfy its predicate.
struct FilteringStrategy {
    predicate: fn(&State) -> bool,
    queue: VecDeque<Ticket>,
}

impl Strategy for FilteringStrategy {
    fn add(&mut self, ticket: Ticket, state: &State) {
        assert_eq!(state.integer("total"), Some(state.depth() as i64));
        assert_eq!(state.blocked_threads(), state.integers("n").unwrap().iter().filter(|&&n| n == 9).count());
        assert!(
            state.threads().map(|thread| (thread.thread, thread.number, thread.line)).eq([("T", 0, 4), ("T", 1, 4)])
        );
        if (self.predicate)(state) {
            self.queue.push_back(ticket);
        }
    }

    fn take(&mut self) -> Option<Ticket> {
        self.queue.pop_front()
    }
}

#[test]
fn a_custom_strategy_verifies_only_if_it_returns_every_state() {
    let unfiltered = check_model(
        COUNTERS_MODEL,
        create_unreduced_options().strategy(|| FilteringStrategy { predicate: |_| true, queue: VecDeque::new() }),
    );
    assert_eq!((unfiltered.verdict, unfiltered.states), (Verdict::Verified, 100));
    let filtered = check_model(
        COUNTERS_MODEL,
        create_unreduced_options()
            .strategy(|| FilteringStrategy { predicate: |state| state.depth() < 2, queue: VecDeque::new() }),
    );
    assert_eq!((filtered.verdict, filtered.stop, filtered.states), (Verdict::Incomplete, Some(Stop::Abandoned), 6));
}

#[derive(Default)]
struct ProjectingStore(HashSet<Option<i64>>);

impl Store for ProjectingStore {
    fn insert(&mut self, state: &State) -> bool {
        self.0.insert(state.integer("total"))
    }
}

#[test]
fn a_custom_store_verifies_only_if_it_is_exact() {
    let exact = check_model(COUNTERS_MODEL, create_unreduced_options().store(ExactStore::default));
    assert_eq!((exact.verdict, exact.states), (Verdict::Verified, 100));
    let lossy = check_model(COUNTERS_MODEL, create_unreduced_options().store(ProjectingStore::default));
    assert_eq!((lossy.verdict, lossy.stop, lossy.states), (Verdict::Incomplete, Some(Stop::Lossy), 19));
    assert_eq!(
        check_model(
            COUNTERS_MODEL,
            Options { max_depth: Some(3), ..create_unreduced_options().store(ExactStore::default) }
        )
        .verdict,
        Verdict::Invalid
    );
}

#[derive(Default)]
struct RecordingListener(Mutex<Vec<String>>);

impl RecordingListener {
    fn record_event(&self, event: String) {
        self.0.lock().unwrap().push(event);
    }
}

impl Listener for RecordingListener {
    fn search_started(&self) {
        self.record_event("started".into());
    }

    fn state_found(&self, state: &State) {
        self.record_event(format!("x = {}", state.integer("x").unwrap()));
    }

    fn step_taken(&self, step: &Step) {
        self.record_event(format!("{}#{} to {:?}", step.thread, step.number, step.to.and_then(|to| to.integer("x"))));
    }

    fn call_made(&self, _: &Step, call: &Call) {
        self.record_event(format!("line {}: {} calls {}{:?}", call.line, call.caller, call.function, call.arguments));
    }

    fn violation_found(&self, finding: &Finding) {
        self.record_event(finding.kind.to_string());
    }

    fn limit_reached(&self, stop: Stop) {
        self.record_event(format!("{stop:?}"));
    }

    fn search_finished(&self, report: &Report) {
        self.record_event(report.verdict.to_string());
    }
}

#[test]
fn a_listener_receives_the_calls_of_each_branch_of_a_step() {
    let model = "system S { int x;
      function add(int n) { x := x + n; }
      active thread T() { atomic
        add(1);
        choose do add(10); do add(20); assert false; end
      end x := 0; }
    }";
    let listener = Arc::new(RecordingListener::default());
    check_model(
        model,
        Options { all_errors: true, max_depth: Some(1), ..Options::default() }.listener(listener.clone()),
    );
    let expected = [
        "started",
        "x = 0",
        "T#0 to Some(11)",
        "line 4: T calls add[Some(1)]",
        "line 5: T calls add[Some(10)]",
        "T#0 to None",
        "line 4: T calls add[Some(1)]",
        "line 5: T calls add[Some(20)]",
        "x = 11",
        "T#0 to Some(0)",
        "assertion",
        "Depth(1)",
        "violated",
    ];
    assert_eq!(*listener.0.lock().unwrap(), expected);
}

#[derive(Default)]
struct FileListener(Mutex<Vec<String>>);

impl Listener for FileListener {
    fn call_made(&self, step: &Step, call: &Call) {
        let thread = step.from.threads().next().unwrap();
        let positions = [(thread.file, thread.line), (step.file, step.line), (call.file, call.line)];
        self.0.lock().unwrap().push(format!("{positions:?}"));
    }
}

#[test]
fn a_listener_receives_the_file_of_each_line() {
    let directory =
        crate::TestDirectory::with_model("system M {\nimport \"lib.bir\";\nfunction outer() { inner(); }\n}");
    directory.write(
        "lib.bir",
        "module L { int x;\nactive thread T() { atomic outer(); end }\nfunction inner() { x := 1; } }",
    );
    let listener = Arc::new(FileListener::default());
    testing::model(directory.resolve_path("m.bir"))
        .options(Options::default().listener(listener.clone()))
        .expect_verified();
    let expected = [
        r#"[(Some("lib.bir"), 2), (Some("lib.bir"), 2), (Some("lib.bir"), 2)]"#,
        r#"[(Some("lib.bir"), 2), (Some("lib.bir"), 2), (None, 3)]"#,
    ];
    assert_eq!(*listener.0.lock().unwrap(), expected);
}

#[test]
fn testing_helpers_return_the_expected_result() {
    assert!(testing::model("models/counter.bir").expect_verified().states > 1);
    let finding = testing::model("models/counter_broken.bir").expect_violation(Kind::Invariant);
    let name = finding.property.as_deref().unwrap();
    assert_eq!(testing::model("models/counter_broken.bir").expect_violation_of(name), finding);
}

#[test]
#[should_panic = "the depth limit of 1 step hid some states"]
fn expect_verified_panics_on_an_incomplete_search() {
    testing::model("models/counter.bir")
        .options(Options { max_depth: Some(1), ..Options::default() })
        .expect_verified();
}

#[test]
#[should_panic = "expected a violation of the kind `assertion`"]
fn expect_violation_panics_on_a_different_kind() {
    testing::model("models/philosophers_broken.bir").expect_violation(Kind::Assertion);
}
