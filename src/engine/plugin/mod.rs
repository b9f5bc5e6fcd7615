//! Loads extension providers from the standard library, plugin files, or the user's own binary.

mod abort;
mod library;
mod scaffold;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bir_ext::contract::guard;
use bir_ext::provider::Provider;

pub use abort::set_abort_handler;
pub use library::load;
pub use scaffold::Scaffold;

use crate::frontend::diagnostic::Diagnostic;

/// Compiles the manual's Rust code as documentation tests.
#[cfg(doctest)]
#[doc = include_str!("../../../book/src/plugins.md")]
struct PluginManual;

pub type Providers = Vec<Arc<dyn Provider>>;

/// The standard extensions and those of the plugin files, wrapped as by [`guard_providers`].
pub fn providers(files: &[PathBuf]) -> Result<Providers, Diagnostic> {
    let mut all_providers = with_origin(bir_ext::standard(), "the standard library");
    for file in files {
        all_providers.extend(with_origin(load(file)?, &format!("`{}`", file.display())));
    }
    validate_providers(all_providers)
}

/// Validates that the providers have distinct names and well-formed descriptions, and wraps them so that a call that
/// panics or violates the contract returns [`Fail`](bir_ext::provider::Outcome::Fail).
pub fn guard_providers(providers: Providers) -> Result<Providers, Diagnostic> {
    validate_providers(with_origin(providers, "this program"))
}

fn with_origin(providers: Providers, origin: &str) -> Vec<(Arc<dyn Provider>, String)> {
    providers.into_iter().map(|provider| (provider, origin.to_owned())).collect()
}

fn validate_providers(providers: Vec<(Arc<dyn Provider>, String)>) -> Result<Providers, Diagnostic> {
    let mut origins = HashMap::new();
    let validate_provider = |(provider, origin): (Arc<dyn Provider>, String)| {
        let name = provider.description().name.clone();
        if let Some(first) = origins.insert(name.clone(), origin.clone()) {
            let message = format!("two extensions are named `{name}`: one from {first}, and one from {origin}");
            return Err(Diagnostic::error("duplicate-provider", message)
                .with_help("leave one out, or rename it with `#[extension(name = \"…\")]`"));
        }
        guard(provider).map_err(|reason| {
            let message = format!("extension `{name}` from {origin} is malformed: {reason}");
            Diagnostic::error("malformed-provider", message)
        })
    };
    providers.into_iter().map(validate_provider).collect()
}
