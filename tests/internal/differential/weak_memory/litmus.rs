//! Generates small programs without loops, and writes them as models.

use std::fmt::Write;

use itertools::Itertools;

use crate::tests::differential::generator::rng::Rng;

const MAX_ACCESSES: usize = 9;
const MAX_READS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    Plain,
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// Each store writes a value of its own, and every location starts at 0.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Load,
    Store(u8),
    Swap(u8),
    /// Its result is 1 if it stores, and otherwise 0.
    Cas {
        expected: u8,
        new: u8,
        failure_order: Order,
    },
    Fence,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub operation: Operation,
    pub location: usize,
    pub order: Order,
    /// It runs only if the thread's last result is not 0.
    pub is_conditional: bool,
}

#[derive(Clone, Copy)]
enum Storage {
    Globals,
    Elements,
    Fields,
}

pub struct Litmus {
    pub threads: Vec<Vec<Instruction>>,
    pub location_count: usize,
    storage: Storage,
    starts_threads: bool,
}

/// The results of the threads' instructions in order, and then the final value of each location. A skipped instruction
/// has the result 0.
pub type Outcome = Vec<u8>;

impl Operation {
    pub fn has_result(self) -> bool {
        !matches!(self, Self::Store(_) | Self::Fence)
    }

    pub fn get_stored_value(self) -> Option<u8> {
        match self {
            Self::Store(value) | Self::Swap(value) | Self::Cas { new: value, .. } => Some(value),
            Self::Load | Self::Fence => None,
        }
    }
}

struct Generator {
    rng: Rng,
    /// The weights of `Plain`, `Relaxed`, the release and acquire orders, and `SeqCst`.
    order_weights: [i64; 4],
    last_values: Vec<u8>,
}

impl Generator {
    fn choose_order(&self, synchronizing_orders: &[Order], allows_plain: bool) -> Order {
        let mut weights = self.order_weights;
        weights[0] *= i64::from(allows_plain);
        match self.rng.choose_weighted(&weights) {
            0 => Order::Plain,
            1 => Order::Relaxed,
            2 => *self.rng.choose(synchronizing_orders),
            _ => Order::SeqCst,
        }
    }

    fn create_access(&mut self, location: usize, is_write: bool) -> Instruction {
        let is_update = self.rng.gen_bool(12);
        let expected = self.rng.gen_range(0..=i64::from(self.last_values[location]) + 1) as u8;
        self.last_values[location] += u8::from(is_write || is_update);
        let new = self.last_values[location];
        let update_order = self.choose_order(&[Order::Acquire, Order::Release, Order::AcqRel], false);
        let (operation, order) = match (is_update, is_write) {
            (true, true) => (Operation::Swap(new), update_order),
            (true, false) => (
                Operation::Cas { expected, new, failure_order: self.choose_order(&[Order::Acquire], false) },
                update_order,
            ),
            (false, true) => (Operation::Store(new), self.choose_order(&[Order::Release], true)),
            (false, false) => (Operation::Load, self.choose_order(&[Order::Acquire], true)),
        };
        Instruction { operation, location, order, is_conditional: false }
    }

    fn create_fence(&self) -> Instruction {
        let weak_order = self.rng.choose([Order::Acquire, Order::Release, Order::AcqRel]);
        let order = if self.rng.gen_bool(60) { Order::SeqCst } else { weak_order };
        Instruction { operation: Operation::Fence, location: 0, order, is_conditional: false }
    }

    /// Each thread ends with an access that conflicts with the first of the next. Only such cycles tell the models apart.
    fn create_cycle(&mut self, thread_count: usize) -> Vec<Vec<Instruction>> {
        let location_count = self.last_values.len();
        let mut location = 0;
        let mut must_write = false;
        let create_thread = |index| {
            let mut is_write = must_write || self.rng.gen_bool(35);
            let mut instructions = vec![self.create_access(location, is_write)];
            let is_last = index + 1 == thread_count;
            if is_last && location != 0 || self.rng.gen_bool(if is_write { 65 } else { 90 }) {
                location = if is_last { 0 } else { (location + 1) % location_count };
                is_write = self.rng.gen_bool(50);
                instructions.push(self.create_access(location, is_write));
            }
            must_write = !is_write;
            instructions
        };
        (0..thread_count).map(create_thread).collect()
    }
}

impl Litmus {
    pub fn generate(seed: u64) -> Self {
        let rng = Rng::new(seed);
        let location_count = rng.choose([1, 2, 2, 2, 2, 3, 3]);
        let order_weights = rng.choose([
            [0, 1, 0, 0],
            [0, 1, 2, 0],
            [0, 1, 2, 4],
            [0, 0, 1, 4],
            [0, 1, 1, 1],
            [1, 1, 3, 1],
            [1, 0, 0, 3],
        ]);
        let mut generator = Generator { rng, order_weights, last_values: vec![0; location_count] };
        let thread_count = generator.rng.choose([2, 2, 3, 3, 3, 4]);
        let mut threads = generator.create_cycle(thread_count);
        for _ in 0..generator.rng.gen_range(0..=4) {
            let read_count = threads.iter().flatten().filter(|it| it.operation.has_result()).count();
            if threads.iter().flatten().count() < MAX_ACCESSES && read_count < MAX_READS {
                let location = generator.rng.choose(0..location_count);
                let access = generator.create_access(location, generator.rng.gen_bool(50));
                generator.rng.insert_randomly(&mut threads[generator.rng.choose(0..thread_count)], access);
            }
        }
        let fence_percent = generator.rng.choose([0, 30, 80]);
        for instructions in &mut threads {
            for index in (1..instructions.len()).rev() {
                let follows_result = instructions[..index].iter().any(|it| it.operation.has_result());
                let percent = if instructions[index].order == Order::Plain { 80 } else { 10 };
                instructions[index].is_conditional = follows_result && generator.rng.gen_bool(percent);
                if generator.rng.gen_bool(fence_percent) {
                    instructions.insert(index, generator.create_fence());
                }
            }
        }
        let storage = generator.rng.choose([Storage::Globals, Storage::Globals, Storage::Elements, Storage::Fields]);
        Self { threads, location_count, storage, starts_threads: generator.rng.gen_bool(15) }
    }

    fn format_location(&self, location: usize) -> String {
        match self.storage {
            Storage::Globals => format!("x{location}"),
            Storage::Elements => format!("x[{location}]"),
            Storage::Fields => format!("shared.x{location}"),
        }
    }

    /// The ghosts that hold the results.
    fn list_results(&self) -> Vec<String> {
        let instructions = self.threads.iter().enumerate().flat_map(|(thread, instructions)| {
            instructions.iter().positions(|it| it.operation.has_result()).map(move |index| format!("r{thread}_{index}"))
        });
        instructions.collect()
    }

    /// A condition that holds in the final states with `outcome`.
    pub fn format_outcome(&self, outcome: &Outcome) -> String {
        let names = self.list_results().into_iter().chain((0..self.location_count).map(|it| self.format_location(it)));
        let comparisons = names.zip_eq(outcome).map(|(name, value)| format!("{name} == {value}"));
        format!("(done && {})", comparisons.format(" && "))
    }

    fn format_instruction(
        &self,
        &Instruction { operation, location, order, .. }: &Instruction,
        result: &str,
    ) -> String {
        let target = self.format_location(location);
        match operation {
            Operation::Load if order == Order::Plain => format!("{result} := {target};"),
            Operation::Store(value) if order == Order::Plain => format!("{target} := {value};"),
            Operation::Load => format!("{result} := load({target}, {order});"),
            Operation::Store(value) => format!("store({target}, {value}, {order});"),
            Operation::Swap(value) => format!("{result} := swap({target}, {value}, {order});"),
            Operation::Cas { expected, new, failure_order } => {
                format!("{result} := cas({target}, {expected}, {new}, {order}, {failure_order}) ? 1 : 0;")
            }
            Operation::Fence => format!("fence({order});"),
        }
    }

    /// `properties` may use `done`, which is true once every thread has run.
    pub fn format_model(&self, properties: &str) -> String {
        let variables = (0..self.location_count).map(|location| format!("int x{location};")).join(" ");
        let mut text = match self.storage {
            Storage::Globals => format!("system Litmus {{\n  {variables}\n"),
            Storage::Elements => format!("system Litmus {{\n  int[] x := new int[{}];\n", self.location_count),
            Storage::Fields => {
                format!("system Litmus {{\n  record Shared {{ {variables} }}\n  Shared shared := new Shared;\n")
            }
        };
        let results = self.list_results().iter().map(|name| format!(" ghost int {name};")).join("");
        writeln!(text, "  ghost boolean done; ghost int endCount;{results}").unwrap();
        for (thread, instructions) in self.threads.iter().enumerate() {
            let reads = instructions.iter().positions(|it| it.operation.has_result()).collect_vec();
            let locals = reads.iter().map(|index| format!(" int v{index};")).join("");
            writeln!(text, "  {}thread T{thread}() {{{locals}", if self.starts_threads { "" } else { "active " })
                .unwrap();
            for (index, instruction) in instructions.iter().enumerate() {
                let statement = self.format_instruction(instruction, &format!("v{index}"));
                match reads.iter().rfind(|&&read| read < index).filter(|_| instruction.is_conditional) {
                    Some(read) => writeln!(text, "    if v{read} != 0 do {statement} end").unwrap(),
                    None => writeln!(text, "    {statement}").unwrap(),
                }
            }
            let copies = reads.iter().map(|index| format!("r{thread}_{index} := v{index}; ")).join("");
            let count = self.threads.len();
            writeln!(text, "    atomic {copies}endCount := endCount + 1; done := endCount == {count}; end\n  }}")
                .unwrap();
        }
        if self.starts_threads {
            let starts = (0..self.threads.len()).map(|thread| format!("start T{thread}();")).join(" ");
            writeln!(text, "  main thread Main() {{ {starts} }}").unwrap();
        }
        text + properties + "}\n"
    }
}
