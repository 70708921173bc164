//! The image of the scene as the dose accumulates: radiation damage fades the protein and rearranges the ice.

use std::f64::consts::PI;

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::{RealFft, Spectrum, frequency};
use nilas_kernels::lanes::sine;
use num_complex::Complex32;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::curves::{RadialTable, along_axis, sinc};
use super::random::{self, Purpose};
use super::scene::Scene;
use super::tilt::TiltedCtf;
use super::{Recipe, scattering};
use crate::dose::surviving_amplitude;
use crate::optics::{Ctf, Defocus};

/// This B-factor stands for the energy spread of the beam, vibration and the thermal motion of atoms.
const ENVELOPE_B_A2: f64 = 30.0;
/// This is the half-angle of the illumination, which damps high frequencies more at high defocus.
const ILLUMINATION_RAD: f64 = 15e-6;

/// An exposure steps through the states of one movie's specimen as the dose accumulates. The ice's motion is applied
/// later.
pub(super) struct Exposure<'a> {
    /// Particles that move on their own are drawn anew in each step. The waves then hold the factors on their spectrum.
    moving: Option<&'a Scene<'a>>,
    frames: usize,
    steps: usize,
    steps_done: usize,
    waves: Vec<Wave>,
    /// A tilted specimen has no one CTF. Then `waves` are those that sin χ multiplies, and these those that cos χ does.
    tilted: Option<(TiltedCtf, Vec<Wave>)>,
    /// The contrast of frost and crystals does not change.
    solid_ice: Option<Image>,
    rng: ChaCha8Rng,
    fft: RealFft,
    spectrum: Spectrum,
    contrast: Image,
}

/// A wave holds one Fourier component of the contrast in the coming step, and how it changes from step to step.
#[derive(Clone, Copy)]
struct Wave {
    protein: Complex32,
    protein_kept: f32,
    ice: Complex32,
    ice_kept: f32,
    /// What is added to the ice has this root mean square.
    ice_renewed: f32,
}

/// These quantities are the same for all waves of one radial frequency.
#[derive(Clone, Copy)]
struct Ring {
    protein_kept: f32,
    ice_kept: f32,
    /// The root mean square of the ice's phase is in the units of a [`Spectrum`].
    ice_phase: f32,
    /// This fraction of the ice's Thon rings is left, given that its top and bottom are at different defoci.
    ice_ring_depth: f32,
}

/// This models the transfer from phase shift to relative intensity, for a weak phase object. Frequencies are in cycles
/// per pixel.
struct Microscope {
    ctf: Ctf,
    envelope: RadialTable<f32>,
    pixel_size_a: f32,
    /// A sensor pixel is this many pixels of the movie wide.
    sensor_pixel: f32,
}

/// Returns the contrast that a phase shift gives.
fn through_microscope(recipe: &Recipe, mut phase: Spectrum, defocus: &Defocus) -> Image {
    let microscope = Microscope::new(recipe, defocus);
    phase.map(|kx, ky, value| value * (microscope.ctf(kx, ky) * microscope.scale(kx, ky)));
    phase.into_image()
}

/// Returns the transfer from phase shift to contrast at each coefficient of an image's [`Spectrum`].
pub(super) fn transfer_function(recipe: &Recipe, defocus: &Defocus) -> Vec<f32> {
    let (microscope, Size { width, height }) = (Microscope::new(recipe, defocus), recipe.size);
    let axis = |length| (along_axis(length, |k| k), along_axis(length, |k| microscope.pixel_average(k)));
    let ((along_x, across), (along_y, down), per_a) = (axis(width), axis(height), microscope.pixel_size_a.recip());
    let mut values = Vec::with_capacity((width / 2 + 1) * height);
    for (&kx, across) in along_x.iter().zip(across).take(width / 2 + 1) {
        values.extend(along_y.iter().zip(&down).map(|(&ky, down)| {
            sine(microscope.ctf.phase(kx * per_a, ky * per_a)) * microscope.round_scale(kx, ky) * across * down
        }));
    }
    values
}

/// Returns the contrast that a phase shift gives in a scene, which may be tilted.
pub(super) fn image_of_scene(recipe: &Recipe, scene: &Scene, mut phase: Spectrum, defocus: &Defocus) -> Image {
    let Some(ctf) = TiltedCtf::new(recipe, scene, defocus) else { return through_microscope(recipe, phase, defocus) };
    let microscope = Microscope::new(recipe, defocus);
    phase.map(|kx, ky, value| value * microscope.scale(kx, ky));
    ctf.image(&phase, &Spectrum::zeros(phase.size))
}

impl<'a> Exposure<'a> {
    pub fn new(recipe: &Recipe, scene: &'a Scene<'a>, defocus: &Defocus, index: usize) -> Self {
        let (steps, moving) = (recipe.steps(), (recipe.motion.particles_a > 0.0).then_some(scene));
        let step_dose = recipe.total_dose / steps as f64;
        let rings = RadialTable::new(recipe.pixel_size_a, |k| Ring::new(recipe, scene.size.area(), step_dose, k));
        let mut rng = random::stream(recipe.seed, Purpose::Ice, index);
        let ones = || Spectrum {
            size: scene.size,
            values: vec![Complex32::ONE; (scene.size.width / 2 + 1) * scene.size.height],
        };
        let spectrum = if moving.is_some() { ones() } else { scene.protein_phase() };
        let microscope = Microscope::new(recipe, defocus);
        let mut waves_with =
            |ctf: &(dyn Fn(f32, f32) -> f32 + Sync)| first_waves(&spectrum, &microscope, ctf, &rings, rng.random());
        let tilted = TiltedCtf::new(recipe, scene, defocus).map(|ctf| (ctf, waves_with(&|_, _| 0.0)));
        let waves = waves_with(&|kx, ky| if tilted.is_some() { 1.0 } else { microscope.ctf(kx, ky) });
        Self {
            moving,
            frames: recipe.frames,
            steps,
            steps_done: 0,
            waves,
            tilted,
            solid_ice: scene.solid_ice_phase().map(|phase| image_of_scene(recipe, scene, phase, defocus)),
            rng,
            fft: RealFft::new(scene.size),
            spectrum,
            contrast: Image::zeros(scene.size),
        }
    }

    /// Returns the relative change in intensity over the scene. Frames must be asked for in order.
    pub fn contrast(&mut self, frame: usize) -> &Image {
        while self.steps_done <= frame * self.steps / self.frames {
            self.step(frame);
        }
        &self.contrast
    }

    fn step(&mut self, frame: usize) {
        let (size, moved) = (self.contrast.size, self.moving.map(|scene| scene.protein_phase_in(frame)));
        advance(&mut self.waves, moved.as_ref(), &mut self.spectrum, self.rng.random());
        if let Some((ctf, waves)) = &mut self.tilted {
            let mut of_cosine = Spectrum::zeros(size);
            advance(waves, None, &mut of_cosine, self.rng.random());
            self.contrast = ctf.image(&self.spectrum, &of_cosine);
        } else {
            self.fft.inverse(&mut self.spectrum.values, &mut self.contrast.pixels, 1.0 / size.area() as f32);
        }
        if let Some(solid_ice) = &self.solid_ice {
            self.contrast.pixels.par_iter_mut().zip(&solid_ice.pixels).for_each(|(sum, value)| *sum += value);
        }
        self.steps_done += 1;
    }
}

/// Writes the waves into the spectrum, and takes them on to the next step.
fn advance(waves: &mut [Wave], moved: Option<&Spectrum>, spectrum: &mut Spectrum, key: u64) {
    let height = spectrum.size.height;
    let columns = spectrum.values.par_chunks_mut(height).zip(waves.par_chunks_mut(height));
    columns.enumerate().for_each(|(x, (values, waves))| {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(key ^ x as u64);
        for (y, (value, wave)) in values.iter_mut().zip(waves).enumerate() {
            *value = moved.map_or(wave.protein, |moved| wave.protein * moved.values[x * height + y]) + wave.ice;
            wave.protein *= wave.protein_kept;
            wave.ice = wave.ice * wave.ice_kept + unit_noise(rng.next_u64()) * wave.ice_renewed;
        }
    });
}

fn first_waves(
    phase: &Spectrum,
    microscope: &Microscope,
    ctf: impl Fn(f32, f32) -> f32 + Sync,
    rings: &RadialTable<Ring>,
    key: u64,
) -> Vec<Wave> {
    let size = phase.size;
    let wave = |(at, &protein): (usize, &Complex32)| {
        let kx = (at / size.height) as f32 / size.width as f32;
        let ky = frequency(at % size.height, size.height) as f32 / size.height as f32;
        let (ring, ctf, scale) = (rings.at(kx, ky), ctf(kx, ky), microscope.scale(kx, ky));
        let ice_rms = ring.ice_phase * scale * (0.5 + (ctf * ctf - 0.5) * ring.ice_ring_depth).max(0.0).sqrt();
        Wave {
            // The first step is seen at the middle of its dose.
            protein: protein * (ctf * scale * ring.protein_kept.sqrt()),
            protein_kept: ring.protein_kept,
            ice: unit_noise(Xoshiro256PlusPlus::seed_from_u64(key ^ at as u64).next_u64()) * ice_rms,
            ice_kept: ring.ice_kept,
            ice_renewed: ice_rms * (1.0 - ring.ice_kept * ring.ice_kept).sqrt(),
        }
    };
    phase.values.par_iter().enumerate().map(wave).collect()
}

/// Turns random bits into uniform complex noise with a mean square of 1. A pixel sums so many waves that it is Gaussian
/// all the same.
#[inline]
fn unit_noise(bits: u64) -> Complex32 {
    Complex32::new(bits as i32 as f32, (bits >> 32) as i32 as f32) * (1.5_f32.sqrt() / 2.0_f32.powi(31))
}

impl Ring {
    fn new(recipe: &Recipe, pixels: usize, step_dose: f64, k: f64) -> Self {
        let thickness_a = recipe.ice_in_beam_a();
        let molecule =
            scattering::phase_per_length(&recipe.optics) * scattering::WATER_LENGTH_A * scattering::atom_falloff(k);
        let power = molecule.powi(2) * scattering::WATER_DENSITY * thickness_a * scattering::ice_structure_factor(k);
        // The ice changes within a step too, which leaves only this fraction of its power in the step's mean. The
        // correlation from step to step is then chosen to give a long sum its true power.
        let decorrelation = scattering::ice_decorrelation_rate(k) * step_dose;
        let fraction = (2.0 * (decorrelation + (-decorrelation).exp_m1()) / decorrelation.powi(2)).min(1.0);
        let by_curve = surviving_amplitude(recipe.damage.rate * step_dose, k, recipe.optics.voltage_kv);
        Self {
            protein_kept: (by_curve * scattering::b_factor(recipe.damage.b_factor_per_dose * step_dose, k)) as f32,
            ice_kept: ((2.0 - decorrelation * fraction) / (2.0 + decorrelation * fraction)) as f32,
            ice_phase: ((power * fraction * pixels as f64).sqrt() / recipe.pixel_size_a) as f32,
            ice_ring_depth: sinc((recipe.optics.wavelength_a() * k * k * thickness_a) as f32),
        }
    }
}

impl Microscope {
    fn new(recipe: &Recipe, defocus: &Defocus) -> Self {
        let spherical = recipe.optics.cs_mm * 1e7 * recipe.optics.wavelength_a().powi(2);
        let envelope = |k: f64| {
            let spread = PI * ILLUMINATION_RAD * ((defocus.u_a + defocus.v_a) / 2.0 * k - spherical * k.powi(3));
            (scattering::b_factor(ENVELOPE_B_A2, k) * (-spread * spread).exp()) as f32
        };
        Self {
            ctf: Ctf::new(&recipe.optics, defocus),
            envelope: RadialTable::new(recipe.pixel_size_a, envelope),
            pixel_size_a: recipe.pixel_size_a as f32,
            sensor_pixel: if recipe.super_resolution { 2.0 } else { 1.0 },
        }
    }

    fn ctf(&self, kx: f32, ky: f32) -> f32 {
        self.ctf.at(kx / self.pixel_size_a, ky / self.pixel_size_a)
    }

    /// Returns the transfer apart from the CTF.
    fn scale(&self, kx: f32, ky: f32) -> f32 {
        self.round_scale(kx, ky) * self.pixel_average(kx) * self.pixel_average(ky)
    }

    /// Intensity changes by twice the phase, and protein is dark.
    fn round_scale(&self, kx: f32, ky: f32) -> f32 {
        -2.0 * self.envelope.at(kx, ky)
    }

    /// A pixel averages over its area, which damps the frequencies along each axis.
    fn pixel_average(&self, k: f32) -> f32 {
        sinc(k * self.sensor_pixel)
    }
}
