//! The listed rows in a scrolling grid, of which only the visible lines are drawn. The gallery and the table are two
//! ways to paint its cells.

use egui::{Rect, ScrollArea, Sense, Ui, Vec2, vec2};

use super::browser::Browser;
use crate::project::{Collection, Row};
use crate::thumbnails::Thumbnails;
use crate::widgets::as_button;

pub struct Grid {
    pub name: &'static str,
    pub columns: usize,
    pub cell_size: Vec2,
    pub spacing: f32,
}

pub struct Cell<'a> {
    pub rect: Rect,
    pub row: &'a Row,
    /// In the list.
    pub place: usize,
    pub is_chosen: bool,
    pub is_hovered: bool,
}

impl Grid {
    pub fn show(
        self,
        ui: &mut Ui,
        collection: &Collection,
        browser: &mut Browser,
        paint: impl Fn(&Ui, Cell<'_>, &mut Thumbnails),
    ) {
        let Self { name, columns, cell_size, spacing } = self;
        // Each layout scrolls by itself, and starts from the chosen row.
        browser.must_reveal |= std::mem::replace(&mut browser.columns, columns) != columns;
        let (pitch, current) = (cell_size + Vec2::splat(spacing), browser.current(collection));
        ScrollArea::vertical().id_salt((name, columns)).auto_shrink(false).animated(false).show_viewport(
            ui,
            |ui, visible| {
                let origin = ui.max_rect().min;
                let rect_at = |place| {
                    Rect::from_min_size(
                        origin + pitch * vec2((place % columns) as f32, (place / columns) as f32),
                        cell_size,
                    )
                };
                ui.set_height(browser.listed().len().div_ceil(columns) as f32 * pitch.y);
                if let Some(place) = browser.take_place_to_reveal(collection) {
                    ui.scroll_to_rect(rect_at(place), None);
                }
                let first = (visible.top() / pitch.y) as usize * columns;
                let end = ((visible.bottom() / pitch.y).ceil() as usize * columns).min(browser.listed().len());
                for place in first..end {
                    let (index, rect) = (browser.listed()[place], rect_at(place));
                    let (row, is_chosen) = (&collection.rows()[index], current == Some(index));
                    let response = ui.interact(rect, ui.scope_id().with(index), Sense::CLICK);
                    paint(
                        ui,
                        Cell { rect, row, place, is_chosen, is_hovered: response.hovered() },
                        &mut browser.thumbnails,
                    );
                    let response =
                        as_button(ui, response, is_chosen, &row.name).on_hover_ui(|ui| describe(ui, collection, row));
                    if response.double_clicked() {
                        browser.look_at(collection, index);
                    } else if response.clicked() {
                        browser.choose(collection, index);
                    }
                }
            },
        );
    }
}

fn describe(ui: &mut Ui, collection: &Collection, row: &Row) {
    ui.label(&row.name);
    if let Some(reason) = row.reason(collection.selection()) {
        ui.weak(reason.full);
    }
}
