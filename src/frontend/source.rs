//! Source text, spans and line/column positions.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A range of bytes in [`Source::text`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn contains(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }
}

/// A line and a column in characters, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// An index into [`Source::files`]: 0 for the model's own file.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A line of a model. It displays as `12` in the model's own file, and as `12 of lib.bir` in an imported one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The [`SourceFile::relative_path`] of an imported file.
    pub import: Option<&'a str>,
    pub number: u32,
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.import {
            Some(path) => formatter.pad(&format!("{} of {path}", self.number)),
            None => self.number.fmt(formatter),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    #[default]
    Bir,
    Promela,
}

impl Language {
    /// `None` if the extension of `path` is not that of a model.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "bir" => Some(Self::Bir),
            "pml" | "promela" | "prm" | "pm" | "spin" => Some(Self::Promela),
            _ => None,
        }
    }
}

/// The text of a model's file and, after it, that of each file that it imports. Byte-order marks are removed, and line
/// endings normalized to `\n`.
#[derive(Clone, Debug)]
pub struct Source {
    /// The path of the model's own file, against which its imports are resolved.
    pub name: String,
    pub text: String,
    /// By default, that of the extension of `name`.
    pub language: Language,
    line_starts: Vec<u32>,
    files: Vec<SourceFile>,
    pub(crate) imports: Vec<Import>,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// A path that opens the file.
    pub path: String,
    /// The path from the directory of the model's own file. Empty for that file.
    pub relative_path: String,
    /// Its part of [`Source::text`].
    pub span: Span,
}

/// The outcome of reading the file that an `import` or a `refines` names.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    /// The span of the string literal.
    pub path: Span,
    /// An index into [`Source::files`], or the reason why the file was not read.
    pub target: Result<usize, String>,
    /// Whether it is the system of a `refines`, whose members do not join those of the importer.
    pub is_abstract: bool,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let name = name.into();
        let mut source = Self {
            name: name.clone(),
            text: String::new(),
            language: Language::from_extension(name.as_ref()).unwrap_or_default(),
            line_starts: Vec::new(),
            files: Vec::new(),
            imports: Vec::new(),
        };
        source.append_file(name, String::new(), text);
        source
    }

    pub fn with_language(self, language: Language) -> Self {
        Self { language, ..self }
    }

    /// Returns the index of the new file.
    pub(crate) fn append_file(&mut self, path: String, relative_path: String, text: &str) -> usize {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
        // The separator gives the end of each file an offset and a line of its own.
        if !self.files.is_empty() {
            self.text.push('\n');
        }
        let start = self.text.len() as u32;
        self.line_starts.push(start);
        self.line_starts.extend(text.match_indices('\n').map(|(offset, _)| start + offset as u32 + 1));
        self.text.push_str(&text);
        self.files.push(SourceFile { path, relative_path, span: Span { start, end: self.text.len() as u32 } });
        self.files.len() - 1
    }

    /// The model's own file, and then those that it imports, directly or not.
    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    /// Returns the index in [`Self::files`] of the file in which `span` starts.
    pub fn find_file(&self, span: Span) -> usize {
        self.files.partition_point(|file| file.span.start <= span.start) - 1
    }

    /// The text of the model's own file, and that of the imported files.
    pub(crate) fn split_text(&self) -> (&str, &str) {
        self.text.split_at(self.files[0].span.end as usize)
    }

    /// The imports that `file` itself declares.
    pub(crate) fn list_imports(&self, file: usize) -> impl Iterator<Item = &Import> {
        self.imports.iter().filter(move |import| self.find_file(import.path) == file)
    }

    /// The file that the string literal at `path` names, if it was read.
    pub(crate) fn find_target(&self, path: Span) -> Option<usize> {
        self.imports.iter().find(|import| import.path == path)?.target.clone().ok()
    }

    /// Returns `file` and the files that it imports, directly or not, each after its own imports.
    pub(crate) fn sort_imports_first(&self, file: usize) -> Vec<usize> {
        fn visit(source: &Source, file: usize, order: &mut Vec<usize>) {
            if !order.contains(&file) {
                source
                    .list_imports(file)
                    .filter(|import| !import.is_abstract)
                    .flat_map(|import| &import.target)
                    .for_each(|&target| visit(source, target, order));
                order.push(file);
            }
        }
        let mut order = Vec::new();
        visit(self, file, &mut order);
        order
    }

    /// Returns the 1-based line of [`Self::text`] on which `span` starts. It identifies a line across files.
    pub(crate) fn get_text_line(&self, span: Span) -> u32 {
        self.line_starts.partition_point(|&start| start <= span.start) as u32
    }

    /// Returns the 1-based line of its file on which `span` starts.
    pub fn get_line(&self, span: Span) -> u32 {
        self.get_text_line(span) + 1 - self.get_text_line(self.files[self.find_file(span)].span)
    }

    /// Returns the line on which `span` starts, with its file, for a message.
    pub fn locate_line(&self, span: Span) -> Line<'_> {
        Line { import: self.find_import(span).map(|file| &*file.relative_path), number: self.get_line(span) }
    }

    /// Returns the file in which `span` starts, unless that is the model's own.
    pub fn find_import(&self, span: Span) -> Option<&SourceFile> {
        self.files[1..].get(self.find_file(span).checked_sub(1)?)
    }

    /// The path of the file in which `span` starts.
    pub fn get_path(&self, span: Span) -> &str {
        self.find_import(span).map_or(&self.name, |file| &file.path)
    }

    pub fn get_position(&self, span: Span) -> Position {
        let line_prefix =
            &self.text[self.line_starts[self.get_text_line(span) as usize - 1] as usize..span.start as usize];
        Position {
            file: self.find_file(span) as u32,
            line: self.get_line(span),
            column: line_prefix.chars().count() as u32 + 1,
        }
    }

    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }
}
