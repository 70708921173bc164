//! Every turn of every template, compressed to the few images that the device correlates.

use nalgebra::DMatrix;
use nilas_formats::Image;
use nilas_kernels::matching::{Match, RANK, Templates};
use nilas_kernels::{Device, Result};
use rayon::prelude::*;

use super::raster::{add_scaled, dot};
use super::rings::Rings;
use super::template::{ANGLES, Outline, Template};
use super::whiten::Whitened;

/// A template that still correlates this well with itself after any turn is tried at one angle only.
const ROUND: f32 = 0.98;
/// Basis images that hold less than this share of one template's power are left out.
const FAINTEST: f32 = 0.01;

#[derive(Clone, Debug)]
pub struct Bank {
    basis: Vec<Image>,
    pub poses: Vec<Pose>,
}

/// One template at one angle.
#[derive(Clone, Debug)]
pub struct Pose {
    pub template: usize,
    pub angle: usize,
    pub outline: Outline,
    mixture: [f32; RANK],
    /// The mixture, which holds a little less than the template.
    pub image: Template,
    power: Rings,
}

/// A template at one angle, with unit signal, and the same filtered by the precision.
struct Turn {
    template: usize,
    angle: usize,
    plain: Template,
    filtered: Template,
}

impl Bank {
    /// The compression loses least for micrographs with about this precision.
    pub fn new(templates: &[Template], precision: &Rings) -> Self {
        let turns: Vec<_> = templates.par_iter().enumerate().flat_map(|(at, one)| turns(at, one, precision)).collect();
        let row = |a: &Turn| turns.iter().map(|b| dot(a.plain.pixels(), b.filtered.pixels())).collect::<Vec<_>>();
        let overlaps = DMatrix::from_vec(turns.len(), turns.len(), turns.par_iter().flat_map_iter(row).collect());
        let eigen = overlaps.symmetric_eigen();
        let mut order: Vec<_> = (0..turns.len()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        order.truncate(order.partition_point(|&at| eigen.eigenvalues[at] > FAINTEST).clamp(1, RANK));
        let component = |&at: &usize| mixed(turns.iter().map(|turn| &turn.plain), eigen.eigenvectors.column(at).iter());
        let basis: Vec<_> = order.iter().map(component).collect();
        let outlines: Vec<_> = templates.iter().map(Template::outline).collect();
        let pose = |(index, &Turn { template, angle, .. }): (usize, &Turn)| {
            let mixture =
                std::array::from_fn(|rank| order.get(rank).map_or(0.0, |&at| eigen.eigenvectors[(index, at)]));
            let mut outline = outlines[template];
            outline.rotate_right(angle);
            let image = mixed(basis.iter(), mixture.iter());
            Pose { template, angle, outline, mixture, power: Rings::power_of(&image), image }
        };
        let poses = turns.par_iter().enumerate().map(pose).collect();
        Self { basis: basis.iter().map(|image| image.image().clone()).collect(), poses }
    }

    /// At each pixel the best pose, and its correlation in standard deviations of the noise.
    pub fn search(&self, device: &dyn Device, field: &Whitened) -> Result<Vec<Match>> {
        let scaled = |pose: &Pose| {
            let deviation = pose.score_in(field);
            pose.mixture.map(|amount| if deviation > 0.0 { amount / deviation } else { 0.0 })
        };
        let mixtures: Vec<_> = self.poses.iter().map(scaled).collect();
        device.match_templates(&field.weighted, &Templates { basis: &self.basis, mixtures: &mixtures })
    }
}

impl Pose {
    /// What its own image would score.
    pub fn score_in(&self, field: &Whitened) -> f32 {
        dot(&self.power.0, &field.precision.0).sqrt()
    }
}

fn turns(index: usize, template: &Template, precision: &Rings) -> Vec<Turn> {
    let turn = |angle: usize| {
        let mut plain = template.turned(angle);
        let mut filtered = precision.filter(&plain);
        let signal = dot(plain.pixels(), filtered.pixels()).max(f32::MIN_POSITIVE).sqrt();
        plain.pixels_mut().iter_mut().chain(filtered.pixels_mut()).for_each(|value| *value /= signal);
        Turn { template: index, angle, plain, filtered }
    };
    let mut turns: Vec<_> = (0..ANGLES).map(turn).collect();
    let is_round = turns.iter().all(|turn| dot(turn.plain.pixels(), turns[0].filtered.pixels()) > ROUND);
    turns.truncate(if is_round { 1 } else { ANGLES });
    turns
}

fn mixed<'a>(parts: impl Iterator<Item = &'a Template>, amounts: impl Iterator<Item = &'a f32>) -> Template {
    let mut sum = Template::from_fn(|_, _| 0.0);
    parts.zip(amounts).for_each(|(part, &amount)| add_scaled(sum.pixels_mut(), amount, part.pixels()));
    sum
}
