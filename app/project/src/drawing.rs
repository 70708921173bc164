//! Text, lines and rectangles in the pictures that jobs write.

use ab_glyph::{Font, FontRef, ScaleFont, point};
use image::{Rgb, RgbImage};

const FONT: &[u8] = include_bytes!("../../../assets/fonts/Inter-SemiBold.otf");
pub const FONT_PX: f32 = 16.0;

/// The text starts at this point of its baseline, or ends there.
pub fn draw_text(picture: &mut RgbImage, [x, baseline]: [u32; 2], ends_there: bool, text: &str, colour: Rgb<u8>) {
    let font = FontRef::try_from_slice(FONT).expect("the shipped font is valid").into_scaled(FONT_PX);
    let advance = |letter: char| font.h_advance(font.glyph_id(letter));
    let mut pen = x as f32 - if ends_there { text.chars().map(advance).sum() } else { 0.0 };
    for letter in text.chars() {
        let glyph = font.glyph_id(letter).with_scale_and_position(FONT_PX, point(pen, baseline as f32));
        pen += advance(letter);
        let Some(outline) = font.outline_glyph(glyph) else { continue };
        let corner = outline.px_bounds().min;
        outline.draw(|across, down, coverage| {
            if let Some(Rgb(pixel)) = picture.get_pixel_mut_checked(corner.x as u32 + across, corner.y as u32 + down) {
                let blend = |under: u8, over: u8| f32::from(under) + coverage * (f32::from(over) - f32::from(under));
                *pixel = [0, 1, 2].map(|channel| blend(pixel[channel], colour[channel]) as u8);
            }
        });
    }
}

pub fn fill(picture: &mut RgbImage, [left, top]: [u32; 2], [width, height]: [u32; 2], colour: Rgb<u8>) {
    (0..width * height).for_each(|at| picture.put_pixel(left + at % width, top + at / width, colour));
}

/// The line is two pixels wide.
pub fn draw_line(picture: &mut RgbImage, from: [f32; 2], to: [f32; 2], colour: Rgb<u8>) {
    let steps = (to[0] - from[0]).hypot(to[1] - from[1]).ceil().max(1.0);
    for step in 0..=steps as u32 {
        let place = [0, 1].map(|axis| (from[axis] + (to[axis] - from[axis]) * step as f32 / steps - 0.5) as u32);
        fill(picture, place, [2, 2], colour);
    }
}
