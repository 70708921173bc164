//! Maps, as Nilas and other programs write them.

use nilas_formats::{MapFile, Result, Volume, read_volume, write_volume};

use super::support::assert_fails;

fn cube() -> Volume {
    Volume { side: 6, pixel_size_a: 1.5, voxels: (0..216).map(|at| at as f32).collect() }
}

/// Writes the cube, replaces some words of its file, and reads it in this way.
fn edited<T>(words: &[(usize, [u8; 4])], read: impl FnOnce(MapFile) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("map.mrc");
    write_volume(&path, &cube()).unwrap();
    assert_eq!(read_volume(&path).unwrap(), cube());
    let mut bytes = std::fs::read(&path).unwrap();
    words.iter().for_each(|(offset, word)| bytes[*offset..][..4].copy_from_slice(word));
    std::fs::write(&path, bytes).unwrap();
    read(MapFile::open(&path)?)
}

fn integers(offset: usize, values: [i32; 3]) -> Vec<(usize, [u8; 4])> {
    (offset..).step_by(4).zip(values.map(i32::to_le_bytes)).collect()
}

fn floats(offset: usize, values: [f32; 3]) -> Vec<(usize, [u8; 4])> {
    (offset..).step_by(4).zip(values.map(f32::to_le_bytes)).collect()
}

#[test]
fn permuted_axes_and_unequal_sides_become_a_cube_in_the_usual_order() {
    // There are 6 columns along y, 4 rows along z and 2 sections along x.
    let map = edited(&[integers(0, [6, 4, 2]), integers(64, [2, 3, 1])].concat(), |file| file.read()).unwrap();
    assert_eq!((map.side, map.at(3, 3, 3)), (6, (24 + 2 * 6 + 3) as f32));
    assert_eq!([map.at(2, 3, 3), map.at(3, 4, 3), map.at(3, 3, 4), map.at(4, 3, 3)], [15.0, 40.0, 45.0, 0.0]);
}

#[test]
fn a_part_of_a_map_goes_back_to_its_place_by_its_origin_or_its_start() {
    for words in [integers(16, [10, 9, 8]), floats(196, [15.0, 13.5, 12.0])] {
        let map = edited(&words, |file| file.read_in_frame([15.0; 3])).unwrap();
        let centre = map.side / 2;
        assert_eq!(map.at(centre, centre, centre), cube().at(0, 1, 2));
    }
    assert_eq!(edited(&integers(16, [-3; 3]), |file| file.read_in_frame([15.0; 3])).unwrap(), cube());
}

#[test]
fn what_is_no_usable_map_is_refused_with_its_cause() {
    let cases = [
        (floats(40, [0.0; 3]), "no pixel size"),
        (floats(40, [9.0, 9.0, 12.0]), "not cubes"),
        (floats(52, [90.0, 90.0, 120.0]), "right angles"),
        (floats(1100, [f32::NAN; 3]), "not finite"),
        (integers(0, [6, 6, 1]), "not a map"),
        (integers(0, [2000; 3]), "truncated"),
        (integers(64, [1, 1, 3]), "axes"),
        (integers(16, [i32::MAX; 3]), "far outside"),
    ];
    cases.into_iter().for_each(|(words, cause)| assert_fails(edited(&words, |it| it.read_in_frame([4.5; 3])), cause));
}
