//! Test outcomes, formatted as text and as JUnit XML.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anstyle::AnsiColor;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Mismatch;
use crate::report::styling::Styler;
use crate::report::text;
use crate::report::wording::{sanitize_for_xml, to_printable};

const NO_EXPECTATION: &str = "it has no `// expect:` line";

pub struct TestOutcome {
    pub model: PathBuf,
    pub case_name: Option<String>,
    pub status: TestStatus,
    pub duration: Duration,
}

#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TestStatus {
    Passed,
    Failed(Mismatch),
    Skipped,
    Interrupted,
}

impl TestOutcome {
    fn format_name(&self) -> String {
        match &self.case_name {
            Some(name) => format!("{} [{name}]", self.model.display()),
            None => self.model.display().to_string(),
        }
    }

    pub fn format_result(&self, colour: bool) -> Option<String> {
        let (label, label_colour, details) = match &self.status {
            TestStatus::Passed => ("ok  ", AnsiColor::Green, String::new()),
            TestStatus::Skipped => ("skip", AnsiColor::Yellow, format!(": {NO_EXPECTATION}")),
            TestStatus::Failed(mismatch) => (
                "FAIL",
                AnsiColor::Red,
                format!(": {}\n\n{}", to_printable(&mismatch.message), text::to_string(&mismatch.report, colour)),
            ),
            TestStatus::Interrupted => return None,
        };
        let name = to_printable(&self.format_name());
        Some(format!("{}  {name}{details}", Styler(colour).apply_style(label_colour.on_default(), label)))
    }
}

pub fn format_summary(outcomes: &[TestOutcome], colour: bool) -> String {
    let counts = outcomes.iter().counts_by(|outcome| <&str>::from(&outcome.status));
    let required_counts = ["passed", "failed"].map(|label| (counts.get(label).unwrap_or(&0), label));
    let optional_counts = ["skipped", "interrupted"].into_iter().filter_map(|label| Some((counts.get(label)?, label)));
    let line =
        required_counts.into_iter().chain(optional_counts).map(|(count, label)| format!("{count} {label}")).join(", ");
    format!("\n{}", Styler(colour).apply_style(anstyle::Style::new().bold(), line))
}

pub fn write_junit(writer: &mut dyn Write, outcomes: &[TestOutcome], duration: Duration) -> io::Result<()> {
    // quick-junit drops only control characters.
    let mut suite = TestSuite::new("models");
    for outcome in outcomes {
        let (mut status, message) = match &outcome.status {
            TestStatus::Passed => (TestCaseStatus::success(), ""),
            TestStatus::Skipped => (TestCaseStatus::skipped(), NO_EXPECTATION),
            TestStatus::Interrupted => (TestCaseStatus::non_success(NonSuccessKind::Error), "interrupted"),
            TestStatus::Failed(mismatch) => (TestCaseStatus::non_success(NonSuccessKind::Failure), &*mismatch.message),
        };
        status.set_message(sanitize_for_xml(message));
        if let TestStatus::Failed(mismatch) = &outcome.status {
            status.set_description(sanitize_for_xml(&text::to_string(&mismatch.report, false)));
        }
        let directory = outcome.model.parent().filter(|directory| !directory.as_os_str().is_empty());
        let mut case = TestCase::new(sanitize_for_xml(&outcome.format_name()), status);
        case.set_classname(
            directory.map_or(".".into(), |directory| sanitize_for_xml(&directory.display().to_string())),
        );
        case.set_time(outcome.duration);
        suite.add_test_case(case);
    }
    suite.set_time(duration);
    let mut report = quick_junit::Report::new("bir test");
    report.set_time(duration).add_test_suite(suite).serialize(writer).map_err(io::Error::other)
}
