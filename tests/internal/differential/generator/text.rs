//! Source formatting. Each statement and step is on its own line, so that the shrinker can remove it.

use itertools::Itertools;

pub fn indent_lines(parts: &[String]) -> String {
    parts.iter().flat_map(|part| part.lines()).map(|line| format!("  {line}")).join("\n")
}

pub fn render_braced(header: &str, parts: &[String]) -> String {
    format!("{header} {{\n{}\n}}", indent_lines(parts))
}

pub fn render_block(header: &str, statements: &[String]) -> String {
    format!("{header}\n{}\nend", indent_lines(statements))
}

/// Precedes the name and the text of each file that a generated model imports.
pub const FILE_SEPARATOR: &str = "\n// file: ";
