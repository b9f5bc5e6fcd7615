//! Decides whether an output may be saved at a path.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use same_file::Handle;

use super::kind::FileKind;
use super::{STANDARD_INPUT, STANDARD_OUTPUT, get_display_name};
use crate::cli::stdout;

/// What is saved. Only a trail may replace a trail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    Report,
    Trail,
}

/// Fails if an output could not be saved at `path`, or would replace one of `other_paths` or a protected file.
pub fn check_destination(path: &Path, kind: OutputKind, other_paths: &[PathBuf]) -> io::Result<()> {
    check_overwrite(path, kind, other_paths)?;
    if is_standard_output(path) {
        Ok(())
    } else if path.is_dir() {
        Err(io::Error::other("it is a directory"))
    } else if path.parent().is_some_and(|directory| !Path::new(".").join(directory).is_dir()) {
        Err(io::Error::other("its directory does not exist"))
    } else if is_replaced_on_save(path) {
        check_writable(path)
    } else {
        Ok(())
    }
}

/// Fails if an output at `path` would replace one of `other_paths` or a protected file.
pub fn check_overwrite(path: &Path, kind: OutputKind, other_paths: &[PathBuf]) -> io::Result<()> {
    if is_standard_output(path) {
        return Ok(());
    }
    let target = resolve_path(path)?;
    reject_conflict(other_paths.iter().find(|other_path| is_same_file(other_path, &target)))?;
    let content_kind = if target.is_file() { FileKind::from_content(&target)? } else { None };
    let protected_kind = content_kind.filter(|&file_kind| (file_kind, kind) != (FileKind::Trail, OutputKind::Trail));
    match (protected_kind, FileKind::from_extension(path).or(FileKind::from_extension(&target))) {
        (Some(file_kind), _) => Err(io::Error::other(format!("that would overwrite {file_kind}"))),
        (None, Some(file_kind)) => Err(io::Error::other(format!("its extension is that of {file_kind}"))),
        (None, None) => Ok(()),
    }
}

/// Fails if one of `other_paths` leads to the entry `file_name` of the current directory.
pub fn check_name_unused(file_name: &Path, other_paths: &[PathBuf]) -> io::Result<()> {
    let Ok(entry) = fs::canonicalize(".").map(|directory| directory.join(file_name)) else { return Ok(()) };
    reject_conflict(
        other_paths.iter().find(|other_path| resolve_path(other_path).is_ok_and(|other_path| other_path == entry)),
    )
}

fn reject_conflict(conflict: Option<&PathBuf>) -> io::Result<()> {
    conflict.map_or(Ok(()), |other_path| {
        Err(io::Error::other(format!("that would overwrite `{}`", get_display_name(other_path))))
    })
}

/// Fails unless `path` is unused or is itself a trail, since the user has not named it.
pub fn check_default_trail(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(metadata) if metadata.is_symlink() => Err(io::Error::other("it is a symbolic link")),
        Ok(metadata) if metadata.is_file() && FileKind::from_content(path)? == Some(FileKind::Trail) => Ok(()),
        Ok(_) => Err(io::Error::other("it exists and is not a trail")),
    }
}

/// A rename ignores the mode of the file that it replaces, and root can open any file.
pub(super) fn check_writable(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    File::options().write(true).open(path).map(drop)
}

/// Whether `path` is an existing regular file, and not the target of standard output or standard error.
pub(super) fn is_replaced_on_save(path: &Path) -> bool {
    !is_standard_output(path)
        && path.is_file()
        && !is_redirected_to(stdout::get_handle(), path)
        && !is_redirected_to(Handle::stderr(), path)
}

pub(super) fn is_standard_output(path: &Path) -> bool {
    path == Path::new(STANDARD_OUTPUT) || stdout::is_descriptor_path(path)
}

pub(super) fn is_redirected_to(stream: io::Result<Handle>, path: &Path) -> bool {
    path.is_file() && stream.is_ok_and(|stream| Handle::from_path(path).is_ok_and(|file| file == stream))
}

/// Like `fs::canonicalize`, but the file, its directories and the target of a symbolic link need not exist.
pub(super) fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (fs::canonicalize(&path), path.parent()) {
        // A cycle of links gives another error, so the recursion ends.
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            let mut resolved = resolve_path(parent)?;
            if let Ok(target) = fs::read_link(&path) {
                return resolve_path(&resolved.join(target));
            }
            match path.components().next_back() {
                Some(Component::ParentDir) => _ = resolved.pop(),
                last => resolved.extend(last),
            }
            Ok(resolved)
        }
        (result, _) => result,
    }
}

/// Whether saving at the resolved path `target` would replace `other_path`. Neither needs to exist.
fn is_same_file(other_path: &Path, target: &Path) -> bool {
    if other_path == Path::new(STANDARD_INPUT) {
        is_redirected_to(Handle::stdin(), target)
    } else if target.exists() {
        // The comparison opens both, which for a pipe would block or consume its content.
        target.is_file() && other_path.is_file() && same_file::is_same_file(other_path, target).unwrap_or(false)
    } else {
        // An anonymous pipe, as behind `/dev/stderr`, exists but resolves to a path that does not.
        !other_path.exists() && resolve_path(other_path).is_ok_and(|other_path| other_path == target)
    }
}
