//! Pools a GPU's streams. Each kernel call has a stream to itself, so that one movie's reading and copying overlap with
//! another's computing.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::adapter::Caps;
use super::context::Context;
use super::stream::Stream;
use crate::semaphore::MemorySemaphore;
use crate::{Error, Result, lock};

/// A stream is created for every multiple of this size in the budget, as a call on a large movie may need that much
/// besides the frames. A small GPU has a single stream.
const STREAM_BYTES: usize = 2 << 30;
const MAX_STREAMS: usize = 16;

/// The pool holds the streams of one GPU.
///
/// Callers must not be threads of a rayon pool that others share. A call waits for that pool, whose threads could
/// meanwhile start another call and deadlock waiting for a stream.
#[derive(Clone)]
pub struct StreamPool {
    pub context: Arc<Context>,
    pub caps: Caps,
    /// A movie acquires the memory for all its work here before it is loaded.
    pub semaphore: Arc<MemorySemaphore>,
    idle: Arc<(Mutex<Vec<Stream>>, Condvar)>,
}

/// This guard returns a stream to the pool, even after a panic. A stream whose work failed is replaced by a new one.
struct StreamGuard<'a> {
    streams: &'a StreamPool,
    stream: Option<Stream>,
    is_reusable: bool,
}

impl StreamPool {
    pub fn new(context: Context, caps: Caps) -> Self {
        let context = Arc::new(context);
        let idle = (0..Self::count(&caps)).map(|_| Stream::new(context.clone(), caps)).collect();
        Self {
            context,
            caps,
            semaphore: Arc::new(MemorySemaphore::new(caps.budget_bytes as u64)),
            idle: Arc::new((Mutex::new(idle), Condvar::new())),
        }
    }

    pub fn count(caps: &Caps) -> usize {
        (caps.budget_bytes / STREAM_BYTES).clamp(1, MAX_STREAMS)
    }

    /// Runs `work` on an idle stream, and submits what it leaves recorded, so that an error comes back to the call that
    /// caused it.
    pub fn with<T>(&self, work: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        let (idle, returned) = &*self.idle;
        let stream =
            returned.wait_while(lock(idle), |idle| idle.is_empty()).unwrap_or_else(PoisonError::into_inner).pop();
        let mut guard = StreamGuard { streams: self, stream, is_reusable: false };
        let stream = guard.stream.as_mut().expect("the wait ends only when a stream is idle");
        self.context.pool.begin_recording();
        let result = work(stream).and_then(|value| stream.submit_pending().map(|()| value));
        guard.is_reusable = result.is_ok();
        // Another program may hold much of the GPU's memory, so from now on movies are processed one at a time.
        if matches!(result, Err(Error::OutOfMemory { .. })) {
            self.semaphore.limit_to_one_permit();
        }
        if !matches!(result, Ok(_) | Err(Error::Read(_))) {
            self.context.pool.end_recording();
            self.context.recover();
        }
        result
    }
}

impl Drop for StreamGuard<'_> {
    fn drop(&mut self) {
        let StreamPool { context, caps, idle, .. } = self.streams;
        let stream =
            self.stream.take().filter(|_| self.is_reusable).unwrap_or_else(|| Stream::new(context.clone(), *caps));
        context.pool.end_recording();
        lock(&idle.0).push(stream);
        idle.1.notify_one();
    }
}
