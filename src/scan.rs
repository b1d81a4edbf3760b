//! Vectorised looks at short byte strings.
//!
//! Keys and fields are short and of irregular length, so a branch on their length is mispredicted
//! often enough to cost more than the work itself. These loads take a fixed number of bytes and
//! mask off those that are not wanted. All of the crate's raw memory access is in this file.

use wide::u8x16;

/// Reads `16 * LANES` bytes from the start of `bytes`. Those past its end are arbitrary.
#[inline(always)]
fn load<const LANES: usize>(bytes: &[u8]) -> [u8x16; LANES] {
    #[cfg(target_arch = "x86_64")]
    {
        const PAGE: usize = 4096;
        let start = bytes.as_ptr();
        if !bytes.is_empty() && start.addr() % PAGE <= PAGE - 16 * LANES {
            return std::array::from_fn(|lane| {
                let value: std::arch::x86_64::__m128i;
                // SAFETY: every lane lies in the page of the slice's first byte, so the load cannot
                // fault. It is assembly because Rust's own loads may not leave their allocation.
                unsafe {
                    std::arch::asm!(
                        "movdqu {value}, [{address}]",
                        address = in(reg) start.wrapping_add(16 * lane),
                        value = lateout(xmm_reg) value,
                        options(pure, readonly, nostack, preserves_flags),
                    );
                }
                bytemuck::cast(value)
            });
        }
    }
    load_by_copy(bytes)
}

#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
fn load_by_copy<const LANES: usize>(bytes: &[u8]) -> [u8x16; LANES] {
    let mut lanes = [u8x16::splat(0); LANES];
    let len = bytes.len().min(16 * LANES);
    bytemuck::cast_slice_mut(&mut lanes)[..len].copy_from_slice(&bytes[..len]);
    lanes
}

/// The first 16 bytes, padded with arbitrary ones, which the caller must cut off.
#[inline(always)]
pub(crate) fn padded(bytes: &[u8]) -> [u8; 16] {
    let [lane] = load(bytes);
    lane.to_array()
}

/// The first 16 bytes as a little-endian number, padded with zeros.
#[inline(always)]
pub fn word(bytes: &[u8]) -> u128 {
    const MASKS: [u128; 17] = {
        let mut masks = [u128::MAX; 17];
        let mut len = 0;
        while len < 16 {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    u128::from_le_bytes(padded(bytes)) & MASKS[bytes.len().min(16)]
}

/// The length of the longest prefix that `a` and `b` share.
#[inline(always)]
pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let len = a.len().min(b.len());
    if len <= 16 {
        let ([a], [b]) = (load(a), load(b));
        return len.min(a.simd_eq(b).to_bitmask().trailing_ones() as usize);
    }
    let mut at = 0;
    loop {
        let (a, b) = (load::<4>(&a[at..]), load::<4>(&b[at..]));
        let same = gather::<4>(|lane| a[lane].simd_eq(b[lane])).trailing_ones() as usize;
        at += same;
        if same < Window::LEN || at >= len {
            return len.min(at);
        }
    }
}

/// One bit for each byte of lanes that are all ones or all zeros.
#[inline(always)]
fn gather<const N: usize>(lane: impl Fn(usize) -> u8x16) -> u64 {
    let bits = |index: usize| u64::from(lane(index).to_bitmask()) << (16 * index);
    (0..N).map(bits).fold(0, |all, bits| all | bits)
}

/// Asks for the cache line that holds `items[index]`, which need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Up to 64 bytes.
pub type Window = Lanes<4>;

/// Up to `16 * N` bytes, which answer questions with one bit a byte, the first byte lowest.
#[derive(Clone, Copy)]
pub struct Lanes<const N: usize> {
    lanes: [u8x16; N],
    present: u64,
}

impl<const N: usize> Lanes<N> {
    /// The most bytes that a window holds.
    pub const LEN: usize = 16 * N;

    /// A window on the start of `bytes`.
    #[inline(always)]
    pub fn load(bytes: &[u8]) -> Self {
        let absent = u64::MAX.unbounded_shl(bytes.len().min(Self::LEN) as u32);
        Self { lanes: load(bytes), present: !absent }
    }

    /// The bytes that equal `byte`.
    #[inline(always)]
    pub fn matches(&self, byte: u8) -> u64 {
        self.mask(|lane| lane.simd_eq(u8x16::splat(byte)))
    }

    /// The bytes that are not ASCII white space: space, or tab to carriage return.
    #[inline(always)]
    pub fn non_space(&self) -> u64 {
        let space = self.mask(|lane| {
            let past_tab = lane - u8x16::splat(b'\t');
            let control = past_tab.min(u8x16::splat(b'\r' - b'\t')).simd_eq(past_tab);
            control | lane.simd_eq(u8x16::splat(b' '))
        });
        !space & self.present
    }

    #[inline(always)]
    fn mask(&self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        gather::<N>(|lane| test(self.lanes[lane])) & self.present
    }
}

/// Sets the bits from the first of each pair of set bits up to the second, which is left out.
#[inline(always)]
pub fn between_pairs(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Appends `bytes`, sparing a short slice the call to `memcpy` and its branches.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.len() > 16 {
        return out.extend_from_slice(bytes);
    }
    let end = out.len() + bytes.len();
    out.extend_from_slice(&padded(bytes));
    out.truncate(end);
}

/// Copies `bytes` to the start of `out`, of which it may clobber the first 16 bytes.
#[inline(always)]
pub(crate) fn copy(out: &mut [u8], bytes: &[u8]) {
    match out.first_chunk_mut() {
        Some(chunk) if bytes.len() <= 16 => *chunk = padded(bytes),
        _ => out[..bytes.len()].copy_from_slice(bytes),
    }
}

/// The offsets of the bits that `mark` sets in each window of `bytes`, and in one past their end.
#[inline(always)]
fn marked(bytes: &[u8], mut mark: impl FnMut(Window) -> u64) -> impl Iterator<Item = usize> {
    let (mut bits, mut next) = (0_u64, 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while bits == 0 {
                bits = mark(Window::load(bytes.get(next..)?));
                next += Window::LEN;
            }
            let offset = next - Window::LEN + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(offset)
        },
    )
}

/// The offsets at which `byte` occurs. Faster than `memchr` where they are close together.
#[inline(always)]
pub fn positions(bytes: &[u8], byte: u8) -> impl Iterator<Item = usize> {
    marked(
        bytes,
        #[inline(always)]
        move |window| window.matches(byte),
    )
}

/// The offsets at which either of two bytes occurs.
#[inline(always)]
pub fn positions_of_either(bytes: &[u8], one: u8, other: u8) -> impl Iterator<Item = usize> {
    marked(
        bytes,
        #[inline(always)]
        move |window| window.matches(one) | window.matches(other),
    )
}

/// The stretches of `text` between ASCII white space.
#[inline(always)]
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut in_word = 0;
    let mut edges = marked(
        text,
        #[inline(always)]
        move |window| {
            let letters = window.non_space();
            let edges = letters ^ (letters << 1 | in_word);
            in_word = letters >> 63;
            edges
        },
    );
    std::iter::from_fn(
        #[inline(always)]
        move || Some(&text[edges.next()?..edges.next()?]),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Slices of every short length, on both sides of a page boundary, which the fast load avoids.
    fn slices(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let boundary = 4096 + text.as_ptr().align_offset(4096);
        (boundary - 70..boundary + 3)
            .flat_map(move |at| (0..140).map(move |len| &text[at..][..len]))
    }

    #[test]
    fn vector_scans_agree_with_plain_loops() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet = b"aaaab\0\x08\t\n\x0b\x0c\r\x0e \xff";
        let text: Vec<u8> = (0..9000).map(|_| *rng.choice(alphabet).unwrap()).collect();
        for slice in slices(&text) {
            let mut padded = slice.to_vec();
            padded.resize(16, 0);
            assert_eq!(word(slice).to_le_bytes(), padded[..]);

            let tabs = (0..slice.len()).filter(|&at| slice[at] == b'\t');
            assert!(positions(slice, b'\t').eq(tabs));

            let pieces = slice.split(|byte| matches!(byte, b' ' | b'\t'..=b'\r'));
            assert!(words(slice).eq(pieces.filter(|piece| !piece.is_empty())));

            let shared = rng.usize(..=slice.len());
            assert_eq!(common_prefix(slice, &slice[..shared]), shared);
            assert_eq!(common_prefix(slice, &[&slice[..shared], b"other"].concat()), shared);
        }
    }
}
