//! Language server latency, from sending a request to reading the response.
//!
//! `cargo bench --bench editor`

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/editor/client.rs"]
mod client;

use std::time::{Duration, Instant};

use client::Client;
use serde_json::json;

const SAMPLE_COUNT: usize = 41;
const MODEL_FRAGMENT: &str = "  // Zähler №#.
  record Node# { int (0, 9) size; Node# next; }
  Set.type<Node#> nodes#;
  fun isSmall#(Node# node) returns boolean = node != null && node.size < C.N;
  thread Worker#(Node# node) {
    for i in 0 .. C.N do
      if isSmall#(node.next) do Set.add(nodes#, node); else do <node.size := (node.size + i) % 10;> end
    end
    assert forall other in nodes#: isSmall#(other) || other.next == node;
  }
";

/// Prints the median and maximum latency of `send_request`.
fn measure_latency(name: &str, mut send_request: impl FnMut(usize)) {
    let measure_sample = |sample_index| {
        let start = Instant::now();
        send_request(sample_index);
        start.elapsed()
    };
    let mut latencies: Vec<Duration> = (0..SAMPLE_COUNT).map(measure_sample).collect();
    latencies.sort();
    println!("  {name:32} {:>8.1?} {:>8.1?}", latencies[SAMPLE_COUNT / 2], latencies[SAMPLE_COUNT - 1]);
}

fn main() {
    for line_count in [5_000, 50_000] {
        let fragment_count = line_count / MODEL_FRAGMENT.lines().count();
        let fragments: String =
            (0..fragment_count).map(|index| MODEL_FRAGMENT.replace('#', &index.to_string())).collect();
        let (mut client, diagnostics) =
            Client::open(&format!("system Large {{ use Set; const C {{ N = 3; }}\n{fragments}}}\n"));
        assert_eq!(diagnostics, json!([]));
        println!("{:34} {:>8} {:>8}", format!("{line_count} lines"), "median", "worst");

        // A position in `assert forall other in nodes#`, in the middle of the document.
        let create_position = |character: usize| json!({ "line": line_count / 2 + 9, "character": character });
        let build_edit = |length, text| json!([{ "range": { "start": create_position(0), "end": create_position(length) }, "text": text }]);
        measure_latency("an edit, to its diagnostics", |_| {
            assert_eq!(client.change_document(build_edit(1, " ")), json!([]))
        });
        for method in
            ["hover", "references", "completion", "rename", "documentSymbol", "semanticTokens/full", "formatting"]
        {
            let parameters = json!({ "position": create_position(28), "newName": "renamed" });
            measure_latency(method, |_| {
                assert!(!client.request_for_document(method, parameters.clone()).unwrap().is_null())
            });
        }
        measure_latency("an edit that does not parse", |_| {
            assert_ne!(client.change_document(build_edit(1, ")")), json!([]))
        });
        measure_latency("completion after it", |_| {
            assert!(client.request_for_document("completion", json!({ "position": create_position(28) })).is_ok())
        });
    }
}
