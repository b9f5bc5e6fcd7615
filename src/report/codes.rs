//! Descriptions of diagnostic codes, parsed from the manual so that they have a single source.

const ERRORS_PAGE: &str = include_str!("../../book/src/errors.md");
/// In these pages, each row of a table whose first column is `code`, `kind` or `reason` describes a code.
const PAGES: [&str; 6] = [
    ERRORS_PAGE,
    include_str!("../../book/src/language.md"),
    include_str!("../../book/src/command-line.md"),
    include_str!("../../book/src/plugins.md"),
    include_str!("../../book/src/cluster.md"),
    include_str!("../../book/src/long-searches.md"),
];

pub struct CodeEntry {
    pub code: &'static str,
    markdown: &'static str,
}

impl CodeEntry {
    pub fn get_summary(&self) -> String {
        strip_links(&self.markdown.replace("\\|", "|"))
    }

    /// The code's section of the errors page, preceded by a blank line. Empty for most codes, which have none.
    pub fn get_details(&self) -> String {
        let Some((_, rest)) = ERRORS_PAGE.split_once(&format!("\n### `{}`\n", self.code)) else { return String::new() };
        let mut in_example = false;
        let mut details = String::from("\n");
        for line in rest.lines().take_while(|line| !line.starts_with('#')) {
            if line.starts_with("```") {
                in_example = !in_example;
            } else if in_example {
                details += &format!("    {line}\n");
            } else {
                details += &format!("{}\n", strip_links(line));
            }
        }
        details.trim_end().into()
    }
}

pub fn list_entries() -> impl Iterator<Item = CodeEntry> {
    let tables = PAGES.into_iter().flat_map(|page| page.split("\n\n"));
    let tables =
        tables.filter(|block| ["| code |", "| kind |", "| `reason` |"].iter().any(|header| block.starts_with(header)));
    let rows =
        tables.flat_map(|table| table.lines().skip(1)).filter_map(|row| row.strip_suffix(" |")?.split_once(" | "));
    rows.flat_map(|(codes, markdown)| codes.split('`').skip(1).step_by(2).map(move |code| CodeEntry { code, markdown }))
}

pub fn find_entry(code: &str) -> Option<CodeEntry> {
    list_entries().find(|entry| entry.code == code)
}

/// `[text](page.md)` becomes `text`.
fn strip_links(markdown: &str) -> String {
    let link =
        markdown.split_once("](").and_then(|(before, after)| Some((before.rsplit_once('[')?, after.split_once(')')?)));
    match link {
        Some(((before, text), (_, after))) => format!("{before}{text}{}", strip_links(after)),
        None => markdown.into(),
    }
}
