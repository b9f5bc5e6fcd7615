//! A model file with its `-D` flags.

use std::path::{Path, PathBuf};

use crate::measure::{self, Cost, Counts, Result, get_project_path};

pub struct Model<'a> {
    pub path: PathBuf,
    pub defines: &'a str,
}

impl<'a> Model<'a> {
    /// `name` is a path relative to `models/`, without the extension.
    pub fn new(name: &str, defines: &'a str) -> Self {
        Self { path: get_project_path(&format!("models/{name}.bir")), defines }
    }

    pub fn format_label(&self) -> String {
        let name = self.path.file_stem().unwrap_or_default().display();
        format!("`{}`", format!("{name} {}", self.defines).trim_end())
    }

    pub fn measure_check(&self, binary: &Path, plugin: Option<&Path>) -> Result<(Cost, Counts)> {
        let plugin_flag = plugin.map(|path| format!("--plugin={}", path.display()));
        let flags = Vec::from_iter(self.defines.split_whitespace().chain(plugin_flag.as_deref()));
        measure::measure_check_with(binary, &self.path, &flags)
    }

    /// Like [`Self::measure_check`], but fails unless the counts equal `expected`.
    pub fn measure_matching_check(&self, binary: &Path, plugin: Option<&Path>, expected: Counts) -> Result<Cost> {
        let (cost, counts) = self.measure_check(binary, plugin)?;
        if counts != expected {
            let label = self.format_label();
            return Err(format!("{label} has {counts:?} on {}, expected {expected:?}", binary.display()).into());
        }
        Ok(cost)
    }
}
