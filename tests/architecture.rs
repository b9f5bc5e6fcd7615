//! Enforces the import rules of `book/src/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use walkdir::WalkDir;

/// A module may import only those before it.
const LAYERS: [&str; 12] =
    ["support", "frontend", "ir", "state", "engine", "temporal", "search", "trail", "report", "checker", "lsp", "cli"];
/// The submodules of these, and their `mod.rs`, have no import cycle.
const ACYCLIC_MODULES: [&str; 3] = ["engine", "search", "cli"];

type ItemPath = Vec<String>;

/// The paths into the crate that non-test code names.
#[derive(Default)]
struct Imports {
    /// Each importing module, with the absolute path that it names.
    edges: BTreeSet<(ItemPath, ItemPath)>,
    /// The target path of each name that a `use` introduces.
    aliases: BTreeMap<ItemPath, ItemPath>,
    modules: BTreeSet<ItemPath>,
}

struct ImportVisitor<'a> {
    imports: &'a mut Imports,
    module: ItemPath,
    submodules: BTreeSet<String>,
}

fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    let is_cfg_test = |list: &syn::MetaList| list.path.is_ident("cfg") && list.tokens.to_string() == "test";
    attributes.iter().any(|attribute| attribute.meta.require_list().is_ok_and(is_cfg_test))
}

impl ImportVisitor<'_> {
    /// `None` for a path into another crate, or one that starts with an imported name.
    fn to_absolute(&self, path: &[String]) -> Option<ItemPath> {
        let parent_count = path.iter().take_while(|segment| *segment == "super").count();
        match path.first()?.as_str() {
            "crate" => Some(path[1..].to_vec()),
            "self" if path.len() > 1 => Some([&self.module, &path[1..]].concat()),
            "super" => Some([&self.module[..self.module.len() - parent_count], &path[parent_count..]].concat()),
            first if path.len() > 1 && self.submodules.contains(first) => Some([&self.module, path].concat()),
            _ => None,
        }
    }

    fn record_use(&mut self, prefix: &[String], tree: &syn::UseTree, is_reexport: bool) {
        let append = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
        let (path, name) = match tree {
            syn::UseTree::Path(path) => return self.record_use(&append(&path.ident), &path.tree, is_reexport),
            syn::UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.record_use(prefix, item, is_reexport));
                return;
            }
            syn::UseTree::Name(name) => (append(&name.ident), name.ident.to_string()),
            syn::UseTree::Rename(rename) => (append(&rename.ident), rename.rename.to_string()),
            syn::UseTree::Glob(_) => ([prefix, &["*".into()]].concat(), "*".into()),
        };
        let Some(path) = self.to_absolute(&path) else { return };
        // A re-export only gives an item a second path. Whoever uses that path imports the item.
        if !is_reexport {
            self.imports.edges.insert((self.module.clone(), path.clone()));
        }
        self.imports.aliases.insert([&self.module[..], &[name]].concat(), path);
    }

    fn record_path(&mut self, path: &[String]) {
        let local_name = [&self.module, &path[..1]].concat();
        let imported = self.imports.aliases.contains_key(&local_name).then_some(local_name);
        if let Some(path) = self.to_absolute(path).or(imported) {
            self.imports.edges.insert((self.module.clone(), path));
        }
    }
}

impl Visit<'_> for ImportVisitor<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if !is_test_only(&item.attrs) {
            self.module.push(item.ident.to_string());
            self.imports.modules.insert(self.module.clone());
            visit::visit_item_mod(self, item);
            self.module.pop();
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_test_only(&item.attrs) {
            let is_reexport =
                matches!(item.vis, syn::Visibility::Public(_)) || matches!(item.vis, syn::Visibility::Restricted(_));
            self.record_use(&[], &item.tree, is_reexport);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.record_path(&path.segments.iter().map(|segment| segment.ident.to_string()).collect_vec());
        visit::visit_path(self, path);
    }

    /// `syn` does not parse the arguments of macros.
    fn visit_macro(&mut self, invocation: &syn::Macro) {
        let text = invocation.tokens.to_string().replace(" :: ", "::");
        for word in text.split(|character: char| !character.is_alphanumeric() && !"_:".contains(character)) {
            self.record_path(&word.split("::").map(String::from).collect_vec());
        }
    }
}

impl Imports {
    fn from_files(files: impl IntoIterator<Item = (ItemPath, String)>) -> Self {
        let mut imports = Self::default();
        for (module, text) in files.into_iter().sorted() {
            // Parents sort first, so a module that is not declared yet is test-only.
            if module.is_empty() || imports.modules.contains(&module) {
                let file = syn::parse_file(&text).unwrap();
                let get_name = |item: &syn::Item| match item {
                    syn::Item::Mod(submodule) => Some(submodule.ident.to_string()),
                    _ => None,
                };
                let submodules = file.items.iter().filter_map(get_name).collect();
                ImportVisitor { imports: &mut imports, module, submodules }.visit_file(&file);
            }
        }
        imports
    }

    fn from_source_directory() -> Self {
        let paths = WalkDir::new("src").into_iter().map(|entry| entry.unwrap().into_path());
        let paths = paths.filter(|path| path.extension() == Some("rs".as_ref()) && !path.ends_with("src/main.rs"));
        Self::from_files(paths.map(|path| {
            let stem = path.with_extension("");
            let segments = stem.iter().skip(1).map(|segment| segment.to_string_lossy().into_owned());
            (
                segments.filter(|segment| segment != "mod" && segment != "lib").collect(),
                fs::read_to_string(path).unwrap(),
            )
        }))
    }

    /// Follows re-exports to the item's definition.
    fn resolve(&self, path: &[String]) -> ItemPath {
        let mut prefixes = (1..=path.len()).map(|length| &path[..length]);
        let alias = prefixes
            .find(|prefix| !self.modules.contains(*prefix) && prefix.last().is_some_and(|segment| segment != "*"));
        match alias.and_then(|alias| Some((alias.len(), self.aliases.get(alias)?))) {
            Some((length, target)) => self.resolve(&[target, &path[length..]].concat()),
            None => path.to_vec(),
        }
    }

    fn find_upward_imports(&self) -> Vec<String> {
        let get_layer = |path: &[String]| {
            let layer = LAYERS.iter().position(|layer| *layer == path[0]);
            layer.unwrap_or_else(|| panic!("`{}` is in no layer", path.join("::")))
        };
        let edges = self.edges.iter().filter(|(module, _)| !module.is_empty());
        let resolved = edges.map(|(module, path)| (module, self.resolve(path)));
        resolved
            .filter(|(module, path)| get_layer(module) < get_layer(path))
            .map(|(module, path)| format!("{} imports {}", module.join("::"), path.join("::")))
            .collect()
    }

    /// The edges that lie on a cycle among the submodules of `parent`.
    fn find_cyclic_imports(&self, parent: &str) -> Vec<String> {
        let get_submodule = |path: &[String]| {
            let submodule = path.get(..2).and_then(|prefix| self.modules.get(prefix));
            (path.first()? == parent).then(|| submodule.map_or("mod.rs", |submodule| submodule[1].as_str()))
        };
        let mut graph = DiGraphMap::<&str, BTreeSet<&str>>::new();
        for (module, path) in &self.edges {
            if let Some((from, to)) = get_submodule(module).zip(get_submodule(&self.resolve(path)))
                && from != to
            {
                let mut names = graph.remove_edge(from, to).unwrap_or_default();
                names.extend(path.last().map(String::as_str));
                graph.add_edge(from, to, names);
            }
        }
        let components = kosaraju_scc(&graph);
        graph
            .all_edges()
            .filter(|(from, to, _)| components.iter().any(|nodes| nodes.contains(from) && nodes.contains(to)))
            .map(|(from, to, names)| format!("{parent}: {from} imports {to} ({})", names.iter().format(", ")))
            .sorted()
            .collect()
    }
}

#[test]
fn modules_import_only_lower_layers() {
    let violations = Imports::from_source_directory().find_upward_imports();
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn submodules_have_no_import_cycle() {
    let imports = Imports::from_source_directory();
    let violations = ACYCLIC_MODULES.iter().flat_map(|parent| imports.find_cyclic_imports(parent)).collect_vec();
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn upward_imports_and_cycles_are_found_through_reexports() {
    let files = [
        ("", "mod report; mod search; pub use report::Report;"),
        ("report", "pub struct Report;"),
        ("search", "mod bfs; mod visited; pub use bfs::Driver;"),
        ("search::bfs", "use super::visited::Table; fn run() { assert!(crate::Report::is_empty()); }"),
        ("search::visited", "use super::Driver; #[cfg(test)] mod tests { use crate::report::text; }"),
    ];
    let imports = Imports::from_files(
        files.map(|(module, text)| (module.split_terminator("::").map(String::from).collect(), text.into())),
    );
    assert_eq!(imports.find_upward_imports(), ["search::bfs imports report::Report::is_empty"]);
    assert_eq!(
        imports.find_cyclic_imports("search"),
        ["search: bfs imports visited (Table)", "search: visited imports bfs (Driver)"]
    );
}
