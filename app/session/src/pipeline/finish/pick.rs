//! Finding the candidates, or taking another program's, and choosing the picks among them.

use nilas_formats::text::coordinates::{self, Pick};
use nilas_stages::denoise::Source;
use nilas_stages::extract::BOX_DIAMETERS;
use nilas_stages::optics::Ctf;
use nilas_stages::pick::{Candidate, DiameterSource, Picker, Picks, View};

use super::Finisher;
use crate::folder::{sum_of, write_json};
use crate::inputs::Coordinates;
use crate::{Candidates, MicrographFile, Output, PickResult, PickSource, Result};

impl Finisher<'_> {
    pub(super) fn pick(&mut self, source: &mut Option<Source>) -> Result<PickResult> {
        let (context, name, file) = (self.context, &self.job.name, self.micrograph_file());
        let origin = context.pick_source(name).expect("the stage waited for it");
        let mut result = PickResult {
            source: origin,
            choices: context.selection.pick_choices(name, origin),
            threshold: None,
            diameter_a: 0.0,
            diameter_source: DiameterSource::Given,
            count: 0,
            masked_share: 0.0,
            notes: Vec::new(),
        };
        let found = match &context.coordinates {
            Some(coordinates) => self.import(coordinates, &mut result)?,
            None => self.search(&context.models.picker.get().expect("it is the source").picker, source, &mut result)?,
        };
        let pick = |candidate: &Candidate| {
            let centre_px = candidate.centre_a.map(|along| along / file.pixel_size_a);
            // Extraction truncates, as RELION's does, so our own picks go to the nearest pixel first.
            let centre_px = if matches!(origin, PickSource::Picker(_)) { centre_px.map(f64::round) } else { centre_px };
            Pick { centre_px, score: Some(candidate.score.into()) }
        };
        let chosen = context.selection.picks(name, &found.candidates, result.threshold, result.diameter_a);
        let result = PickResult { count: chosen.len(), masked_share: found.mask.share(), ..result };
        self.writing(|files| {
            write_json(&files.add(Output::Candidates), &Candidates { source: origin, found })?;
            Ok(coordinates::write(&files.add(Output::Picks), &chosen.iter().map(pick).collect::<Vec<_>>())?)
        })?;
        Ok(result)
    }

    /// After a change of threshold or an edit, the candidates in the cache still serve.
    fn search(&mut self, picker: &Picker, source: &mut Option<Source>, result: &mut PickResult) -> Result<Picks> {
        result.threshold = Some(self.context.selection.pick_threshold.map_or(picker.threshold(), |it| it as f32));
        (result.diameter_a, result.diameter_source) = (picker.diameter_a(), picker.diameter_source());
        let ctf_is_kept = self.job.kept.as_ref().is_some_and(|kept| kept.ctf.is_some());
        let cached = ctf_is_kept.then(|| Candidates::read(&self.context.folder, &self.job.name).ok()).flatten();
        if let Some(cached) = cached.filter(|cached| cached.source == result.source) {
            return Ok(cached.found);
        }
        let ctf = self.results.ctf_fit().map(|fit| Ctf::new(&self.results.recipe.ctf.optics, &fit.defocus));
        let source = self.source(source)?;
        Ok(self.computing(|device| picker.pick(device, &View { sum: &sum_of(source), ctf }))?)
    }

    fn import(&mut self, coordinates: &Coordinates, result: &mut PickResult) -> Result<Picks> {
        let (context, MicrographFile { size, pixel_size_a, .. }) = (self.context, self.micrograph_file());
        let of_box = || context.settings.value(|it| it.box_size) as f64 * pixel_size_a / BOX_DIAMETERS;
        result.diameter_a = context.diameter_a().unwrap_or_else(of_box);
        if context.diameter_a().is_none() {
            result.diameter_source = DiameterSource::Assumed;
        }
        let given = coordinates.read(&context.here, &self.job.name)?;
        result.notes.extend(given.is_none().then(|| "--coordinates has no picks for it".to_owned()));
        let is_inside = |&Pick { centre_px: [x, y], .. }: &Pick| {
            (0.0..size.width as f64).contains(&x) && (0.0..size.height as f64).contains(&y)
        };
        let (inside, outside): (Vec<_>, Vec<_>) = given.into_iter().flatten().partition(is_inside);
        if !outside.is_empty() {
            let count = outside.len();
            result
                .notes
                .push(format!("{count} of its coordinates lie outside its {size} pixels; is the binning the same?"));
        }
        let candidate = |pick: Pick| Candidate {
            centre_a: pick.centre_px.map(|along| along * pixel_size_a),
            score: pick.score.unwrap_or(0.0) as f32,
        };
        Ok(Picks { candidates: inside.into_iter().map(candidate).collect(), ..Picks::default() })
    }

    pub(super) fn micrograph_file(&self) -> MicrographFile {
        self.results.micrograph.expect("only a micrograph has later stages")
    }
}
