//! Finding, reading and saving files.

mod access;
mod destination;
mod kind;
mod save;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

pub use self::access::ReadAccess;
pub use self::destination::{OutputKind, check_default_trail, check_destination, check_name_unused, check_overwrite};
pub use self::save::{ClearedReport, rewrite_model, save_output};
use crate::frontend::diagnostic::Diagnostic;
use crate::frontend::source::{Language, Source};
use crate::frontend::syntax::MAX_BYTES;
use crate::trail::TrailFile;

pub const STANDARD_INPUT: &str = "-";
pub const STANDARD_OUTPUT: &str = "-";
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
const MAX_TRAIL_BYTES: u64 = 1 << 30;

/// How to treat a symbolic link to a file that is found in a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symlinks {
    Follow,
    Skip,
}

/// The files among `paths`, and the `.bir` files below its directories. Hidden files and directories are skipped.
pub fn find_models(paths: &[PathBuf], symlinks: Symlinks) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut models = Vec::new();
    for path in paths {
        if path == Path::new(STANDARD_INPUT)
            || !fs::metadata(path).map_err(|error| create_read_error(path, &error))?.is_dir()
        {
            models.push(path.clone());
            continue;
        }
        let is_visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
            let entry = entry.map_err(|error| create_read_error(path, &error))?;
            let is_skipped = symlinks == Symlinks::Skip && !entry.file_type().is_file();
            let entry_path = entry.into_path();
            if entry_path.extension().is_some_and(|extension| extension == "bir") && !entry_path.is_dir() && !is_skipped
            {
                models.push(entry_path.strip_prefix(".").unwrap_or(&entry_path).into());
            }
        }
    }
    Ok(models.into_iter().unique().collect())
}

/// `language` replaces that of the file's extension.
pub fn read_model(path: &Path, language: Option<Language>) -> Result<Source, Diagnostic> {
    let language = language.or(Language::from_extension(path)).unwrap_or_default();
    let text = match language {
        Language::Bir => read_text(path, MAX_BYTES as u64)?,
        // SPIN reads bytes, so comments may be in any encoding.
        Language::Promela => String::from_utf8_lossy(&read_bytes(path, MAX_BYTES as u64)?).into_owned(),
    };
    Ok(Source::new(get_display_name(path), &text).with_language(language))
}

pub fn read_settings(path: &Path) -> Result<Source, Diagnostic> {
    Ok(Source::new(get_display_name(path), &read_text(path, MAX_SETTINGS_BYTES)?))
}

pub fn read_trails(path: &Path) -> Result<TrailFile, Diagnostic> {
    TrailFile::parse(&read_text(path, MAX_TRAIL_BYTES)?)
        .map_err(|error| Diagnostic { message: format!("`{}`: {}", path.display(), error.message), ..error })
}

pub fn get_display_name(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "<stdin>".into() } else { path.display().to_string() }
}

fn create_read_error(path: &Path, error: &dyn std::error::Error) -> Diagnostic {
    Diagnostic::error("unreadable-file", format!("cannot read `{}`: {error}", get_display_name(path)))
}

pub fn create_write_error(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error("unwritable-file", format!("cannot write `{}`: {error}", path.display()))
}

fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let name = get_display_name(path);
    let mut read_limited = |input: &mut dyn Read| input.take(max_bytes + 1).read_to_end(&mut bytes);
    let result = if path == Path::new(STANDARD_INPUT) {
        read_limited(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read_limited(&mut file))
    };
    result.map_err(|error| create_read_error(path, &error))?;
    if bytes.len() as u64 > max_bytes {
        return Err(Diagnostic::error("file-too-large", format!("`{name}` is larger than {}", HumanBytes(max_bytes))));
    }
    Ok(bytes)
}

pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, Diagnostic> {
    let bytes = read_bytes(path, max_bytes)?;
    let name = get_display_name(path);
    let create_encoding_error = |reason: &str, valid_prefix: &[u8]| {
        let line = valid_prefix.split(|&byte| byte == b'\n').count();
        Diagnostic::error("not-utf-8", format!("`{name}` {reason} (see line {line})")).with_help("save it as UTF-8")
    };
    let text = String::from_utf8(bytes).map_err(|error| {
        create_encoding_error("is not UTF-8 text", &error.as_bytes()[..error.utf8_error().valid_up_to()])
    })?;
    match text.find('\0') {
        Some(nul_offset) => {
            Err(create_encoding_error("has a zero byte, as UTF-16 text does", &text.as_bytes()[..nul_offset]))
        }
        None => Ok(text),
    }
}
