//! `map/`: copies of the current map job's files.

use rayon::prelude::*;

use super::MapFiles;
use crate::folder::MAP;
use crate::lists::Derived;
use crate::storage::{copy_durably, remove_if_present};
use crate::{Digest, JobRecord, Location, Result, Stamp};

pub(crate) fn view_files(location: &Location, job: &JobRecord) -> Derived {
    let names: Vec<_> = MapFiles::ALL.into_iter().filter(|name| job.has_file(name)).collect();
    let stamps: Vec<_> = names.iter().map(|name| Stamp::of(&job.path.join(name)).ok()).collect();
    let files = names.iter().map(|name| location.folder.path().join(MAP).join(name)).collect();
    Derived { name: MAP.to_owned(), basis: Digest::of(&(job.number, stamps)), files }
}

/// The earlier job's files go first and `map.json` comes last, so the view never shows parts of two maps.
pub(crate) fn write_view(location: &Location, job: &JobRecord) -> Result<()> {
    view_files(location, job).update(&location.folder, || {
        let copy = |name: &&str| copy_durably(&job.path.join(name), &location.folder.path().join(MAP).join(name));
        let [others @ .., summary] = &MapFiles::ALL;
        remove_view(location)?;
        others.par_iter().filter(|name| job.has_file(name)).try_for_each(copy)?;
        copy(summary)
    })
}

pub(crate) fn remove_view(location: &Location) -> Result<()> {
    MapFiles::ALL.iter().rev().try_for_each(|name| remove_if_present(&location.folder.path().join(MAP).join(name)))
}

pub(crate) fn has_view(location: &Location) -> bool {
    MapFiles::ALL.iter().any(|name| location.folder.path().join(MAP).join(name).exists())
}
