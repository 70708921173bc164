//! `inputs.json`: what the latest run set out to do, from which follows what is pending.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{MANIFEST, ResultsFolder, read_json, write_json};
use crate::{Fingerprint, Result, Stage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Counts the runs on this folder.
    pub run: u32,
    #[serde(default)]
    pub nilas_version: String,
    /// Where the run was started, and the way from there to the results, as its STAR files have it.
    pub working_folder: String,
    pub results_path: PathBuf,
    /// The inputs as the user named them.
    #[serde(default)]
    pub arguments: Vec<PathBuf>,
    /// Of the inputs and the settings, if the run was a shard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharded_batch: Option<Fingerprint>,
    pub queued: Vec<Queued>,
    pub refused: Vec<Refused>,
}

/// An input that is pending until it has a record from this run or a later one.
///
/// A stale record is set aside in this way, not deleted, so that a mistyped command that is stopped loses nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Queued {
    pub name: String,
    pub input: PathBuf,
    pub run: u32,
    /// The stages whose results stay in force meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holding: Vec<Stage>,
}

/// An input that cannot have a record, because another has its name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refused {
    pub name: String,
    pub input: PathBuf,
    pub cause: String,
}

impl Manifest {
    pub fn read(folder: &ResultsFolder) -> Result<Self> {
        let path = folder.path().join(MANIFEST);
        if path.exists() { read_json(&path) } else { Ok(Self::default()) }
    }

    pub fn write(&self, folder: &ResultsFolder) -> Result<()> {
        write_json(&folder.path().join(MANIFEST), self)
    }
}
