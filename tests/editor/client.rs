//! A minimal LSP client for `bir lsp`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

pub const URI: &str = "file:///a%20directory/mod%C3%A8le.bir";

pub struct Client {
    server: Child,
    reader: BufReader<ChildStdout>,
    sequence_number: i32,
}

impl Client {
    pub fn spawn() -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bir"));
        let mut server = command.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { reader: BufReader::new(server.stdout.take().unwrap()), server, sequence_number: 0 }
    }

    /// Starts a client with every capability that the server uses, opens `text`, and also returns its diagnostics.
    pub fn open(text: &str) -> (Self, Value) {
        let mut client = Self::spawn();
        let token_types = "comment string number keyword type namespace enumMember property variable function";
        let kinds = json!({ "valueSet": Vec::from_iter(1..=25) });
        client.initialize(json!({ "textDocument": {
            "hover": { "contentFormat": ["markdown", "plaintext"] },
            "completion": { "completionItem": { "documentationFormat": ["markdown"] }, "completionItemKind": kinds },
            "documentSymbol": { "hierarchicalDocumentSymbolSupport": true, "symbolKind": kinds },
            "publishDiagnostics": { "relatedInformation": true, "versionSupport": true },
            "rename": { "prepareSupport": true },
            "semanticTokens": { "tokenTypes": Vec::from_iter(token_types.split(' ')) },
        } }));
        let diagnostics = client.open_document(text);
        (client, diagnostics)
    }

    /// Returns the server's capabilities.
    pub fn initialize(&mut self, capabilities: Value) -> Value {
        let mut result = self.request("initialize", json!({ "capabilities": capabilities })).unwrap();
        self.notify("initialized", json!({}));
        result["capabilities"].take()
    }

    /// Returns the diagnostics.
    pub fn open_document(&mut self, text: &str) -> Value {
        let document = json!({ "uri": URI, "languageId": "bir", "version": 0, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.receive_diagnostics()
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Unlike `Message::read`, accepts a response whose `id` is `null`.
    pub fn read_json(&mut self) -> Value {
        let headers: Vec<_> =
            self.reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = headers[0].strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        serde_json::from_reader(self.reader.by_ref().take(length)).unwrap()
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn receive(&mut self) -> Message {
        Message::read(&mut self.reader).unwrap().expect("the server is running")
    }

    pub fn notify(&mut self, method: &str, parameters: Value) {
        self.send(Notification::new(method.into(), parameters));
    }

    pub fn request(&mut self, method: &str, parameters: Value) -> Result<Value, String> {
        self.sequence_number += 1;
        self.send(Request::new(self.sequence_number.into(), method.into(), parameters));
        loop {
            if let Message::Response(response) = self.receive() {
                assert_eq!(response.id, self.sequence_number.into());
                return response.response_result.map_err(|error| error.message);
            }
        }
    }

    /// Sends the request `textDocument/{method}` for the open document.
    pub fn request_for_document(&mut self, method: &str, mut parameters: Value) -> Result<Value, String> {
        parameters["textDocument"] = json!({ "uri": URI });
        self.request(&format!("textDocument/{method}"), parameters)
    }

    pub fn receive_diagnostics(&mut self) -> Value {
        let Message::Notification(mut notification) = self.receive() else { panic!("expected diagnostics") };
        assert_eq!(notification.params["uri"], URI, "{}", notification.params);
        notification.params["diagnostics"].take()
    }

    /// Sends `changes` and returns the resulting diagnostics.
    pub fn change_document(&mut self, changes: Value) -> Value {
        self.sequence_number += 1;
        let document = json!({ "uri": URI, "version": self.sequence_number });
        self.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }));
        self.receive_diagnostics()
    }

    pub fn exit(mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
