//! Parsers for values that several flags accept.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

const MAX_WORKERS: usize = 1_024;

pub fn parse_define(text: &str) -> Result<(String, String), &'static str> {
    // A macro of a Promela model needs no value, and has no `.`.
    let definition = text.split_once('=').or((!text.contains('.')).then_some((text, "1")));
    let (name, value) = definition.ok_or("expected a constant and its value, as in C.N=3")?;
    Ok((name.trim().into(), value.trim().into()))
}

pub fn parse_worker_count(text: &str) -> Result<NonZeroUsize, String> {
    parse_count::<MAX_WORKERS>(text)
}

pub fn parse_count<const MAX: usize>(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX);
    count.ok_or_else(|| format!("expected a number from 1 to {MAX}"))
}

pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| "expected a size, as in 512M or 4G")
}

#[derive(Clone)]
pub struct Sweep {
    pub constant: String,
    pub values: RangeInclusive<i64>,
}

pub fn parse_sweep(text: &str) -> Result<Sweep, &'static str> {
    let parse = || {
        let (constant, bounds) = text.split_once('=')?;
        let (first, last) = bounds.split_once("..")?;
        Some(Sweep { constant: constant.trim().into(), values: first.trim().parse().ok()?..=last.trim().parse().ok()? })
    };
    match parse() {
        None => Err("expected a constant and its first and last values, as in C.N=2..5"),
        Some(sweep) if sweep.values.is_empty() => Err("the first value is above the last"),
        Some(sweep) => Ok(sweep),
    }
}
