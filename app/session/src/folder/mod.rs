//! The results folder: where each thing lies, and reading it back.

mod beam_shifts;
mod cache;
mod lease;
mod ledger;
mod leftovers;
mod lists;
mod manifest;
mod output;
mod record;
mod results;
mod staging;
pub(crate) mod storage;

use std::path::{Path, PathBuf};

pub(crate) use beam_shifts::BeamShiftGroups;
pub use cache::{Candidates, read_cached_sum};
pub(crate) use cache::{Levels, read_power, read_source, sum_of, write_cached_sum, write_picture, write_power};
pub(crate) use lease::Lease;
pub use ledger::{Item, Ledger, State};
pub(crate) use lists::{
    corrected_row, ctf_row, particle_stack, relink_motion_file, rewrite_lists, write_lists, write_motion_file,
};
pub(crate) use manifest::{Manifest, Queued, Refused};
pub use output::Output;
pub use record::{Outcome, Record};
pub use results::{
    CtfResult, ExtractResult, MicrographFile, MotionResult, PickResult, PickSource, Results, Times, Work,
};
pub(crate) use staging::Staging;
pub(crate) use storage::{read_json, read_toml, remove_if_present, write_json, write_png, write_text};

use crate::{Error, Result, Stamp};

/// Raised when an older Nilas could misread the folder.
pub const FORMAT_VERSION: u32 = 1;

const SETTINGS: &str = "settings.toml";
const SELECTION: &str = "selection.toml";
const MANIFEST: &str = "inputs.json";
pub(crate) const MOTION_LIST: &str = "corrected_micrographs.star";
pub(crate) const CTF_LIST: &str = "micrographs_ctf.star";
pub(crate) const PARTICLE_LIST: &str = "particles.star";
const REPORT: &str = "report.html";
const RECORDS: &str = "records";
const MICROGRAPHS: &str = "micrographs";
const HALVES: &str = "halves";
const DENOISED: &str = "denoised";
const PICKS: &str = "picks";
const PARTICLES: &str = "particles";
const MODELS: &str = "models";
const CACHE: &str = "cache";

/// What a run replaces without asking.
const OWN_ENTRIES: [&str; 16] = [
    crate::classes::FOLDER,
    SETTINGS,
    SELECTION,
    MANIFEST,
    MOTION_LIST,
    CTF_LIST,
    PARTICLE_LIST,
    REPORT,
    RECORDS,
    MICROGRAPHS,
    HALVES,
    DENOISED,
    PICKS,
    PARTICLES,
    MODELS,
    CACHE,
];

/// Only a path: nothing in the folder depends on where it is, except the paths in its STAR files.
#[derive(Clone, Debug, PartialEq)]
pub struct ResultsFolder(PathBuf);

impl ResultsFolder {
    /// A folder that a run has written to.
    pub fn open(path: &Path) -> Result<Self> {
        std::fs::metadata(path).map_err(|error| Error::io(path, error))?;
        let folder = Self::at(path);
        match folder.format_version()? {
            Some(version) => check_format_version(path, version).map(|()| folder),
            None => Err(Error::invalid(path, format!("not a results folder: it has no {SETTINGS} from Nilas"))),
        }
    }

    /// A folder that a run may write to. It is not made yet.
    pub(crate) fn claim(path: &Path) -> Result<Self> {
        let folder = Self::at(path);
        if let Some(version) = folder.format_version()? {
            check_format_version(path, version)?;
        } else if let Some(entry) = OWN_ENTRIES.iter().find(|entry| path.join(entry).exists()) {
            let cause = format!("not a results folder, yet holds {entry}, which a run writes to; choose another --out");
            return Err(Error::invalid(path, cause));
        }
        Ok(folder)
    }

    pub(crate) fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn output(&self, output: Output, name: &str) -> PathBuf {
        let (folders, extension) = output.place();
        let mut path = self.0.clone();
        path.extend(folders);
        path.join(format!("{name}.{extension}"))
    }

    pub(crate) fn remove(&self, outputs: &[Output], name: &str) -> Result<()> {
        outputs.iter().try_for_each(|&output| remove_if_present(&self.output(output, name)))
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join(SETTINGS)
    }

    pub fn motion_list(&self) -> PathBuf {
        self.0.join(MOTION_LIST)
    }

    pub fn ctf_list(&self) -> PathBuf {
        self.0.join(CTF_LIST)
    }

    pub fn particle_list(&self) -> PathBuf {
        self.0.join(PARTICLE_LIST)
    }

    pub fn report(&self) -> PathBuf {
        self.0.join(REPORT)
    }

    pub(crate) fn model_file(&self, name: &str) -> PathBuf {
        self.0.join(MODELS).join(name)
    }

    /// These change when any process starts a run on the folder, adds to its lists or changes its selection.
    pub fn stamps(&self) -> Vec<Option<Stamp>> {
        [MANIFEST, MOTION_LIST, CTF_LIST, SELECTION].map(|name| Stamp::of(&self.0.join(name)).ok()).to_vec()
    }

    pub(crate) fn selection(&self) -> PathBuf {
        self.0.join(SELECTION)
    }

    /// Where a gain reference and its defects are saved, and a note of what they were made from. Slots count from 1.
    pub(crate) fn detector_files(&self, slot: usize) -> [PathBuf; 3] {
        let suffix = if slot == 1 { String::new() } else { format!("_{slot}") };
        [format!("gain{suffix}.mrc"), format!("defects{suffix}.txt"), format!("gain{suffix}.json")]
            .map(|name| self.0.join(name))
    }

    pub(crate) fn exists(&self) -> bool {
        self.format_version().is_ok_and(|version| version.is_some())
    }

    /// Whether a run would feel free to replace this path, which must be spelled from the same start.
    pub(crate) fn owns(&self, path: &Path) -> bool {
        let entry = path.strip_prefix(&self.0).ok().and_then(|rest| rest.iter().next());
        entry.is_some_and(|entry| OWN_ENTRIES.iter().any(|own| entry == *own))
    }

    pub(crate) fn format_version(&self) -> Result<Option<u32>> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format_version: Option<u32>,
        }
        if self.settings().is_file() { Ok(read_toml::<Versioned>(&self.settings())?.format_version) } else { Ok(None) }
    }
}

pub(crate) fn check_format_version(path: &Path, version: u32) -> Result<()> {
    if version > FORMAT_VERSION {
        let cause =
            format!("has format version {version} and this Nilas reads up to {FORMAT_VERSION}: use a newer one");
        return Err(Error::invalid(path, cause));
    }
    Ok(())
}
