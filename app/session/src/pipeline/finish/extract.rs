//! The stack of one micrograph's particles.

use nilas_formats::images::ImageFile;
use nilas_formats::text::coordinates;
use nilas_stages::Micrograph;
use nilas_stages::extract::extract;

use super::Finisher;
use crate::{ExtractResult, Output, Result};

impl Finisher<'_> {
    pub(super) fn extract(&mut self) -> Result<ExtractResult> {
        let diameter_a = self.results.picks.as_ref().expect("the stage waited for them").diameter_a;
        let picks = self.reading(|files| coordinates::read(&files.path(Output::Picks)))?;
        let micrograph = self.micrograph.take().map_or_else(|| self.read_micrograph(), Ok)?;
        let box_size = self.context.box_size(diameter_a, micrograph.pixel_size_a)?;
        let centres_px: Vec<_> = picks.iter().map(|pick| pick.centre_px).collect();
        let particles = self.computing(|device| extract(device, &micrograph, &centres_px, diameter_a, box_size))?;

        let kept: Vec<_> = particles.kept.iter().map(|&index| picks[index]).collect();
        self.writing(|files| Ok(coordinates::write(&files.add(Output::StackPicks), &kept)?))?;
        if !kept.is_empty() {
            self.write_images(Output::Stack, &particles.images.iter().collect::<Vec<_>>(), particles.pixel_size_a)?;
        }
        let side_a = box_size.side() as f64 * micrograph.pixel_size_a;
        let note =
            (side_a < diameter_a).then(|| format!("its boxes of {side_a:.0} Å cut particles of {diameter_a:.0} Å"));
        Ok(ExtractResult {
            box_size,
            pixel_size_a: particles.pixel_size_a,
            count: kept.len(),
            notes: Vec::from_iter(note),
        })
    }

    fn read_micrograph(&mut self) -> Result<Micrograph> {
        let (file, input) = (self.micrograph_file(), self.context.here.absolute(&self.job.input.path));
        let image = self.reading(|files| {
            ImageFile::open(&if file.is_the_input { input } else { files.path(Output::Micrograph) })?.read_image(0)
        })?;
        Ok(Micrograph { image, pixel_size_a: file.pixel_size_a })
    }
}
