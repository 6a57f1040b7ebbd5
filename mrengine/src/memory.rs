//! What the hot loops ask of the processor and the kernel: huge pages, early write-back, prefetches and short loads.
//!
//! Each has a portable fallback.

/// An empty vector whose storage asks for huge pages, which saves most page faults and TLB misses in a large table.
pub(crate) fn large_vec<T>(capacity: usize) -> Vec<T> {
    let mut vec = Vec::<T>::with_capacity(capacity);
    advise_huge_pages(vec.as_mut_ptr().cast(), capacity * size_of::<T>());
    vec
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, len: usize) {
    let (start, len) = whole_pages(start, len, 2 << 20);
    if len > 0 {
        // SAFETY: the range lies within one allocation, and this advice does not change its contents.
        _ = unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxHugepage) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}

/// Frees a vector and its pages. The allocator would keep those of a small one, and put the next beside them.
pub(crate) fn release<T: Copy>(mut vec: Vec<T>) {
    let (start, len) = whole_pages(vec.as_mut_ptr().cast(), size_of_val(vec.as_slice()), 64 << 10);
    #[cfg(target_os = "linux")]
    // SAFETY: the range lies within the vector, which nothing reads again.
    let _ = unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxDontNeed) };
}

/// The part of a range that is made of whole pages of the given size.
fn whole_pages(start: *mut u8, len: usize, page: usize) -> (*mut u8, usize) {
    let skip = start.align_offset(page);
    (start.wrapping_add(skip), len.saturating_sub(skip) / page * page)
}

/// Asks the disk to start on a range of `file`. It is only a hint, so the sync that follows reports any error.
pub(crate) fn start_write_back(file: &std::fs::File, offset: u64, len: u64) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe {
        libc::sync_file_range(
            std::os::fd::AsRawFd::as_raw_fd(file),
            offset as _,
            len as _,
            libc::SYNC_FILE_RANGE_WRITE,
        );
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, offset, len);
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

/// The first 16 of `bytes` as a little-endian integer. Where there are fewer, the high bytes are arbitrary.
///
/// A copy of variable length mispredicts a branch on most words of a text, which costs more than counting the word.
#[inline(always)]
pub(crate) fn load_unmasked(bytes: &[u8]) -> u128 {
    #[cfg(target_arch = "x86_64")]
    if !bytes.is_empty() && bytes.as_ptr().addr() % 4096 <= 4096 - 16 {
        let (low, high): (u64, u64);
        // SAFETY: the first byte is readable and all 16 lie on its page, so the loads cannot fault. They are made in
        // assembly, where reading past the slice only gives arbitrary bits.
        unsafe {
            std::arch::asm!(
                "mov {low}, [{from}]",
                "mov {high}, [{from} + 8]",
                from = in(reg) bytes.as_ptr(),
                low = out(reg) low,
                high = lateout(reg) high,
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        return u128::from(high) << 64 | u128::from(low);
    }
    load_padded(bytes)
}

#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
fn load_padded(bytes: &[u8]) -> u128 {
    let mut padded = [0; 16];
    let len = bytes.len().min(16);
    padded[..len].copy_from_slice(&bytes[..len]);
    u128::from_le_bytes(padded)
}
