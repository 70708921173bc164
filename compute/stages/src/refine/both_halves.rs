//! Works on both halves at once, so that the host's work on one overlaps a device's on the other.

use std::sync::mpsc::{Sender, channel};

use nilas_kernels::host_memory_bytes;

use super::reconstruct::host_bytes_needed;
use super::{Error, Result};
use crate::classify::Particles;

/// This is called between batches. It waits during a pause, and fails if the work is to stop.
pub type Checkpoint<'a> = dyn FnMut() -> Result<()> + 'a;

/// Returns 2, or 1 if the host's memory is too small for that.
pub fn halves_at_once(particles: &Particles) -> u64 {
    if 2 * host_bytes_needed(particles) <= host_memory_bytes() / 2 { 2 } else { 1 }
}

/// Gives `work` the number of each half, its item, and a checkpoint that calls the caller's on the caller's thread.
pub fn for_both_halves<I: Send, T: Send>(
    particles: &Particles,
    [first, second]: [I; 2],
    checkpoint: &mut Checkpoint,
    work: impl Fn(usize, I, &mut Checkpoint) -> Result<T> + Sync,
) -> Result<[T; 2]> {
    if halves_at_once(particles) == 1 {
        return Ok([work(0, first, checkpoint)?, work(1, second, checkpoint)?]);
    }
    let (work, (sender, questions)) = (&work, channel());
    let results = std::thread::scope(|scope| {
        let threads = [(0, first, sender.clone()), (1, second, sender)].map(|(half, item, sender)| {
            scope.spawn(move || work(half, item, &mut || ask(&sender)).inspect_err(|_| drop(sender.send(None))))
        });
        let mut goes_on = true;
        for question in questions {
            goes_on = goes_on && question.is_some() && checkpoint().is_ok();
            question.map(|answer| answer.send(goes_on));
        }
        threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    match results {
        // One half's fault has stopped the other.
        [Err(Error::Stopped), Err(fault)] => Err(fault),
        [first, second] => Ok([first?, second?]),
    }
}

/// A half sends the way to answer it, or `None` when it has failed.
fn ask(questions: &Sender<Option<Sender<bool>>>) -> Result<()> {
    let (answer, answered) = channel();
    let goes_on = questions.send(Some(answer)).is_ok() && answered.recv() == Ok(true);
    if goes_on { Ok(()) } else { Err(Error::Stopped) }
}
