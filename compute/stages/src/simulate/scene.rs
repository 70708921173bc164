//! What lies in the ice of one movie, and the phase shift that it gives the beam.

use std::collections::HashMap;
use std::f32::consts::{FRAC_PI_2, PI, TAU};

use nalgebra::{Matrix3, UnitQuaternion, Vector3};
use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::{Spectrum, largest_prime_factor};
use rand::{Rng, RngExt};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::curves::{RadialTable, along_axis, sinc};
use super::molecule::Molecule;
use super::random::{self, Purpose};
use super::{Recipe, own_motion, scattering, warp};

/// These are the strongest lattice spacings of hexagonal and cubic ice. The commonest are repeated, to be drawn more
/// often.
const ICE_SPACINGS_A: [f32; 8] = [3.9, 3.9, 3.67, 3.67, 3.67, 3.44, 2.25, 1.92];
const CRYSTAL_RADIUS_A: f32 = 100.0;
/// The amplitude of a crystal's fringes is relative to its mean potential. It is below 1, as few crystals meet Bragg's
/// condition exactly.
const FRINGE_DEPTH: f32 = 0.3;
/// Over an area of 1 Å², the carbon's thickness varies like this many Å of ice. That gives it about four times the power
/// of the noise in ice, as on real grids.
const CARBON_GRAIN_A: f32 = 80.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Particle {
    pub centre_px: [f32; 2],
    /// The rotation matrix is stored row by row. It maps an atom's offset from the molecule's centre to x, y and depth
    /// in the image.
    pub rotation: [[f32; 3]; 3],
    /// A particle that moves on its own has this displacement in each frame, beyond that of the ice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub track_a: Vec<[f32; 2]>,
}

/// Frost is a ball of ice on the surface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frost {
    pub centre_px: [f32; 2],
    pub radius_a: f32,
}

/// The scene holds the specimen in the field of view of frame 0, with a margin wide enough for all that the motion
/// brings into view.
pub(super) struct Scene<'a> {
    recipe: &'a Recipe,
    molecule: &'a Molecule,
    index: usize,
    pub size: Size,
    /// The margin before the frame's first pixel has this width, in pixels along both axes.
    pub margin: usize,
    particles: Vec<Particle>,
    pub frost: Vec<Frost>,
}

/// A stamp holds one particle's scattering lengths and volumes, summed by pixel.
struct Stamp {
    corner: [usize; 2],
    pixels: Vec<[f32; 2]>,
}

impl<'a> Scene<'a> {
    pub fn new(recipe: &'a Recipe, molecule: &'a Molecule, max_displacement_a: f32, index: usize) -> Self {
        let margin = ((1.1 * max_displacement_a + molecule.diameter_a / 2.0) / recipe.pixel_size_a as f32) as usize
            + warp::READ_MARGIN;
        let side = |length: usize| fast_fft_length(length + 2 * margin);
        let size = Size::new(side(recipe.size.width), side(recipe.size.height));
        let mut scene = Self { recipe, molecule, index, size, margin, particles: Vec::new(), frost: Vec::new() };
        if !recipe.empty_hole {
            scene.particles = scene.place_particles(&mut random::stream(recipe.seed, Purpose::Particles, index));
            own_motion::add_tracks(recipe, &mut scene.particles, index);
            let mut rng = random::stream(recipe.seed, Purpose::Frost, index);
            let [least_a, most_a] = recipe.frost_diameter_a.map(|diameter_a| diameter_a as f32 / 2.0);
            let blob =
                |_| Frost { centre_px: scene.point_in_frame(&mut rng), radius_a: rng.random_range(least_a..most_a) };
            scene.frost = (0..recipe.frost_blobs).map(blob).collect();
        }
        scene
    }

    /// Returns a scene without a margin, with one particle or one ball of frost at its centre.
    pub fn in_box(
        recipe: &'a Recipe,
        molecule: &'a Molecule,
        rotation: Option<[[f32; 3]; 3]>,
        frost_radius_a: Option<f32>,
    ) -> Self {
        let centre_px = [recipe.size.width, recipe.size.height].map(|length| (length / 2) as f32);
        let particles =
            rotation.into_iter().map(|rotation| Particle { centre_px, rotation, track_a: Vec::new() }).collect();
        let frost = frost_radius_a.into_iter().map(|radius_a| Frost { centre_px, radius_a }).collect();
        Self { recipe, molecule, index: 0, size: recipe.size, margin: 0, particles, frost }
    }

    pub fn particles_in_frame(&self) -> Vec<Particle> {
        let last = [self.recipe.size.width, self.recipe.size.height].map(|length| (length - 1) as f32);
        let inside = |particle: &&Particle| (0..2).all(|axis| (0.0..=last[axis]).contains(&particle.centre_px[axis]));
        self.particles.iter().filter(inside).cloned().collect()
    }

    /// Returns the part of an image of the scene that frame 0 sees.
    pub fn in_frame(&self, image: &Image) -> Image {
        Image::from_fn(self.recipe.size, |x, y| image.at(x + self.margin, y + self.margin))
    }

    /// Returns the spectrum of the phase shift, in radians, of everything except the amorphous ice.
    pub fn phase(&self) -> Spectrum {
        let mut phase = self.protein_phase();
        if let Some(solid) = self.solid_ice_phase() {
            phase.values.iter_mut().zip(solid.values).for_each(|(sum, value)| *sum += value);
        }
        phase
    }

    /// Returns the spectrum of the phase shift of the particles' atoms, minus that of the ice that they displace.
    pub fn protein_phase(&self) -> Spectrum {
        self.protein_phase_in(0)
    }

    /// Does the same with the particles where their own motion has brought them by this frame.
    pub fn protein_phase_in(&self, frame: usize) -> Spectrum {
        let pixel_size_a = self.recipe.pixel_size_a;
        let [mut phase, displaced] = self.project_atoms(frame).map(|image| Spectrum::of(&image));
        let per_length = scattering::phase_per_length(&self.recipe.optics) / pixel_size_a.powi(2);
        let per_volume = scattering::ice_phase_per_a(&self.recipe.optics) / pixel_size_a.powi(2);
        let atom = RadialTable::new(pixel_size_a, |k| (per_length * scattering::atom_falloff(k)) as f32);
        let solvent = RadialTable::new(pixel_size_a, |k| (per_volume * scattering::solvent_falloff(k)) as f32);
        // This undoes the blur of the cubic spline that spread each atom over its pixels.
        let axis = |length| (along_axis(length, |k| k), along_axis(length, |k| sinc(k).powi(-4)));
        let ((along_x, across), (along_y, down), height) =
            (axis(self.size.width), axis(self.size.height), self.size.height);
        let columns = phase.values.par_chunks_mut(height).zip(displaced.values.par_chunks(height));
        columns.zip(along_x).zip(across).with_min_len(64).for_each(|(((column, displaced), kx), across)| {
            for ((value, displaced), (&ky, down)) in column.iter_mut().zip(displaced).zip(along_y.iter().zip(&down)) {
                let contrast = *value * atom.at(kx, ky) - displaced * solvent.at(kx, ky);
                *value = contrast * (scattering::PROTEIN_CONTRAST_FACTOR * across * down);
            }
        });
        phase
    }

    /// Returns the spectrum of the phase shift of the frost, the ice crystals and the carbon, if there are any.
    pub fn solid_ice_phase(&self) -> Option<Spectrum> {
        let recipe = self.recipe;
        if recipe.empty_hole || (self.frost.is_empty() && recipe.crystalline_ice == 0.0 && recipe.carbon == 0.0) {
            return None;
        }
        let mut phase = Image::zeros(self.size);
        self.add_carbon(&mut phase);
        for blob in &self.frost {
            self.add_ice_ball(&mut phase, blob.centre_px, blob.radius_a, |_, _| 1.0);
        }
        let mut rng = random::stream(recipe.seed, Purpose::Crystals, self.index);
        let area_a2 = recipe.size.area() as f64 * recipe.pixel_size_a.powi(2);
        for _ in 0..((recipe.crystalline_ice * area_a2) as f32 / (PI * CRYSTAL_RADIUS_A.powi(2))).ceil() as usize {
            let spacing_a = ICE_SPACINGS_A[rng.random_range(0..ICE_SPACINGS_A.len())];
            let [kx, ky] = random::direction_in_plane(&mut rng).map(|part| TAU * part / spacing_a);
            let centre_px = self.point_in_frame(&mut rng);
            if spacing_a > 2.0 * recipe.pixel_size_a as f32 {
                let fringes = |x: f32, y: f32| FRINGE_DEPTH * (kx * x + ky * y).cos();
                self.add_ice_ball(&mut phase, centre_px, CRYSTAL_RADIUS_A, fringes);
            }
        }
        Some(Spectrum::of(&phase))
    }

    fn add_carbon(&self, phase: &mut Image) {
        let Recipe { carbon, size, optics, pixel_size_a, seed, .. } = self.recipe;
        let columns = if *carbon > 0.0 { self.margin + (carbon * size.width as f64) as usize } else { 0 };
        let deviation = CARBON_GRAIN_A * (scattering::ice_phase_per_a(optics) / pixel_size_a) as f32;
        let mut rng = random::stream(*seed, Purpose::Carbon, self.index);
        let film = phase.pixels.chunks_mut(self.size.width).flat_map(|row| &mut row[..columns]);
        film.for_each(|value| *value += deviation * random::normal(&mut rng));
    }

    /// Adds the phase shift of a ball of ice. `density` takes the offset from the centre in Å, and is 1 for plain ice.
    fn add_ice_ball(&self, phase: &mut Image, centre_px: [f32; 2], radius_a: f32, density: impl Fn(f32, f32) -> f32) {
        let pixel_size_a = self.recipe.pixel_size_a as f32;
        let per_a = scattering::ice_phase_per_a(&self.recipe.optics) as f32;
        let span = |axis: usize, length: usize| {
            let (centre, radius) = (centre_px[axis] + self.margin as f32, radius_a / pixel_size_a);
            let pixels = (centre - radius) as usize..((centre + radius) as usize + 1).min(length);
            pixels.map(move |pixel| (pixel, (pixel as f32 - centre) * pixel_size_a))
        };
        for (row, y) in span(1, self.size.height) {
            for (column, x) in span(0, self.size.width) {
                let thickness_a = 2.0 * (radius_a * radius_a - x * x - y * y).max(0.0).sqrt();
                phase.pixels[row * self.size.width + column] += per_a * thickness_a * density(x, y);
            }
        }
    }

    fn point_in_frame(&self, rng: &mut impl Rng) -> [f32; 2] {
        [self.recipe.size.width, self.recipe.size.height].map(|length| rng.random_range(0.0..length as f32))
    }

    /// Places particles at random wherever a whole stamp fits, with no two enclosing circles overlapping.
    fn place_particles(&self, rng: &mut impl Rng) -> Vec<Particle> {
        let diameter = self.molecule.diameter_a / self.recipe.pixel_size_a as f32;
        let room = [self.size.width, self.size.height].map(|length| (length - self.stamp_side()) as f32);
        let wanted =
            (self.recipe.coverage as f32 * room[0] * room[1] / (PI / 4.0 * diameter * diameter)).round() as usize;
        let first = (self.stamp_side() / 2) as f32 - self.margin as f32;
        let mut by_cell: HashMap<[i32; 2], Vec<[f32; 2]>> = HashMap::new();
        let trials = (0..200 * wanted).filter_map(|_| {
            let [x, y] = room.map(|length| first + rng.random_range(0.0..length));
            let cell = [x, y].map(|along| (along / diameter).floor() as i32);
            let near = (0..9).filter_map(|step| by_cell.get(&[cell[0] + step % 3 - 1, cell[1] + step / 3 - 1]));
            let is_free = near.flatten().all(|other| (other[0] - x).hypot(other[1] - y) >= diameter);
            is_free.then(|| {
                by_cell.entry(cell).or_default().push([x, y]);
                let rotation = self.orientation(rng).to_rotation_matrix().into_inner();
                Particle { centre_px: [x, y], rotation: rotation.transpose().into(), track_a: Vec::new() }
            })
        });
        trials.take(wanted).collect()
    }

    fn orientation(&self, rng: &mut impl Rng) -> UnitQuaternion<f32> {
        let Some(end_views) = self.recipe.end_views else { return random::rotation(rng) };
        let tilt = if rng.random_bool(end_views) { 0.0 } else { FRAC_PI_2 };
        let [first, last] = [(); 2].map(|()| UnitQuaternion::new(Vector3::z() * rng.random_range(0.0..TAU)));
        last * UnitQuaternion::new(Vector3::y() * tilt) * first
    }

    fn stamp_side(&self) -> usize {
        (self.molecule.diameter_a / self.recipe.pixel_size_a as f32) as usize + 8
    }

    /// Returns the scattering length and the volume in each pixel. Stamps are added in order, whatever thread made
    /// them.
    fn project_atoms(&self, frame: usize) -> [Image; 2] {
        let (side, mut images) = (self.stamp_side(), [(); 2].map(|()| Image::zeros(self.size)));
        for batch in self.particles.chunks(4 * rayon::current_num_threads()) {
            let stamps: Vec<_> = batch.par_iter().map(|particle| self.stamp(particle, frame)).collect();
            images.par_iter_mut().enumerate().for_each(|(part, image)| {
                for Stamp { corner: [left, top], pixels } in &stamps {
                    let rows = image.pixels.chunks_mut(self.size.width).skip(*top).zip(pixels.chunks(side));
                    for (row, stamped) in rows {
                        row[*left..].iter_mut().zip(stamped).for_each(|(sum, value)| *sum += value[part]);
                    }
                }
            });
        }
        images
    }

    fn stamp(&self, particle: &Particle, frame: usize) -> Stamp {
        let (side, lengths) = (self.stamp_side(), [self.size.width, self.size.height]);
        let mut centre = particle.centre_px.map(|along| along + self.margin as f32);
        if let Some(moved_a) = particle.track_a.get(frame) {
            // Only particles that no frame shows can reach the edge of the scene.
            let moved = |axis: usize| centre[axis] + moved_a[axis] / self.recipe.pixel_size_a as f32;
            centre = [0, 1].map(|axis| moved(axis).clamp((side / 2) as f32, (lengths[axis] - side.div_ceil(2)) as f32));
        }
        let corner = centre.map(|along| (along as usize).saturating_sub(side / 2));
        let to_pixels = Matrix3::from(particle.rotation).transpose() / self.recipe.pixel_size_a as f32;
        let mut pixels = vec![[0.0; 2]; side * side];
        for atom in &self.molecule.atoms {
            let offset = to_pixels * atom.position_a;
            let [(left, across), (top, down)] =
                [0, 1].map(|axis| cubic_spline(centre[axis] - corner[axis] as f32 + offset[axis]));
            let row = across.map(|weight| [weight * atom.scatterer.length_a, weight * atom.scatterer.volume_a3]);
            for (step, weight) in down.into_iter().enumerate() {
                let sums = pixels[(top + step) * side + left..][..4].as_flattened_mut();
                sums.iter_mut().zip(row.as_flattened()).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Stamp { corner, pixels }
    }
}

/// Returns the first of the four pixels around a position, and their B-spline weights.
#[inline]
pub(super) fn cubic_spline(position: f32) -> (usize, [f32; 4]) {
    let pixel = position as u32;
    let (t, s) = (position - pixel as f32, (pixel + 1) as f32 - position);
    let (outer, inner) = (|t: f32| t * t * t * (1.0 / 6.0), |t: f32| 2.0 / 3.0 - t * t * (1.0 - 0.5 * t));
    (pixel as usize - 1, [outer(s), inner(t), inner(s), outer(t)])
}

/// Returns the next multiple of 16 with no prime factor above 7.
fn fast_fft_length(min_length: usize) -> usize {
    let mut lengths = (min_length.next_multiple_of(16)..).step_by(16);
    lengths.find(|&length| largest_prime_factor(length) <= 7).expect("a power of two is one")
}
