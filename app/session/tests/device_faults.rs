//! A GPU that fails costs time, and no result.

use std::path::Path;
use std::sync::Arc;

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::Spectrum;
use nilas_kernels::matching::{Match, Templates};
use nilas_kernels::network::{Layer, LoadedNetwork};
use nilas_kernels::steerable::{Matches, Matching};
use nilas_kernels::{Device, DeviceInfo, DeviceKind, Error, LoadedMovie, MovieSource, Result};
use nilas_session::{Event, Layers, Plan, Request, Session, Settings, Stage, Status, WorkingFolder};
use nilas_stages::simulate::{Recipe, write_dataset};

struct LostGpu(DeviceInfo);

fn lost<T>() -> Result<T> {
    Err(Error::Failed { device: "the card".to_owned(), cause: "it was lost".to_owned() })
}

impl Device for LostGpu {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn memory_in_use_bytes(&self) -> u64 {
        0
    }

    fn load_movie<'a>(&'a self, _: MovieSource<'a>, _: Option<&'a Arc<Image>>) -> Result<Box<dyn LoadedMovie + 'a>> {
        lost()
    }

    fn load_network(&self, _: &[Layer], _: &[f32]) -> Result<Box<dyn LoadedNetwork>> {
        lost()
    }

    fn match_particles(&self, _: &Matching) -> Result<Matches> {
        lost()
    }

    fn filtered(&self, _: &Image, _: &[f32]) -> Result<Image> {
        lost()
    }

    fn spectrum(&self, _: &Image) -> Result<Spectrum> {
        lost()
    }

    fn resample(&self, _: &Image, _: Size) -> Result<Image> {
        lost()
    }

    fn match_templates(&self, _: &Image, _: &Templates) -> Result<Vec<Match>> {
        lost()
    }

    fn cut_boxes(&self, _: &Image, _: &[[i32; 2]], _: usize, _: usize) -> Result<Vec<Image>> {
        lost()
    }

    fn mean_power_spectrum(&self, _: &Image, _: usize, _: &[[usize; 2]]) -> Result<Image> {
        lost()
    }
}

/// Gives the warnings too.
fn run_on_a_lost_gpu(root: &Path, flags: Settings) -> (Status, String) {
    let (working_folder, settings) = (WorkingFolder::new(root).unwrap(), Layers { flags, ..Layers::default() });
    let request = Request { working_folder, inputs: vec!["Movies".into()], out: "out".into(), settings };
    let (id, name, backend) = ("gpu0".to_owned(), String::new(), String::new());
    let gpu = LostGpu(DeviceInfo { id, name, kind: DeviceKind::DiscreteGpu, backend, memory_bytes: None });

    let (sender, events) = std::sync::mpsc::channel();
    let tell = move |event| sender.send(event).unwrap();
    let ending = Session::start_on(vec![Arc::new(gpu)], Plan::new(&request).unwrap(), tell).unwrap().wait();
    assert!(ending.fault.is_none(), "{:?}", ending.fault);
    let warnings = events.iter().filter_map(|event| if let Event::Warning(text) = event { Some(text) } else { None });
    (ending.status, warnings.collect::<Vec<_>>().join("\n"))
}

#[test]
fn the_cpu_redoes_the_movies_of_a_lost_gpu_and_then_takes_its_place() {
    let (root, recipe) =
        (tempfile::tempdir().unwrap(), Recipe { size: Size::square(128), frames: 4, ..Recipe::default() });
    write_dataset(&recipe, 12, root.path(), |_| ()).unwrap();
    let (status, warnings) =
        run_on_a_lost_gpu(root.path(), Settings { until: Some(Stage::Ctf), ..Settings::default() });
    assert_eq!((status.done, status.devices[0].id.as_str()), (12, "cpu"));
    assert!(warnings.contains("it was lost; the CPU redoes") && warnings.contains("gpu0 keeps failing"), "{warnings}");
}

#[test]
fn the_cpu_learns_the_models_that_a_lost_gpu_could_not() {
    let (root, recipe) =
        (tempfile::tempdir().unwrap(), Recipe { size: Size::square(1024), frames: 4, ..Recipe::default() });
    write_dataset(&recipe, 1, root.path(), |_| ()).unwrap();
    let flags =
        Settings { training_steps: Some(1), diameter: Some(130.0), until: Some(Stage::Extract), ..Settings::default() };
    let (status, _) = run_on_a_lost_gpu(root.path(), flags);
    assert!(status.done == 1 && status.particles > Some(10), "{status:?}");
}
