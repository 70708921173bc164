//! The state of a classification on disk: to resume it if it was stopped, and to update it once it is finished.

use std::io::Write;
use std::path::Path;

use nilas_formats::write_atomically;
use nilas_stages::classify::Classifier;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The file's first line. The classifier is its second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Milestone {
    /// Of the list and its stacks.
    pub fingerprint: u64,
    pub is_finished: bool,
    /// The classes come from earlier ones, so they depend on the order in which particles arrived.
    pub is_update: bool,
    /// The classes have kept their numbers, and so the user's choices.
    pub keeps_choices: bool,
}

/// `None` where there is no state that this version can use, which costs only the time to start again.
pub(super) fn read(path: &Path) -> Option<(Milestone, Classifier)> {
    let text = std::fs::read_to_string(path).ok()?;
    let (milestone, classifier) = text.split_once('\n')?;
    Some((serde_json::from_str(milestone).ok()?, Classifier::from_bytes(classifier.as_bytes())?))
}

pub(super) fn write(path: &Path, milestone: &Milestone, classifier: &Classifier) -> Result<()> {
    Ok(write_atomically(path, |file| {
        serde_json::to_writer(&mut *file, milestone)?;
        file.write_all(b"\n")?;
        file.write_all(&classifier.to_bytes())
    })?)
}
