//! Shows the state of a translated model with the variables and positions of the original.

use super::state_cells::{CellOwner, CellSlot, CellValue, StateCell};
use super::view::StateView;
use crate::frontend::sema::model::{BodyId, GlobalId};
use crate::frontend::sema::presentation::{Presentation, PresentedGlobal};
use crate::frontend::source::Span;
use crate::ir::{ObjectPart, Sort};
use crate::state::unpacked::Location;
use crate::support::arithmetic::Word;

impl<'a> StateView<'a> {
    pub fn get_presentation(self) -> Option<&'a Presentation> {
        self.program().model.presentation.as_ref()
    }

    /// The variable that holds `location`, and the index of `location` in it. `None` if the original has none.
    pub fn find_presented(
        self,
        presentation: &'a Presentation,
        location: Location,
    ) -> Option<(&'a PresentedGlobal, usize)> {
        let program = self.program();
        let (global, index) = match location {
            Location::Global(global) if !matches!(program.globals[global], Sort::Reference(_)) => (global, 0),
            // Each array is in a region of its own.
            Location::Element(column, _, index) => {
                (program.globals.position(|&sort| sort == Sort::Reference(program.columns[column].region))?, index)
            }
            _ => return None,
        };
        Some((presentation.globals[global].as_ref()?, index as usize))
    }

    /// `x`, or `P#1:x` for a local.
    pub fn format_presented(self, (global, index): (&PresentedGlobal, usize)) -> String {
        let length = global.element_names.len();
        let owner = global.owner.map(|owner| format!("{}:", self.names.get_instance_name(owner, index / length)));
        owner.unwrap_or_default() + &global.element_names[index % length]
    }

    /// The scalar `global`, or the element `index` of that array.
    fn locate_element(self, global: GlobalId, index: usize) -> Location {
        let program = self.program();
        let Sort::Reference(region) = program.globals[global] else { return Location::Global(global) };
        let mut columns = program.regions[region].columns();
        let column = columns.find(|&column| matches!(program.columns[column].part, ObjectPart::Elements(_)));
        let array = self.state.get(program, Location::Global(global));
        Location::Element(column.expect("an array is made with its elements"), array, index as Word)
    }

    /// The body of the running thread `thread_index`, and the number of earlier threads with that body.
    pub fn find_instance(self, thread_index: usize) -> Option<(BodyId, usize)> {
        let body = self.state.threads.get(thread_index)?.body(self.program())?;
        let earlier =
            self.state.threads[..thread_index].iter().filter(|thread| thread.body(self.program()) == Some(body));
        Some((body, earlier.count()))
    }

    /// The position of a thread, if its control variable gives it.
    pub fn find_presented_position(self, thread_index: usize) -> Option<Span> {
        let (body, slot) = self.find_instance(thread_index)?;
        let control = self.get_presentation()?.controls.get(&body)?;
        let code = self.state.get(self.program(), self.locate_element(control.global, slot));
        control.spans.get(usize::try_from(code - 1).ok()?).copied()
    }

    /// As [`super::state_cells::collect_cells`].
    pub fn collect_presented_cells(self, presentation: &'a Presentation) -> Vec<StateCell<'a>> {
        let program = self.program();
        let iter_variables = |owner, slot: usize| {
            let globals =
                presentation.globals.iter_enumerated().filter_map(|(id, global)| Some((id, global.as_ref()?)));
            globals.filter(move |(_, global)| global.owner == owner).flat_map(move |(id, global)| {
                let indices = slot * global.element_names.len()..;
                let read_element = move |(name, index): (&'a String, _)| {
                    Some((&**name, self.read_location(self.locate_element(id, index))?))
                };
                global.element_names.iter().zip(indices).filter_map(read_element)
            })
        };
        let create_cell = |owner, (index, (name, value))| StateCell {
            owner,
            slot: CellSlot::Variable(index),
            name,
            value: CellValue::Value(value),
        };
        let mut cells: Vec<_> =
            (0..).zip(iter_variables(None, 0)).map(|variable| create_cell(CellOwner::Globals, variable)).collect();
        for (thread_index, thread) in self.state.threads.iter().enumerate() {
            let Some((body, slot)) = self.find_instance(thread_index) else { continue };
            let owner = CellOwner::Frame { thread: thread_index, root: body, depth: 0, body };
            let span =
                self.find_presented_position(thread_index).unwrap_or(program.points[thread.frames[0].point].span);
            cells.push(StateCell { owner, slot: CellSlot::Head, name: "", value: CellValue::Position(body, span) });
            let locals = self.read_locals(thread, thread.frames[0], false).map(|(local, value)| (&*local.name, value));
            cells.extend(
                (0..).zip(locals.chain(iter_variables(Some(body), slot))).map(|variable| create_cell(owner, variable)),
            );
        }
        cells
    }
}
