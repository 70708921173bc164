//! Every setting of a run, each declared once.

use std::path::PathBuf;

use clap::{ArgMatches, Command};
use nilas_formats::text::Quantity;
use nilas_stages::classify::MAX_CLASSES;
use nilas_stages::extract::BoxSize;
use nilas_stages::pick::DIAMETERS_A;
use nilas_stages::postprocess::MAX_B_FACTOR_A2;
use serde::{Deserialize, Serialize};

use super::spec::AppliesTo::{Eer, Movies};
use super::spec::SettingGroup::{Camera, Live, Machine, Map, Microscope, Particles, Processing};
use super::spec::SettingKind::{Choice, Elsewhere, File, Stage, Switch};
use super::spec::{SettingSpec, SettingValue};
use super::values::{
    ContrastChoice, DeviceChoice, FrameRange, GainFlip, GainUse, HandChoice, OpticsChoice, PickThreshold,
    SymmetryChoice,
};
use crate::{Error, Required, Result, Rule};

macro_rules! settings {
    ($($key:ident: $type:ty = $spec:expr;)*) => {
        /// Each field is a flag of `nilas run` and a key of a settings file. [`SETTINGS`] describes them.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Settings {
            $(pub $key: Option<$type>,)*
        }

        pub const SETTINGS: &[SettingSpec] = &[$(SettingSpec { key: stringify!($key), ..$spec },)*];

        impl Settings {
            /// Gives the defaults that do not depend on the inputs.
            pub(super) fn defaults() -> Self {
                Self { $($key: const { $spec }.default_value(),)* }
            }

            /// Gives the files and folders that the settings name.
            pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
                [$(self.$key.as_mut().and_then(SettingValue::as_path),)*].into_iter().flatten().collect()
            }

            /// Takes each setting from these if they have it, and else from the others.
            pub fn or(self, others: Self) -> Self {
                Self { $($key: self.$key.or(others.$key),)* }
            }

            fn faults(&self) -> Vec<String> {
                let faults = [$(self.$key.as_ref().and_then(|value| spec_of(stringify!($key)).fault(value)),)*];
                faults.into_iter().flatten().collect()
            }
        }

        impl clap::Args for Settings {
            fn augment_args(command: Command) -> Command {
                command$(.arg(spec_of(stringify!($key)).argument::<$type>()))*
            }

            fn augment_args_for_update(command: Command) -> Command {
                Self::augment_args(command)
            }
        }

        impl clap::FromArgMatches for Settings {
            fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
                Ok(Self { $($key: SettingValue::from_matches(matches, stringify!($key)),)* })
            }

            fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
                Self::from_arg_matches(matches).map(|new| *self = new.or(self.clone()))
            }
        }
    };
}

settings! {
    pixel_size: f64 = Microscope.setting("Pixel size", "The size of one pixel of the input; for EER, of the sensor")
        .quantity(Quantity::PIXEL_SIZE).provides(Required::PixelSize).reported_as("pixel size");
    voltage: f64 = Microscope.setting("Voltage", "The accelerating voltage, usually 200 or 300")
        .quantity(Quantity::VOLTAGE).provides(Required::Voltage);
    total_dose: f64 = Microscope.setting("Total dose", "The dose of a whole movie, which sets each frame's weight")
        .quantity(Quantity::TOTAL_DOSE).only_for(Movies).provides(Required::Dose).reported_as("dose");
    dose_per_frame: f64 = Microscope.setting("Frame dose", "The dose of one frame, or for EER of one fraction")
        .unit("e/Å²").range(0.0001, 1000.0).only_for(Movies);
    pre_exposure: f64 = Microscope.setting("Pre-exposure", "The dose before the first frame")
        .unit("e/Å²").range(0.0, 1000.0).otherwise("0").only_for(Movies);
    cs: f64 = Microscope.setting("Cs", "The spherical aberration of the objective lens")
        .quantity(Quantity::CS).otherwise("2.7").reported_as("Cs");
    amplitude_contrast: f64 = Microscope.setting("Amplitude contrast", "The fraction of amplitude contrast")
        .takes("F").quantity(Quantity::AMPLITUDE_CONTRAST).otherwise("0.1").reported_as("amplitude contrast");
    phase_plate: bool = Microscope.setting("Phase plate", "Fit a phase shift as well as the defocus")
        .kind(Switch).reported_as("phase plate");

    gain: PathBuf = Camera.setting("Gain reference", "The gain reference: MRC, TIFF, .gain or DM4")
        .takes("FILE").kind(File).only_for(Movies);
    gain_rotate: i32 = Camera.setting("Rotate the gain", "Rotate the gain reference first, as RELION does")
        .unit("°").kind(Choice(&["0", "90", "180", "270"])).otherwise("from the data").only_for(Movies);
    gain_flip: GainFlip = Camera.setting("Flip the gain", "Then flip it: x is left to right, y is upside down")
        .kind(Choice(&["none", "x", "y"])).otherwise("from the data").only_for(Movies);
    gain_use: GainUse = Camera.setting("Use of the gain", "How the gain applies; none applies and estimates no gain")
        .kind(Choice(&["multiply", "divide", "none"])).otherwise("from the data").only_for(Movies)
        .reported_as("gain use");
    defects: PathBuf = Camera.setting("Defects", "Bad pixels: MotionCor2's or SerialEM's text file, or a map of them")
        .takes("FILE").kind(File).only_for(Movies);
    eer_fraction: usize = Camera.setting("EER fraction", "The number of raw EER frames in one fraction")
        .takes("RAW_FRAMES").range(1.0, 100_000.0).otherwise("about 1 e/Å²").only_for(Eer)
        .reported_as("EER fractions");
    eer_upsample: usize = Camera.setting("EER upsampling", "Render EER on the sensor's grid (1) or twice as fine (2)")
        .kind(Choice(&["1", "2"])).default("1").only_for(Eer).reported_as("EER upsampling");

    frames: FrameRange = Processing.setting("Frames", "The frames to sum, counted from 1, such as 2..30 or 2..")
        .takes("FIRST..LAST").default("1..").only_for(Movies);
    bin: f64 = Processing.setting("Binning", "Bin the sums by this factor, which need not be whole")
        .takes("F").range(1.0, 32.0).default("1").only_for(Movies).reported_as("binning");
    defocus: f64 = Processing.setting("Given defocus", "Give every micrograph this defocus, in place of a CTF fit")
        .quantity(Quantity::DEFOCUS).otherwise("fitted");
    keep_ctf: bool = Processing.setting("Keep the list's CTF", "Take the CTF values of a STAR list, in place of a fit")
        .kind(Switch).default("false");
    until: String = Processing.setting("Last stage", "The last stage to run; a later run can go on from there")
        .takes("STAGE").kind(Stage).otherwise("all");
    float16: bool = Processing.setting("Half precision", "Write half-precision images, which need RELION 4 or later")
        .kind(Switch).default("false");
    save_halves: bool = Processing.setting("Save halves", "Also write full-size sums of the odd and the even frames")
        .kind(Switch).default("false").only_for(Movies);
    accept: Vec<Rule> = Processing
        .setting("Rules", "Accept only the micrographs that meet every rule, such as \"ctf-fit<6\"; \"all\" drops \
            earlier rules. A rule can limit ctf-fit, defocus, astigmatism, drift or local-motion (in Å), phase-shift \
            or tilt (in degrees), ctf-score, ice (crystals), ice-thickness or particles")
        .takes("RULE").kind(Elsewhere);

    diameter: f64 = Particles.setting("Diameter", "The particle's greatest width")
        .unit("Å").range(*DIAMETERS_A.start(), *DIAMETERS_A.end()).otherwise("estimated from the first inputs");
    contrast: ContrastChoice = Particles.setting("Contrast", "How the protein looks: dark as in ice, or bright as in stain")
        .kind(Choice(&["auto", "dark", "bright"])).otherwise("from the data");
    pick_threshold: PickThreshold = Particles
        .setting("Pick threshold", "The lowest score of a pick; it stays with the folder until \"auto\" is given")
        .takes("SCORE").kind(Elsewhere).otherwise("auto");
    box_size: usize = Particles.setting("Box size", "The extraction box size, in micrograph pixels")
        .unit("pixels").takes("PIXELS").otherwise("about 1.6 diameters");
    cropped_size: usize = Particles.setting("Cropped size", "The box size after Fourier cropping")
        .unit("pixels").takes("PIXELS").otherwise("the box size if that is given, or else for about 2 Å a pixel");
    classes: usize = Particles.setting("Classes", "The number of 2D classes")
        .takes("K").range(1.0, MAX_CLASSES as f64).otherwise("50, or fewer for under 5,000 particles");
    templates: PathBuf = Particles.setting("Templates", "Pick with this stack of class averages; it needs a diameter")
        .takes("FILE.mrcs").kind(File);
    coordinates: PathBuf = Particles
        .setting("Picks from", "Take the picks from a folder of .star or .box files, or from one STAR file")
        .takes("PATH").kind(File);
    coordinates_scale: f64 = Particles
        .setting("Scale of the picks", "Multiply those picks by this, such as 4 for those of a copy binned by 4")
        .takes("F").range(0.001, 1000.0).otherwise("1");
    coordinates_flip: GainFlip = Particles
        .setting("Flip the picks", "Then flip them: x is left to right, y is upside down")
        .kind(Choice(&["none", "x", "y"])).otherwise("none");
    denoiser: PathBuf = Particles
        .setting("Denoiser", "Denoise with this model, such as another run's models/denoiser.safetensors")
        .takes("FILE").kind(File).otherwise("the shipped one").only_for(Movies);
    training_steps: usize = Particles.setting("Training steps", "The number of steps that fine-tune the denoiser")
        .takes("N").range(0.0, 1e6).otherwise("by the device; 0 with another denoiser").only_for(Movies);

    symmetry: SymmetryChoice = Map.setting("Symmetry", "auto, or a point group such as C1, C7, D2, T, O or I")
        .takes("GROUP").otherwise("auto");
    reference: PathBuf = Map
        .setting("Reference", "Start from this map, of any box and pixel size; only its coarse shape is used")
        .takes("MAP").kind(File);
    mask: PathBuf = Map.setting("Mask", "The part of the reference that counts")
        .takes("MAP").kind(File).otherwise("made from the map");
    hand: HandChoice = Map.setting("Hand", "auto mirrors a map whose helices are left-handed")
        .kind(Choice(&["auto", "keep", "flip"])).otherwise("auto");
    optics: OpticsChoice = Map.setting("Optics", "auto fits the defocus, aberrations and magnification, and keeps what helps")
        .kind(Choice(&["auto", "keep"])).otherwise("auto");
    b_factor: f64 = Map.setting("B-factor", "The B-factor to apply, which sharpens if it is negative")
        .unit("Å²").range(-MAX_B_FACTOR_A2, MAX_B_FACTOR_A2).otherwise("fitted");
    mtf: PathBuf = Map.setting("Detector MTF", "The detector's MTF as a STAR file, to be undone in the sharpening")
        .takes("FILE").kind(File);
    seed: u64 = Map.setting("Seed", "The same seed gives the same classes and map on the same device")
        .takes("N").otherwise("1");

    watch: bool = Live.setting("Watch", "Go on with each movie that arrives, until Ctrl-C or --stop-after-idle")
        .kind(Elsewhere);
    on_alert: String = Live
        .setting("On an alert, run", "Run this shell command when movies stop arriving, most recent ones are \
            rejected, the disk will soon be full or a fault stops the run; the message is on its input and in \
            $NILAS_MESSAGE")
        .takes("COMMAND");
    alert_after_idle: f64 = Live.setting("Alert after", "Raise an alert when no movie has arrived for this long")
        .unit("minutes").takes("MINUTES").range(0.01, 100_000.0).default("15");
    stop_after_idle: f64 = Live.setting("Stop after", "End the watch when no movie has arrived for this long")
        .unit("minutes").takes("MINUTES").range(0.0, 100_000.0).otherwise("never");
    patience: f64 = Live.setting("File timeout", "How long to wait for an unfinished file, or for its sidecar or gain")
        .unit("seconds").takes("SECONDS").range(0.0, 100_000.0).default("30");

    device: DeviceChoice = Machine
        .setting("Devices", "auto (every real GPU, and the CPU), cpu, gpu (the best adapter, even a software one), \
            or ids from `nilas devices` such as gpu0,cpu")
        .takes("DEVICES").kind(Elsewhere).default("auto");
    threads: usize = Machine.setting("Threads", "The number of CPU threads that decode and compute")
        .takes("N").range(1.0, 1024.0).kind(Elsewhere).otherwise("one for each core");
    gpu_memory: f64 = Machine.setting("GPU memory", "The most memory to use on each GPU")
        .unit("GB").range(GPU_MEMORY_GB[0], GPU_MEMORY_GB[1]).kind(Elsewhere);
}

/// A limit on a GPU's memory lies between these.
const GPU_MEMORY_GB: [f64; 2] = [0.01, 10_000.0];

/// Reads that limit for a job, which has no other settings of a run.
pub fn parse_gpu_memory(text: &str) -> std::result::Result<f64, String> {
    let ([least, most], gigabytes) = (GPU_MEMORY_GB, super::numbers::parse_decimal(text)?);
    (least..=most).contains(&gigabytes).then_some(gigabytes).ok_or(format!("it must be from {least} to {most} GB"))
}

pub(super) fn spec_of(key: &str) -> &'static SettingSpec {
    SETTINGS.iter().find(|spec| spec.key == key).expect("every field has a declaration")
}

impl Settings {
    /// Refuses what no microscope or machine could mean, naming every such value.
    pub fn check(&self) -> Result<()> {
        let mut faults = self.faults();
        if self.dose_per_frame.is_some() && self.total_dose.is_some() {
            faults.push("give --dose-per-frame or --total-dose, not both".to_owned());
        }
        if self.defocus.is_some() && self.keep_ctf == Some(true) {
            faults.push("give --defocus or --keep-ctf, not both".to_owned());
        }
        if self.templates.is_some() && self.coordinates.is_some() {
            faults.push("give --templates or --coordinates, not both".to_owned());
        }
        if self.mask.is_some() && self.reference.is_none() {
            faults.push("a first map comes out in any orientation, so --mask needs --reference".to_owned());
        }
        if let Err(error) = BoxSize::new(*DIAMETERS_A.start(), 1.0, self.box_size, self.cropped_size) {
            faults.push(format!("--box-size and --cropped-size: {error}"));
        }
        if faults.is_empty() { Ok(()) } else { Err(Error::InvalidInput(faults.join("; "))) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_impossible_value_is_named_at_once() {
        let settings =
            Settings { voltage: Some(3e5), bin: Some(f64::NAN), gain_rotate: Some(1), ..Settings::default() };
        let message = settings.check().unwrap_err().to_string();
        assert!(["--voltage is 300000", "--bin is NaN", "--gain-rotate is 1"].iter().all(|it| message.contains(it)));
        assert!(Settings::defaults().check().is_ok());
    }
}
