//! Admitting work by the memory that it needs.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::lock;

pub struct Gate {
    capacity_bytes: AtomicU64,
    inside_bytes: Mutex<u64>,
    left: Condvar,
}

/// Leaves when it is dropped.
pub struct Pass<'a> {
    gate: &'a Gate,
    bytes: u64,
}

impl Gate {
    pub fn new(capacity_bytes: u64) -> Self {
        Self { capacity_bytes: capacity_bytes.into(), inside_bytes: Mutex::new(0), left: Condvar::new() }
    }

    pub fn admit_singly(&self) {
        self.capacity_bytes.store(0, Ordering::Relaxed);
    }

    /// Waits for room, after `meanwhile` if there is none yet. What is larger than the whole capacity goes in alone.
    pub fn enter(&self, bytes: u64, meanwhile: impl FnOnce()) -> Pass<'_> {
        let is_full = |inside: &mut u64| *inside > 0 && *inside + bytes > self.capacity_bytes.load(Ordering::Relaxed);
        let mut inside = lock(&self.inside_bytes);
        if is_full(&mut inside) {
            drop(inside);
            meanwhile();
            inside = self.left.wait_while(lock(&self.inside_bytes), is_full).unwrap_or_else(PoisonError::into_inner);
        }
        *inside += bytes;
        Pass { gate: self, bytes }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        *lock(&self.gate.inside_bytes) -= self.bytes;
        self.gate.left.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_fits_enters_at_once_and_what_is_too_large_enters_alone() {
        let gate = Gate::new(100);
        let inside = [60, 40].map(|bytes| gate.enter(bytes, || panic!("there was room")));
        let _alone = gate.enter(160, || drop(inside));
        assert_eq!(*lock(&gate.inside_bytes), 160);
    }

    #[test]
    fn once_narrowed_it_admits_one_at_a_time() {
        let gate = Gate::new(100);
        gate.admit_singly();
        let first = gate.enter(1, || panic!("it was empty"));
        let _second = gate.enter(2, || drop(first));
        assert_eq!(*lock(&gate.inside_bytes), 2);
    }
}
