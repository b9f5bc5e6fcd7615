//! Concurrent objects: operations on two cells, a specification for each, and a client.

use itertools::Itertools;

use super::rng::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Argument,
    Constant(i32),
    /// The local `r` plus 1.
    Successor,
}

/// One access, or a test of the local `r`. A `usize` is a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction {
    Load(usize),
    Store(usize, Operand),
    Swap(usize, Operand),
    FetchAdd(usize),
    /// Follows a `Load`, to which it goes back unless it replaces `r` with the operand.
    CasOrRetry {
        cell: usize,
        value: Operand,
        is_weak: bool,
    },
    /// Repeats while the cell is 0.
    Spin(usize),
    /// Blocks while the cell is 0.
    Await(usize),
    /// Sets `r` to 0 or 1.
    Choose,
    ReturnIf(i32),
    ThrowIf(i32),
    Lock,
    Unlock,
}

pub struct Operation {
    /// It returns `r` at its end, or 0 if it has no result.
    pub code: Vec<Instruction>,
    /// Runs atomically, on cells of its own. It has no lock and no loop.
    pub specification: Vec<Instruction>,
    pub has_result: bool,
    is_low_level: bool,
}

/// The operations and the arguments among which one call chooses.
pub struct CallSite {
    pub operations: Vec<usize>,
    pub arguments: std::ops::Range<i32>,
}

pub struct Client {
    pub copy_count: usize,
    pub calls: Vec<CallSite>,
}

pub struct ConcurrentObject {
    pub operations: Vec<Operation>,
    pub clients: Vec<Client>,
    /// The declaration of the specification's cells, and their places.
    specification_cells: (&'static str, [&'static str; 2]),
}

const CELLS: [&str; 2] = ["x", "box.y"];
const DECLARATIONS: &str =
    "record Box { int y; }\nthrowable record Failure { }\nint x; Box box := new Box; lock guard := new lock;";
const SPECIFICATION_CELLS: [(&str, [&str; 2]); 4] = [
    ("int s0; int s1;", ["s0", "s1"]),
    ("int[] s := new int[2];", ["s[0]", "s[1]"]),
    ("seq<int> s := seq(0, 0);", ["s[0]", "s[1]"]),
    ("record Link { int v; Link next; } Link s := new Link(0, new Link);", ["s.v", "s.next.v"]),
];

fn gen_instructions(rng: &Rng, may_exit: bool, is_arithmetic: bool) -> Vec<Instruction> {
    use Instruction::*;
    let cell = usize::from(rng.gen_bool(30));
    let weight = i64::from(is_arithmetic);
    let value = weighted!(rng, 3 => Operand::Argument, 1 => Operand::Constant(0), 2 * weight => Operand::Successor);
    weighted!(rng,
        6 => vec![Load(cell)],
        6 => vec![Store(cell, value)],
        4 => vec![Swap(cell, value)],
        2 * weight => vec![FetchAdd(cell)],
        4 => vec![Load(cell), CasOrRetry { cell, value, is_weak: rng.gen_bool(15) }],
        1 => vec![rng.choose([Spin(cell), Await(cell)])],
        weight => vec![Choose],
        2 * i64::from(may_exit) => vec![Load(cell), rng.choose([ReturnIf(0), ThrowIf(0)])],
    )
}

/// The sequential meaning of `code`.
fn derive_specification(code: &[Instruction]) -> Vec<Instruction> {
    use Instruction::*;
    let convert = |&instruction| match instruction {
        Lock | Unlock => None,
        Spin(cell) => Some(Await(cell)),
        CasOrRetry { cell, value, .. } => Some(Store(cell, value)),
        _ => Some(instruction),
    };
    code.iter().filter_map(convert).collect()
}

pub fn gen_concurrent_object(rng: &Rng) -> ConcurrentObject {
    let is_arithmetic = rng.gen_bool(60);
    let lock_percent = rng.choose([0, 0, 0, 80]);
    let operations = rng.gen_vec(2..=3, |_| {
        let is_locked = rng.gen_bool(lock_percent);
        let mut code = rng.gen_vec(1..=2, |_| gen_instructions(rng, !is_locked, is_arithmetic)).concat();
        let mut specification = derive_specification(&code);
        if rng.gen_bool(10) {
            specification.extend(derive_specification(&gen_instructions(rng, true, is_arithmetic)));
        }
        if is_locked {
            code = [&[Instruction::Lock], &code[..], &[Instruction::Unlock]].concat();
        }
        Operation { code, specification, has_result: rng.gen_bool(80), is_low_level: rng.gen_bool(25) }
    });
    let gen_call = |_| CallSite {
        operations: rng.gen_vec(1..=2, |_| rng.choose(0..operations.len())).into_iter().unique().collect(),
        arguments: rng.choose([1..2, 2..3, 1..3]),
    };
    let shapes: &[(usize, i64)] =
        rng.choose([&[(2, 2)][..], &[(3, 1)], &[(1, 2), (1, 2)], &[(1, 3), (1, 1)], &[(2, 1), (1, 2)]]);
    let clients = shapes
        .iter()
        .map(|&(copy_count, call_count)| Client { copy_count, calls: rng.gen_vec(call_count..=call_count, gen_call) });
    ConcurrentObject { clients: clients.collect(), specification_cells: rng.choose(SPECIFICATION_CELLS), operations }
}

impl Operand {
    fn render(self) -> String {
        match self {
            Self::Argument => "a".into(),
            Self::Constant(value) => value.to_string(),
            Self::Successor => "r + 1".into(),
        }
    }
}

impl Operation {
    fn render_header(&self, name: &str) -> String {
        format!("function {name}(int a){}", if self.has_result { " returns int" } else { "" })
    }

    fn render_return(&self) -> &'static str {
        if self.has_result { "return r" } else { "return" }
    }

    fn render_statements(&self, name: &str, code: &[Instruction], cells: [&str; 2]) -> String {
        let mut statements = code.iter().map(|instruction| self.render_statement(*instruction, cells)).collect_vec();
        for index in code.iter().positions(|instruction| matches!(instruction, Instruction::CasOrRetry { .. })) {
            statements[index - 1].insert_str(0, "while true do ");
        }
        format!("{} {{ int r; {} {}; }}", self.render_header(name), statements.join("\n  "), self.render_return())
    }

    fn render_statement(&self, instruction: Instruction, cells: [&str; 2]) -> String {
        use Instruction::*;
        match instruction {
            Load(cell) => format!("r := load({});", cells[cell]),
            Store(cell, value) => format!("store({}, {});", cells[cell], value.render()),
            Swap(cell, value) => format!("r := swap({}, {});", cells[cell], value.render()),
            FetchAdd(cell) => format!("r := fetchAdd({}, 1);", cells[cell]),
            CasOrRetry { cell, value, is_weak } => {
                let name = if is_weak { "weakCas" } else { "cas" };
                format!("if {name}({}, r, {}) do break; end end", cells[cell], value.render())
            }
            Spin(cell) => format!("while load({}) == 0 do skip; end", cells[cell]),
            Await(cell) => format!("await load({}) != 0;", cells[cell]),
            Choose => "choose do r := 0; do r := 1; end".into(),
            ReturnIf(value) => format!("if r == {value} do {}; end", self.render_return()),
            ThrowIf(value) => format!("if r == {value} do throw new Failure; end"),
            Lock => "lock(guard);".into(),
            Unlock => "unlock(guard);".into(),
        }
    }

    fn render_locations(&self, name: &str) -> String {
        use Instruction::*;
        let render_location = |(index, &instruction): (usize, &Instruction)| {
            let next = format!("goto l{};", index + 1);
            let steps = match instruction {
                CasOrRetry { cell, value, is_weak } => {
                    let (cell, value) = (CELLS[cell], value.render());
                    format!(
                        "when {cell} == r do {{ {cell} := {value}; }} {next} when {is_weak} || {cell} != r do {{ }} goto l{};",
                        index - 1
                    )
                }
                Spin(cell) => {
                    format!("when {0} != 0 do {{ }} {next} when {0} == 0 do {{ }} goto l{index};", CELLS[cell])
                }
                Await(cell) => format!("when {} != 0 do {{ }} {next}", CELLS[cell]),
                Choose => format!("do {{ r := 0; }} {next} do {{ r := 1; }} {next}"),
                ReturnIf(value) => {
                    format!("when r != {value} do {{ }} {next} when r == {value} do {{ }} {};", self.render_return())
                }
                ThrowIf(value) => {
                    format!("when r != {value} do {{ }} {next} when r == {value} do {{ throw new Failure; }} {next}")
                }
                _ => format!("do {{ {} }} {next}", self.render_statement(instruction, CELLS)),
            };
            format!("loc l{index}: {steps}")
        };
        let locations = self.code.iter().enumerate().map(render_location).join("\n  ");
        format!(
            "{} {{ int r; {locations} loc l{}: do {{ }} {}; }}",
            self.render_header(name),
            self.code.len(),
            self.render_return()
        )
    }
}

impl ConcurrentObject {
    /// The members of a model with the property `history`.
    pub fn render_members(&self) -> Vec<String> {
        let (declaration, cells) = self.specification_cells;
        let mut members = vec![DECLARATIONS.to_string(), declaration.into()];
        for (index, operation) in self.operations.iter().enumerate() {
            let name = format!("op{index}");
            members.push(match operation.is_low_level {
                true => operation.render_locations(&name),
                false => operation.render_statements(&name, &operation.code, CELLS),
            });
            members.push(operation.render_statements(&format!("spec{index}"), &operation.specification, cells));
        }
        for (index, client) in self.clients.iter().enumerate() {
            let render_call = |CallSite { operations, arguments }: &CallSite| {
                let options =
                    operations.iter().map(|operation| format!("with a in {arguments:?} do op{operation}(a);"));
                let call = match (&operations[..], arguments.len()) {
                    ([operation], 1) => format!("op{operation}({});", arguments.start),
                    _ => format!("choose {} end", options.format(" ")),
                };
                format!("try {call} catch (Failure failure) skip; end")
            };
            let calls = client.calls.iter().map(render_call).join("\n  ");
            members
                .push(format!("active [{}] thread Client{index}() {{ Failure failure; {calls} }}", client.copy_count));
        }
        let pairs = (0..self.operations.len()).map(|index| format!("op{index} -> spec{index}"));
        members.push(format!("linearizable history: {};", pairs.format(", ")));
        members
    }

    /// A model with the properties `history` and `progress`.
    pub fn render_with_lock_freedom(&self) -> String {
        let names = (0..self.operations.len()).map(|index| format!("op{index}")).join(", ");
        format!("system Object {{\n{}\nlockfree progress: {names};\n}}\n", self.render_members().join("\n"))
    }
}
