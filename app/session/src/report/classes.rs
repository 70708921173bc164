//! The 2D class averages.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::census::{Census, percent};
use crate::Classes;
use crate::words::{counted, grouped};

#[derive(Serialize)]
pub(super) struct Section {
    summary: String,
    is_stale: bool,
    picture: Option<String>,
}

impl Section {
    pub fn of(classes: &Classes, census: &Census) -> Self {
        let (kept, all) = (classes.classes.iter().filter(|class| class.is_kept()).count(), classes.classes.len());
        let share = percent(classes.kept_particles(), classes.particles());
        let particles =
            format!("{} of {}", grouped(classes.kept_particles()), counted(classes.particles(), "particle"));
        let png = std::fs::read(classes.picture_path()).ok();
        Self {
            summary: format!("Classes kept: {kept} of {all}, with {particles} ({share})."),
            is_stale: !are_current(classes, census),
            picture: png.map(|png| format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))),
        }
    }
}

/// They lag behind during a collection, and after a change to the selection.
pub(super) fn are_current(classes: &Classes, census: &Census) -> bool {
    census.particles() == Some(classes.particles())
}
