//! Ids are in range, registers lie within the frame, targets stay in their body, and arities and column kinds match.

use itertools::Itertools;
use typed_index_collections::TiVec;

use super::{Defect, Item, VerifyError};
use crate::frontend::sema::model::BodyId;
use crate::ir::*;

type CheckResult<T = ()> = Result<T, Defect>;

pub fn check_structure(program: &Program) -> Result<(), VerifyError> {
    check_tables(program).map_err(|defect| defect.in_item(Item::Program))?;
    for id in program.columns.keys() {
        check_column(program, id).map_err(|defect| defect.in_item(Item::Column(id)))?;
    }
    for (id, function) in program.functions.iter_enumerated() {
        check_function(program, function).map_err(|defect| defect.in_item(Item::Function(id)))?;
    }
    for id in program.bodies.keys() {
        BodyChecker::new(program, id)
            .and_then(|body_checker| body_checker.check_body())
            .map_err(|defect| defect.in_item(Item::Body(id)))?;
    }
    for (id, point) in program.points.iter_enumerated() {
        let result = BodyChecker::new(program, point.body).and_then(|checker| checker.check_point(point));
        result.map_err(|defect| defect.in_item(Item::Point(id)))?;
    }
    for (id, block) in program.blocks.iter_enumerated() {
        let result = BodyChecker::new(program, block.body).and_then(|checker| checker.check_block(block));
        result.map_err(|defect| defect.in_item(Item::Block(id)))?;
    }
    Ok(())
}

fn check_index(table: &'static str, index: impl Into<usize>, length: usize) -> CheckResult {
    let index = index.into();
    if index < length { Ok(()) } else { Err(Defect::OutOfRange { table, index, length }) }
}

fn get_entry<'a, K: Into<usize>, V>(table: &'static str, entries: &'a TiVec<K, V>, id: K) -> CheckResult<&'a V> {
    let index = id.into();
    check_index(table, index, entries.len()).map(|()| &entries.raw[index])
}

fn check_count(description: &'static str, expected: usize, actual: usize) -> CheckResult {
    if expected == actual { Ok(()) } else { Err(Defect::WrongCount { description, expected, actual }) }
}

fn require(condition: bool, expected: &'static str) -> CheckResult {
    if condition { Ok(()) } else { Err(Defect::Expected(expected)) }
}

fn check_sort(program: &Program, sort: Sort) -> CheckResult {
    match sort {
        Sort::Reference(region) => check_index("regions", region, program.regions.len()),
        Sort::Value(ty) => check_index("value types", ty, program.value_types.len()),
        Sort::Scalar | Sort::Index(_) | Sort::Tid => Ok(()),
    }
}

fn get_field_column(program: &Program, id: ColumnId) -> CheckResult<&Column> {
    let column = get_entry("columns", &program.columns, id)?;
    require(!column.part.is_vector(), "a field column").map(|()| column)
}

fn check_vector_column(program: &Program, id: ColumnId) -> CheckResult {
    require(get_entry("columns", &program.columns, id)?.part.is_vector(), "a vector column")
}

fn check_tables(program: &Program) -> CheckResult {
    check_count("bodies", program.model.bodies.len(), program.bodies.len())?;
    check_count("globals", program.model.globals.len(), program.globals.len())?;
    for &sort in program.globals.iter().chain(program.value_types.iter().flat_map(|ty| &ty.parameters)) {
        check_sort(program, sort)?;
    }
    for (id, region) in program.regions.iter_enumerated() {
        for column in region.columns().chain(region.reference_columns.iter().copied()) {
            require(get_entry("columns", &program.columns, column)?.region == id, "a column of the same region")?;
        }
    }
    if let Some(init) = program.init {
        check_index("bodies", init, program.bodies.len())?;
    }
    if let Some(column) = program.exception_class {
        require(get_field_column(program, column)?.part == ObjectPart::Class, "a class column")?;
    }
    if let Some(independence) = &program.reduction_info.independence {
        check_count("point footprints", program.points.len(), independence.points.len())?;
    }
    Ok(())
}

fn check_column(program: &Program, id: ColumnId) -> CheckResult {
    let column = &program.columns[id];
    let region = get_entry("regions", &program.regions, column.region)?;
    let siblings = if column.part.is_vector() { &region.vectors } else { &region.fields };
    require(siblings.get(column.position) == Some(&id), "the region to list the column at its position")?;
    if let Some(length) = column.length_column {
        require(get_field_column(program, length)?.region == column.region, "a column of the same region")?;
    }
    check_sort(program, column.sort)
}

fn check_function(program: &Program, function: &PureFunction) -> CheckResult {
    let get_type = |ty| get_entry("value types", &program.value_types, ty);
    match *function {
        PureFunction::Construct(ty) => {
            require(matches!(get_type(ty)?.origin, ValueOrigin::Record(_)), "a value record type")
        }
        PureFunction::Project(ty, position) => check_index("fields", position, get_type(ty)?.parameters.len()),
        PureFunction::ReadElementList(Some(ty)) => get_type(ty).map(drop),
        PureFunction::Collection(ty, _) => require(get_type(ty)?.collection_kind.is_some(), "a collection type"),
        PureFunction::ListProvided(ty) => {
            require(matches!(get_type(ty)?.origin, ValueOrigin::Extension(..)), "an extension type")
        }
        PureFunction::History(id, _) => check_index("history layouts", id, program.history_layouts.len()),
        PureFunction::Memory(_) => require(program.memory_layout.is_some(), "a weak memory model"),
        PureFunction::ReadElementList(None) | PureFunction::AppendToElementList => Ok(()),
        PureFunction::Operation { extension, operation, ref arguments, ref result, .. } => {
            let provider = &get_entry("extensions", &program.model.extensions, extension)?.provider;
            check_index("operations", operation, provider.description().operations.len())?;
            arguments.iter().chain([result]).try_for_each(|encoding| match *encoding {
                ArgumentEncoding::Value(ty) => get_type(ty).map(drop),
                ArgumentEncoding::Word | ArgumentEncoding::Text => Ok(()),
            })
        }
    }
}

/// Checks one body, or a point or block that belongs to it.
struct BodyChecker<'a> {
    program: &'a Program,
    id: BodyId,
    body: &'a Body,
}

impl<'a> BodyChecker<'a> {
    fn new(program: &'a Program, id: BodyId) -> CheckResult<Self> {
        Ok(Self { program, id, body: get_entry("bodies", &program.bodies, id)? })
    }

    fn check_registers(&self, registers: impl IntoIterator<Item = Register>) -> CheckResult {
        registers.into_iter().try_for_each(|register| check_index("registers", register, self.body.frame_size))
    }

    fn check_targets(&self, targets: impl IntoIterator<Item = BlockId>) -> CheckResult {
        targets.into_iter().try_for_each(|target| {
            let is_in_body = get_entry("blocks", &self.program.blocks, target)?.body == self.id;
            if is_in_body { Ok(()) } else { Err(Defect::ForeignTarget(Item::Block(target))) }
        })
    }

    fn get_point_in_body(&self, id: PointId) -> CheckResult<&'a ControlPoint> {
        let point = get_entry("points", &self.program.points, id)?;
        if point.body == self.id { Ok(point) } else { Err(Defect::ForeignTarget(Item::Point(id))) }
    }

    fn check_step_point(&self, id: PointId) -> CheckResult {
        require(matches!(self.get_point_in_body(id)?.kind, PointKind::Steps(_)), "a point with steps")
    }

    fn check_live_register(&self, live_register: &LiveRegister) -> CheckResult {
        self.check_registers([live_register.register])?;
        if let Some(local) = live_register.local {
            check_index("locals", local, self.program.model.bodies[self.id].locals.len())?;
        }
        check_sort(self.program, live_register.sort)
    }

    fn check_body(&self) -> CheckResult {
        let Body { entry, start, ref locals, ref initial_values, frame_size, scratch_end, .. } = *self.body;
        let boundaries = [self.program.model.bodies[self.id].parameter_count, locals.len(), scratch_end, frame_size];
        require(boundaries.is_sorted(), "parameters, locals and scratch registers to fit in the frame")?;
        check_count("initial values", locals.len(), initial_values.len())?;
        for (index, local) in locals.iter().enumerate() {
            require(usize::from(local.register) == index, "the locals in the first registers, in order")?;
            self.check_live_register(local)?;
        }
        self.check_targets([entry])?;
        self.check_step_point(start)
    }

    fn check_point(&self, point: &ControlPoint) -> CheckResult {
        for local in point.live_locals.iter().flatten() {
            check_index("locals", local.register, self.body.locals.len())?;
            self.check_live_register(local)?;
        }
        for temporary in &point.temporaries {
            require(usize::from(temporary.register) >= self.body.scratch_end, "a temporary's register")?;
            self.check_live_register(temporary)?;
        }
        match &point.kind {
            PointKind::Steps(steps) => self.check_targets(steps.iter().map(|step| step.body))?,
            PointKind::Call(CallContinuation { result, unwind, .. }) => {
                self.check_registers(
                    unwind
                        .iter()
                        .flat_map(|unwind_target| [unwind_target.exception, unwind_target.uncaught_fault])
                        .chain([*result]),
                )?;
            }
        }
        self.check_targets(point.get_entry_blocks())
    }

    fn check_block(&self, block: &Block) -> CheckResult {
        self.check_registers(block.live_temporaries.iter().copied())?;
        block.ops.iter().try_for_each(|op| self.check_op(op))?;
        self.check_exit(&block.exit)
    }

    fn check_op(&self, op: &Op) -> CheckResult {
        let program = self.program;
        let (operands, results) = op.registers();
        self.check_registers(operands.into_iter().chain(results))?;
        match *op {
            Op::Load(_, place) | Op::Store(place, _) => match place {
                Place::Global(global) => check_index("globals", global, program.globals.len()),
                Place::Field(column, _) => get_field_column(program, column).map(drop),
                Place::Element(column, ..) => check_vector_column(program, column),
            },
            Op::New(_, region, ref fields) => {
                check_index("regions", region, program.regions.len())?;
                fields.iter().try_for_each(|&(column, _)| {
                    require(get_field_column(program, column)?.region == region, "a column of the same region")
                })
            }
            Op::Resize(column, ..) | Op::RowExtent(_, column, _) => check_vector_column(program, column),
            Op::Monitor(_, column, _) => {
                require(get_field_column(program, column)?.part == ObjectPart::Owner, "an owner column")
            }
            Op::ObjectCount(_, column) => get_field_column(program, column).map(drop),
            Op::ThreadsAt(_, point) => check_index("points", point, program.points.len()),
            Op::IsRemoteAt(_, copy, point) => {
                self.get_thread(copy.body)?;
                check_index("points", point, program.points.len())
            }
            Op::LoadRemoteLocal(_, copy, register, _) => {
                check_index("locals", register, self.get_thread(copy.body)?.locals.len())
            }
            Op::StartThread(_, thread, ref arguments) => {
                self.get_thread(thread)?;
                self.check_arguments(thread, arguments)
            }
            Op::Apply(ref results, function, ref arguments) => self.check_apply(function, arguments, results),
            Op::ObserveAtom(atom, _) => check_index("atoms", atom, program.model.atoms.len()),
            Op::TakeAlternative(alternative) => {
                check_index("alternatives", alternative, program.model.alternatives.len())
            }
            Op::Probe(ProbeOp::SiteHit(site)) => check_index("sites", site, program.instrumentation.sites.len()),
            Op::Probe(ProbeOp::Access(access, ..)) => {
                check_index("accesses", access, program.instrumentation.accesses.len())
            }
            Op::Copy(..)
            | Op::UnaryOperator(..)
            | Op::Binary(..)
            | Op::CurrentTid(_)
            | Op::IsCalledAtomically(_)
            | Op::IsRunning(..)
            | Op::FreeThreadNumbers
            | Op::Content(..)
            | Op::Atomic(_)
            | Op::Choose(..)
            | Op::SetProgress(_)
            | Op::MergeNextStep
            | Op::Probe(ProbeOp::CommitAccesses) => Ok(()),
        }
    }

    fn get_thread(&self, id: BodyId) -> CheckResult<&'a Body> {
        let body = get_entry("bodies", &self.program.bodies, id)?;
        require(self.program.is_thread(id), "a thread's body").map(|()| body)
    }

    fn check_arguments(&self, callee: BodyId, arguments: &[Operand]) -> CheckResult {
        check_count(
            "arguments",
            get_entry("bodies", &self.program.model.bodies, callee)?.parameter_count,
            arguments.len(),
        )
    }

    fn check_apply(&self, function: FunctionId, arguments: &[Operand], results: &[Register]) -> CheckResult {
        let (argument_count, result_count) = match get_entry("functions", &self.program.functions, function)? {
            PureFunction::Construct(ty) => (self.program.value_types[*ty].parameters.len(), 1),
            PureFunction::Project(..) => (1, 1),
            PureFunction::Collection(_, function) => {
                (function.argument_count(), 1 + usize::from(function.returns_element_list()))
            }
            &PureFunction::History(id, HistoryEvent::Call(operation)) => {
                (2 + self.program.history_layouts[id].operations[operation].arguments.len(), 1)
            }
            PureFunction::History(_, HistoryEvent::Return) => (4, 1),
            PureFunction::Memory(function) => {
                (function.operation.get_argument_count(), function.operation.get_result_count())
            }
            PureFunction::ListProvided(_) => (1, 4),
            PureFunction::ReadElementList(_) => (1, 1),
            PureFunction::AppendToElementList => (3, 1),
            // A callback's arguments follow the fixed results.
            PureFunction::Operation { phase: CallPhase::Begin, arguments, .. } => {
                (arguments.len(), results.len().max(5))
            }
            PureFunction::Operation { phase: CallPhase::Resume, .. } => (2, results.len().max(3)),
            PureFunction::Operation { phase: CallPhase::Finish, .. } => (3, 2),
        };
        check_count("arguments", argument_count, arguments.len())?;
        check_count("results", result_count, results.len())
    }

    fn check_exit(&self, exit: &Exit) -> CheckResult {
        self.check_registers(exit.registers())?;
        self.check_targets(exit.targets())?;
        match *exit {
            Exit::Switch(_, ref cases, _) => {
                require(cases.iter().map(|&(value, _)| value).all_unique(), "distinct cases")
            }
            Exit::Yield(point) => self.check_step_point(point),
            Exit::Call(point, callee, ref arguments) => {
                require(matches!(self.get_point_in_body(point)?.kind, PointKind::Call(_)), "a call point")?;
                self.check_arguments(callee, arguments)
            }
            Exit::Throw(_, Operand::Constant(fault)) => {
                check_index("faults", fault as usize, self.program.faults.len())
            }
            Exit::Fault(fault, ref operands) => match get_entry("faults", &self.program.faults, fault)?.message {
                FaultMessage::Class(_) | FaultMessage::String(_) | FaultMessage::Failure(_) => {
                    require(!operands.is_empty(), "an operand for the fault's message")
                }
                FaultMessage::Numbers(_)
                | FaultMessage::Text(_)
                | FaultMessage::History
                | FaultMessage::TooManyViews => Ok(()),
            },
            Exit::Jump(_)
            | Exit::Branch(..)
            | Exit::BudgetCheck(..)
            | Exit::Return(_)
            | Exit::Throw(..)
            | Exit::EndThread
            | Exit::Blocked
            | Exit::Dropped => Ok(()),
        }
    }
}
