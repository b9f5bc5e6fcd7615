//! Diagnostics, navigation and renames across the files of a model.

use std::fs;

use serde_json::json;

use crate::client::Client;

const MODULE: &str = "module Shared {\n  int total;\n}\n";
const IMPORTER: &str = "system Main {\n  import \"shared.bir\";\n  invariant small: total < 2;\n}\n";

#[test]
fn navigation_renames_and_diagnostics_cross_files() {
    let directory = tempfile::TempDir::new().unwrap();
    let root = directory.path().canonicalize().unwrap();
    let [module_uri, first_uri, second_uri] =
        [("shared", MODULE), ("first", IMPORTER), ("second", IMPORTER)].map(|(name, text)| {
            let path = root.join(name).with_extension("bir");
            fs::write(&path, text).unwrap();
            format!("file://{}", path.display())
        });
    let open = |client: &mut Client, uri: &str, text: &str| {
        client.notify(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": uri, "languageId": "bir", "version": 0, "text": text } }),
        );
    };
    let mut client = Client::spawn();
    client.initialize(json!({}));
    open(&mut client, &first_uri, IMPORTER);
    assert_eq!(client.read_json()["params"]["diagnostics"], json!([]));

    let parameters =
        json!({ "textDocument": { "uri": first_uri }, "position": { "line": 2, "character": 20 }, "newName": "sum" });
    let definition = client.request("textDocument/definition", parameters.clone()).unwrap();
    assert_eq!(
        (&definition["uri"], &definition["range"]["start"]),
        (&json!(module_uri), &json!({ "line": 1, "character": 6 }))
    );
    assert_eq!(client.request("textDocument/references", parameters.clone()).unwrap().as_array().unwrap().len(), 2);
    let changes = &client.request("textDocument/rename", parameters.clone()).unwrap()["changes"];
    for (uri, line) in [(&module_uri, 1), (&first_uri, 2), (&second_uri, 2)] {
        assert_eq!(changes[uri].as_array().unwrap().len(), 1, "{changes}");
        assert_eq!(changes[uri][0]["range"]["start"]["line"], line);
    }
    fs::write(root.join("second.bir"), IMPORTER.replace("  invariant", "  int sum; invariant")).unwrap();
    assert!(client.request("textDocument/rename", parameters).unwrap_err().contains("second.bir"));

    // The unsaved text of the module counts, and its error appears at the `import`.
    open(&mut client, &module_uri, &MODULE.replace("int total;", "int total; Missing other;"));
    let notifications = [client.read_json(), client.read_json()];
    let published = notifications.iter().find(|notification| notification["params"]["uri"] == first_uri).unwrap();
    assert_eq!(published["params"]["diagnostics"][0]["range"]["start"], json!({ "line": 1, "character": 9 }));
}
