//! The plots in `map.png`: the FSC curves, and the distribution of views.

use image::{Rgb, RgbImage};
use nilas_stages::postprocess::{FSC_THRESHOLD, Fsc, Views};

use crate::drawing::{draw_line, draw_text, fill};

pub(super) const TEXT: Rgb<u8> = Rgb([235, 235, 235]);
const GRID: Rgb<u8> = Rgb([70, 70, 70]);
/// The colour scale runs from blue through white to orange, which colour-blind readers can tell apart too.
const SCALE: [[f32; 3]; 3] = [[60.0, 130.0, 255.0], [245.0, 245.0, 245.0], [255.0, 110.0, 20.0]];
const LEGEND_PX: u32 = 140;
/// A plot's frame lies this far inside its panel: on the left, at the top, on the right and at the bottom.
const MARGINS_PX: [u32; 4] = [56, 34, 20, 52];
const FSC_RANGE: [f64; 2] = [-0.1, 1.0];
const RESOLUTION_TICKS_A: [f64; 15] = [50., 20., 10., 8., 6., 5., 4., 3.5, 3., 2.5, 2.2, 2., 1.5, 1.2, 1.];
const MIN_TICK_DISTANCE_PX: f32 = 40.0;
/// The colours of the views span this many doublings either way from an even distribution.
const VIEW_DOUBLINGS: f32 = 3.0;

/// Gives the colour at a share of the scale from 0 to 1, dimmed to this brightness.
pub(super) fn colour_at(share: f32, brightness: f32) -> Rgb<u8> {
    let (end, distance) = (&SCALE[if share < 0.5 { 0 } else { 2 }], (2.0 * share - 1.0).abs().min(1.0));
    let channel = |at: usize| (brightness * (SCALE[1][at] + distance * (end[at] - SCALE[1][at]))) as u8;
    Rgb([channel(0), channel(1), channel(2)])
}

/// Draws the colour scale from this point of a baseline, with a label at either end.
pub(super) fn draw_legend(picture: &mut RgbImage, [left, baseline]: [u32; 2], [low, high]: [&str; 2]) {
    for x in 0..LEGEND_PX {
        fill(picture, [left + x, baseline - 11], [1, 12], colour_at(x as f32 / LEGEND_PX as f32, 1.0));
    }
    draw_text(picture, [left - 6, baseline], true, low, TEXT);
    draw_text(picture, [left + LEGEND_PX + 6, baseline], false, high, TEXT);
}

/// Returns the corner and the size of the frame in a panel.
fn frame([left, top]: [u32; 2], [width, height]: [u32; 2]) -> ([u32; 2], [u32; 2]) {
    let [before, above, after, below] = MARGINS_PX;
    ([left + before, top + above], [width - before - after, height - above - below])
}

pub(super) fn draw_fsc(picture: &mut RgbImage, corner: [u32; 2], size: [u32; 2], fsc: &Fsc) {
    let (([left, top], [width, height]), last_shell) = (frame(corner, size), (fsc.corrected.len() - 1) as f64);
    let x_of = |shell: f64| left as f32 + width as f32 * (shell / last_shell) as f32;
    let y_of = |value: f64| {
        top as f32 + height as f32 * ((FSC_RANGE[1] - value.max(FSC_RANGE[0])) / (FSC_RANGE[1] - FSC_RANGE[0])) as f32
    };
    for value in [0.0, FSC_THRESHOLD, 0.5, 1.0] {
        fill(picture, [left, y_of(value) as u32], [width, 1], GRID);
        draw_text(picture, [left - 8, y_of(value) as u32 + 5], true, &value.to_string(), TEXT);
    }
    let mut last_x = f32::MIN;
    for resolution_a in RESOLUTION_TICKS_A.into_iter().filter(|it| fsc.extent_a / it <= last_shell) {
        let x = x_of(fsc.extent_a / resolution_a);
        if x - last_x >= MIN_TICK_DISTANCE_PX {
            fill(picture, [x as u32, top], [1, height], GRID);
            draw_text(picture, [x as u32 - 7, top + height + 18], false, &resolution_a.to_string(), TEXT);
            last_x = x;
        }
    }
    draw_text(picture, [left + width / 2 - 50, top + height + 42], false, "Resolution (Å)", TEXT);
    draw_text(picture, [left, top - 12], false, "Fourier shell correlation", TEXT);
    let curves = [
        ("phase-randomised", &fsc.randomised, Rgb([255, 130, 40])),
        ("unmasked", &fsc.unmasked, Rgb([90, 200, 140])),
        ("masked", &fsc.masked, Rgb([80, 150, 255])),
        ("corrected", &fsc.corrected, TEXT),
    ];
    for ((name, curve, colour), from_right) in curves.into_iter().zip([0, 140, 230, 305]) {
        let points: Vec<_> = curve.iter().enumerate().map(|(at, &value)| [x_of(at as f64), y_of(value)]).collect();
        points.windows(2).for_each(|ends| draw_line(picture, ends[0], ends[1], colour));
        draw_text(picture, [left + width - from_right, top - 12], true, name, colour);
    }
}

pub(super) fn draw_views(picture: &mut RgbImage, corner: [u32; 2], size: [u32; 2], views: &Views) {
    let ([left, top], [width, height]) = frame(corner, size);
    let (columns, rows) = (Views::ROT_CELLS as u32, Views::TILT_CELLS as u32);
    let cell = [width / columns, (height - 30) / rows];
    for (at, density) in (0..).zip(&views.densities) {
        let colour = colour_at(0.5 + 0.5 * density.log2() / VIEW_DOUBLINGS, if *density > 0.0 { 1.0 } else { 0.25 });
        fill(picture, [left + at % columns * cell[0], top + at / columns * cell[1]], cell, colour);
    }
    let (width, height) = (columns * cell[0], rows * cell[1]);
    draw_text(picture, [left, top - 12], false, "Views, by tilt (down) and rot (across)", TEXT);
    for (step, (tilt, rot)) in (0..).zip([("0°", "-180°"), ("90°", "0°"), ("180°", "180°")]) {
        draw_text(picture, [left - 6, top + 12 + step * (height - 12) / 2], true, tilt, TEXT);
        draw_text(
            picture,
            [left + step * (width - 14) / 2 - 14 * u32::from(step == 2), top + height + 18],
            false,
            rot,
            TEXT,
        );
    }
    let most = VIEW_DOUBLINGS.exp2();
    draw_legend(picture, [left + 50, top + height + 52], [&format!("1/{most}"), &format!("{most} × even")]);
}
