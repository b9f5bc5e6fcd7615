//! Compares `linearizable`, `lockfree` and `--termination` with the brute-force oracle.
//!
//! Each default seed runs in a few modes. With `BIR_SEEDS`, each runs in all of them.

use std::num::NonZeroUsize;
use std::path::Path;

use bircheck::ir::Reductions;
use bircheck::ir::violation::Kind;
use bircheck::report::Verdict;
use bircheck::search::{Checkpoints, Engine, Exploration, Options, Order};
use bircheck::trail::{self, History};
use bircheck::{Checker, Report, Source};
use itertools::Itertools;
use strum::VariantArray;

use crate::tests::differential::cluster::run_cluster;
use crate::tests::differential::compare::{Failure, check_equal, select_tuning};
use crate::tests::differential::generator::generate_concurrent_object;
use crate::tests::differential::naive_objects::{Event, Oracle, Outcome};
use crate::tests::differential::{check_seeds, get_seed_override};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..20;

#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray)]
enum Mode {
    Reduced,
    Unreduced,
    Compiled,
    CompiledUnreduced,
    Stressed,
    AllErrors,
    Resumed,
    DepthFirst,
    Spilled,
    Cluster,
}

impl Mode {
    fn has_graph(self) -> bool {
        !matches!(self, Self::DepthFirst | Self::Spilled | Self::Cluster)
    }

    /// `directory` must be empty.
    fn run_check(self, checker: &Checker, options: Options, directory: &Path) -> Report {
        let mut options = Options {
            engine: Engine::Interpreter,
            workers: NonZeroUsize::MIN,
            check_deadlock: false,
            max_shortest_trail_states: 0,
            ..options
        };
        let checker = checker.clone().tuning(select_tuning(matches!(self, Self::Stressed | Self::Spilled)));
        match self {
            Self::Reduced => {}
            Self::Unreduced => options.reductions = Reductions::NONE,
            Self::Compiled => options.engine = Engine::Jit,
            Self::CompiledUnreduced => {
                options = Options { engine: Engine::Jit, reductions: Reductions::NONE, ..options }
            }
            Self::Stressed => options.workers = NonZeroUsize::new(3).unwrap(),
            Self::AllErrors => options.all_errors = true,
            Self::DepthFirst => {
                options.exploration = Exploration { order: Order::DepthFirst, ..Exploration::default() }
            }
            Self::Spilled => options.spill = Some(directory.into()),
            Self::Cluster => return run_cluster(&checker, &[options.clone(), options]).remove(0),
            Self::Resumed => {
                let path = Some(directory.to_owned());
                options.checkpoints = Checkpoints { save: path.clone(), resume: path, ..Checkpoints::default() };
                checker.clone().options(Options { max_depth: Some(4), ..options.clone() }).check();
                options.max_depth = Some(u32::MAX.into());
            }
        }
        checker.options(options).check()
    }
}

fn convert_outcome(outcome: &trail::Outcome) -> Outcome {
    match outcome {
        trail::Outcome::Return { value } => Outcome::Return(value.as_ref().map_or(0, |value| value.parse().unwrap())),
        trail::Outcome::Throw { .. } => Outcome::Throw,
    }
}

/// Checks that only the last return of `history` has no linearization, and that its possible outcomes are the oracle's.
fn check_history(oracle: &Oracle, history: &History) -> Result<(), Failure> {
    let get_thread = |call: &trail::HistoryCall| call.thread.rsplit('#').next().unwrap().parse().unwrap();
    let events = history.calls.iter().flat_map(|call| {
        let thread = get_thread(call);
        let operation = call.function.strip_prefix("op").unwrap().parse().unwrap();
        let start = Event::Call { thread, operation, argument: call.arguments[0].parse().unwrap() };
        let end = call.outcome.as_ref().map(|outcome| Event::End { thread, outcome: convert_outcome(outcome) });
        [(call.call, start)].into_iter().chain(call.end.zip(end))
    });
    let events = events.sorted_by_key(|&(time, _)| time).map(|(_, event)| event).collect_vec();
    let prefix = &events[..events.len() - 1];
    let actual = (oracle.has_linearization(prefix), oracle.has_linearization(&events));
    check_equal(&format!("linearizations of {events:?}"), &(true, false), &actual)?;
    let expected = oracle.list_possible_outcomes(prefix, get_thread(&history.calls[history.failing_call]));
    check_equal("the possible outcomes", &expected, &history.possible_outcomes.iter().map(convert_outcome).collect())
}

/// Returns whether the object is linearizable, is lock-free and terminates.
fn compare_with_oracle(seed: u64) -> Result<[bool; 3], String> {
    let object = generate_concurrent_object(seed);
    let text = object.render_with_lock_freedom();
    let oracle = Oracle::new(&object);
    let progress = oracle.decide_progress();
    let verdicts = [oracle.is_linearizable(), progress.is_lock_free, progress.terminates];
    let select = |name: &str| Options { properties: vec![name.into()], ..Options::default() };
    let checks = [
        (Kind::Linearizability, select("history")),
        (Kind::LockFreedom, select("progress")),
        (Kind::NonTermination, Options { termination: true, ..select("holds") }),
    ];
    let text = text.replace("lockfree", "invariant holds: true; lockfree");
    let checker = Checker::new(Source::new("generated.bir", &text));
    for (index, ((kind, options), holds)) in checks.into_iter().zip(verdicts).enumerate() {
        let modes =
            Mode::VARIANTS.iter().filter(|mode| kind == Kind::Linearizability || mode.has_graph()).collect_vec();
        let sampled_mode = modes[(seed as usize + 3 * index) % modes.len()];
        for &mode in modes.into_iter().filter(|&mode| get_seed_override().is_some() || mode == sampled_mode) {
            let report = mode.run_check(&checker, options.clone(), tempfile::tempdir().unwrap().path());
            let compare = || {
                let expected = if holds { (Verdict::Verified, vec![]) } else { (Verdict::Violated, vec![kind]) };
                check_equal(
                    "the verdict",
                    &expected,
                    &(report.verdict, report.violations.iter().map(|it| it.kind).collect()),
                )?;
                let Some(trails) = &report.trails else { return Ok(()) };
                check_equal("the verdict of the replay", &Verdict::Violated, &checker.replay(trails).verdict)?;
                let history = report.violations[0].counterexample.as_ref().and_then(|it| it.history.as_ref());
                check_equal("whether there is a history", &(kind == Kind::Linearizability), &history.is_some())?;
                history.map_or(Ok(()), |history| check_history(&oracle, history))
            };
            compare()
                .map_err(|failure| format!("{kind} in {mode:?}: {failure:?}\n{:?}\n{text}", report.diagnostics))?;
        }
    }
    Ok(verdicts)
}

#[test]
fn concurrent_objects_agree_with_a_brute_force_search() {
    let verdicts = check_seeds(get_seed_override().unwrap_or(DEFAULT_SEEDS), compare_with_oracle);
    for (index, description) in ["are linearizable", "are lock-free", "terminate"].into_iter().enumerate() {
        let count = verdicts.iter().filter(|verdicts| verdicts[index]).count();
        println!("{count} of {} objects {description}", verdicts.len());
        assert!(get_seed_override().is_some() || (1..verdicts.len()).contains(&count), "{count} objects {description}");
    }
}
