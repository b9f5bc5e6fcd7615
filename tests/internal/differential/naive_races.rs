//! Compares race detection with a naive oracle, which runs small programs and shares no code with the checker.

use std::collections::{BTreeSet, HashSet};

use bircheck::ir::violation::Kind;
use fastrand::Rng;
use itertools::Itertools;

use crate::tests::differential::compare::check_equal;
use crate::tests::differential::instrumentation::compare_races;
use crate::tests::differential::{check_seeds, get_seed_override};

const DECLARATIONS: &str = "record Box { int plain; volatile int shared; }
int x; volatile int v; int[] cells := new int[2]; Box box := new Box; lock m := new lock;
fun peek(int depth) returns int = depth == 0 ? x : peek(depth - 1);";
/// The source expression for each address. The last one selects `cells[0]` or `cells[1]` by the thread's local `r`.
const PLACE_EXPRESSIONS: [&str; 7] = ["x", "v", "box.plain", "box.shared", "cells[0]", "cells[1]", "cells[r]"];
const FIRST_CELL_ADDRESS: usize = 4;
const INDEXED_CELL_PLACE: usize = 6;
const VOLATILE_ADDRESSES: [usize; 2] = [1, 3];

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Read(usize),
    /// Reads `x` in a recursive fun.
    RecursiveRead,
    Write(usize),
    Guard(usize, u8),
    Assume(u8),
    Lock,
    Unlock,
}

struct Step {
    /// Each operation with its line.
    alternatives: Vec<Vec<(Operation, u32)>>,
    /// The thread's next step is part of the same transition, if it is enabled.
    merges_with_next: bool,
    is_atomic: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    memory: [u8; 6],
    lock_owner: Option<usize>,
    program_counters: [usize; 3],
    locals: [u8; 3],
}

#[derive(Clone, Copy)]
struct Access {
    address: usize,
    is_write: bool,
    is_atomic: bool,
    line: u32,
}

struct ProgramGenerator {
    rng: Rng,
    /// Indices into `PLACE_EXPRESSIONS`. There are only three, so that accesses often conflict.
    places: [usize; 3],
    lines: Vec<String>,
    steps: Vec<Step>,
}

impl ProgramGenerator {
    fn emit_line(&mut self, text: impl Into<String>) -> u32 {
        self.lines.push(text.into());
        self.lines.len() as u32
    }

    fn emit_operation(&mut self, operation: Operation, [prefix, suffix]: [&str; 2]) -> (Operation, u32) {
        let text = match operation {
            Operation::Read(place) => format!("r := {};", PLACE_EXPRESSIONS[place]),
            Operation::RecursiveRead => "r := peek(2);".into(),
            Operation::Write(place) => format!("{} := 1 - r;", PLACE_EXPRESSIONS[place]),
            Operation::Guard(place, value) => format!("{} == {value}", PLACE_EXPRESSIONS[place]),
            Operation::Assume(value) => format!("assume r == {value};"),
            Operation::Lock => "lock(m);".into(),
            Operation::Unlock => "unlock(m);".into(),
        };
        (operation, self.emit_line(format!("{prefix}{text}{suffix}")))
    }

    fn choose_place(&mut self) -> usize {
        self.places[self.rng.usize(..self.places.len())]
    }

    fn generate_guard(&mut self) -> Operation {
        Operation::Guard(self.choose_place(), self.rng.u8(..2))
    }

    fn generate_action(&mut self) -> Operation {
        let place = self.choose_place();
        match self.rng.u8(..10) {
            0..4 => Operation::Read(place),
            4..8 => Operation::Write(place),
            8 => Operation::RecursiveRead,
            _ => Operation::Assume(self.rng.u8(..2)),
        }
    }

    /// Returns one entry for each step: a fixed lock operation, or `None` for a random step.
    fn generate_skeleton(&mut self) -> Vec<Option<Operation>> {
        let mut skeleton = vec![None; self.rng.usize(1..4)];
        if self.rng.u8(..3) > 0 {
            skeleton.insert(
                skeleton.len() - usize::from(skeleton.len() > 1 && self.rng.u8(..4) == 0),
                Some(Operation::Unlock),
            );
            skeleton.insert(0, Some(Operation::Lock));
        }
        skeleton
    }

    fn emit_low_level_body(&mut self) {
        let skeleton = self.generate_skeleton();
        for (index, &fixed_operation) in skeleton.iter().enumerate() {
            let is_last = index + 1 == skeleton.len();
            let mut alternatives = Vec::new();
            let merges_with_next = !is_last && self.rng.u8(..4) == 0;
            self.emit_line(format!("loc l{index}:"));
            for _ in 0..if fixed_operation.is_some() { 1 } else { self.rng.u8(1..3) } {
                let guard = (fixed_operation.is_none() && self.rng.u8(..3) == 0).then(|| self.generate_guard());
                let mut operations = Vec::from_iter(guard.map(|guard| self.emit_operation(guard, ["when ", ""])));
                self.emit_line(if merges_with_next { "do invisible {" } else { "do {" });
                let action_count = self.rng.u8(..3) / 2 + u8::from(fixed_operation.is_none());
                let actions = (0..action_count).map(|_| self.generate_action()).chain(fixed_operation).collect_vec();
                operations.extend(actions.into_iter().map(|action| self.emit_operation(action, ["", ""])));
                self.emit_line(if is_last { "} return;".into() } else { format!("}} goto l{};", index + 1) });
                alternatives.push(operations);
            }
            self.steps.push(Step { alternatives, merges_with_next, is_atomic: false });
        }
    }

    fn emit_statement(&mut self, fixed_operation: Option<Operation>, is_atomic: bool) {
        let action = self.generate_action();
        let guard = self.generate_guard();
        let kind = self.rng.u8(..10);
        let is_bracketed = fixed_operation.is_none() && (1..4).contains(&kind);
        let alternatives = match (fixed_operation, kind) {
            (Some(operation), _) => vec![self.emit_operation(operation, ["", ""])],
            (None, 0) => vec![self.emit_operation(guard, ["await ", ";"])],
            (None, 1) => {
                let second_guard = self.generate_guard();
                vec![
                    self.emit_operation(guard, ["choose when <", "> do skip;"]),
                    self.emit_operation(second_guard, ["when <", "> do skip; end"]),
                ]
            }
            (None, _) => vec![self.emit_operation(action, if is_bracketed { ["<", ">"] } else { ["", ""] })],
        };
        let alternatives = alternatives.into_iter().map(|operation| vec![operation]).collect();
        self.steps.push(Step { alternatives, merges_with_next: is_atomic, is_atomic: is_atomic || is_bracketed });
    }

    fn emit_high_level_body(&mut self) {
        for fixed_operation in self.generate_skeleton() {
            if fixed_operation.is_some() || self.rng.u8(..3) > 0 {
                self.emit_statement(fixed_operation, false);
                continue;
            }
            self.emit_line("atomic");
            (0..self.rng.u8(1..4)).for_each(|_| self.emit_statement(None, true));
            self.steps.last_mut().expect("an atomic block has at least one statement").merges_with_next = false;
            self.emit_line("end");
        }
    }
}

/// Returns the source of a random model and the steps of each of its threads.
fn generate_program(seed: u64) -> (String, Vec<Vec<Step>>) {
    let mut rng = Rng::with_seed(seed).fork();
    let mut generator = ProgramGenerator {
        places: [(); 3].map(|()| rng.usize(..PLACE_EXPRESSIONS.len())),
        rng,
        lines: Vec::new(),
        steps: Vec::new(),
    };
    ["system Naive {"].into_iter().chain(DECLARATIONS.lines()).for_each(|line| _ = generator.emit_line(line));
    let generate_thread = |thread_index| {
        generator.emit_line(format!("active thread T{thread_index}() {{ int r;"));
        if generator.rng.bool() {
            generator.emit_low_level_body()
        } else {
            generator.emit_high_level_body()
        }
        generator.emit_line("}");
        std::mem::take(&mut generator.steps)
    };
    let threads = (0..2 + seed % 2).map(generate_thread).collect();
    (generator.lines.join("\n") + "}", threads)
}

/// Appends each transition of `thread` from `state` to `transitions`, with its accesses. Returns whether a step is
/// enabled.
fn collect_transitions(
    steps: &[Step],
    thread: usize,
    state: &State,
    prior_accesses: &[Access],
    transitions: &mut Vec<(State, Vec<Access>)>,
) -> bool {
    let Some(step) = steps.get(state.program_counters[thread]) else { return false };
    let mut is_enabled = false;
    'alternatives: for operations in &step.alternatives {
        let mut next = state.clone();
        let mut accesses = prior_accesses.to_vec();
        for &(operation, line) in operations {
            let local = next.locals[thread];
            let mut create_access = |place: usize, is_write| {
                let address = if place == INDEXED_CELL_PLACE { FIRST_CELL_ADDRESS + usize::from(local) } else { place };
                accesses.push(Access { address, is_write, is_atomic: step.is_atomic, line });
                address
            };
            match operation {
                Operation::Read(place) => next.locals[thread] = next.memory[create_access(place, false)],
                Operation::RecursiveRead => next.locals[thread] = next.memory[create_access(0, false)],
                Operation::Write(place) => next.memory[create_access(place, true)] = 1 - local,
                Operation::Guard(place, value) if next.memory[create_access(place, false)] != value => {
                    continue 'alternatives;
                }
                Operation::Lock if next.lock_owner.is_some() => continue 'alternatives,
                Operation::Assume(value) if local != value => {
                    is_enabled = true;
                    continue 'alternatives;
                }
                Operation::Lock => next.lock_owner = Some(thread),
                Operation::Unlock => next.lock_owner = None,
                Operation::Guard(..) | Operation::Assume(_) => {}
            }
        }
        is_enabled = true;
        next.program_counters[thread] += 1;
        if !(step.merges_with_next && collect_transitions(steps, thread, &next, &accesses, transitions)) {
            transitions.push((next, accesses));
        }
    }
    is_enabled
}

/// The lines of the writes that race in some state.
fn find_racing_lines(threads: &[Vec<Step>]) -> BTreeSet<u32> {
    let mut visited = HashSet::new();
    let mut worklist = vec![State::default()];
    let mut lines = BTreeSet::new();
    while let Some(state) = worklist.pop() {
        let mut accesses = Vec::new();
        for (thread, steps) in threads.iter().enumerate() {
            let mut transitions = Vec::new();
            collect_transitions(steps, thread, &state, &[], &mut transitions);
            for (next, transition_accesses) in transitions {
                if visited.insert(next.clone()) {
                    worklist.push(next);
                }
                accesses.extend(transition_accesses.into_iter().map(|access| (thread, access)));
            }
        }
        for (&(first_thread, first), &(second_thread, second)) in accesses.iter().cartesian_product(&accesses) {
            let is_exempt = VOLATILE_ADDRESSES.contains(&first.address) || first.is_atomic && second.is_atomic;
            if first_thread != second_thread && first.address == second.address && first.is_write && !is_exempt {
                lines.insert(first.line);
            }
        }
    }
    lines
}

#[test]
fn detected_races_match_the_naive_definition() {
    let has_race = check_seeds(get_seed_override().unwrap_or(0..60), |seed| {
        let (text, threads) = generate_program(seed);
        let expected = find_racing_lines(&threads);
        let comparison_result = compare_races(&text, seed).and_then(|outcomes| {
            let source = bircheck::Source::new("", &text);
            let actual = outcomes.into_iter().flat_map(|(full, _)| full.violations).map(|reported| reported.violation);
            let actual =
                actual.map(|violation| (violation.kind, source.get_line(violation.anchor))).sorted().collect_vec();
            check_equal("the racing writes", &expected.iter().map(|&line| (Kind::Race, line)).collect(), &actual)
        });
        comparison_result.map_err(|failure| format!("{}\n{}\n{text}", failure.summary, failure.details))?;
        Ok(!expected.is_empty())
    });
    let racy_count = has_race.iter().filter(|&&has_race| has_race).count();
    assert!((20..80).contains(&(100 * racy_count / has_race.len())), "{racy_count} models have a race");
}
