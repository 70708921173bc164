//! The files that one input gives.

use super::{CACHE, DENOISED, HALVES, MICROGRAPHS, PARTICLES, PICKS, RECORDS};
use crate::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Record,
    Micrograph,
    MotionFile,
    OddSum,
    EvenSum,
    BinnedOddSum,
    BinnedEvenSum,
    /// Of a finished micrograph, which has no halves.
    BinnedSum,
    Power,
    PowerSampling,
    Unaligned,
    Thumbnail,
    Deconvolved,
    Spectrum,
    Curves,
    Denoised,
    Candidates,
    Picks,
    Stack,
    /// The picks that are in the stack, in its order.
    StackPicks,
}

impl Output {
    /// What is stale when this stage is. The candidates outlast a change of threshold, and name their own picker.
    pub(crate) fn of(stage: Stage) -> &'static [Self] {
        match stage {
            Stage::Motion => &[
                Self::Micrograph,
                Self::MotionFile,
                Self::OddSum,
                Self::EvenSum,
                Self::BinnedOddSum,
                Self::BinnedEvenSum,
                Self::BinnedSum,
                Self::Power,
                Self::PowerSampling,
                Self::Unaligned,
                Self::Thumbnail,
            ],
            Stage::Ctf => &[Self::Deconvolved, Self::Spectrum, Self::Curves, Self::Candidates],
            Stage::Denoise => &[Self::Denoised],
            Stage::Pick => &[Self::Picks],
            Stage::Extract => &[Self::Stack, Self::StackPicks],
            Stage::Classify => &[],
        }
    }

    /// No two kinds share both a folder and an extension, so no name can clash with another's file.
    pub(super) fn place(self) -> (&'static [&'static str], &'static str) {
        match self {
            Self::Record => (&[RECORDS], "json"),
            Self::Micrograph => (&[MICROGRAPHS], "mrc"),
            Self::MotionFile => (&[MICROGRAPHS], "star"),
            Self::OddSum => (&[HALVES, "odd"], "mrc"),
            Self::EvenSum => (&[HALVES, "even"], "mrc"),
            Self::BinnedOddSum => (&[CACHE, "odd"], "mrc"),
            Self::BinnedEvenSum => (&[CACHE, "even"], "mrc"),
            Self::BinnedSum => (&[CACHE, "sums"], "mrc"),
            Self::Power => (&[CACHE, "power"], "mrc"),
            Self::PowerSampling => (&[CACHE, "power"], "json"),
            Self::Unaligned => (&[CACHE, "unaligned"], "png"),
            Self::Thumbnail => (&[CACHE, "thumbnails"], "png"),
            Self::Deconvolved => (&[CACHE, "deconvolved"], "png"),
            Self::Spectrum => (&[CACHE, "spectra"], "png"),
            Self::Curves => (&[CACHE, "spectra"], "json"),
            Self::Denoised => (&[DENOISED], "mrc"),
            Self::Candidates => (&[CACHE, "candidates"], "json"),
            Self::Picks => (&[PICKS], "star"),
            Self::Stack => (&[PARTICLES], "mrcs"),
            Self::StackPicks => (&[PARTICLES], "star"),
        }
    }
}
