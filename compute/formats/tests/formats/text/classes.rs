//! Lists of particles, and what a classification makes of them.

use std::path::Path;

use nilas_formats::Result;
use nilas_formats::text::relion::{Assignment, ParticleTable};

use super::{assert_fails, assert_near, read_as, saved_forms, written};

pub const RELION_5: &str = "data_general\n_rlnTomoSubTomosAre2DStacks 0\n
data_optics\nloop_\n_rlnOpticsGroup #1\n_rlnVoltage #2\n_rlnImagePixelSize #3\n_rlnImageSize #4\n_rlnBeamTiltX #5
7 300 1.5 128 0.25\n3 200 3.0 64 0\n
data_particles\nloop_\n_rlnImageName\n_rlnOpticsGroup\n_rlnDefocusU\n_rlnOriginXAngst\n_rlnAnglePsi\n_rlnOwnNote
\"000002@my stacks/a@b.mrcs\" 3 12000 -4.5 10 x\n17@c.mrcs:mrcs 7 15000 0 20 y\nsingle.mrc 7 15000 0 30 z\n";

pub const RELION_3_0: &str = "data_\nloop_\n_rlnImageName\n_rlnVoltage\n_rlnSphericalAberration\n_rlnAmplitudeContrast
_rlnMagnification\n_rlnDetectorPixelSize\n_rlnDefocusU\n_rlnDefocusV\n_rlnOriginX
1@a.mrcs 300 2.7 0.1 20000 5 9000 9500 2\n2@a.mrcs 200 2.7 0.1 20000 5 9000 9500 0\n3@a.mrcs 300 2.7 0.1 20000 5 9000 9500 0\n";

fn read(text: impl AsRef<[u8]>) -> Result<ParticleTable> {
    read_as("particles.star", text, ParticleTable::read)
}

fn assignments() -> Vec<Assignment> {
    (0..3)
        .map(|row| Assignment { class: row % 2, psi_deg: -90.5, origin_a: [1.25, row as f32], probability: 0.5 })
        .collect()
}

#[test]
fn names_groups_and_origins_are_read_however_the_file_was_saved() {
    for text in saved_forms(RELION_5) {
        let table = read(text).unwrap();
        assert_eq!(table.stacks, ["my stacks/a@b.mrcs", "c.mrcs", "single.mrc"].map(Path::new));
        let places: Vec<_> = table.particles.iter().map(|it| (it.stack, it.image, it.optics)).collect();
        assert_eq!(places, [(0, 1, 1), (1, 16, 0), (2, 0, 0)]);
        let first = table.particles[0];
        assert_eq!((first.defocus_v_a, first.origin_a, first.ctf_scale), (12000.0, [-4.5, 0.0], 1.0));
        assert_eq!(table.optics[1].box_px, Some(64));
    }
}

#[test]
fn a_classified_list_keeps_other_columns_and_replaces_the_pose() {
    let table = read(RELION_5).unwrap();
    let again = read(written(|path| table.write_classified(path, &assignments(), &[true, true])).unwrap()).unwrap();
    assert_eq!(
        (&again.stacks, &again.optics, again.assignments().unwrap()),
        (&table.stacks, &table.optics, assignments())
    );
    assert!(again.text().contains("_rlnBeamTiltX") && again.column("rlnOpticsGroup").unwrap().text(0) == "3");

    let second = read(written(|path| table.write_classified(path, &assignments(), &[false, true])).unwrap()).unwrap();
    assert_eq!((second.particles.len(), second.column("rlnOwnNote").unwrap().text(0)), (1, "y"));
}

#[test]
fn relion_3_0_gains_optics_groups_and_origins_in_angstroms() {
    let table = read(RELION_3_0).unwrap();
    assert_eq!(table.particles.iter().map(|it| it.optics).collect::<Vec<_>>(), [0, 1, 0]);
    assert_eq!(table.particles[0].origin_px, [2.0, 0.0]);
    assert_near(table.optics[0].pixel_size_a, 2.5);
    let again = read(written(|path| table.write_classified(path, &assignments(), &[true, true])).unwrap()).unwrap();
    assert_eq!((&again.optics, again.particles[1].optics), (&table.optics, 1));
    assert!(["rlnOriginX", "rlnVoltage", "rlnMagnification"].iter().all(|label| again.column(label).is_none()));
}

#[test]
fn a_bad_list_is_refused_with_its_line() {
    assert_fails(
        read(RELION_3_0.replace("2@a", "0@a")),
        "line 13: _rlnImageName: the number before @ must be 1 or more",
    );
    assert_fails(read(RELION_3_0.replace("9500 2", "nan 2")), "line 12: _rlnDefocusV");
    assert_fails(read(RELION_5.replace("mrcs 7", "mrcs 8")), "data_optics has no group 8");
    assert_fails(read(RELION_5.replace("ImageName", "MicrographName")), "not a list of extracted particles");
}
