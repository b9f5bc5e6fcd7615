//! Compares resumed, migrated and spilled searches with uninterrupted ones in memory.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bircheck::ir::Reductions;
use bircheck::search::{CheckpointStatus, Checkpoints, Engine, Options, Stop};
use bircheck::{Checker, Report};

use crate::tests::differential::checkpoint_records::change_revision;
use crate::tests::differential::compare::{Failure, check_equal, create_source, select_tuning, with_instance};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::{compare_generated_models, get_seed_override};

/// The JSON report, without the checkpoint fields.
fn format_report(mut report: Report) -> String {
    let mut json = Vec::new();
    report.checkpoints = CheckpointStatus::default();
    bircheck::report::json::write(&mut json, &report, None).unwrap();
    String::from_utf8(json).unwrap()
}

/// Returns the number of times that an unfinished search was resumed.
fn compare_resumed_search(text: &str, seed: u64) -> Result<usize, Failure> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let directory = tempfile::tempdir().unwrap();
    let max_depth = with_instance(text, |instance| Ok(run_naive_search(instance).max_depth))?;
    let reference = Options {
        engine: Engine::Interpreter,
        reductions: if rng.bool() { Reductions::ALL } else { Reductions::NONE },
        max_shortest_trail_states: 0,
        all_errors: rng.u8(..4) == 0,
        coverage: rng.u8(..4) == 0,
        max_depth,
        ..Options::default()
    };
    let create_checker = |options| Checker::new(create_source(text)).options(options);
    let uninterrupted = create_checker(reference.clone()).check();
    let states = uninterrupted.states;
    let expected = format_report(uninterrupted);
    let spilled = Options { spill: Some(directory.path().into()), ..reference.clone() };
    check_equal(
        "the spilled search",
        &expected,
        &format_report(create_checker(spilled).tuning(select_tuning(true)).check()),
    )?;

    let path = Some(directory.path().to_owned());
    // Saving after each round makes a small search last long enough to be interrupted.
    let checkpoints = Checkpoints { save: path.clone(), resume: path.clone(), interval: Duration::ZERO };
    let mut interrupt_threshold = 0;
    let mut resume_count = 0;
    loop {
        interrupt_threshold += rng.u64(1..=states / 2 + 1);
        let is_stressed = rng.u8(..4) > 0;
        let options = Options {
            workers: NonZeroUsize::new(rng.usize(1..4)).unwrap(),
            engine: if !is_stressed && rng.bool() { Engine::Jit } else { Engine::Interpreter },
            spill: path.clone().filter(|_| rng.bool()),
            checkpoints: if interrupt_threshold < states {
                checkpoints.clone()
            } else {
                Checkpoints { interval: Duration::MAX, ..checkpoints.clone() }
            },
            ..reference.clone()
        };
        let interrupt = Arc::new(AtomicBool::new(false));
        let report = (create_checker(options).tuning(select_tuning(is_stressed)).interrupted_by(interrupt.clone()))
            .on_progress(move |progress| {
                interrupt
                    .store(interrupt_threshold < states && progress.states >= interrupt_threshold, Ordering::Relaxed)
            })
            .check();
        resume_count += usize::from(report.checkpoints.resumed.is_some_and(|resumed| resumed < states));
        if report.stop != Some(Stop::Interrupted) {
            check_equal("the resumed search", &expected, &format_report(report))?;
            let options = Options { checkpoints, ..reference };
            check_equal(
                "a search resumed after its end",
                &expected,
                &format_report(create_checker(options.clone()).check()),
            )?;
            return Ok(resume_count);
        }
    }
}

/// Saves a search at a random point, and resumes it as a release of another revision would. Returns whether it migrated.
fn compare_migration(text: &str, seed: u64) -> Result<bool, Failure> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let directory = tempfile::tempdir().unwrap();
    let reference = Options {
        engine: Engine::Interpreter,
        reductions: if rng.bool() { Reductions::ALL } else { Reductions::NONE },
        all_errors: rng.bool(),
        coverage: true,
        max_depth: with_instance(text, |instance| Ok(run_naive_search(instance).max_depth))?,
        ..Options::default()
    };
    let create_checker = |options| Checker::new(create_source(text)).options(options);
    let uninterrupted = create_checker(reference.clone()).check();
    let path = Some(directory.path().to_owned());
    let checkpoints = Checkpoints { save: path.clone(), resume: path.clone(), ..Checkpoints::default() };
    let interrupt_threshold = rng.u64(..=uninterrupted.states);
    let interrupt = Arc::new(AtomicBool::new(false));
    let options = Options { checkpoints, ..reference };
    (create_checker(options.clone()).tuning(select_tuning(rng.bool())).interrupted_by(interrupt.clone()))
        .on_progress(move |progress| interrupt.store(progress.states > interrupt_threshold, Ordering::Relaxed))
        .check();

    change_revision(directory.path());
    let tuning = select_tuning(rng.bool());
    let mut report = create_checker(Options { spill: path.filter(|_| rng.bool()), ..options }).tuning(tuning).check();
    let has_migrated =
        report.diagnostics.extract_if(.., |diagnostic| diagnostic.code == "checkpoint-migrated").count() > 0;
    check_equal("the migrated search", &format_report(uninterrupted), &format_report(report)).map(|()| has_migrated)
}

#[test]
fn migrated_searches_agree_with_uninterrupted_ones() {
    assert!(compare_generated_models(get_seed_override().unwrap_or(16..22), compare_migration).contains(&true));
}

#[test]
fn resumed_and_spilled_searches_agree_with_uninterrupted_ones() {
    let resume_counts = compare_generated_models(get_seed_override().unwrap_or(16..20), compare_resumed_search);
    assert!(get_seed_override().is_some() || resume_counts.iter().sum::<usize>() > 0);
}
