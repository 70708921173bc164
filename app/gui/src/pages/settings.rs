//! The settings form, and what a run with it would do.

use egui::{Align, Color32, ComboBox, Label, Layout, RichText, ScrollArea, TextEdit, Ui, vec2};
use nilas_session::{Preview, Source};

use super::fields::{CAMERA, Field, Kind, MICROSCOPE, PROCESSING};
use crate::project::{Form, Project};
use crate::theme::{CONTROL_HEIGHT, GAP, palette};
use crate::widgets::{badge, callout, card, centred, grouped, note, split_left, title, within};

const MOST_WIDTH: f32 = 1500.0;
const SUMMARY_WIDTH: f32 = 330.0;
const LABEL_WIDTH: f32 = 128.0;
const BADGE_WIDTH: f32 = 92.0;
const MOST_NAMED_INPUTS: usize = 3;

#[derive(Default)]
pub struct SettingsPage {
    copied: String,
}

impl SettingsPage {
    pub fn show(&mut self, ui: &mut Ui, project: &mut Project) {
        let (left, right) = split_left(centred(ui.max_rect(), MOST_WIDTH), SUMMARY_WIDTH);
        within(ui, left, |ui| {
            ScrollArea::vertical().id_salt("summary").show(ui, |ui| {
                card(ui, |ui| summary(ui, project));
                ui.add_space(GAP / 2.0);
                card(ui, |ui| self.command(ui, &project.form));
            })
        });
        within(ui, right, |ui| {
            if project.run.is_some() {
                callout(ui, "Stop the run to change its settings.", palette(ui).accent);
            }
            ui.add_enabled_ui(project.run.is_none(), |ui| {
                ScrollArea::vertical().id_salt("form").show(ui, |ui| groups(ui, &mut project.form))
            })
        });
    }

    fn command(&mut self, ui: &mut Ui, form: &Form) {
        ui.heading("In a terminal");
        let Some(command) = form.request().ok().and_then(|request| request.command_line().ok()) else {
            return note(ui, "The command will be here once the settings can be read.");
        };
        ui.add(Label::new(RichText::new(&command).monospace().weak()).selectable(true).wrap());
        ui.horizontal(|ui| {
            if ui.button("Copy as command").clicked() {
                ui.ctx().copy_text(command.clone());
                self.copied.clone_from(&command);
            }
            if self.copied == command {
                note(ui, "Copied");
            }
        });
    }
}

fn summary(ui: &mut Ui, project: &mut Project) {
    ui.heading("Inputs");
    let opened = project.form.opened();
    for input in opened.inputs.iter().take(MOST_NAMED_INPUTS) {
        ui.add(Label::new(input.display().to_string()).truncate());
    }
    let more = opened.inputs.len().saturating_sub(MOST_NAMED_INPUTS);
    let more = if more > 0 { format!("and {} more ", grouped(more)) } else { String::new() };
    note(ui, format!("{more}in {}", opened.working_folder.path().display()));
    ui.add_space(4.0);

    title(ui, "Results folder");
    let can_move = project.folder().is_none() && project.run.is_none();
    let field = TextEdit::singleline(&mut project.form.out).margin(vec2(8.0, 5.0)).desired_width(f32::INFINITY);
    if ui.add_enabled(can_move, field).accessible_name("Results folder").changed() {
        project.form.revise();
    }
    ui.add_space(4.0);
    match (project.form.request(), project.form.preview()) {
        (Err(fault), _) => callout(ui, fault, palette(ui).failed),
        (_, Some(Err(fault))) => callout(ui, fault, palette(ui).failed),
        (_, Some(Ok(preview))) => outlook(ui, preview, project.run.is_some()),
        (_, None) => note(ui, "Looking at the files…"),
    }
}

fn outlook(ui: &mut Ui, preview: &Preview, is_running: bool) {
    let palette = palette(ui);
    title(ui, format!("{} found", grouped(preview.to_do + preview.up_to_date)));
    if let Some((path, kind)) = &preview.example {
        note(ui, format!("{kind}. The values shown are those of {}.", path.display()));
    }
    if !preview.missing.is_empty() {
        callout(
            ui,
            "The files do not hold everything. Fill in the fields that are marked as missing.",
            palette.rejected,
        );
    } else if !is_running {
        let (to_do, up_to_date) = (grouped(preview.to_do), grouped(preview.up_to_date));
        let text = match (preview.to_do, preview.up_to_date) {
            (0, _) => "Everything is up to date.".to_owned(),
            (_, 0) => format!("Ready: press Start to process {to_do}."),
            _ => format!("Ready: press Start to process {to_do}. {up_to_date} up to date."),
        };
        callout(ui, &text, palette.accent);
    }
    preview.warnings.iter().for_each(|warning| callout(ui, warning, palette.rejected));
}

fn groups(ui: &mut Ui, form: &mut Form) {
    ui.spacing_mut().item_spacing.x = GAP;
    ui.columns_const(|[left, right]| {
        group(left, form, "Microscope", MICROSCOPE);
        group(right, form, "Camera", CAMERA);
        group(right, form, "Processing", PROCESSING);
    });
}

fn group(ui: &mut Ui, form: &mut Form, heading: &str, fields: &[Field]) {
    let fields: Vec<_> = fields.iter().filter(|field| field.applies(sound_preview(form))).collect();
    if fields.is_empty() {
        return;
    }
    card(ui, |ui| {
        ui.heading(heading);
        ui.spacing_mut().item_spacing = vec2(8.0, 1.0);
        for field in fields {
            ui.add_space(5.0);
            if let Some(text) = ui.horizontal(|ui| row(ui, form, field)).inner {
                form.set(field.flag, text);
            }
            ui.add(Label::new(RichText::new(field.help).size(11.5).weak()).truncate().halign(Align::Min));
        }
    });
    ui.add_space(GAP / 2.0);
}

fn sound_preview(form: &Form) -> Option<&Preview> {
    form.preview()?.as_ref().ok()
}

/// Gives the new text if the user has changed it.
fn row(ui: &mut Ui, form: &Form, field: &Field) -> Option<String> {
    let preview = sound_preview(form);
    let in_force = preview.and_then(|preview| preview.values.iter().find(|value| value.name == field.told_as));
    let is_missing = preview.zip(field.required).is_some_and(|(preview, it)| preview.missing.contains(&it));
    let width = ui.available_width() - LABEL_WIDTH - BADGE_WIDTH - 16.0;
    cell(ui, LABEL_WIDTH, |ui| ui.label(field.label));
    let hint = in_force.map_or("", |value| &value.text);
    let changed = cell(ui, width, |ui| control(ui, field, form.text(field.flag), hint));

    let palette = palette(ui);
    let origin: Option<(String, Color32)> = match in_force.map(|value| value.source) {
        _ if form.was_found(field.flag) => Some(("found nearby".into(), palette.green)),
        _ if !form.text(field.flag).is_empty() => Some(("given".into(), palette.accent)),
        _ if is_missing => Some(("missing".into(), palette.rejected)),
        Some(Source::Flag) | None => None,
        Some(Source::Default) => Some(("default".into(), palette.weak)),
        Some(source) => Some((format!("from {source}"), palette.green)),
    };
    if let Some((text, colour)) = origin {
        badge(ui, &text, colour);
    }
    changed
}

fn cell<R>(ui: &mut Ui, width: f32, content: impl FnOnce(&mut Ui) -> R) -> R {
    let filled = |ui: &mut Ui| {
        ui.set_width(width);
        content(ui)
    };
    ui.allocate_ui_with_layout(vec2(width, CONTROL_HEIGHT), Layout::left_to_right(Align::Center), filled).inner
}

fn control(ui: &mut Ui, field: &Field, typed: &str, hint: &str) -> Option<String> {
    let mut text = typed.to_owned();
    let response = match field.kind {
        Kind::Text => {
            let hint = RichText::new(hint).color(palette(ui).text.gamma_multiply(0.8));
            ui.add(TextEdit::singleline(&mut text).hint_text(hint).margin(vec2(8.0, 5.0)).desired_width(f32::INFINITY))
        }
        Kind::Check => {
            let mut is_on = typed == "true" || hint == "yes";
            let response = ui.checkbox(&mut is_on, "");
            if response.changed() {
                text = if is_on { "true" } else { "" }.to_owned();
            }
            response
        }
        Kind::Choice(choices) => {
            let shown = [typed, hint, "default"].into_iter().find(|text| !text.is_empty()).unwrap_or_default();
            let list = ComboBox::from_id_salt(field.flag).selected_text(shown).width(ui.available_width()).truncate();
            let entries = |ui: &mut Ui| {
                ui.selectable_value(&mut text, String::new(), "default");
                for &choice in choices {
                    ui.selectable_value(&mut text, choice.to_owned(), choice);
                }
            };
            list.show_ui(ui, entries).response
        }
    };
    response.accessible_name(field.label);
    (text != typed).then_some(text)
}
