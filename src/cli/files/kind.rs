//! Recognises the files that an output must not replace, whether or not the command line names them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use itertools::Itertools;
use toml::de::DeTable;

use super::MAX_SETTINGS_BYTES;
use crate::frontend::source::{Language, Source};
use crate::frontend::syntax::token::Token;
use crate::frontend::syntax::tokenize;
use crate::search::CHECKPOINT_MAGIC;

/// ELF, 64-bit Mach-O, universal Mach-O and PE.
const LIBRARY_MAGICS: [&[u8]; 4] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ"];
/// The start of a trail file, with whitespace removed.
const TRAIL_PREFIX: &str = r#"{"format":"bir-trail""#;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum FileKind {
    #[strum(to_string = "a model")]
    Model,
    #[strum(to_string = "a checkpoint")]
    Checkpoint,
    #[strum(to_string = "a plugin or other binary")]
    Plugin,
    #[strum(to_string = "a settings file")]
    Settings,
    #[strum(to_string = "a trail")]
    Trail,
}

impl FileKind {
    /// Also covers a file that is empty, damaged or not yet created.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            _ if Language::from_extension(path).is_some() => Some(Self::Model),
            "checkpoint" => Some(Self::Checkpoint),
            "toml" => Some(Self::Settings),
            _ => None,
        }
    }

    /// Reads the start of the regular file at `path`.
    pub fn from_content(path: &Path) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_SETTINGS_BYTES).read_to_end(&mut bytes)?;
        let text = Source::new("", &String::from_utf8_lossy(&bytes)).text;
        Ok(if bytes.starts_with(CHECKPOINT_MAGIC) {
            Some(Self::Checkpoint)
        } else if LIBRARY_MAGICS.iter().any(|magic| bytes.starts_with(magic)) {
            Some(Self::Plugin)
        } else if text.chars().filter(|c| !c.is_whitespace()).take(TRAIL_PREFIX.len()).join("") == TRAIL_PREFIX {
            Some(Self::Trail)
        } else if text.starts_with(['{', '<']) {
            // JSON or markup, which may be large: skip the two parsers.
            None
        } else if tokenize(&text).first().is_some_and(|first| first.token == Token::System) {
            Some(Self::Model)
        } else {
            DeTable::parse(&text).is_ok_and(|table| !table.get_ref().is_empty()).then_some(Self::Settings)
        })
    }
}
