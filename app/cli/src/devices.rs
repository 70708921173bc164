//! `nilas devices`.

use nilas_kernels::{DeviceInfo, DeviceKind, list_devices};

use crate::output::{print, print_json, table};

/// List the GPUs and the CPU, with the ids that --device takes
#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<()> {
        let devices = list_devices();
        if self.json {
            return print_json(&devices);
        }
        let heading = ["id", "name", "kind", "memory", "back end"].map(str::to_owned).to_vec();
        print(&table(&[heading].into_iter().chain(devices.into_iter().map(row)).collect::<Vec<_>>(), |_| false))
    }
}

fn row(device: DeviceInfo) -> Vec<String> {
    let kind = match device.kind {
        DeviceKind::DiscreteGpu => "GPU",
        DeviceKind::IntegratedGpu => "integrated GPU",
        DeviceKind::SoftwareGpu => "software GPU, used only if named",
        DeviceKind::Cpu => "CPU",
    };
    let memory = device.memory_bytes.map_or("-".to_owned(), |bytes| format!("{:.1} GB", bytes as f64 / 1e9));
    vec![device.id, device.name, kind.to_owned(), memory, device.backend]
}
