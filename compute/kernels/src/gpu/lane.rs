//! The one line of commands into a device: recording, compiling, submitting, and the faults that come back.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::NoUninit;
use nilas_formats::Image;
use nilas_shaders::Kernel;

use super::adapter::Caps;
use super::fft_lines::LinePlan;
use super::memory::{Array, LINE_ALIGNMENT, Pool, View};
use super::transfer::Staging;
use crate::lock;
use crate::{Error, Result, TransferTimes};

pub struct Lane {
    pub device: wgpu::Device,
    pub caps: Caps,
    pub pool: Pool,
    pub staging: Staging,
    pub plans: HashMap<usize, Arc<LinePlan>>,
    /// The gain reference of the last movie, and its copy on the device.
    pub gain: Option<(Arc<Image>, Arc<Array>)>,
    pub times: Arc<Mutex<TransferTimes>>,
    name: String,
    queue: wgpu::Queue,
    /// Held back until they are submitted, so that the pipelines they lack compile side by side.
    commands: Vec<Command>,
    pipelines: HashMap<Kernel, wgpu::ComputePipeline>,
    /// The first fault since the last check.
    fault: Arc<Mutex<Option<Error>>>,
    /// Why the device was lost, from which there is no recovery.
    loss: Arc<OnceLock<String>>,
}

enum Command {
    Dispatch(Dispatch),
    Copy { from: View, to: View },
    Clear(View),
}

struct Dispatch {
    kernel: Kernel,
    bindings: Vec<View>,
    params: Vec<u32>,
    groups: [usize; 3],
}

/// The 32-bit words of a kernel's `Params`, from `usize`, `bool` and `f32` values.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::gpu::lane::Word::word($value)),*] };
}
pub(super) use params;

pub trait Word {
    fn word(self) -> u32;
}

impl Word for usize {
    fn word(self) -> u32 {
        self.try_into().expect("images have under 2³² pixels")
    }
}

impl Word for bool {
    fn word(self) -> u32 {
        self.into()
    }
}

impl Word for f32 {
    fn word(self) -> u32 {
        self.to_bits()
    }
}

impl Lane {
    pub fn new(name: String, device: wgpu::Device, queue: wgpu::Queue, caps: Caps) -> Self {
        let fault = Arc::new(Mutex::new(None));
        let (first, device_name) = (fault.clone(), name.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            let device = device_name.clone();
            lock(&first).get_or_insert(match error {
                wgpu::Error::OutOfMemory { .. } => Error::OutOfMemory { device },
                other => Error::Failed { device, cause: other.to_string() },
            });
        }));
        let loss = Arc::new(OnceLock::new());
        let reported = loss.clone();
        device.set_device_lost_callback(move |_, message| drop(reported.set(message)));
        let (pool, staging, plans, times, commands, pipelines) = Default::default();
        Self { device, caps, pool, staging, plans, gain: None, times, name, queue, commands, pipelines, fault, loss }
    }

    /// Drops all that a fault may have left invalid, so that the next movie starts clean.
    pub fn recover(&mut self) {
        (self.staging, self.plans, self.gain, self.commands, self.pipelines) = Default::default();
        self.pool.shrink_to(0);
        *lock(&self.fault) = None;
    }

    /// The first fault that the device reported, which is the cause of any later one, or else this cause.
    pub fn failure(&self, cause: impl ToString) -> Error {
        self.check().err().unwrap_or_else(|| Error::Failed { device: self.name.clone(), cause: cause.to_string() })
    }

    /// How many lines of an array make a piece that can be bound.
    pub fn lines_per_piece(&self, line_bytes: usize) -> usize {
        (self.caps.piece_bytes / line_bytes / LINE_ALIGNMENT).max(1) * LINE_ALIGNMENT
    }

    /// An array with whatever its last user left in it.
    pub fn array(&mut self, bytes: usize) -> Result<Array> {
        if let Some(array) = self.pool.reuse(bytes) {
            return Ok(array);
        }
        let capacity = Pool::capacity_for(bytes);
        let spare = self.pool.shrink_to(self.caps.budget_bytes.saturating_sub(capacity));
        if !spare.is_empty() {
            self.finish()?;
            spare.iter().for_each(wgpu::Buffer::destroy);
            self.finish()?;
        }
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        Ok(self.pool.adopt(self.buffer(capacity, usage)?, bytes))
    }

    pub fn zeros(&mut self, bytes: usize) -> Result<Array> {
        let array = self.array(bytes)?;
        self.commands.push(Command::Clear(array.all()));
        Ok(array)
    }

    /// A small read-only array. It is outside the pool, as it is filled ahead of all recorded commands.
    pub fn table<T: NoUninit>(&self, values: &[T]) -> Result<View> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let buffer = self.buffer(bytes.len(), wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST)?;
        self.queue.write_buffer(&buffer, 0, bytes);
        Ok(View { buffer, bytes: 0..bytes.len() })
    }

    pub fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation: false };
        let buffer = self.device.create_buffer(&descriptor);
        self.check().map(|()| buffer)
    }

    pub fn dispatch(&mut self, kernel: Kernel, bindings: &[View], params: Vec<u32>, groups: [usize; 3]) {
        self.commands.push(Command::Dispatch(Dispatch { kernel, bindings: bindings.to_vec(), params, groups }));
    }

    pub fn copy(&mut self, from: View, to: View) {
        self.commands.push(Command::Copy { from, to });
    }

    pub fn submit(&mut self) -> Result<wgpu::SubmissionIndex> {
        self.compile_missing();
        self.check()?;
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for command in std::mem::take(&mut self.commands) {
            match command {
                Command::Dispatch(dispatch) => self.encode(&dispatch, &mut encoder),
                Command::Copy { from, to } => {
                    let [from_start, to_start, bytes] =
                        [from.bytes.start, to.bytes.start, from.bytes.len()].map(|at| at as u64);
                    encoder.copy_buffer_to_buffer(&from.buffer, from_start, &to.buffer, to_start, bytes);
                }
                Command::Clear(view) => {
                    encoder.clear_buffer(&view.buffer, view.bytes.start as u64, Some(view.bytes.len() as u64))
                }
            }
        }
        let index = self.queue.submit([encoder.finish()]);
        self.check().map(|()| index)
    }

    /// Long stages call this as they go: a driver may reset a device whose submission runs for seconds.
    pub fn submit_any(&mut self) -> Result<()> {
        if self.commands.is_empty() { Ok(()) } else { self.submit().map(drop) }
    }

    pub fn wait_for(&self, index: wgpu::SubmissionIndex) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: Some(index), timeout: None };
        self.device.poll(wait).map_err(|error| self.failure(error))?;
        self.check()
    }

    /// Runs all that is recorded, and waits for it.
    pub fn finish(&mut self) -> Result<()> {
        let index = self.submit()?;
        self.wait_for(index)
    }

    fn check(&self) -> Result<()> {
        if let Some(message) = self.loss.get() {
            return Err(Error::Failed { device: self.name.clone(), cause: format!("it was lost: {message}") });
        }
        lock(&self.fault).take().map_or(Ok(()), Err)
    }

    fn encode(&self, dispatch: &Dispatch, encoder: &mut wgpu::CommandEncoder) {
        let pipeline = &self.pipelines[&dispatch.kernel];
        let entries: Vec<_> = (0..)
            .zip(&dispatch.bindings)
            .map(|(binding, view)| {
                let size = wgpu::BufferSize::new(view.bytes.len() as u64);
                let range = wgpu::BufferBinding { buffer: &view.buffer, offset: view.bytes.start as u64, size };
                wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range) }
            })
            .collect();
        let layout = pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.set_immediates(0, bytemuck::cast_slice(&dispatch.params));
        let [x, y, z] = dispatch.groups.map(Word::word);
        pass.dispatch_workgroups(x, y, z);
    }

    fn compile_missing(&mut self) {
        let kernels = self.commands.iter().filter_map(|command| match command {
            Command::Dispatch(dispatch) => Some(dispatch.kernel),
            _ => None,
        });
        let missing: HashSet<_> = kernels.filter(|kernel| !self.pipelines.contains_key(kernel)).collect();
        let device = &self.device;
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                missing.into_iter().map(|kernel| scope.spawn(move || (kernel, compile(device, kernel)))).collect();
            self.pipelines.extend(threads.into_iter().map(|thread| thread.join().expect("compiling does not panic")));
        });
    }
}

#[expect(unsafe_code, reason = "wgpu's guard against endless loops keeps drivers from unrolling the FFT")]
fn compile(device: &wgpu::Device, kernel: Kernel) -> wgpu::ComputePipeline {
    let label = format!("{kernel:?}");
    let source =
        wgpu::ShaderModuleDescriptor { label: Some(&label), source: wgpu::ShaderSource::Wgsl(kernel.source().into()) };
    let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    // SAFETY: every loop in our kernels counts up or down to a bound. Array accesses stay checked.
    let module = unsafe { device.create_shader_module_trusted(source, checks) };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(&label),
        layout: None,
        module: &module,
        entry_point: Some(kernel.entry_point()),
        // Every kernel writes its workgroup memory before it reads it.
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    })
}
