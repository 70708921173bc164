//! `nilas simulate`.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use nilas_formats::Size;
use nilas_formats::images::mrc::Precision;
use nilas_formats::text::Quantity;
use nilas_project::{parse_count, parse_decimal, parse_within};
use nilas_stages::simulate::{
    CameraFlaws, Dataset, Format, Motion, PRESETS, Recipe, Specimen, StackOptics, StackRecipe, StackTroubles,
    StackVariety, StackViews, write_dataset, write_stacks,
};
use nilas_stages::symmetry::Symmetry;

use crate::output::{counted, say};

const OVERRIDES: &str = "Changes to the preset";
const STACKS: &str = "Particles";
const MOVIES_ONLY: [&str; 12] = [
    "count",
    "size",
    "frames",
    "format",
    "motion",
    "drift",
    "particle_motion",
    "damage_rate",
    "damage_b_factor",
    "ice_thickness",
    "crystalline_ice",
    "perfect_camera",
];
/// A raw EER frame has this many electrons per pixel, which is about how a Falcon 4 is run.
const RAW_FRAME_COUNTS: f64 = 0.04;

/// Make movies whose motion, defocus and particles are known, or stacks of particles
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the movies, their gain reference and the truth
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The camera and the exposure
    #[arg(long, value_name = "NAME", default_value = "demo", value_parser = PossibleValuesParser::new(PRESETS))]
    preset: String,
    /// How many movies
    #[arg(long, value_name = "N", value_parser = parse_count::<usize>, default_value_t = 4)]
    count: usize,
    /// The same seed gives the same files
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>, default_value_t = 1)]
    seed: u64,

    /// Make this many extracted particles in place of movies
    #[arg(long, value_name = "N", conflicts_with_all = MOVIES_ONLY, help_heading = STACKS)]
    particles: Option<usize>,
    /// The side of a box, in pixels
    #[arg(long = "box", value_name = "N", default_value_t = 64, requires = "particles", help_heading = STACKS)]
    box_px: usize,
    /// The share of boxes that hold frost or nothing
    #[arg(long, value_name = "F", default_value_t = 0.15, value_parser = parse_decimal)]
    #[arg(requires = "particles", help_heading = STACKS)]
    junk: f64,
    /// Write half-precision stacks
    #[arg(long, requires = "particles", help_heading = STACKS)]
    float16: bool,
    /// Give each box a pose and a defocus of its own, as a map needs [default with --symmetry and for the ring]
    #[arg(long, requires = "particles", help_heading = STACKS)]
    independent: bool,
    /// The share of particles that are seen nearly along z
    #[arg(long, value_name = "F", default_value_t = 0.0, value_parser = parse_decimal)]
    #[arg(requires = "particles", help_heading = STACKS)]
    preferred_views: f64,
    /// A beam tilt along x, in mrad, that the lists do not give
    #[arg(long, value_name = "MRAD", default_value_t = 0.0, value_parser = parse_decimal, allow_negative_numbers = true)]
    #[arg(requires = "particles", help_heading = STACKS)]
    beam_tilt: f64,
    /// The magnification along x less that along y, which the lists do not give
    #[arg(long, value_name = "F", default_value_t = 0.0, value_parser = parse_decimal, allow_negative_numbers = true)]
    #[arg(requires = "particles", help_heading = STACKS)]
    stretch: f64,
    /// Blur every box by this B-factor
    #[arg(long, value_name = "Å²", default_value_t = 0.0, value_parser = parse_decimal)]
    #[arg(requires = "particles", help_heading = STACKS)]
    b_factor: f64,
    /// Give each atom the defocus of its own depth, which curves the Ewald sphere
    #[arg(long, requires = "particles", help_heading = STACKS)]
    ewald: bool,
    /// The share of particles that lack an eighth of their atoms
    #[arg(long, value_name = "F", default_value_t = 0.0, value_parser = parse_decimal)]
    #[arg(requires = "particles", help_heading = STACKS)]
    lacking: f64,
    /// A third of the molecule swings about a hinge, evenly over this range
    #[arg(long, value_name = "DEGREES", default_value_t = 0.0, value_parser = parse_decimal)]
    #[arg(requires = "particles", help_heading = STACKS)]
    hinge: f64,

    /// The frame size, in pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_size, help_heading = OVERRIDES)]
    size: Option<Size>,
    /// Frames in a movie; for EER, fractions
    #[arg(long, value_name = "N", value_parser = parse_count::<usize>, help_heading = OVERRIDES)]
    frames: Option<usize>,
    /// The file format
    #[arg(long, help_heading = OVERRIDES)]
    format: Option<FileFormat>,
    /// The size of one pixel of the movie
    #[arg(long, value_name = "Å", value_parser = parse_pixel_size, help_heading = OVERRIDES)]
    pixel_size: Option<f64>,
    /// The accelerating voltage
    #[arg(long, value_name = "kV", value_parser = parse_decimal, help_heading = OVERRIDES)]
    voltage: Option<f64>,
    /// The dose of a whole movie
    #[arg(long, value_name = "e/Å²", value_parser = parse_decimal, help_heading = OVERRIDES)]
    total_dose: Option<f64>,
    /// One value, or a range such as 8000..25000 that each movie draws from
    #[arg(long, value_name = "Å", value_parser = parse_range, help_heading = OVERRIDES)]
    defocus: Option<[f64; 2]>,
    /// The difference between the two defoci
    #[arg(long, value_name = "Å", value_parser = parse_decimal, help_heading = OVERRIDES)]
    astigmatism: Option<f64>,
    /// The phase shift of a phase plate
    #[arg(long, value_name = "DEGREES", value_parser = parse_decimal, help_heading = OVERRIDES)]
    phase_shift: Option<f64>,
    /// The tilt of the specimen about y, so that the defocus rises with x
    #[arg(long, value_name = "DEGREES", value_parser = parse_decimal, help_heading = OVERRIDES)]
    tilt: Option<f64>,
    /// The kind of motion
    #[arg(long, value_name = "KIND", help_heading = OVERRIDES)]
    motion: Option<MotionKind>,
    /// The length of the steady drift
    #[arg(long, value_name = "Å", value_parser = parse_decimal, help_heading = OVERRIDES)]
    drift: Option<f64>,
    /// The particles' own motion, as their root mean square distance from their mean positions
    #[arg(long, value_name = "Å", value_parser = parse_decimal, help_heading = OVERRIDES)]
    particle_motion: Option<f64>,
    /// How many times as fast the protein fades as by the standard curve
    #[arg(long, value_name = "F", value_parser = parse_decimal, help_heading = OVERRIDES)]
    damage_rate: Option<f64>,
    /// The B-factor that each e/Å² adds to the protein, beyond that curve
    #[arg(long, value_name = "Å²", value_parser = parse_decimal, help_heading = OVERRIDES)]
    damage_b_factor: Option<f64>,
    /// What is in the beam
    #[arg(long, value_name = "KIND", help_heading = OVERRIDES)]
    specimen: Option<SpecimenKind>,
    /// Take the particle from a PDB or mmCIF file
    #[arg(long, value_name = "FILE", conflicts_with = "specimen", help_heading = OVERRIDES)]
    model: Option<PathBuf>,
    /// Make a particle with this symmetry, such as C1, C7, D2, T, O or I
    #[arg(long, value_name = "GROUP", conflicts_with_all = ["specimen", "model"], help_heading = OVERRIDES)]
    symmetry: Option<Symmetry>,
    /// The thickness of the ice
    #[arg(long, value_name = "Å", value_parser = parse_decimal, help_heading = OVERRIDES)]
    ice_thickness: Option<f64>,
    /// The share of the area under ice crystals, from 0 to 1
    #[arg(long, value_name = "F", value_parser = parse_decimal, help_heading = OVERRIDES)]
    crystalline_ice: Option<f64>,
    /// A camera with an even gain and no bad pixels
    #[arg(long, help_heading = OVERRIDES)]
    perfect_camera: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileFormat {
    Tiff,
    Mrc,
    Eer,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MotionKind {
    /// Drift, a burst in the first frames and local motion
    Usual,
    None,
    /// Steady drift alone
    Drift,
    /// The usual, and a 20 Å step of the stage halfway through
    Jump,
    /// The usual, and 2 Å of vibration
    Shake,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SpecimenKind {
    /// A hollow shell of helix bundles, like ferritin
    Cage,
    /// An elongated stack of rings
    Rod,
    /// A short, hollow cylinder
    Barrel,
    /// A particle with no symmetry
    Cluster,
    /// A ring that is nearly, but not quite, sixfold
    Ring,
    /// Ice with no particles
    Ice,
    /// An empty hole
    Hole,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<()> {
        let mut recipe = Recipe { seed: self.seed, ..Recipe::preset(&self.preset)? };
        self.change_exposure(&mut recipe);
        self.change_motion(&mut recipe);
        self.change_specimen(&mut recipe);
        if let Some(count) = self.particles {
            return self.write_particles(recipe, count);
        }
        write(&recipe, self.count, &self.out)?;
        say(&format!(
            "To process them, in {}: nilas run movies.star --gain gain.mrc --out results",
            self.out.display()
        ));
        Ok(())
    }

    fn write_particles(&self, recipe: Recipe, count: usize) -> anyhow::Result<()> {
        let has_molecule = recipe.coverage > 0.0 && !recipe.empty_hole;
        anyhow::ensure!(has_molecule, "--particles needs a specimen that is a molecule");
        let variety = StackVariety { lacking: self.lacking, hinge_deg: self.hinge as f32 };
        let (beam_tilt_mrad, stretch, is_curved) = ([self.beam_tilt, 0.0], self.stretch, self.ewald);
        let optics = StackOptics { beam_tilt_mrad, trefoil: 0.0, stretch, is_curved };
        let troubles = StackTroubles { optics, b_factor_a2: self.b_factor, ..StackTroubles::default() };
        let are_independent = self.independent
            || optics != StackOptics::default()
            || variety != StackVariety::default()
            || matches!(recipe.specimen, Specimen::Symmetric(_) | Specimen::Ring);
        let views = StackViews { are_independent, preferred: self.preferred_views };

        // The pixel of the stacks may be far coarser than any movie's.
        let imaging = Recipe { pixel_size_a: Recipe::preset(&self.preset)?.pixel_size_a, ..recipe };
        let precision = if self.float16 { Precision::F16 } else { Precision::F32 };
        let (box_px, pixel_size_a, junk) = (self.box_px, self.pixel_size, self.junk);
        say(&format!("Simulating {} of {box_px} pixels in {}.", counted(count, "particle"), self.out.display()));
        let stacks = write_stacks(
            &StackRecipe { imaging, count, box_px, pixel_size_a, junk, precision, troubles, views, variety },
            &self.out,
        )?;
        let command = format!("nilas classify particles.star --diameter {:.0} --out results", stacks.diameter_a);
        say(&format!("To classify them, in {}: {command}", self.out.display()));
        Ok(())
    }

    fn change_exposure(&self, recipe: &mut Recipe) {
        recipe.size = self.size.unwrap_or(recipe.size);
        recipe.frames = self.frames.unwrap_or(recipe.frames);
        recipe.pixel_size_a = self.pixel_size.unwrap_or(recipe.pixel_size_a);
        recipe.optics.voltage_kv = self.voltage.unwrap_or(recipe.optics.voltage_kv);
        recipe.total_dose = self.total_dose.unwrap_or(recipe.total_dose);
        recipe.defocus_a = self.defocus.unwrap_or(recipe.defocus_a);
        recipe.tilt_deg = self.tilt.unwrap_or(recipe.tilt_deg);
        recipe.astigmatism_a = self.astigmatism.unwrap_or(recipe.astigmatism_a);
        recipe.phase_shift_deg = self.phase_shift.unwrap_or(recipe.phase_shift_deg);
        recipe.damage.rate = self.damage_rate.unwrap_or(recipe.damage.rate);
        recipe.damage.b_factor_per_dose = self.damage_b_factor.unwrap_or(recipe.damage.b_factor_per_dose);
        if self.perfect_camera {
            recipe.flaws = CameraFlaws::default();
        }
        recipe.format = match (self.format, recipe.format) {
            (None, format) | (Some(FileFormat::Eer), format @ Format::Eer { .. }) => format,
            (Some(FileFormat::Tiff), _) => Format::Tiff,
            (Some(FileFormat::Mrc), _) => Format::Mrc,
            (Some(FileFormat::Eer), _) => {
                let counts = recipe.frame_dose() * recipe.pixel_size_a.powi(2);
                Format::Eer { raw_frames_per_frame: ((counts / RAW_FRAME_COUNTS).ceil() as usize).clamp(1, 64) }
            }
        };
    }

    fn change_motion(&self, recipe: &mut Recipe) {
        let usual = recipe.motion;
        recipe.motion = match self.motion.unwrap_or(MotionKind::Usual) {
            MotionKind::Usual => usual,
            MotionKind::None => Motion::default(),
            MotionKind::Drift => Motion { drift_a: usual.drift_a, ..Motion::default() },
            MotionKind::Jump => Motion { jump_a: 20.0, jump_frame: recipe.frames / 2, ..usual },
            MotionKind::Shake => Motion { shake_a: 2.0, ..usual },
        };
        recipe.motion.drift_a = self.drift.unwrap_or(recipe.motion.drift_a);
        recipe.motion.particles_a = self.particle_motion.unwrap_or(recipe.motion.particles_a);
    }

    fn change_specimen(&self, recipe: &mut Recipe) {
        match self.specimen.unwrap_or(SpecimenKind::Cage) {
            SpecimenKind::Cage => recipe.specimen = self.model.clone().map_or(Specimen::Cage, Specimen::Model),
            SpecimenKind::Rod => recipe.specimen = Specimen::Rod,
            SpecimenKind::Barrel => recipe.specimen = Specimen::Barrel,
            SpecimenKind::Cluster => recipe.specimen = Specimen::Cluster,
            SpecimenKind::Ring => recipe.specimen = Specimen::Ring,
            SpecimenKind::Ice => recipe.coverage = 0.0,
            SpecimenKind::Hole => recipe.empty_hole = true,
        }
        if let Some(symmetry) = self.symmetry {
            recipe.specimen = Specimen::Symmetric(symmetry);
        }
        recipe.ice_thickness_a = self.ice_thickness.unwrap_or(recipe.ice_thickness_a);
        recipe.crystalline_ice = self.crystalline_ice.unwrap_or(recipe.crystalline_ice);
    }
}

fn write(recipe: &Recipe, count: usize, folder: &Path) -> anyhow::Result<Dataset> {
    recipe.validate()?;
    let Recipe { size, frames, pixel_size_a, total_dose, .. } = recipe;
    let movies = format!("{} of {size} × {frames}", counted(count, "movie"));
    say(&format!("Simulating {movies}, at {pixel_size_a} Å a pixel and {total_dose} e/Å², in {}.", folder.display()));
    Ok(write_dataset(recipe, count, folder, |written| say(&format!("[{written}/{count}] written")))?)
}

/// One number gives a square.
fn parse_size(text: &str) -> Result<Size, String> {
    let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
    let sides = width.trim().parse().ok().zip(height.trim().parse().ok());
    sides.map(|(width, height)| Size::new(width, height)).ok_or("expected a size such as 1024x768".to_owned())
}

fn parse_pixel_size(text: &str) -> Result<f64, String> {
    parse_within(text, Quantity::PIXEL_SIZE.min..Quantity::PIXEL_SIZE.max)
}

fn parse_range(text: &str) -> Result<[f64; 2], String> {
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    Ok([parse_decimal(least)?, parse_decimal(most)?])
}
