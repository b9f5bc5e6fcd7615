//! The text that `bir ir` prints.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::*;
use crate::frontend::source::Source;

impl Program {
    pub fn display_listing<'a>(&'a self, source: &'a Source) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            for (global, sort) in self.model.globals.iter().zip(&self.globals) {
                writeln!(f, "global {}: {sort}", global.name)?;
            }
            for (id, region) in self.regions.iter_enumerated() {
                let columns = region
                    .columns()
                    .map(|column| format!("{}: {}", self.format_column(column), self.columns[column].sort));
                writeln!(f, "region{} {{ {} }}", id.0, columns.format(", "))?;
            }
            self.bodies.keys().try_for_each(|body| self.write_body(f, body, source))
        })
    }

    fn write_body(&self, f: &mut Formatter, id: BodyId, source: &Source) -> fmt::Result {
        let body = &self.bodies[id];
        let model_body = &self.model.bodies[id];
        writeln!(
            f,
            "\nbody {} (line {}), entered at {}",
            model_body.name,
            source.locate_line(model_body.span),
            body.entry
        )?;
        for live_register in &body.locals {
            writeln!(
                f,
                "  {}: {} is {}",
                live_register.register,
                live_register.sort,
                live_register.local.map_or("", |local| &model_body.locals[local].name)
            )?;
        }
        let mut worklist = vec![body.entry];
        let mut visited = rustc_hash::FxHashSet::default();
        let mut points = rustc_hash::FxHashSet::default();
        while let Some(id) = worklist.pop() {
            if !visited.insert(id) {
                continue;
            }
            let block = &self.blocks[id];
            writeln!(f, "  {id}:")?;
            block
                .ops
                .iter()
                .filter(|op| !op.is_probe())
                .try_for_each(|op| writeln!(f, "    {}", self.format_op(op)))?;
            writeln!(f, "    {}", self.format_exit(&block.exit))?;
            worklist.extend(block.exit.targets().into_iter().rev());
            if let Exit::Yield(point) | Exit::Call(point, ..) = block.exit
                && points.insert(point)
            {
                self.write_point(f, point, source)?;
                worklist.extend(self.points[point].get_entry_blocks().into_iter().rev());
            }
        }
        Ok(())
    }

    fn write_point(&self, f: &mut Formatter, id: PointId, source: &Source) -> fmt::Result {
        let point = &self.points[id];
        let atomic = if point.is_atomic { ", atomic" } else { "" };
        let temporaries =
            point.temporaries.iter().map(|live_register| format!(", keeps {}", live_register.register)).format("");
        writeln!(f, "  {id} (line {}{atomic}{temporaries}):", source.locate_line(point.span))?;
        match &point.kind {
            PointKind::Steps(steps) => {
                steps.iter().try_for_each(|step| writeln!(f, "    step {}", step.guard.unwrap_or(step.body)))?;
                point.propagation_step.iter().try_for_each(|step| writeln!(f, "    propagate {}", step.body))?;
                (point.daemon_step.iter())
                    .try_for_each(|step| writeln!(f, "    daemon {}", step.guard.unwrap_or(step.body)))
            }
            PointKind::Call(continuation) => {
                writeln!(f, "    on return {} := result, {}", continuation.result, continuation.next)?;
                continuation.unwind.iter().try_for_each(|unwind| {
                    writeln!(f, "    on throw {} := exception, {}", unwind.exception, unwind.handler)
                })
            }
        }
    }

    fn format_column(&self, column: ColumnId) -> String {
        match &self.columns[column].part {
            ObjectPart::Field(field) => self.model.fields[*field].name.clone(),
            ObjectPart::Class => "#class".into(),
            ObjectPart::Length(_) => "#length".into(),
            ObjectPart::Elements(_) => "#elements".into(),
            ObjectPart::Owner => "#owner".into(),
            ObjectPart::LockCount => "#count".into(),
            ObjectPart::Freed => "#freed".into(),
            ObjectPart::Waiters => "#waiters".into(),
            ObjectPart::Content(_) | ObjectPart::Parameter(_) | ObjectPart::Subscript => "#content".into(),
        }
    }

    fn format_place(&self, place: Place) -> String {
        match place {
            Place::Global(global) => self.model.globals[global].name.clone(),
            Place::Field(column, object) => format!("{object}.{}", self.format_column(column)),
            Place::Element(column, object, index) => format!("{object}.{}[{index}]", self.format_column(column)),
        }
    }

    fn format_op(&self, op: &Op) -> String {
        match op {
            Op::Copy(destination, source) => format!("{destination} := {source}"),
            Op::UnaryOperator(destination, unary, source) => format!("{destination} := {unary:?} {source}"),
            Op::Binary(destination, operator, number_type, left, right) => {
                format!("{destination} := {operator:?}.{number_type:?} {left}, {right}")
            }
            Op::Load(destination, place) => format!("{destination} := {}", self.format_place(*place)),
            Op::Store(place, value) => format!("{} := {value}", self.format_place(*place)),
            Op::New(destination, region, fields) => {
                let fields = fields.iter().map(|(column, value)| format!("{}: {value}", self.format_column(*column)));
                format!("{destination} := new region{} {{ {} }}", region.0, fields.format(", "))
            }
            Op::Resize(column, object, length) => format!("resize {object}.{}, {length}", self.format_column(*column)),
            Op::RowExtent(destination, column, object) => {
                format!("{destination} := extent {object}.{}", self.format_column(*column))
            }
            Op::ObjectCount(destination, column) => {
                format!("{destination} := objects in region{}", self.columns[*column].region.0)
            }
            Op::Atomic(access) => {
                let orders = [access.order].into_iter().chain(access.failure_order);
                format!("atomic {} {}", access.operation, orders.format(", "))
            }
            Op::IsCalledAtomically(destination) => format!("{destination} := called atomically"),
            Op::CurrentTid(destination) => format!("{destination} := me"),
            Op::IsRunning(destination, tid) => format!("{destination} := running {tid}"),
            Op::ThreadsAt(destination, point) => format!("{destination} := threads at {point}"),
            Op::IsRemoteAt(destination, copy, point) => format!("{destination} := thread {} at {point}", copy.number),
            Op::LoadRemoteLocal(destination, copy, local, default) => {
                format!("{destination} := {local} of thread {}, or {default}", copy.number)
            }
            Op::ObserveAtom(atom, holds) => format!("atom{} := {holds}", atom.0),
            Op::TakeAlternative(alternative) => format!("take alternative{}", alternative.0),
            Op::FreeThreadNumbers => "free thread numbers".into(),
            Op::StartThread(destination, body, arguments) => {
                format!("{destination} := start {}({})", self.model.bodies[*body].name, arguments.iter().format(", "))
            }
            Op::Choose(destination, count) => format!("{destination} := choose below {count}"),
            Op::Apply(destination, function, arguments) => {
                format!(
                    "{} := {}({})",
                    destination.iter().format(", "),
                    self.format_function(*function),
                    arguments.iter().format(", ")
                )
            }
            Op::Content(operation, None) => format!("note {operation:?}"),
            Op::Content(operation, Some(key)) => format!("note {operation:?} at {key}"),
            Op::Monitor(operation, _, lock) => format!("note {operation:?} {lock}"),
            Op::Probe(probe) => format!("note {probe:?}"),
            Op::MergeNextStep => "merge next step".into(),
            Op::SetProgress(progress) => format!("{progress:?}").to_lowercase(),
        }
    }

    fn format_function(&self, function: FunctionId) -> String {
        match self.functions[function] {
            PureFunction::Construct(ty) => format!("value{}", ty.0),
            PureFunction::Project(_, position) => format!("field{position}"),
            PureFunction::Collection(_, function) => function.to_string(),
            PureFunction::Memory(MemoryFunction { operation, target: None, .. }) => format!("memory.{operation:?}"),
            PureFunction::Memory(MemoryFunction { operation, target: Some(target), .. }) => {
                format!("memory.{operation:?}.{target:?}")
            }
            PureFunction::History(id, event) => format!("history{}.{event:?}", id.0),
            PureFunction::ListProvided(_) => "list_provided".into(),
            PureFunction::ReadElementList(_) => "read_element_list".into(),
            PureFunction::AppendToElementList => "append_to_element_list".into(),
            PureFunction::Operation { phase: CallPhase::Resume, .. } => "resume_call".into(),
            PureFunction::Operation { phase: CallPhase::Finish, .. } => "finish_call".into(),
            PureFunction::Operation { extension, operation, .. } => {
                let extension = &self.model.extensions[extension];
                format!("{}.{}", extension.name, extension.provider.description().operations[operation].name)
            }
        }
    }

    fn format_exit(&self, exit: &Exit) -> String {
        match exit {
            Exit::Jump(target) => format!("jump {target}"),
            Exit::Branch(condition, then_block, else_block) => {
                format!("if {condition} then {then_block} else {else_block}")
            }
            Exit::Switch(selector, cases, default) => {
                format!(
                    "switch {selector}: {}else {default}",
                    cases.iter().map(|(word, target)| format!("{word} -> {target}, ")).format("")
                )
            }
            Exit::BudgetCheck(cost, within_budget, over_budget) => {
                format!("spend {cost}, then {within_budget} else {over_budget}")
            }
            Exit::Yield(point) => format!("yield at {point}"),
            Exit::Call(point, body, arguments) => {
                format!("call {}({}) at {point}", self.model.bodies[*body].name, arguments.iter().format(", "))
            }
            Exit::Return(result) => format!("return {result}"),
            Exit::Throw(exception, _) => format!("throw {exception}"),
            Exit::EndThread => "end thread".into(),
            Exit::Blocked => "blocked".into(),
            Exit::Dropped => "dropped".into(),
            Exit::Fault(fault, _) => format!("fault {}", self.faults[*fault].kind),
        }
    }
}

impl Display for Sort {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Scalar => write!(f, "scalar"),
            Self::Index(scalarset) => write!(f, "index{}", scalarset.0),
            Self::Tid => write!(f, "tid"),
            Self::Reference(region) => write!(f, "region{}", region.0),
            Self::Value(ty) => write!(f, "value{}", ty.0),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Constant(word) => word.fmt(f),
            Self::Register(register) => register.fmt(f),
        }
    }
}

macro_rules! display_with_prefix {
    ($($name:ident $prefix:literal),*) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    )*};
}
display_with_prefix!(Register "r", BlockId "b", PointId "p");
