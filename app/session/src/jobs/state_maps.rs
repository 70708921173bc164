//! The full-size maps of sorted particles, and the files of a job that gives states.

use std::path::{Path, PathBuf};

use nilas_formats::{read_volume, write_volume};
use nilas_project::{
    ModeCoordinates, ModeSummary, Result, StateFiles, StateMap, StateSummary, StatedHand, StatesSummary,
};
use nilas_stages::pose::Pose;
use nilas_stages::postprocess::{self, Hand, Verdict};
use nilas_stages::refine::states::{Mode, Molecule, Sorted, State, Variability};
use nilas_stages::refine::{self, Member};

use super::job::{JobRun, Pace};
use super::map_particles::MapParticles;

/// The halves must agree this many times as far as the band that they have shared, as in a refinement.
const MIN_REACH: f64 = 1.3;

pub(super) struct StateMaps {
    states: Vec<(State, Measured)>,
    consensus: Measured,
    variability: Variability,
    junk: Vec<Member>,
}

struct Measured {
    summary: StateMap,
    hand: Hand,
    /// The maps are written at once, as those of many states would not fit in memory together.
    files: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl StateMaps {
    /// Gives `None` if it is stopped, and the reason if the consensus is no map. With `keeps_hand`, the first molecule
    /// is not mirrored.
    pub fn of(
        Sorted { mut states, variability, shared_a, .. }: Sorted,
        consensus: &Molecule,
        (list, halves): (&mut MapParticles, &[u8]),
        keeps_hand: bool,
        run: &mut JobRun,
    ) -> Result<Option<std::result::Result<Self, String>>> {
        let junk = junk_of(&states, list, halves);
        list.left_out.junk = junk.len();
        drop_repeated(&mut states, list);
        let (mut consensus, mut measured, mut pace) = (consensus.clone(), Vec::new(), Pace::default());
        list.without_repeated(&mut consensus.members, consensus.diameter_a);
        for (number, molecule) in [&consensus].into_iter().chain(states.iter().map(|it| &it.particles)).enumerate() {
            let done = |fraction: f64| (number as f64 + fraction) / (states.len() + 1) as f64;
            let progress = &mut |fraction| pace.progress("Reconstructing the states", done(fraction), None);
            match Measured::of(molecule, number, list, run, progress)? {
                None => return Ok(None),
                Some(map) if number == 0 && map.files.is_empty() => {
                    return Ok(Some(Err("with these poses the two halves give no map".to_owned())));
                }
                Some(map) => measured.push(map),
            }
        }
        let consensus = measured.remove(0);
        let mut maps = Self { states: states.into_iter().zip(measured).collect(), consensus, variability, junk };
        list.warnings.extend(maps.warnings(shared_a));
        for molecule in 0..maps.states.last().map_or(0, |it| it.0.molecule + 1) {
            maps.settle_hand(molecule, keeps_hand && molecule == 0, list)?;
        }
        Ok(Some(Ok(maps)))
    }

    /// A state repeats no warning of the consensus. The halves have been sorted alike up to `shared_a`.
    fn warnings(&self, shared_a: f64) -> Vec<String> {
        let mut all = self.consensus.warnings.clone();
        for (number, (_, Measured { summary, warnings, .. })) in (1..).zip(&self.states) {
            let own = warnings.iter().filter(|text| !self.consensus.warnings.contains(text));
            all.extend(own.map(|text| format!("state {number}: {text}")));
            if self.states.len() > 1 && summary.resolution_a.is_some_and(|it| MIN_REACH * it > shared_a) {
                all.push(format!(
                    "the resolution of state {number} may be overstated, as the halves were sorted alike up to \
                     {shared_a:.0} Å"
                ));
            }
        }
        all
    }

    /// All states of a molecule have one hand, so any of its maps can tell it.
    fn settle_hand(&mut self, molecule: usize, is_kept: bool, list: &mut MapParticles) -> Result<()> {
        let (states, maps): (Vec<_>, Vec<_>) =
            self.states.iter_mut().filter(|it| it.0.molecule == molecule).map(|(state, map)| (state, map)).unzip();
        let mut maps: Vec<_> = maps.into_iter().chain((molecule == 0).then_some(&mut self.consensus)).collect();
        let [is_right, is_left] = [Hand::Right, Hand::Left].map(|hand| maps.iter().any(|it| it.hand == hand));
        if is_right == is_left {
            return Ok(());
        } else if is_left && is_kept {
            let fault = "the helices are left-handed, so the maps are the mirror image of the molecule";
            list.warnings.push(format!("{fault}; `nilas reconstruct --hand flip` mirrors the poses"));
            return Ok(());
        }
        maps.iter_mut().for_each(|it| it.summary.hand = StatedHand::Right);
        if is_left {
            let members = states.into_iter().flat_map(|state| &mut state.particles.members);
            members.for_each(|member| member.pose = member.pose.inverted());
            let Variability { mean, modes, .. } = &mut self.variability;
            let of_modes = modes.iter_mut().map(|mode| &mut mode.map).chain([mean]).filter(|_| molecule == 0);
            of_modes.for_each(|volume| *volume = volume.inverted());
            for path in maps.into_iter().flat_map(|it| &it.files) {
                write_volume(path, &read_volume(path)?.inverted())?;
            }
        }
        Ok(())
    }

    /// Writes all but the summary, and gives that without its warnings.
    pub fn write(self, folder: &Path, list: &MapParticles) -> Result<StatesSummary> {
        self.write_lists(folder, list)?;
        self.write_modes(folder)?;
        self.coordinates().write_in(folder)?;
        let state = |(number, (state, map)): (usize, (State, Measured))| StateSummary {
            number,
            molecule: state.molecule + 1,
            map: map.summary,
        };
        let mode = |(number, Mode { variance, .. }): (usize, &Mode)| ModeSummary {
            number,
            variance_over_noise: rounded(variance.over_noise),
            is_significant: variance.is_significant,
        };
        Ok(StatesSummary {
            states: (1..).zip(self.states).map(state).collect(),
            consensus: Some(self.consensus.summary),
            modes: (1..).zip(&self.variability.modes).map(mode).collect(),
            left_out: list.left_out,
            ..Default::default()
        })
    }

    fn write_lists(&self, folder: &Path, list: &MapParticles) -> Result<()> {
        let mut classes: Vec<_> = (1..).zip(self.states.iter().map(|it| &it.0.particles.members[..])).collect();
        classes.iter().try_for_each(|&class| list.write_classes(&folder.join(StateFiles::list(class.0)), &[class]))?;
        list.write_classes(&folder.join(StateFiles::SELECTED), &classes)?;
        classes.push((classes.len() + 1, &self.junk));
        list.write_classes(&folder.join(StateFiles::DATA), &classes)
    }

    fn write_modes(&self, folder: &Path) -> Result<()> {
        let modes = (1..).zip(&self.variability.modes).map(|(number, mode)| (StateFiles::mode(number), &mode.map));
        let mut files = modes.chain([(StateFiles::MEAN.to_owned(), &self.variability.mean)]);
        Ok(files.try_for_each(|(name, volume)| write_volume(&folder.join(name), volume))?)
    }

    /// The list of all particles lacks the repeated ones, so its rows are not those of the input.
    fn coordinates(&self) -> ModeCoordinates {
        let members = self.states.iter().flat_map(|it| &it.0.particles.members).chain(&self.junk);
        let mut written: Vec<_> = members.map(|member| member.row).collect();
        written.sort_unstable();
        let listed = |(at, row)| Some((at, written.binary_search(row).ok()?));
        let (places, rows): (Vec<usize>, _) = self.variability.rows.iter().enumerate().filter_map(listed).unzip();
        let of_mode = |mode: &Mode| places.iter().map(|&at| mode.coordinates[at]).collect();
        ModeCoordinates { rows, by_mode: self.variability.modes.iter().map(of_mode).collect() }
    }
}

impl Measured {
    /// The consensus has the number 0. It gives `None` if it is stopped.
    fn of(
        &Molecule { ref members, symmetry, diameter_a }: &Molecule,
        number: usize,
        list: &MapParticles,
        run: &mut JobRun,
        progress: &mut dyn FnMut(f64) -> super::JobProgress,
    ) -> Result<Option<Self>> {
        let (side, pixel_size_a) = list.first_box();
        let (particles, hand, extent_a) = (members.len(), StatedHand::Undetermined, side as f64 * pixel_size_a);
        let summary = StateMap { particles, symmetry, resolution_a: None, hand, extent_a, fsc: Vec::new() };
        let no_map = Self { summary, hand: Hand::Undetermined, files: Vec::new(), warnings: Vec::new() };
        if refine::lack_of_particles(members.iter().map(|it| it.half)).is_some() {
            return Ok(Some(no_map));
        }
        let (devices, molecule) = (run.devices_of_halves(), (symmetry, Some(diameter_a)));
        let on_progress = &mut |fraction| run.report(progress(fraction));
        let Some(halves) = refine::reconstruct(devices, &list.particles, members, molecule, on_progress)? else {
            return Ok(None);
        };
        let poses = Vec::from_iter(members.iter().map(|it| it.pose));
        let options = postprocess::Options { symmetry: Some(symmetry), poses: &poses, ..Default::default() };
        let Verdict::Map(evidence) = postprocess::run(&halves, &options)? else { return Ok(Some(no_map)) };
        let mut maps = vec![(StateFiles::CONSENSUS.to_owned(), &evidence.filtered)];
        if number > 0 {
            maps[0].0 = StateFiles::map(number);
            maps.extend(StateFiles::halves(number).into_iter().zip(&halves));
        }
        let files = Vec::from_iter(maps.iter().map(|(name, _)| run.folder.join(name)));
        files.iter().zip(maps).try_for_each(|(path, (_, volume))| write_volume(path, volume))?;
        let resolution_a = Some(rounded(evidence.resolution_a));
        let summary = StateMap { resolution_a, fsc: evidence.fsc.corrected, ..no_map.summary };
        Ok(Some(Self { summary, hand: evidence.hand, files, warnings: evidence.warnings }))
    }
}

/// Two picks of one molecule may have been sorted into different states.
fn drop_repeated(states: &mut [State], list: &mut MapParticles) {
    let mut all = Vec::from_iter(states.iter().flat_map(|it| &it.particles.members).copied());
    all.sort_unstable_by_key(|it| it.row);
    list.drop_repeated(&mut all, states.iter().map(|it| it.particles.diameter_a).fold(f64::MAX, f64::min));
    for state in states {
        state.particles.members.retain(|member| all.binary_search_by_key(&member.row, |it| it.row).is_ok());
    }
}

/// A junk box has no pose, and is listed with none but its origin.
fn junk_of(states: &[State], list: &MapParticles, halves: &[u8]) -> Vec<Member> {
    let mut is_junk = vec![true; halves.len()];
    states.iter().flat_map(|it| &it.particles.members).for_each(|member| is_junk[member.row] = false);
    let member =
        |row| Member { row, half: halves[row], pose: Pose::from_euler([0.0; 3], list.particles.origin_a(row)) };
    (0..halves.len()).filter(|&row| is_junk[row]).map(member).collect()
}

fn rounded(value: f64) -> f64 {
    (100.0 * value).round() / 100.0
}
