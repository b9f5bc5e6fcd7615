//! Loading of valid and invalid plugin libraries.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bir_ext::provider::{Argument, Fragment, Item, Outcome};
use bircheck::engine::plugin;
use bircheck::frontend::diagnostic::Diagnostic;
use tempfile::tempdir;

/// Returns the path of a dev-dependency plugin, which cargo builds next to the test executable.
fn get_plugin_path(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}bir_ext_{name}{DLL_SUFFIX}"))
}

fn get_load_error(files: &[PathBuf]) -> Diagnostic {
    plugin::providers(files).err().expect("the plugin was accepted")
}

fn compile_library(directory: &Path, source: &str) -> PathBuf {
    fs::write(directory.join("library.rs"), source).unwrap();
    let arguments = ["--edition=2024", "--crate-type=cdylib", "library.rs", "-o", "library.so"];
    assert!(Command::new("rustc").current_dir(directory).args(arguments).status().unwrap().success());
    directory.join("library.so")
}

#[test]
fn loaded_and_linked_providers_have_equal_descriptions() {
    let loaded = plugin::load(&get_plugin_path("example")).unwrap();
    let linked = [bir_ext_example::cache::provider(), bir_ext_example::clock::provider()];
    assert!(
        loaded.iter().map(|provider| provider.description()).eq(linked.iter().map(|provider| provider.description()))
    );
}

#[test]
fn calls_callbacks_and_values_cross_the_plugin_abi() {
    let providers = plugin::providers(&[get_plugin_path("example")]).unwrap();
    let cache = providers.iter().find(|provider| provider.description().name == "Cache").unwrap();
    const CREATE: usize = 0;
    const GET: usize = 1;
    const INVERSE: usize = 3;
    let Outcome::Done { result: Some(empty), .. } = cache.call(CREATE, &[Argument::Word(2)], &[]) else { panic!() };

    let arguments = [empty, Argument::Word(7)];
    assert_eq!(cache.call(GET, &arguments, &[]), Outcome::Ask { parameter: 2, arguments: vec![] });
    let Outcome::Done { receiver: Some(filled), result } = cache.call(GET, &arguments, &[70]) else { panic!() };
    assert_eq!(result, Some(Argument::Word(70)));
    assert_eq!(cache.elements(0, &filled), Ok(vec![7]));
    let create_text_fragment = |text: &str| Fragment::Text(text.to_owned());
    let key = Fragment::Element(0, 7);
    let value = Fragment::Element(1, 70);
    assert_eq!(
        cache.show(0, &filled),
        [
            create_text_fragment("(entries: [("),
            key,
            create_text_fragment(", "),
            value,
            create_text_fragment(")], capacity: 2)")
        ]
    );

    // The old value is now a key, so it is tagged with type variable 0.
    let inverted = cache.call(INVERSE, &[Argument::Value(filled)], &[]);
    let Outcome::Done { result: Some(Argument::Value(inverted)), .. } = inverted else { panic!("{inverted:?}") };
    assert!(inverted.contains(&Item::Element(0, 70)) && inverted.contains(&Item::Element(1, 7)));
}

#[test]
fn a_panic_becomes_a_failure_with_message_and_location() {
    let providers = plugin::providers(&[get_plugin_path("broken")]).unwrap();
    let panicking = providers.iter().find(|provider| provider.description().name == "Panicking").unwrap();
    let Outcome::Fail(message) = panicking.call(0, &[Argument::Word(3)], &[]) else { panic!() };
    assert!(message.contains("effects.rs:") && message.ends_with("3 is odd"), "{message}");
    let halved = Outcome::Done { receiver: None, result: Some(Argument::Word(2)) };
    assert_eq!(panicking.call(0, &[Argument::Word(4)], &[]), halved);
}

#[test]
fn non_plugin_files_are_rejected() {
    let directory = tempdir().unwrap();
    let text = directory.path().join("text.so");
    assert_eq!(get_load_error(std::slice::from_ref(&text)).code, "plugin-not-found");
    fs::write(&text, "not a library").unwrap();
    assert_eq!(get_load_error(&[text]).code, "not-a-plugin");
    assert_eq!(get_load_error(&[directory.path().to_owned()]).code, "not-a-plugin");
    assert!(
        get_load_error(&[compile_library(directory.path(), "")]).message.ends_with("it has no symbol `bir_plugin`")
    );
}

#[test]
fn a_truncated_library_is_rejected() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("truncated.so");
    let mut library = fs::read(get_plugin_path("example")).unwrap();
    let assert_refused = |content: &[u8]| {
        fs::write(&path, content).unwrap();
        assert_eq!(get_load_error(std::slice::from_ref(&path)).code, "not-a-plugin", "{} bytes", content.len());
    };
    for length in [0, 8, 40, 1_000, 20_000, library.len() / 2, library.len() - 1] {
        assert_refused(&library[..length]);
    }
    // Without a section table, only the segments show the truncation. These are ELF64's `e_shoff` and `e_shnum`.
    library[0x28..0x30].fill(0);
    library[0x3C..0x40].fill(0);
    assert_refused(&library[..20_000]);
}

#[test]
fn a_different_abi_version_is_rejected() {
    let directory = tempdir().unwrap();
    let source = r#"#[unsafe(no_mangle)] extern "C" fn bir_plugin() -> &'static u32 { &999 }"#;
    let diagnostic = get_load_error(&[compile_library(directory.path(), source)]);
    assert_eq!(diagnostic.code, "plugin-abi-version");
    assert!(diagnostic.message.contains("version 999"), "{}", diagnostic.message);
}

#[test]
fn duplicate_provider_names_are_rejected() {
    let diagnostic = get_load_error(&[get_plugin_path("example"), get_plugin_path("example")]);
    assert!(diagnostic.message.starts_with("two extensions are named `Cache`"), "{}", diagnostic.message);
    let linked_twice = plugin::guard_providers([bir_ext::standard(), bir_ext::standard()].concat());
    assert_eq!(linked_twice.err().unwrap().code, "duplicate-provider");
}
