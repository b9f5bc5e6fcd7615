//! Compares the automata with direct evaluation and with Spot, and the parallel SCC search with the sequential one.

use std::fmt::Write as _;
use std::process::{Command, Stdio};

use fastrand::Rng;
use itertools::Itertools;

use super::graph::NodeId;
use super::ltl::automaton::Automaton;
use super::ltl::{tableau, word};
use super::product::Product;
use super::*;
use crate::engine::edge::EdgeLabel;
use crate::frontend::sema::formula::{AtomId, Formula, Term};
use crate::frontend::sema::model::Fairness;
use crate::support::tuning::Tuning;

const ATOM_COUNT: usize = 3;

/// Returns a random term of `size` nodes, and its text in Spot's syntax.
fn generate_term(formula: &mut Formula, rng: &mut Rng, size: usize) -> (Term, String) {
    if size <= 1 {
        let atom = rng.usize(..ATOM_COUNT);
        let constant = [(Term::TRUE, "1"), (Term::FALSE, "0")].get(rng.usize(..40));
        return constant
            .map_or_else(|| (formula.make_atom(atom.into()), format!("p{atom}")), |&(term, text)| (term, text.into()));
    }
    if size == 2 || rng.bool() {
        let (inner, text) = generate_term(formula, rng, size - 1);
        let (term, operator) = match rng.u8(..4) {
            0 => (!inner, "!"),
            1 => (formula.make_next(inner), "X"),
            2 => (formula.make_eventually(inner), "F"),
            _ => (!formula.make_eventually(!inner), "G"),
        };
        return (term, format!("{operator}({text})"));
    }
    let left_size = rng.usize(1..size - 1);
    let [(left, left_text), (right, right_text)] =
        [left_size, size - 1 - left_size].map(|size| generate_term(formula, rng, size));
    let (term, operator) = match rng.u8(..5) {
        0 => (formula.make_and([left, right]), "&"),
        1 => (formula.make_or([left, right]), "|"),
        2 => (formula.make_or([!left, right]), "->"),
        3 => (formula.make_until(left, right), "U"),
        _ => (!formula.make_until(!left, !right), "R"),
    };
    (term, format!("({left_text}) {operator} ({right_text})"))
}

fn generate_formula(seed: u64) -> (Formula, String) {
    let mut formula = Formula::default();
    let mut rng = Rng::with_seed(seed);
    let size = rng.usize(3..=15);
    let (root, text) = generate_term(&mut formula, &mut rng, size);
    formula.root = root;
    (formula, text)
}

fn build_graph(
    node_count: usize,
    budget: &MemoryBudget,
    mut get_edges: impl FnMut(usize) -> Vec<(NodeId, EdgeLabel)>,
) -> StateGraph {
    let mut graph = StateGraph::new(ATOM_COUNT, true, budget).unwrap();
    for node in 0..node_count {
        let (targets, labels): (Vec<_>, Vec<_>) = get_edges(node).into_iter().unzip();
        graph.add_edges(&targets, &labels, budget).unwrap();
        graph.finish_nodes([targets.len() as u32].into_iter(), budget).unwrap();
    }
    graph.initial = vec![0];
    graph.into_prefix(node_count)
}

#[test]
fn ltl_agrees_with_direct_evaluation_on_random_lassos() {
    let budget = &MemoryBudget::new(None);
    let pool = &ThreadPool::new(1);
    let cancellation = &CancellationToken::default();
    let mut satisfied_count = 0;
    for seed in 0..1_000 {
        let (formula, text) = generate_formula(seed);
        let mut rng = Rng::with_seed(!seed);
        for _ in 0..4 {
            let length = rng.usize(1..8);
            let loop_start = rng.usize(..length);
            let get_edges =
                |node| vec![(if node + 1 < length { node + 1 } else { loop_start } as NodeId, EdgeLabel::STUTTER)];
            let mut graph = build_graph(length, budget, get_edges);
            graph.atoms.iter_mut().for_each(|nodes| nodes.extend((0..length).filter(|_| rng.bool())));
            let analysis = TemporalAnalysis {
                graph: &graph,
                fairness: FairnessRules::default(),
                pool,
                budget,
                cancellation,
                tuning: Tuning::DEFAULT,
            };
            let holds = word::evaluate_on_lasso(&formula, length, loop_start, |atom, position| {
                graph.atoms[atom].contains(position)
            });
            assert_eq!(analysis.check_ltl(&formula).unwrap().is_none(), holds, "seed {seed}: {text}");
            satisfied_count += usize::from(holds);
        }
    }
    assert!((1_200..2_800).contains(&satisfied_count), "{satisfied_count} of 4,000 hold");
}

#[test]
fn parallel_and_sequential_scc_searches_find_the_same_fair_cycles() {
    let budget = &MemoryBudget::new(None);
    let cancellation = &CancellationToken::default();
    let automaton = Automaton::universal();
    let sequential_pool = ThreadPool::new(1);
    let parallel_pool = ThreadPool::new(4);
    let node_count = 20_000;
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        // Edges between nearby nodes produce components of many sizes.
        let graph = &build_graph(node_count, budget, |node| {
            let generate_edge = |_| {
                let thread = rng.usize(..4);
                let max_distance = 4 << seed;
                let fairness = [Fairness::None, Fairness::Weak, Fairness::Strong, Fairness::Strong][thread];
                (
                    (node + rng.usize(..3 * max_distance)).saturating_sub(2 * max_distance).min(node_count - 1)
                        as NodeId,
                    EdgeLabel::new(thread, fairness, 0),
                )
            };
            (0..1 + node % 2).map(generate_edge).collect()
        });
        let rules = FairnessRules { has_any: true, has_strong: true, ..FairnessRules::default() };
        let [sequential, parallel] = [&sequential_pool, &parallel_pool].map(|pool| {
            let analysis =
                TemporalAnalysis { graph, fairness: rules, pool, budget, cancellation, tuning: Tuning::STRESS };
            analysis.find_fair_cycle_states(Product::new(graph, &automaton, None).unwrap(), &graph.all_nodes()).unwrap()
        });
        assert!(sequential == parallel && !sequential.is_clear() && !sequential.is_full(), "seed {seed}");
    }
}

/// Formats `automaton` in the Hanoi Omega-Automata format.
fn format_hoa(automaton: &Automaton) -> String {
    let get_state_letter_pairs = || (0..automaton.state_count() as u32).cartesian_product(0..1 << ATOM_COUNT);
    let eventualities = get_state_letter_pairs()
        .flat_map(|(state, letter)| automaton.get_transitions(state, letter))
        .flat_map(|transition| &transition.eventualities);
    let eventualities = eventualities.unique().collect_vec();
    let condition = (0..eventualities.len()).map(|index| format!("Inf({index})")).chain(["t".into()]).join("&");
    let state_count = automaton.state_count();
    let acceptance_set_count = eventualities.len();
    let mut text = format!(
        "HOA: v1\nStates: {state_count}\nStart: 0\nAP: 3 \"p0\" \"p1\" \"p2\"\nAcceptance: {acceptance_set_count} {condition}\n--BODY--\n"
    );
    for (state, letter) in get_state_letter_pairs() {
        if letter == 0 {
            writeln!(text, "State: {state}").unwrap();
        }
        let guard =
            (0..ATOM_COUNT).map(|atom| format!("{}{atom}", if letter >> atom & 1 == 0 { "!" } else { "" })).join("&");
        for transition in automaton.get_transitions(state, letter) {
            let acceptance_sets =
                eventualities.iter().positions(|eventuality| !transition.eventualities.contains(eventuality)).join(" ");
            writeln!(text, "[{guard}] {} {{{acceptance_sets}}}", transition.target).unwrap();
        }
    }
    text + "--END--\n"
}

#[test]
#[ignore = "needs Spot's ltl2tgba and autfilt, and takes minutes"]
fn automata_are_equivalent_to_spot_automata() {
    let alphabet = (0..1 << ATOM_COUNT)
        .map(|letter| (0..ATOM_COUNT).filter(|atom| letter >> atom & 1 != 0).map(AtomId::from).collect());
    let alphabet = alphabet.collect_vec();
    let directory = tempfile::tempdir().unwrap();
    let formulas = (0..).map(generate_formula).unique_by(|(_, text)| text.clone()).take(10_000).collect_vec();
    let [formulas_path, actual_path, expected_path] =
        ["formulas", "actual", "expected"].map(|name| directory.path().join(name));
    std::fs::write(&formulas_path, formulas.iter().map(|(_, text)| text).join("\n")).unwrap();
    let translated = Command::new("ltl2tgba")
        .arg("-F")
        .arg(formulas_path)
        .stderr(Stdio::inherit())
        .output()
        .expect("Spot is on the PATH");
    let translated = String::from_utf8(translated.stdout).unwrap();
    let mut actual_state_count = 0;
    let mut expected_state_count = 0;
    for ((formula, text), expected) in formulas.iter().zip_eq(translated.split_inclusive("--END--\n")) {
        let automaton =
            tableau::build_automaton(formula, formula.root, &alphabet, &CancellationToken::default()).unwrap();
        std::fs::write(&actual_path, format_hoa(&automaton))
            .and_then(|()| std::fs::write(&expected_path, expected))
            .unwrap();
        let status = Command::new("autfilt")
            .arg("-q")
            .arg("--equivalent-to")
            .arg(&expected_path)
            .arg(&actual_path)
            .status()
            .unwrap();
        assert!(status.success(), "{text}");
        actual_state_count += automaton.state_count();
        expected_state_count += expected.matches("\nState: ").count();
    }
    println!("{} formulas: {actual_state_count} states in total; Spot has {expected_state_count}", formulas.len());
}
