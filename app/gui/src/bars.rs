//! The bars above and below every page.

use egui::{Button, Label, RichText, Ui};
use nilas_session::{Command, Export, ModelKind};

use crate::keys;
use crate::pages::{Page, Pages};
use crate::preferences::Preferences;
use crate::project::{Notice, Phase, Project, Run, Verdict};
use crate::theme::{GAP, palette, strong};
use crate::widgets::{at_right, choice, logo, note, primary_button, progress_bar, title};
use crate::words::{duration, grouped};

pub fn top(ui: &mut Ui, mut open: Option<&mut (Project, Pages)>, preferences: &mut Preferences) {
    ui.horizontal_centered(|ui| {
        logo(ui, 24.0);
        ui.label(RichText::new("Nilas").font(strong(16.0)));
        ui.add_space(GAP);
        if let Some((project, pages)) = &mut open {
            tabs(ui, project, &mut pages.page);
        }
        at_right(ui, |ui| {
            let is_dark = ui.visuals().dark_mode;
            if choice(ui, false, if is_dark { "Light" } else { "Dark" }).clicked() {
                preferences.set_dark(!is_dark);
            }
            if let Some((project, pages)) = open {
                egui::Popup::menu(&choice(ui, false, "Keys")).show(key_help);
                export_menu(ui, project);
                ui.add_space(4.0);
                run_controls(ui, project, pages);
            }
        });
    });
}

fn tabs(ui: &mut Ui, project: &Project, shown: &mut Page) {
    ui.spacing_mut().item_spacing.x = 2.0;
    let problems = project.collection.count(Verdict::Failed) + project.warnings.len() + project.fault.iter().len();
    for page in [Page::Start].into_iter().chain(Page::TABS) {
        let text = match page {
            Page::Problems if problems > 0 => format!("{} ({})", page.title(), grouped(problems)),
            _ => page.title().to_owned(),
        };
        if choice(ui, *shown == page, &text).clicked() {
            *shown = page;
        }
    }
    ui.spacing_mut().item_spacing.x = 6.0;
}

fn key_help(ui: &mut Ui) {
    egui::Grid::new("keys").min_row_height(18.0).show(ui, |ui| {
        for (key, effect) in keys::HELP {
            title(ui, key);
            ui.weak(effect);
            ui.end_row();
        }
    });
}

fn export_menu(ui: &mut Ui, project: &mut Project) {
    let button = ui.add_enabled_ui(project.collection.done() > 0, |ui| choice(ui, false, "Export")).inner;
    egui::Popup::menu(&button).show(|ui| {
        if ui.button("The accepted set, for RELION").clicked() {
            project.export(Export::Relion);
        }
        if ui.button("The accepted set, for cryoSPARC").clicked() {
            project.export(Export::Cryosparc);
        }
        if ui.button("Every figure, as CSV").clicked() {
            project.export(Export::Csv);
        }
    });
}

/// From right to left.
fn run_controls(ui: &mut Ui, project: &mut Project, pages: &mut Pages) {
    let Some(run) = &mut project.run else {
        let start = ui.add_enabled(pages.can_start(project), primary_button(ui, "Start"));
        if start.on_disabled_hover_text("The settings are not complete, or a benchmark is running.").clicked() {
            pages.start(ui.ctx(), project);
        }
        return;
    };
    let (word, command) =
        if run.phase == Phase::Paused { ("Resume", Command::Resume) } else { ("Pause", Command::Pause) };
    for (word, command) in [("Stop", Command::Stop), (word, command)] {
        if ui.add_enabled(run.phase != Phase::Stopping, Button::new(word)).clicked() {
            run.send(command);
        }
    }
    ui.add_space(4.0);
    progress_bar(ui, 110.0, run.finished as f32 / run.to_do.max(1) as f32);
    ui.add(Label::new(RichText::new(describe(run)).size(12.0).weak()).truncate());
}

fn describe(run: &Run) -> String {
    let count = format!("{} of {}", grouped(run.finished), grouped(run.to_do));
    match (run.phase, run.seconds_left()) {
        (Phase::Starting, _) => "Starting…".to_owned(),
        (Phase::Stopping, _) => "Stopping…".to_owned(),
        (Phase::Paused, _) => format!("{count} · paused"),
        _ if run.learning.contains(&ModelKind::Denoiser) => {
            format!("{count} · training the denoiser, {:.0}%", 100.0 * run.trained)
        }
        _ if run.learning.contains(&ModelKind::Picker) => format!("{count} · learning to pick"),
        (Phase::Running, Some(seconds)) => format!("{count} · {} left", duration(seconds)),
        (Phase::Running, None) => count,
    }
}

pub fn bottom(ui: &mut Ui, project: Option<&Project>, notice: &mut Option<Notice>) {
    ui.horizontal_centered(|ui| {
        at_right(ui, |ui| {
            note(ui, concat!("Nilas ", env!("CARGO_PKG_VERSION")));
            let results = project.and_then(Project::folder).map(|it| format!("Results in {}", it.path().display()));
            let (text, colour) = match (&notice, results) {
                (Some(Notice::Done(text)), _) => (text.clone(), palette(ui).text),
                (Some(Notice::Fault(text)), _) => (text.clone(), palette(ui).failed),
                (None, Some(results)) => (results, palette(ui).weak),
                (None, None) => return,
            };
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.add(Label::new(RichText::new(text).size(11.5).color(colour)).truncate().selectable(true));
            });
        });
    });
    // Good news gives way at the next press above the bar. A fault stays until other news comes.
    let is_dismissed = ui.input(|input| input.pointer.any_pressed()) && !ui.ui_contains_pointer();
    notice.take_if(|notice| is_dismissed && matches!(notice, Notice::Done(_)));
}
