//! Gives the typed model of a translation the positions and the names of the Promela model.

use super::{Legend, SourceMap, Translation};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::sema::model::*;
use crate::frontend::sema::presentation::{ControlVariable, Presentation, PresentedGlobal};
use crate::frontend::source::Span;

impl Translation {
    pub(super) fn relocate(&self, analysed: Result<Model, Diagnostic>) -> Result<Model, Diagnostic> {
        let mut model = analysed.map_err(|error| self.relocate_error(error))?;
        self.relocate_model(&mut model);
        Ok(model)
    }

    fn relocate_model(&self, model: &mut Model) {
        let presentation = self.build_presentation(model);
        let recipients = model.bodies.iter_enumerated().map(|(id, body)| (body.name.clone(), id)).collect();
        let relocator = BodyRelocator { source_map: &self.source_map, recipients };
        model.bodies.iter_mut().for_each(|body| relocator.relocate_body(body, &self.legend));
        let relocate = |span: &mut Span| self.source_map.relocate(span);
        for (global, presented) in model.globals.iter_mut().zip(&presentation.globals) {
            relocate(&mut global.span);
            if let Some(name) = presented.as_ref().and_then(|presented| presented.element_names.first()) {
                global.name = name.replace("[0]", "");
            }
        }
        model.atoms.iter_mut().for_each(relocate);
        for property in &mut model.properties {
            relocate(&mut property.span);
            property.name.clone_from(&self.legend.properties[&property.name]);
            let sources = property.formula.iter_mut().flat_map(|formula| formula.sources.values_mut());
            sources.for_each(|source| relocate(&mut source.span));
        }
        model.presentation = Some(presentation);
    }

    fn build_presentation(&self, model: &Model) -> Presentation {
        let find_body = |name: &str| model.bodies.position(|body| body.name == name);
        let present_global = |global: &Variable| {
            let legend = self.legend.globals.get(&global.name)?;
            let owner = legend.thread.as_deref().and_then(find_body);
            Some(PresentedGlobal { owner, element_names: legend.element_names.clone() })
        };
        let controls = self.legend.threads.iter().filter_map(|(name, legend)| {
            let global = model.globals.position(|global| Some(&global.name) == legend.control.as_ref())?;
            Some((find_body(name)?, ControlVariable { global, spans: legend.location_spans.clone() }))
        });
        Presentation {
            globals: model.globals.iter().map(present_global).collect(),
            controls: controls.collect(),
            merges_steps: self.legend.merges_steps,
            clears_variables: self.legend.clears_variables,
        }
    }

    /// The front end has checked the model, so this is a fault in an initialiser, a limit of BIR, or a bug.
    fn relocate_error(&self, mut error: Diagnostic) -> Diagnostic {
        error.labels.iter_mut().for_each(|label| self.source_map.relocate(&mut label.span));
        error.with_help("this is in the model's translation, which `bir translate` prints")
    }
}

impl SourceMap {
    fn relocate(&self, span: &mut Span) {
        (_, *span) = self.spans[self.spans.partition_point(|&(start, _)| start <= span.start) - 1];
    }
}

struct BodyRelocator<'a> {
    source_map: &'a SourceMap,
    /// Each body by its name in the translation.
    recipients: rustc_hash::FxHashMap<String, BodyId>,
}

impl BodyRelocator<'_> {
    fn relocate_body(&self, body: &mut Body, legend: &Legend) {
        self.source_map.relocate(&mut body.span);
        self.source_map.relocate(&mut body.end);
        let thread = legend.threads.get(&body.name).filter(|_| matches!(body.kind, BodyKind::Thread { .. }));
        for local in &mut body.locals {
            self.source_map.relocate(&mut local.span);
            local.name = thread.and_then(|thread| thread.locals.get(&local.name)).cloned().unwrap_or_default();
        }
        body.name = thread.map(|thread| thread.name.clone()).unwrap_or_else(|| std::mem::take(&mut body.name));
        match &mut body.code {
            Code::Expression(value) => self.relocate_expr(value),
            Code::Statements(statements) => {
                for Statement { span, kind } in statements {
                    self.source_map.relocate(span);
                    let StatementKind::Action(action) = kind else { unreachable!("an initialiser is an action") };
                    self.relocate_action(action);
                }
            }
            Code::Locations { locations, .. } => {
                for location in locations {
                    self.source_map.relocate(&mut location.span);
                    location.daemon_condition.iter_mut().for_each(|condition| self.relocate_expr(condition));
                    location.steps.iter_mut().for_each(|step| self.relocate_step(step));
                }
            }
        }
    }

    fn relocate_step(&self, step: &mut Step) {
        self.source_map.relocate(&mut step.span);
        step.guard.iter_mut().for_each(|guard| self.relocate_expr(guard));
        step.selection.iter_mut().for_each(|selection| self.relocate_selection(selection));
        if let Jump::Return(_, span) = &mut step.jump {
            self.source_map.relocate(span);
        }
        let StepEffect::Actions(actions) = &mut step.effect else { unreachable!("a translation has no functions") };
        actions.iter_mut().for_each(|action| self.relocate_action(action));
    }

    fn relocate_action(&self, action: &mut Action) {
        let thread = self.source_map.recipients.get(&action.span.start);
        self.source_map.relocate(&mut action.span);
        match &mut action.kind {
            ActionKind::Assign(target, value) => [target, value].into_iter().for_each(|it| self.relocate_expr(it)),
            ActionKind::Assert(value, _) | ActionKind::Evaluate(value) => self.relocate_expr(value),
            ActionKind::Print { operands, recipient } => {
                operands.iter_mut().for_each(|operand| self.relocate_expr(operand));
                if let Some(thread) = thread {
                    // The text that names the thread precedes its slot.
                    operands.remove(operands.len() - 2);
                    *recipient = Some(self.recipients[thread]);
                }
            }
            kind => unreachable!("a translation has no `{}`", <&str>::from(&*kind)),
        }
    }

    fn relocate_selection(&self, selection: &mut Selection) {
        self.source_map.relocate(&mut selection.span);
        selection.filter.iter_mut().for_each(|filter| self.relocate_expr(filter));
        for binder in &mut selection.binders {
            let Domain::Range(low, high) = &mut binder.domain else { unreachable!("a translation binds integers") };
            [low, high].into_iter().for_each(|bound| self.relocate_expr(bound));
        }
    }

    fn relocate_expr(&self, value: &mut Expr) {
        use ExprKind::*;
        self.source_map.relocate(&mut value.span);
        let operands: Vec<&mut Expr> = match &mut value.kind {
            Constant(_) | Global(_) | Local(_) => Vec::new(),
            Field(operand, _) | Not(operand) | Negate(operand) | Convert(operand) | Premise(operand) => vec![operand],
            Element(left, right) | Binary(_, _, left, right) => vec![left, right],
            Conditional(condition, then_value, else_value) => vec![condition, then_value, else_value],
            All(items)
            | Any(items)
            | Collection(_, items)
            | ArrayLiteral(items)
            | NewArray(items)
            | Construct(items)
            | Fun(_, items)
            | Start(_, items) => items.iter_mut().collect(),
            Atoms(atoms) => atoms.iter_mut().map(|(_, atom)| atom).collect(),
            Quantifier { selection, body, .. } => {
                self.relocate_selection(selection);
                vec![body]
            }
            kind => unreachable!("a translation has no `{}`", <&str>::from(&*kind)),
        };
        operands.into_iter().for_each(|operand| self.relocate_expr(operand));
    }
}
