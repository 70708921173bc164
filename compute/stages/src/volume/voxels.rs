//! Work on a map's voxels. Positions are (x, y, z) in Å from the centre of the box.

use std::f32::consts::PI;

use nilas_formats::Volume;
use rayon::prelude::*;

/// Falls from 1 at `distance` ≤ 0 to 0 at `width`, as a raised cosine.
#[inline]
pub fn soft_edge(distance: f32, width: f32) -> f32 {
    match distance {
        ..=0.0 => 1.0,
        _ if distance >= width => 0.0,
        _ => 0.5 + 0.5 * (PI * distance / width).cos(),
    }
}

pub trait Voxels: Sized {
    fn from_fn(side: usize, pixel_size_a: f64, value_at: impl Fn([f32; 3]) -> f32 + Sync) -> Self;

    /// Replaces each voxel by `change(position, value)`.
    fn map(&mut self, change: impl Fn([f32; 3], f32) -> f32 + Sync);

    /// Combines the voxels of two maps of one size.
    fn zip(&self, other: &Self, combine: impl Fn(f32, f32) -> f32 + Sync) -> Self;

    /// Sums `terms(position, value)` over the voxels, in an order that does not depend on the threads.
    fn sums<const N: usize>(&self, terms: impl Fn([f32; 3], f32) -> [f32; N] + Sync) -> [f64; N];

    /// Interpolates linearly. The map is zero outside its box.
    fn sample(&self, position_a: [f32; 3]) -> f32;

    /// Crops the box, or pads it with zeros, about its centre.
    fn windowed(&self, side: usize) -> Self;
}

/// Returns each index's distance from the centre.
fn coordinates_a(volume: &Volume) -> Vec<f32> {
    (0..volume.side).map(|at| (at as f32 - (volume.side / 2) as f32) * volume.pixel_size_a as f32).collect()
}

impl Voxels for Volume {
    fn from_fn(side: usize, pixel_size_a: f64, value_at: impl Fn([f32; 3]) -> f32 + Sync) -> Self {
        let mut volume = Self::zeros(side, pixel_size_a);
        volume.map(|position, _| value_at(position));
        volume
    }

    fn map(&mut self, change: impl Fn([f32; 3], f32) -> f32 + Sync) {
        let (side, axis) = (self.side, coordinates_a(self));
        self.voxels.par_chunks_mut(side * side).zip(&axis).for_each(|(section, &z)| {
            for (row, &y) in section.chunks_mut(side).zip(&axis) {
                row.iter_mut().zip(&axis).for_each(|(value, &x)| *value = change([x, y, z], *value));
            }
        });
    }

    fn zip(&self, other: &Self, combine: impl Fn(f32, f32) -> f32 + Sync) -> Self {
        assert_eq!(self.side, other.side, "the sides of two maps");
        let pairs = self.voxels.par_iter().zip(&other.voxels).with_min_len(1 << 14);
        Self { voxels: pairs.map(|(&a, &b)| combine(a, b)).collect(), ..*self }
    }

    fn sums<const N: usize>(&self, terms: impl Fn([f32; 3], f32) -> [f32; N] + Sync) -> [f64; N] {
        let (side, axis) = (self.side, coordinates_a(self));
        let add = |a: [f64; N], b: [f64; N]| std::array::from_fn(|at| a[at] + b[at]);
        let of_section = |(section, &z): (&[f32], &f32)| {
            let of_row = |(row, &y): (&[f32], &f32)| {
                row.iter().zip(&axis).map(|(&value, &x)| terms([x, y, z], value).map(f64::from)).fold([0.0; N], add)
            };
            section.chunks(side).zip(&axis).map(of_row).fold([0.0; N], add)
        };
        let sections: Vec<_> = self.voxels.par_chunks(side * side).zip(&axis).map(of_section).collect();
        sections.into_iter().fold([0.0; N], add)
    }

    #[inline]
    fn sample(&self, position_a: [f32; 3]) -> f32 {
        let (side, per_a) = (self.side, 1.0 / self.pixel_size_a as f32);
        let at = position_a.map(|it| it * per_a + (side / 2) as f32);
        if !at.iter().all(|&it| it >= 0.0 && it < (side - 1) as f32) {
            return 0.0;
        }
        let ([x, y, z], [u, v, w]) = (at.map(|it| it as usize), at.map(|it| it - (it as usize) as f32));
        let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
        let row = |y, z| mix(self.at(x, y, z), self.at(x + 1, y, z), u);
        mix(mix(row(y, z), row(y + 1, z), v), mix(row(y, z + 1), row(y + 1, z + 1), v), w)
    }

    fn windowed(&self, side: usize) -> Self {
        let (mut target, kept) = (Self::zeros(side, self.pixel_size_a), side.min(self.side));
        let [from, to] = [self.side, side].map(|side| side / 2 - kept / 2);
        target.voxels.par_chunks_mut(side * side).skip(to).take(kept).enumerate().for_each(|(z, section)| {
            for (y, row) in section.chunks_mut(side).skip(to).take(kept).enumerate() {
                let start = ((from + z) * self.side + from + y) * self.side + from;
                row[to..to + kept].copy_from_slice(&self.voxels[start..start + kept]);
            }
        });
        target
    }
}
