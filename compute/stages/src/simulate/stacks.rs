//! Stacks of extracted particles with known poses, made without movies so that a million take a minute.
//!
//! Each box is a projection that is shifted, seen through a CTF and given white noise. Unless the views are to be
//! independent, a few thousand projections serve all boxes, and a stack has one CTF.

use std::borrow::Cow;
use std::f32::consts::TAU;
use std::path::{Path, PathBuf};

use nalgebra::{UnitQuaternion, Vector3};
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::{Image, Size, Volume, write_volume};
use nilas_kernels::cpu::fft::{FftScratch, RealFft, Spectrum, frequency};
use num_complex::Complex32;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dataset::{RECIPE, TRUTH, check_no_overwrite, write_json};
use super::density::density;
use super::molecule::Molecule;
use super::random::{self, Purpose};
use super::recipe::check_range;
use super::scene::Scene;
use super::stack_lists::{ListedBox, write_list, write_true_list};
use super::variety::{Conformation, StackVariety};
use super::{Recipe, SimulateError, StackOptics, exposure, scattering};
use crate::dose::critical_dose;
use crate::optics::Defocus;
use crate::pose::Pose;

const STACKS: &str = "Particles";
const LIST: &str = "particles.star";
const MAP: &str = "map.mrc";
const PER_STACK: usize = 250;
/// The projections take at most this many pixels in all: 8,192 of them in boxes of 64.
const LIBRARY_PIXELS: usize = 1 << 25;
const BOX_OVER_DIAMETER: f64 = 1.4;
/// The standard deviation of a particle's centre along one axis is in diameters.
const MISCENTRING: f32 = 0.04;
/// The camera and the ice leave this fraction of the shot-noise-limited signal-to-noise ratio.
const EFFICIENCY: f64 = 0.4;
/// A hot pixel is this many standard deviations high.
const HOT_PIXEL: f32 = 3000.0;
const BALLS_PER_LUMP: usize = 4;
/// A preferred view leans from z with this standard deviation about each axis.
const PREFERRED_SPREAD_DEG: f32 = 8.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackRecipe {
    /// This recipe gives the specimen, optics, defocus, dose and seed. Its other settings are ignored.
    pub imaging: Recipe,
    pub count: usize,
    pub box_px: usize,
    /// By default the pixel size makes the box 1.4 times the molecule's diameter.
    pub pixel_size_a: Option<f64>,
    /// This fraction of the boxes holds frost or nothing.
    pub junk: f64,
    pub precision: Precision,
    #[serde(default)]
    pub troubles: StackTroubles,
    #[serde(default)]
    pub views: StackViews,
    #[serde(default)]
    pub variety: StackVariety,
}

/// By default all directions are alike, and boxes share their projections and CTFs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StackViews {
    /// Each box has a pose and a defocus of its own, as a map needs. That takes several times as long.
    pub are_independent: bool,
    /// This fraction of the particles is seen nearly along z.
    pub preferred: f64,
}

/// Real stacks may have these troubles. None of them changes the poses or the noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StackTroubles {
    pub has_dark_protein: bool,
    /// The frost is lumps of several balls, of varied density, in place of single balls.
    pub has_lumpy_frost: bool,
    /// Each stack has this many boxes with a hot pixel. In turn it came last, before the box was normalised, and before
    /// it was also Fourier-cropped.
    pub hot_pixels: usize,
    #[serde(default)]
    pub optics: StackOptics,
    /// Every box is blurred by this B-factor, as that of a flexible molecule is.
    #[serde(default)]
    pub b_factor_a2: f64,
}

/// This holds the ground truth of one box. `truth/` has a list of these for each stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoxTruth {
    /// The particle's rotation matrix is as in [`super::Particle`], and is `None` for junk.
    pub rotation: Option<[[f32; 3]; 3]>,
    /// The particle's centre is offset this far from the box's centre.
    pub centre_a: [f32; 2],
    /// It is left out where all molecules are alike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conformation: Option<Conformation>,
}

pub struct Stacks {
    /// This STAR file lists the particles, with paths relative to the data set's folder.
    pub star: PathBuf,
    /// This one lists those that are not junk, with their true poses and with halves.
    pub true_star: PathBuf,
    pub truths: Vec<PathBuf>,
    pub diameter_a: f64,
    molecule: Molecule,
    recipe: Recipe,
}

#[derive(Clone)]
struct View {
    rotation: Option<[[f32; 3]; 3]>,
    conformation: Option<Conformation>,
    phase: Spectrum,
    /// On a curved Ewald sphere, this is seen through the CTF with 90° more phase.
    in_quadrature: Option<Spectrum>,
}

/// Simulates particle stacks into a folder. It overwrites only files that the same recipe wrote before.
pub fn write_stacks(stacks: &StackRecipe, folder: &Path) -> Result<Stacks, SimulateError> {
    stacks.imaging.validate()?;
    check_range("the number of particles", stacks.count, 1..=10_000_000)?;
    check_range("the box in pixels", stacks.box_px, 32..=512)?;
    check_range("the fraction of junk", stacks.junk, 0.0..=1.0)?;
    check_range("the fraction of preferred views", stacks.views.preferred, 0.0..=1.0)?;
    check_range("the fraction that lacks a part", stacks.variety.lacking, 0.0..=1.0)?;
    check_range("the range of the hinge in degrees", stacks.variety.hinge_deg, 0.0..=90.0)?;
    check_range("the B-factor in Å²", stacks.troubles.b_factor_a2, 0.0..=10_000.0)?;
    stacks.troubles.optics.validate(stacks.views.are_independent)?;
    check_no_overwrite(stacks, folder, &[STACKS, TRUTH, LIST, RECIPE])?;
    let molecule = Molecule::of(&stacks.imaging.specimen, stacks.imaging.seed)?;
    let diameter_a = f64::from(molecule.diameter_a);
    let default_pixel_size_a = (100.0 * BOX_OVER_DIAMETER * diameter_a / stacks.box_px as f64).ceil() / 100.0;
    let pixel_size_a = stacks.pixel_size_a.unwrap_or(default_pixel_size_a);
    check_range(
        "the pixel size in Å, for this box to hold the molecule,",
        pixel_size_a,
        (100.0 * diameter_a / (stacks.box_px - 8) as f64).floor() / 100.0..=100.0,
    )?;
    let recipe = Recipe { size: Size::square(stacks.box_px), pixel_size_a, ..stacks.imaging.clone() };
    // Detail that defocus spreads beyond a box is lost, as in a micrograph, and does not come in at the opposite edge.
    let margin = if stacks.views.are_independent { stacks.box_px / 4 } else { 0 };
    let field = Recipe { size: Size::square(stacks.box_px + 2 * margin), ..recipe.clone() };
    let cut =
        |(image, truth): (Image, _)| (Image::from_fn(recipe.size, |x, y| image.at(x + margin, y + margin)), truth);
    write_json(&folder.join(RECIPE), stacks)?;

    let shared_count = if stacks.views.are_independent { 0 } else { LIBRARY_PIXELS / recipe.size.area() };
    let view_of = |index| view(&field, &molecule, stacks, index);
    let shared: Vec<_> = (0..stacks.count.min(shared_count)).into_par_iter().map(view_of).collect();
    let gains = &gains(&field, stacks.troubles.b_factor_a2);
    let write_stack = |stack: usize| {
        let boxes = stack * PER_STACK..stacks.count.min((stack + 1) * PER_STACK);
        let defocus_of = |at| recipe.defocus(if shared.is_empty() { at } else { stack });
        let view_at = |at: usize| {
            if shared.is_empty() { Cow::Owned(view_of(at)) } else { Cow::Borrowed(&shared[at % shared.len()]) }
        };
        let views = boxes.clone().map(|at| (view_at(at), defocus_of(at)));
        let (mut images, truths): (Vec<_>, Vec<_>) =
            expose(&field, gains, stack, molecule.diameter_a, views).map(cut).unzip();
        add_troubles(stacks, stack, &mut images);
        mrc::write(&folder.join(stack_name(stack)), &Vec::from_iter(&images), pixel_size_a, stacks.precision)?;
        write_json(&truth_path(folder, stack), &truths)?;
        let listed = |(at, (index, truth)): (usize, (_, &BoxTruth))| ListedBox {
            name: format!("{:06}@{}", at + 1, stack_name(stack)),
            defocus: defocus_of(index),
            pose: truth.pose(),
        };
        Ok(Vec::from_iter(boxes.zip(&truths).enumerate().map(listed)))
    };
    let numbers = 0..stacks.count.div_ceil(PER_STACK);
    let listed: nilas_formats::Result<Vec<_>> = numbers.clone().into_par_iter().map(write_stack).collect();
    let (listed, star, true_star) =
        (Vec::from_iter(listed?.into_iter().flatten()), folder.join(LIST), folder.join(TRUTH).join(LIST));
    write_true_list(&true_star, &recipe, &listed)?;
    write_list(&star, &recipe, &listed)?;
    let truths = numbers.map(|stack| truth_path(folder, stack)).collect();
    let written = Stacks { star, true_star, truths, diameter_a, molecule, recipe };
    if stacks.views.are_independent {
        write_volume(&folder.join(TRUTH).join(MAP), &written.true_map())?;
    }
    Ok(written)
}

impl Stacks {
    /// Returns the molecule as the true poses mean it, in the particles' box and pixel size.
    pub fn true_map(&self) -> Volume {
        density(&self.molecule, self.recipe.size.width, self.recipe.pixel_size_a)
    }
}

impl BoxTruth {
    pub fn pose(&self) -> Option<Pose> {
        self.rotation.map(|rows| Pose { rows, origin_a: self.centre_a.map(|along| -along) })
    }
}

fn truth_path(folder: &Path, stack: usize) -> PathBuf {
    folder.join(TRUTH).join(format!("stack_{stack:05}.json"))
}

fn stack_name(stack: usize) -> String {
    format!("{STACKS}/stack_{stack:05}.mrcs")
}

fn view(recipe: &Recipe, molecule: &Molecule, stacks: &StackRecipe, index: usize) -> View {
    let mut rng = random::stream(recipe.seed, Purpose::Particles, index);
    let rotation = (!rng.random_bool(stacks.junk))
        .then(|| orientation(stacks.views.preferred, &mut rng).to_rotation_matrix().transpose().into_inner().into());
    let has_frost = rotation.is_none() && rng.random_bool(0.5);
    let frost_radius_a = has_frost.then(|| molecule.diameter_a * rng.random_range(0.15..0.35));
    let conformation = rotation.and_then(|_| stacks.variety.draw(&mut rng));
    let changed = conformation.map(|it| it.of(molecule));
    let (molecule, optics) = (changed.as_ref().unwrap_or(molecule), stacks.troubles.optics);
    if let Some(rows) = rotation.filter(|_| optics != StackOptics::default()) {
        let (phase, in_quadrature) = optics.phases(recipe, molecule, rows);
        return View { rotation, conformation, phase, in_quadrature };
    }
    let mut phase = Scene::in_box(recipe, molecule, rotation, frost_radius_a).phase();
    if let Some(radius_a) = frost_radius_a.filter(|_| stacks.troubles.has_lumpy_frost) {
        let spread_px = 0.4 * radius_a / recipe.pixel_size_a as f32;
        let centres = [(); BALLS_PER_LUMP].map(|()| [(); 2].map(|()| spread_px * random::normal(&mut rng)));
        let density = rng.random_range(0.4..1.0) / BALLS_PER_LUMP as f32;
        phase.map(|kx, ky, value| value * density * centres.iter().map(|&it| shift(kx, ky, it)).sum::<Complex32>());
    }
    View { rotation, conformation, phase, in_quadrature: None }
}

fn orientation(preferred: f64, rng: &mut impl Rng) -> UnitQuaternion<f32> {
    if preferred == 0.0 || !rng.random_bool(preferred) {
        return random::rotation(rng);
    }
    let [x, y] = [(); 2].map(|()| PREFERRED_SPREAD_DEG.to_radians() * random::normal(rng));
    UnitQuaternion::new(Vector3::z() * rng.random_range(0.0..TAU)) * UnitQuaternion::new(Vector3::new(x, y, 0.0))
}

/// Returns the factor that shifts an image, at a frequency in cycles per pixel.
fn shift(kx: f32, ky: f32, [x_px, y_px]: [f32; 2]) -> Complex32 {
    Complex32::cis(-TAU * (kx * x_px + ky * y_px))
}

fn add_troubles(stacks: &StackRecipe, stack: usize, images: &mut [Image]) {
    // The streams of the noise come first, one for each stack.
    let mut rng = random::stream(stacks.imaging.seed, Purpose::Counts, stacks.count + stack);
    for (index, image) in images.iter_mut().take(stacks.troubles.hot_pixels).enumerate() {
        let place_px = [(); 2].map(|()| rng.random_range(0.0..stacks.box_px as f32));
        let mut point = Spectrum::zeros(image.size);
        let place_px = if index % 3 == 2 { place_px } else { place_px.map(f32::floor) };
        point.map(|kx, ky, _| HOT_PIXEL * shift(kx, ky, place_px));
        image.pixels.iter_mut().zip(point.into_image().pixels).for_each(|(value, hot)| *value += hot);
        if index % 3 > 0 {
            let (mean, deviation) = (image.mean() as f32, HOT_PIXEL / stacks.box_px as f32);
            image.pixels.iter_mut().for_each(|value| *value = (*value - mean) / deviation);
        }
    }
    if stacks.troubles.has_dark_protein {
        images.iter_mut().flat_map(|image| &mut image.pixels).for_each(|value| *value = -*value);
    }
}

/// Simulates the boxes of one stack, with bright protein and noise of standard deviation 1.
fn expose<'a>(
    recipe: &Recipe,
    gains: &[f32],
    stack: usize,
    diameter_a: f32,
    views: impl Iterator<Item = (Cow<'a, View>, Defocus)>,
) -> impl Iterator<Item = (Image, BoxTruth)> {
    let (size, pixel_size_a, mut last) = (recipe.size, recipe.pixel_size_a as f32, None);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(random::stream(recipe.seed, Purpose::Counts, stack).random());
    let (fft, mut scratch) = (RealFft::new(size), FftScratch::default());
    views.map(move |(view, defocus)| {
        last.take_if(|(known, _)| *known != defocus);
        let (_, transfer) = last.get_or_insert_with(|| (defocus, exposure::transfer_function(recipe, &defocus)));
        let centre_a = [(); 2].map(|()| MISCENTRING * diameter_a * random::normal(&mut rng));
        let [along_x, along_y] = centre_a.map(|shift_a| {
            let cycles = |index| frequency(index, size.width) as f32 * shift_a / pixel_size_a / size.width as f32;
            (0..size.width).map(|index| Complex32::cis(-TAU * cycles(index))).collect::<Vec<_>>()
        });
        let ramp = along_x.iter().flat_map(|x| along_y.iter().map(move |y| x * y));
        let mut spectrum: Vec<_> = view.phase.values.iter().zip(&*transfer).map(|(a, b)| a * b).collect();
        if let Some(phase) = &view.in_quadrature {
            let shifted = exposure::transfer_function(
                recipe,
                &Defocus { phase_shift_deg: defocus.phase_shift_deg + 90.0, ..defocus },
            );
            spectrum.iter_mut().zip(&phase.values).zip(shifted).for_each(|((sum, a), b)| *sum += a * b);
        }
        spectrum.iter_mut().zip(ramp).zip(gains).for_each(|((value, shift), gain)| *value *= shift * gain);
        let mut image = Image::zeros(size);
        fft.inverse_serial(&mut spectrum, &mut image.pixels, 1.0 / size.area() as f32, &mut scratch);
        image.pixels.iter_mut().for_each(|value| *value += random::normal(&mut rng));
        (image, BoxTruth { rotation: view.rotation, centre_a, conformation: view.conformation })
    })
}

/// Returns the factor at each coefficient that takes contrast to that of an inverted, dose-weighted and blurred sum, in
/// units of its noise.
fn gains(recipe: &Recipe, b_factor_a2: f64) -> Vec<f32> {
    let mut gains = Spectrum::zeros(recipe.size);
    gains.map(|kx, ky, _| {
        let frequency_per_a = f64::from(kx.hypot(ky)).max(1e-6) / recipe.pixel_size_a;
        let critical = critical_dose(frequency_per_a, recipe.optics.voltage_kv);
        let useful_dose = -critical * (-recipe.total_dose / critical).exp_m1();
        let blur = scattering::b_factor(b_factor_a2, frequency_per_a);
        Complex32::from(-(blur * (EFFICIENCY * useful_dose).sqrt() * recipe.pixel_size_a) as f32)
    });
    gains.values.into_iter().map(|gain| gain.re).collect()
}
