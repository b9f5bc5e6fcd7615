//! State representations (unpacked and packed), garbage collection and canonicalization.

pub mod codec;
pub mod digest;
pub mod heap_order;
pub mod layout;
pub mod memo;
pub mod packed;
pub mod packed_heap;
mod patch;
pub mod portable;
pub mod symmetry;
pub mod tree;
pub mod unpacked;
mod value_capacity;
pub mod value_profile;
pub mod values;
pub mod view;
pub mod weak_memory;

pub const MAX_STATE_WORDS: usize = 1 << 24;
pub const MAX_STATE_FRAMES: usize = 5_000;
pub const MAX_THREADS: usize = 1_024;

/// Returns a nonzero id that is unique in this process.
fn generate_unique_id() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}
