//! Checks the example output in the README and the book. `UPDATE_MANUAL=1 cargo test --test cli manual` regenerates it.
//!
//! A block whose first line is `// NAME.bir`, `// NAME.pml` or `# NAME.toml` becomes that file, and each `$ bir …` in a `console` block
//! is run.

use std::fs;
use std::os::unix::fs::symlink;

use crate::TestDirectory;

#[test]
fn documented_examples_match_the_actual_output() {
    let chapters = fs::read_dir("book/src").unwrap().map(|entry| entry.unwrap().path().display().to_string());
    for page in &chapters.filter(|path| path.ends_with(".md")).chain(["README.md".into()]).collect::<Vec<_>>() {
        let documented = fs::read_to_string(page).unwrap();
        let directory = TestDirectory::with_model("");
        symlink(fs::canonicalize("models").unwrap(), directory.resolve_path("models")).unwrap();
        let actual =
            documented.split("```").map(|block| regenerate_block(&directory, block)).collect::<Vec<_>>().join("```");
        if std::env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(page, &actual).unwrap();
        } else {
            let difference = documented.lines().zip(actual.lines()).find(|(documented, actual)| documented != actual);
            assert!(documented == actual, "{page} is out of date (UPDATE_MANUAL=1 writes it again): {difference:#?}");
        }
    }
}

#[test]
fn tests_cited_in_the_book_exist() {
    let files = ["src", "tests"].into_iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path());
    let code: String = files
        .filter(|path| path.extension() == Some("rs".as_ref()))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let (_, table) = include_str!("../../book/src/verified.md").split_once("| promise |").unwrap();
    for name in
        table.lines().filter_map(|row| row.split('|').nth(2)).flat_map(|cell| cell.split('`').skip(1).step_by(2))
    {
        assert!(
            fs::exists(name).unwrap()
                || code.contains(&format!("#[test]\nfn {name}("))
                || code.contains(&format!("#[test]\n    fn {name}(")),
            "{name}"
        );
    }
}

/// Returns `block`, the text between two code fences, with its console output regenerated. Writes a named block
/// to `directory`.
fn regenerate_block(directory: &TestDirectory, block: &str) -> String {
    for (language, comment, extension) in [("bir", "//", ".bir"), ("promela", "//", ".pml"), ("toml", "#", ".toml")] {
        if let Some(text) = block.strip_prefix(&format!("{language}\n"))
            && let Some(name) = text.lines().next().and_then(|line| line.strip_prefix(comment))
            && name.ends_with(extension)
        {
            directory.write(name.trim(), text);
        }
    }
    let Some(session) = block.strip_prefix("console\n") else { return block.into() };
    let mut actual = String::from("console\n");
    for command in session.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let output = match command.split_once(' ') {
            Some(("bir", arguments)) => directory.run_bir(arguments).stdout,
            Some(("cat", file)) => directory.read(file),
            _ => panic!("cannot run `{command}`"),
        };
        actual += &format!("$ {command}\n{output}");
    }
    actual
}
