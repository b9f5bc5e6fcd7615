//! Draws the state graph or a control-flow graph of a model.

use super::Checker;
use crate::report::graph::{Graph, GraphRequest};
use crate::report::{Report, Verdict};

impl Checker {
    /// The graph, if the model compiles. The verdict is [`Verdict::Incomplete`] if states are missing from it.
    pub fn draw_graph(&self, request: &GraphRequest) -> (Option<Graph>, Report) {
        let mut graph = None;
        let report = self.run_compiled(None, |instance, report| {
            match Graph::build(instance, request, self.options.check_deadlock) {
                Ok(built_graph) => {
                    if built_graph.is_partial {
                        report.verdict = Verdict::Incomplete;
                    }
                    graph = Some(built_graph);
                }
                Err(error) => report.set_error(Verdict::Invalid, error),
            }
        });
        (graph, report)
    }
}
