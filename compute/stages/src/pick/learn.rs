//! Learning the particle from the picker's own picks.

use nilas_formats::{Image, Size};
use nilas_kernels::{Device, Result};
use rayon::prelude::*;

use super::classes::{Class, FEWEST_MEMBERS, Member, split_largest};
use super::field::Field;
use super::model::{Findings, Model};
use super::peaks::share_inside;
use super::raster::quantile;
use super::template::{RADIUS, Template, direction};
use super::{View, threshold};
use crate::Micrograph;

/// The views are trimmed to this area between them, in squares of one diameter. It holds some 500 to 2000 particles.
const MOST_SQUARES: f64 = 2500.0;
/// Whether each round ends by splitting the large classes.
const ROUNDS: [bool; 6] = [false, true, true, false, false, false];

/// A model, and how it does on the fields that it was made from.
pub struct Lesson {
    pub model: Model,
    pub threshold: f32,
    /// For each field.
    findings: Vec<Findings>,
}

/// The middle of each view, with about `squares` squares of one diameter between them.
pub fn fields(device: &dyn Device, views: &[View], diameter_a: f64, squares: f64) -> Result<Vec<Field>> {
    let area_a2: f64 = views.iter().map(|view| view.extent_a().iter().product::<f64>()).sum();
    let share = (squares * diameter_a * diameter_a / area_a2).sqrt().min(1.0);
    let field = |view: &View| Field::new(device, &View { sum: &middle(view.sum, share), ..*view }, diameter_a);
    views.iter().filter_map(|view| field(view).transpose()).collect()
}

fn middle(sum: &Micrograph, share: f64) -> Micrograph {
    let Size { width, height } = sum.image.size;
    let size = Size::new((width as f64 * share) as usize, (height as f64 * share) as usize);
    let [left, top] = [(width - size.width) / 2, (height - size.height) / 2];
    Micrograph { image: Image::from_fn(size, |x, y| sum.image.at(left + x, top + y)), ..*sum }
}

/// Starts from simple shapes, and keeps them if they find too few particles to learn from. Gives the number used too.
pub fn learn(device: &dyn Device, views: &[View], diameter_a: f64) -> Result<(Lesson, usize)> {
    let fields = fields(device, views, diameter_a, MOST_SQUARES)?;
    let (mut lesson, mut used) = (Lesson::new(device, &fields, Template::shapes(), 0.0)?, 0);
    for splits in ROUNDS {
        let mut classes = lesson.classes(&fields);
        if classes.is_empty() {
            break;
        }
        if splits {
            split_largest(&mut classes);
        }
        log::debug!(
            "pick: classes of {:?} above {:.1}",
            classes.iter().map(|class| class.0.len()).collect::<Vec<_>>(),
            lesson.threshold
        );
        used = classes.iter().map(|class| class.0.len()).sum();
        lesson = Lesson::new(device, &fields, classes.par_iter().map(Class::template).collect(), lesson.darkness())?;
    }
    Ok((lesson, used))
}

/// Keeps the templates as they are, and learns only what goes with them. Gives the number of particles found too.
pub fn calibrate(
    device: &dyn Device,
    views: &[View],
    diameter_a: f64,
    templates: Vec<Template>,
) -> Result<(Lesson, usize)> {
    let mut lesson = Lesson::new(device, &fields(device, views, diameter_a, MOST_SQUARES)?, templates, 0.0)?;
    lesson.model.darkness = lesson.darkness();
    let found = lesson.scores().filter(|&score| score >= lesson.threshold).count();
    Ok((lesson, found))
}

impl Lesson {
    pub fn new(device: &dyn Device, fields: &[Field], templates: Vec<Template>, darkness: f32) -> Result<Self> {
        let model = Model::new(templates, fields, darkness);
        let findings = fields.iter().map(|field| model.search(device, field)).collect::<Result<_>>()?;
        let lesson = Self { model, threshold: 0.0, findings };
        Ok(Self { threshold: threshold::choose(&lesson.scores().collect::<Vec<_>>()), ..lesson })
    }

    pub fn scores(&self) -> impl Iterator<Item = f32> {
        self.findings.iter().flat_map(|found| &found.peaks).map(|peak| peak.score)
    }

    /// The diameter that the templates show, over that which they were scaled to.
    pub fn relative_diameter(&self) -> f64 {
        let peaks = self.findings.iter().flat_map(|found| &found.peaks).filter(|peak| peak.score >= self.threshold);
        let lengths = peaks.map(|peak| {
            let outline = &self.model.bank().poses[peak.pose].outline;
            outline.iter().zip(&outline[outline.len() / 2..]).map(|(a, b)| a + b).fold(0.0, f32::max)
        });
        f64::from(quantile(lengths, 0.75) / (2.0 * RADIUS))
    }

    fn darkness(&self) -> f32 {
        let of_picks = self.findings.iter().flat_map(|found| {
            found.peaks.iter().filter(|peak| peak.score >= self.threshold).map(|peak| found.darkness.at(peak.centre))
        });
        quantile(of_picks, 0.5)
    }

    /// The whole picks, by template, where there are enough.
    fn classes<'a>(&self, fields: &'a [Field]) -> Vec<Class<'a>> {
        let mut classes: Vec<_> = self.model.templates.iter().map(|_| Class(Vec::new())).collect();
        for (field, found) in fields.iter().zip(&self.findings) {
            let picks = found.peaks.iter().take_while(|peak| peak.score >= self.threshold);
            for peak in picks.filter(|peak| share_inside(peak.centre, field.size()) == 1.0) {
                let pose = &self.model.bank().poses[peak.pose];
                let cutout = Template::cut(&field.weighted, peak.centre, direction(pose.angle));
                classes[pose.template].0.push(Member { cutout, precision: &field.precision, score: peak.score });
            }
        }
        classes.retain(|class| class.0.len() >= FEWEST_MEMBERS);
        classes
    }
}
