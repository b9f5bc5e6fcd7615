//! The types that the checker and a plugin pass across the C ABI, and all of the SDK's unsafe code.

#![allow(unsafe_code, reason = "passes pointers across the C ABI")]

use std::ffi::c_void;
use std::marker::PhantomData;

use super::wire::WireDecode;
use crate::provider::Word;

/// The type of the entry symbol. In every version, its result points to a `u32` that is the version.
pub type Entry = unsafe extern "C" fn() -> *const Table;

/// The function table that a plugin exports.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Table {
    pub version: u32,
    /// Handles one request, and invokes the reply callback before returning. May be called concurrently.
    pub serve: extern "C" fn(Words, Reply),
}

impl Table {
    /// Sends `request`, and decodes the reply inside the callback. `None` if the reply is missing or not a valid `T`.
    pub(super) fn exchange<T: WireDecode>(&self, request: &[Word]) -> Option<T> {
        extern "C" fn receive<T: WireDecode>(context: *mut c_void, words: Words) {
            // SAFETY: the context is `received` below, which the `Reply` borrows exclusively.
            *unsafe { &mut *context.cast::<Option<T>>() } = T::decode(&mut words.as_slice());
        }
        let mut received: Option<T> = None;
        let reply = Reply { context: (&raw mut received).cast(), receive: receive::<T>, lifetime: PhantomData };
        (self.serve)(Words::new(request), reply);
        received
    }
}

/// A `&[Word]` with a C layout.
#[repr(C)]
pub struct Words<'a> {
    start: *const Word,
    length: usize,
    lifetime: PhantomData<&'a [Word]>,
}

impl<'a> Words<'a> {
    fn new(words: &'a [Word]) -> Self {
        Self { start: words.as_ptr(), length: words.len(), lifetime: PhantomData }
    }

    pub(super) fn as_slice(&self) -> &'a [Word] {
        // SAFETY: only `new` makes one, on either side, from a slice that lives for `'a`.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

/// The callback that receives the reply to a request.
#[repr(C)]
pub struct Reply<'a> {
    context: *mut c_void,
    receive: extern "C" fn(*mut c_void, Words),
    lifetime: PhantomData<&'a mut ()>,
}

impl Reply<'_> {
    pub(super) fn send(self, words: &[Word]) {
        (self.receive)(self.context, Words::new(words));
    }
}
