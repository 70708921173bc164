//! One input's new files, which take the place of its old ones only when all have been written.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Output, ResultsFolder};
use crate::{Error, Result};

/// What has not been committed is deleted when this is dropped.
pub(crate) struct Staging<'a> {
    folder: &'a ResultsFolder,
    name: &'a str,
    written: Vec<Output>,
}

impl<'a> Staging<'a> {
    pub fn new(folder: &'a ResultsFolder, name: &'a str) -> Self {
        Self { folder, name, written: Vec::new() }
    }

    /// Where to write the new file, which the caller must then do.
    pub fn add(&mut self, output: Output) -> PathBuf {
        self.written.push(output);
        self.staged(output)
    }

    /// The new file if there is one, or else the old.
    pub fn path(&self, output: Output) -> PathBuf {
        if self.written.contains(&output) { self.staged(output) } else { self.folder.output(output, self.name) }
    }

    /// Also deletes those of the `stale` files that have no replacement.
    pub fn commit(&mut self, stale: impl Iterator<Item = Output>) -> Result<()> {
        let unreplaced: Vec<_> = stale.filter(|output| !self.written.contains(output)).collect();
        while let Some(&output) = self.written.last() {
            let path = self.folder.output(output, self.name);
            std::fs::rename(self.staged(output), &path).map_err(|error| Error::io(&path, error))?;
            self.written.pop();
        }
        self.folder.remove(&unreplaced, self.name)
    }

    /// The same error about the file that the user knows.
    pub fn in_final_names(&self, mut error: Error) -> Error {
        if let Error::File(error) = &mut error
            && let Some(&output) = self.written.iter().find(|&&output| self.staged(output) == error.path)
        {
            error.path = self.folder.output(output, self.name);
        }
        error
    }

    /// The name is always the same, so that the next run replaces what a killed one has left.
    fn staged(&self, output: Output) -> PathBuf {
        let (path, mut hidden) = (self.folder.output(output, self.name), OsString::from(".new."));
        hidden.push(path.file_name().unwrap_or_default());
        path.with_file_name(hidden)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        for &output in &self.written {
            // The error that ended the work is the one to tell.
            std::fs::remove_file(self.staged(output)).ok();
        }
    }
}
