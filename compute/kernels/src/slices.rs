//! Defines the work on particles as central slices of a map's spectrum: fitting their poses, and back-projection.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use crate::Result;
use crate::lanes::ROUNDER;
use crate::prefetch::prefetch;

/// A sample is one Fourier coefficient of a particle, times its CTF, together with the size of that CTF. They are
/// packed into 11, 11 and 10 bits, whose rounding adds under a ten-thousandth to the noise power.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sample(u32);

impl Sample {
    /// Each part of a value is clipped to this size, so the values should have a root mean square near 1.
    pub const MAX_VALUE: f32 = 16.0;
    pub const MAX_WEIGHT: f32 = 4.0;

    /// The weight is the square of the CTF.
    #[inline(always)]
    pub fn new(value: Complex32, weight: f32) -> Self {
        let field = |value: f32, most: f32| {
            let positive = if value > 0.0 { value } else { 0.0 };
            (if positive < most { positive } else { most } + ROUNDER).to_bits() - ROUNDER.to_bits()
        };
        let (re, im) = (field(64.0 * value.re + 1024.0, 2047.0), field(64.0 * value.im + 1024.0, 2047.0));
        Self(re | im << 11 | field(512.0 * weight.sqrt(), 1023.0) << 22)
    }

    #[inline]
    pub fn value(self) -> Complex32 {
        let part = |field: u32| ((field & 2047) as i32 - 1024) as f32 / 64.0;
        Complex32::new(part(self.0), part(self.0 >> 11))
    }

    #[inline]
    pub fn weight(self) -> f32 {
        ((self.0 >> 22) as i32 as f32 / 512.0).powi(2)
    }
}

/// Every particle has a sample at this point of the half plane.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    /// The frequency is in cycles per box of the particle.
    pub frequency: [f32; 2],
    /// The samples' values and weights are multiplied by these.
    pub value_gain: f32,
    pub weight_gain: f32,
}

/// A slice places one particle in the map's spectrum.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Slice {
    /// These rows are the directions in the map of the image's x, its y and the beam.
    pub rotation: [[f32; 3]; 3],
    /// The molecule lies at minus this from the centre, as a fraction of the particle's box.
    pub origin: [f32; 2],
    /// These rows take a point's frequency to the slice's plane, in voxels of the grid. They hold the oversampling and
    /// the magnification.
    pub scale: [[f32; 2]; 2],
    /// A point lies this many voxels along the beam from the plane, times the square of its frequency. That is 0 unless
    /// the slice follows the Ewald sphere.
    pub curvature: f32,
    pub particle: u32,
}

impl Slice {
    /// Returns how far a point moves in the grid for one cycle along the image's x, and along its y.
    #[inline]
    pub fn steps(&self) -> [[f32; 3]; 2] {
        let [x, y, _] = self.rotation;
        [0, 1].map(|axis| [0, 1, 2].map(|at| x[at] * self.scale[0][axis] + y[at] * self.scale[1][axis]))
    }

    /// Returns how far a point moves in the grid for each unit of its frequency's square.
    #[inline]
    pub fn bend(&self) -> [f32; 3] {
        self.rotation[2].map(|it| it * self.curvature)
    }
}

/// Every point of every slice must lie within the radius of the grid that they are used with.
#[derive(Clone, Copy)]
pub struct Slices<'a> {
    pub points: &'a [Point],
    /// Each particle starts with its samples at the points. Any further ones are ignored.
    pub particles: &'a [&'a [Sample]],
    /// The slices must be sorted by particle.
    pub slices: &'a [Slice],
}

/// A grid holds the half of a spectrum with kx ≥ 0, indexed `[kz][ky][kx]`, with kz and ky rising from their most
/// negative values. It reaches one voxel beyond its radius, for interpolation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub radius: usize,
}

impl Grid {
    /// Returns the index of frequency 0 along y and z.
    #[inline]
    pub fn centre(self) -> usize {
        self.radius + 1
    }

    /// Returns the number of voxels along y and z.
    #[inline]
    pub fn side(self) -> usize {
        2 * self.radius + 3
    }

    /// Returns the number of voxels along x.
    #[inline]
    pub fn width(self) -> usize {
        self.radius + 2
    }

    #[inline]
    pub fn plane_length(self) -> usize {
        self.side() * self.width()
    }

    pub fn voxels(self) -> usize {
        self.side() * self.plane_length()
    }

    /// Returns the index of a frequency (kx, ky, kz) with kx ≥ 0.
    #[inline]
    pub fn index(self, [kx, ky, kz]: [i32; 3]) -> usize {
        let [y, z] = [ky, kz].map(|k| (k + self.centre() as i32) as usize);
        (z * self.side() + y) * self.width() + kx as usize
    }

    /// Returns where each of a cell's four rows of two voxels starts, from its first voxel.
    #[inline(always)]
    pub(crate) fn rows_of_cell(self) -> [usize; 4] {
        [0, self.width(), self.plane_length(), self.plane_length() + self.width()]
    }

    /// Brings the eight voxels of a cell into the cache. The two of a row may lie in different cache lines.
    #[inline(always)]
    pub fn prefetch_cell<T>(self, voxels: &[T], first: usize) {
        for row in self.rows_of_cell() {
            prefetch(voxels, first + row);
            prefetch(voxels, first + row + 1);
        }
    }

    pub(crate) fn voxels_of(self, planes: &Range<usize>) -> Range<usize> {
        planes.start * self.plane_length()..planes.end * self.plane_length()
    }
}

/// This is a map's spectrum, oversampled and corrected for trilinear interpolation.
#[derive(Clone, Debug)]
pub struct Projector {
    pub grid: Grid,
    pub values: Vec<Complex32>,
}

impl Projector {
    /// Returns the first voxel of the cell that holds a frequency or its Friedel mate, and the place in that cell.
    #[inline(always)]
    fn cell(&self, frequency: [f32; 3]) -> (usize, [f32; 3]) {
        let sign = if frequency[0] < 0.0 { -1.0 } else { 1.0 };
        let [x, y, z] = [sign * frequency[0], sign * frequency[1], sign * frequency[2]];
        // Without SSE 4.1, `f32::floor` is a call to the C library.
        let floor = |it: f32| it as i32 - i32::from(it < it as i32 as f32);
        let corner = [floor(x), floor(y), floor(z)];
        (self.grid.index(corner), [x - corner[0] as f32, y - corner[1] as f32, z - corner[2] as f32])
    }

    /// Brings what [`Self::at`] will need into the cache.
    #[inline]
    pub fn prefetch(&self, frequency: [f32; 3]) {
        self.grid.prefetch_cell(&self.values, self.cell(frequency).0);
    }

    /// Interpolates at a frequency in voxels of the grid.
    #[inline]
    pub fn at(&self, frequency: [f32; 3]) -> Complex32 {
        let (first, [u, v, w]) = self.cell(frequency);
        let mix = |a: Complex32, b: Complex32, share: f32| a + (b - a) * share;
        let row = |at: usize| mix(self.values[at], self.values[at + 1], u);
        let plane = |at: usize| mix(row(at), row(at + self.grid.width()), v);
        let value = mix(plane(first), plane(first + self.grid.plane_length()), w);
        if frequency[0] < 0.0 { value.conj() } else { value }
    }
}

/// Each slice's pose is moved by Gauss–Newton steps towards the nearest peak of [`Fit::log_likelihood`] less
/// `origin_precision · |origin|² / 2`.
pub struct Fitting<'a> {
    pub projector: &'a Projector,
    pub slices: Slices<'a>,
    /// With no steps, the poses are only scored.
    pub max_steps: usize,
    /// A fit ends when its next step promises to raise the log likelihood by no more than this.
    pub min_gain: f32,
    pub origin_precision: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Fit {
    pub slice: Slice,
    /// This is the real inner product of the centred particle's values with the map's slice.
    pub correlation: f32,
    /// This is the power of the map's slice, weighted by the particle's weights.
    pub power: f32,
}

impl Fit {
    /// Returns the logarithm of how much likelier the particle is with the map in this pose than with nothing.
    #[inline]
    pub fn log_likelihood(&self) -> f32 {
        self.correlation - 0.5 * self.power
    }
}

/// Each centred slice is spread onto the eight voxels round each of its points. A point with kx < 0 goes to its
/// Friedel mate, so the plane kx = 0 gets only its own side's share.
pub struct Backprojection<'a> {
    pub slices: Slices<'a>,
    /// There is one weight from 0 to 1 for each slice.
    pub weights: &'a [f32],
}

/// A voxel of a back-projection sums the values' real and imaginary parts, and the weights.
pub type VoxelSum = [f32; 3];

/// This holds the sums of one grid, which stay on the device while slices are added.
pub trait Accumulator: Send {
    fn add(&mut self, backprojection: &Backprojection) -> Result<()>;

    /// Returns an entry for each voxel of the grid.
    fn finish(self: Box<Self>) -> Result<Vec<VoxelSum>>;
}
