//! Capability negotiation, the lifecycle, and malformed messages.

use serde_json::{Value, json};

use crate::client::{Client, URI};
use crate::{MODEL, collect_field, create_position_parameters};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
/// The last `SymbolKind` and `CompletionItemKind` of the protocol's first version.
const LAST_INITIAL_KIND: u64 = 18;

fn frame_content(content: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", content.len()).as_bytes(), content].concat()
}

fn has_only_initial_kinds(items: &Value) -> bool {
    items.as_array().unwrap().iter().all(|item| item["kind"].as_u64().unwrap() <= LAST_INITIAL_KIND)
}

#[test]
fn a_client_without_capabilities_gets_only_the_base_protocol() {
    let mut client = Client::spawn();
    let capabilities = client.initialize(json!({}));
    assert_eq!(
        [&capabilities["renameProvider"], &capabilities["semanticTokensProvider"]],
        [&json!(true), &Value::Null]
    );
    client.open_document(MODEL);

    let expected = json!({ "kind": "plaintext", "value": "int (0, 6) 𝑛\n\nHow many 🙂 there [are]." });
    assert_eq!(
        client.request_for_document("hover", create_position_parameters("+ 𝑛|;")).unwrap()["contents"],
        expected
    );

    let symbols = client.request_for_document("documentSymbol", json!({})).unwrap();
    let location_symbol = symbols.as_array().unwrap().iter().find(|symbol| symbol["name"] == "zwei").unwrap();
    assert_eq!([&location_symbol["containerName"], &location_symbol["location"]["uri"]], ["f", URI]);
    assert!(has_only_initial_kinds(&symbols), "{symbols}");

    for text_with_cursor in ["|assert", "Farbe.|GRÜN", ".. C.|N"] {
        assert!(
            has_only_initial_kinds(
                &client.request_for_document("completion", create_position_parameters(text_with_cursor)).unwrap()
            ),
            "{text_with_cursor}"
        );
    }
    assert!(
        client.request_for_document("completion", create_position_parameters("Set.|add")).unwrap()[0]["documentation"]
            .is_string()
    );

    let diagnostic = client.change_document(json!([{ "text": "system S { int a;\nint a; }" }]))[0].take();
    assert_eq!(diagnostic["relatedInformation"], Value::Null);
    assert!(diagnostic["message"].as_str().unwrap().contains("\nline 1: "), "{diagnostic}");
}

#[test]
fn declared_capabilities_are_used() {
    let (mut client, _) = Client::open(MODEL);
    assert_eq!(
        client.request_for_document("completion", create_position_parameters("Set.|add")).unwrap()[0]["documentation"]
            ["kind"],
        "markdown"
    );
    assert!(!has_only_initial_kinds(
        &client.request_for_document("completion", create_position_parameters("Farbe.|GRÜN")).unwrap()
    ));
    assert!(!has_only_initial_kinds(&client.request_for_document("documentSymbol", json!({})).unwrap()));
    let diagnostics = client.change_document(json!([{ "text": "system S { int a;\nint a; }" }]));
    assert_eq!(diagnostics[0]["relatedInformation"][0]["location"]["range"]["start"]["line"], 0);

    let mut client = Client::spawn();
    let capabilities = client.initialize(json!({ "textDocument": {
        "hover": { "contentFormat": ["plaintext", "markdown"] },
        "rename": { "prepareSupport": true },
        "semanticTokens": { "tokenTypes": ["variable", "macro", "comment"] },
    } }));
    assert_eq!(capabilities["renameProvider"]["prepareProvider"], true);
    assert_eq!(capabilities["semanticTokensProvider"]["legend"]["tokenTypes"], json!(["comment", "variable"]));
    client.open_document("system S { /*\n\n*/ int n; }");
    let tokens = [[0, 11, 2, 0, 0], [2, 0, 2, 0, 0], [0, 7, 1, 1, 0]].concat();
    assert_eq!(client.request_for_document("semanticTokens/full", json!({})), Ok(json!({ "data": tokens })));
    let hover = client.request_for_document("hover", json!({ "position": { "line": 2, "character": 7 } })).unwrap();
    assert_eq!(hover["contents"]["kind"], "plaintext");
}

#[test]
fn a_lone_surrogate_counts_as_one_code_unit() {
    let (mut client, _) = Client::open("");
    let change = json!({ "jsonrpc": "2.0", "method": "textDocument/didChange", "params": {
        "textDocument": { "uri": URI, "version": 1 },
        "contentChanges": [{ "text": "system S { /*@*/ int n := x; }" }],
    } });
    let change = change.to_string();
    let (before, after) = change.split_once('@').unwrap();
    let comments: [(&[u8], u32); 7] = [
        (br"\ud83d", 1),
        (br"\uDE42", 1),
        (br"\ud83d\ud83d\ude42", 3),
        (br"\ude42\ud83d", 2),
        (br"\\ud83d", 6),
        (b"\xED\xA0\xBD", 1),
        (b"\xFF", 1),
    ];
    for (comment, unit_count) in comments {
        client.write_bytes(&frame_content(&[before.as_bytes(), comment, after.as_bytes()].concat()));
        assert_eq!(client.receive_diagnostics()[0]["range"]["start"]["character"], 25 + unit_count, "{comment:?}");
    }
}

#[test]
fn an_edit_inside_a_surrogate_pair_keeps_positions_in_sync() {
    for (start, end, text, unit_count) in [(13, 14, "", 1), (14, 15, "", 1), (14, 14, "a", 3)] {
        let (mut client, _) = Client::open("system S { /*🙂*/ int n := x; }");
        let range = json!({ "start": { "line": 0, "character": start }, "end": { "line": 0, "character": end } });
        let diagnostics = client.change_document(json!([{ "range": range, "text": text }]));
        assert_eq!(diagnostics[0]["range"]["start"]["character"], 25 + unit_count, "{start}..{end}");
    }
}

#[test]
fn a_malformed_message_gets_an_error_and_the_server_continues() {
    let (mut client, _) = Client::open("system S { int n; }");
    for (bytes, expected_code, expected_id) in [
        (frame_content(b"{"), PARSE_ERROR, Value::Null),
        (frame_content(b""), PARSE_ERROR, Value::Null),
        (frame_content(&[b'['; 10_000]), PARSE_ERROR, Value::Null),
        (frame_content(br#""\ud83d"#), PARSE_ERROR, Value::Null),
        (frame_content(br#"[1, "shutdown"]"#), INVALID_REQUEST, Value::Null),
        (frame_content(br#"{"id": 7, "method": 1}"#), INVALID_REQUEST, json!(7)),
        (frame_content(br#"{"id": 4294967296, "method": "shutdown"}"#), INVALID_REQUEST, json!(1_u64 << 32)),
        (b"Content-Type: text\r\n\r\n{}".into(), PARSE_ERROR, Value::Null),
        (b"Content-Length: -1\r\n\r\n{}".into(), PARSE_ERROR, Value::Null),
        (b"content-length:3\n\n{\"id\": 1}".into(), PARSE_ERROR, Value::Null),
    ] {
        client.write_bytes(&bytes);
        let response = client.read_json();
        assert_eq!((&response["error"]["code"], &response["id"]), (&json!(expected_code), &expected_id), "{response}");
        assert_eq!(collect_field(&client.request_for_document("documentSymbol", json!({})).unwrap(), "name"), ["n"]);
    }
}

#[test]
fn initialize_is_required_first_and_only_once() {
    let mut client = Client::spawn();
    assert!(client.request("shutdown", Value::Null).unwrap_err().contains("`initialize` first"));
    client.initialize(json!({ "textDocument": { "hover": 1 } }));
    assert!(client.request("initialize", json!({})).unwrap_err().contains("already initialized"));
    assert_eq!(Client::spawn().exit(), Some(1));
}
