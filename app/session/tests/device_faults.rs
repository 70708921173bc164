//! A GPU that fails costs time, and no result.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use nilas_formats::{Image, Size};
use nilas_kernels::averaging::Averaging;
use nilas_kernels::cpu::fft::Spectrum;
use nilas_kernels::image::LoadedImage;
use nilas_kernels::matching::{Match, Templates};
use nilas_kernels::network::{Layer, LoadedNetwork};
use nilas_kernels::sampling::Sampling;
use nilas_kernels::slices::{Accumulator, Backprojection, Fit, Fitting, Grid, VoxelSum};
use nilas_kernels::steerable::{Matches, Matching};
use nilas_kernels::{Device, DeviceInfo, DeviceKind, Error, LoadedMovie, MovieSource, Result};
use nilas_project::{Layers, Request, Settings, Status, WorkingFolder};
use nilas_session::{Event, Plan, Session};
use nilas_stages::simulate::{Recipe, write_dataset};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Lost,
    /// A bug makes the work panic on any device, the CPU included.
    Panic,
}

struct FaultyDevice(DeviceInfo, Fault);

impl FaultyDevice {
    fn fail<T>(&self) -> Result<T> {
        match self.1 {
            Fault::Lost => Err(Error::Failed { device: "the card".to_owned(), cause: "it was lost".to_owned() }),
            Fault::Panic => panic!("index 7 is out of range"),
        }
    }
}

impl Accumulator for &FaultyDevice {
    fn add(&mut self, _: &Backprojection) -> Result<()> {
        self.fail()
    }

    fn finish(self: Box<Self>) -> Result<Vec<VoxelSum>> {
        self.fail()
    }
}

impl Device for FaultyDevice {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn memory_in_use_bytes(&self) -> u64 {
        0
    }

    fn load_movie<'a>(&'a self, _: MovieSource<'a>, _: Option<&'a Arc<Image>>) -> Result<Box<dyn LoadedMovie + 'a>> {
        self.fail()
    }

    fn load_network(&self, _: &[Layer], _: &[f32]) -> Result<Box<dyn LoadedNetwork>> {
        self.fail()
    }

    fn match_particles(&self, _: &Matching) -> Result<Matches> {
        self.fail()
    }

    fn fit_poses(&self, _: &Fitting) -> Result<Vec<Fit>> {
        self.fail()
    }

    fn sample_boxes(&self, _: &Sampling) -> Result<Vec<Vec<u32>>> {
        self.fail()
    }

    fn accumulator(&self, _: Grid) -> Box<dyn Accumulator + '_> {
        Box::new(self)
    }

    fn filtered(&self, _: &Image, _: &[f32]) -> Result<Image> {
        self.fail()
    }

    fn spectrum(&self, _: &Image) -> Result<Spectrum> {
        self.fail()
    }

    fn load_image<'a>(&self, _: Cow<'a, Image>) -> Result<Box<dyn LoadedImage + 'a>> {
        self.fail()
    }

    fn match_templates(&self, _: &Image, _: &Templates) -> Result<Vec<Match>> {
        self.fail()
    }

    fn sum_classes(&self, _: &Averaging) -> Result<Vec<Image>> {
        self.fail()
    }
}

/// Returns the status at the end, and the warnings.
fn run_on_a_faulty_gpu(root: &Path, fault: Fault, flags: Settings) -> (Status, String) {
    let (working_folder, settings) = (WorkingFolder::new(root).unwrap(), Layers { flags, ..Layers::default() });
    let request = Request { working_folder, inputs: vec!["Movies".into()], out: "out".into(), settings };
    let faulty = |id: &str, kind| -> Arc<dyn Device> {
        let (id, name, backend) = (id.to_owned(), String::new(), String::new());
        Arc::new(FaultyDevice(DeviceInfo { id, name, kind, backend, memory_bytes: None }, fault))
    };
    let mut devices = vec![faulty("gpu0", DeviceKind::DiscreteGpu)];
    devices.extend((fault == Fault::Panic).then(|| faulty("cpu", DeviceKind::Cpu)));

    let (sender, events) = std::sync::mpsc::channel();
    let tell = move |event| sender.send(event).unwrap();
    let ending = Session::start_on(devices, Plan::new(&request).unwrap(), tell).unwrap().wait();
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
        run_on_a_faulty_gpu(root.path(), Fault::Lost, Settings { until: Some("ctf".into()), ..Settings::default() });
    assert_eq!((status.done, status.devices[0].id.as_str()), (12, "cpu"));
    assert!(warnings.contains("it was lost; the CPU redoes") && warnings.contains("gpu0 keeps failing"), "{warnings}");
}

#[test]
fn the_cpu_learns_the_models_that_a_lost_gpu_could_not() {
    let (root, recipe) =
        (tempfile::tempdir().unwrap(), Recipe { size: Size::square(1024), frames: 4, ..Recipe::default() });
    write_dataset(&recipe, 1, root.path(), |_| ()).unwrap();
    let flags = Settings {
        training_steps: Some(1),
        diameter: Some(130.0),
        until: Some("extract".into()),
        ..Settings::default()
    };
    let (status, _) = run_on_a_faulty_gpu(root.path(), Fault::Lost, flags);
    assert!(status.done == 1 && status.particles > Some(10), "{status:?}");
}

#[test]
fn a_panic_on_the_thread_of_a_gpu_is_not_blamed_on_the_gpu() {
    let (root, recipe) =
        (tempfile::tempdir().unwrap(), Recipe { size: Size::square(128), frames: 4, ..Recipe::default() });
    write_dataset(&recipe, 6, root.path(), |_| ()).unwrap();
    let flags = Settings { until: Some("ctf".into()), ..Settings::default() };
    let (status, warnings) = run_on_a_faulty_gpu(root.path(), Fault::Panic, flags);
    assert_eq!((status.done, status.failed), (0, 6));
    let reason = status.items[0].reason.as_deref().unwrap();
    assert!(reason.contains("a bug in Nilas") && reason.contains("index 7 is out of range"), "{reason}");
    assert!(warnings.contains("ended in a panic (index 7 is out of range); the CPU tries it again"), "{warnings}");
    assert!(!warnings.contains("gpu0 keeps failing") && !warnings.contains("the card"), "{warnings}");
}
