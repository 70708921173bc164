//! A long collection, written slowly, with one movie in twenty broken.
//!
//! `NILAS_SOAK_MOVIES=2000 cargo test --test end_to_end soak -- --nocapture` runs it at length and shows the figures.

use std::io::Write;
use std::time::{Duration, Instant};

use crate::background::{Background, tiny};
use crate::project::{MICROSCOPE, MOTION_LIST, Project};

const DISTINCT: usize = 3;
/// Each movie is written in so many pieces, one in each step, and in each step another begins.
const PIECES: usize = 4;
const STEP: Duration = Duration::from_millis(100);

fn is_broken(index: usize) -> bool {
    index % 20 == 9
}

fn input(index: usize) -> String {
    format!("Live/GridSquare_{}/Data/{index:05}.tif", index / 100)
}

fn content(index: usize, movies: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = movies[index % DISTINCT].clone();
    let length = bytes.len();
    match is_broken(index).then_some(index / 20 % 4) {
        None => {}
        Some(0) => bytes.truncate(length * 2 / 3),
        Some(1) => bytes[length / 8..][..200].fill(0xff),
        Some(2) => bytes.clear(),
        Some(_) => bytes = b"no movie".to_vec(),
    }
    bytes
}

fn memory(run: &Background) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.child.id())).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("unknown").trim().to_owned()
}

#[test]
fn every_good_movie_is_done_and_every_bad_one_named() {
    let count = std::env::var("NILAS_SOAK_MOVIES").map_or(40, |count| count.parse().unwrap());
    let project = Project::with(&tiny(), DISTINCT);
    let movies: Vec<_> = (0..DISTINCT).map(|index| project.bytes(&format!("Movies/movie_{index:05}.tif"))).collect();
    std::fs::create_dir(project.path("Live")).unwrap();
    let run = project.start(&format!("Live --watch --until motion --patience 4 --gain gain.mrc {MICROSCOPE}"), &[]);
    let start = Instant::now();
    for step in 0..count + PIECES {
        if step < count {
            project.write(&input(step), "");
        }
        for index in step.saturating_sub(PIECES - 1)..count.min(step + 1) {
            let bytes = content(index, &movies);
            let [from, to] = [step - index, step - index + 1].map(|piece| bytes.len() * piece / PIECES);
            let mut file = std::fs::File::options().append(true).open(project.path(&input(index))).unwrap();
            file.write_all(&bytes[from..to]).unwrap();
        }
        if step % (count / 10).max(1) == 0 {
            println!("{step} written after {:.0?}, memory {}", start.elapsed(), memory(&run));
        }
        std::thread::sleep(STEP);
    }
    let (broken, good): (Vec<_>, Vec<_>) = (0..count).partition(|&index| is_broken(index));
    run.wait_until(|| run.said().0.matches("\n[").count() >= count);
    run.wait_for_counts([good.len() as u64, broken.len() as u64, 0]);
    println!("all were through after {:.0?}, memory {}", start.elapsed(), memory(&run));
    let said = run.interrupt(1);

    assert!(broken.iter().all(|&index| said.0.contains(&format!("failed: {}: ", input(index)))));
    assert_eq!(project.listed(MOTION_LIST).len(), good.len());
    let micrograph = |index: usize| project.bytes(&format!("out/micrographs/{}", input(index).replace(".tif", ".mrc")));
    assert!(good.iter().all(|&index| micrograph(index) == micrograph(index % DISTINCT)));
}
