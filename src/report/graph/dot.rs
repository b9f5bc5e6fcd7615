//! Writes a graph in Graphviz's DOT language.

use std::io::{self, Write};

use super::{EdgeKind, Graph, NodeKind};

impl Graph {
    pub fn write_dot(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "digraph {{")?;
        writeln!(out, "  graph [label={}, labelloc=t, labeljust=l, fontname=monospace];", quote_label(&self.caption))?;
        writeln!(out, "  node [shape=box, fontname=monospace, fontsize=11];")?;
        writeln!(out, "  edge [fontname=monospace, fontsize=10];")?;
        for (index, node) in self.nodes.iter().enumerate() {
            let (outline, fill) = node.kind.get_stroke_and_fill_colours();
            let kind = node.kind;
            let text = quote_label(&node.lines);
            let style = if kind == NodeKind::Truncated { "rounded,filled,dashed" } else { "rounded,filled" };
            let width = if node.is_initial { 3 } else { 1 };
            let attributes = format!(r#"color="{outline}", fillcolor="{fill}", style="{style}", penwidth={width}"#);
            writeln!(out, r#"  n{index} [label={text}, class="{kind}", {attributes}];"#)?;
        }
        for edge in &self.edges {
            let colour = edge.kind.colour();
            let kind = edge.kind;
            let text = quote_label(&edge.label);
            let style = if kind == EdgeKind::Local { "dashed" } else { "solid" };
            let attributes = format!(r#"color="{colour}", fontcolor="{colour}", style={style}"#);
            writeln!(out, r#"  n{} -> n{} [label={text}, class="{kind}", {attributes}];"#, edge.from, edge.to)?;
        }
        writeln!(out, "}}")
    }
}

/// Quotes `lines` as a left-aligned label. Graphviz expands backslashes and entities such as `&lt;` even in quotes.
fn quote_label(lines: &[String]) -> String {
    let escape_line = |line: &String| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;") + r"\l";
    format!("\"{}\"", lines.iter().map(escape_line).collect::<String>())
}
