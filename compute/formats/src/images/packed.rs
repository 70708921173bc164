//! A movie's compressed streams as they are, for a decoder on another device.

use std::ops::Range;
use std::path::Path;

use super::source::{ByteRange, Source, total_length};
use crate::{Cause, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// TIFF's LZW. A stream holds whole rows, and the first that is stored is the frame's last.
    Lzw { stored_row_bytes: usize, nibbles: Option<Nibbles> },
    /// EER. A stream holds the electrons of one raw frame in a run of the sensor's pixels.
    Events(EventCodes),
}

/// Where each stored byte holds two pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nibbles {
    LowFirst,
    HighFirst,
}

/// A code is a run of empty pixels and then the electron's place within its pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventCodes {
    pub run_bits: usize,
    pub horizontal_bits: usize,
    pub vertical_bits: usize,
    /// The length of a code whose run is all ones, which stands for no electron.
    pub skip_bits: usize,
    pub upsample: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// Among all the movie's streams, end to end.
    pub bytes: Range<usize>,
    /// The stored rows, or the sensor's pixels, that it fills.
    pub part: Range<usize>,
}

#[derive(Debug)]
pub struct Packed<'a> {
    pub coding: Coding,
    /// For each frame of the movie.
    pub frames: Vec<Vec<Stream>>,
    /// Stretches of the file, each with its start among the streams' bytes.
    stretches: Vec<(usize, ByteRange)>,
    source: &'a Source,
    path: &'a Path,
}

impl<'a> Packed<'a> {
    pub(super) fn new(coding: Coding, frame_count: usize, source: &'a Source, path: &'a Path) -> Self {
        Self { coding, frames: vec![Vec::new(); frame_count], stretches: Vec::new(), source, path }
    }

    /// Streams come frame by frame.
    pub(super) fn push(&mut self, frame: usize, ranges: &[ByteRange], part: Range<usize>) {
        let start = self.length();
        self.frames[frame].push(Stream { bytes: start..start + total_length(ranges) as usize, part });
        for &range in ranges {
            let so_far = self.length();
            match self.stretches.last_mut() {
                Some((_, last)) if last.end() == range.offset => last.length += range.length,
                _ => self.stretches.push((so_far, range)),
            }
        }
    }

    /// Of all the streams, in bytes.
    pub fn length(&self) -> usize {
        self.stretches.last().map_or(0, |(start, range)| start + range.length as usize)
    }

    /// Fills `bytes` from this place among the streams' bytes, and with zeros past their end.
    pub fn read(&self, mut start: usize, mut bytes: &mut [u8]) -> Result<()> {
        let first = self.stretches.partition_point(|(at, range)| at + range.length as usize <= start);
        for (at, range) in &self.stretches[first..] {
            let skipped = start - at;
            let (head, tail) = bytes.split_at_mut(bytes.len().min(range.length as usize - skipped));
            self.source
                .read_at(range.offset + skipped as u64, head)
                .map_err(|error| Cause::from(error).at(self.path))?;
            (start, bytes) = (start + head.len(), tail);
            if bytes.is_empty() {
                break;
            }
        }
        bytes.fill(0);
        Ok(())
    }
}
