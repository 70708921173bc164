//! Large copies between host and device, through mapped buffers that are used again and filled on several threads.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use bytemuck::{NoUninit, Pod};
use rayon::prelude::*;

use super::card::Card;
use super::lane::Lane;
use super::memory::{Array, View, runs};
use crate::Result;

const STAGING_BYTES: usize = 32 << 20;
/// One is filled while the other is copied from.
const UPLOAD_BUFFERS: usize = 2;
const BYTES_PER_TASK: usize = 1 << 20;
/// So few fill the bus. More would only wait for it, on cores that other movies could use.
const UPLOAD_THREADS: usize = 4;
/// Read from a file at a time: it is still in the core's cache when it is copied on.
const BYTES_PER_READ: usize = 256 << 10;

#[derive(Default)]
pub struct Staging {
    uploads: VecDeque<Mapping>,
    download: Option<wgpu::Buffer>,
}

/// A buffer that is mapped once a submission is done with it.
pub struct Mapping {
    buffer: wgpu::Buffer,
    index: wgpu::SubmissionIndex,
    outcome: Receiver<std::result::Result<(), wgpu::BufferAsyncError>>,
}

/// Bytes and where they go. Both ends are multiples of 4.
pub type Parcel<'a> = (&'a [u8], View);

impl Mapping {
    pub fn begin(buffer: wgpu::Buffer, mode: wgpu::MapMode, bytes: usize, index: wgpu::SubmissionIndex) -> Self {
        let (sender, outcome) = channel();
        buffer.map_async(mode, ..bytes as u64, move |result| drop(sender.send(result)));
        Self { buffer, index, outcome }
    }

    /// Another lane's poll may be the one that maps it, so the end of the submission is not enough.
    pub fn wait(self, card: &Card) -> Result<wgpu::Buffer> {
        loop {
            card.wait_for(self.index.clone())?;
            match self.outcome.recv_timeout(Duration::from_millis(1)) {
                Ok(outcome) => return outcome.map(|()| self.buffer).map_err(|error| card.failure(error)),
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {}
                Err(error) => return Err(card.failure(error)),
            }
        }
    }
}

impl Lane {
    pub fn uploaded<T: NoUninit>(&mut self, values: &[T]) -> Result<Array> {
        let array = self.array(size_of_val(values))?;
        self.upload(&[(bytemuck::cast_slice(values), array.all())])?;
        Ok(array)
    }

    pub fn upload(&mut self, parcels: &[Parcel]) -> Result<()> {
        let (mut load, mut filled) = (Vec::new(), 0);
        for (bytes, target) in parcels {
            for run in runs(bytes.len(), STAGING_BYTES) {
                if filled + run.len() > STAGING_BYTES {
                    self.send(&std::mem::take(&mut load))?;
                    filled = 0;
                }
                load.push((filled, (&bytes[run.clone()], target.part(run.clone()))));
                filled = (filled + run.len()).next_multiple_of(wgpu::MAP_ALIGNMENT as usize);
            }
        }
        if load.is_empty() { Ok(()) } else { self.send(&load) }
    }

    /// Fills the target with what `read` gives for each offset into it, and tells how long the reading took.
    pub fn upload_read(
        &mut self,
        target: &View,
        read: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<Duration> {
        let mut reading = Duration::ZERO;
        for load in runs(target.bytes.len(), STAGING_BYTES) {
            let (staging, card, started) = (self.mapped_upload_buffer()?, &*self.card, Instant::now());
            let tasks: Vec<_> = runs(load.len(), BYTES_PER_READ).collect();
            tasks.par_chunks(tasks.len().div_ceil(UPLOAD_THREADS)).try_for_each(|runs| {
                let mut bytes = vec![0; BYTES_PER_READ];
                runs.iter().try_for_each(|run| {
                    read(load.start + run.start, &mut bytes[..run.len()])?;
                    write(card, &staging, run.start, &bytes[..run.len()])
                })
            })?;
            reading += started.elapsed();
            self.copy(View { buffer: staging.clone(), bytes: 0..load.len() }, target.part(load));
            self.submit_from(staging)?;
        }
        Ok(reading)
    }

    /// Sends one staging buffer, with each parcel at its offset.
    fn send(&mut self, load: &[(usize, Parcel)]) -> Result<()> {
        let (staging, card) = (self.mapped_upload_buffer()?, &*self.card);
        let chunks = |&(offset, (bytes, _)): &(usize, Parcel<'_>)| {
            runs(bytes.len(), BYTES_PER_TASK).map(move |run| (offset + run.start, run))
        };
        let tasks: Vec<_> =
            load.iter().flat_map(|entry| chunks(entry).map(|(offset, run)| (offset, &entry.1.0[run]))).collect();
        let total_bytes = tasks.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let threads = total_bytes.div_ceil(BYTES_PER_TASK).min(UPLOAD_THREADS);
        let write_all =
            |tasks: &[(usize, &[u8])]| tasks.iter().try_for_each(|&(at, bytes)| write(card, &staging, at, bytes));
        tasks.par_chunks(tasks.len().div_ceil(threads)).try_for_each(write_all)?;
        let follows = |(offset, (bytes, target)): &(usize, Parcel), (next_offset, (_, next)): &(usize, Parcel)| {
            offset + bytes.len() == *next_offset && target.buffer == next.buffer && target.bytes.end == next.bytes.start
        };
        for run in load.chunk_by(follows) {
            let ((offset, (_, first)), bytes) = (&run[0], run.iter().map(|(_, (bytes, _))| bytes.len()).sum::<usize>());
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
                self.card.buffer(STAGING_BYTES, wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC)?;
            return Mapping::begin(buffer, wgpu::MapMode::Write, STAGING_BYTES, self.submit()?).wait(&self.card);
        }
        self.staging.uploads.pop_front().expect("there are some").wait(&self.card)
    }

    /// Runs all that is recorded, and reads the view back.
    pub fn download<T: Pod>(&mut self, view: &View) -> Result<Vec<T>> {
        let mut staging = match self.staging.download.take() {
            Some(buffer) => buffer,
            None => self.card.buffer(STAGING_BYTES, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST)?,
        };
        let mut values = bytemuck::zeroed_vec(view.bytes.len() / size_of::<T>());
        let chunks = bytemuck::cast_slice_mut::<T, u8>(&mut values).chunks_mut(STAGING_BYTES);
        for (chunk, run) in chunks.zip(runs(view.bytes.len(), STAGING_BYTES)) {
            self.copy(view.part(run), View { buffer: staging.clone(), bytes: 0..chunk.len() });
            staging = Mapping::begin(staging, wgpu::MapMode::Read, chunk.len(), self.submit()?).wait(&self.card)?;
            let mapped = staging.get_mapped_range(..chunk.len() as u64).map_err(|error| self.card.failure(error))?;
            chunk
                .par_chunks_mut(BYTES_PER_TASK)
                .zip(mapped.par_chunks(BYTES_PER_TASK))
                .for_each(|(to, from)| to.copy_from_slice(from));
            drop(mapped);
            staging.unmap();
        }
        self.staging.download = Some(staging);
        Ok(values)
    }
}

fn write(card: &Card, staging: &wgpu::Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
    let mapped = staging.get_mapped_range_mut(offset as u64..(offset + bytes.len()) as u64);
    mapped.map(|mut mapped| mapped.copy_from_slice(bytes)).map_err(|error| card.failure(error))
}
