//! Counts the calls that a search of a model makes: `cargo run --example call_monitor models/bank.bir`.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use bircheck::search::{Call, Listener, Options, Step};
use bircheck::{Checker, Report, Source};

/// Call counts, keyed by imported file, line, caller and callee.
#[derive(Default)]
struct CallMonitor(Mutex<BTreeMap<CallSite, u64>>);

type CallSite = (Option<String>, u32, String, String);

impl Listener for CallMonitor {
    fn call_made(&self, _: &Step, call: &Call) {
        let site = (call.file.map(String::from), call.line, call.caller.into(), call.function.into());
        *self.0.lock().unwrap().entry(site).or_default() += 1;
    }

    fn search_finished(&self, report: &Report) {
        for ((file, line, caller, function), call_count) in &*self.0.lock().unwrap() {
            let suffix = file.as_ref().map_or(String::new(), |file| format!(" of {file}"));
            println!("line {line}{suffix}: {caller} calls {function} {call_count} times");
        }
        println!("in {} transitions", report.transitions);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: call_monitor MODEL.bir")?;
    let source = Source::new(&path, &std::fs::read_to_string(&path)?);
    let options = Options::default().listener(Arc::new(CallMonitor::default()));
    let report = Checker::new(source).options(options).check();
    Ok(bircheck::report::text::write(&mut std::io::stdout(), &report, None, false)?)
}
