//! Large zeroed arrays, which count against the memory limit before they are allocated.

#![allow(unsafe_code, reason = "views mapped pages as slices, and prefetches")]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, AtomicU64};

use memmap2::MmapMut;

use super::{MemoryBudget, Reservation};
use crate::support::error::ResourceError;

pub const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Types for which all-zero bytes are a valid value, and whose alignment is at most the page size.
///
/// # Safety
/// The implementing type must meet both conditions.
pub unsafe trait Zeroable {}
// SAFETY: atomic integers have the representation of integers.
unsafe impl Zeroable for AtomicU32 {}
// SAFETY: as above.
unsafe impl Zeroable for AtomicU64 {}
// SAFETY: every bit pattern is a valid integer.
unsafe impl Zeroable for u16 {}
// SAFETY: as above.
unsafe impl Zeroable for u32 {}
// SAFETY: as above.
unsafe impl Zeroable for u64 {}
// SAFETY: as above.
unsafe impl Zeroable for [u64; 2] {}
// SAFETY: every bit pattern is a valid byte array.
unsafe impl Zeroable for [u8; 64] {}

/// A zeroed array in an anonymous mapping, on huge pages if it is large.
pub struct MappedArray<T: Zeroable> {
    map: MmapMut,
    length: usize,
    elements: PhantomData<T>,
    _reservation: Reservation,
}

impl<T: Zeroable> MappedArray<T> {
    pub fn new(length: usize, budget: &MemoryBudget) -> Result<Self, ResourceError> {
        check_budget(length * size_of::<T>(), budget)?;
        let map = MmapMut::map_anon(Self::get_mapping_bytes(length)).map_err(|_| ResourceError::OutOfMemory)?;
        request_huge_pages(&map);
        Ok(Self { _reservation: Reservation::new(map.len()), map, length, elements: PhantomData })
    }

    fn get_mapping_bytes(length: usize) -> usize {
        let bytes = length * size_of::<T>();
        if bytes >= HUGE_PAGE_BYTES { bytes.next_multiple_of(HUGE_PAGE_BYTES) } else { bytes }
    }

    /// Extends the array to `length` elements. Remapping copies nothing, so the old elements are never resident twice.
    #[cfg(target_os = "linux")]
    fn grow(&mut self, length: usize, budget: &MemoryBudget) -> Result<(), ResourceError> {
        check_budget((length - self.length) * size_of::<T>(), budget)?;
        let options = memmap2::RemapOptions::new().may_move(true);
        // SAFETY: the mapping is anonymous, so it has no file whose end it could pass, and its new pages are zeroed.
        unsafe { self.map.remap(Self::get_mapping_bytes(length), options) }.map_err(|_| ResourceError::OutOfMemory)?;
        request_huge_pages(&self.map);
        self._reservation = Reservation::new(self.map.len());
        self.length = length;
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn grow(&mut self, length: usize, budget: &MemoryBudget) -> Result<(), ResourceError> {
        let mut larger = Self::new(length, budget)?;
        larger.map[..self.map.len()].copy_from_slice(&self.map);
        *self = larger;
        Ok(())
    }

    #[inline]
    pub fn prefetch(&self, index: usize) {
        prefetch_line(self.map.as_ptr().wrapping_add(index * size_of::<T>()));
    }
}

fn check_budget(bytes: usize, budget: &MemoryBudget) -> Result<(), ResourceError> {
    let fits = bytes < HUGE_PAGE_BYTES / 2 || budget.can_allocate(bytes as u64);
    if fits { Ok(()) } else { Err(ResourceError::OutOfMemory) }
}

fn request_huge_pages(map: &MmapMut) {
    if map.len() >= HUGE_PAGE_BYTES {
        // Huge pages affect only speed, so a failure is ignored.
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
    }
}

/// A list on a [`MappedArray`], which grows when it is full.
pub struct PageVec<T: Zeroable> {
    pages: MappedArray<T>,
    length: usize,
}

impl<T: Zeroable + Copy> PageVec<T> {
    const INITIAL_CAPACITY: usize = 4_096;

    pub fn new(budget: &MemoryBudget) -> Result<Self, ResourceError> {
        Ok(Self { pages: MappedArray::new(Self::INITIAL_CAPACITY, budget)?, length: 0 })
    }

    pub fn from_slice(items: &[T], budget: &MemoryBudget) -> Result<Self, ResourceError> {
        let mut list = Self::new(budget)?;
        list.extend(items.iter().copied(), items.len(), budget).map(|()| list)
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    #[inline]
    pub fn extend(
        &mut self,
        items: impl Iterator<Item = T>,
        count: usize,
        budget: &MemoryBudget,
    ) -> Result<(), ResourceError> {
        if self.length + count > self.pages.len() {
            let length = self.length + count;
            self.pages.grow(length + length / 8, budget)?;
        }
        self.pages[self.length..][..count].iter_mut().zip(items).for_each(|(slot, item)| *slot = item);
        self.length += count;
        Ok(())
    }
}

impl<T: Zeroable> Deref for PageVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.pages[..self.length]
    }
}

impl<T: Zeroable> DerefMut for PageVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.pages[..self.length]
    }
}

/// Prefetches the first 512 bytes of `slice`. The hardware prefetcher follows with the rest.
#[inline]
pub fn prefetch<T>(slice: &[T]) {
    (0..size_of_val(slice).min(512))
        .step_by(64)
        .for_each(|offset| prefetch_line(slice.as_ptr().cast::<u8>().wrapping_add(offset)));
}

#[inline]
fn prefetch_line(address: *const u8) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}

impl<T: Zeroable> Deref for MappedArray<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, holds `length` elements, and was zero-initialized, which is valid for a
        // `Zeroable` type.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.length) }
    }
}

impl<T: Zeroable> DerefMut for MappedArray<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.map.as_mut_ptr().cast(), self.length) }
    }
}
