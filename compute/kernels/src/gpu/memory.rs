//! Device buffers, kept from one movie to the next and counted against a budget.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use crate::lock;

/// Bindings start on multiples of up to 256 bytes, so pieces of an array start on multiples of this many lines.
pub const LINE_ALIGNMENT: usize = 64;

#[derive(Default)]
struct Stock {
    free: Vec<wgpu::Buffer>,
    /// For each thread that is recording, the free buffers that its unsubmitted commands may still use.
    freed: HashMap<ThreadId, Vec<wgpu::Buffer>>,
    lent_bytes: usize,
}

impl Stock {
    fn held_bytes(&self) -> usize {
        let free = self.free.iter().chain(self.freed.values().flatten());
        self.lent_bytes + free.map(|buffer| buffer.size() as usize).sum::<usize>()
    }

    fn own_freed(&mut self) -> Option<&mut Vec<wgpu::Buffer>> {
        self.freed.get_mut(&std::thread::current().id())
    }

    fn share_freed(&mut self) {
        let freed = self.own_freed().map(std::mem::take);
        self.free.extend(freed.into_iter().flatten());
    }
}

#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Stock>>);

/// A buffer that goes back to its pool when dropped. Commands run in order, so those recorded earlier may still use it.
/// Another lane gets it only once they have been submitted.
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

    pub fn begin_recording(&self) {
        lock(&self.0).freed.insert(std::thread::current().id(), Vec::new());
    }

    /// For when this thread has submitted all that it has recorded.
    pub fn share_freed(&self) {
        lock(&self.0).share_freed();
    }

    pub fn end_recording(&self) {
        let mut stock = lock(&self.0);
        stock.share_freed();
        stock.freed.remove(&std::thread::current().id());
    }

    pub fn reuse(&self, bytes: usize) -> Option<Array> {
        let take = |free: &mut Vec<wgpu::Buffer>| {
            let at = free.iter().rposition(|buffer| buffer.size() as usize == Self::capacity_for(bytes))?;
            Some(free.remove(at))
        };
        let buffer = {
            let mut stock = lock(&self.0);
            stock.own_freed().and_then(take).or_else(|| take(&mut stock.free))?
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

    /// Gives up the free buffers that have lain longest, until the pool holds at most `most_bytes`. This thread's
    /// unsubmitted commands may still use some.
    pub fn shrink_to(&self, most_bytes: usize) -> Vec<wgpu::Buffer> {
        let mut stock = lock(&self.0);
        let (mut held, mut given_up) = (stock.held_bytes(), Vec::new());
        let mut thin = |free: &mut Vec<wgpu::Buffer>| {
            while held > most_bytes && !free.is_empty() {
                held -= free[0].size() as usize;
                given_up.push(free.remove(0));
            }
        };
        thin(&mut stock.free);
        stock.own_freed().into_iter().for_each(thin);
        given_up
    }
}

impl View {
    /// Counted from this view's start.
    pub fn part(&self, bytes: Range<usize>) -> Self {
        Self { buffer: self.buffer.clone(), bytes: self.bytes.start + bytes.start..self.bytes.start + bytes.end }
    }

    pub fn resource(&self) -> wgpu::BindingResource<'_> {
        let size = wgpu::BufferSize::new(self.bytes.len() as u64);
        wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.buffer,
            offset: self.bytes.start as u64,
            size,
        })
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
        match stock.own_freed() {
            Some(freed) => freed.push(self.buffer.clone()),
            None => stock.free.push(self.buffer.clone()),
        }
    }
}

/// Splits `0..count` into runs of `step`.
pub fn runs(count: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..count).step_by(step).map(move |start| start..count.min(start + step))
}
