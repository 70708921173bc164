//! Every figure of every input, of which only the visible rows are drawn.

use egui::{Align, Label, Layout, RichText, Sense, Ui};
use egui_extras::{Column, TableBuilder, TableRow};

use super::browser::{Browser, Listing, SortBy};
use crate::figures::{SHOWN, look};
use crate::project::{Collection, Row};
use crate::theme::{palette, regular, strong};
use crate::widgets::{as_button, at_right, shortened};

const ROW_HEIGHT: f32 = 24.0;
const VERDICT_WIDTH: f32 = 80.0;
const FIGURE_WIDTH: f32 = 78.0;
const LEAST_NAME_WIDTH: f32 = 110.0;

pub fn heading(sort_by: SortBy) -> &'static str {
    match sort_by {
        SortBy::Name => "Name",
        SortBy::Time => "Time",
        SortBy::Verdict => "Status",
        SortBy::Figure(figure) => look(figure).title,
    }
}

pub fn show(ui: &mut Ui, collection: &Collection, browser: &mut Browser) {
    browser.columns = 1;
    ui.spacing_mut().item_spacing = egui::Vec2::ZERO;
    let room = ((ui.available_width() - LEAST_NAME_WIDTH - VERDICT_WIDTH) / FIGURE_WIDTH) as usize;
    let figures = SHOWN.into_iter().map(|(figure, _)| figure).filter(|&it| collection.series(it).median.is_some());
    let columns: Vec<_> =
        [SortBy::Name, SortBy::Verdict].into_iter().chain(figures.take(room).map(SortBy::Figure)).collect();
    let current = browser.current(collection);

    let mut table = TableBuilder::new(ui)
        .id_salt(columns.len())
        .striped(true)
        .auto_shrink(false)
        .animate_scrolling(false)
        .sense(Sense::CLICK)
        .cell_layout(Layout::left_to_right(Align::Center))
        .column(Column::remainder().clip(true))
        .column(Column::exact(VERDICT_WIDTH))
        .columns(Column::exact(FIGURE_WIDTH), columns.len() - 2);
    if let Some(place) = browser.take_place_to_reveal(collection) {
        table = table.scroll_to_row(place, None);
    }
    let table = table.header(ROW_HEIGHT + 4.0, |mut header| {
        for &column in &columns {
            aligned_cell(&mut header, column, |ui| sorter(ui, browser, column));
        }
    });
    table.body(|body| {
        body.rows(ROW_HEIGHT, browser.listed().len(), |mut line| {
            let index = browser.listed()[line.index()];
            line.set_selected(current == Some(index));
            for &column in &columns {
                aligned_cell(&mut line, column, |ui| content(ui, &collection.rows()[index], column));
            }
            if line.response().double_clicked() {
                browser.look_at(collection, index);
            } else if line.response().clicked() {
                browser.choose(collection, index);
            }
        });
    });
}

fn aligned_cell(line: &mut TableRow<'_, '_>, column: SortBy, content: impl FnOnce(&mut Ui)) {
    line.col(|ui| if matches!(column, SortBy::Figure(_)) { at_right(ui, content) } else { content(ui) });
}

fn sorter(ui: &mut Ui, browser: &mut Browser, column: SortBy) {
    let colour = if browser.listing.sort_by == column { palette(ui).accent } else { palette(ui).weak };
    let arrow = match browser.listing {
        Listing { sort_by, .. } if sort_by != column => "",
        Listing { descending, .. } => ["↑", "↓"][usize::from(descending)],
    };
    let text = RichText::new(format!("{}{arrow}", heading(column))).font(strong(11.5)).color(colour);
    let response = ui.add(Label::new(text).sense(Sense::click()).extend());
    if as_button(ui, response, !arrow.is_empty(), &format!("Sort by {}", heading(column))).clicked() {
        browser.sort(column);
    }
}

fn content(ui: &mut Ui, row: &Row, column: SortBy) {
    let text = match column {
        SortBy::Name | SortBy::Time => shortened(ui, row.short_name(), &regular(12.0), ui.available_width() - 8.0),
        SortBy::Verdict => {
            row.verdict.mark(ui);
            ui.add_space(5.0);
            row.verdict.word().to_owned()
        }
        SortBy::Figure(figure) => look(figure).show_or_dash(row.figure(figure)),
    };
    ui.add(Label::new(RichText::new(text).size(12.0)).truncate());
}
