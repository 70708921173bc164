//! The first writes of a run, after which the folder is true to the plan even if the run goes no further.

use std::sync::Arc;

use rayon::prelude::*;

use super::Plan;
use crate::folder::{relink_motion_file, write_lists};
use crate::{DetectorRecipe, Ledger, Output, Record, Result};

impl Plan {
    pub(super) fn prepare_folder(&self) -> Result<Ledger> {
        let (context, folder) = (&self.context, &self.context.folder);
        let from_inputs = self.values.iter().filter(|value| value.is_from_the_inputs());
        let notes: Vec<_> = from_inputs
            .map(|it| format!("{}: from each input's {}, such as {}", it.name, it.source, it.text))
            .collect();
        self.settings_to_store.write(&folder.settings(), &notes)?;
        self.selection.write(folder)?;
        context.gains.save(folder)?;
        if self.has_moved {
            self.relink_motion_files()?;
        }
        self.manifest.write(folder)?;

        let mut records = self.records.clone();
        for (name, _) in records.extract_if(.., |_, record| self.is_forgotten_failure(record)) {
            folder.remove(&[Output::Record], &name)?;
        }
        let ledger = Ledger::new(records, self.manifest.clone(), self.selection.clone());
        write_lists(context, &ledger)?;
        self.restore_saved_detectors(&ledger)?;
        Ok(ledger)
    }

    /// A broken file that the user has since deleted.
    fn is_forgotten_failure(&self, record: &Record) -> bool {
        record.stored_results().is_none() && !self.context.here.absolute(&record.input).exists()
    }

    fn relink_motion_files(&self) -> Result<()> {
        let with_gain = |record: &&Arc<Record>| record.stored_results().is_some_and(|it| it.saved_detector().is_some());
        let paths =
            self.records.values().filter(with_gain).map(|it| self.context.folder.output(Output::MotionFile, &it.name));
        let paths: Vec<_> = paths.filter(|path| path.exists()).collect();
        paths.par_iter().try_for_each(|path| relink_motion_file(path, self.context.folder_as_named.path()))
    }

    /// Motion files that are up to date name a saved gain, which may have been deleted or replaced since.
    fn restore_saved_detectors(&self, ledger: &Ledger) -> Result<()> {
        let mut restored: Vec<&DetectorRecipe> = Vec::new();
        let done = ledger.done().filter(|(record, _)| self.inputs.contains(&record.input)).map(|(_, results)| results);
        for results in done.chain(self.jobs.iter().filter_map(|job| job.kept.as_deref())) {
            if let Some((_, recipe)) = results.saved_detector().filter(|(_, recipe)| !restored.contains(recipe)) {
                self.context.detectors.save(&self.context, recipe)?;
                restored.push(recipe);
            }
        }
        Ok(())
    }
}
