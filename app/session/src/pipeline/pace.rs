//! How fast each device works, and so whether it should take an input or leave it to a faster one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nilas_kernels::DeviceKind;

/// Seconds for each pixel of each frame, until a device has finished an input: about what a large card, a laptop's
/// built-in GPU and one core take. Beside a GPU, the CPU is left about half of the cores.
const DISCRETE_GUESS_S: f64 = 0.15e-9;
const INTEGRATED_GUESS_S: f64 = 3e-9;
const CORE_GUESS_S: f64 = 2.0 * 13e-9;
/// A device's first input also compiles shaders and allocates.
const WARM_UP: Duration = Duration::from_secs(2);
/// What each finished input leaves of the earlier ones' weight.
const MEMORY: f64 = 0.85;
/// A slower device takes an input only if it could be this much slower again and still not be the last to end.
const MARGIN: f64 = 1.5;
/// One that is this many times slower than the faster ones together would cost them more, in cores and in the
/// memory's bandwidth, than it adds.
const MOST_SLOWER: f64 = 5.0;

/// Work is counted in pixels of frames.
#[derive(Default)]
pub(super) struct Paces {
    devices: HashMap<String, Pace>,
}

struct Pace {
    kind: DeviceKind,
    /// Taken, and not yet ended.
    load: u64,
    /// When it last began to work, or ended an input.
    since: Instant,
    /// Of the recent inputs.
    busy_s: f64,
    work: f64,
}

impl Pace {
    fn is_measured(&self) -> bool {
        self.work > 0.0
    }

    fn guess_s(&self) -> f64 {
        match self.kind {
            DeviceKind::DiscreteGpu => DISCRETE_GUESS_S,
            DeviceKind::IntegratedGpu => INTEGRATED_GUESS_S,
            DeviceKind::Cpu | DeviceKind::SoftwareGpu => CORE_GUESS_S / rayon::current_num_threads() as f64,
        }
    }

    fn seconds_a_pixel(&self) -> f64 {
        if self.is_measured() { self.busy_s / self.work } else { self.guess_s() }
    }
}

impl Paces {
    pub fn join(&mut self, id: &str, kind: DeviceKind) {
        self.devices.insert(id.to_owned(), Pace { kind, load: 0, since: Instant::now(), busy_s: 0.0, work: 0.0 });
    }

    pub fn leave(&mut self, id: &str) {
        self.devices.remove(id);
    }

    pub fn kinds(&self) -> impl Iterator<Item = (&str, DeviceKind)> {
        self.devices.iter().map(|(id, pace)| (id.as_str(), pace.kind))
    }

    pub fn note_start(&mut self, id: &str, work: u64, now: Instant) {
        let Some(pace) = self.devices.get_mut(id) else { return };
        if pace.load == 0 {
            pace.since = now;
        }
        pace.load += work;
    }

    /// An input that failed says nothing of the pace.
    pub fn note_end(&mut self, id: &str, work: u64, has_succeeded: bool, now: Instant) {
        let Some(pace) = self.devices.get_mut(id) else { return };
        pace.load -= work;
        if has_succeeded {
            let taken = now - std::mem::replace(&mut pace.since, now);
            let warm_s = taken.saturating_sub(WARM_UP).as_secs_f64().max(pace.guess_s() * work as f64);
            let is_warming = !pace.is_measured() && pace.kind < DeviceKind::SoftwareGpu;
            pace.busy_s = MEMORY * pace.busy_s + if is_warming { warm_s } else { taken.as_secs_f64() };
            pace.work = MEMORY * pace.work + work as f64;
        }
    }

    /// `waiting` counts the inputs behind this one, which are taken to be as large.
    pub fn should_take(&self, id: &str, work: u64, waiting: usize, is_on: impl Fn(&str) -> bool) -> bool {
        let Some(own) = self.devices.get(id) else { return false };
        let others = self.devices.iter().filter(|(other, _)| *other != id && is_on(other)).map(|(_, pace)| pace);
        // It would take the others' cores, and do a hundredth as much with them.
        let (is_real, own_s) = (|pace: &&Pace| pace.kind != DeviceKind::SoftwareGpu, own.seconds_a_pixel());
        if !is_real(&own) && others.clone().any(|pace| is_real(&pace)) {
            return false;
        }
        let is_faster = |pace: &&Pace| is_real(pace) == is_real(&own) && pace.seconds_a_pixel() < own_s;
        let faster: Vec<_> = others.filter(is_faster).collect();
        if faster.is_empty() {
            return true;
        }
        let together_s = faster.iter().map(|pace| pace.seconds_a_pixel().recip()).sum::<f64>().recip();
        let left_to_them = (waiting as u64 + 1) * work + faster.iter().map(|pace| pace.load).sum::<u64>();
        let ends_in_time = MARGIN * (own.load + work) as f64 * own_s <= left_to_them as f64 * together_s;
        let is_on_trial = !own.is_measured() && own.load > 0 && faster.iter().any(|pace| pace.kind != own.kind);
        // A card of its own needs no more of the host for each input than the others do.
        let is_apart = own.kind == DeviceKind::DiscreteGpu;
        ends_in_time && !is_on_trial && (is_apart || own_s <= MOST_SLOWER * together_s)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOVIE: u64 = 1_000_000_000;

    /// The seconds that a batch takes, and each device's movies, if they take so many seconds for one at a time.
    fn run_batch(devices: &[(DeviceKind, f64)], mut waiting: usize) -> (f64, Vec<usize>) {
        let (mut paces, start, mut now_s) = (Paces::default(), Instant::now(), 0.0);
        let (mut ends_s, mut done) = (vec![None; devices.len()], vec![0; devices.len()]);
        devices.iter().enumerate().for_each(|(at, &(kind, _))| paces.join(&at.to_string(), kind));
        loop {
            // The slowest asks first.
            for (at, (_, seconds)) in devices.iter().enumerate().rev() {
                if ends_s[at].is_none()
                    && waiting > 0
                    && paces.should_take(&at.to_string(), MOVIE, waiting - 1, |_| true)
                {
                    paces.note_start(&at.to_string(), MOVIE, start + Duration::from_secs_f64(now_s));
                    (ends_s[at], waiting) = (Some(now_s + seconds), waiting - 1);
                }
            }
            let busy = ends_s.iter().enumerate().filter_map(|(at, end_s)| Some((at, (*end_s)?)));
            let Some((at, end_s)) = busy.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            (now_s, ends_s[at], done[at]) = (end_s, None, done[at] + 1);
            paces.note_end(&at.to_string(), MOVIE, true, start + Duration::from_secs_f64(now_s));
        }
        assert_eq!(waiting, 0, "some were left to nobody");
        (now_s, done)
    }

    #[test]
    fn a_slow_device_makes_no_batch_longer_and_a_long_one_shorter() {
        let (card, built_in) = ((DeviceKind::DiscreteGpu, 1.0), (DeviceKind::IntegratedGpu, 4.0));
        for movies in 1..60 {
            assert!(run_batch(&[card, built_in], movies).0 <= movies as f64, "{movies} movies");
        }
        assert!(run_batch(&[card, built_in], 200).0 < 165.0);
    }

    #[test]
    fn like_cards_divide_the_time() {
        assert!(run_batch(&[(DeviceKind::DiscreteGpu, 1.0); 8], 800).0 <= 105.0);
        assert_eq!(run_batch(&[(DeviceKind::DiscreteGpu, 1.0); 2], 1).0, 1.0);
        assert!(run_batch(&[(DeviceKind::DiscreteGpu, 1.0); 2], 100).0 <= 52.0);
    }

    #[test]
    fn a_device_that_would_add_little_stands_by() {
        let devices = [(DeviceKind::DiscreteGpu, 0.125), (DeviceKind::IntegratedGpu, 3.0)];
        assert_eq!(run_batch(&devices, 200), (25.0, vec![200, 0]));
    }

    #[test]
    fn a_software_adapter_works_only_where_nothing_else_does() {
        let (cpu, software) = ((DeviceKind::Cpu, 1.0), (DeviceKind::SoftwareGpu, 100.0));
        assert_eq!(run_batch(&[cpu, software], 500), (500.0, vec![500, 0]));
        assert_eq!(run_batch(&[software, software], 2), (100.0, vec![1, 1]));
    }
}
