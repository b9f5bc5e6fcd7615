//! Counts as an lcov tracefile, which editors and CI services show on the source.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::coverage::Coverage;
use super::wording::to_printable;
use crate::frontend::source::Source;

/// A line's count is the maximum of its sites. On a line with several sites, each is also written as a branch.
pub fn write(out: &mut dyn Write, source: &Source, coverage: &Coverage) -> io::Result<()> {
    (0..source.files().len()).try_for_each(|file| write_record(out, source, file, coverage))
}

fn write_record(out: &mut dyn Write, source: &Source, file: usize, coverage: &Coverage) -> io::Result<()> {
    let mut lines = BTreeMap::<u32, Vec<u64>>::new();
    for site in coverage.sites.iter().filter(|site| source.find_file(site.span) == file) {
        lines.entry(source.get_line(site.span)).or_default().push(site.count.unwrap_or(site.is_reached.into()));
    }
    writeln!(out, "TN:\nSF:{}", to_printable(source.get_path(source.files()[file].span)))?;
    let get_multi_site_lines = || lines.iter().filter(|(_, counts)| counts.len() > 1);
    for (line, counts) in get_multi_site_lines() {
        counts.iter().enumerate().try_for_each(|(branch, count)| writeln!(out, "BRDA:{line},0,{branch},{count}"))?;
    }
    let get_branch_counts = || get_multi_site_lines().flat_map(|(_, counts)| counts);
    writeln!(
        out,
        "BRF:{}\nBRH:{}",
        get_branch_counts().count(),
        get_branch_counts().filter(|&&count| count > 0).count()
    )?;
    let get_line_counts = || lines.iter().filter_map(|(line, counts)| Some((line, *counts.iter().max()?)));
    get_line_counts().try_for_each(|(line, count)| writeln!(out, "DA:{line},{count}"))?;
    writeln!(out, "LF:{}\nLH:{}\nend_of_record", lines.len(), get_line_counts().filter(|&(_, count)| count > 0).count())
}
