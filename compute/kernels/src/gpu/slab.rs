//! A movie's frames on their way to the kernels.
//!
//! As many frames as fit stay on the device, as counts. Kernels read *slabs*: some rows of some frames, copied
//! together from the device or from the host. So a movie may be larger than a binding, and than the card.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nilas_formats::{Image, Movie, SampleType};
use nilas_shaders::Sample;
use nilas_shaders::constants::DONOR_REACH;

use super::fft::REAL_BYTES;
use super::lane::{Lane, params};
use super::memory::{Array, LINE_ALIGNMENT, View};
use crate::Result;
use crate::summation::TERMS;

/// Matches `Slot` in `counts.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Slot {
    /// Set by [`Frames::slab`].
    pub base: u32,
    pub frame: u32,
    pub offset: [i32; 2],
    pub amounts: [f32; TERMS],
    pub level: f32,
    pub padding: [u32; 3],
}

pub struct Frames<'a> {
    pub movie: &'a Movie,
    /// The first frames of the movie.
    resident: Vec<Array>,
    gain: Option<Arc<Array>>,
}

/// What every kernel that includes `counts.wgsl` starts with.
pub struct Slab {
    pub bindings: Vec<View>,
    pub params: Vec<u32>,
    _counts: Array,
}

impl<'a> Frames<'a> {
    /// Leaves `spare_bytes` of the budget for the work.
    pub fn load(lane: &mut Lane, movie: &'a Movie, gain: Option<&Arc<Image>>, spare_bytes: usize) -> Result<Self> {
        let gain = gain.map(|gain| device_gain(lane, gain)).transpose()?;
        let mut resident = Vec::new();
        for frame in &movie.frames {
            if lane.pool.lent_bytes() + frame.bytes().len() + spare_bytes > lane.caps.budget_bytes {
                break;
            }
            resident.push(lane.uploaded(frame.words())?);
        }
        Ok(Self { movie, resident, gain })
    }

    /// Lets frames go until the budget has this many bytes to spare, or none is left.
    pub fn make_room(&mut self, lane: &Lane, bytes: usize) {
        while lane.pool.lent_bytes() + bytes > lane.caps.budget_bytes && self.resident.pop().is_some() {}
    }

    pub fn sample(&self) -> Sample {
        let sample_type = self.movie.sample_type;
        Sample {
            bits: 8 * sample_type.bytes() as u32,
            is_signed: matches!(sample_type, SampleType::I8 | SampleType::I16),
        }
    }

    /// How many frames a slab holds if each gives this many rows.
    pub fn per_slab(&self, lane: &Lane, rows: usize) -> usize {
        (lane.caps.piece_bytes / ((rows + 2 * DONOR_REACH + 1) * self.row_bytes())).max(1)
    }

    /// The rows may reach beyond the frame. Those that defects take their values from are added.
    pub fn slab(&self, lane: &mut Lane, wanted: impl Iterator<Item = (Slot, Range<i32>)>) -> Result<Slab> {
        let (mut slots, rows): (Vec<_>, Vec<_>) = wanted.map(|(slot, rows)| (slot, self.rows_to_read(rows))).unzip();
        let spans: Vec<_> = rows
            .iter()
            .map(|rows| rows.start * self.row_bytes() / 4 * 4..(rows.end * self.row_bytes()).next_multiple_of(4))
            .collect();
        // Slabs differ a little in size from one to the next; rounded up, they share a buffer.
        let counts = lane.array(spans.iter().map(Range::len).sum::<usize>().next_power_of_two())?;
        let (mut filled, mut from_host) = (0, Vec::new());
        for (slot, span) in slots.iter_mut().zip(spans) {
            let (frame, place, sample_bytes) =
                (slot.frame as usize, counts.part(filled..filled + span.len()), self.movie.sample_type.bytes());
            slot.base = ((filled / sample_bytes) as u32).wrapping_sub((span.start / sample_bytes) as u32);
            filled += span.len();
            match self.resident.get(frame) {
                Some(array) => lane.copy(array.part(span), place),
                None => from_host.push((&bytemuck::cast_slice(self.movie.frames[frame].words())[span], place)),
            }
        }
        lane.upload(&from_host)?;
        let (size, top) =
            (self.movie.size, rows.iter().map(|rows| rows.start).min().unwrap_or(0) / LINE_ALIGNMENT * LINE_ALIGNMENT);
        let gain_rows = top..rows.iter().map(|rows| rows.end).max().unwrap_or(1);
        // With no gain, its binding is never read.
        let gain = self.gain.as_ref().map_or(counts.all(), |gain| gain.lines(&gain_rows, size.width * REAL_BYTES));
        let params = params![size.width, size.height, self.gain.is_some(), top * size.width, slots.len()];
        Ok(Slab { bindings: vec![counts.all(), gain, lane.table(&slots)?], params, _counts: counts })
    }

    fn row_bytes(&self) -> usize {
        self.movie.size.width * self.movie.sample_type.bytes()
    }

    /// Never empty, as a binding may not be.
    fn rows_to_read(&self, wanted: Range<i32>) -> Range<usize> {
        let (height, reach) = (self.movie.size.height as i32, DONOR_REACH as i32);
        let start = (wanted.start - reach).clamp(0, height - 1);
        start as usize..(wanted.end + reach).clamp(start + 1, height) as usize
    }
}

fn device_gain(lane: &mut Lane, gain: &Arc<Image>) -> Result<Arc<Array>> {
    if let Some((_, array)) = lane.gain.as_ref().filter(|(held, _)| Arc::ptr_eq(held, gain)) {
        return Ok(array.clone());
    }
    lane.gain = None;
    let array = Arc::new(lane.uploaded(&gain.pixels)?);
    lane.gain = Some((gain.clone(), array.clone()));
    Ok(array)
}
