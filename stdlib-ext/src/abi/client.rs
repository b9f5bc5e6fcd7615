//! The checker's side of the ABI: wraps a plugin's function table as `Provider`s.

use std::sync::Arc;

use super::wire::{INITIAL_MESSAGE_CAPACITY, WireDecode, WireEncode};
use super::{Table, request};
use crate::provider::{Argument, Audit, Description, Fragment, Item, Outcome, Provider, Word};

/// The providers behind a table of this [`VERSION`](super::VERSION).
pub fn connect(table: Table) -> Result<Vec<Arc<dyn Provider>>, String> {
    let descriptions: Vec<Description> = exchange_request(&table, &[request::DESCRIBE as Word])?;
    let create_provider = |(provider_index, description)| {
        Arc::new(PluginProvider { table, provider_index, description }) as Arc<dyn Provider>
    };
    Ok(descriptions.into_iter().enumerate().map(create_provider).collect())
}

fn exchange_request<T: WireDecode>(table: &Table, request: &[Word]) -> Result<T, String> {
    table.exchange(request).unwrap_or_else(|| Err("the plugin's reply is malformed".to_owned()))
}

struct PluginProvider {
    table: Table,
    provider_index: usize,
    description: Description,
}

impl PluginProvider {
    /// `index` identifies the operation or type. `second` is empty for requests with only one list.
    fn send_request<T: WireDecode>(
        &self,
        kind: usize,
        index: usize,
        first: &(impl WireEncode + ?Sized),
        second: &(impl WireEncode + ?Sized),
    ) -> Result<T, String> {
        let mut request = Vec::with_capacity(INITIAL_MESSAGE_CAPACITY);
        request.extend([kind, self.provider_index, index].map(|field| field as Word));
        first.encode(&mut request);
        second.encode(&mut request);
        exchange_request(&self.table, &request)
    }
}

const EMPTY_LIST: &[Word] = &[];

impl Provider for PluginProvider {
    fn description(&self) -> &Description {
        &self.description
    }

    fn call(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Outcome {
        self.send_request(request::CALL, operation, arguments, answers).unwrap_or_else(Outcome::Fail)
    }

    fn elements(&self, ty: usize, value: &[Item]) -> Result<Vec<Word>, String> {
        self.send_request(request::ELEMENTS, ty, value, EMPTY_LIST)
    }

    fn show(&self, ty: usize, value: &[Item]) -> Vec<Fragment> {
        self.send_request(request::SHOW, ty, value, EMPTY_LIST)
            .unwrap_or_else(|message| Fragment::from_display_error(&message))
    }

    fn audit(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Audit {
        self.send_request(request::AUDIT, operation, arguments, answers).unwrap_or_default()
    }

    fn equal(&self, ty: usize, left: &[Item], right: &[Item]) -> Option<bool> {
        self.send_request(request::EQUAL, ty, left, right).ok().flatten()
    }
}
