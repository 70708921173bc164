//! The fields of the settings form.

use nilas_session::{Preview, Required};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Check,
    Choice(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum For {
    All,
    Movies,
    Eer,
}

pub struct Field {
    /// As on the command line.
    pub flag: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    /// The name under which the session tells the value in force, if it does.
    pub told_as: &'static str,
    pub kind: Kind,
    pub required: Option<Required>,
    applies: For,
}

impl Field {
    pub fn applies(&self, preview: Option<&Preview>) -> bool {
        match self.applies {
            For::All => true,
            For::Movies => preview.is_none_or(|preview| preview.is_movie),
            For::Eer => preview.is_none_or(|preview| preview.is_eer),
        }
    }

    const fn new(
        applies: For,
        flag: &'static str,
        told_as: &'static str,
        label: &'static str,
        help: &'static str,
    ) -> Self {
        Self { flag, label, help, told_as, kind: Kind::Text, required: None, applies }
    }

    const fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    const fn giving(self, required: Required) -> Self {
        Self { required: Some(required), ..self }
    }
}

pub const MICROSCOPE: &[Field] = &[
    Field::new(
        For::All,
        "pixel-size",
        "pixel size",
        "Pixel size (Å)",
        "Of one pixel of the input; for EER, of the sensor.",
    )
    .giving(Required::PixelSize),
    Field::new(For::All, "voltage", "voltage", "Voltage (kV)", "The accelerating voltage, usually 200 or 300.")
        .giving(Required::Voltage),
    Field::new(
        For::Movies,
        "total-dose",
        "dose",
        "Total dose (e/Å²)",
        "Of a whole movie. It sets the weight of each frame.",
    )
    .giving(Required::Dose),
    Field::new(
        For::Movies,
        "dose-per-frame",
        "",
        "Frame dose (e/Å²)",
        "In place of the total; for EER, of one fraction.",
    ),
    Field::new(For::Movies, "pre-exposure", "pre-exposure", "Pre-exposure (e/Å²)", "The dose before the first frame."),
    Field::new(For::All, "cs", "Cs", "Cs (mm)", "The spherical aberration of the objective lens."),
    Field::new(
        For::All,
        "amplitude-contrast",
        "amplitude contrast",
        "Amplitude contrast",
        "A share: 0.07 to 0.1 in ice.",
    ),
    Field::new(For::All, "phase-plate", "phase plate", "Phase plate", "Fit a phase shift as well as the defocus.")
        .of_kind(Kind::Check),
];

pub const CAMERA: &[Field] = &[
    Field::new(
        For::Movies,
        "gain",
        "gain",
        "Gain reference",
        "MRC, TIFF, .gain or DM4. Leave it empty for corrected frames.",
    ),
    Field::new(For::Movies, "gain-rotate", "", "Turn the gain (°)", "As RELION does, and before mirroring.")
        .of_kind(Kind::Choice(&["0", "90", "180", "270"])),
    Field::new(For::Movies, "gain-flip", "", "Mirror the gain", "x is left to right, y is upside down.")
        .of_kind(Kind::Choice(&["none", "x", "y"])),
    Field::new(
        For::Movies,
        "gain-use",
        "gain use",
        "Use of the gain",
        "Whether the frames are multiplied or divided by it.",
    )
    .of_kind(Kind::Choice(&["multiply", "divide"])),
    Field::new(
        For::Movies,
        "defects",
        "defects",
        "Defects",
        "A list or a map of bad pixels. Hot pixels are found anyway.",
    ),
    Field::new(For::Eer, "eer-fraction", "EER fractions", "EER fraction", "The raw frames in one fraction."),
    Field::new(
        For::Eer,
        "eer-upsample",
        "EER upsampling",
        "EER upsampling",
        "1 is the sensor's grid, 2 is super-resolution.",
    )
    .of_kind(Kind::Choice(&["1", "2"])),
];

pub const PROCESSING: &[Field] = &[
    Field::new(For::Movies, "frames", "frames", "Frames", "Those to sum, counted from 1, such as 2..30."),
    Field::new(For::Movies, "bin", "binning", "Binning", "Shrinks the sums by this factor, which need not be whole."),
    Field::new(For::Movies, "until", "", "Last stage", "A later run can go on from there.")
        .of_kind(Kind::Choice(&["motion", "ctf"])),
    Field::new(For::All, "float16", "", "Half precision", "Files of half the size, for RELION 4 or later.")
        .of_kind(Kind::Check),
    Field::new(For::Movies, "save-halves", "", "Save halves", "The sums of the odd and the even frames, at full size.")
        .of_kind(Kind::Check),
];
