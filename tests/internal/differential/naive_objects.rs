//! Decides linearizability, lock-freedom and termination of a generated object by their definitions. It shares no code
//! with the checker: a call and a return are steps of their own, and each history is tested against every order.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Reversed};

use crate::tests::differential::generator::objects::{CallSite, ConcurrentObject, Instruction, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    Return(i32),
    Throw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    Call { thread: usize, operation: usize, argument: i32 },
    End { thread: usize, outcome: Outcome },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Memory {
    cells: [i32; 2],
    is_locked: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Frame {
    operation: usize,
    argument: i32,
    position: usize,
    r: i32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    memory: Memory,
    /// For each thread, the number of its finished calls, and its pending one.
    threads: Vec<(usize, Option<Frame>)>,
}

/// The results of the next instruction of `frame`: none if it blocks, and an `Err` if the call ends.
fn execute(
    code: &[Instruction],
    has_result: bool,
    mut memory: Memory,
    frame: Frame,
) -> Vec<(Memory, Result<Frame, Outcome>)> {
    use Instruction::*;
    let returned = Err(Outcome::Return(if has_result { frame.r } else { 0 }));
    let Some(&instruction) = code.get(frame.position) else { return vec![(memory, returned)] };
    let evaluate = |operand| match operand {
        Operand::Argument => frame.argument,
        Operand::Constant(value) => value,
        Operand::Successor => frame.r + 1,
    };
    let mut next = Frame { position: frame.position + 1, ..frame };
    let mut alternatives = Vec::new();
    match instruction {
        Load(cell) => next.r = memory.cells[cell],
        Store(cell, value) => memory.cells[cell] = evaluate(value),
        Swap(cell, value) => next.r = std::mem::replace(&mut memory.cells[cell], evaluate(value)),
        FetchAdd(cell) => {
            next.r = memory.cells[cell];
            memory.cells[cell] += 1;
        }
        CasOrRetry { cell, value, is_weak } => {
            let retry = (memory, Ok(Frame { position: frame.position - 1, ..frame }));
            if memory.cells[cell] != frame.r {
                return vec![retry];
            }
            alternatives.extend(is_weak.then_some(retry));
            memory.cells[cell] = evaluate(value);
        }
        Spin(cell) if memory.cells[cell] == 0 => next = frame,
        Await(cell) if memory.cells[cell] == 0 => return Vec::new(),
        Lock if memory.is_locked => return Vec::new(),
        Lock | Unlock => memory.is_locked = instruction == Lock,
        Choose => {
            alternatives.push((memory, Ok(Frame { r: 1, ..next })));
            next.r = 0;
        }
        ReturnIf(value) if frame.r == value => return vec![(memory, returned)],
        ThrowIf(value) if frame.r == value => return vec![(memory, Err(Outcome::Throw))],
        Spin(_) | Await(_) | ReturnIf(_) | ThrowIf(_) => {}
    }
    alternatives.push((memory, Ok(next)));
    alternatives
}

/// A call of a history, with the positions of its events.
#[derive(Clone, Copy)]
struct Call {
    thread: usize,
    frame: Frame,
    start: usize,
    end: Option<(usize, Outcome)>,
}

pub struct Oracle<'o> {
    object: &'o ConcurrentObject,
    /// The calls of each thread.
    scripts: Vec<&'o [CallSite]>,
}

impl<'o> Oracle<'o> {
    pub fn new(object: &'o ConcurrentObject) -> Self {
        let scripts = object.clients.iter().flat_map(|client| vec![&client.calls[..]; client.copy_count]);
        Self { object, scripts: scripts.collect() }
    }

    fn get_initial_state(&self) -> State {
        State { memory: Memory::default(), threads: vec![(0, None); self.scripts.len()] }
    }

    fn list_steps(&self, state: &State, thread: usize) -> Vec<(State, Option<Event>)> {
        let (call_count, frame) = state.threads[thread];
        let make_state = |memory, call_count, frame| {
            let mut threads = state.threads.clone();
            threads[thread] = (call_count, frame);
            State { memory, threads }
        };
        let Some(frame) = frame else {
            let sites = self.scripts[thread].get(call_count).into_iter();
            let calls = sites.flat_map(|site| itertools::iproduct!(site.operations.clone(), site.arguments.clone()));
            let make_call = |(operation, argument)| {
                let frame = Some(Frame { operation, argument, ..Frame::default() });
                (make_state(state.memory, call_count, frame), Some(Event::Call { thread, operation, argument }))
            };
            return calls.map(make_call).collect();
        };
        let operation = &self.object.operations[frame.operation];
        let make_step = |(memory, result)| match result {
            Ok(frame) => (make_state(memory, call_count, Some(frame)), None),
            Err(outcome) => (make_state(memory, call_count + 1, None), Some(Event::End { thread, outcome })),
        };
        execute(&operation.code, operation.has_result, state.memory, frame).into_iter().map(make_step).collect()
    }

    /// Whether every history of the object is linearizable.
    pub fn is_linearizable(&self) -> bool {
        let mut visited = HashSet::new();
        let mut checked_histories = HashSet::new();
        let mut pending = vec![(self.get_initial_state(), Vec::new())];
        while let Some((state, history)) = pending.pop() {
            for (successor, event) in (0..self.scripts.len()).flat_map(|thread| self.list_steps(&state, thread)) {
                let history: Vec<_> = history.iter().copied().chain(event).collect();
                let is_return = matches!(event, Some(Event::End { .. }));
                if is_return && checked_histories.insert(history.clone()) && !self.has_linearization(&history) {
                    return false;
                }
                pending.extend(Some((successor, history)).filter(|entry| visited.insert(entry.clone())));
            }
        }
        true
    }

    pub fn has_linearization(&self, history: &[Event]) -> bool {
        let mut calls = Vec::<Call>::new();
        for (position, &event) in history.iter().enumerate() {
            match event {
                Event::Call { thread, operation, argument } => calls.push(Call {
                    thread,
                    frame: Frame { operation, argument, ..Frame::default() },
                    start: position,
                    end: None,
                }),
                Event::End { thread, outcome } => {
                    calls.iter_mut().rfind(|call| call.thread == thread).unwrap().end = Some((position, outcome))
                }
            }
        }
        self.can_order(Memory::default(), &calls)
    }

    /// Tries each of `calls` that no other precedes as the first. A pending call need not take effect.
    fn can_order(&self, memory: Memory, calls: &[Call]) -> bool {
        let Some(first_end) = calls.iter().filter_map(|call| call.end).map(|(position, _)| position).min() else {
            return true;
        };
        calls.iter().enumerate().filter(|(_, call)| call.start < first_end).any(|(index, call)| {
            let rest = [&calls[..index], &calls[index + 1..]].concat();
            self.run_specification(memory, call.frame).into_iter().any(|(memory, outcome)| {
                call.end.is_none_or(|(_, actual)| actual == outcome) && self.can_order(memory, &rest)
            })
        })
    }

    fn run_specification(&self, memory: Memory, frame: Frame) -> Vec<(Memory, Outcome)> {
        let operation = &self.object.operations[frame.operation];
        let finish = |(memory, result)| match result {
            Ok(frame) => self.run_specification(memory, frame),
            Err(outcome) => vec![(memory, outcome)],
        };
        execute(&operation.specification, operation.has_result, memory, frame).into_iter().flat_map(finish).collect()
    }

    /// The outcomes with which `thread` can return after `history`.
    pub fn list_possible_outcomes(&self, history: &[Event], thread: usize) -> BTreeSet<Outcome> {
        let is_possible =
            |&outcome: &Outcome| self.has_linearization(&[history, &[Event::End { thread, outcome }]].concat());
        (0..32).map(Outcome::Return).chain([Outcome::Throw]).filter(is_possible).collect()
    }

    pub fn decide_progress(&self) -> ProgressVerdicts {
        let mut states = IndexSet::from([self.get_initial_state()]);
        let mut graph = DiGraphMap::<usize, ()>::new();
        let mut graph_without_returns = DiGraphMap::<usize, ()>::new();
        let mut blocks_inside = false;
        let mut source = 0;
        while let Some(state) = states.get_index(source).cloned() {
            graph.add_node(source);
            for thread in 0..self.scripts.len() {
                let steps = self.list_steps(&state, thread);
                blocks_inside |= steps.is_empty() && state.threads[thread].1.is_some();
                for (successor, event) in steps {
                    let (target, _) = states.insert_full(successor);
                    graph.add_edge(source, target, ());
                    if event.is_none() {
                        graph_without_returns.add_edge(source, target, ());
                    }
                }
            }
            source += 1;
        }
        // The clients are bounded, so each cycle consists of steps inside operations.
        let is_cycle = |nodes: &Vec<usize>| nodes.len() > 1 || graph_without_returns.contains_edge(nodes[0], nodes[0]);
        let has_ended =
            |state: &State| state.threads.iter().zip(&self.scripts).all(|(&(count, _), script)| count == script.len());
        let mut search = Dfs::empty(&graph);
        search.stack.extend((0..states.len()).filter(|&index| has_ended(&states[index])));
        ProgressVerdicts {
            is_lock_free: !blocks_inside && !kosaraju_scc(&graph_without_returns).iter().any(is_cycle),
            terminates: std::iter::from_fn(|| search.next(Reversed(&graph))).count() == states.len(),
        }
    }
}

pub struct ProgressVerdicts {
    pub is_lock_free: bool,
    pub terminates: bool,
}
