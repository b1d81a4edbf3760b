//! Large buffers that are cheap to touch for the first time and to reach at random.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result};
use bytemuck::Pod;
use memmap2::{Advice, MmapMut};

const HUGE_PAGE: usize = 2 << 20;

/// A zeroed array that takes memory only as it is touched, on huge pages where there are any, and
/// that goes straight back to the system when dropped.
pub struct Pages<T> {
    map: MmapMut,
    /// Where the first huge page starts.
    start: usize,
    end: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    /// Reserves `len` items.
    pub fn new(len: usize) -> Result<Self> {
        let bytes = len * size_of::<T>();
        let slack = if bytes >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let map = MmapMut::map_anon(bytes + slack);
        let map = map.with_context(|| format!("cannot allocate {bytes} bytes; try a lower -S"))?;
        let mut start = 0;
        if slack > 0 {
            start = map.as_ptr().align_offset(HUGE_PAGE);
            // Only a hint: small pages work too.
            let _ = map.advise_range(Advice::HugePage, start, bytes);
        }
        Ok(Self { map, start, end: start + bytes, items: PhantomData })
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.start..self.end])
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[self.start..self.end])
    }
}
