//! Compares distributed searches with local ones. The nodes are threads, connected on loopback.

use std::net::TcpListener;
use std::num::NonZeroUsize;

use bircheck::cli::test::Case;
use bircheck::frontend::sema::model::PropertyKind;
use bircheck::ir::Reductions;
use bircheck::report::properties::PropertyRow;
use bircheck::search::{Cluster, Engine, Options, Secret, Stop};
use bircheck::{Checker, Report, Source};
use itertools::Itertools;

use crate::tests::differential::compare::{Failure, check_equal, create_source, select_tuning, with_instance};
use crate::tests::differential::naive_search::run_naive_search;

const MAX_BYTES_COMPILED: usize = 1_000;

/// Runs one node for each entry of `node_options`, and returns the reports in rank order.
pub fn run_cluster(checker: &Checker, node_options: &[Options]) -> Vec<Report> {
    let listeners = node_options.iter().map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect_vec();
    let addresses = listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect_vec();
    std::thread::scope(|scope| {
        let spawn_node = |(rank, (listener, options)): (usize, (_, &Options))| {
            let cluster = Cluster::new(addresses.clone(), rank, Secret::new("test").unwrap()).listening_on(listener);
            let checker = checker.clone().options(Options { cluster: Some(cluster), ..options.clone() });
            scope.spawn(move || checker.check())
        };
        let threads = listeners.into_iter().zip(node_options).enumerate().map(spawn_node).collect_vec();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Returns the results that are independent of the order within a BFS level. A per-transition limit stops the search in
/// the middle of a level, so only the verdict is comparable then.
fn summarize_report(report: &Report, has_shortest_trails: bool) -> impl PartialEq + std::fmt::Debug + use<> {
    let has_complete_levels = !matches!(report.stop, Some(Stop::LimitExceeded(_)));
    let violations = report.violations.iter().filter(|_| has_shortest_trails).map(|finding| {
        let steps = finding.counterexample.as_ref().map(|counterexample| counterexample.steps.len());
        (finding.kind, report.source.get_line(finding.anchor), steps)
    });
    let codes = report.diagnostics.iter().map(|diagnostic| diagnostic.code).collect_vec();
    let coverage = report
        .coverage
        .as_ref()
        .map(|site_coverage| (site_coverage.sites.clone(), site_coverage.dead_ends, site_coverage.dead_end.is_some()));
    let counts = (report.states, report.transitions, report.depth, report.stop, report.reductions.clone());
    let statuses = report.properties.iter().map(|property| property.status).collect_vec();
    (report.verdict, has_complete_levels.then_some((counts, statuses, violations.collect_vec(), codes, coverage)))
}

/// Compares two cluster runs with a local search. Options that affect only speed are randomized for each node.
fn compare_cluster(checker: &Checker, options: Options, seed: u64) -> Result<Report, Failure> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let node_count = rng.usize(1..=5);
    let local_report = checker.clone().options(Options { engine: Engine::Interpreter, ..options.clone() }).check();
    let mut run = || {
        let is_stressed = rng.u8(..4) > 0;
        // Each node runs the JIT separately, dozens of times under stress tuning, which is too slow for long models.
        let is_long = local_report.source.text.len() > MAX_BYTES_COMPILED;
        let engine_count =
            if is_long && (is_stressed || crate::tests::differential::get_seed_override().is_none()) { 1 } else { 4 };
        let create_node_options = |_| Options {
            workers: NonZeroUsize::new(rng.usize(1..=3)).unwrap(),
            engine: [Engine::Interpreter, Engine::Interpreter, Engine::Auto, Engine::Jit][rng.usize(..engine_count)],
            ..options.clone()
        };
        run_cluster(
            &checker.clone().tuning(select_tuning(is_stressed)),
            &(0..node_count).map(create_node_options).collect_vec(),
        )
    };
    let reports = [run(), run()].concat();
    let is_unreduced = options.reductions == Reductions::NONE;
    if reports[0].diagnostics.iter().any(|diagnostic| diagnostic.code == "not-on-a-cluster") {
        let is_temporal = |property: &PropertyRow| {
            matches!(property.kind, PropertyKind::Ltl | PropertyKind::Ctl | PropertyKind::Lockfree)
        };
        assert!(
            options.local_deadlock
                || options.termination
                || options.witnesses
                || options.exploration.get_non_default_option().is_some()
                || local_report.properties.iter().any(is_temporal)
        );
        return Ok(reports[0].clone());
    }
    let get_node_counts = |report: &Report| {
        report.node_statistics.iter().map(|statistics| (statistics.states, statistics.transitions)).collect_vec()
    };
    for report in &reports {
        check_equal(
            "the local search's outcome",
            &summarize_report(&local_report, is_unreduced),
            &summarize_report(report, is_unreduced),
        )?;
        check_equal("the trails of another node or run", &reports[0].trails, &report.trails)?;
        check_equal(
            "the per-node counts of another node or run",
            &get_node_counts(&reports[0]),
            &get_node_counts(report),
        )?;
    }
    check_equal(
        "the sum of the per-node state counts",
        &reports[0].states,
        &reports[0].node_statistics.iter().map(|statistics| statistics.states).sum(),
    )?;
    Ok(reports[0].clone())
}

fn randomize_options(options: Options, seed: u64) -> Options {
    let mut rng = fastrand::Rng::with_seed(!seed);
    Options {
        reductions: if rng.bool() { options.reductions } else { Reductions::NONE },
        max_shortest_trail_states: if rng.bool() { options.max_shortest_trail_states } else { 0 },
        coverage: rng.bool(),
        ..options
    }
}

#[test]
fn generated_models_agree() {
    let reports = crate::tests::differential::compare_generated_models(
        crate::tests::differential::get_seed_override().unwrap_or(16..22),
        |text, seed| {
            let max_depth = with_instance(text, |instance| Ok(run_naive_search(instance).max_depth))?;
            let options = Options { max_depth, all_errors: seed % 3 == 0, races: seed % 5 == 0, ..Options::default() };
            compare_cluster(&Checker::new(create_source(text)), randomize_options(options, seed), seed)
        },
    );
    let is_distributed =
        |report: &&Report| report.node_statistics.iter().filter(|statistics| statistics.states > 5).count() > 1;
    assert!(reports.iter().filter(is_distributed).count() >= reports.len() / 4);
}

/// Runs every 40th case, or all cases if `BIR_SEEDS` is set.
#[test]
fn cases_agree() {
    let files = walkdir::WalkDir::new("tests/cases").sort_by_file_name().into_iter().map(|entry| entry.unwrap());
    let files = files
        .map(|entry| entry.into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "bir"));
    let (first_seed, stride) =
        crate::tests::differential::get_seed_override().map_or((0, 40), |seeds| (seeds.start, 1));
    for (seed, path) in (first_seed..).zip(files).step_by(stride) {
        let source = Source::new(path.display().to_string(), &std::fs::read_to_string(&path).unwrap());
        let Some(case) = Case::parse_all(&source).unwrap().into_iter().next() else { continue };
        if let Err(failure) =
            compare_cluster(&case.create_checker(|checker| checker), randomize_options(case.to_options(), seed), seed)
        {
            panic!("{}, seed {seed}: {}\n{}", path.display(), failure.summary, failure.details);
        }
    }
}
