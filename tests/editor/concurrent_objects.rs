//! Navigation from the names in `linearizable` and `lockfree`.

use serde_json::json;

use crate::client::Client;

const MODEL: &str = "system Main {
  function reset() { skip; }
  function specReset() { skip; }
  linearizable history: reset -> specReset;
  lockfree progress: reset;
}
";

#[test]
fn operations_and_specifications_are_references_to_their_functions() {
    let uri = "file:///model.bir";
    let mut client = Client::spawn();
    client.initialize(json!({}));
    let document = json!({ "uri": uri, "languageId": "bir", "version": 0, "text": MODEL });
    client.notify("textDocument/didOpen", json!({ "textDocument": document }));
    client.read_json();
    for (character, line, occurrence_count) in [(25, 1, 3), (35, 2, 2)] {
        let position = json!({ "line": 3, "character": character });
        let parameters = json!({ "textDocument": { "uri": uri }, "position": position, "newName": "clear" });
        let definition = client.request("textDocument/definition", parameters.clone()).unwrap();
        assert_eq!(definition["range"]["start"], json!({ "line": line, "character": 11 }));
        let changes = &client.request("textDocument/rename", parameters).unwrap()["changes"];
        assert_eq!(changes[uri].as_array().unwrap().len(), occurrence_count, "{changes}");
    }
}
