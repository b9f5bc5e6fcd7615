//! The memory limit, and the large zeroed arrays that count against it.

mod address_space;
mod allocator;
mod budget;
mod cgroup;
mod pages;

pub use self::address_space::{Reservation, get_free_address_space};
pub use self::allocator::{limit_malloc_arenas, release_free_memory};
pub use self::budget::MemoryBudget;
pub use self::pages::{HUGE_PAGE_BYTES, MappedArray, PageVec, prefetch};

/// The number after `key` in a kernel table with one `key value` pair on each line.
fn find_table_value(table: &str, key: &str) -> Option<u64> {
    table.lines().find_map(|line| {
        let mut fields = line.split_whitespace();
        if fields.next() != Some(key) {
            return None;
        }
        fields.next()?.parse().ok()
    })
}
