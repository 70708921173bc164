//! Choosing and opening the devices of a run.

use std::sync::Arc;

use nilas_kernels::{Device, DeviceInfo, DeviceKind, DeviceOptions, list_devices, open_device};

use nilas_project::{DeviceChoice, Error, Layers, Result};

pub(crate) const CPU: &str = "cpu";
/// This is the one warning that is about the machine, and not about something that has gone wrong.
pub const NO_GPU: &str = "no usable GPU was found, so the CPU does the work";

/// Starts the graphics drivers during `work`, as that takes a good part of a second.
pub fn waking_drivers<T>(choice: &DeviceChoice, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        if !is_only_cpu(choice) {
            scope.spawn(list_devices);
        }
        work()
    })
}

fn is_only_cpu(choice: &DeviceChoice) -> bool {
    matches!(choice, DeviceChoice::Named(ids) if ids.iter().all(|id| id == CPU))
}

pub(crate) fn options_in(settings: &Layers) -> DeviceOptions {
    options_with(settings.given(|it| it.gpu_memory))
}

fn options_with(gpu_memory_gb: Option<f64>) -> DeviceOptions {
    DeviceOptions { gpu_memory_bytes: gpu_memory_gb.map(|gigabytes| (gigabytes * 1e9) as u64) }
}

/// Opens the devices side by side. `warn` is told of each that `auto` had to do without.
pub fn open(choice: &DeviceChoice, options: &DeviceOptions, warn: impl Fn(String)) -> Result<Vec<Arc<dyn Device>>> {
    // Listing starts the graphics drivers, which a run on the CPU has no use for.
    let ids = if is_only_cpu(choice) { vec![CPU.to_owned()] } else { chosen_ids(choice, &list_devices())? };
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = ids.iter().map(|id| scope.spawn(|| open_device(id, options))).collect();
        threads.into_iter().map(|thread| thread.join().expect("opening a device does not panic")).collect()
    });
    let mut devices = Vec::new();
    for result in results {
        match result {
            Ok(device) => devices.push(device),
            Err(error) if *choice == DeviceChoice::Auto => warn(error.to_string()),
            Err(error) => return Err(error.into()),
        }
    }
    if *choice == DeviceChoice::Auto && devices.iter().all(|device| device.info().id == CPU) {
        warn(NO_GPU.to_owned());
    }
    Ok(devices)
}

/// Opens the devices among which a job is shared. They are the GPUs that are named, or else the first device that a run
/// would use and the others of its model.
pub fn open_for_job(
    choice: &DeviceChoice,
    gpu_memory_gb: Option<f64>,
    warn: impl Fn(String),
) -> Result<Vec<Arc<dyn Device>>> {
    let mut devices = open(choice, &options_with(gpu_memory_gb), warn)?;
    if *choice == DeviceChoice::Auto || devices[0].info().id == CPU {
        return Ok(of_same_model(devices[0].as_ref(), &devices));
    }
    devices.retain(|device| device.info().id != CPU);
    devices.sort_by_key(|device| device.info().id.clone());
    Ok(devices)
}

/// Gives the ids of the devices that a run would use.
pub fn chosen_ids(choice: &DeviceChoice, present: &[DeviceInfo]) -> Result<Vec<String>> {
    let DeviceChoice::Named(wanted) = choice else {
        let is_real = |info: &&DeviceInfo| info.kind != DeviceKind::SoftwareGpu;
        return Ok(present.iter().filter(is_real).map(|info| info.id.clone()).collect());
    };
    let mut ids = Vec::new();
    for id in wanted {
        let found = present.iter().find(|info| info.id == *id || (id == "gpu" && info.kind != DeviceKind::Cpu));
        let Some(info) = found else {
            let names: Vec<_> = present.iter().map(|info| format!("{} ({})", info.id, info.name)).collect();
            return Err(Error::InvalidInput(format!("--device {id}: this machine has only {}", names.join(", "))));
        };
        if !ids.contains(&info.id) {
            ids.push(info.id.clone());
        }
    }
    Ok(ids)
}

/// Returns the devices of one model, in the order of their ids. Equal shares keep them equally busy, and give the same
/// bytes each time.
pub(crate) fn of_same_model<'a>(
    best: &dyn Device,
    devices: impl IntoIterator<Item = &'a Arc<dyn Device>>,
) -> Vec<Arc<dyn Device>> {
    let mut twins: Vec<_> =
        devices.into_iter().filter(|device| device.info().name == best.info().name).cloned().collect();
    twins.sort_by_key(|device| device.info().id.clone());
    twins
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(choice: &str, kinds: &[DeviceKind]) -> Result<Vec<String>> {
        let info = |(index, &kind): (usize, &DeviceKind)| {
            let id = if kind == DeviceKind::Cpu { CPU.to_owned() } else { format!("gpu{index}") };
            DeviceInfo { id, name: String::new(), kind, backend: String::new(), memory_bytes: None }
        };
        chosen_ids(&choice.parse().unwrap(), &kinds.iter().enumerate().map(info).collect::<Vec<_>>())
    }

    #[test]
    fn auto_takes_every_real_device_and_naming_takes_a_software_one() {
        use DeviceKind::{Cpu, DiscreteGpu, IntegratedGpu, SoftwareGpu};
        assert_eq!(choose("auto", &[DiscreteGpu, IntegratedGpu, SoftwareGpu, Cpu]).unwrap(), ["gpu0", "gpu1", "cpu"]);
        assert_eq!(choose("auto", &[SoftwareGpu, Cpu]).unwrap(), ["cpu"]);
        assert_eq!(choose("gpu, cpu,gpu0", &[SoftwareGpu, Cpu]).unwrap(), ["gpu0", "cpu"]);
        assert!(choose("gpu", &[Cpu]).unwrap_err().to_string().contains("has only cpu"));
    }
}
