//! Which gain reference and defects a movie gets.

use std::path::{Path, PathBuf};

use nilas_formats::Size;
use nilas_formats::images::gain::{Flip, Operation, Orientation, Rotation};

use super::{Resolver, Stated, with_sources};
use crate::{DetectorRecipe, GainFlip, GainRecipe, GainUse, Result, Settings, Source, Sourced, StampedFile};

impl Resolver<'_> {
    pub(super) fn detector(&mut self, size: Size) -> Result<Option<DetectorRecipe>> {
        // EPU names the EER gain also beside fractions that the camera has corrected already.
        let in_sidecar = self.sidecar.gain_name.clone().filter(|_| self.survey.is_eer() || !self.sidecar_is_epus);
        let gain = self.camera_file("gain", |it| it.gain.clone(), [None, in_sidecar, self.survey.gain_name.clone()])?;
        let gain = gain.map(|file| self.gain(file));
        let defects_names = [None, self.sidecar.defects_name.clone(), None];
        let defects = self.camera_file("defects", |it| it.defects.clone(), defects_names)?.map(|file| file.value);
        let is_eer = self.survey.is_eer();
        Ok((gain.is_some() || defects.is_some()).then_some(DetectorRecipe { size, is_eer, gain, defects }))
    }

    /// The file that the user gave, or the one that the movie names if it can be found.
    fn camera_file(
        &mut self,
        flag: &'static str,
        typed: impl Fn(&Settings) -> Option<PathBuf>,
        names: Stated<String>,
    ) -> Result<Option<Sourced<StampedFile>>> {
        let found = self.settings.get(typed).or_else(|| self.find_named(flag, with_sources(names).next()?));
        let Some(Sourced { value: path, source }) = found else {
            self.describe(flag, Source::Default, "none");
            return Ok(None);
        };
        let file = StampedFile::new(&self.context.here, &path)?;
        self.describe(flag, source, file.path.display().to_string());
        Ok(Some(source.gives(file)))
    }

    fn find_named(&mut self, flag: &str, Sourced { value: name, source }: Sourced<String>) -> Option<Sourced<PathBuf>> {
        let folders = self.input.path.ancestors().skip(1).take(2).chain([Path::new("")]);
        let found = folders.map(|folder| folder.join(&name)).find(|path| self.context.here.absolute(path).is_file());
        if found.is_none() {
            let warning = format!("the {source} names {name}, which is not beside the movies; give it with --{flag}");
            self.remarks.warnings.push(warning);
        }
        source.may_give(found)
    }

    fn gain(&mut self, Sourced { value: file, source }: Sourced<StampedFile>) -> GainRecipe {
        let (degrees, axis) = (self.settings.sourced(|it| it.gain_rotate), self.settings.sourced(|it| it.gain_flip));
        let rotation = [Rotation::None, Rotation::Quarter, Rotation::Half, Rotation::ThreeQuarters];
        let flip = match axis.value {
            GainFlip::None => Flip::None,
            GainFlip::X => Flip::Columns,
            GainFlip::Y => Flip::Rows,
        };
        let orientation = Orientation::new(rotation[degrees.value as usize / 90], flip);
        let oriented_by = degrees.source.min(axis.source);
        self.describe("gain orientation", oriented_by, orientation.to_string());
        if source == Source::Sidecar && oriented_by == Source::Default && !self.survey.is_eer() {
            let advice = "is applied as stored, but SerialEM's references often need --gain-rotate or --gain-flip";
            self.remarks.warnings.push(format!("{} {advice}", file.path.display()));
        }
        let typed = self.settings.get(|it| it.gain_use);
        let operation = match typed.map(|typed| typed.value) {
            Some(GainUse::Multiply) => Operation::Multiply,
            Some(GainUse::Divide) => Operation::Divide,
            None => Operation::default_for(self.survey.format, &file.path),
        };
        let word = if operation == Operation::Multiply { "multiply" } else { "divide" };
        self.describe("gain use", typed.map_or(Source::Default, |typed| typed.source), word);
        GainRecipe { file, orientation, operation }
    }
}
