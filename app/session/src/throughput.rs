//! How fast each device has worked, from the times that its records hold.

use crate::{Times, Work};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Throughput {
    pub id: String,
    pub name: String,
    pub movies: usize,
    /// Summed over the movies. These overlap, so they add up to more than the time that passed.
    pub times: Times,
    /// The time during which it had a movie anywhere between reading and writing.
    pub busy_s: f64,
    busy_until_unix_s: f64,
}

impl Throughput {
    pub fn movies_per_hour(&self) -> f64 {
        3600.0 * self.movies as f64 / self.busy_s.max(1e-3)
    }

    /// Adds to the device's entry, or makes one. Work must come in about the order in which it was done.
    pub(crate) fn tally(devices: &mut Vec<Self>, work: &Work) {
        let known = devices.iter().position(|device| device.id == work.device_id && device.name == work.device_name);
        let index = known.unwrap_or_else(|| {
            devices.push(Self { id: work.device_id.clone(), name: work.device_name.clone(), ..Self::default() });
            devices.len() - 1
        });
        let device = &mut devices[index];
        device.movies += 1;
        device.times += work.times;
        device.busy_s += (work.finished_unix_s - work.started_unix_s.max(device.busy_until_unix_s)).max(0.0);
        device.busy_until_unix_s = device.busy_until_unix_s.max(work.finished_unix_s);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_counts_once_and_the_time_between_runs_not_at_all() {
        let mut devices = Vec::new();
        for (started_unix_s, finished_unix_s) in [(100.0, 110.0), (105.0, 120.0), (5000.0, 5010.0)] {
            Throughput::tally(&mut devices, &Work { started_unix_s, finished_unix_s, ..Work::default() });
        }
        assert_eq!((devices.len(), devices[0].movies, devices[0].movies_per_hour()), (1, 3, 360.0));
    }
}
