//! Resolves names, flattens structures, and turns each body into an automaton.

mod automaton;
mod claims;
mod declarations;
mod expressions;
mod graph;
mod statements;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use typed_index_collections::TiVec;

use self::declarations::{Symbol, Typedef};
use self::graph::ControlGraph;
use super::program::*;
use super::syntax::ast::{self, Name};
use super::{create_limit_error, create_unsupported_error, walk};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::Span;
use crate::frontend::syntax::{quote, suggest_name};

type Scope = FxHashMap<Rc<str>, Symbol>;

#[derive(Default)]
struct Resolver {
    program: Program,
    process_ids: FxHashMap<Rc<str>, ProcessId>,
    typedefs: FxHashMap<Rc<str>, Rc<Typedef>>,
    mtype_constants: FxHashMap<Rc<str>, (MtypeId, i32)>,
    /// The globals, and then the open blocks.
    scopes: Vec<Scope>,
    /// The locals of each process that has been resolved, in all its blocks, for remote references.
    process_scopes: TiVec<ProcessId, Scope>,
    /// `None` outside a process.
    current_process: Option<ProcessId>,
    /// Whether a declaration is a step that assigns the initial value, as it is after a body's first statement.
    has_statements: bool,
    is_in_inline: bool,
    is_in_d_step: bool,
    graph: ControlGraph,
    remote_labels: Vec<(ProcessId, Name)>,
    element_count: u64,
}

/// `probed_process` names the process in whose scope a probe is resolved.
pub fn resolve_units(units: &[ast::Unit], probed_process: Option<&str>) -> Result<Program, Diagnostic> {
    let mut resolver = Resolver { scopes: vec![Scope::default()], ..Resolver::default() };
    resolver.program.mtypes.push(Mtype { name: "mtype".into(), elements: Vec::new() });
    for name in ["_nr_pr", "_last"] {
        resolver.declare_predefined(name, Initialiser::Value(Expr::Constant(0)), Span::default());
    }
    let processes =
        units.iter().filter_map(|unit| if let ast::Unit::Process(process) = unit { Some(process) } else { None });
    for (index, process) in processes.enumerate() {
        if resolver.process_ids.insert(process.name.text.clone(), index.into()).is_some() {
            return Err(create_duplicate_error(&process.name));
        }
    }
    let mut graphs = TiVec::<ProcessId, _>::new();
    for unit in units {
        match unit {
            ast::Unit::Process(process) => graphs.push(resolver.resolve_process(process)?),
            ast::Unit::Variables(declaration) => _ = resolver.declare_variables(declaration)?,
            ast::Unit::Mtype(subtype, names) => resolver.declare_mtype(subtype.as_ref(), names)?,
            ast::Unit::Typedef(name, fields) => resolver.declare_typedef(name, fields)?,
            ast::Unit::Probe(value) => resolver.resolve_probe(value, probed_process)?,
            ast::Unit::Claim(_) => {}
        }
    }
    resolver.resolve_claims(units)?;
    let Resolver { mut program, remote_labels, .. } = resolver;
    for (process, label) in &remote_labels {
        graphs[*process].pin_label(label)?;
    }
    for (process, graph) in program.processes.iter_mut().zip(graphs) {
        process.automaton = automaton::build_automaton(graph)?;
    }
    let initial_count = program.processes.last().map_or(0, |process| process.active_pids.end);
    if initial_count == 0 {
        let error = Diagnostic::error("no-process", "the model has no process in its initial state");
        return Err(error.with_help("write `active proctype`, or `run` the processes in `init`"));
    }
    program.variables[VariableId::PROCESS_COUNT].initialiser = Initialiser::Value(Expr::Constant(initial_count as i32));
    check_run_arguments(&program)?;
    claims::add_label_claims(&mut program);
    Ok(program)
}

fn create_duplicate_error(name: &Name) -> Diagnostic {
    Diagnostic::error("duplicate-name", format!("{} is declared twice", quote(&name.text)))
        .with_label(name.span, "declared again")
}

fn create_unknown_error<'a>(kind: &str, name: &Name, candidates: impl Iterator<Item = &'a Rc<str>>) -> Diagnostic {
    let mut candidates: Vec<_> = candidates.map(|candidate| &**candidate).collect();
    candidates.sort_unstable();
    let error = Diagnostic::error("unknown-name", format!("there is no {kind} named {}", quote(&name.text)));
    Diagnostic { help: suggest_name(&name.text, candidates), ..error.with_label(name.span, "not declared") }
}

fn create_type_error(message: impl Into<String>, span: Span) -> Diagnostic {
    Diagnostic::error("type-mismatch", message).with_label(span, "here")
}

/// A process may be run before it is declared, so its parameters are known only at the end.
fn check_run_arguments(program: &Program) -> Result<(), Diagnostic> {
    for (.., transition) in program.iter_transitions() {
        if let Statement::Run { process, arguments, .. } = &*transition.statement
            && let Process { name, parameters, .. } = &program.processes[*process]
            && parameters.len() != arguments.len()
        {
            let error = Diagnostic::error(
                "argument-count",
                format!("{} has {} parameters", quote(&name.text), parameters.len()),
            );
            let error = error.with_label(transition.span, format!("given {}", arguments.len()));
            return Err(error.with_label(name.span, "declared here"));
        }
    }
    Ok(())
}

impl Resolver {
    fn resolve_process(&mut self, syntax: &ast::Process) -> Result<ControlGraph, Diagnostic> {
        let first_pid = self.program.processes.last().map_or(0, |process| process.active_pids.end);
        let active_count = syntax.active_count.as_ref().map_or(Ok(0), |count| self.evaluate_size(count))?;
        if first_pid + active_count > MAX_PROCESSES {
            return Err(create_limit_error(format!("at most {MAX_PROCESSES} processes run at once"), syntax.name.span));
        }
        self.current_process = Some(self.process_scopes.push_and_get_key(Scope::default()));
        self.scopes.push(Scope::default());
        let pid = self.declare_predefined("_pid", Initialiser::Pid, syntax.name.span);
        let priority = self.declare_predefined("_priority", Initialiser::Priority, syntax.name.span);
        let parameters = self.declare_parameters(&syntax.parameters)?;
        let provided = syntax.provided.as_ref().map(|condition| self.resolve_expr(condition)).transpose()?;
        let graph = self.resolve_body(&syntax.body)?;
        self.scopes.pop();
        self.current_process = None;
        self.program.processes.push(Process {
            name: syntax.name.clone(),
            active_pids: first_pid..first_pid + active_count,
            active_priority: syntax.priority.unwrap_or(1),
            pid,
            priority,
            parameters,
            provided,
            automaton: Automaton::default(),
        });
        Ok(graph)
    }

    fn resolve_probe(&mut self, syntax: &ast::Expr, process_name: Option<&str>) -> Result<(), Diagnostic> {
        let process = process_name.and_then(|name| self.process_ids.get(name)).copied();
        self.current_process = process;
        self.scopes.push(process.map(|id| self.process_scopes[id].clone()).unwrap_or_default());
        self.program.probe = Some((self.resolve_expr(syntax)?, process));
        self.scopes.pop();
        self.current_process = None;
        Ok(())
    }

    /// Evaluates a length, a capacity or a number of processes. SPIN also accepts a variable here, for its initial value.
    fn evaluate_size(&mut self, syntax: &ast::Expr) -> Result<u32, Diagnostic> {
        let size = self.resolve_expr(syntax)?;
        let get_initial_value = |id: VariableId| self.program.variables[id].initialiser.get_value()?.to_constant();
        size.evaluate(&get_initial_value).and_then(|size| size.try_into().ok()).ok_or_else(|| {
            Diagnostic::error("not-constant", "expected a constant that is not negative")
                .with_label(syntax.span, "a size")
        })
    }

    /// Refuses an initialiser that depends on more than variables, since it is evaluated while processes are created.
    fn check_initial_value(&self, value: &Expr, span: Span) -> Result<(), Diagnostic> {
        let depends_on_processes = walk::iter_nodes([value])
            .any(|node| node.queries_processes() || node.get_variable() == Some(VariableId::PROCESS_COUNT));
        if depends_on_processes {
            return Err(create_unsupported_error("an initialiser that depends on the running processes", span));
        }
        Ok(())
    }
}
