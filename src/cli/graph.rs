//! `bir graph`: the state graph, or a body's control flow, as DOT or SVG.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use super::arguments::{ConstantFlags, InputArguments, StateCheckFlags};
use super::files::{self, OutputKind, ReadAccess};
use super::output::{exit_invalid, print_failure, print_output, print_warnings};
use crate::Verdict;
use crate::frontend::diagnostic::Diagnostic;
use crate::ir::Reductions;
use crate::report::graph::GraphRequest;
use crate::search::Options;

const DEFAULT_MAX_DRAWN_STATES: usize = 200;
const DEFAULT_MAX_SEARCHED_STATES: usize = 20_000;

#[derive(Args)]
#[command(after_help = "Exit codes: 0 drawn, 2 invalid input, 3 drawn without some states, 4 internal error")]
pub struct GraphCommand {
    #[command(flatten)]
    pub input: InputArguments,
    #[command(flatten)]
    pub constants: ConstantFlags,
    /// Draw the control flow of this thread or function, and not the states
    #[arg(long, value_name = "NAME")]
    body: Option<String>,
    /// How many states to draw [default: 200], or to search for a body's violations [default: 20000]
    #[arg(long, value_name = "N")]
    max_states: Option<NonZeroUsize>,
    #[command(flatten)]
    checks: StateCheckFlags,
    /// [default: svg if the file's name ends in .svg, else dot]
    #[arg(long, value_enum)]
    format: Option<GraphFormat>,
    /// Save the graph in this file [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum GraphFormat {
    Dot,
    Svg,
}

impl GraphCommand {
    pub fn run(&self) -> ExitCode {
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let format = self
            .format
            .or(extension.and_then(|name| GraphFormat::from_str(name, true).ok()))
            .unwrap_or(GraphFormat::Dot);
        let default_max_states =
            if self.body.is_some() { DEFAULT_MAX_SEARCHED_STATES } else { DEFAULT_MAX_DRAWN_STATES };
        let request = GraphRequest {
            body: self.body.clone(),
            max_states: self.max_states.map_or(default_max_states, usize::from),
        };
        let access = ReadAccess::from_models([&self.input.model]);
        let (graph, report) = match self.input.read_model() {
            Ok(model) => self
                .constants
                .apply_defines(self.input.create_checker(model))
                .options(Options { reductions: Reductions::NONE, ..self.checks.to_options() })
                .draw_graph(&request),
            Err(error) => return exit_invalid(&error),
        };
        let access = access.restrict_to_imports(&report.source);
        let Some(graph) = graph else {
            print_failure(&report);
            return report.verdict.exit_code().into();
        };
        print_warnings(&report);
        let layout = (format == GraphFormat::Svg).then(|| graph.lay_out_svg());
        if let Some(None) = layout {
            let error = Diagnostic::error("graph-too-large", "the graph is too large to lay out as SVG");
            return exit_invalid(&error.with_help("draw fewer states with `--max-states`, or write DOT for Graphviz"));
        }
        if report.verdict == Verdict::Incomplete {
            _ = writeln!(io::stderr(), "{} (`--max-states` sets the limit)", graph.title());
        }
        let write = |out: &mut dyn Write| match layout.flatten() {
            Some(layout) => layout.write(out),
            None => graph.write_dot(out),
        };
        match &self.output {
            None => print_output(report.verdict, write),
            Some(path) => match files::save_output(path, OutputKind::Report, access, write) {
                Ok(()) => report.verdict.exit_code().into(),
                Err(error) => exit_invalid(&files::create_write_error(path, &error)),
            },
        }
    }
}
