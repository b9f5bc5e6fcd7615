//! Generated programs have the same outcomes and races under `tso` and `c11` as under the models' axioms.

mod axiomatic;
mod litmus;

use std::num::{NonZeroU16, NonZeroUsize};
use std::ops::Range;

use bircheck::search::{Engine, MemoryModel, Options};
use bircheck::{Checker, Kind, Report, Source, Verdict};
use itertools::Itertools;

use self::axiomatic::{Behaviours, enumerate_behaviours};
use self::litmus::{Litmus, Operation, Outcome};
use super::generator::rng::Rng;
use super::{check_seeds, get_seed_override};

const DEFAULT_SEEDS: Range<u64> = 0..200;
/// Without `BIR_SEEDS`, only programs of up to this many accesses are checked, and only if they race or are weak.
const MAX_DEFAULT_ACCESSES: usize = 5;

fn format_invariant<'a>(litmus: &Litmus, outcomes: impl Iterator<Item = &'a Outcome>) -> String {
    let conditions = outcomes.map(|outcome| format!("\n    || {}", litmus.format_outcome(outcome))).join("");
    format!("  invariant allowed: !done{conditions};\n")
}

/// Checks `text`, and fails unless `is_expected` accepts the report.
fn expect_report(text: &str, options: &Options, is_expected: impl Fn(&Report) -> bool) -> Result<(), String> {
    let report = Checker::new(Source::new("litmus.bir", text)).options(options.clone()).check();
    let describe_failure =
        || format!("{:?}\n{text}\n{}", options.max_buffer, bircheck::report::text::to_string(&report, false));
    if is_expected(&report) { Ok(()) } else { Err(describe_failure()) }
}

fn has_violation(report: &Report, kind: Kind) -> bool {
    report.violations.first().is_some_and(|finding| finding.kind == kind && finding.counterexample.is_some())
}

fn compare_with_axioms(litmus: &Litmus, behaviours: &Behaviours, seed: u64, model: MemoryModel) -> Result<(), String> {
    let outcomes = &behaviours.outcomes;
    let options = Options {
        memory: Some(model),
        engine: if seed.is_multiple_of(8) { Engine::Jit } else { Engine::Interpreter },
        workers: NonZeroUsize::MIN,
        max_shortest_trail_states: 0,
        ..Options::default()
    };
    // With the least bound, a verdict may be missing but never wrong.
    let bounded_options = Options { max_buffer: NonZeroU16::new(1), ..options.clone() };
    let is_incomplete = |report: &Report| report.verdict == Verdict::Incomplete;
    let invariant = format_invariant(litmus, outcomes.iter());
    if behaviours.has_race {
        let text = litmus.format_model("");
        expect_report(&text, &options, |report| has_violation(report, Kind::Race))?;
        expect_report(&text, &bounded_options, |report| has_violation(report, Kind::Race) || is_incomplete(report))?;
        return Ok(());
    }
    let witnesses = outcomes
        .iter()
        .enumerate()
        .map(|(index, it)| format!("  reachable o{index}: {};\n", litmus.format_outcome(it)));
    let is_verified = |report: &Report| report.verdict == Verdict::Verified;
    expect_report(&litmus.format_model(&format!("{invariant}{}", witnesses.format(""))), &options, is_verified)?;
    expect_report(&litmus.format_model(&invariant), &bounded_options, |report| {
        is_verified(report) || is_incomplete(report)
    })?;
    // The trail to an outcome must replay, and pass the checker's own test of the axioms.
    let excluded = Rng::new(seed).choose(outcomes);
    let text = litmus.format_model(&format_invariant(litmus, outcomes.iter().filter(|&outcome| outcome != excluded)));
    expect_report(&text, &options, |report| has_violation(report, Kind::Invariant))?;
    expect_report(&text, &bounded_options, |report| has_violation(report, Kind::Invariant) || is_incomplete(report))?;
    Ok(())
}

fn compare_programs(model: MemoryModel) -> Vec<Behaviours> {
    let is_long_run = get_seed_override().is_some();
    let results = check_seeds(get_seed_override().unwrap_or(DEFAULT_SEEDS), |seed| {
        let litmus = Litmus::generate(seed);
        let access_count =
            litmus.threads.iter().flatten().filter(|it| !matches!(it.operation, Operation::Fence)).count();
        (is_long_run || access_count <= MAX_DEFAULT_ACCESSES)
            .then(|| enumerate_behaviours(&litmus, model == MemoryModel::Tso))
            .filter(|behaviours| is_long_run || behaviours.is_weak || behaviours.has_race)
            .map(|behaviours| compare_with_axioms(&litmus, &behaviours, seed, model).map(|()| behaviours))
            .transpose()
    });
    let results = results.into_iter().flatten().collect_vec();
    let weak_count = results.iter().filter(|behaviours| behaviours.is_weak).count();
    let racy_count = results.iter().filter(|behaviours| behaviours.has_race).count();
    println!(
        "{model}: of {} programs, {weak_count} are not sequentially consistent and {racy_count} race",
        results.len()
    );
    assert!(weak_count > 0, "no program tells {model} from sc");
    results
}

#[test]
fn tso_agrees_with_its_axioms() {
    compare_programs(MemoryModel::Tso);
}

#[test]
fn c11_agrees_with_its_axioms() {
    assert!(compare_programs(MemoryModel::C11).iter().any(|behaviours| behaviours.has_race));
}
