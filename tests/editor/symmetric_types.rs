//! Symmetric types in the language server.

use serde_json::json;

use crate::client::Client;

#[test]
fn a_symmetric_type_is_renamed_and_its_arrays_are_checked() {
    let text = "system M {
symmetric Node[3];
int[] term := new int[Node];
active [Node] thread T(Node me) {
with n in Node do term[n] := term[me]; end
term[0] := 1;
}
}";
    let uri = "untitled:m";
    let mut client = Client::spawn();
    client.initialize(json!({}));
    let document = json!({ "uri": uri, "languageId": "bir", "version": 0, "text": text });
    client.notify("textDocument/didOpen", json!({ "textDocument": document }));
    let diagnostic = &client.read_json()["params"]["diagnostics"][0];
    assert_eq!((&diagnostic["code"], &diagnostic["range"]["start"]["line"]), (&json!("asymmetric-use"), &json!(5)));

    let document = json!({ "uri": uri, "version": 1 });
    let change = json!({ "text": text.replace("term[0]", "term[me]") });
    client.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": [change] }));
    assert_eq!(client.read_json()["params"]["diagnostics"], json!([]));

    let position = json!({ "line": 1, "character": 11 });
    let parameters = json!({ "textDocument": { "uri": uri }, "position": position, "newName": "Peer" });
    let changes = &client.request("textDocument/rename", parameters).unwrap()["changes"][uri];
    assert_eq!(changes.as_array().unwrap().len(), 5);
}
