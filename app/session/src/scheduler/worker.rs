//! One device's threads. Some load an input each, and hand it to the others, which take it through its stages.

use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use nilas_kernels::{Device, DeviceKind};
use nilas_project::{Commit, Outcome, Record, Result, Results, Work};

use super::cores::Cores;
use super::dispatch::Turn;
use super::shared::Shared;
use super::task::{Opened, Task, unix_seconds};
use crate::Event;
use crate::memory::Reservation;
use crate::micrograph::{Loaded, Workspace};
use crate::pending::PendingInput;

type Unfinished<'a> = (Task<(Results, Option<Loaded>, Reservation)>, Turn<'a, Task<Opened>>);

pub(super) fn work(shared: &Shared, device: &dyn Device) {
    shared.emit(Event::DeviceReady(device.info().clone()));
    let (loaders, finishers) = thread_counts(device, rayon::current_num_threads() / shared.queue.gpus_on().max(1));
    std::thread::scope(|scope| {
        let (to_finish, loaded) = crossbeam_channel::bounded(0);
        for _ in 0..finishers {
            let loaded = loaded.clone();
            scope.spawn(move || finish_all(shared, device, &loaded));
        }
        for _ in 0..loaders {
            let to_finish = to_finish.clone();
            scope.spawn(move || load_all(shared, device, &to_finish));
        }
    });
}

/// Gives how many threads load inputs, and how many finish them. Each movie has serial steps on the host, so a fast
/// device needs several at once. More than the cores can serve would only fill memory.
fn thread_counts(device: &dyn Device, cores: usize) -> (usize, usize) {
    let most = device.max_concurrent_movies();
    // With two loaders, one movie is read while the other is worked on. Those of a GPU often wait for it.
    match device.info().kind {
        DeviceKind::Cpu => (most, (cores / 2).clamp(1, most)),
        _ => ((cores + 1).max(2).min(most), cores.clamp(1, 2 * most)),
    }
}

fn load_all<'a>(shared: &'a Shared, device: &'a dyn Device, to_finish: &Sender<Unfinished<'a>>) {
    let (info, mut cores) = (device.info(), Cores::new(shared, device));
    while let Some((mut task, turn)) = shared.queue.take(&info.id) {
        shared.emit(Event::Started { name: task.pending.name.clone(), device_id: info.id.clone() });
        (task.work.device_id, task.work.device_name) = (info.id.clone(), info.name.clone());
        let load = |_: &_, work: &mut Work, Opened { results, pixels, memory }| {
            let loaded =
                pixels.map(|pixels| (shared.pipeline.load)(&shared.context, device, pixels, &results, &mut work.times));
            if let Some(Ok(Loaded::Corrected { warnings, .. })) = &loaded {
                warnings.iter().for_each(|text| shared.warn(text.clone()));
            }
            Ok((results, loaded.transpose()?, memory))
        };
        match cores.run(|| task.step(load)) {
            Ok(task) => to_finish.send((task, turn)).expect("the threads that finish outlive this loop"),
            Err(failure) => shared.send(*failure),
        }
    }
}

fn finish_all(shared: &Shared, device: &dyn Device, loaded: &Receiver<Unfinished>) {
    let mut cores = Cores::for_later_stages(shared, device);
    for (task, turn) in loaded {
        let step = |pending: &_, work: &mut _, (results, loaded, _memory)| {
            finish(shared, device, pending, work, (results, loaded))
        };
        match cores.run(|| task.step(step)) {
            Ok(Task { pending, payload: (record, commit), .. }) => {
                turn.end_in_success();
                shared.committer.submit(pending, record, commit);
            }
            Err(failure) => shared.send(*failure),
        }
    }
}

/// Takes the input through every stage that does not wait for a model, and writes its files under hidden names.
fn finish(
    shared: &Shared,
    device: &dyn Device,
    pending: &PendingInput,
    work: &mut Work,
    start: (Results, Option<Loaded>),
) -> Result<(Record, Commit)> {
    let (pipeline, context) = (shared.pipeline, &*shared.context);
    let mut workspace = Workspace::new(context, device, pending, &mut work.times, start);
    match workspace.loaded {
        Some(_) => pipeline.stages[0].run(&mut workspace)?,
        None => workspace.motion_field = Record::read_motion_field(&context.location.folder, &pending.name)?,
    }
    while let Some(stage) = pipeline.next_stage(context, &workspace.results) {
        let start = Instant::now();
        stage.run(&mut workspace)?;
        log::debug!("{}: {} took {:.1?}", pending.name, stage.name(), start.elapsed());
    }
    let Workspace { mut results, files, motion_field, .. } = workspace;
    results.is_waiting = !pipeline.stages_left(context, &results).is_empty();
    results.work.push(Work { finished_unix_s: unix_seconds(), ..work.clone() });

    let record =
        |results| Record::new(pending.name.clone(), pending.input.path.clone(), context.run, Outcome::Done(results));
    let kept_stages = pending.kept.as_ref().map(|kept| kept.stages()).unwrap_or_default();
    let stale = pipeline.stages.iter().filter(|stage| !kept_stages.contains(&stage.name())).flat_map(|it| it.outputs());
    let (kept, record) = (pending.kept.clone().map(record), record(Box::new(results)));
    Commit::new(files, kept.as_ref(), (&record, motion_field.as_ref()), stale.copied()).map(|commit| (record, commit))
}
