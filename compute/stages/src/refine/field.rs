//! The field of view that all particles are brought to, and the Fourier points at which they are sampled.

use nilas_kernels::sampling::Cut;
use nilas_kernels::slices::{Point, Slice};
use nilas_kernels::transfer::GroupAberrations;

use super::cut::cuts;
use super::noise::Noise;
use super::reader::Particle;
use crate::classify::Particles;
use crate::classify::lattice::{Lattice, multiplicity};
use crate::pose::Pose;

/// Frequencies are radii in cycles per field, unless their names say otherwise.
pub struct Field {
    pub extent_a: f64,
    /// A particle has two samples for each point of the lattice: at (kx, ky) and at (kx, -ky).
    pub lattice: Lattice,
    /// This is the noise's standard deviation on each ring of the lattice, which is the unit of the samples.
    pub deviations: Vec<f32>,
    /// No particle's magnification and box take a point further out than this many times its radius.
    pub max_stretch: f32,
    /// Each optics group has its own.
    pub cuts: Vec<Cut>,
}

impl Field {
    /// The field holds the frequencies below `side / 2`, and `side` is even.
    pub fn new(particles: &Particles, noise: &Noise, extent_a: f64, side: usize) -> Self {
        let (lattice, extent) = (Lattice::new(side), extent_a as f32);
        let deviations = lattice.rings.iter().map(|ring| noise.density(ring.radius / extent).sqrt() / extent).collect();
        let cuts = cuts(particles, extent_a, side);
        let stretch = |(cut, group): (&Cut, &GroupAberrations)| {
            let [[a, b], [c, d]] = group.magnification;
            let largest_singular_value = ((a + d).hypot(c - b) + (a - d).hypot(b + c)) / 2.0;
            largest_singular_value * extent / cut.extent_a()
        };
        let max_stretch = cuts.iter().zip(&particles.aberrations).map(stretch).fold(1.0, f32::max);
        Self { extent_a, lattice, deviations, max_stretch, cuts }
    }

    pub fn cut_of(&self, particles: &Particles, row: usize) -> Cut {
        self.cuts[particles.set.get(row).optics]
    }

    pub fn max_radius(&self) -> f32 {
        (self.lattice.side / 2) as f32 - 0.25
    }

    /// Returns the points up to a radius, with gains that make a fit's sums log likelihoods.
    pub fn fitting_points(&self, max_radius: f32) -> Vec<Point> {
        // Each point stands for its Friedel mate too.
        self.points(max_radius, |deviation| [2.0 / deviation, 2.0 / (deviation * deviation)])
    }

    /// Returns the points up to a radius, with gains that give the images' own values back.
    pub fn summing_points(&self, max_radius: f32) -> Vec<Point> {
        self.points(max_radius, |deviation| [deviation, 1.0])
    }

    fn points(&self, max_radius: f32, gains: impl Fn(f32) -> [f32; 2]) -> Vec<Point> {
        let mut points = Vec::new();
        for (ring, &deviation) in
            self.lattice.rings[..self.lattice.rings_within(max_radius)].iter().zip(&self.deviations)
        {
            for &point in &self.lattice.points[ring.points.clone()] {
                // On an axis the two samples are one coefficient, or Friedel mates.
                let [value_gain, weight_gain] = gains(deviation).map(|it| it * multiplicity(point) / 4.0);
                let [kx, ky] = point.map(|it| it as f32);
                points.extend([[kx, ky], [kx, -ky]].map(|frequency| Point { frequency, value_gain, weight_gain }));
            }
        }
        points
    }

    /// Returns the radius of a grid that holds every slice of the points up to this radius.
    pub fn grid_radius(&self, max_radius: f32, oversampling: f32) -> usize {
        // A ring's points lie up to half a cycle beyond its mean radius.
        ((max_radius + 0.5) * self.max_stretch * oversampling).ceil() as usize
    }

    pub fn slice(&self, particle: &Particle, index: usize, pose: &Pose, oversampling: f32) -> Slice {
        let stretch = oversampling * self.extent_a as f32 / particle.extent_a;
        Slice {
            rotation: pose.rows,
            origin: particle.origin_in_box(pose.origin_a),
            scale: particle.magnification.map(|row| row.map(|it| it * stretch)),
            curvature: 0.0,
            particle: index as u32,
        }
    }
}
