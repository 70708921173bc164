//! Small valid files for each parser, under its name.

pub use crate::images::dm::samples as dm;
pub use crate::images::eer::samples as eer;
pub use crate::images::gain::samples as gain;
pub use crate::images::mrc::samples as mrc;
pub use crate::images::tiff::samples as tiff;
use crate::text;

type Samples = Vec<Vec<u8>>;

fn of(texts: &[&str]) -> Samples {
    texts.iter().map(|&text| text.into()).collect()
}

pub fn star() -> Samples {
    of(&[text::star::TWO_BLOCKS, text::classes::RELION_5])
}

pub fn input_list() -> Samples {
    let relion_3_0 = "data_\nloop_\n_rlnMicrographName\n_rlnDetectorPixelSize\n_rlnMagnification\n_rlnBeamTiltX
        a.mrc 5 40000 0.2\n";
    let binned = "data_optics\n_rlnMicrographOriginalPixelSize 0.5\n_rlnMicrographPixelSize 1\n_rlnMtfFileName 'k 3'
        data_micrographs\nloop_\n_rlnMicrographName\na.mrc\n";
    of(&[text::relion::MOVIES, relion_3_0, binned])
}

pub fn particle_table() -> Samples {
    of(&[text::classes::RELION_5, text::classes::RELION_3_0])
}

pub fn coordinates() -> Samples {
    of(&["data_\nloop_\n_rlnCoordinateX\n_rlnCoordinateY\n_rlnAutopickFigureOfMerit\n_rlnMicrographName
        150 70.5 -999 a.mrc\n30 900 6.5 b.mrc\n"])
}

pub fn boxes() -> Samples {
    of(&["100\t20.5\t100\t100\t-3\n-20 850 101 101 # a comment\n"])
}

pub fn defects() -> Samples {
    let serialem = "CameraSizeX 120\nCameraSizeY 80\nWasScaled 1\nK2Type 1\nUsableArea 2 2 77 117\nBadColumns 8 9
        BadRows 5\nBadPixels 4 6 20 30\nPartialBadColumn 12 2 0 9\nPartialBadRow 30 1 2 40\n";
    of(&["1 0 2 1\n2\t0 1 2 # overlaps\n58, 38, 100, 100\n", serialem])
}

pub fn mdoc() -> Samples {
    let series = "ImageSize = 60 40\nPixelSpacing = 2\n[T = a title]\n[ZValue = 0]\nSubFramePath = X:\\a.tif
        ExposureDose = 3\nNumSubFrames = 6\nTargetDefocus = -2\n[ZValue = 1]\nExposureDose = 5\n";
    of(&[text::sidecar::MDOC, series])
}

pub fn epu() -> Samples {
    let ranges = "<DoseFractions><any><StartFrameNumber>1</StartFrameNumber><EndFrameNumber>4</EndFrameNumber></any>
        </DoseFractions>";
    let dose_by_pixel = text::sidecar::epu_xml("<NumberOffractions>20</NumberOffractions>").replace("4E+21", "0");
    of(&[&text::sidecar::epu_xml(ranges), &dose_by_pixel])
}

pub fn pdb() -> Samples {
    of(&[text::atoms::PDB])
}

pub fn mmcif() -> Samples {
    of(&[text::atoms::MMCIF])
}
