//! Movies with known truth, on the absolute scale of real ones. `docs/simulator.md` gives the physics.
//!
//! Atoms (`molecule`) are strewn over a `scene` a little larger than the frame. The microscope images it as it decays
//! (`exposure`), each frame sees it moved (`motion`, `warp`), and the `camera` counts electrons.

mod camera;
mod curves;
mod dataset;
mod events;
mod exposure;
mod molecule;
mod motion;
mod poisson;
mod presets;
mod protein;
mod random;
mod recipe;
mod scattering;
mod scene;
mod stacks;
#[cfg(test)]
mod tests;
mod warp;

use camera::Camera;
pub use camera::Defects;
pub use dataset::{Dataset, write_dataset};
use exposure::Exposure;
use molecule::Molecule;
use nilas_formats::{Image, Movie, SampleType};
pub use presets::PRESETS;
use rand::RngExt;
use random::Purpose;
pub use recipe::{Flaws, Format, Motion, Recipe, Specimen};
use scene::Scene;
pub use scene::{Frost, Particle};
use serde::{Deserialize, Serialize};
pub use stacks::{BoxTruth, StackRecipe, Stacks, write_stacks};
use warp::Warp;

use crate::motion::MotionField;
use crate::optics::Defocus;

#[derive(Debug, thiserror::Error)]
pub enum SimulateError {
    /// A setting is out of its range, or does not go with another.
    #[error("{0}")]
    Recipe(String),
    #[error("{}: is not part of this simulation and would be overwritten; choose another folder", .0.display())]
    InTheWay(std::path::PathBuf),
    #[error(transparent)]
    File(#[from] nilas_formats::Error),
}

/// What processing a movie should find. Positions are in the pixels of frame 0, in MRC row order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Truth {
    pub defocus: Defocus,
    pub motion: MotionField,
    /// Those whose centres are in the frame.
    pub particles: Vec<Particle>,
    /// Of the sphere about its centre that holds a particle.
    pub diameter_a: f64,
    pub frost: Vec<Frost>,
    pub defects: Defects,
}

/// One specimen and one camera. A movie depends only on the recipe and its index.
pub struct Simulator {
    recipe: Recipe,
    molecule: Molecule,
    camera: Camera,
}

impl Simulator {
    pub fn new(recipe: Recipe) -> Result<Self, SimulateError> {
        recipe.validate()?;
        let molecule = Molecule::of(&recipe.specimen, recipe.seed)?;
        Ok(Self { camera: Camera::new(&recipe), molecule, recipe })
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// To multiply the frames by. It knows nothing of the defects or the residual pattern.
    pub fn gain(&self) -> &Image {
        &self.camera.gain
    }

    /// Frames of 8-bit counts.
    pub fn movie(&self, index: usize) -> (Movie, Truth) {
        let recipe = &self.recipe;
        let (truth, scene) = self.stage(index);
        let mut exposure = Exposure::new(recipe, &scene, &truth.defocus, index);
        let mut movie = Movie::zeros(recipe.size, SampleType::U8, recipe.frames);
        let mut rng = random::stream(recipe.seed, Purpose::Counts, index);
        for (frame, counts) in movie.frames.iter_mut().enumerate() {
            let warp = Warp::new(recipe, exposure.contrast(frame), scene.margin, &truth.motion, frame);
            self.camera.record(&warp, rng.random(), counts.bytes_mut());
        }
        (movie, truth)
    }

    /// What an ideal frame 0 would show of the undamaged specimen, without the amorphous ice: the relative change
    /// in intensity, with the CTF and the envelopes. Protein is dark.
    pub fn reference(&self, index: usize) -> Image {
        let (truth, scene) = self.stage(index);
        scene.in_frame(&exposure::through_microscope(&self.recipe, scene.phase(), &truth.defocus))
    }

    /// As [`Simulator::reference`] without the microscope: the phase shift in radians. Protein is bright.
    pub fn projection(&self, index: usize) -> Image {
        let (_, scene) = self.stage(index);
        scene.in_frame(&scene.phase().into_image())
    }

    fn stage(&self, index: usize) -> (Truth, Scene<'_>) {
        let motion = motion::field(&self.recipe, index);
        let scene = Scene::new(&self.recipe, &self.molecule, motion::reach_a(&motion), index);
        let truth = Truth {
            defocus: self.recipe.defocus(index),
            motion,
            particles: scene.particles_in_frame(),
            diameter_a: f64::from(self.molecule.diameter_a),
            frost: scene.frost.clone(),
            defects: self.camera.defects.clone(),
        };
        (truth, scene)
    }
}

impl Recipe {
    /// Of one movie or stack.
    fn defocus(&self, index: usize) -> Defocus {
        let Recipe { defocus_a: [nearest, furthest], astigmatism_a, phase_shift_deg, seed, .. } = *self;
        let mut rng = random::stream(seed, Purpose::Defocus, index);
        let mean = rng.random_range(nearest..=furthest);
        let (u_a, v_a) = (mean + astigmatism_a / 2.0, mean - astigmatism_a / 2.0);
        Defocus { u_a, v_a, angle_deg: rng.random_range(-90.0..90.0), phase_shift_deg }
    }
}
