//! Planning for one input that a watch has found, by the rules that hold for a batch.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::sample::{Findings, Sample};
use super::{Context, Job, freshness, names};
use crate::folder::{Manifest, Refused, read_json};
use crate::inputs::{Input, name_of};
use crate::{Output, Record, Survey};

impl Context {
    /// Gives it its name, unless it cannot have one or the `namesake` has it.
    pub fn admit(&self, input: Input, namesake: Option<&Input>) -> Result<Job, (PathBuf, Refused)> {
        let (path, records) = (input.path.clone(), self.record_of(&name_of(&input.path)));
        let (jobs, mut refused) =
            names::assign(&self.here, namesake.cloned().into_iter().chain([input]).collect(), &records);
        let job = jobs.into_iter().find(|job| job.input.path == path);
        job.ok_or_else(|| (path, refused.pop().expect("an input with no job is refused")))
    }

    /// `None` if its results on the disk are up to date.
    pub fn work_left(&self, name: &str, input: &Input) -> Option<Job> {
        let job = Job { name: name.to_owned(), input: input.clone(), kept: None, needs_cpu: false };
        freshness::sort_out(self, vec![job], &self.record_of(name), &Manifest::default()).0.pop()
    }

    pub fn has_record(&self, name: &str) -> bool {
        self.folder.output(Output::Record, name).exists()
    }

    pub fn findings_from(&self, input: &Input, survey: &Survey) -> Option<Findings> {
        Sample(vec![(input.clone(), survey.clone())]).resolve(self).ok()
    }

    fn record_of(&self, name: &str) -> BTreeMap<String, Arc<Record>> {
        let record = read_json(&self.folder.output(Output::Record, name));
        record.into_iter().map(|record| (name.to_owned(), Arc::new(record))).collect()
    }
}
