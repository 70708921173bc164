//! Subtracts the signal outside a mask from each particle's image. `docs/focused-work.md` gives the method.

use std::f32::consts::TAU;

use nilas_formats::{Image, Size, Volume};
use nilas_kernels::cpu::fft::{FftScratch, RealFft, Spectrum, frequency};
use nilas_kernels::cpu::sampling::BoxSpectrum;
use num_complex::Complex32;

use super::field::Field;
use super::given::GivenReference;
use super::gridding::Reference;
use super::half_maps::{FSC_THRESHOLD, HalfMaps};
use super::noise::Noise;
use super::reconstruct::{gridding, whole_field};
use super::{Member, Result};
use crate::Contrast;
use crate::classify::Particles;
use crate::volume::{VolumeSpectrum, Voxels};

pub struct Subtraction<'a> {
    particles: &'a Particles,
    noise: Noise,
    /// This is what each half's map holds outside the mask, for images of a noise level of 1.
    outside: [Reference; 2],
    field: Field,
    /// The half maps agree up to this resolution, and little is subtracted beyond it.
    pub resolution_a: f64,
}

impl<'a> Subtraction<'a> {
    /// Takes the half maps that [`reconstruct`](super::reconstruct) has made of the members, and the soft mask of what
    /// is to stay, on their grid.
    pub fn new(particles: &'a Particles, members: &[Member], halves: &[Volume; 2], kept: &Volume) -> Result<Self> {
        let ((noise, field), side) = (whole_field(particles, members)?, kept.side);
        let diameter_a = GivenReference::new(&halves[0].zip(&halves[1], |a, b| a + b)).diameter_a.min(field.extent_a);
        let maps = HalfMaps::new(halves.clone(), field.max_radius(), diameter_a, None);
        let max_radius = (maps.radius_at(0.5 * FSC_THRESHOLD) + 2.0).min(field.max_radius());
        let (filter, scale) = (maps.half_filter(), side as f32 / noise.usual_level);
        // The filter follows the mask, so that the mask's edge adds no fine detail that both halves would share.
        let outside = halves.each_ref().map(|half| {
            let masked = VolumeSpectrum::of(&half.zip(kept, |value, weight| value * (1.0 - weight)));
            let filtered = masked.filtered(|radius| scale * filter(radius)).into_volume();
            gridding(side, None).reference(&field, filtered, max_radius)
        });
        let resolution_a = field.extent_a / f64::from(maps.radius_at(FSC_THRESHOLD));
        Ok(Self { particles, noise, outside, field, resolution_a })
    }

    /// Takes members by rising row. Their new images have bright protein, whatever the old ones had.
    pub fn images(&self, members: &[Member]) -> Result<Vec<Image>> {
        let rows = Vec::from_iter(members.iter().map(|member| member.row));
        let sign = if self.particles.contrast == Some(Contrast::Dark) { -1.0 } else { 1.0 };
        Ok(self.particles.map(&rows, |row, image| {
            let (member, own) = (&members[rows.binary_search(&row).expect("the rows rise")], image.size.width);
            let spectrum = BoxSpectrum::new(&image, self.particles.group_of(row).pixel_size_a);
            let (level, signal) =
                (spectrum.level(&self.noise.model, &self.particles.transfer(row)), self.signal(member));
            let first = signal.size.width / 2 - own / 2;
            Image::from_fn(image.size, |x, y| sign * (image.at(x, y) - level * signal.at(first + x, first + y)))
        })?)
    }

    /// Returns the image of what lies outside the mask. Its box is padded, so that detail which defocus spreads beyond
    /// one edge does not come back at the other.
    fn signal(&self, &Member { row, half, pose }: &Member) -> Image {
        let side = self.field.cut_of(self.particles, row).padded_side;
        let (transfer, reference) = (self.particles.transfer(row), &self.outside[usize::from(half)]);
        let (box_a, extent_a) =
            ((side as f64 * self.particles.group_of(row).pixel_size_a) as f32, self.field.extent_a as f32);
        let turns = pose.origin_a.map(|origin_a| (side / 2) as f32 / side as f32 - origin_a / box_a);
        let at = |[kx, ky]: [f32; 2]| {
            let [x, y] = transfer.magnification().map(|[a, b]| (a * kx + b * ky) * extent_a / box_a);
            if x.hypot(y) > reference.max_radius || 2.0 * kx.hypot(ky) >= side as f32 {
                return Complex32::ZERO;
            }
            let in_map =
                [0, 1, 2].map(|axis| (x * pose.rows[0][axis] + y * pose.rows[1][axis]) * reference.oversampling);
            let (factor, weight) = transfer.at(kx / box_a, ky / box_a);
            let shift = Complex32::from_polar(1.0, -TAU * (kx * turns[0] + ky * turns[1]).fract());
            // The image times the factor is the projection times the weight.
            let gain = factor.conj() * (weight / factor.norm_sqr().max(f32::MIN_POSITIVE));
            reference.projector.at(in_map) * gain * shift
        };
        let (mut spectrum, mut signal) = (Spectrum::zeros(Size::square(side)), Image::zeros(Size::square(side)));
        for (x, column) in spectrum.values.chunks_mut(side).enumerate() {
            column.iter_mut().enumerate().for_each(|(y, value)| *value = at([x as f32, frequency(y, side) as f32]));
        }
        // The reference's spectrum is divided by the area of the map's box, and this image's by that of its own.
        let scale = (extent_a / box_a).powi(2);
        RealFft::new(signal.size).inverse_serial(
            &mut spectrum.values,
            &mut signal.pixels,
            scale,
            &mut FftScratch::default(),
        );
        signal
    }
}
