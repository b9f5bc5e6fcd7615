//! The files around the open documents: references and renames cover every model that shares a declaration.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gen_lsp_types::{Location, Position, TextEdit, Uri};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use walkdir::WalkDir;

use super::analysis::Analysis;
use crate::checker::imports::{get_file_identity, load_imports};
use crate::frontend::sema::outline::{DeclarationKind, SymbolId};
use crate::frontend::source::{Source, Span};
use crate::frontend::syntax::MAX_BYTES;

const PATH_ESCAPE_SET: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The path of a `file:` URI.
pub fn to_path(uri: &Uri) -> Option<PathBuf> {
    let path = percent_decode_str(uri.0.strip_prefix("file://")?).decode_utf8().ok()?;
    // A drive letter follows the first slash.
    Some(if cfg!(windows) { path.trim_start_matches('/') } else { &path }.into())
}

pub fn to_uri(path: &Path) -> Uri {
    let path = path.to_string_lossy().trim_start_matches(r"\\?\").replace(std::path::MAIN_SEPARATOR, "/");
    Uri(format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), PATH_ESCAPE_SET)))
}

/// The text of the open documents, which takes precedence over their files.
pub struct Workspace {
    /// By canonical path.
    pub documents: HashMap<PathBuf, (Uri, String)>,
    /// The directory that the editor has opened.
    pub root: Option<PathBuf>,
}

impl Workspace {
    pub fn find_open_text(&self, identity: &Path) -> Option<String> {
        self.documents.get(identity).map(|(_, text)| text.clone())
    }

    /// The open documents, and the models below the root or, without one, beside `file`.
    fn list_models(&self, file: &Path) -> Vec<PathBuf> {
        let walk = match &self.root {
            Some(root) => WalkDir::new(root),
            None => WalkDir::new(file.parent().unwrap_or(file)).max_depth(1),
        };
        let entries = walk
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let models = entries
            .flatten()
            .filter(|entry| entry.file_type().is_file() && entry.path().extension() == Some("bir".as_ref()));
        let models = models.filter(|entry| entry.metadata().is_ok_and(|metadata| metadata.len() <= MAX_BYTES as u64));
        models
            .map(|entry| get_file_identity(entry.path()))
            .chain(self.documents.keys().cloned())
            .sorted()
            .dedup()
            .collect()
    }

    /// Calls `visit` on `analysis` and on each other model that includes the declaration of `symbol`, with that model's
    /// URI and its symbol for the declaration.
    fn visit_models(
        &self,
        uri: &Uri,
        analysis: &Analysis,
        symbol: SymbolId,
        mut visit: impl FnMut(&Uri, &Analysis, SymbolId) -> Result<(), String>,
    ) -> Result<(), String> {
        visit(uri, analysis, symbol)?;
        let (Some(declaration), Some(path)) = (analysis.outline.symbols[symbol].span, to_path(uri)) else {
            return Ok(());
        };
        let file = &analysis.source.files()[analysis.source.find_file(declaration)];
        let identity = get_file_identity(Path::new(&file.path));
        // A model that refines the file has none of its symbols, but its mapping relies on the names of these kinds.
        let is_in_mapping = matches!(
            analysis.outline.symbols[symbol].kind,
            DeclarationKind::Global
                | DeclarationKind::Constants
                | DeclarationKind::Constant
                | DeclarationKind::Element
                | DeclarationKind::Field
        );
        for model in self.list_models(&identity).into_iter().filter(|model| *model != get_file_identity(&path)) {
            let Some(text) = self.find_open_text(&model).or_else(|| std::fs::read_to_string(&model).ok()) else {
                continue;
            };
            let source = load_imports(Source::new(model.to_string_lossy(), &text), &|path| self.find_open_text(path));
            let mut imports = source.files()[1..].iter();
            let Some(shared_file) = imports.find(|file| get_file_identity(Path::new(&file.path)) == identity) else {
                continue;
            };
            let start = shared_file.span.start + declaration.start - file.span.start;
            let span = Span { start, end: start + declaration.end - declaration.start };
            let importer = Analysis::new(source, text.starts_with('\u{feff}'), &analysis.providers, None);
            let symbol = importer.outline.symbols.position(|symbol| symbol.span == Some(span));
            if let Some(symbol) = symbol {
                visit(&to_uri(&model), &importer, symbol).map_err(|reason| format!("{}: {reason}", model.display()))?;
            } else if is_in_mapping {
                return Err(format!("{}: its `refines` may depend on this name", model.display()));
            }
        }
        Ok(())
    }

    /// Removes duplicates, and names each open document as the editor does.
    fn normalize_locations(&self, locations: Vec<Location>) -> Vec<Location> {
        let normalize = |location: Location| {
            let document = to_path(&location.uri).and_then(|path| self.documents.get(&get_file_identity(&path)));
            Location { uri: document.map_or(location.uri, |(uri, _)| uri.clone()), ..location }
        };
        let get_key =
            |location: &Location| (location.uri.clone(), location.range.start.line, location.range.start.character);
        locations.into_iter().map(normalize).unique_by(get_key).collect()
    }

    pub fn find_references(
        &self,
        uri: &Uri,
        analysis: &Analysis,
        position: Position,
        include_declaration: bool,
    ) -> Vec<Location> {
        let Some((_, symbol)) = analysis.find_symbol_at(position) else { return Vec::new() };
        let mut locations = Vec::new();
        _ = self.visit_models(uri, analysis, symbol, |uri, model, symbol| {
            let is_included = |&span: &Span| include_declaration || Some(span) != model.outline.symbols[symbol].span;
            locations.extend(
                model.find_reference_spans(symbol).filter(is_included).map(|span| model.to_location(uri, span)),
            );
            Ok(())
        });
        self.normalize_locations(locations)
    }

    pub fn rename_symbol(
        &self,
        uri: &Uri,
        analysis: &Analysis,
        position: Position,
        name: &str,
    ) -> Result<HashMap<Uri, Vec<TextEdit>>, String> {
        let (_, symbol) = analysis.find_rename_target(position)?;
        let mut locations = Vec::new();
        self.visit_models(uri, analysis, symbol, |uri, model, symbol| {
            locations.extend(model.find_reference_spans(symbol).map(|span| model.to_location(uri, span)));
            model.validate_rename(symbol, name)
        })?;
        let to_edit = |Location { uri, range }| (uri, TextEdit { range, new_text: name.into() });
        Ok(self.normalize_locations(locations).into_iter().map(to_edit).into_group_map())
    }
}
