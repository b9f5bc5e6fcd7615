//! The report as a self-contained HTML page. Its script renders the embedded data, and inserts strings only as text
//! nodes.

mod data;
mod history;
mod timeline;

use std::io::{self, Write};

use askama::Template;

use super::Report;
use super::wording::to_printable;

macro_rules! concat_files {
    ($($name:literal),*) => { concat!("\"use strict\";\n", $(include_str!(concat!("script/", $name, ".js"))),*) };
}

const SCRIPT: &str = concat_files!(
    "dom",
    "storage",
    "contents",
    "cursor",
    "filter",
    "source",
    "arrows",
    "lanes",
    "values",
    "variables",
    "heap",
    "wait-for-graph",
    "history",
    "finding",
    "overview",
    "player",
    "main"
);

#[derive(Template)]
#[template(path = "report/html/page.html")]
struct PageTemplate<'a> {
    report: &'a Report,
    style: &'a str,
    script: &'a str,
    data: &'a str,
}

/// The page can step through trails if the report was produced with [`crate::Checker::record_timeline`].
pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    // Only a `<` can end a script element or start a comment in it, and JSON has none outside its strings.
    let data = to_printable(&serde_json::to_string(&data::PageData::new(report)?)?).replace('<', "\\u003c");
    PageTemplate { report, style: include_str!("style.css"), script: SCRIPT, data: &data }.write_into(out)
}
