//! End-to-end tests of the language server.

mod client;
mod concurrent_objects;
mod imports;
mod protocol;
mod symmetric_types;

use client::{Client, URI};
use serde_json::{Value, json};

/// `𝑛` and `🙂` take two UTF-16 code units and `ö` takes one. Each takes more bytes than that in UTF-8.
const MODEL: &str = "system Größen {
  use Set;
  const C { N = 2 * 3; }
  enum Farbe { ROT, GRÜN }
  typealias Klein int (0, C.N);
  record Basis { Klein größe; }
  record Knoten extends Basis { Knoten[] kinder; Farbe farbe; }
  record Anderes { int größe; }
  // How many 🙂 there [are].
  Klein 𝑛;
  Set.type<Knoten> alle;
  fun erstes(Knoten k) returns Knoten = k.kinder[0];
  active thread T() {
    Knoten k;
    Anderes a;
    /* 🙂 */ 𝑛 := k.größe + a.größe + 𝑛;
    for i in 0 .. C.N do Set.add(alle, k); end
    assert forall m in alle: m.farbe == Farbe.GRÜN;
  }
  function f() {
    loc eins: do { } goto zwei;
    loc zwei: invoke reflect(\"f\") return;
  }
  invariant ruhig: f@zwei == 0;
}
";

/// Returns the LSP position of the cursor in `text`. `marked` is a substring of `text` with `|` inserted at the cursor.
fn find_position(text: &str, marked: &str) -> Value {
    let offset = text.find(&marked.replace('|', "")).expect(marked) + marked.find('|').unwrap();
    let line = text[..offset].rsplit('\n').next().unwrap();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

fn create_position_parameters(marked: &str) -> Value {
    json!({ "position": find_position(MODEL, marked) })
}

fn apply_edits(text: &str, edits: &Value) -> String {
    let mut code_units: Vec<u16> = text.encode_utf16().collect();
    let to_offset = |position: &Value| {
        let before = text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize);
        before.map(|line| line.encode_utf16().count()).sum::<usize>() + position["character"].as_u64().unwrap() as usize
    };
    for edit in edits.as_array().unwrap().iter().rev() {
        let range = to_offset(&edit["range"]["start"])..to_offset(&edit["range"]["end"]);
        code_units.splice(range, edit["newText"].as_str().unwrap().encode_utf16());
    }
    String::from_utf16(&code_units).unwrap()
}

fn collect_field<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

#[test]
fn diagnostics_track_edits_with_any_line_ending_and_bom() {
    for text in [MODEL.into(), format!("\u{feff}{}", MODEL.replace('\n', "\r\n").replace("  ", "\t"))] {
        let (mut client, diagnostics) = Client::open(&text);
        assert_eq!(diagnostics, json!([]));
        let [start, end] = ["+ |𝑛;", "+ 𝑛|;"].map(|marked| find_position(&text, marked));
        let range = json!({ "start": start, "end": end });
        let diagnostics = client.change_document(json!([{ "range": range, "text": "𝑚" }]));
        assert_eq!((collect_field(&diagnostics, "code"), &diagnostics[0]["range"]), (vec!["unknown-name"], &range));
        let diagnostics = client.change_document(json!([{ "range": range, "text": "  " }]));
        assert_eq!((collect_field(&diagnostics, "code"), &diagnostics[0]["range"]["start"]), (vec!["syntax"], &end));
        assert_eq!(
            client.change_document(json!([{ "range": range, "text": "🙂" }, { "range": range, "text": "𝑛" }])),
            json!([])
        );

        let first_line = text.replace("Größen {", "Größen { “");
        let diagnostics = client.change_document(json!([{ "text": first_line }]));
        assert_eq!(diagnostics[0]["range"]["start"], find_position(&first_line, "|“"));
        client.notify("textDocument/didClose", json!({ "textDocument": { "uri": URI } }));
        assert_eq!(client.receive_diagnostics(), json!([]));
    }
}

#[test]
fn batched_edits_apply_in_order() {
    let (mut client, _) = Client::open("system S {\n  int é; int b := é;\n}\n");
    let create_edit = |line, [start, end]: [u32; 2], text| {
        let [start, end] = [start, end].map(|character| json!({ "line": line, "character": character }));
        json!({ "range": { "start": start, "end": end }, "text": text })
    };
    let edits = [
        create_edit(1, [18, 19], "𝑛𝑛"),
        create_edit(1, [6, 7], "𝑛𝑛"),
        create_edit(1, [11, 12], "\n  "),
        create_edit(2, [6, 7], "c"),
    ];
    assert_eq!(client.change_document(json!(edits)), json!([]));
    assert_eq!(collect_field(&client.request_for_document("documentSymbol", json!({})).unwrap(), "name"), ["𝑛𝑛", "c"]);
}

#[test]
fn hover_shows_types_comments_and_extensions_docs() {
    let (mut client, _) = Client::open(MODEL);
    let mut request_hover = |marked| {
        client.request_for_document("hover", create_position_parameters(marked)).unwrap()["contents"]["value"].take()
    };
    assert_eq!(request_hover("+ 𝑛|;"), "```bir\nint (0, 6) 𝑛\n```\n\n\nHow many 🙂 there \\[are\\].");
    assert_eq!(request_hover(".. C.|N"), "```bir\nint C.N = 6\n```");
    assert_eq!(request_hover("|m.farbe"), "```bir\nKnoten m\n```");
    assert_eq!(request_hover("== F|arbe"), "```bir\nenum Farbe\n  Farbe.ROT\n  Farbe.GRÜN\n```");
    assert_eq!(request_hover("fun e|rstes"), "```bir\nfun erstes(Knoten k) returns Knoten\n```");
    assert_eq!(request_hover("as|sert"), Value::Null);
    let set = bir_ext::standard().into_iter().find(|provider| provider.description().name == "Set").unwrap();
    let doc = &set.description().operations.iter().find(|operation| operation.name == "add").unwrap().doc;
    let hover_text = request_hover("Set.a|dd").as_str().unwrap().to_owned();
    assert!(!doc.is_empty() && hover_text.contains(doc) && hover_text.contains("actiondef add<"), "{hover_text}");
}

#[test]
fn definitions_and_references_are_semantic_and_tolerate_syntax_errors() {
    let (mut client, _) = Client::open(MODEL);
    let invalid_model = MODEL.replace("  use Set;", "  use Set;\n  thread 🙂 { if");
    for text in [MODEL, &invalid_model] {
        client.change_document(json!([{ "text": text }]));
        for (reference, declaration) in [
            ("k.|größe", "Klein |größe"),
            ("a.|größe", "int |größe"),
            (":= |k.größe", "Knoten |k;"),
            ("= |k.kinder", "Knoten |k)"),
            ("Farbe.|GRÜN", ", |GRÜN"),
            ("goto |zwei", "loc |zwei"),
            ("f@|zwei", "loc |zwei"),
            ("Set.|add", "use |Set"),
            ("extends |Basis", "record |Basis"),
        ] {
            let location = client
                .request_for_document("definition", json!({ "position": find_position(text, reference) }))
                .unwrap();
            assert_eq!(
                (&location["uri"], &location["range"]["start"]),
                (&json!(URI), &find_position(text, declaration)),
                "{reference}"
            );
        }
        for (with_declaration, count) in [(true, 3), (false, 2)] {
            let parameters = json!({ "position": find_position(text, "|𝑛;"), "context": { "includeDeclaration": with_declaration } });
            assert_eq!(client.request_for_document("references", parameters).unwrap().as_array().unwrap().len(), count);
        }
    }
}

#[test]
fn rename_preserves_semantics_or_is_rejected() {
    let (mut client, _) = Client::open(MODEL);
    let rename = |client: &mut Client, marked, name: &str| {
        let edit = client
            .request_for_document("rename", json!({ "position": find_position(MODEL, marked), "newName": name }))?;
        Ok::<_, String>(apply_edits(MODEL, &edit["changes"][URI]))
    };
    let expected = MODEL.replace("k.größe", "k.maß").replace("Klein größe", "Klein maß");
    assert_eq!(rename(&mut client, "k.|größe", "maß"), Ok(expected));
    assert_eq!(rename(&mut client, "|𝑛;", "{|a b|}"), Ok(MODEL.replace('𝑛', "{|a b|}")));
    for (marked, name, expected_message) in [
        ("|𝑛;", "while", "cannot be a name"),
        ("|𝑛;", "a b", "cannot be a name"),
        ("|𝑛;", "alle", "no longer compile"),
        ("for |i", "k", "no longer compile"),
        ("Set.|add", "put", "provider"),
        ("function |f", "g", "reflect"),
    ] {
        let error = rename(&mut client, marked, name).unwrap_err();
        assert!(error.contains(expected_message), "{name}: {error}");
    }
    let capturing_model = MODEL.replace("Set.add(alle, k);", "assert exists j in 0 .. 2: i == j;");
    client.change_document(json!([{ "text": capturing_model }]));
    assert!(rename(&mut client, "for |i", "j").unwrap_err().contains("would conflict with another declaration"));
    client.change_document(json!([{ "text": MODEL.replace("a.größe", "b.größe") }]));
    assert!(rename(&mut client, "k.|größe", "maß").unwrap_err().contains("fix it first"));
}

#[test]
fn labels_and_thread_locals_are_renamed_in_properties() {
    let text = "system S { int next; function f() { label a: skip; label b: skip; }
      active [2] thread W() { int x; label b: f(); label c: skip; }
      ltl p: forall i in 0 .. 2: always(W[i]@a || W[i]@b || W@c > W[i].x); }";
    let (mut client, _) = Client::open(text);
    let mut rename = |marked, name: &str| {
        let edit =
            client.request_for_document("rename", json!({ "position": find_position(text, marked), "newName": name }));
        edit.ok().map(|edit| apply_edits(text, &edit["changes"][URI]))
    };
    assert_eq!(rename("label |a", "z"), Some(text.replace(" a:", " z:").replace("@a", "@z")));
    assert_eq!(rename("W[i].|x", "z"), Some(text.replace(" x;", " z;").replace(".x", ".z")));
    assert_eq!(rename("forall |i", "z"), Some(text.replace(" i ", " z ").replace("[i]", "[z]")));
    // `W[i]@b` refers to both labels `b`, and renaming `c` to `a` would make `W[i]@a` refer to two labels.
    assert_eq!([rename("label |b", "z"), rename("label |c", "a")], [None, None]);
}

#[test]
fn completion_works_in_an_incomplete_statement() {
    let (mut client, _) = Client::open(MODEL);
    let mut request_completions = |anchor: &str, typed: &str| {
        let text = MODEL.replace(anchor, &format!("{typed} {anchor}"));
        client.change_document(json!([{ "text": text }]));
        let items = client.request_for_document(
            "completion",
            json!({ "position": find_position(&text, &format!("{typed}| {anchor}")) }),
        );
        collect_field(&items.unwrap(), "label").join(" ")
    };
    for (typed, expected_labels) in [
        ("𝑛 := k.", "größe kinder farbe"),
        ("if erstes(k).kinder[𝑛].gr", "größe kinder farbe"),
        ("𝑛 := ((Basis) k).", "größe"),
        ("𝑛 := k.kinder.", "length"),
        ("assert exists e in alle: e.", "größe kinder farbe"),
        ("k.farbe := Farbe.", "ROT GRÜN"),
        ("𝑛 := C.", "N"),
        ("// k.", ""),
    ] {
        assert_eq!(request_completions("for i", typed), expected_labels, "{typed}");
    }
    assert!(request_completions("for i", "Set.").contains("add "));
    assert_eq!(request_completions("== 0;", "+ f@"), "eins zwei");
    assert_eq!(request_completions("loc zwei", "do { } goto z"), "eins zwei");
    assert!(request_completions("const C", "use Mu").contains("Multiset"));
    assert!(request_completions("Set.add", "𝑛 := ").starts_with("i k a Set C "));
    let after_the_loop = request_completions("assert forall", "wh");
    assert!(after_the_loop.starts_with("k a Set C ") && after_the_loop.contains(" while "), "{after_the_loop}");
}

#[test]
fn symbols_are_listed_despite_syntax_errors() {
    for text in [MODEL.into(), MODEL.replace("+ 𝑛;", "+;")] {
        let (mut client, _) = Client::open(&text);
        let symbols = client.request_for_document("documentSymbol", json!({})).unwrap();
        assert_eq!(
            collect_field(&symbols, "name").join(" "),
            "Set C Farbe Klein Basis Knoten Anderes 𝑛 alle erstes T f ruhig"
        );
        assert_eq!(collect_field(&symbols[11]["children"], "name"), ["eins", "zwei"]);
        let range = json!({ "start": find_position(&text, "|active"), "end": find_position(&text, "}|\n  function") });
        assert_eq!(symbols[10]["range"], range);
    }
}

#[test]
fn formatting_matches_bir_fmt() {
    for formatted in [MODEL.into(), MODEL.replace('\n', "\r\n")] {
        let unformatted = formatted.replace(" := ", ":=").replace("== 0;", "== 0;  ");
        let (mut client, _) = Client::open(&unformatted);
        let options = json!({ "options": { "tabSize": 2, "insertSpaces": true } });
        assert_eq!(
            apply_edits(&unformatted, &client.request_for_document("formatting", options.clone()).unwrap()),
            formatted
        );
        client.change_document(json!([{ "text": "system" }]));
        assert_eq!(client.request_for_document("formatting", options), Ok(Value::Null));
    }
}

#[test]
fn invalid_requests_return_errors_and_shutdown_follows_the_protocol() {
    let (mut client, _) = Client::open(MODEL);
    assert!(client.request_for_document("codeLens", json!({})).unwrap_err().contains("not supported"));
    assert!(client.request_for_document("hover", json!({})).unwrap_err().contains("position"));
    assert_eq!(
        client.request_for_document("hover", json!({ "position": { "line": 999, "character": u32::MAX } })),
        Ok(Value::Null)
    );
    assert_eq!(client.request("shutdown", Value::Null), Ok(Value::Null));
    assert!(client.request_for_document("hover", create_position_parameters("|𝑛;")).unwrap_err().contains("shut down"));
    assert_eq!(client.exit(), Some(0));
    let (client, _) = Client::open("");
    assert_eq!(client.exit(), Some(1));
}

#[test]
fn semantic_tokens_use_utf_16_offsets_and_span_one_line() {
    let (mut client, _) = Client::open("system S { /* 🙂\n */ int count := 1; }");
    let comment = 0;
    let number = 2;
    let keyword = 3;
    let ty = 4;
    let variable = 8;
    let tokens = [
        [0, 0, 6, keyword],
        [0, 11, 5, comment],
        [1, 0, 3, comment],
        [0, 4, 3, ty],
        [0, 4, 5, variable],
        [0, 9, 1, number],
    ];
    let numbers: Vec<_> = tokens.into_iter().flat_map(|token| token.into_iter().chain([0])).collect();
    assert_eq!(client.request_for_document("semanticTokens/full", json!({})), Ok(json!({ "data": numbers })));
}
