//! The micrograph that is looked at.

use std::sync::Arc;

use egui::{Vec2, vec2};
use nilas_session::{Record, Results, ResultsFolder, WorkingFolder};
use nilas_stages::motion::MotionField;

use crate::project::{Project, Row};

/// A name, and the run that made its results.
pub type Identity = (String, u32);

/// A record that has a micrograph, and where its files are.
#[derive(Clone)]
pub struct Subject {
    pub here: WorkingFolder,
    pub folder: ResultsFolder,
    pub record: Arc<Record>,
}

impl Subject {
    pub fn new(project: &Project, row: &Row) -> Option<Self> {
        row.results()?.micrograph?;
        let here = project.form.opened().working_folder.clone();
        Some(Self { here, folder: project.folder()?.clone(), record: row.record.clone()? })
    }

    pub fn identity(&self) -> Identity {
        (self.record.name.clone(), self.record.run)
    }

    pub fn results(&self) -> &Results {
        self.record.results().expect("a subject is done")
    }

    pub fn read_field(&self) -> Option<MotionField> {
        Record::read_motion_field(&self.folder, &self.record.name).ok()?
    }

    pub fn field_of_view_a(&self) -> Vec2 {
        let file = self.results().micrograph.expect("a subject has a micrograph");
        vec2(file.size.width as f32, file.size.height as f32) * file.pixel_size_a as f32
    }
}
