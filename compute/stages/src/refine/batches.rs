//! Goes through any number of particles in batches, and keeps as many in memory as it may.

use std::sync::mpsc::sync_channel;

use nilas_kernels::slices::Sample;

use super::Result;
use super::field::Field;
use super::reader::{Particle, Reader};

/// A batch has at most this many bytes of samples.
const BATCH_BYTES: usize = 256 << 20;
/// One batch is read during the work on another.
pub const WORKING_BYTES: usize = 2 * BATCH_BYTES;
/// A stop is noticed between batches, so they are kept to seconds of work on a CPU.
const MAX_BATCH: usize = 16_384;

pub struct Batches {
    rows: Vec<usize>,
    /// These are the first batches. The others are read again each time.
    kept: Vec<Vec<Particle>>,
    budget_bytes: usize,
}

impl Batches {
    pub fn new(rows: Vec<usize>, budget_bytes: usize) -> Self {
        Self { rows, kept: Vec::new(), budget_bytes }
    }

    /// Every call must come with a reader of the same particles and field.
    pub fn for_each(&mut self, reader: Reader, mut work: impl FnMut(&[Particle]) -> Result<()>) -> Result<()> {
        let (Self { rows, kept, budget_bytes }, length) = (self, batch_length(reader.field));
        let (mut unread, mut count) = (rows.chunks(length).skip(kept.len()), kept.len() * length);
        std::thread::scope(|scope| {
            let (sender, batches) = sync_channel(0);
            scope.spawn(move || unread.all(|rows| sender.send(reader.read(rows)).is_ok()));
            kept.iter().try_for_each(|batch| work(batch))?;
            for batch in batches {
                let batch = batch?;
                work(&batch)?;
                count += batch.len();
                kept.extend((count * particle_bytes(reader.field) <= *budget_bytes).then_some(batch));
            }
            Ok(())
        })
    }
}

fn particle_bytes(field: &Field) -> usize {
    2 * field.lattice.points.len() * size_of::<Sample>() + size_of::<Particle>()
}

fn batch_length(field: &Field) -> usize {
    (BATCH_BYTES / particle_bytes(field)).clamp(1, MAX_BATCH)
}
