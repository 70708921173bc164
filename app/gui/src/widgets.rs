//! The small parts that the pages share.

use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Align, Align2, Button, Color32, FontId, Frame, Layout, Margin, Painter, Pos2, Rect, Response, RichText, Role,
    Sense, Shape, Stroke, StrokeKind, Ui, UiBuilder, Vec2, WidgetInfo, pos2, vec2,
};
use egui_plot::{AxisHints, Plot};

use crate::project::Verdict;
use crate::theme::{CONTROL_HEIGHT, GAP, Palette, RADIUS, palette, regular, strong};

pub const WHOLE_TEXTURE: Rect = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));

fn card_frame(ui: &Ui) -> Frame {
    let palette = palette(ui);
    Frame::new().fill(palette.card).stroke((1.0, palette.border)).corner_radius(RADIUS).inner_margin(GAP)
}

/// As wide as there is room, and as high as its content.
pub fn card<R>(ui: &mut Ui, content: impl FnOnce(&mut Ui) -> R) -> R {
    let wide = |ui: &mut Ui| {
        ui.set_width(ui.available_width());
        content(ui)
    };
    card_frame(ui).show(ui, wide).inner
}

pub fn card_at<R>(ui: &mut Ui, rect: Rect, content: impl FnOnce(&mut Ui) -> R) -> R {
    ui.painter().add(card_frame(ui).paint(rect.shrink(GAP + 1.0)));
    within(ui, rect.shrink(GAP), content)
}

/// Lays out from the top down in a given place, and takes no room in `ui`.
pub fn within<R>(ui: &mut Ui, rect: Rect, content: impl FnOnce(&mut Ui) -> R) -> R {
    let child = content(&mut ui.new_child(UiBuilder::new().max_rect(rect).layout(Layout::top_down(Align::Min))));
    ui.skip_ahead_auto_ids(1);
    child
}

pub fn split_left(rect: Rect, width: f32) -> (Rect, Rect) {
    (rect.with_max_x(rect.left() + width), rect.with_min_x(rect.left() + width + GAP))
}

pub fn split_top(rect: Rect, height: f32) -> (Rect, Rect) {
    (rect.with_max_y(rect.top() + height), rect.with_min_y(rect.top() + height + GAP))
}

/// A column in the middle, so that lines stay readable on a wide screen.
pub fn centred(rect: Rect, most_width: f32) -> Rect {
    rect.shrink2(vec2((rect.width() - most_width).max(0.0) / 2.0, 0.0))
}

/// Lays out the rest of a row from its right end.
pub fn at_right<R>(ui: &mut Ui, content: impl FnOnce(&mut Ui) -> R) -> R {
    ui.with_layout(Layout::right_to_left(Align::Center), content).inner
}

pub fn title(ui: &mut Ui, text: impl Into<String>) -> Response {
    ui.label(RichText::new(text).font(strong(13.0)))
}

pub fn note(ui: &mut Ui, text: impl Into<String>) {
    ui.label(RichText::new(text).size(11.5).weak());
}

pub fn primary_button(ui: &Ui, text: &str) -> Button<'static> {
    let palette = palette(ui);
    let text = RichText::new(text).font(strong(13.0)).color(palette.card);
    Button::new(text).fill(palette.accent).min_size(vec2(72.0, CONTROL_HEIGHT))
}

pub fn badge(ui: &mut Ui, text: &str, colour: Color32) -> Response {
    let galley = ui.painter().layout_no_wrap(text.to_owned(), regular(11.0), colour);
    let (rect, response) = ui.allocate_exact_size(galley.size() + vec2(14.0, 6.0), Sense::hover());
    ui.painter().rect_filled(rect, rect.height() / 2.0, palette(ui).tint(colour));
    ui.painter().galley(rect.center() - galley.size() / 2.0, galley, colour);
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    response
}

/// A message on a wash of its colour.
pub fn callout(ui: &mut Ui, text: &str, colour: Color32) {
    let frame = Frame::new().fill(palette(ui).tint(colour)).corner_radius(6).inner_margin(Margin::symmetric(10, 7));
    frame.show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.add(egui::Label::new(RichText::new(text).size(12.0)).selectable(true).wrap());
    });
}

/// What a place is for, while it has nothing to show.
pub fn empty_state(ui: &mut Ui, heading: &str, advice: &str) {
    let rect = ui.available_rect_before_wrap();
    within(ui, centred(rect, 460.0).with_min_y(rect.center().y - 36.0), |ui| {
        ui.vertical_centered(|ui| {
            ui.heading(heading);
            ui.weak(advice);
        });
    });
}

/// One of a row of choices, or a toggle.
pub fn choice(ui: &mut Ui, is_chosen: bool, text: &str) -> Response {
    let palette = palette(ui);
    let galley = ui.painter().layout_no_wrap(text.to_owned(), regular(13.0), Color32::PLACEHOLDER);
    let (rect, response) = ui.allocate_exact_size(vec2(galley.size().x + 18.0, CONTROL_HEIGHT), Sense::click());
    let (fill, ink) = match (is_chosen, response.hovered()) {
        (true, _) => (palette.tint(palette.accent), palette.accent),
        (false, true) => (palette.control, palette.text),
        (false, false) => (Color32::TRANSPARENT, palette.weak),
    };
    ui.painter().rect_filled(rect, 6, fill);
    ui.painter().galley(rect.center() - galley.size() / 2.0, galley, ink);
    as_button(ui, response, is_chosen, text)
}

pub fn toggle(ui: &mut Ui, is_on: &mut bool, text: &str) -> Response {
    let response = choice(ui, *is_on, text);
    *is_on ^= response.clicked();
    response
}

/// Gives something that we paint ourselves a name and a ring for the keyboard's focus.
pub fn as_button(ui: &Ui, response: Response, is_chosen: bool, name: &str) -> Response {
    if response.has_focus() {
        ui.painter().rect_stroke(response.rect, 6, (1.5, palette(ui).text), StrokeKind::Inside);
    }
    response.widget_info(|| WidgetInfo::selected(Role::Button, ui.is_enabled(), is_chosen, name));
    response
}

/// True when it is flipped.
pub fn switch(ui: &mut Ui, is_on: bool, name: &str) -> bool {
    let palette = palette(ui);
    let (rect, response) = ui.allocate_exact_size(vec2(36.0, 20.0), Sense::click());
    let travel = ui.ctx().animate_bool(response.id, is_on);
    ui.painter().rect_filled(rect, 10, palette.border.lerp_to_gamma(palette.accent, travel));
    ui.painter().circle_filled(rect.left_center() + vec2(10.0 + 16.0 * travel, 0.0), 7.5, Color32::WHITE);
    as_button(ui, response, is_on, name).clicked()
}

pub fn progress_bar(ui: &mut Ui, width: f32, share: f32) {
    let (rect, _) = ui.allocate_exact_size(vec2(width, 6.0), Sense::hover());
    ui.painter().rect_filled(rect, 3, palette(ui).border);
    ui.painter().rect_filled(rect.with_max_x(rect.left() + width * share.min(1.0)), 3, palette(ui).accent);
}

/// One line, cut short to fit.
pub fn paint_line(painter: &Painter, rect: Rect, text: &str, font: FontId, colour: Color32) {
    let mut job = LayoutJob::simple_singleline(text.to_owned(), font, colour);
    job.wrap = TextWrapping::truncate_at_width(rect.width());
    let galley = painter.layout_job(job);
    painter.galley(Align2::LEFT_CENTER.align_size_within_rect(galley.size(), rect).min, galley, colour);
}

/// Thon rings.
pub fn logo(ui: &mut Ui, side: f32) {
    let (rect, _) = ui.allocate_exact_size(Vec2::splat(side), Sense::hover());
    let (painter, colour) = (ui.painter(), palette(ui).accent);
    painter.circle_filled(rect.center(), side * 0.16, colour);
    painter.circle_stroke(rect.center(), side * 0.27, (side * 0.075, colour));
    painter.circle_stroke(rect.center(), side * 0.44, (side * 0.05, colour.gamma_multiply(0.55)));
}

/// A plot that only shows.
pub fn still_plot<'a>(ui: &Ui, name: impl egui::AsIdSalt) -> Plot<'a> {
    let plot = Plot::new(name).show_background(false).grid_color(palette(ui).border).min_size(Vec2::splat(20.0));
    let plot = plot.allow_drag(false).allow_zoom(false).allow_scroll(false).allow_boxed_zoom(false);
    plot.allow_axis_zoom_drag(false).show_x(false).show_y(false).sense(Sense::hover())
}

pub fn quiet_axis<'a>(ui: &Ui, axis: AxisHints<'a>) -> AxisHints<'a> {
    axis.tick_label_color(palette(ui).weak).tick_label_font(regular(10.5))
}

/// The least of 1, 2 and 5 times a power of ten that is no less.
pub fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

/// Such as "12,345".
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

impl Verdict {
    pub fn colour(self, palette: &Palette) -> Color32 {
        match self {
            Self::Accepted => palette.accent,
            Self::Rejected => palette.rejected,
            Self::Failed => palette.failed,
            Self::Waiting => palette.weak,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Accepted => "Accepted",
            Self::Rejected => "Rejected",
            Self::Failed => "Failed",
            Self::Waiting => "Waiting",
        }
    }

    /// A tick, a cross, a triangle or a ring.
    pub fn paint_mark(self, ui: &Ui, centre: Pos2) {
        let (painter, colour) = (ui.painter(), self.colour(palette(ui)));
        let path = |points: &[[f32; 2]]| points.iter().map(|&offset| centre + Vec2::from(offset)).collect();
        let stroke = Stroke::new(1.8, colour);
        painter.add(match self {
            Self::Accepted => Shape::line(path(&[[-4.5, 0.0], [-1.5, 3.2], [4.5, -3.8]]), stroke),
            Self::Rejected => Shape::Vec(vec![
                Shape::line(path(&[[-3.8, -3.8], [3.8, 3.8]]), stroke),
                Shape::line(path(&[[-3.8, 3.8], [3.8, -3.8]]), stroke),
            ]),
            Self::Failed => Shape::convex_polygon(path(&[[0.0, -4.8], [5.2, 4.2], [-5.2, 4.2]]), colour, Stroke::NONE),
            Self::Waiting => Shape::circle_stroke(centre, 3.6, (1.4, colour)),
        });
    }

    pub fn mark(self, ui: &mut Ui) {
        let (rect, _) = ui.allocate_exact_size(Vec2::splat(12.0), Sense::hover());
        self.paint_mark(ui, rect.center());
    }
}
