//! Gain references and defects: loaded once for all the movies that share them, and saved as RELION reads them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use nilas_formats::images::ImageFile;
use nilas_formats::images::gain::{DefectMap, GainReference, Operation, Orientation, Resizing};
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::text::defects::{self, DefectList};
use nilas_formats::{Image, Size};
use nilas_stages::motion::Detector;
use serde::{Deserialize, Serialize};

use crate::folder::{read_json, remove_if_present, write_json};
use crate::gain::Gains;
use crate::inputs::has_extension;
use crate::plan::{Context, Part};
use crate::{Result, ResultsFolder, Stamp, WorkingFolder};

const MAP_EXTENSIONS: [&str; 6] = ["mrc", "mrcs", "tif", "tiff", "dm3", "dm4"];

/// All that a [`Detector`] is made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DetectorRecipe {
    /// Of the frames as they are read.
    pub size: Size,
    pub is_eer: bool,
    pub gain: Option<GainRecipe>,
    pub defects: Option<StampedFile>,
    /// The sensor's size, if the gain is estimated from the movies.
    #[serde(default)]
    pub estimated_for: Option<Size>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GainRecipe {
    pub file: StampedFile,
    pub orientation: Orientation,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StampedFile {
    /// From the working folder.
    pub path: PathBuf,
    pub stamp: Stamp,
}

impl StampedFile {
    pub(crate) fn new(here: &WorkingFolder, path: &Path) -> Result<Self> {
        Ok(Self { path: here.relative(path), stamp: Stamp::of(&here.absolute(path))? })
    }
}

#[derive(Default)]
pub(crate) struct LoadedDetector {
    pub detector: Detector,
    /// Those of the defect file alone. RELION finds the others as the gain's zeros.
    listed_defects: Vec<usize>,
    /// An estimated gain at the sensor's size, and where it is kept for later runs.
    estimate: Option<(PathBuf, Image)>,
    pub warnings: Vec<String>,
}

/// Paths from the working folder.
#[derive(Default)]
pub(crate) struct SavedDetector {
    pub slot: Option<usize>,
    pub gain: Option<PathBuf>,
    pub defects: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Detectors {
    loaded: Mutex<Vec<(DetectorRecipe, Arc<LoadedDetector>)>>,
    /// What each of the folder's numbered gain files holds, where a record that is in force names it.
    slots: Mutex<BTreeMap<usize, DetectorRecipe>>,
}

impl Detectors {
    pub fn load(&self, context: &Context, recipe: &DetectorRecipe) -> Result<Arc<LoadedDetector>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, detector)) = loaded.iter().find(|(known, _)| known == recipe) {
            return Ok(detector.clone());
        }
        let detector = Arc::new(recipe.load(&context.here, &context.folder, &context.gains)?);
        loaded.push((recipe.clone(), detector.clone()));
        Ok(detector)
    }

    /// Keeps a slot for the records that name it. False if it is kept for another gain already.
    pub fn reserve(&self, slot: usize, recipe: &DetectorRecipe) -> bool {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        slots.entry(slot).or_insert_with(|| recipe.clone()) == recipe
    }

    /// Writes the files unless the folder has them.
    pub fn save(&self, context: &Context, recipe: &DetectorRecipe) -> Result<SavedDetector> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let reserved = slots.iter().find(|(_, known)| *known == recipe).map(|(&slot, _)| slot);
        let _turn = if reserved.is_none() { context.wait_for_gain_files()? } else { None };
        let is_free = |slot: &usize| !slots.contains_key(slot) && recipe.may_replace(context, *slot);
        let slot = reserved.or_else(|| (1..).find(is_free)).expect("slots do not run out");
        slots.insert(slot, recipe.clone());

        let files = context.folder.detector_files(slot);
        let [gain, defects, note] = &files;
        let is_saved = read_json(note).is_ok_and(|saved: DetectorRecipe| saved == *recipe)
            && (recipe.gain.is_none() && recipe.estimated_for.is_none() || gain.exists())
            && (recipe.defects.is_none() || defects.exists());
        if !is_saved {
            context.gains.save(&context.folder)?;
            self.load(context, recipe)?.write(recipe, &files)?;
        }
        let [named_gain, named_defects, _] = context.folder_as_named.detector_files(slot);
        let (gain, defects) = (gain.exists().then_some(named_gain), defects.exists().then_some(named_defects));
        Ok(SavedDetector { slot: Some(slot), gain, defects })
    }
}

impl DetectorRecipe {
    pub(crate) fn load(&self, here: &WorkingFolder, folder: &ResultsFolder, gains: &Gains) -> Result<LoadedDetector> {
        let mut loaded = LoadedDetector::default();
        if let Some(need) = self.estimated_for.and_then(|size| gains.need(here, size)) {
            let path = folder.model_file(&need.file_name());
            let factors = if path.exists() { ImageFile::open(&path)?.read_image(0)? } else { need.estimate(here)? };
            let gain = GainReference::from_values(&path, factors.clone());
            let gain = gain.fit(Orientation::default(), Operation::Multiply, self.size)?;
            (loaded.detector.gain, loaded.estimate) = (Some(Arc::new(gain.factors)), Some((path, factors)));
        }
        if let Some(GainRecipe { file, orientation, operation }) = &self.gain {
            let gain = GainReference::read(&here.absolute(&file.path))?.fit(*orientation, *operation, self.size)?;
            // That is how EER is always rendered at super-resolution.
            let resizing = gain.resizing.filter(|&resizing| !(self.is_eer && resizing == Resizing::Repeated));
            loaded.warnings.extend(resizing.map(|resizing| format!("{} {resizing}", file.path.display())));
            loaded.detector = Detector { gain: Some(Arc::new(gain.factors)), defects: gain.defects };
        }
        if let Some(file) = &self.defects {
            loaded.listed_defects = if has_extension(&file.path, &MAP_EXTENSIONS) {
                let map = DefectMap::read(&here.absolute(&file.path), self.size)?;
                loaded.warnings.extend(map.resizing.map(|resizing| format!("{} {resizing}", file.path.display())));
                map.defects
            } else {
                let DefectList { pixels, outside } = defects::read(&here.absolute(&file.path), self.size)?;
                let (path, size) = (file.path.display(), self.size);
                let warning = format!("{path}: {outside} of its defects lie outside the {size} frame and are left out");
                loaded.warnings.extend((outside > 0).then_some(warning));
                pixels
            };
            loaded.detector.defects.extend(&loaded.listed_defects);
            loaded.detector.defects.sort_unstable();
            loaded.detector.defects.dedup();
        }
        Ok(loaded)
    }

    /// Files that Nilas did not write are never replaced, nor those that this run reads or another shard may name.
    fn may_replace(&self, context: &Context, slot: usize) -> bool {
        let files = context.folder.detector_files(slot);
        let sources = self.gain.iter().map(|gain| &gain.file).chain(&self.defects);
        let sources: Vec<_> = sources.flat_map(|file| context.here.absolute(&file.path).canonicalize()).collect();
        let is_ours = read_json::<Self>(&files[2]).is_ok_and(|saved| context.part != Part::Share || saved == *self);
        files.iter().flat_map(|file| file.canonicalize()).all(|present| is_ours && !sources.contains(&present))
    }
}

impl LoadedDetector {
    /// In this order, a file that lies beside the note is always the one that the note describes.
    fn write(&self, recipe: &DetectorRecipe, [gain, defects, note]: &[PathBuf; 3]) -> Result<()> {
        if let Some((path, factors)) = &self.estimate {
            mrc::write(path, &[factors], 1.0, Precision::F32)?;
        }
        remove_if_present(gain)?;
        remove_if_present(defects)?;
        write_json(note, recipe)?;
        if let Some(factors) = &self.detector.gain {
            // RELION divides EER by an MRC gain.
            let invert = |&factor: &f32| if factor > 0.0 { factor.recip() } else { 0.0 };
            let reciprocal =
                recipe.is_eer.then(|| Image::new(recipe.size, factors.pixels.iter().map(invert).collect()));
            mrc::write(gain, &[reciprocal.as_ref().unwrap_or(factors)], 1.0, Precision::F32)?;
        }
        if !self.listed_defects.is_empty() {
            defects::write(defects, &self.listed_defects, recipe.size)?;
        }
        Ok(())
    }
}
