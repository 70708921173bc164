//! One micrograph: a strip of its neighbours, the viewer, and what was measured.

mod ctf;
mod diagnostics;

use diagnostics::Diagnostics;
use egui::{Key, RichText, ScrollArea, Ui};

use super::browser::Browser;
use super::gallery;
use crate::keys::pressed;
use crate::project::{Project, Verdict};
use crate::theme::{GAP, palette, strong};
use crate::viewer::{Subject, Viewer};
use crate::widgets::{at_right, callout, card_at, empty_state, note, shortened, split_left, within};

const STRIP_WIDTH: f32 = 132.0;

#[derive(Default)]
pub struct MicrographPage {
    viewer: Viewer,
    diagnostics: Diagnostics,
}

impl MicrographPage {
    pub fn show(&mut self, ui: &mut Ui, project: &mut Project, browser: &mut Browser) {
        let (strip, rest) = split_left(ui.max_rect(), STRIP_WIDTH);
        if browser.current(&project.collection).is_some() {
            within(ui, strip, |ui| gallery::show(ui, project, browser, STRIP_WIDTH));
        }
        let Some(index) = browser.current(&project.collection) else {
            return empty_state(ui, "No micrograph yet", "Results can be looked at here as soon as they are made.");
        };
        let side_width = (rest.width() * 0.27).clamp(350.0, 620.0);
        let (middle, side) = split_left(rest, rest.width() - side_width - GAP);
        let row = &project.collection.rows()[index];
        let subject = Subject::new(project, row);
        self.diagnostics.enlarges_spectrum ^= pressed(ui.ctx(), Key::C);
        card_at(ui, middle, |ui| match (&subject, row.reason(project.collection.selection())) {
            (Some(subject), _) if self.diagnostics.is_enlarged(subject) => self.diagnostics.show_enlarged(ui, subject),
            (Some(subject), _) => self.viewer.show(ui, subject),
            (None, Some(reason)) => empty_state(ui, "There is no picture", &reason.full),
            (None, None) => empty_state(ui, "Not processed yet", "It will appear here when its turn has come."),
        });
        card_at(ui, side, |ui| {
            verdict(ui, project, index);
            if let Some(subject) = &subject {
                let (height, row) = (ui.available_height(), &project.collection.rows()[index]);
                ScrollArea::vertical()
                    .id_salt("measured")
                    .show(ui, |ui| self.diagnostics.show(ui, subject, row, height));
            }
        });
    }
}

fn verdict(ui: &mut Ui, project: &mut Project, index: usize) {
    let (row, selection) = (&project.collection.rows()[index], project.collection.selection());
    let mut is_flipped = false;
    ui.horizontal(|ui| {
        at_right(ui, |ui| {
            if row.results().is_some_and(nilas_session::Selection::can_accept) {
                let text = if row.verdict == Verdict::Accepted { "Reject" } else { "Accept" };
                is_flipped = ui.button(text).on_hover_text("Key: X").clicked();
            }
            ui.label(RichText::new(row.verdict.word()).color(row.verdict.colour(palette(ui))));
            row.verdict.mark(ui);
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                let name = shortened(ui, row.short_name(), &strong(15.0), ui.available_width());
                ui.label(RichText::new(name).font(strong(15.0))).on_hover_text(&row.name);
            });
        });
    });
    if let (Verdict::Rejected, Some(reason)) = (row.verdict, row.reason(selection)) {
        callout(ui, &reason.full, palette(ui).rejected);
    }
    for text in row.results().iter().flat_map(|results| results.all_notes()) {
        note(ui, format!("It {text}."));
    }
    if is_flipped {
        project.flip_verdict(index);
    }
}
