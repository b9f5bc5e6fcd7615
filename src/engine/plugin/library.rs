//! Opens a plugin file.

#![allow(unsafe_code, reason = "loads a dynamic library and calls its entry symbol")]

use std::error::Error;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::Path;

use bir_ext::abi::{self, ENTRY_SYMBOL, Entry, VERSION};
use libloading::Library;
use object::{FileKind, Object, ObjectSegment, ReadCache};

use super::Providers;
use super::abort::{self, TrackedProvider};
use crate::frontend::diagnostic::Diagnostic;

/// Loads the providers in `file`, not yet [`checked`](super::checked). This runs the file's code.
pub fn load(file: &Path) -> Result<Providers, Diagnostic> {
    let name = file.display().to_string();
    abort::install_hooks()
        .map_err(|error| Diagnostic::error("internal-error", format!("cannot monitor plugin `{name}`: {error}")))?;
    let providers =
        abort::run_with_call_site(&format!("the initialisation of plugin `{name}`"), || connect_library(file, &name))?;
    Ok(providers.into_iter().map(|provider| TrackedProvider::wrap(provider, &name)).collect())
}

fn connect_library(file: &Path, name: &str) -> Result<Providers, Diagnostic> {
    let make_read_error =
        |error| Diagnostic::error("plugin-not-found", format!("cannot read plugin `{name}`: {error}"));
    // Use an absolute path, since the dynamic loader resolves a bare name in the system's library directories.
    let path = file.canonicalize().map_err(make_read_error)?;
    let make_invalid_plugin_error = |reason: &dyn std::fmt::Display| {
        Diagnostic::error("not-a-plugin", format!("`{name}` is not a BIR plugin: {reason}"))
            .with_help("a plugin is a `cdylib` crate that calls `bir_ext::export!`; `bir ext new` writes one")
    };
    if !path.is_file() {
        return Err(make_invalid_plugin_error(&"it is not a file"));
    }
    let content = File::open(&path).map_err(make_read_error)?;
    let file_size = content.metadata().map_err(make_read_error)?.len();
    validate_elf(content, file_size).map_err(|reason| {
        make_invalid_plugin_error(&format!("the library is truncated or corrupt at {file_size} bytes: {reason}"))
            .with_help("build or copy it again")
    })?;

    // Never unloaded: its table, its panic hook and its thread-locals must outlive every provider.
    let library = ManuallyDrop::new(
        open_library(&path).map_err(|error| make_invalid_plugin_error(&error.source().unwrap_or(&error)))?,
    );
    // SAFETY: in every version of the ABI, a symbol of this name has this type.
    let entry_function = unsafe { library.get::<Entry>(ENTRY_SYMBOL) }
        .map_err(|_| make_invalid_plugin_error(&format!("it has no symbol `{ENTRY_SYMBOL}`")))?;
    // SAFETY: the entry function takes no arguments and has no preconditions.
    let table = unsafe { entry_function() };
    // SAFETY: every version's table starts with the version, and no more is read until that is known.
    let &version =
        unsafe { table.cast::<u32>().as_ref() }.ok_or_else(|| make_invalid_plugin_error(&"it has no table"))?;
    if version != VERSION {
        let message = format!("plugin `{name}` has ABI version {version}, but this `bir` needs version {VERSION}");
        return Err(Diagnostic::error("plugin-abi-version", message)
            .with_help("rebuild it with the `sdk` directory that this version of `bir ext new` generates"));
    }
    // SAFETY: the pointer is not null, and a table of this version has this layout.
    abi::connect(unsafe { *table })
        .map_err(|reason| Diagnostic::error("malformed-provider", format!("plugin `{name}` did not start: {reason}")))
}

/// An ELF loader maps segments without checking the file's size, and reading past its end raises SIGBUS.
/// The loaders of other formats check it themselves.
fn validate_elf(file: File, file_size: u64) -> Result<(), Box<dyn Error>> {
    let content = ReadCache::new(file);
    if !matches!(FileKind::parse(&content), Ok(FileKind::Elf32 | FileKind::Elf64)) {
        return Ok(());
    }
    for segment in object::File::parse(&content)?.segments() {
        let (offset, size) = segment.file_range();
        if offset.saturating_add(size) > file_size {
            return Err(format!("a segment has {size} bytes at offset {offset}").into());
        }
    }
    Ok(())
}

#[cfg(unix)]
fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
    // With `RTLD_NOW` a missing symbol is an error here, not a crash in the middle of a search.
    // SAFETY: this runs the library's initialisers, which the user chose to trust by naming the file.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Library::from)
}

#[cfg(not(unix))]
fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: this runs the library's initialisers, which the user chose to trust by naming the file.
    unsafe { Library::new(path) }
}
