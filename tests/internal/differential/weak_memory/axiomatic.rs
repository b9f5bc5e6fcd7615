//! Enumerates every candidate execution of a program, and keeps those that satisfy the published axioms of x86-TSO or
//! RC11. It shares nothing with the checker.

use std::collections::BTreeSet;
use std::ops::{BitAnd, BitOr, Mul, Sub};

use itertools::Itertools;

use super::litmus::{Instruction, Litmus, Operation, Order, Outcome};

const MAX_EVENTS: usize = 32;

/// `a * b` is the composition `a; b`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Relation([u32; MAX_EVENTS]);

impl Relation {
    fn from_pairs(pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut relation = Self::default();
        pairs.into_iter().for_each(|(first, second)| relation.0[first] |= 1 << second);
        relation
    }

    fn invert(self) -> Self {
        Self::from_pairs(
            self.0.iter().enumerate().flat_map(|(first, &row)| iter_bits(row).map(move |second| (second, first))),
        )
    }

    fn to_reflexive(self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | 1 << index))
    }

    fn to_transitive(self) -> Self {
        let next = self | (self * self);
        if next == self { self } else { next.to_transitive() }
    }

    fn is_irreflexive(self) -> bool {
        self.0.iter().enumerate().all(|(index, row)| row >> index & 1 == 0)
    }

    fn is_acyclic(self) -> bool {
        self.to_transitive().is_irreflexive()
    }

    fn is_empty(self) -> bool {
        self == Self::default()
    }
}

fn iter_bits(row: u32) -> impl Iterator<Item = usize> {
    let remainders = std::iter::successors(Some(row), |&rest| Some(rest & rest.wrapping_sub(1)));
    remainders.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

impl BitOr for Relation {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitAnd for Relation {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & other.0[index]))
    }
}

impl Sub for Relation {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }
}

impl Mul for Relation {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(
            self.0
                .map(|row| if row == 0 { 0 } else { iter_bits(row).fold(0, |union, middle| union | other.0[middle]) }),
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    Fence,
}

#[derive(Clone, Copy)]
struct Event {
    kind: Kind,
    /// `None` for an initial store.
    thread: Option<usize>,
    location: usize,
    value: u8,
    order: Order,
    /// Part of a swap or a compare-and-swap, which may have failed.
    is_locked: bool,
}

/// One thread's events and results, for one guess of the values that it reads.
#[derive(Clone, Default)]
struct ThreadRun {
    events: Vec<Event>,
    results: Vec<u8>,
}

fn list_thread_runs(litmus: &Litmus, thread: usize) -> Vec<ThreadRun> {
    let extend_run = |run: &ThreadRun, &Instruction { operation, location, order, is_conditional }: &Instruction| {
        let create_run = |events: &[(Kind, u8, Order)], result: u8| {
            let is_locked = matches!(operation, Operation::Swap(_) | Operation::Cas { .. });
            let mut run = run.clone();
            let create_event =
                |&(kind, value, order)| Event { kind, thread: Some(thread), location, value, order, is_locked };
            run.events.extend(events.iter().map(create_event));
            run.results.extend(operation.has_result().then_some(result));
            run
        };
        let stores = litmus.threads.iter().flatten().filter(|other| other.location == location);
        let values = stores.filter_map(|store| store.operation.get_stored_value()).chain([0]);
        let read_value = |old| match operation {
            Operation::Swap(new) => create_run(&[(Kind::Read, old, order), (Kind::Write, new, order)], old),
            Operation::Cas { expected, new, .. } if old == expected => {
                create_run(&[(Kind::Read, old, order), (Kind::Write, new, order)], 1)
            }
            Operation::Cas { failure_order, .. } => create_run(&[(Kind::Read, old, failure_order)], 0),
            _ => create_run(&[(Kind::Read, old, order)], old),
        };
        match operation {
            _ if is_conditional && run.results.last() == Some(&0) => vec![create_run(&[], 0)],
            Operation::Fence => vec![create_run(&[(Kind::Fence, 0, order)], 0)],
            Operation::Store(value) => vec![create_run(&[(Kind::Write, value, order)], 0)],
            _ => values.map(read_value).collect(),
        }
    };
    litmus.threads[thread].iter().fold(vec![ThreadRun::default()], |runs, instruction| {
        runs.iter().flat_map(|run| extend_run(run, instruction)).collect()
    })
}

/// A candidate execution, without its coherence order.
struct Candidate {
    events: Vec<Event>,
    sb: Relation,
    rf: Relation,
    rmw: Relation,
    same_location: Relation,
}

impl Candidate {
    /// `None` if a read has no store.
    fn new(events: Vec<Event>) -> Option<Self> {
        let find_source = |read: &Event| {
            events
                .iter()
                .position(|it| it.kind == Kind::Write && (it.location, it.value) == (read.location, read.value))
        };
        let reads = events.iter().enumerate().filter(|(_, event)| event.kind == Kind::Read);
        let rf = Relation::from_pairs(
            reads.map(|(index, read)| Some((find_source(read)?, index))).collect::<Option<Vec<_>>>()?,
        );
        let relate = |contains: fn(usize, &Event, usize, &Event) -> bool| {
            let pairs = (0..events.len()).cartesian_product(0..events.len());
            Relation::from_pairs(pairs.filter(|&(i, j)| contains(i, &events[i], j, &events[j])))
        };
        Some(Self {
            sb: relate(|i, a, j, b| i < j && b.thread.is_some() && (a.thread.is_none() || a.thread == b.thread)),
            rmw: relate(|i, _, j, b| i + 1 == j && b.is_locked && b.kind == Kind::Write),
            same_location: relate(|_, a, _, b| {
                a.kind != Kind::Fence && b.kind != Kind::Fence && a.location == b.location
            }),
            rf,
            events,
        })
    }

    /// The identity on the events that satisfy `predicate`.
    fn select(&self, predicate: impl Fn(&Event) -> bool) -> Relation {
        Relation::from_pairs(self.events.iter().positions(predicate).map(|index| (index, index)))
    }

    /// Alglave, Maranget and Tautschnig, "Herding cats", 2014. A `seq_cst` store is a locked exchange.
    fn is_tso_consistent(&self, mo: Relation) -> bool {
        let Self { sb, rf, rmw, same_location, .. } = *self;
        let rb = rf.invert() * mo;
        let fences = self.select(|it| it.is_locked || it.order == Order::SeqCst && it.kind != Kind::Read);
        let accesses = self.select(|it| it.kind != Kind::Fence);
        let store_to_load = self.select(|it| it.kind == Kind::Write) * sb * self.select(|it| it.kind == Kind::Read);
        let preserved = (accesses * sb * accesses) - store_to_load;
        ((sb & same_location) | rf | mo | rb).is_acyclic()
            && (rmw & (rb * mo)).is_empty()
            && (preserved | (fences * sb) | (sb * fences) | (rf - sb) | mo | rb).is_acyclic()
    }

    /// Lahav and others, "Repairing sequential consistency in C/C++11", 2017.
    fn compute_happens_before(&self) -> Relation {
        let Self { sb, rf, rmw, same_location, .. } = *self;
        let fences = self.select(|it| it.kind == Kind::Fence);
        let select_atomic = |kind| self.select(|it| it.kind == kind && it.order != Order::Plain);
        let select_ordered = |order| self.select(|it| [order, Order::AcqRel, Order::SeqCst].contains(&it.order));
        let release_sequence = self.select(|it| it.kind == Kind::Write)
            * (sb & same_location).to_reflexive()
            * select_atomic(Kind::Write)
            * (rf * rmw).to_transitive().to_reflexive();
        let sw = select_ordered(Order::Release)
            * (fences * sb).to_reflexive()
            * release_sequence
            * rf
            * select_atomic(Kind::Read)
            * (sb * fences).to_reflexive()
            * select_ordered(Order::Acquire);
        (sb | sw).to_transitive()
    }

    fn is_rc11_consistent(&self, mo: Relation, hb: Relation) -> bool {
        let Self { sb, rf, rmw, same_location, .. } = *self;
        let rb = rf.invert() * mo;
        let eco = (rf | mo | rb).to_transitive();
        if !(hb * eco.to_reflexive()).is_irreflexive() || !(rmw & (rb * mo)).is_empty() {
            return false;
        }
        let sc_events = self.select(|it| it.order == Order::SeqCst);
        let sc_fences = self.select(|it| it.order == Order::SeqCst && it.kind == Kind::Fence);
        let scb = sb | ((sb - same_location) * hb * (sb - same_location)) | (hb & same_location) | mo | rb;
        let psc_base =
            (sc_events | (sc_fences * hb.to_reflexive())) * scb * (sc_events | (hb.to_reflexive() * sc_fences));
        let psc_fences = sc_fences * (hb | (hb * eco * hb)) * sc_fences;
        (psc_base | psc_fences).is_acyclic()
    }

    fn has_race(&self, hb: Relation) -> bool {
        let involves = |events: Relation| (events * self.same_location) | (self.same_location * events);
        let conflicts =
            involves(self.select(|it| it.kind == Kind::Write)) & involves(self.select(|it| it.order == Order::Plain));
        !(conflicts - (hb | hb.invert()).to_reflexive()).is_empty()
    }

    /// For each location, its stores in each order that begins with the initial one.
    fn iter_coherence_orders(&self, location_count: usize) -> impl Iterator<Item = Vec<Vec<usize>>> {
        let list_orders = |location| {
            let is_store = |it: &Event| it.kind == Kind::Write && it.location == location && it.thread.is_some();
            let stores = self.events.iter().positions(is_store).collect_vec();
            let follows_program =
                |order: &Vec<usize>| order.iter().array_combinations().all(|[&a, &b]| self.sb.0[b] >> a & 1 == 0);
            let orders = stores.iter().copied().permutations(stores.len()).filter(follows_program);
            orders.map(|order| [vec![location], order].concat()).collect_vec()
        };
        (0..location_count).map(list_orders).multi_cartesian_product()
    }
}

#[derive(Default)]
pub struct Behaviours {
    pub outcomes: BTreeSet<Outcome>,
    pub has_race: bool,
    /// Whether some outcome is not sequentially consistent.
    pub is_weak: bool,
}

pub fn enumerate_behaviours(litmus: &Litmus, is_tso: bool) -> Behaviours {
    let create_initial_store = |location| Event {
        kind: Kind::Write,
        thread: None,
        location,
        value: 0,
        order: Order::Relaxed,
        is_locked: false,
    };
    let mut behaviours = Behaviours::default();
    let mut sc_outcomes = BTreeSet::new();
    let thread_runs = (0..litmus.threads.len()).map(|thread| list_thread_runs(litmus, thread)).collect_vec();
    for runs in thread_runs.iter().multi_cartesian_product() {
        let events =
            (0..litmus.location_count).map(create_initial_store).chain(runs.iter().flat_map(|run| run.events.clone()));
        // TSO implies this axiom of RC11.
        let Some(candidate) = Candidate::new(events.collect()).filter(|it| (it.sb | it.rf).is_acyclic()) else {
            continue;
        };
        let hb = candidate.compute_happens_before();
        for orders in candidate.iter_coherence_orders(litmus.location_count) {
            let mo = Relation::from_pairs(
                orders.iter().flat_map(|order| order.iter().array_combinations().map(|[&a, &b]| (a, b))),
            );
            if if is_tso { candidate.is_tso_consistent(mo) } else { candidate.is_rc11_consistent(mo, hb) } {
                let final_values = orders.iter().map(|order| candidate.events[order[order.len() - 1]].value);
                let outcome = runs.iter().flat_map(|run| run.results.clone()).chain(final_values).collect_vec();
                let is_sc = (candidate.sb | candidate.rf | mo | (candidate.rf.invert() * mo)).is_acyclic();
                sc_outcomes.extend(is_sc.then(|| outcome.clone()));
                behaviours.outcomes.insert(outcome);
                behaviours.has_race |= !is_tso && candidate.has_race(hb);
            }
        }
    }
    behaviours.is_weak = behaviours.outcomes != sc_outcomes;
    behaviours
}
