//! Device buffers, kept from one movie to the next and counted against a budget.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::lock;

/// Bindings start on multiples of up to 256 bytes, so pieces of an array start on multiples of this many lines.
pub const LINE_ALIGNMENT: usize = 64;

#[derive(Default)]
struct Stock {
    free: Vec<wgpu::Buffer>,
    lent_bytes: usize,
}

impl Stock {
    fn held_bytes(&self) -> usize {
        self.lent_bytes + self.free.iter().map(|buffer| buffer.size() as usize).sum::<usize>()
    }
}

#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Stock>>);

/// A buffer that goes back to its pool when dropped. Commands run in order, so those recorded earlier may still use it.
pub struct Array {
    buffer: wgpu::Buffer,
    bytes: usize,
    pool: Pool,
}

/// A range of a buffer.
#[derive(Clone)]
pub struct View {
    pub buffer: wgpu::Buffer,
    pub bytes: Range<usize>,
}

impl Pool {
    /// Sizes are rounded up by at most a sixteenth, so that arrays of nearly one size share buffers.
    pub fn capacity_for(bytes: usize) -> usize {
        bytes.max(1).next_multiple_of((bytes.next_power_of_two() / 32).max(256))
    }

    pub fn reuse(&self, bytes: usize) -> Option<Array> {
        let buffer = {
            let mut stock = lock(&self.0);
            let at = stock.free.iter().rposition(|buffer| buffer.size() as usize == Self::capacity_for(bytes))?;
            stock.free.remove(at)
        };
        Some(self.adopt(buffer, bytes))
    }

    pub fn adopt(&self, buffer: wgpu::Buffer, bytes: usize) -> Array {
        lock(&self.0).lent_bytes += buffer.size() as usize;
        Array { buffer, bytes, pool: self.clone() }
    }

    pub fn lent_bytes(&self) -> usize {
        lock(&self.0).lent_bytes
    }

    pub fn held_bytes(&self) -> usize {
        lock(&self.0).held_bytes()
    }

    /// Gives up the free buffers that have lain longest, until the pool holds at most `most_bytes`.
    pub fn shrink_to(&self, most_bytes: usize) -> Vec<wgpu::Buffer> {
        let mut stock = lock(&self.0);
        let mut held = stock.held_bytes();
        let mut count = 0;
        while held > most_bytes && count < stock.free.len() {
            held -= stock.free[count].size() as usize;
            count += 1;
        }
        stock.free.drain(..count).collect()
    }
}

impl Array {
    pub fn all(&self) -> View {
        self.part(0..self.bytes)
    }

    pub fn part(&self, bytes: Range<usize>) -> View {
        View { buffer: self.buffer.clone(), bytes }
    }

    pub fn lines(&self, lines: &Range<usize>, line_bytes: usize) -> View {
        self.part(lines.start * line_bytes..lines.end * line_bytes)
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        let mut stock = lock(&self.pool.0);
        stock.lent_bytes -= self.buffer.size() as usize;
        stock.free.push(self.buffer.clone());
    }
}

/// Splits `0..count` into runs of `step`.
pub fn runs(count: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..count).step_by(step).map(move |start| start..count.min(start + step))
}
