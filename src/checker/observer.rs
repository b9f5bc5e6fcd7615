//! The interrupt flag and the callbacks that the caller of a check has set.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::frontend::diagnostic::Diagnostic;
use crate::search::{Observer, Progress};

#[derive(Clone, Default)]
pub struct CheckObserver {
    pub interrupt: Arc<AtomicBool>,
    pub on_progress: Option<Arc<ProgressCallback>>,
    pub on_warning: Option<Arc<WarningCallback>>,
    pub on_restart: Option<Arc<RestartCallback>>,
}

type ProgressCallback = dyn Fn(&Progress) + Send + Sync;
type RestartCallback = dyn Fn(&str) + Send + Sync;
type WarningCallback = dyn Fn(&Diagnostic) + Send + Sync;

impl Observer for CheckObserver {
    fn warn(&self, warning: &Diagnostic) {
        if let Some(callback) = &self.on_warning {
            callback(warning);
        }
    }

    fn progress(&self, progress: &Progress) {
        if let Some(callback) = &self.on_progress {
            callback(progress);
        }
    }

    fn search_restarted(&self, reason: &str) {
        if let Some(callback) = &self.on_restart {
            callback(reason);
        }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }
}
