//! Each figure over the course of the collection, with its histogram and its limits.

use egui::{CursorIcon, DragValue, Id, Mesh, Painter, Pos2, Rangef, Rect, Sense, Shape, Stroke, Ui, Vec2, pos2, vec2};
use egui_plot::{AxisHints, GridMark, PlotTransform};
use nilas_session::{Bound, Figure};

use super::browser::Browser;
use super::gallery::paint_thumbnail;
use crate::figures::{Look, SHOWN, look};
use crate::project::{Collection, Point, Project, Series, Verdict};
use crate::theme::{CONTROL_HEIGHT, palette};
use crate::widgets::{
    as_button, at_right, choice, empty_state, note, quiet_axis, round_step, still_plot, title, within,
};

const HISTOGRAM_WIDTH: f32 = 64.0;
const AXIS_HEIGHT: f32 = 16.0;
const BINS: usize = 20;
/// Of the span of the values, above and below them. A limit that is dragged to the outer edge is dropped.
const MARGIN: f64 = 0.18;
/// With more points than this, those that fall on the same spot are drawn once.
const MOST_CIRCLES: usize = 400;
const SPOT: f32 = 2.5;
const REACH: f32 = 10.0;

#[derive(Default)]
pub struct Trends {
    /// Those that the user has shown or hidden.
    flipped: Vec<Figure>,
}

/// One figure's plot, as it lies on the screen.
struct Trend {
    figure: Figure,
    look: Look,
    transform: PlotTransform,
    /// The plot and the histogram.
    area: Rect,
}

impl Trends {
    pub fn show(&mut self, ui: &mut Ui, project: &mut Project, browser: &mut Browser) {
        let known: Vec<_> =
            SHOWN.into_iter().filter(|(it, _)| project.collection.series(*it).median.is_some()).collect();
        if known.is_empty() {
            return empty_state(ui, "No figures yet", "Defocus, fit and drift are plotted here as results arrive.");
        }
        let shown: Vec<_> =
            known.iter().filter(|(it, usual)| *usual != self.flipped.contains(it)).map(|it| it.0).collect();
        let all = ui.max_rect();
        let foot = all.with_min_y(all.bottom() - 20.0);
        let height = (all.height() - foot.height() - AXIS_HEIGHT) / shown.len() as f32;
        for (place, &figure) in shown.iter().enumerate() {
            let is_last = place + 1 == shown.len();
            let size = vec2(all.width(), height + if is_last { AXIS_HEIGHT } else { 0.0 });
            let rect = Rect::from_min_size(all.min + vec2(0.0, place as f32 * height), size);
            within(ui, rect, |ui| ui.push_id(figure.name(), |ui| show_trend(ui, project, browser, figure, is_last)));
        }
        within(ui, foot, |ui| {
            ui.horizontal(|ui| {
                note(ui, "In order of collection. Drag a handle to set a limit.");
                at_right(ui, |ui| {
                    egui::Popup::menu(&choice(ui, false, "Plots")).show(|ui| self.menu(ui, &known, &shown))
                });
            })
        });
    }

    fn menu(&mut self, ui: &mut Ui, known: &[(Figure, bool)], shown: &[Figure]) {
        for (figure, _) in known {
            let was_flipped = self.flipped.contains(figure);
            if ui.checkbox(&mut shown.contains(figure), look(*figure).title).changed() {
                self.flipped.retain(|other| other != figure);
                self.flipped.extend((!was_flipped).then_some(figure));
            }
        }
    }
}

fn show_trend(ui: &mut Ui, project: &mut Project, browser: &mut Browser, figure: Figure, has_axis: bool) {
    let (look, rect) = (look(figure), ui.max_rect());
    ui.spacing_mut().interact_size.y = 20.0;
    ui.spacing_mut().button_padding = vec2(6.0, 1.0);
    ui.horizontal(|ui| {
        title(ui, look.title).on_hover_text(look.meaning);
        note(ui, look.unit.trim());
        at_right(ui, |ui| limit_fields(ui, project, figure, &look));
    });
    let plot_rect =
        Rect::from_min_max(rect.min + vec2(0.0, CONTROL_HEIGHT - 3.0), rect.max - vec2(HISTOGRAM_WIDTH, 6.0));
    let shown = within(ui, plot_rect, |ui| axes(ui, &project.collection, figure, &look, has_axis));
    let trend =
        Trend { figure, look, transform: shown.transform, area: shown.transform.frame().with_max_x(rect.right()) };
    trend.paint_histogram(ui, &project.collection);
    trend.paint_points(ui, &project.collection, browser.current(&project.collection));
    if let Some(point) = shown.response.hover_pos().and_then(|pointer| trend.nearest(&project.collection, pointer)) {
        trend.describe(ui, &shown.response, project, browser, point);
    }
    for bound in [Bound::Lower, Bound::Upper] {
        trend.limit_handle(ui, project, bound);
    }
}

/// From right to left.
fn limit_fields(ui: &mut Ui, project: &mut Project, figure: Figure, look: &Look) {
    for (bound, sign) in [(Bound::Upper, "accept ≤ "), (Bound::Lower, "accept ≥ ")] {
        let Some(limit) = project.collection.selection().limit(figure, bound) else { continue };
        if ui.button("×").accessible_name(format!("Drop the {bound} limit of {}", look.title)).clicked() {
            project.change_selection(|selection| selection.set_limit(figure, bound, None));
        }
        let mut shown = limit * look.scale;
        let field = DragValue::new(&mut shown).prefix(sign).suffix(look.unit).fixed_decimals(look.decimals);
        let field = field.speed(look.least_span / 100.0).update_while_editing(false);
        let field = field.custom_parser(|text| nilas_session::parse_decimal(text).ok());
        if ui.add(field).accessible_name(format!("The {bound} limit of {}", look.title)).changed() {
            project.change_selection(|selection| selection.set_limit(figure, bound, Some(look.stored(shown))));
        }
    }
}

fn axes(
    ui: &mut Ui,
    collection: &Collection,
    figure: Figure,
    look: &Look,
    has_axis: bool,
) -> egui_plot::PlotResponse<()> {
    let series = collection.series(figure);
    let span = ((series.most - series.least) * look.scale).max(look.least_span);
    let low = (series.least.midpoint(series.most) * look.scale - span / 2.0).max((series.least * look.scale).min(0.0));
    let range = low - MARGIN * span..=low + (1.0 + MARGIN) * span;
    let step = round_step(span / f64::from(ui.available_height() / 34.0).max(1.5));
    let marks: Vec<_> = ((range.start() / step).ceil() as i64..=(range.end() / step).floor() as i64)
        .map(|count| GridMark { value: count as f64 * step, step_size: step * 100.0 })
        .collect();
    let decimals = (-step.log10().floor()).max(0.0) as usize;
    let values = AxisHints::new_y().min_thickness(38.0).formatter(move |mark, _| format!("{:.decimals$}", mark.value));
    let whole = |mark: GridMark, _: &_| if mark.value.fract() == 0.0 { mark.value.to_string() } else { String::new() };
    still_plot(ui, "plot")
        .sense(Sense::CLICK | Sense::DRAG)
        .allow_zoom([true, false])
        .allow_drag([true, false])
        .link_axis(Id::unique("trends"), [true, false])
        .include_x(0.5)
        .include_x(collection.done() as f64 + 0.5)
        .set_margin_fraction(vec2(0.01, 0.0))
        .show_axes([has_axis, true])
        .show_grid([false, true])
        .y_grid_spacer(move |_| marks.clone())
        .custom_x_axes(vec![quiet_axis(ui, AxisHints::new_x().formatter(whole).label_spacing(30.0..=40.0))])
        .custom_y_axes(vec![quiet_axis(ui, values)])
        .show(ui, |plot| plot.set_plot_bounds_y(range))
}

impl Trend {
    fn y(&self, value: f64) -> f32 {
        self.transform.position_from_point_y(value * self.look.scale)
    }

    /// Those within the plot, each with its place on the screen.
    fn points<'a>(&self, series: &'a Series) -> impl Iterator<Item = (Point, Pos2)> + 'a {
        let (x, y) = (self.transform.position_from_point_x(0.0), self.y(0.0));
        let ([across, down], scale) = (self.transform.dpos_dvalue(), self.look.scale);
        let [first, end] = [self.transform.bounds().min()[0], self.transform.bounds().max()[0]]
            .map(|edge| series.points.partition_point(|point| (point.place as f64) < edge));
        let place = move |it: &Point| pos2(x + (it.place as f64 * across) as f32, y + (it.value * scale * down) as f32);
        series.points[first..end].iter().map(move |point| (*point, place(point)))
    }

    fn paint_points(&self, ui: &Ui, collection: &Collection, current: Option<usize>) {
        let (palette, frame, series) = (palette(ui), *self.transform.frame(), collection.series(self.figure));
        let painter = ui.painter().with_clip_rect(frame.expand(4.0));
        let mut spots = Spots::new(frame);
        let is_sparse = self.points(series).size_hint().0 <= MOST_CIRCLES;
        for (point, at) in self.points(series) {
            match collection.verdicts()[point.row] {
                verdict if !is_sparse => spots.add(at, verdict),
                Verdict::Accepted => {
                    painter.circle_filled(at, 3.0, palette.accent);
                }
                _ => paint_cross(&painter, at, Stroke::new(1.6, palette.rejected)),
            }
            if current == Some(point.row) {
                spots.ring = Some(at);
            }
        }
        spots.paint(ui, &painter);
    }

    /// On its side, sharing the plot's axis, with the rejected part of each bar at its end.
    fn paint_histogram(&self, ui: &Ui, collection: &Collection) {
        let rect = self.area.with_min_x(self.transform.frame().right() + 6.0);
        let (mut bins, pitch) = ([[0_u32; 2]; BINS], rect.height() / BINS as f32);
        for (point, at) in self.points(collection.series(self.figure)) {
            let bin = (((at.y - rect.top()) / pitch) as usize).min(BINS - 1);
            bins[bin][usize::from(collection.verdicts()[point.row] != Verdict::Accepted)] += 1;
        }
        let most = bins.iter().map(|[accepted, rejected]| accepted + rejected).fold(1, u32::max) as f32;
        let palette = palette(ui);
        ui.painter().vline(rect.left(), rect.y_range(), (1.0, palette.border));
        for (bin, counts) in bins.into_iter().enumerate() {
            let mut corner = rect.min + vec2(1.0, bin as f32 * pitch);
            for (count, colour) in counts.into_iter().zip([palette.accent, palette.rejected]).filter(|it| it.0 > 0) {
                let width = (count as f32 / most * (rect.width() - 24.0)).max(1.0);
                ui.painter().rect_filled(
                    Rect::from_min_size(corner, vec2(width, pitch)),
                    0,
                    colour.gamma_multiply(0.7),
                );
                corner.x += width;
            }
        }
    }

    fn nearest(&self, collection: &Collection, pointer: Pos2) -> Option<(Point, Pos2)> {
        let near =
            self.points(collection.series(self.figure)).filter(|(_, at)| at.distance_sq(pointer) < REACH * REACH);
        near.min_by(|one, other| one.1.distance_sq(pointer).total_cmp(&other.1.distance_sq(pointer)))
    }

    fn describe(
        &self,
        ui: &Ui,
        plot: &egui::Response,
        project: &Project,
        browser: &mut Browser,
        (point, at): (Point, Pos2),
    ) {
        let row = &project.collection.rows()[point.row];
        ui.painter().circle_stroke(at, 6.0, (1.5, palette(ui).weak));
        plot.clone().on_hover_cursor(CursorIcon::PointingHand).on_hover_ui_at_pointer(|ui| {
            let (rect, _) = ui.allocate_exact_size(vec2(200.0, 150.0), Sense::hover());
            paint_thumbnail(ui, rect, project, row, &mut browser.thumbnails);
            ui.label(row.short_name());
            note(ui, format!("{} {}", self.look.title, self.look.show(point.value)));
        });
        if plot.clicked() {
            browser.look_at(&project.collection, point.row);
        }
    }

    /// A limit that is not set waits at the edge of the plot.
    fn limit_handle(&self, ui: &Ui, project: &mut Project, bound: Bound) {
        let limit = project.collection.selection().limit(self.figure, bound);
        if limit.is_none() && !self.look.bounds.contains(&bound) {
            return;
        }
        let edge = if bound == Bound::Upper { self.area.top() } else { self.area.bottom() };
        let y = limit.map_or(edge, |limit| self.area.y_range().clamp(self.y(limit)));
        let grip = Rect::from_center_size(pos2(self.area.right() - 10.0, y), vec2(20.0, 9.0));
        let reach = if limit.is_some() { grip.with_min_x(self.transform.frame().right()) } else { grip };
        let response = ui.interact(reach.expand(3.0), ui.scope_id().with(bound as u8), Sense::click_and_drag());
        self.paint_limit(ui, grip, limit.map(|_| Rangef::new(y, edge).as_positive()), response.hovered());

        let response = as_button(ui, response, false, &format!("Set the {bound} limit of {}", self.look.title));
        let dragged_to = response.interact_pointer_pos().filter(|_| response.dragged());
        let new = match dragged_to {
            Some(pointer) if (pointer.y - edge) * (self.area.center().y - edge) <= 0.0 => None,
            Some(pointer) => Some(self.transform.value_from_position(self.area.clamp(pointer)).y),
            None if response.clicked() && limit.is_none() => Some(self.just_beyond(&project.collection, bound)),
            None => return drop(response.on_hover_cursor(CursorIcon::ResizeVertical)),
        };
        project.change_selection(|it| it.set_limit(self.figure, bound, new.map(|shown| self.look.stored(shown))));
    }

    /// A limit that rejects nothing yet, in the unit that is shown.
    fn just_beyond(&self, collection: &Collection, bound: Bound) -> f64 {
        let (series, digit) = (collection.series(self.figure), 0.1_f64.powi(self.look.decimals as i32));
        match bound {
            Bound::Lower => series.least * self.look.scale - digit,
            Bound::Upper => series.most * self.look.scale + digit,
        }
    }

    fn paint_limit(&self, ui: &Ui, grip: Rect, rejected: Option<Rangef>, is_hovered: bool) {
        let (palette, painter) = (palette(ui), ui.painter());
        let idle = if is_hovered { palette.rejected } else { palette.weak.gamma_multiply(0.7) };
        if let Some(rejected) = rejected {
            painter.rect_filled(
                Rect::from_x_y_ranges(self.area.x_range(), rejected),
                0,
                palette.rejected.gamma_multiply(0.1),
            );
            painter.hline(self.area.x_range(), grip.center().y, (1.0, palette.rejected));
        }
        painter.rect_filled(grip, 4, if rejected.is_some() { palette.rejected } else { idle });
        painter.hline(grip.shrink(5.0).x_range(), grip.center().y, (1.0, palette.card));
    }
}

fn paint_cross(painter: &Painter, at: Pos2, stroke: Stroke) {
    for arm in [vec2(3.0, 3.0), vec2(3.0, -3.0)] {
        painter.line_segment([at - arm, at + arm], stroke);
    }
}

/// A grid over a plot, with the worst verdict in each spot.
struct Spots {
    frame: Rect,
    columns: usize,
    verdicts: Vec<Option<Verdict>>,
    /// Round the chosen micrograph.
    ring: Option<Pos2>,
}

impl Spots {
    fn new(frame: Rect) -> Self {
        let [columns, rows] = [frame.width(), frame.height()].map(|length| (length / SPOT) as usize + 1);
        Self { frame, columns, verdicts: vec![None; columns * rows], ring: None }
    }

    fn add(&mut self, at: Pos2, verdict: Verdict) {
        let cell = (at - self.frame.min) / SPOT;
        if let Some(spot) = self.verdicts.get_mut(cell.y as usize * self.columns + cell.x as usize) {
            *spot = Some(verdict).max(*spot);
        }
    }

    fn paint(self, ui: &Ui, painter: &Painter) {
        let mut mesh = Mesh::default();
        for (index, verdict) in self.verdicts.iter().enumerate().filter_map(|(index, it)| Some((index, (*it)?))) {
            let corner = self.frame.min + SPOT * vec2((index % self.columns) as f32, (index / self.columns) as f32);
            mesh.add_colored_rect(
                Rect::from_min_size(corner, Vec2::splat(SPOT)),
                verdict.colour(palette(ui)).gamma_multiply(0.8),
            );
        }
        painter.add(Shape::mesh(mesh));
        if let Some(at) = self.ring {
            painter.circle_stroke(at, 6.0, (1.5, palette(ui).text));
        }
    }
}
