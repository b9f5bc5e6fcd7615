//! Progress on standard error: one redrawn line on a terminal, and appended lines otherwise.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::checker::Checker;
use crate::frontend::diagnostic::Diagnostic;
use crate::report::Report;
use crate::report::wording::to_printable;
use crate::search::Progress;

const INITIAL_REDRAW_DELAY: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const MIN_LOG_INTERVAL: Duration = Duration::from_secs(2);
const MAX_LOG_INTERVAL: Duration = Duration::from_secs(60);

pub struct ProgressDisplay {
    is_interactive: bool,
    state: Mutex<DisplayState>,
}

#[derive(Default)]
struct DisplayState {
    last_progress: Option<Progress>,
    /// The reason for a search that has started since `last_progress`.
    restart_reason: Option<String>,
    /// Created on first use, so a short search creates none.
    bar: Option<ProgressBar>,
}

impl DisplayState {
    /// Returns a notice if the counts belong to a new search, and the progress line.
    fn format_update(&mut self, progress: &Progress) -> (Option<String>, String) {
        let notice = self.restart_reason.take().map(|reason| format!("searching again {reason}"));
        let previous = self.last_progress.replace(*progress);
        let baseline =
            previous.map(|previous| if notice.is_some() { Progress { states: 0, ..previous } } else { previous });
        (notice, format_progress(progress, baseline.as_ref()))
    }

    /// Prints a line that stays above the redrawn one.
    fn print_line(&self, line: &str) {
        let write = || _ = writeln!(io::stderr(), "{}", to_printable(line));
        self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
    }
}

impl ProgressDisplay {
    /// Runs the check, and displays its progress and its warnings. `observe` also gets each progress sample.
    pub fn run_check(checker: Checker, observe: impl Fn(&Progress) + Send + Sync + 'static) -> Report {
        let display = Arc::new(Self::new());
        let progress_display = display.clone();
        let warning_display = display.clone();
        let restart_display = display.clone();
        let checker = checker.on_restart(move |reason| restart_display.record_restart(reason));
        let checker = checker.on_warning(move |warning| warning_display.print_warning(warning));
        let report = checker
            .on_progress(move |progress| {
                observe(progress);
                progress_display.update(progress);
            })
            .check();
        display.finish();
        report
    }

    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        Self { is_interactive: io::stderr().is_terminal() && !is_dumb, state: Mutex::default() }
    }

    pub fn update(&self, progress: &Progress) {
        let mut state = self.state.lock();
        if progress.elapsed < self.get_next_update_time(state.last_progress.map(|previous| previous.elapsed)) {
            return;
        }
        let (notice, line) = state.format_update(progress);
        if let Some(notice) = notice {
            state.print_line(&notice);
        }
        if self.is_interactive {
            let create_style = || ProgressStyle::with_template("{wide_msg}").expect("the template is well-formed");
            state.bar.get_or_insert_with(|| ProgressBar::no_length().with_style(create_style())).set_message(line);
        } else {
            _ = writeln!(io::stderr(), "{line}");
        }
    }

    pub fn print_warning(&self, warning: &Diagnostic) {
        self.state.lock().print_line(&format!("warning: {}", warning.message));
    }

    pub fn record_restart(&self, reason: &str) {
        self.state.lock().restart_reason = Some(reason.into());
    }

    /// The interval between log lines grows with the elapsed time.
    fn get_next_update_time(&self, last_update: Option<Duration>) -> Duration {
        match (self.is_interactive, last_update) {
            (true, None) => INITIAL_REDRAW_DELAY,
            (true, Some(last_update)) => last_update + REDRAW_INTERVAL,
            (false, None) => MIN_LOG_INTERVAL,
            (false, Some(last_update)) => last_update + (last_update / 2).clamp(MIN_LOG_INTERVAL, MAX_LOG_INTERVAL),
        }
    }

    pub fn finish(&self) {
        if let Some(bar) = self.state.lock().bar.take() {
            bar.finish_and_clear();
        }
    }
}

fn format_progress(current: &Progress, previous: Option<&Progress>) -> String {
    let (previous_states, previous_elapsed) =
        previous.map_or((0, Duration::ZERO), |previous| (previous.states, previous.elapsed));
    let rate =
        current.states.saturating_sub(previous_states) as f64 / (current.elapsed - previous_elapsed).as_secs_f64();
    format!(
        "{}: {} states ({}/s), depth {}, frontier {}, {}",
        humantime::format_duration(Duration::from_secs(current.elapsed.as_secs())),
        HumanCount(current.states),
        HumanCount(rate as u64),
        current.depth,
        HumanCount(current.frontier),
        HumanBytes(current.memory),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_progress(seconds: u64, states: u64) -> Progress {
        let elapsed = Duration::from_secs(seconds);
        Progress { states, transitions: 0, depth: 7, frontier: 1_200, memory: 3 << 20, elapsed }
    }

    #[test]
    fn a_new_search_is_announced_once_and_has_its_own_rate() {
        let mut state = DisplayState::default();
        assert_eq!(state.format_update(&create_progress(2, 5_000)).0, None);
        state.restart_reason = Some("for a witness of `full`".into());
        let (notice, line) = state.format_update(&create_progress(4, 600));
        assert_eq!(notice.as_deref(), Some("searching again for a witness of `full`"));
        assert!(line.starts_with("4s: 600 states (300/s)"), "{line}");
        assert_eq!(state.format_update(&create_progress(6, 900)).0, None);
    }

    #[test]
    fn rate_is_measured_since_previous_update() {
        assert_eq!(
            format_progress(&create_progress(2, 5_000), None),
            "2s: 5,000 states (2,500/s), depth 7, frontier 1,200, 3.00 MiB"
        );
        assert_eq!(
            format_progress(&create_progress(62, 11_000), Some(&create_progress(2, 5_000))),
            "1m 2s: 11,000 states (100/s), depth 7, frontier 1,200, 3.00 MiB"
        );
    }
}
