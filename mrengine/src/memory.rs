//! What the hot loops ask of the processor and the kernel: huge pages and prefetches.

/// An empty vector whose storage asks for huge pages, which saves most page faults and TLB misses in a large table.
pub(crate) fn large_vec<T>(capacity: usize) -> Vec<T> {
    let mut vec = Vec::<T>::with_capacity(capacity);
    advise_huge_pages(vec.as_mut_ptr().cast(), capacity * size_of::<T>());
    vec
}

fn advise_huge_pages(start: *mut u8, len: usize) {
    let (start, len) = whole_pages(start, len, 2 << 20);
    if len > 0 {
        // SAFETY: the range lies within one allocation, and this advice does not change its contents.
        _ = unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxHugepage) };
    }
}

/// Frees a vector and its pages. The allocator would keep those of a small one, and put the next beside them.
pub(crate) fn release<T: Copy>(mut vec: Vec<T>) {
    let (start, len) = whole_pages(vec.as_mut_ptr().cast(), size_of_val(vec.as_slice()), 64 << 10);
    // SAFETY: the range lies within the vector, which nothing reads again.
    _ = unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxDontNeed) };
}

/// The part of a range that is made of whole pages of the given size.
fn whole_pages(start: *mut u8, len: usize, page: usize) -> (*mut u8, usize) {
    let skip = start.align_offset(page);
    (start.wrapping_add(skip), len.saturating_sub(skip) / page * page)
}

/// Starts to bring the cache line at `address` in. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
