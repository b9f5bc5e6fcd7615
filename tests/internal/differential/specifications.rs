//! Compares models that declare symmetric types with the same models on `int`s, and with a count of their orbits.

use std::collections::BTreeSet;

use bircheck::ir::{Reduction, Reductions};
use bircheck::search::{Engine, Options};
use bircheck::{Checker, Source, Verdict};
use itertools::Itertools;

use crate::tests::differential::compare::{Failure, check_equal, with_instance};
use crate::tests::differential::generator::{IndexKind, generate_specification};
use crate::tests::differential::naive_search::run_naive_search;
use crate::tests::differential::reductions::{compare_reductions, create_reference_options};
use crate::tests::differential::{check_seeds, get_seed_override};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..3;

/// Returns whether the search used symmetry reduction.
fn compare_index_kinds(seed: u64) -> Result<bool, (Failure, String)> {
    let [symmetric_text, integer_text] =
        [IndexKind::Symmetric, IndexKind::Integer].map(|kind| generate_specification(seed, kind));
    let search = |text: &String| {
        with_instance(text, |instance| Ok(run_naive_search(instance))).map_err(|failure| (failure, text.clone()))
    };
    let [actual, expected] = [search(&symmetric_text)?, search(&integer_text)?];
    let compare = || {
        if actual.max_depth.is_none() && expected.max_depth.is_none() {
            let [actual_lines, expected_lines] = [&actual, &expected]
                .map(|result| result.violations.iter().map(|&(_, line)| line).collect::<BTreeSet<_>>());
            check_equal(
                "the states and the violations with `int`s",
                &(expected.states, expected_lines),
                &(actual.states, actual_lines),
            )?;
        }
        let outcomes = compare_reductions(&symmetric_text, seed)?;
        Ok(outcomes.is_some_and(|(_, reduced)| reduced.reductions.applied.contains(&Reduction::Symmetry)))
    };
    compare().map_err(|failure| (failure, symmetric_text.clone()))
}

#[test]
fn symmetric_types_have_the_states_and_verdicts_of_integers() {
    let results = check_seeds(get_seed_override().unwrap_or(DEFAULT_SEEDS), |seed| {
        compare_index_kinds(seed).map_err(|(failure, text)| format!("{}\n{}\n{text}", failure.summary, failure.details))
    });
    let reduced_count = results.iter().filter(|&&is_reduced| is_reduced).count();
    println!("{reduced_count} of {} models use symmetry reduction", results.len());
    assert!(3 * reduced_count >= results.len());
}

#[test]
fn an_asymmetric_abstract_system_or_mapping_keeps_the_verdict() {
    check_seeds(get_seed_override().unwrap_or(DEFAULT_SEEDS), |seed| {
        let text = generate_specification(seed, IndexKind::Asymmetric);
        compare_reductions(&text, seed).map_err(|failure| format!("{}\n{}\n{text}", failure.summary, failure.details))
    });
}

/// The expected counts are those of the unlabelled graphs on 5 vertices, and the directed ones on 3.
#[test]
fn graphs_are_stored_once_up_to_isomorphism() {
    let cases = [
        (5, "set<set<Node>> edges;", "edges := edges + set(set(a, b));", 34),
        (5, "boolean[][] edges := new boolean[Node][Node];", "edges[a][b] := true; edges[b][a] := true;", 34),
        (3, "set<seq<Node>> edges;", "edges := edges + set(seq(a, b));", 16),
    ];
    for (size, declaration, actions, expected) in cases {
        let step = format!("with a, b in Node where a != b do {{ {actions} }} goto run;");
        let text = format!(
            "system Graphs {{ symmetric Node[{size}]; {declaration} active thread T() {{ loc run: {step} }} }}"
        );
        assert_eq!(Checker::new(Source::new("m.bir", &text)).expect_verified().states, expected, "{declaration}");
    }
}

/// A ballot and a value. Ballot 0 is no proposal.
type Proposal = (usize, Option<usize>);

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Acceptor {
    promised: usize,
    accepted: Proposal,
    promises: BTreeSet<(usize, Proposal)>,
    votes: BTreeSet<Proposal>,
}

/// A state of `models/paxos.bir`, written independently of the checker.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct PaxosState {
    prepares: BTreeSet<usize>,
    proposals: BTreeSet<Proposal>,
    /// The ballots whose proposers have terminated.
    finished: BTreeSet<usize>,
    acceptors: Vec<Acceptor>,
}

#[derive(Clone, Copy)]
struct PaxosSize {
    acceptors: usize,
    values: usize,
    ballots: usize,
}

impl PaxosState {
    fn list_successors(&self, size: PaxosSize) -> Vec<Self> {
        let mut successors = Vec::new();
        let mut add_successor = |update: &dyn Fn(&mut Self)| {
            successors.push(self.clone());
            update(successors.last_mut().unwrap());
        };
        for ballot in (1..=size.ballots).filter(|&ballot| self.proposals.iter().all(|proposal| proposal.0 != ballot)) {
            add_successor(&|state| _ = state.prepares.insert(ballot));
            let promises = self.acceptors.iter().flat_map(|acceptor| &acceptor.promises);
            let reports = promises.filter(|promise| promise.0 == ballot).map(|promise| promise.1).collect_vec();
            for (&(highest_ballot, reported_value), value) in reports.iter().cartesian_product(0..size.values) {
                let supporter_count = reports.iter().filter(|report| report.0 <= highest_ballot).count();
                if supporter_count > size.acceptors / 2 && reported_value.is_none_or(|reported| reported == value) {
                    add_successor(&|state| _ = state.proposals.insert((ballot, Some(value))));
                }
            }
        }
        for &(ballot, _) in &self.proposals {
            add_successor(&|state| _ = state.finished.insert(ballot));
        }
        for (index, acceptor) in self.acceptors.iter().enumerate() {
            for &ballot in self.prepares.iter().filter(|&&ballot| ballot > acceptor.promised) {
                add_successor(&|state| {
                    state.acceptors[index].promised = ballot;
                    state.acceptors[index].promises.insert((ballot, acceptor.accepted));
                });
            }
            for &proposal in self.proposals.iter().filter(|proposal| proposal.0 >= acceptor.promised) {
                add_successor(&|state| {
                    state.acceptors[index].promised = proposal.0;
                    state.acceptors[index].accepted = proposal;
                    state.acceptors[index].votes.insert(proposal);
                });
            }
        }
        successors
    }

    /// The least state under all permutations. Sorting the acceptors gives the least under theirs.
    fn find_least_permutation(&self, size: PaxosSize) -> Self {
        let permute = |permutation: Vec<usize>| {
            let rename = |&(ballot, value): &Proposal| (ballot, value.map(|value| permutation[value]));
            let acceptors = self.acceptors.iter().map(|acceptor| Acceptor {
                promised: acceptor.promised,
                accepted: rename(&acceptor.accepted),
                promises: acceptor.promises.iter().map(|(ballot, report)| (*ballot, rename(report))).collect(),
                votes: acceptor.votes.iter().map(rename).collect(),
            });
            Self {
                prepares: self.prepares.clone(),
                finished: self.finished.clone(),
                proposals: self.proposals.iter().map(rename).collect(),
                acceptors: acceptors.sorted().collect(),
            }
        };
        (0..size.values).permutations(size.values).map(permute).min().unwrap()
    }
}

/// Returns the number of reachable states, and the number of their orbits.
fn count_paxos_states(size: PaxosSize) -> [u64; 2] {
    let mut pending =
        vec![PaxosState { acceptors: vec![Acceptor::default(); size.acceptors], ..PaxosState::default() }];
    let mut states = BTreeSet::from_iter(pending.clone());
    while let Some(state) = pending.pop() {
        pending.extend(state.list_successors(size).into_iter().filter(|successor| states.insert(successor.clone())));
    }
    let orbits: BTreeSet<_> = states.iter().map(|state| state.find_least_permutation(size)).collect();
    [states.len() as u64, orbits.len() as u64]
}

#[test]
fn paxos_stores_one_state_for_each_orbit() {
    let small_sizes = [(2, 3, 2), (4, 2, 1)];
    let large_sizes = [(3, 2, 2), (3, 3, 2), (4, 3, 2), (5, 2, 2), (2, 3, 3)];
    for &(acceptors, values, ballots) in small_sizes.iter().chain(get_seed_override().map_or(&[][..], |_| &large_sizes))
    {
        let actual = [false, true].map(|symmetry| {
            let source = Source::new("models/paxos.bir", &std::fs::read_to_string("models/paxos.bir").unwrap());
            let options = Options {
                engine: Engine::Auto,
                ..create_reference_options(Reductions { symmetry, ..Reductions::NONE })
            };
            let checker = Checker::new(source)
                .options(options)
                .define("N.ACCEPTORS", acceptors.to_string())
                .define("N.VALUES", values.to_string());
            let report = checker.define("N.BALLOTS", ballots.to_string()).check();
            assert_eq!(report.verdict, Verdict::Verified);
            report.states
        });
        println!("{acceptors} acceptors, {values} values, {ballots} ballots: {actual:?}");
        assert_eq!(actual, count_paxos_states(PaxosSize { acceptors, values, ballots }));
    }
}
