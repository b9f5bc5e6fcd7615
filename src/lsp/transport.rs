//! The base protocol: JSON-RPC messages framed by headers.
//!
//! `lsp_server`'s reader ends the connection at the first malformed message. This one reports it and continues.

use std::io::{self, BufRead, Read, Write};

use lsp_server::{ErrorCode, Message};
use serde::Serialize;
use serde_json::Value;

const LENGTH_HEADER: &str = "content-length:";

/// A message that gets an error response.
pub struct MalformedMessage {
    /// `null` if it cannot be determined.
    pub id: Value,
    pub code: ErrorCode,
    pub reason: String,
}

pub type IncomingMessage = Result<Message, MalformedMessage>;

/// `None` at the end of the input.
pub fn read_message(input: &mut impl BufRead) -> io::Result<Option<IncomingMessage>> {
    let mut headers = Vec::new();
    loop {
        let line_start = headers.len();
        if input.read_until(b'\n', &mut headers)? == 0 {
            return if headers.is_empty() { Ok(None) } else { Err(create_eof_error("headers")) };
        }
        if headers[line_start..].trim_ascii().is_empty() {
            headers.truncate(line_start);
            if !headers.is_empty() {
                break;
            }
        }
    }
    let Some(length) = parse_content_length(&headers) else {
        return Ok(Some(Err(create_parse_error("the message has no valid `Content-Length` header".into()))));
    };
    let mut content = Vec::new();
    if (input.take(length).read_to_end(&mut content)? as u64) < length {
        return Err(create_eof_error("content"));
    }
    replace_lone_surrogates(&mut content);
    Ok(Some(parse_message(&String::from_utf8_lossy(&content))))
}

/// `message` is a JSON object without the `jsonrpc` member.
pub fn write_message(output: &mut dyn Write, message: impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Envelope<T> {
        jsonrpc: &'static str,
        #[serde(flatten)]
        message: T,
    }
    let content = serde_json::to_vec(&Envelope { jsonrpc: "2.0", message })?;
    output.write_all(format!("Content-Length: {}\r\n\r\n", content.len()).as_bytes())?;
    output.write_all(&content)?;
    output.flush()
}

fn create_eof_error(part: &str) -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, format!("the input ends inside the {part} of a message"))
}

fn create_parse_error(reason: String) -> MalformedMessage {
    MalformedMessage { id: Value::Null, code: ErrorCode::ParseError, reason }
}

/// The header need not start a line: after a missing or too short length, unread content precedes it.
fn parse_content_length(headers: &[u8]) -> Option<u64> {
    let headers = String::from_utf8_lossy(headers).to_ascii_lowercase();
    let (_, value) = headers.rsplit_once(LENGTH_HEADER)?;
    value.lines().next()?.trim().parse().ok()
}

fn parse_message(content: &str) -> IncomingMessage {
    let value: Value = serde_json::from_str(content).map_err(|error| create_parse_error(error.to_string()))?;
    let id = value.get("id").cloned();
    let is_response = value.get("method").is_none() && value.get("result").or(value.get("error")).is_some();
    let is_object = value.is_object();
    match serde_json::from_value(value) {
        Ok(message @ (Message::Request(_) | Message::Response(_))) if is_object => Ok(message),
        // A request with an invalid `id` also deserializes as a notification.
        Ok(message) if is_object && id.is_none() => Ok(message),
        _ => Err(MalformedMessage {
            // The `id` of a response belongs to the server's requests, not to the client's.
            id: id.filter(|id| !is_response && (id.is_number() || id.is_string())).unwrap_or_default(),
            code: ErrorCode::InvalidRequest,
            reason:
                "expected an object whose `method` is a string, and whose `id`, if any, is a string or a 32-bit integer"
                    .into(),
        }),
    }
}

/// An editor's UTF-16 buffer may hold unpaired surrogates, which a Rust string cannot. Each becomes U+FFFD, which is
/// also one UTF-16 code unit, so positions stay valid.
fn replace_lone_surrogates(json: &mut [u8]) {
    const ESCAPE_LENGTH: usize = br"\uD800".len();
    let mut index = 0;
    while index < json.len() {
        let rest = &mut json[index..];
        index += match (parse_unicode_escape(rest), &*rest) {
            (Some(0xD800..=0xDBFF), _)
                if matches!(parse_unicode_escape(&rest[ESCAPE_LENGTH..]), Some(0xDC00..=0xDFFF)) =>
            {
                2 * ESCAPE_LENGTH
            }
            (Some(0xD800..=0xDFFF), _) => overwrite_prefix(rest, r"\uFFFD"),
            // Unescaped, as WTF-8.
            (_, [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..]) => overwrite_prefix(rest, "\u{FFFD}"),
            (_, [b'\\', ..]) => 2,
            _ => 1,
        };
    }
}

/// The code unit of a `\uXXXX` at the start of `json`.
fn parse_unicode_escape(json: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(json.strip_prefix(br"\u")?.get(..4)?).ok()?, 16).ok()
}

/// Returns the number of bytes written.
fn overwrite_prefix(bytes: &mut [u8], prefix: &str) -> usize {
    bytes[..prefix.len()].copy_from_slice(prefix.as_bytes());
    prefix.len()
}
