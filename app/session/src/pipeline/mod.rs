//! A running session. Different inputs are opened, corrected and finished at the same time:
//!
//! ```text
//! reader ── one queue ──┬─ device: motion ── finishers: later stages, files, record ─┬─ coordinator: lists, events
//!   │                   └─ device: motion ── finishers ──────────────────────────────┘      │
//!   └───────── backlog ───────── schedule: holds inputs until a lesson gives their model ───┘
//! ```
//!
//! Every hand-over waits for its taker, so the inputs in memory are those that some thread is working on.

mod backlog;
mod coordinator;
mod cores;
mod crew;
mod dispatch;
mod events;
mod finish;
mod lesson;
mod live;
mod pace;
mod reader;
mod revisions;
mod roster;
mod schedule;
mod sorter;
mod task;
mod worker;

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use coordinator::Coordinator;
use crossbeam_channel::Sender;
use dispatch::Dispatch;
pub use events::{Command, Ending, Event};
use nilas_kernels::{Device, DeviceOptions};
use schedule::Schedule;
use task::{Report, Task};

use crate::plan::{Context, Job};
use crate::{Plan, Result};

pub struct Session {
    shared: Arc<Shared>,
    coordinator: JoinHandle<Ending>,
}

/// Sends commands from any thread. After the end they are ignored.
#[derive(Clone)]
pub struct Controller(Sender<Report>);

/// What the threads of a session have in common.
struct Shared {
    context: Arc<Context>,
    queue: Dispatch<Task<reader::Loaded>>,
    reports: Sender<Report>,
    devices: Mutex<Vec<Arc<dyn Device>>>,
}

impl Session {
    /// Opens the devices, prepares the results folder, and returns once the work is under way. A device or a gain
    /// reference that cannot be opened leaves the folder untouched.
    ///
    /// `on_event` is called on the session's own thread, and should be quick.
    pub fn start(plan: Plan, on_event: impl FnMut(Event) + Send + 'static) -> Result<Self> {
        Self::start_on(Vec::new(), plan, on_event)
    }

    /// With devices that are open already. If there are none, it opens those that the settings choose.
    pub fn start_on(
        devices: Vec<Arc<dyn Device>>,
        mut plan: Plan,
        on_event: impl FnMut(Event) + Send + 'static,
    ) -> Result<Self> {
        let (reports, inbox) = crossbeam_channel::unbounded();
        let shared = Arc::new(Shared {
            context: plan.context.clone(),
            queue: Dispatch::new(),
            reports,
            devices: Mutex::default(),
        });
        let ((intake, backlog), reading) = (backlog::open(), shared.clone());
        let mut schedule = Schedule::new(shared.clone(), intake);
        // A watch first sees that an input has arrived whole.
        let is_ready = |job: &&Job| job.kept.is_some() || !shared.context.is_watching();
        plan.jobs.iter().filter(is_ready).cloned().for_each(|job| schedule.add(job));
        std::thread::spawn(move || reader::read_all(&reading, &backlog));

        let prepare = || {
            let (choice, warn) = (shared.context.settings.value(|it| it.device.clone()), |text| shared.warn(text));
            let (devices, detectors) = std::thread::scope(|scope| {
                let detectors = scope.spawn(|| plan.load_detector());
                let devices =
                    if devices.is_empty() { choice.open(&shared.device_options(), warn) } else { Ok(devices) };
                (devices, detectors.join().expect("loading a gain reference does not panic"))
            });
            detectors?.into_iter().for_each(warn);
            let devices = devices?;
            Ok((devices, plan.enter_folder()?))
        };
        let (devices, (ledger, leases)) = prepare().inspect_err(|_: &crate::Error| shared.queue.close())?;

        let coordinator = Coordinator::new(shared.clone(), ledger, leases, plan, schedule, Box::new(on_event));
        Ok(Self { shared, coordinator: std::thread::spawn(move || coordinator.run(devices, &inbox)) })
    }

    pub fn controller(&self) -> Controller {
        Controller(self.shared.reports.clone())
    }

    /// For each device that the run has opened, by its id.
    pub fn memory_in_use_bytes(&self) -> Vec<(String, u64)> {
        self.shared.devices().iter().map(|device| (device.info().id.clone(), device.memory_in_use_bytes())).collect()
    }

    pub fn wait(self) -> Ending {
        self.coordinator.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Controller {
    pub fn send(&self, command: Command) {
        self.0.send(Report::Command(command)).ok();
    }
}

impl Shared {
    /// A report that comes after the end has no one to hear it.
    fn report(&self, report: Report) {
        self.reports.send(report).ok();
    }

    fn warn(&self, text: String) {
        self.tell(Event::Warning(text));
    }

    fn tell(&self, event: Event) {
        self.report(Report::Event(event));
    }

    fn devices(&self) -> MutexGuard<'_, Vec<Arc<dyn Device>>> {
        self.devices.lock().expect("no holder panics")
    }

    fn enlist(&self, device: &Arc<dyn Device>) {
        self.devices().push(device.clone());
        self.queue.join(&device.info().id, device.info().kind);
    }

    fn device_options(&self) -> DeviceOptions {
        let gigabytes = self.context.settings.get(|it| it.gpu_memory);
        DeviceOptions { gpu_memory_bytes: gigabytes.map(|gigabytes| (gigabytes.value * 1e9) as u64) }
    }
}
