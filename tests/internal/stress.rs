//! Library features whose code paths a small model reaches only with `Tuning::STRESS`.

use std::fs;
use std::io::ErrorKind;

use bircheck::search::{Options, Reductions, Stop};
use bircheck::support::tuning::Tuning;
use bircheck::{Checker, Source, Verdict};

use super::exact_store::ExactStore;

const TWO_COUNTERS: &str = "system S {
  const C { N = 9; }
  int a; int b;
  active thread T() { loc l: when a < C.N do { a := a + 1; } goto l; when b < C.N do { b := b + 1; } goto l; }
}";

fn create_checker(options: Options) -> Checker {
    let options = Options { check_deadlock: false, reductions: Reductions::NONE, ..options };
    Checker::new(Source::new("m.bir", TWO_COUNTERS)).options(options).tuning(Tuning::STRESS)
}

#[test]
fn removing_the_spill_directory_makes_the_search_incomplete() {
    let parent_directory = tempfile::tempdir().unwrap();
    let spill_directory = parent_directory.path().join("spill");
    let report = create_checker(Options { spill: Some(spill_directory.clone()), ..Options::default() })
        .define("C.N", "100000")
        .on_progress(move |progress| {
            if progress.states > 0 {
                _ = fs::remove_dir(&spill_directory);
            }
        })
        .check();
    assert_eq!((report.verdict, report.stop), (Verdict::Incomplete, Some(Stop::Disk(ErrorKind::NotFound))));
}

#[test]
fn a_custom_store_stays_exact_when_states_are_repacked() {
    let report = create_checker(Options::default().store(ExactStore::default)).check();
    assert_eq!((report.verdict, report.states), (Verdict::Verified, 100));
}
