//! Writes a new plugin crate, with a copy of the SDK so that it needs no checkout of `bir`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::{fs, io};

use heck::ToUpperCamelCase;

use crate::frontend::diagnostic::Diagnostic;

// The manifests are stored under other names, because `cargo package` omits any directory with a `Cargo.toml`.
const TEMPLATES: [(&str, &str); 6] = [
    ("Cargo.toml", include_str!("template/plugin.toml")),
    ("sdk/Cargo.toml", include_str!("template/sdk.toml")),
    ("sdk/macros/Cargo.toml", include_str!("template/macros.toml")),
    ("src/lib.rs", include_str!("template/lib.rs.in")),
    ("example.bir", include_str!("template/example.bir.in")),
    (".gitignore", "target/\n*.trail\n"),
];

/// Library names that would clash with the SDK's or Rust's own.
const RESERVED_NAMES: [&str; 7] = ["bir_ext", "bir_ext_macros", "alloc", "core", "proc_macro", "std", "test"];

pub struct Scaffold {
    package: String,
    /// The extension's name in models.
    pub extension: String,
    /// The path of the built plugin, relative to the crate's directory.
    pub library: String,
}

impl Scaffold {
    pub fn new(package: &str) -> Result<Self, Diagnostic> {
        let library = package.replace('-', "_");
        let is_well_formed = library.starts_with(|first: char| first.is_ascii_alphabetic())
            && library.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        if !is_well_formed || RESERVED_NAMES.contains(&library.as_str()) {
            let help = if is_well_formed {
                "Rust or the SDK has a crate of that name"
            } else {
                "start with an ASCII letter, followed by letters, digits, `-` and `_`"
            };
            return Err(
                Diagnostic::error("bad-plugin-name", format!("`{package}` cannot name a plugin")).with_help(help)
            );
        }
        let mut extension = package.to_upper_camel_case();
        if bir_ext::standard().iter().any(|standard| standard.description().name == extension) {
            extension.insert_str(0, "My");
        }
        Ok(Self {
            package: package.to_owned(),
            extension,
            library: format!("target/release/{DLL_PREFIX}{library}{DLL_SUFFIX}"),
        })
    }

    /// Writes the crate to `directory`, which must not exist yet.
    pub fn write_crate(&self, directory: &Path) -> Result<(), Diagnostic> {
        fs::create_dir(directory).and_then(|()| self.write_files(directory)).map_err(|error| {
            Diagnostic::error("cannot-write-plugin", format!("cannot create `{}`: {error}", directory.display()))
        })
    }

    fn write_files(&self, directory: &Path) -> io::Result<()> {
        for (name, template) in TEMPLATES {
            let text = template
                .replace("{{package}}", &self.package)
                .replace("{{extension}}", &self.extension)
                .replace("{{library}}", &self.library)
                .replace("{{version}}", env!("CARGO_PKG_VERSION"));
            write_file(&directory.join(name), text.as_bytes())?;
        }
        bir_ext::sources()
            .into_iter()
            .try_for_each(|(name, bytes)| write_file(&directory.join("sdk").join(name), bytes))
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, bytes)
}
