//! The language server behind `bir lsp`. This file implements the protocol, and [`Analysis`] the queries.

mod analysis;
mod capabilities;
mod completion;
mod document;
mod navigation;
mod rename;
mod semantic_tokens;
mod text;
mod transport;
mod workspace;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use gen_lsp_types::{self as lsp, TextDocumentPositionParams, Uri};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[cfg(test)]
pub use self::analysis::Analysis;
use self::capabilities::ClientCapabilities;
#[cfg(test)]
pub use self::capabilities::TextFormat;
use self::document::Document;
use self::transport::{IncomingMessage, MalformedMessage};
pub(crate) use self::workspace::Workspace;
use crate::checker::imports::get_file_identity;
use crate::engine::plugin::Providers;

type RequestError = (ErrorCode, String);

/// Serves one client. Returns whether it requested a shutdown before it exited.
pub fn serve(
    providers: Providers,
    mut input: impl BufRead + Send + 'static,
    output: &mut dyn Write,
) -> io::Result<bool> {
    // The queue is unbounded, so a client that writes without reading cannot deadlock with the server.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("lsp-reader".into()).spawn(move || {
        while let Some(message) = transport::read_message(&mut input).transpose() {
            let has_failed = message.is_err();
            if sender.send(message).is_err() || has_failed {
                break;
            }
        }
    })?;
    let client = ClientCapabilities::parse(&Value::Null);
    Server { output, phase: Phase::Uninitialized, client, providers, documents: HashMap::new(), root: None }
        .run(&receiver)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Uninitialized,
    Running,
    ShutDown,
}

struct Server<'a> {
    output: &'a mut dyn Write,
    phase: Phase,
    client: ClientCapabilities,
    providers: Providers,
    documents: HashMap<Uri, Document>,
    /// The directory that the editor has opened.
    root: Option<PathBuf>,
}

impl Server<'_> {
    fn run(mut self, receiver: &Receiver<io::Result<IncomingMessage>>) -> io::Result<bool> {
        loop {
            // Analyse only when the queue is empty, so that a burst of edits causes one analysis.
            let next = receiver.try_recv().or_else(|_| {
                self.analyse_stale_documents();
                receiver.recv()
            });
            let Ok(incoming) = next else { break };
            match incoming? {
                Ok(Message::Request(request)) => {
                    self.analyse_stale_documents();
                    let response = match self.handle_request(&request) {
                        // `Response::new_ok` would copy the whole result.
                        Ok(result) => Response { id: request.id, response_result: Ok(result) },
                        Err((code, message)) => Response::new_err(request.id, code as i32, message),
                    };
                    self.send(response);
                }
                Ok(Message::Notification(notification)) if notification.method == "exit" => break,
                Ok(Message::Notification(notification)) if self.phase == Phase::Running => {
                    if let Err(error) = self.handle_notification(&notification) {
                        self.log_error(&format!("cannot read `{}`: {error}", notification.method));
                    }
                }
                Ok(Message::Notification(_) | Message::Response(_)) => {}
                Err(MalformedMessage { id, code, reason }) => {
                    self.send(json!({ "id": id, "error": { "code": code as i32, "message": reason } }));
                }
            }
        }
        Ok(self.phase == Phase::ShutDown)
    }

    fn handle_request(&mut self, request: &Request) -> Result<Value, RequestError> {
        match (self.phase, &*request.method) {
            (Phase::Uninitialized, "initialize") => {
                self.phase = Phase::Running;
                self.root = Uri::deserialize(&request.params["rootUri"]).ok().as_ref().and_then(workspace::to_path);
                self.client = ClientCapabilities::parse(&request.params["capabilities"]);
                Ok(json!({
                    "capabilities": self.client.build_server_capabilities(),
                    "serverInfo": { "name": "bir", "version": env!("CARGO_PKG_VERSION") },
                }))
            }
            (Phase::Uninitialized, _) => Err((ErrorCode::ServerNotInitialized, "expected `initialize` first".into())),
            (Phase::Running, "initialize") => {
                Err((ErrorCode::InvalidRequest, "the server is already initialized".into()))
            }
            (Phase::Running, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            (Phase::Running, _) => panic::catch_unwind(AssertUnwindSafe(|| self.dispatch_request(request)))
                .unwrap_or_else(|_| Err((ErrorCode::InternalError, "bir failed; please report it".into()))),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server is shut down".into())),
        }
    }

    /// Write errors are ignored: a disconnected client is detected by the next read.
    fn send(&mut self, message: impl Serialize) {
        _ = transport::write_message(self.output, message);
    }

    fn log_error(&mut self, error: &str) {
        self.send(Notification::new("window/logMessage".into(), json!({ "type": 1, "message": error })));
    }

    fn publish_diagnostics(&mut self, uri: Uri, version: Option<i32>, diagnostics: Vec<lsp::Diagnostic>) {
        let mut parameters = lsp::PublishDiagnosticsParams { uri, version, diagnostics };
        self.client.adapt_diagnostics(&mut parameters);
        self.send(Notification::new("textDocument/publishDiagnostics".into(), parameters));
    }

    fn handle_notification(&mut self, Notification { method, params }: &Notification) -> serde_json::Result<()> {
        match &**method {
            "textDocument/didOpen" => {
                let opened = lsp::DidOpenTextDocumentParams::deserialize(params)?.text_document;
                self.documents.insert(opened.uri, Document::new(opened.text, opened.version));
            }
            "textDocument/didChange" => {
                let lsp::DidChangeTextDocumentParams { text_document, content_changes } =
                    Deserialize::deserialize(params)?;
                if let Some(document) = self.documents.get_mut(&text_document.text_document_identifier.uri) {
                    document.apply_changes(content_changes, text_document.version);
                }
            }
            "textDocument/didClose" => {
                let uri = lsp::DidCloseTextDocumentParams::deserialize(params)?.text_document.uri;
                self.documents.remove(&uri);
                self.publish_diagnostics(uri, None, Vec::new());
            }
            _ => return Ok(()),
        }
        // The document that has changed may be one that they import.
        self.documents.values_mut().for_each(Document::invalidate_imports);
        Ok(())
    }

    fn create_workspace(&self) -> Workspace {
        let documents = self.documents.iter().filter_map(|(uri, document)| {
            Some((get_file_identity(&workspace::to_path(uri)?), (uri.clone(), document.text().into())))
        });
        Workspace { documents: documents.collect(), root: self.root.clone() }
    }

    fn analyse_stale_documents(&mut self) {
        if self.documents.values().all(|document| !document.is_stale) {
            return;
        }
        let workspace = self.create_workspace();
        let mut documents = std::mem::take(&mut self.documents);
        for (uri, document) in documents.iter_mut().filter(|(_, document)| document.is_stale) {
            if panic::catch_unwind(AssertUnwindSafe(|| document.analyse(uri, &workspace, &self.providers))).is_err() {
                self.log_error(&format!("bir failed on {}; please report it", uri.0));
            }
            let diagnostics = document.analysis().map(|analysis| analysis.convert_diagnostics(uri));
            self.publish_diagnostics(uri.clone(), Some(document.version), diagnostics.unwrap_or_default());
        }
        self.documents = documents;
    }

    fn dispatch_request(&self, Request { method, params, .. }: &Request) -> Result<Value, RequestError> {
        let to_invalid_params_error = |error: serde_json::Error| (ErrorCode::InvalidParams, error.to_string());
        let to_request_failed_error = |message| (ErrorCode::RequestFailed, message);
        let parse_uri = || Uri::deserialize(&params["textDocument"]["uri"]).map_err(to_invalid_params_error);
        let get_document = || {
            self.documents.get(&parse_uri()?).ok_or_else(|| to_request_failed_error("the document is not open".into()))
        };
        let get_analysis = || {
            get_document()?
                .analysis()
                .ok_or_else(|| to_request_failed_error("the document could not be analysed".into()))
        };
        let parse_position = || {
            TextDocumentPositionParams::deserialize(params)
                .map(|parameters| parameters.position)
                .map_err(to_invalid_params_error)
        };
        Ok(match &**method {
            "textDocument/hover" => json!(get_analysis()?.get_hover(parse_position()?, self.client.hover_format)),
            "textDocument/definition" => json!(get_analysis()?.find_definition(&parse_uri()?, parse_position()?)),
            "textDocument/references" => {
                let uri = parse_uri()?;
                let include_declaration = params["context"]["includeDeclaration"] == true;
                json!(self.create_workspace().find_references(
                    &uri,
                    get_analysis()?,
                    parse_position()?,
                    include_declaration
                ))
            }
            "textDocument/documentHighlight" => {
                let ranges = get_analysis()?.find_references(parse_position()?, true).into_iter();
                ranges.map(|range| json!(lsp::DocumentHighlight { range, kind: None })).collect()
            }
            "textDocument/documentSymbol" => {
                self.client.adapt_symbols(&parse_uri()?, get_analysis()?.list_document_symbols())
            }
            "textDocument/semanticTokens/full" => {
                json!({ "data": get_analysis()?.encode_semantic_tokens(&self.client.token_types) })
            }
            "textDocument/completion" => get_analysis()?
                .get_completions(parse_position()?)
                .into_iter()
                .map(|item| json!(self.client.adapt_completion(item)))
                .collect(),
            "textDocument/prepareRename" => {
                json!(get_analysis()?.prepare_rename(parse_position()?).map_err(to_request_failed_error)?)
            }
            "textDocument/rename" => {
                let name = String::deserialize(&params["newName"]).map_err(to_invalid_params_error)?;
                let edits =
                    self.create_workspace().rename_symbol(&parse_uri()?, get_analysis()?, parse_position()?, &name);
                json!(lsp::WorkspaceEdit {
                    changes: Some(edits.map_err(to_request_failed_error)?),
                    ..Default::default()
                })
            }
            "textDocument/formatting" => json!(get_document()?.compute_formatting_edits()),
            _ => return Err((ErrorCode::MethodNotFound, format!("`{method}` is not supported"))),
        })
    }
}
