//! A plugin in which each extension has one mistake that `bir ext test` must catch.

mod effects;
mod encodings;

use effects::{counting, false_commutativity, hashing, hidden_write, panicking};
use encodings::{element_as_data, number_sorter, omitted_field, ring, sorted_stack};

bir_ext::export!(
    sorted_stack::provider(),
    omitted_field::provider(),
    ring::provider(),
    element_as_data::provider(),
    number_sorter::provider(),
    counting::provider(),
    hashing::provider(),
    false_commutativity::provider(),
    hidden_write::provider(),
    panicking::provider(),
);
