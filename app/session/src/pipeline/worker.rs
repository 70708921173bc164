//! One device's thread, which corrects a movie at a time and hands the sums to its finishers.

use nilas_formats::Movie;
use nilas_kernels::Device;
use nilas_stages::motion::{self, MotionError, MotionSettings};

use super::finish::{Finisher, Made};
use super::reader::{Loaded, Pixels};
use super::task::timed;
use super::{Event, Report, Shared, Task};
use crate::{Error, Result, Results, Times};

/// Much of the later stages and of writing is serial, so a fast device needs several at once. Each holds a movie's sums.
const MOST_FINISHERS: usize = 4;
const THREADS_PER_FINISHER: usize = 4;

pub(super) fn work(shared: &Shared, device: &dyn Device) {
    let info = device.info();
    shared.tell(Event::DeviceReady(info.clone()));
    std::thread::scope(|scope| {
        let (to_finishers, made) = crossbeam_channel::bounded(0);
        for _ in 0..(rayon::current_num_threads() / THREADS_PER_FINISHER).clamp(1, MOST_FINISHERS) {
            let made = made.clone();
            scope.spawn(move || made.iter().for_each(|task| finish(shared, device, task)));
        }
        while let Some(mut task) = shared.queue.take(&info.id) {
            shared.tell(Event::Started { name: task.job.name.clone(), device_id: info.id.clone() });
            (task.work.device_id, task.work.device_name) = (info.id.clone(), info.name.clone());
            if let Some(task) = task.step(shared, |_, work, loaded| make(shared, device, loaded, &mut work.times)) {
                to_finishers.send(task).expect("the finishers outlive this loop");
            }
        }
    });
}

fn finish(shared: &Shared, device: &dyn Device, task: Task<(Results, Made)>) {
    let finished = task.step(shared, |job, work, (results, made)| {
        Finisher::new(&shared.context, device, job, work, results).run(made)
    });
    if let Some(task) = finished {
        shared.report(Report::Done(task.job, task.payload));
    }
}

fn make(shared: &Shared, device: &dyn Device, loaded: Loaded, times: &mut Times) -> Result<(Results, Made)> {
    let made = match loaded.pixels {
        Pixels::Movie(buffer) => correct(shared, device, &buffer, &loaded.results, times)?,
        Pixels::Micrograph(image) => Made::Micrograph(image),
        Pixels::NotNeeded => Made::Earlier,
    };
    Ok((loaded.results, made))
}

fn correct(shared: &Shared, device: &dyn Device, movie: &Movie, results: &Results, times: &mut Times) -> Result<Made> {
    let (context, sum) = (&shared.context, &results.recipe.sum);
    let recipe = sum.movie.as_ref().expect("it was read as a movie");
    let detector = recipe.detector.as_ref().map(|recipe| context.detectors.load(context, recipe));
    let detector = detector.transpose()?.unwrap_or_default();
    detector.warnings.iter().for_each(|text| shared.warn(text.clone()));
    let settings = MotionSettings {
        pixel_size_a: sum.pixel_size_a,
        voltage_kv: recipe.voltage_kv,
        frame_doses: recipe.frame_doses.clone(),
        pre_exposure: recipe.pre_exposure,
        frames: recipe.frames.clone(),
        bin: recipe.bin,
        full_size_halves: context.settings.value(|it| it.save_halves),
    };
    let (uploads_before, mut motion_s) = (device.transfer_times().upload, 0.0);
    let corrected = timed(&mut motion_s, || motion::correct(device, movie, &detector.detector, &settings));
    times.upload_s = (device.transfer_times().upload - uploads_before).as_secs_f64().min(motion_s);
    times.compute_s = motion_s - times.upload_s;
    match corrected {
        Ok(corrected) => Ok(Made::Corrected(Box::new(corrected), detector.warnings.clone())),
        Err(MotionError::NoSignal) => Ok(Made::Nothing),
        Err(MotionError::Unfit(cause)) => Err(Error::Unfit(cause)),
        Err(MotionError::Device(error)) => Err(error.into()),
    }
}
