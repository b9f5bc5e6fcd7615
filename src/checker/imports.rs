//! Reads the files that a model imports.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::frontend::source::{Import, Language, Source, Span};
use crate::frontend::syntax::{self, MAX_BYTES};

const MAX_IMPORT_DEPTH: usize = 64;
pub(super) const MAX_FILES: usize = 256;

/// Returns the text to use in place of the file at a canonical path, if there is one.
pub type Overlay<'a> = &'a dyn Fn(&Path) -> Option<String>;

struct ImportLoader<'a> {
    source: Source,
    overlay: Overlay<'a>,
    /// The canonical path of each file of `source`.
    identities: Vec<PathBuf>,
    /// The files whose imports are being read, from the model's own.
    importers: Vec<usize>,
}

/// The path that identifies a file under all its names, or `path` itself if there is no such file.
pub fn get_file_identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Appends the imported files to `source`, unless it has them. A failure is recorded, and reported when it is parsed.
pub fn load_imports(source: Source, overlay: Overlay) -> Source {
    if source.language != Language::Bir || !source.imports.is_empty() || source.text.len() > MAX_BYTES {
        return source;
    }
    let identities = vec![get_file_identity(Path::new(&source.name))];
    let mut loader = ImportLoader { source, overlay, identities, importers: Vec::new() };
    loader.load_imports_of(0);
    loader.source
}

/// The path `import`, which is relative to the directory of `importer`, without `.` components.
pub(super) fn resolve_path(importer: &str, import: &str) -> PathBuf {
    let path = Path::new(importer).parent().unwrap_or(Path::new("")).join(import);
    path.components().filter(|component| *component != Component::CurDir).collect()
}

impl ImportLoader<'_> {
    fn load_imports_of(&mut self, file: usize) {
        self.importers.push(file);
        for syntax::ImportPath { span, path, is_abstract } in syntax::find_imports(&self.source, file) {
            let target = self.load_file(span, &path);
            self.source.imports.push(Import { path: span, target, is_abstract });
        }
        self.importers.pop();
    }

    /// Returns the index of the file that the literal at `span` names.
    fn load_file(&mut self, span: Span, import: &str) -> Result<usize, String> {
        // No output may be named `*.bir`, so none can replace an import.
        if !import.ends_with(".bir") || import.contains(char::is_control) {
            return Err("the name of an imported file ends in `.bir`, and has no control characters".into());
        }
        let importer = &self.source.files()[self.source.find_file(span)];
        let path = resolve_path(&importer.path, import);
        let relative_path = resolve_path(&importer.relative_path, import);
        let identity = get_file_identity(&path);
        if let Some(file) = self.identities.iter().position(|known| *known == identity) {
            let is_cyclic = self.importers.contains(&file);
            return if is_cyclic { Err("this closes a cycle of imports".into()) } else { Ok(file) };
        }
        if self.importers.len() > MAX_IMPORT_DEPTH {
            return Err(format!("imports are nested more than {MAX_IMPORT_DEPTH} deep"));
        }
        if self.identities.len() == MAX_FILES {
            return Err(format!("a model has at most {MAX_FILES} files"));
        }
        let text = (self.overlay)(&identity).map_or_else(|| self.read_file(&path), Ok)?;
        let file = self.source.append_file(path.display().to_string(), relative_path.display().to_string(), &text);
        self.identities.push(identity);
        self.load_imports_of(file);
        Ok(file)
    }

    fn read_file(&self, path: &Path) -> Result<String, String> {
        String::from_utf8(read_bytes(&self.source, path)?)
            .map_err(|_| format!("`{}` is not UTF-8 text", path.display()))
    }
}

/// Reads a further file of `source`.
pub(super) fn read_bytes(source: &Source, path: &Path) -> Result<Vec<u8>, String> {
    let describe_error = |error: std::io::Error| format!("`{}`: {error}", path.display());
    // Opening a pipe could block for ever.
    if !fs::metadata(path).map_err(describe_error)?.is_file() {
        return Err(format!("`{}` is not a regular file", path.display()));
    }
    let max_bytes = MAX_BYTES.saturating_sub(source.text.len() + 1);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(describe_error)?;
    if bytes.len() > max_bytes {
        return Err(format!("the model's files are larger than {} MiB in all", MAX_BYTES >> 20));
    }
    Ok(bytes)
}
