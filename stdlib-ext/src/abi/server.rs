//! The plugin's side of the ABI: dispatches requests to its providers.

use std::sync::Arc;

use super::wire::{INITIAL_MESSAGE_CAPACITY, WireDecode, WireEncode};
use super::{Reply, Words, request};
use crate::panics::catch_panic;
use crate::provider::{Provider, Word};

/// Handles `request`, and sends an encoded `Result` to `reply`. Panics are caught and sent as errors.
pub fn serve<'a>(providers: impl FnOnce() -> &'a Vec<Arc<dyn Provider>>, request: Words, reply: Reply) {
    let result = catch_panic(|| handle_request(providers(), &mut request.as_slice()));
    let result = result.and_then(|words| words.ok_or_else(|| "the request is malformed".to_owned()));
    reply.send(&result.unwrap_or_else(|message| encode_reply(Err::<Word, _>(message))));
}

fn handle_request(providers: &[Arc<dyn Provider>], input: &mut &[Word]) -> Option<Vec<Word>> {
    let kind = usize::decode(input)?;
    if kind == request::DESCRIBE {
        return Some(encode_reply(Ok(providers
            .iter()
            .map(|provider| provider.description().clone())
            .collect::<Vec<_>>())));
    }
    let provider = providers.get(usize::decode(input)?)?;
    let index = usize::decode(input)?;
    Some(match kind {
        request::CALL => encode_reply(Ok(provider.call(index, &Vec::decode(input)?, &Vec::decode(input)?))),
        request::ELEMENTS => encode_reply(provider.elements(index, &Vec::decode(input)?)),
        request::SHOW => encode_reply(Ok(provider.show(index, &Vec::decode(input)?))),
        request::AUDIT => encode_reply(Ok(provider.audit(index, &Vec::decode(input)?, &Vec::decode(input)?))),
        request::EQUAL => encode_reply(Ok(provider.equal(index, &Vec::decode(input)?, &Vec::decode(input)?))),
        _ => return None,
    })
}

fn encode_reply(reply: Result<impl WireEncode, String>) -> Vec<Word> {
    let mut words = Vec::with_capacity(INITIAL_MESSAGE_CAPACITY);
    reply.encode(&mut words);
    words
}
