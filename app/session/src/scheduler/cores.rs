//! The cores that a device's thread computes on. Beside a GPU, the CPU device gets only those that would lie idle.

use nilas_kernels::{Device, DeviceKind};
use rayon::{ThreadPool, ThreadPoolBuilder};
use thread_priority::{ThreadPriority, set_current_thread_priority};

use super::shared::Shared;

pub(super) struct Cores<'a> {
    shared: &'a Shared,
    is_cpu: bool,
    /// This pool is this thread's own. In a shared pool, one input's step could start inside another's, and wait for a
    /// lock that the other holds. For the CPU device it has the lowest priority.
    own: Option<ThreadPool>,
}

impl<'a> Cores<'a> {
    pub fn new(shared: &'a Shared, device: &dyn Device) -> Self {
        Self { shared, is_cpu: device.info().kind == DeviceKind::Cpu, own: None }
    }

    /// A GPU's later stages leave the host only short loops, which take less work on one core than handed round a pool.
    pub fn for_later_stages(shared: &'a Shared, device: &dyn Device) -> Self {
        let cores = Self::new(shared, device);
        Self { own: (!cores.is_cpu).then(|| ThreadPoolBuilder::new().num_threads(1).build().ok()).flatten(), ..cores }
    }

    pub fn run<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        let must_yield = self.is_cpu && self.shared.queue.has_busy_gpu();
        if must_yield && self.own.is_none() {
            let lower = |_| set_current_thread_priority(ThreadPriority::Min).unwrap_or_else(|it| log::debug!("{it}"));
            let builder = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
            self.own = builder.start_handler(lower).build().ok();
        }
        match self.own.as_ref().filter(|_| must_yield || !self.is_cpu) {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
