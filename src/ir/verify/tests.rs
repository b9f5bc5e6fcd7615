//! Each test breaks one invariant of a valid program.

use super::*;
use crate::frontend::sema::analyse_model;
use crate::frontend::source::Source;
use crate::ir::*;

const MODEL: &str = "system Sample {
  value record Pair { int first; int second; }
  record Cell { int content; }
  int x; int y; Cell cell; int[] row; Pair pair;
  fun double_it(int n) returns int = n * 2;
  function add(int a, int b) returns int { return a + b; }
  active thread Guarded() {
    int k;
    loc first: when double_it(x) > k do { x := 1; } goto first;
  }
  active thread Worker() {
    int k;
    k := add(x, y);
    cell.content := row[k];
    pair := Pair(k, 1);
    for i in 0 .. 3 do x := y + i; end
  }
}";

fn lower_sample() -> Program {
    let (model, diagnostics) = analyse_model(&Source::new("sample.bir", MODEL), &[], &[]);
    lower_instrumented(model.unwrap_or_else(|| panic!("{diagnostics:?}")), InstrumentationFlags::default())
}

#[track_caller]
fn find_defect(mutate: impl FnOnce(&mut Program)) -> Defect {
    let mut program = lower_sample();
    mutate(&mut program);
    verify(&program).expect_err("the mutated program is invalid").defect
}

fn find_body(program: &Program, name: &str) -> BodyId {
    program.model.bodies.position(|body| body.name == name).unwrap()
}

fn get_entry_block<'a>(program: &'a mut Program, name: &str) -> &'a mut Block {
    let entry = program.bodies[find_body(program, name)].entry;
    &mut program.blocks[entry]
}

fn get_guard_block(program: &mut Program) -> &mut Block {
    let guard = program.get_steps(program.bodies[find_body(program, "Guarded")].start)[0].guard.unwrap();
    &mut program.blocks[guard]
}

fn iterate_ops(program: &mut Program) -> impl Iterator<Item = &mut Op> {
    program.blocks.iter_mut().flat_map(|block| &mut block.ops)
}

fn create_store() -> Op {
    Op::Store(Place::Global(0.into()), Operand::Constant(1))
}

#[test]
fn accepts_lowered_program() {
    assert_eq!(verify(&lower_sample()), Ok(()));
}

#[test]
fn rejects_ids_out_of_range() {
    for (exit, expected) in [
        (Exit::Jump(BlockId(9_999)), "blocks"),
        (Exit::Yield(PointId(9_999)), "points"),
        (Exit::Fault(FaultId(9_999), Vec::new()), "faults"),
    ] {
        let defect = find_defect(|program| get_entry_block(program, "add").exit = exit);
        assert!(matches!(defect, Defect::OutOfRange { table, index: 9_999, .. } if table == expected), "{defect}");
    }
    let store = Op::Store(Place::Global(5.into()), Operand::Constant(0));
    let defect = find_defect(|program| get_entry_block(program, "add").ops.push(store));
    assert_eq!(defect.to_string(), "index 5 is out of range for 5 globals");
}

#[test]
fn rejects_register_outside_frame() {
    let defect = find_defect(|program| {
        let frame_size = program.bodies[find_body(program, "add")].frame_size;
        get_entry_block(program, "add").ops.push(Op::Copy(frame_size.into(), Operand::Constant(0)));
    });
    assert!(matches!(defect, Defect::OutOfRange { table: "registers", index, length } if index == length), "{defect}");
}

#[test]
fn rejects_jump_into_another_body() {
    let defect = find_defect(|program| {
        get_entry_block(program, "add").exit = Exit::Jump(program.bodies[find_body(program, "Worker")].entry);
    });
    assert!(matches!(defect, Defect::ForeignTarget(Item::Block(_))), "{defect}");
}

#[test]
fn rejects_field_access_to_vector_column() {
    let defect = find_defect(|program| {
        for op in iterate_ops(program) {
            if let Op::Load(destination, Place::Element(column, object, _)) = *op {
                *op = Op::Load(destination, Place::Field(column, object));
            }
        }
    });
    assert_eq!(defect, Defect::Expected("a field column"));
}

#[test]
fn rejects_wrong_arities() {
    let defect = find_defect(|program| {
        for block in &mut program.blocks {
            if let Exit::Call(_, _, arguments) = &mut block.exit {
                arguments.truncate(1);
            }
        }
    });
    assert_eq!(defect, Defect::WrongCount { description: "arguments", expected: 2, actual: 1 });
    let defect = find_defect(|program| {
        for op in iterate_ops(program) {
            if let Op::Apply(results, ..) = op {
                results.clear();
            }
        }
    });
    assert_eq!(defect, Defect::WrongCount { description: "results", expected: 1, actual: 0 });
}

#[test]
fn rejects_use_before_definition() {
    let defect = find_defect(|program| {
        let temporary = Register::from(program.bodies[find_body(program, "double_it")].scratch_end);
        get_entry_block(program, "double_it").ops.insert(0, Op::Copy(temporary, temporary.into()));
    });
    assert_eq!(defect, Defect::Undefined(Register(1)));
}

#[test]
fn rejects_unlisted_live_temporaries() {
    let defect = find_defect(|program| program.points.iter_mut().for_each(|point| point.temporaries.clear()));
    assert!(matches!(defect, Defect::Undefined(_)), "{defect}");
    let defect = find_defect(|program| program.blocks.iter_mut().for_each(|block| block.live_temporaries.clear()));
    assert!(matches!(defect, Defect::NotListedAsLive(_)), "{defect}");
}

#[test]
fn rejects_effects_in_guard() {
    for op in [create_store(), Op::Copy(Register(0), Operand::Constant(1))] {
        assert_eq!(find_defect(|program| get_guard_block(program).ops.push(op)), Defect::EffectInGuard);
    }
    assert_eq!(find_defect(|program| get_guard_block(program).exit = Exit::EndThread), Defect::EffectInGuard);
}

#[test]
fn rejects_effects_in_pure_body() {
    let defect = find_defect(|program| get_entry_block(program, "double_it").ops.push(create_store()));
    assert_eq!(defect, Defect::EffectInPureBody);
    let defect = find_defect(|program| {
        get_entry_block(program, "double_it").exit = Exit::Yield(program.bodies[find_body(program, "double_it")].start);
    });
    assert_eq!(defect, Defect::EffectInPureBody);
}
