//! Giving each input its name, and refusing those that cannot have one.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use nilas_formats::text::star::check_path;

use super::Job;
use crate::folder::Refused;
use crate::inputs::{Input, name_of};
use crate::{Record, WorkingFolder};

/// A name belongs to the input whose results bear it, as long as that exists, or else to the first that asks for it.
pub(super) fn assign(
    here: &WorkingFolder,
    inputs: Vec<Input>,
    records: &BTreeMap<String, Arc<Record>>,
) -> (Vec<Job>, Vec<Refused>) {
    let first_owner = |name: &str, asking: &PathBuf| {
        let earlier = records.get(name).filter(|record| record.results().is_some()).map(|record| &record.input);
        earlier.filter(|&owner| owner != asking && here.absolute(owner).exists()).unwrap_or(asking).clone()
    };
    let mut owners = HashMap::new();
    let (mut jobs, mut refused) = (Vec::new(), Vec::new());
    for input in inputs {
        let name = name_of(&input.path);
        let cause = match check_path(&input.path) {
            Err(error) => Some(error.to_string()),
            Ok(()) => Some(&*owners.entry(name.clone()).or_insert_with(|| first_owner(&name, &input.path)))
                .filter(|owner| **owner != input.path)
                .map(|owner| format!("{}: its name, {name}, is taken by {}", input.path.display(), owner.display())),
        };
        match cause {
            Some(cause) => refused.push(Refused { name, input: input.path.to_string_lossy().as_ref().into(), cause }),
            None => jobs.push(Job { name, input, kept: None, needs_cpu: false }),
        }
    }
    // The models are learned from the first by name, and so can start early.
    jobs.sort_by(|one, other| one.name.cmp(&other.name));
    (jobs, refused)
}
