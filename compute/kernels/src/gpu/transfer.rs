//! Copies large arrays between the host and the GPU, through mapped staging buffers that are reused and filled on
//! several threads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use bytemuck::{NoUninit, Pod};
use rayon::prelude::*;

use super::context::Context;
use super::memory::{Array, View, chunk_ranges};
use super::stream::Stream;
use crate::{Error, Result};

const STAGING_BYTES: usize = 32 << 20;
/// A stream has two staging buffers for uploads, so that the host fills one while the GPU copies from the other.
const UPLOAD_BUFFERS: usize = 2;
const BYTES_PER_TASK: usize = 1 << 20;
/// A download up to this size is one plain copy. On several threads it would take twice the work, and wait for them.
const MAX_SERIAL_BYTES: usize = 96 << 20;
/// This many threads saturate the bus. More would only wait for it, on cores that other movies could use.
const UPLOAD_THREADS: usize = 4;
/// A file is read this many bytes at a time, so that they are still in the core's cache when they are copied to the
/// staging buffer.
const BYTES_PER_READ: usize = 256 << 10;

#[derive(Default)]
pub struct Staging {
    uploads: VecDeque<Mapping>,
    download: Option<wgpu::Buffer>,
}

/// This buffer will be mapped once a submission has finished with it.
pub struct Mapping {
    buffer: wgpu::Buffer,
    index: wgpu::SubmissionIndex,
    outcome: Receiver<std::result::Result<(), wgpu::BufferAsyncError>>,
}

/// An upload pairs some bytes with the view to which they are uploaded. The view must start and end on multiples of 4
/// bytes.
pub type Upload<'a> = (&'a [u8], View);

impl Mapping {
    pub fn begin(buffer: wgpu::Buffer, mode: wgpu::MapMode, bytes: usize, index: wgpu::SubmissionIndex) -> Self {
        let (sender, outcome) = channel();
        buffer.map_async(mode, ..bytes as u64, move |result| drop(sender.send(result)));
        Self { buffer, index, outcome }
    }

    /// Waits until the buffer is mapped. Waiting for the submission is not enough, because another stream's poll may be
    /// the one that maps it.
    pub fn wait(self, context: &Context) -> Result<wgpu::Buffer> {
        loop {
            context.wait_for(self.index.clone())?;
            match self.outcome.recv_timeout(Duration::from_millis(1)) {
                Ok(outcome) => return outcome.map(|()| self.buffer).map_err(|error| context.failure(error)),
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(context.failure(error)),
            }
        }
    }
}

impl Stream {
    pub fn uploaded<T: NoUninit>(&mut self, values: &[T]) -> Result<Array> {
        let array = self.array(size_of_val(values))?;
        self.upload(&[(bytemuck::cast_slice(values), array.all())])?;
        Ok(array)
    }

    /// Joins the first `length` values of each line in one array.
    pub fn uploaded_lines<T: NoUninit>(&mut self, lines: &[&[T]], length: usize) -> Result<Array> {
        let line_bytes = length * size_of::<T>();
        let array = self.array(lines.len() * line_bytes)?;
        let upload = |at: usize| (bytemuck::cast_slice(&lines[at][..length]), array.lines(&(at..at + 1), line_bytes));
        self.upload(&Vec::from_iter((0..lines.len()).map(upload)))?;
        Ok(array)
    }

    pub fn upload(&mut self, uploads: &[Upload]) -> Result<()> {
        let (mut batch, mut filled) = (Vec::new(), 0);
        for (bytes, target) in uploads {
            for range in chunk_ranges(bytes.len(), STAGING_BYTES) {
                if filled + range.len() > STAGING_BYTES {
                    self.upload_batch(&std::mem::take(&mut batch))?;
                    filled = 0;
                }
                batch.push((filled, (&bytes[range.clone()], target.part(range.clone()))));
                filled = (filled + range.len()).next_multiple_of(wgpu::MAP_ALIGNMENT as usize);
            }
        }
        if batch.is_empty() { Ok(()) } else { self.upload_batch(&batch) }
    }

    /// Fills the target with the bytes that `read` supplies for each offset into it, and returns the time spent
    /// reading.
    pub fn upload_read(
        &mut self,
        target: &View,
        read: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<Duration> {
        let mut reading = Duration::ZERO;
        for batch in chunk_ranges(target.bytes.len(), STAGING_BYTES) {
            let (staging, context, started) = (self.mapped_upload_buffer()?, &*self.context, Instant::now());
            let tasks: Vec<_> = chunk_ranges(batch.len(), BYTES_PER_READ).collect();
            tasks.par_chunks(tasks.len().div_ceil(UPLOAD_THREADS)).try_for_each(|ranges| {
                let mut bytes = vec![0; BYTES_PER_READ];
                ranges.iter().try_for_each(|range| {
                    read(batch.start + range.start, &mut bytes[..range.len()])?;
                    mapped(context, &staging, range.clone()).map(|mut it| it.copy_from_slice(&bytes[..range.len()]))
                })
            })?;
            reading += started.elapsed();
            self.copy(View { buffer: staging.clone(), bytes: 0..batch.len() }, target.part(batch));
            self.submit_from(staging)?;
        }
        Ok(reading)
    }

    /// Fills the target on all threads. `make` is given some of its lines, and writes each of them in turn.
    pub fn upload_lines(
        &mut self,
        target: &View,
        line_bytes: usize,
        make: impl Fn(Range<usize>, &mut dyn FnMut(&[u8])) -> Result<()> + Sync,
    ) -> Result<()> {
        for batch in chunk_ranges(target.bytes.len() / line_bytes, STAGING_BYTES / line_bytes) {
            let (staging, context) = (self.mapped_upload_buffer()?, &*self.context);
            // An even number of lines keeps each mapped range aligned.
            let tasks: Vec<_> =
                chunk_ranges(batch.len(), (BYTES_PER_TASK / line_bytes).max(1).next_multiple_of(2)).collect();
            tasks.into_par_iter().try_for_each(|lines| {
                let (mut mapped, mut at) =
                    (mapped(context, &staging, lines.start * line_bytes..lines.end * line_bytes)?, 0);
                make(batch.start + lines.start..batch.start + lines.end, &mut |line| {
                    mapped.slice(at..at + line_bytes).copy_from_slice(line);
                    at += line_bytes;
                })
            })?;
            let bytes = batch.start * line_bytes..batch.end * line_bytes;
            self.copy(View { buffer: staging.clone(), bytes: 0..bytes.len() }, target.part(bytes));
            self.submit_from(staging)?;
        }
        Ok(())
    }

    /// Fills one staging buffer, with each upload at its given offset, and submits the copies from it.
    fn upload_batch(&mut self, batch: &[(usize, Upload)]) -> Result<()> {
        let (staging, context) = (self.mapped_upload_buffer()?, &*self.context);
        let chunks = |&(offset, (bytes, _)): &(usize, Upload<'_>)| {
            chunk_ranges(bytes.len(), BYTES_PER_TASK).map(move |range| (offset + range.start, range))
        };
        let tasks: Vec<_> =
            batch.iter().flat_map(|entry| chunks(entry).map(|(offset, range)| (offset, &entry.1.0[range]))).collect();
        let total_bytes = tasks.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let threads = total_bytes.div_ceil(BYTES_PER_TASK).min(UPLOAD_THREADS);
        // Mapping a range takes a lock, so each thread maps only one.
        let write_all = |tasks: &[(usize, &[u8])]| {
            let ((start, _), (last, bytes)) = (tasks[0], tasks[tasks.len() - 1]);
            let mut mapped = mapped(context, &staging, start..last + bytes.len())?;
            tasks
                .iter()
                .for_each(|&(at, bytes)| mapped.slice(at - start..at - start + bytes.len()).copy_from_slice(bytes));
            Ok::<_, Error>(())
        };
        tasks.par_chunks(tasks.len().div_ceil(threads)).try_for_each(write_all)?;
        let follows = |(offset, (bytes, target)): &(usize, Upload), (next_offset, (_, next)): &(usize, Upload)| {
            offset + bytes.len() == *next_offset && target.buffer == next.buffer && target.bytes.end == next.bytes.start
        };
        for adjacent in batch.chunk_by(follows) {
            let ((offset, (_, first)), bytes) =
                (&adjacent[0], adjacent.iter().map(|(_, (bytes, _))| bytes.len()).sum::<usize>());
            self.copy(View { buffer: staging.clone(), bytes: *offset..offset + bytes }, first.part(0..bytes));
        }
        self.submit_from(staging)
    }

    fn submit_from(&mut self, staging: wgpu::Buffer) -> Result<()> {
        staging.unmap();
        let index = self.submit()?;
        self.staging.uploads.push_back(Mapping::begin(staging, wgpu::MapMode::Write, STAGING_BYTES, index));
        Ok(())
    }

    fn mapped_upload_buffer(&mut self) -> Result<wgpu::Buffer> {
        if self.staging.uploads.len() < UPLOAD_BUFFERS {
            let buffer =
                self.context.buffer(STAGING_BYTES, wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC)?;
            return Mapping::begin(buffer, wgpu::MapMode::Write, STAGING_BYTES, self.submit()?).wait(&self.context);
        }
        self.staging.uploads.pop_front().expect("the queue of staging buffers is full").wait(&self.context)
    }

    /// Runs the recorded commands, and copies the view back to the host.
    pub fn download<T: Pod + Send + Sync>(&mut self, view: &View) -> Result<Vec<T>> {
        // Extending a vector spares the clearing of its memory, which one thread would have to do.
        let mut values = Vec::with_capacity(view.bytes.len() / size_of::<T>());
        self.download_in_parts(view, |own: &[T]| {
            if view.bytes.len() <= MAX_SERIAL_BYTES {
                values.extend_from_slice(own);
            } else {
                values.par_extend(own.par_iter().copied().with_min_len(BYTES_PER_TASK / size_of::<T>()));
            }
        })?;
        Ok(values)
    }

    /// Hands the view's values over in order, straight from the staging buffer.
    pub fn download_in_parts<T: Pod>(&mut self, view: &View, mut take: impl FnMut(&[T])) -> Result<()> {
        self.download_in_chunks(view, STAGING_BYTES / size_of::<T>() * size_of::<T>(), |it| {
            take(bytemuck::cast_slice(it))
        })
    }

    pub fn download_into<T: Pod>(&mut self, view: &View, values: &mut [T]) -> Result<()> {
        let mut chunks = bytemuck::cast_slice_mut::<T, u8>(values).chunks_mut(STAGING_BYTES);
        self.download_in_chunks(view, STAGING_BYTES, |mapped| {
            let chunk = chunks.next().expect("the values are as long as the view");
            let pairs = chunk.par_chunks_mut(BYTES_PER_TASK).zip(mapped.par_chunks(BYTES_PER_TASK));
            pairs.for_each(|(to, from)| to.copy_from_slice(from));
        })
    }

    /// Gives each line of this many words a vector of its own.
    pub fn download_lines(&mut self, view: &View, words: usize) -> Result<Vec<Vec<u32>>> {
        let (line_bytes, mut lines) = (words * size_of::<u32>(), Vec::new());
        self.download_in_chunks(view, STAGING_BYTES / line_bytes * line_bytes, |mapped| {
            let own = mapped.par_chunks(line_bytes).with_min_len(BYTES_PER_TASK.div_ceil(line_bytes));
            lines.par_extend(own.map(|line| bytemuck::cast_slice(line).to_vec()));
        })?;
        Ok(lines)
    }

    fn download_in_chunks(&mut self, view: &View, chunk_bytes: usize, mut take: impl FnMut(&[u8])) -> Result<()> {
        let mut staging = match self.staging.download.take() {
            Some(buffer) => buffer,
            None => self.context.buffer(STAGING_BYTES, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST)?,
        };
        for range in chunk_ranges(view.bytes.len(), chunk_bytes) {
            let bytes = range.len();
            self.copy(view.part(range), View { buffer: staging.clone(), bytes: 0..bytes });
            staging = Mapping::begin(staging, wgpu::MapMode::Read, bytes, self.submit()?).wait(&self.context)?;
            take(&staging.get_mapped_range(..bytes as u64).map_err(|error| self.context.failure(error))?);
            staging.unmap();
        }
        self.staging.download = Some(staging);
        Ok(())
    }
}

fn mapped(context: &Context, staging: &wgpu::Buffer, bytes: Range<usize>) -> Result<wgpu::BufferViewMut> {
    staging.get_mapped_range_mut(bytes.start as u64..bytes.end as u64).map_err(|error| context.failure(error))
}
