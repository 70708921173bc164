//! Large copies between host and device, through mapped buffers that are used again and filled on all threads.

use std::collections::VecDeque;
use std::time::Instant;

use bytemuck::{NoUninit, Pod};
use rayon::prelude::*;

use super::lane::Lane;
use super::memory::{Array, View, runs};
use crate::Result;
use crate::lock;

const STAGING_BYTES: usize = 32 << 20;
/// One is filled while the other is copied from.
const UPLOAD_BUFFERS: usize = 2;
const BYTES_PER_TASK: usize = 1 << 20;

#[derive(Default)]
pub struct Staging {
    /// Each is mapped again once its submission is done.
    uploads: VecDeque<(wgpu::Buffer, wgpu::SubmissionIndex)>,
    download: Option<wgpu::Buffer>,
}

/// Bytes and where they go. Both ends are multiples of 4.
pub type Parcel<'a> = (&'a [u8], View);

impl Lane {
    pub fn uploaded<T: NoUninit>(&mut self, values: &[T]) -> Result<Array> {
        let array = self.array(size_of_val(values))?;
        self.upload(&[(bytemuck::cast_slice(values), array.all())])?;
        Ok(array)
    }

    pub fn upload(&mut self, parcels: &[Parcel]) -> Result<()> {
        let started = Instant::now();
        let (mut load, mut filled) = (Vec::new(), 0);
        for (bytes, target) in parcels {
            for run in runs(bytes.len(), STAGING_BYTES) {
                if filled + run.len() > STAGING_BYTES {
                    self.send(&std::mem::take(&mut load))?;
                    filled = 0;
                }
                let place = View {
                    buffer: target.buffer.clone(),
                    bytes: target.bytes.start + run.start..target.bytes.start + run.end,
                };
                load.push((filled, (&bytes[run.clone()], place)));
                filled = (filled + run.len()).next_multiple_of(wgpu::MAP_ALIGNMENT as usize);
            }
        }
        if !load.is_empty() {
            self.send(&load)?;
        }
        lock(&self.times).upload += started.elapsed();
        Ok(())
    }

    /// Sends one staging buffer, with each parcel at its offset.
    fn send(&mut self, load: &[(usize, Parcel)]) -> Result<()> {
        let staging = self.mapped_upload_buffer()?;
        let chunks = |&(offset, (bytes, _)): &(usize, Parcel<'_>)| {
            runs(bytes.len(), BYTES_PER_TASK).map(move |run| (offset + run.start, run))
        };
        let tasks: Vec<_> =
            load.iter().flat_map(|entry| chunks(entry).map(|(offset, run)| (offset as u64, &entry.1.0[run]))).collect();
        let least_per_thread = BYTES_PER_TASK * tasks.len() / tasks.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let filled = tasks.par_iter().with_min_len(least_per_thread).try_for_each(|&(offset, bytes)| {
            staging
                .get_mapped_range_mut(offset..offset + bytes.len() as u64)
                .map(|mut mapped| mapped.copy_from_slice(bytes))
        });
        filled.map_err(|error| self.failure(error))?;
        staging.unmap();
        let follows = |(offset, (bytes, target)): &(usize, Parcel), (next_offset, (_, next)): &(usize, Parcel)| {
            offset + bytes.len() == *next_offset && target.buffer == next.buffer && target.bytes.end == next.bytes.start
        };
        for run in load.chunk_by(follows) {
            let ((offset, (_, first)), bytes) = (&run[0], run.iter().map(|(_, (bytes, _))| bytes.len()).sum::<usize>());
            let target = View { buffer: first.buffer.clone(), bytes: first.bytes.start..first.bytes.start + bytes };
            self.copy(View { buffer: staging.clone(), bytes: *offset..offset + bytes }, target);
        }
        let index = self.submit()?;
        // A mapping that fails shows when its range is asked for.
        staging.map_async(wgpu::MapMode::Write, .., |_| ());
        self.staging.uploads.push_back((staging, index));
        Ok(())
    }

    fn mapped_upload_buffer(&mut self) -> Result<wgpu::Buffer> {
        while self.staging.uploads.len() < UPLOAD_BUFFERS {
            let buffer = self.buffer(STAGING_BYTES, wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC)?;
            buffer.map_async(wgpu::MapMode::Write, .., |_| ());
            let index = self.submit()?;
            self.staging.uploads.push_front((buffer, index));
        }
        let (buffer, index) = self.staging.uploads.pop_front().expect("just filled");
        self.wait_for(index).map(|()| buffer)
    }

    /// Runs all that is recorded, and reads the view back.
    pub fn download<T: Pod>(&mut self, view: &View) -> Result<Vec<T>> {
        let staging = match self.staging.download.take() {
            Some(buffer) => buffer,
            None => self.buffer(STAGING_BYTES, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST)?,
        };
        let mut values = bytemuck::zeroed_vec(view.bytes.len() / size_of::<T>());
        let chunks = bytemuck::cast_slice_mut::<T, u8>(&mut values).chunks_mut(STAGING_BYTES);
        for (chunk, start) in chunks.zip(view.bytes.clone().step_by(STAGING_BYTES)) {
            let from = View { buffer: view.buffer.clone(), bytes: start..start + chunk.len() };
            self.copy(from, View { buffer: staging.clone(), bytes: 0..chunk.len() });
            let index = self.submit()?;
            staging.map_async(wgpu::MapMode::Read, ..chunk.len() as u64, |_| ());
            self.wait_for(index)?;
            let started = Instant::now();
            let mapped = staging.get_mapped_range(..chunk.len() as u64).map_err(|error| self.failure(error))?;
            chunk
                .par_chunks_mut(BYTES_PER_TASK)
                .zip(mapped.par_chunks(BYTES_PER_TASK))
                .for_each(|(to, from)| to.copy_from_slice(from));
            drop(mapped);
            staging.unmap();
            lock(&self.times).download += started.elapsed();
        }
        self.staging.download = Some(staging);
        Ok(values)
    }
}
