//! The stack of one micrograph's particles.

use nilas_formats::images::ImageFile;
use nilas_formats::text::coordinates;
use nilas_project::{
    Error, ExtractResult, NewStack, Output, PickResult, Recipe, Result, Results, Selection, StackFiles,
};
use nilas_stages::extract::{BoxSize, extract};
use nilas_stages::hot_pixels::replace_hot_pixels;
use nilas_stages::{LoadedMicrograph, Micrograph};

use super::stage::{MicrographStage, Stored};
use super::workspace::{Workspace, bytes_per_pixel, pixels_at};
use crate::context::Context;

/// The boxes of a crowded micrograph cover it about once, at this pixel size.
const USUAL_PIXEL_SIZE_A: f64 = 2.0;

pub(crate) struct Extraction;

impl MicrographStage for Extraction {
    fn name(&self) -> &'static str {
        "extract"
    }

    fn needs(&self) -> Option<&'static str> {
        Some("pick")
    }

    /// A stack is never deleted for being stale, as a list may have named it.
    fn outputs(&self) -> &'static [Output] {
        &[]
    }

    fn applies_to(&self, results: &Results) -> bool {
        Selection::can_accept(results)
    }

    fn holds(&self, Stored { context, name, results, .. }: &Stored) -> bool {
        results.particles.as_ref().is_some_and(|stack| {
            (!context.runs(self.name()) || box_size(context, results).ok() == Some(stack.box_size))
                && StackFiles::new(&context.location.folder, name, stack.extraction).are_whole(stack)
        })
    }

    fn expected_bytes(&self, _: &Context, recipe: &Recipe) -> f64 {
        pixels_at(recipe, USUAL_PIXEL_SIZE_A) * bytes_per_pixel(recipe)
    }

    fn run(&self, workspace: &mut Workspace) -> Result<()> {
        let PickResult { diameter_a, contrast, .. } =
            *workspace.results.picks.as_ref().expect("the stage waited for them");
        let picks = workspace.reading(|files| coordinates::read(&files.path(Output::PICKS)))?;
        let micrograph = workspace.micrograph.take().map_or_else(|| read_micrograph(workspace), Ok)?;
        let box_size = box_size(workspace.context, &workspace.results)?;
        let centres_px: Vec<_> = picks.iter().map(|pick| pick.centre_px).collect();
        let particles = workspace.computing(|_| extract((&micrograph, contrast), &centres_px, diameter_a, box_size))?;

        let picks: Vec<_> = particles.kept.iter().map(|&index| picks[index]).collect();
        let has_recorded_picks = workspace.pending.kept.as_ref().is_some_and(|kept| kept.picks.is_some());
        let (images, pixel_size_a) = (&particles.images, particles.pixel_size_a);
        let extraction = workspace.writing(|files, results| {
            NewStack { images, pixel_size_a, picks: &picks, results, box_size, has_recorded_picks }.stage(files)
        })?;
        let side_a = box_size.side() as f64 * micrograph.pixel_size_a;
        let note =
            (side_a < diameter_a).then(|| format!("its boxes of {side_a:.0} Å cut particles of {diameter_a:.0} Å"));
        let (count, notes) = (picks.len(), Vec::from_iter(note));
        workspace.results.particles = Some(ExtractResult { extraction, box_size, pixel_size_a, count, notes });
        Ok(())
    }
}

fn box_size(context: &Context, results: &Results) -> Result<BoxSize> {
    let unpicked = || Error::InvalidInput("it has no picks to extract".to_owned());
    let (picks, file) = results.picks.as_ref().zip(results.micrograph).ok_or_else(unpicked)?;
    let (side, cropped_side) = (context.settings.given(|it| it.box_size), context.settings.given(|it| it.cropped_size));
    BoxSize::new(picks.diameter_a, file.pixel_size_a, side, cropped_side)
        .map_err(|it| Error::InvalidInput(it.to_string()))
}

fn read_micrograph(workspace: &mut Workspace) -> Result<LoadedMicrograph> {
    let (file, input) =
        (workspace.micrograph_file(), workspace.context.location.here.absolute(&workspace.pending.input.path));
    let mut image = workspace.reading(|files| {
        ImageFile::open(&if file.is_the_input { input } else { files.path(Output::MICROGRAPH) })?.read_image(0)
    })?;
    if file.is_the_input {
        replace_hot_pixels(&mut image);
    }
    Ok(workspace.computing(|device| Micrograph { image, pixel_size_a: file.pixel_size_a }.load_on(device))?)
}
