//! Turns the particles' images into samples of their spectra on a [`Field`].

use std::ops::Range;

use bytemuck::cast_vec;
use nilas_formats::Image;
use nilas_kernels::Device;
use nilas_kernels::sampling::{ParticleBox, Quadrature, Sampling};
use nilas_kernels::slices::Sample;

use super::field::Field;
use super::noise::Noise;
use super::{Error, Result};
use crate::classify::Particles;

pub struct Particle {
    pub row: usize,
    pub samples: Vec<Sample>,
    /// The samples' frequencies are in cycles per this length, which is nearly the field's.
    pub extent_a: f32,
    /// The image has already been centred by this origin, from the list.
    pub listed_origin_a: [f32; 2],
    pub magnification: [[f32; 2]; 2],
}

impl Particle {
    /// Returns what is left of an origin after the listed one, as a fraction of the box.
    pub fn origin_in_box(&self, origin_a: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| (origin_a[axis] - self.listed_origin_a[axis]) / self.extent_a)
    }

    pub fn origin_a(&self, origin_in_box: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| self.listed_origin_a[axis] + origin_in_box[axis] * self.extent_a)
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub device: &'a dyn Device,
    pub particles: &'a Particles,
    pub noise: &'a Noise,
    pub field: &'a Field,
}

impl Reader<'_> {
    pub fn read(&self, rows: &[usize]) -> Result<Vec<Particle>> {
        let particle = |(&row, words): (&usize, Vec<u32>)| {
            let group = self.particles.set.get(row).optics;
            Particle {
                row,
                samples: cast_vec(words),
                extent_a: self.field.cuts[group].extent_a(),
                listed_origin_a: self.particles.origin_a(row),
                magnification: self.particles.aberrations[group].magnification,
            }
        };
        Ok(rows.iter().zip(self.sample(rows, self.field.lattice.rings.len(), false)?).map(particle).collect())
    }

    /// Reads the quadrature of each particle's samples up to a radius. The stacks must have their raw CTF.
    pub fn read_quadratures(&self, rows: &[usize], max_radius: f32) -> Result<Vec<Vec<Quadrature>>> {
        Ok(self.sample(rows, self.field.lattice.rings_within(max_radius), true)?.into_iter().map(cast_vec).collect())
    }

    /// The device takes the boxes of one size and pixel size at a time.
    fn sample(&self, rows: &[usize], rings: usize, is_in_quadrature: bool) -> Result<Vec<Vec<u32>>> {
        let Self { device, particles, noise, field } = *self;
        let gains = field.lattice.rings[..rings].iter().zip(&field.deviations);
        let gains = &Vec::from_iter(gains.flat_map(|(ring, deviation)| ring.points.clone().map(|_| deviation.recip())));
        let (points, cut_of) = (field.lattice.points_of(rings), |at: usize| field.cut_of(particles, rows[at]));
        let (mut left, mut sampled) = (Vec::from_iter(0..rows.len()), vec![Vec::new(); rows.len()]);
        while let Some(cut) = left.first().map(|&at| cut_of(at)) {
            let places: Vec<_> = left.extract_if(.., |at| cut_of(*at) == cut).collect();
            let own = Vec::from_iter(places.iter().map(|&at| rows[at]));
            let of_row =
                |&row: &usize| ParticleBox { transfer: particles.transfer(row), origin_a: particles.origin_a(row) };
            let read = &|range: Range<usize>, take: &mut dyn FnMut(Image)| {
                particles.read_each(&own[range], |_, image| take(image))
            };
            let boxes = &Vec::from_iter(own.iter().map(of_row));
            let work = Sampling { boxes, read, cut, noise: &noise.model, points, gains, is_in_quadrature };
            let found = device.sample_boxes(&work).map_err(|error| match error {
                nilas_kernels::Error::Read(error) => Error::File(error),
                error => error.into(),
            })?;
            places.into_iter().zip(found).for_each(|(at, words)| sampled[at] = words);
        }
        Ok(sampled)
    }
}
