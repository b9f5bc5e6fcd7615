//! The checkpoint options.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::frontend::diagnostic::Diagnostic;

/// The directories in which a search is saved, and from which it is resumed.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// Must hold no checkpoint, unless it is also `resume`, in which case it may be empty.
    pub save: Option<PathBuf>,
    pub resume: Option<PathBuf>,
    /// From the end of one save to the start of the next.
    pub interval: Duration,
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self { save: None, resume: None, interval: Duration::from_secs(300) }
    }
}

impl Checkpoints {
    pub fn are_used(&self) -> bool {
        self.directory().is_some()
    }

    /// The directory for new checkpoints. Without `save`, a resumed search keeps saving where it was resumed from.
    pub fn directory(&self) -> Option<&Path> {
        self.save.as_deref().or(self.resume.as_deref())
    }

    /// The directory from which to resume `file_name`. Fails if saving would replace a search that is not resumed.
    pub(in crate::search) fn find_resume_directory(&self, file_name: &str) -> Result<Option<&Path>, Diagnostic> {
        let resume = self.resume.as_deref();
        let Some(save) = &self.save else { return Ok(resume) };
        let is_resumed =
            resume.is_some_and(|resume| resume == save || same_file::is_same_file(resume, save).unwrap_or(false));
        match (save.join(file_name).exists(), is_resumed) {
            (false, true) => Ok(None),
            (true, false) => {
                let message = format!("`{}` holds a checkpoint, which this search would replace", save.display());
                Err(Diagnostic::error("checkpoint-exists", message)
                    .with_help("continue it with `--resume`, remove it, or name another directory"))
            }
            _ => Ok(resume),
        }
    }
}
