//! Copies, searches and compares strings of bytes that are mostly short.
//!
//! A loop over a key's bytes mispredicts its end on most records, and so does `memcpy`. These load a fixed width,
//! whatever the length, and ignore what lies past the end.

use std::cmp::Ordering;

use wide::u8x16;

/// How many bytes one step takes.
const WIDTH: usize = 32;

/// Whether `width` bytes can be loaded from the start of `bytes`: the first is readable, and all lie on its page.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn stays_on_page(bytes: &[u8], width: usize) -> bool {
    !bytes.is_empty() && bytes.as_ptr().addr() % 4096 <= 4096 - width
}

/// The first 16 of `bytes` as a little-endian integer. Where there are fewer, the high bytes are arbitrary.
#[inline(always)]
pub(crate) fn load_integer(bytes: &[u8]) -> u128 {
    #[cfg(target_arch = "x86_64")]
    if stays_on_page(bytes, 16) {
        let (low, high): (u64, u64);
        // SAFETY: the loads cannot fault, since they stay on a readable page. They are made in assembly, where reading
        // past the slice only gives arbitrary bits.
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
    u128::from_le_bytes(load_padded::<1>(bytes)[0])
}

/// The first `16 * LANES` of `bytes`. Where there are fewer, the rest are arbitrary.
#[inline(always)]
fn load<const LANES: usize>(bytes: &[u8]) -> [u8x16; LANES] {
    #[cfg(target_arch = "x86_64")]
    if stays_on_page(bytes, 16 * LANES) {
        let mut lanes = [u8x16::splat(0); LANES];
        for (number, lane) in lanes.iter_mut().enumerate() {
            let loaded: std::arch::x86_64::__m128i;
            // SAFETY: as in `load_integer`. Both types are 16 plain bytes.
            *lane = unsafe {
                std::arch::asm!(
                    "movdqu {loaded}, [{from}]",
                    from = in(reg) bytes.as_ptr().wrapping_add(16 * number),
                    loaded = lateout(xmm_reg) loaded,
                    options(pure, readonly, nostack, preserves_flags),
                );
                std::mem::transmute::<std::arch::x86_64::__m128i, u8x16>(loaded)
            };
        }
        return lanes;
    }
    load_padded(bytes).map(u8x16::from_array)
}

#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
#[cfg_attr(not(target_arch = "x86_64"), inline(always))]
fn load_padded<const LANES: usize>(bytes: &[u8]) -> [[u8; 16]; LANES] {
    if let Some(whole) = bytes.as_chunks().0.first_chunk() {
        return *whole;
    }
    let mut padded = [[0; 16]; LANES];
    padded.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    padded
}

/// A bit for each of the first `16 * LANES` bytes that `test` picks, and for each place past the end of `bytes`.
#[inline(always)]
pub(crate) fn picked<const LANES: usize>(bytes: &[u8], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let mut mask = u64::MAX.unbounded_shl(bytes.len().min(64) as u32);
    for (number, lane) in load::<LANES>(bytes).into_iter().enumerate() {
        mask |= u64::from(test(lane).to_bitmask()) << (16 * number);
    }
    mask
}

/// A test for [`picked`] and [`position`].
#[inline(always)]
pub(crate) fn any_of<const N: usize>(wanted: [u8; N]) -> impl Fn(u8x16) -> u8x16 + Copy {
    #[inline(always)]
    move |lane| {
        let mut found = u8x16::splat(0);
        for byte in wanted {
            found |= lane.simd_eq(u8x16::splat(byte));
        }
        found
    }
}

/// Where the first byte that `test` picks lies.
#[inline(always)]
pub(crate) fn position(bytes: &[u8], test: impl Fn(u8x16) -> u8x16 + Copy) -> Option<usize> {
    let mut base = 0;
    loop {
        let at = picked::<2>(&bytes[base..], test).trailing_zeros() as usize;
        if at <= WIDTH {
            return Some(base + at).filter(|&at| at < bytes.len());
        }
        base += WIDTH;
    }
}

/// Where the last `byte` lies.
#[inline(always)]
pub(crate) fn last_position(mut bytes: &[u8], byte: u8) -> Option<usize> {
    loop {
        let (before, last) = bytes.split_at(bytes.len().saturating_sub(WIDTH));
        let found = picked::<2>(last, any_of([byte])) & !(u64::MAX << last.len());
        if found != 0 || before.is_empty() {
            return found.checked_ilog2().map(|at| before.len() + at as usize);
        }
        bytes = before;
    }
}

/// How many bytes `a` and `b` start with in common.
#[inline(always)]
pub(crate) fn shared_len(a: &[u8], b: &[u8]) -> usize {
    let (len, mut base) = (a.len().min(b.len()), 0);
    loop {
        let ([a0, a1], [b0, b1]) = (load(&a[base..]), load(&b[base..]));
        let same = (a0.simd_eq(b0).to_bitmask() | a1.simd_eq(b1).to_bitmask() << 16).trailing_ones() as usize;
        base += same;
        if same < WIDTH || base >= len {
            return base.min(len);
        }
    }
}

#[inline(always)]
pub(crate) fn equal(a: &[u8], b: &[u8]) -> bool {
    (a.len() == b.len()) & (shared_len(a, b) == a.len())
}

#[inline(always)]
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let at = shared_len(a, b);
    a.get(at).cmp(&b.get(at))
}

/// `extend_from_slice`, though it may reserve a little more.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    if (1..=WIDTH).contains(&bytes.len()) {
        let len = out.len() + bytes.len();
        let [low, high] = load(bytes);
        out.extend_from_slice([low.to_array(), high.to_array()].as_flattened());
        out.truncate(len);
    } else if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

/// Replaces the content of `out`.
#[inline(always)]
pub(crate) fn assign(out: &mut Vec<u8>, bytes: &[u8]) {
    out.clear();
    append(out, bytes);
}

/// The value of up to 16 decimal digits, with or without a minus. Anything else gives nothing, and so does `-0`.
#[inline(always)]
pub(crate) fn decimal(text: &[u8]) -> Option<i64> {
    const EACH: u128 = u128::MAX / 255;
    let minus = usize::from(*text.first()? == b'-');
    let digits = &text[minus..];
    if !(1..=16).contains(&digits.len()) {
        return None;
    }
    let values = (load_integer(digits) ^ (EACH * u128::from(b'0'))) << (8 * (16 - digits.len()));
    if (values | values.wrapping_add(EACH * (127 - 9))) & (EACH * 128) != 0 {
        return None;
    }
    // Joins neighbouring digits, then pairs, then fours.
    let eight = |values: u64| {
        let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
    };
    let value = eight(values as u64) * 100_000_000 + eight((values >> 64) as u64);
    (value >= minus as i64).then_some(value * (1 - 2 * minus as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Few distinct bytes, so that strings often match, at every distance from the end of a page.
    #[test]
    fn each_operation_agrees_with_the_standard_library_wherever_the_bytes_lie() {
        let mut random = fastrand::Rng::with_seed(1);
        let memory: Vec<u8> =
            (0..3 * 4096).map(|_| if random.u8(..24) == 0 { random.u8(..3) * 127 } else { 7 }).collect();
        for start in 0..2 * 4096 {
            let (a, b) =
                (&memory[start..][..random.usize(..100)], &memory[random.usize(..8192)..][..random.usize(..100)]);
            assert_eq!(shared_len(a, b), a.iter().zip(b).take_while(|(a, b)| a == b).count());
            assert_eq!((compare(a, b), equal(a, b)), (a.cmp(b), a == b));
            assert_eq!(position(a, any_of([0, 254])), a.iter().position(|byte| [0, 254].contains(byte)));
            assert_eq!(last_position(a, 0), a.iter().rposition(|&byte| byte == 0));
            let mut joined = a.to_vec();
            assert!(equal(a, &joined));
            append(&mut joined, b);
            assert_eq!(joined, [a, b].concat());
        }
    }
}
