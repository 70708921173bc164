//! What the stages measured on one micrograph: the spectrum with its fit, and the drift.

use egui::{Align2, Color32, ColorImage, Context, Rect, Sense, TextureHandle, TextureOptions, Ui, Vec2, vec2};
use egui_plot::{AxisHints, GridMark, Line, LineStyle, Points, VLine};
use nilas_session::{CtfResult, CtfView, Figure};
use nilas_stages::motion::MotionField;

use crate::background::Latest;
use crate::figures::look;
use crate::project::Row;
use crate::theme::{CANVAS, OVERLAY, palette, regular, strong};
use crate::viewer::{Identity, Subject};
use crate::widgets::{WHOLE_TEXTURE, note, quiet_axis, split_left, still_plot, title, within};

const CTF_FIGURES: [Figure; 6] =
    [Figure::CtfFit, Figure::Defocus, Figure::Astigmatism, Figure::PhaseShift, Figure::CtfScore, Figure::Ice];
const MARKED_RESOLUTIONS_A: [f64; 6] = [20.0, 10.0, 6.0, 4.0, 3.0, 2.0];
/// The curves are scaled by what they reach beyond this, as the specimen's own shape outweighs the rings within.
const SHAPE_FREQUENCY_PER_A: f32 = 1.0 / 25.0;
const TEXT_HEIGHT: f32 = 100.0;

struct Measured {
    ctf: Option<(TextureHandle, CtfView)>,
    field: Option<MotionField>,
}

#[derive(Default)]
pub struct Diagnostics {
    measured: Latest<Identity, Measured>,
}

impl Diagnostics {
    pub fn show(&mut self, ui: &mut Ui, subject: &Subject, row: &Row, height: f32) {
        if self.measured.wants(&subject.identity()) {
            let (context, loading) = (ui.ctx().clone(), subject.clone());
            self.measured.start(ui.ctx(), subject.identity(), move || load(&context, &loading));
        }
        let (measured, room) = (self.measured.of(&subject.identity()), height - TEXT_HEIGHT);
        let side = (room * 0.42).clamp(150.0, (ui.available_width() * 0.6).max(150.0));
        if let Some(ctf) = &subject.results().ctf {
            ui.separator();
            let view = measured.and_then(|measured| measured.ctf.as_ref());
            let (picture, numbers) = split_left(place(ui, side), side);
            paint_spectrum(ui, picture, view.map(|(texture, _)| texture), ctf);
            within(ui, numbers, |ui| figures(ui, "CTF", row, &CTF_FIGURES));
            legend(ui);
            let rect = place(ui, (room * 0.28).clamp(90.0, 300.0));
            if let Some((_, view)) = view {
                within(ui, rect, |ui| radial_curves(ui, view, ctf));
            }
        }
        if subject.results().motion.is_some() {
            ui.separator();
            let (plot, numbers) = split_left(place(ui, (room * 0.36).clamp(120.0, side)), side);
            if let Some(field) = measured.and_then(|measured| measured.field.as_ref()) {
                within(ui, plot, |ui| drift_path(ui, field));
            }
            within(ui, numbers, |ui| {
                figures(ui, "Motion", row, &[Figure::Drift, Figure::Bending]);
                note(ui, "The path of the whole frame in Å, from the ring onwards.");
            });
        }
    }
}

fn place(ui: &mut Ui, height: f32) -> Rect {
    ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::hover()).0
}

/// What cannot be read is left blank: the cache may be deleted to make room.
fn load(context: &Context, subject: &Subject) -> Measured {
    let with_texture = |view: CtfView| {
        let image = ColorImage::from_gray([view.size.width, view.size.height], &view.greys);
        (context.load_texture("spectrum", image, TextureOptions::LINEAR), view)
    };
    let ctf = CtfView::read(&subject.folder, &subject.record.name, subject.results());
    Measured { ctf: ctf.ok().map(with_texture), field: subject.read_field() }
}

fn figures(ui: &mut Ui, heading: &str, row: &Row, figures: &[Figure]) {
    title(ui, heading);
    ui.spacing_mut().item_spacing.y = 2.0;
    for (figure, value) in figures.iter().filter_map(|&figure| Some((figure, row.figure(figure)?))) {
        let (look, palette) = (look(figure), palette(ui));
        let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), 20.0), Sense::hover());
        ui.painter().text(rect.left_center(), Align2::LEFT_CENTER, look.title, regular(12.0), palette.weak);
        ui.painter().text(rect.right_center(), Align2::RIGHT_CENTER, look.show(value), strong(12.0), palette.text);
        response.on_hover_text(look.meaning);
    }
}

fn paint_spectrum(ui: &Ui, rect: Rect, texture: Option<&TextureHandle>, ctf: &CtfResult) {
    let painter = ui.painter().with_clip_rect(rect);
    painter.rect_filled(rect, 6, CANVAS);
    let Some(texture) = texture else { return };
    painter.add(egui::epaint::RectShape::filled(rect, 6, Color32::WHITE).with_texture(texture.id(), WHOLE_TEXTURE));
    let Some(fit) = ctf.fit else { return };
    painter.circle_stroke(
        rect.center(),
        rect.width() * (ctf.spectrum_pixel_size_a / fit.resolution_a) as f32,
        (1.0, OVERLAY),
    );
    for (corner, text) in [(Align2::LEFT_BOTTOM, "fit"), (Align2::RIGHT_BOTTOM, "data")] {
        let galley = painter.layout_no_wrap(text.to_owned(), regular(10.5), Color32::WHITE);
        let label = corner.align_size_within_rect(galley.size(), rect.shrink(6.0));
        painter.rect_filled(label.expand2(vec2(4.0, 1.0)), 3, Color32::from_black_alpha(170));
        painter.galley(label.min, galley, Color32::WHITE);
    }
}

fn legend(ui: &mut Ui) {
    let palette = palette(ui);
    ui.spacing_mut().interact_size.y = 14.0;
    ui.horizontal(|ui| {
        for (text, colour) in
            [("— data", palette.weak), ("— fit", palette.accent), ("¦ limit of the fit", palette.rejected)]
        {
            ui.label(egui::RichText::new(text).size(11.0).color(colour));
        }
    });
}

fn radial_curves(ui: &mut Ui, view: &CtfView, ctf: &CtfResult) {
    let (palette, curves) = (palette(ui), &view.curves);
    let first = curves.frequency_per_a.partition_point(|&frequency| frequency < SHAPE_FREQUENCY_PER_A);
    let curve = |values: &[f32]| -> Vec<_> {
        curves.frequency_per_a.iter().zip(values).skip(first).map(|(&x, &y)| [f64::from(x), f64::from(y)]).collect()
    };
    let marks = |_| MARKED_RESOLUTIONS_A.map(|it| GridMark { value: it.recip(), step_size: 1.0 }).to_vec();
    let axis = quiet_axis(ui, AxisHints::new_x().formatter(|mark, _| format!("{:.0} Å", mark.value.recip())));
    let plot = still_plot(ui, "radial").show_axes([true, false]).show_grid([true, false]).x_grid_spacer(marks);
    plot.custom_x_axes(vec![axis]).set_margin_fraction(vec2(0.0, 0.05)).show(ui, |plot| {
        plot.line(Line::new("data", curve(&curves.measured)).color(palette.weak).width(1.0));
        plot.line(Line::new("fit", curve(&curves.model)).color(palette.accent).width(1.3));
        if let Some(fit) = ctf.fit {
            plot.vline(
                VLine::new("limit", fit.resolution_a.recip()).color(palette.rejected).style(LineStyle::dashed_dense()),
            );
        }
    });
}

/// With y downwards, as in the picture.
fn drift_path(ui: &mut Ui, field: &MotionField) {
    let colour = palette(ui).accent;
    let path: Vec<_> = field.drift_a.iter().flatten().map(|point| point.map(f64::from)).collect();
    let plot = still_plot(ui, "drift").data_aspect(1.0).invert_y(true).set_margin_fraction(Vec2::splat(0.12));
    let plot = plot.custom_x_axes(vec![quiet_axis(ui, AxisHints::new_x().label_spacing(24.0..=30.0))]);
    let plot =
        plot.custom_y_axes(vec![quiet_axis(ui, AxisHints::new_y().min_thickness(24.0))]).grid_spacing(16.0..=60.0);
    plot.include_x(-1.0).include_x(1.0).include_y(-1.0).include_y(1.0).show(ui, |plot| {
        plot.line(Line::new("path", path.clone()).color(colour).width(1.3));
        plot.points(Points::new("first", path[..path.len().min(1)].to_vec()).color(colour).radius(5.0).filled(false));
        plot.points(Points::new("frames", path).color(colour).radius(1.8));
    });
}
