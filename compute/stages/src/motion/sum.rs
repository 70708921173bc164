//! The sums that a fitted motion gives.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::Cpu;
use nilas_kernels::image::LoadedImage;
use nilas_kernels::summation::{FILTER_LENGTH, NODE_SPACING, SumOutput, Summation, TERMS, WarpedFrame, node_counts};
use nilas_kernels::{Device, LoadedMovie, Repair, Result};
use rayon::prelude::*;

use super::dose_weights::DoseWeights;
use super::exposure::Exposure;
use super::field::MotionField;
use super::{MotionSettings, PREVIEW_PIXEL_SIZE_A};
use crate::ctf::{NoFit, PowerSpectrum};
use crate::micrograph::coarser_size;
use crate::{LoadedMicrograph, Micrograph};

/// The unweighted sum for the CTF fit has pixels this many times the movie's, as the camera passes little near Nyquist,
/// but within these sizes. So a movie of 0.83 Å shows its rings to 2.1 Å, and one of 0.6 Å to 1.5 Å.
const UNWEIGHTED_BINNING: f64 = 1.2;
const UNWEIGHTED_PIXEL_SIZES_A: [f64; 2] = [0.7, 1.0];
/// At most this many pixels are cut from an edge to make a binning factor exact.
const MAX_TRIMMED_PX: usize = 64;

pub struct Sums {
    pub micrograph: LoadedMicrograph,
    pub power: std::result::Result<PowerSpectrum, NoFit>,
    pub halves: [Micrograph; 2],
    pub full_size_halves: Option<[Image; 2]>,
}

/// Returns the part of a frame that is summed, and the even size that it is binned to.
///
/// Pixels must stay square and of the stated size, so the far edges are trimmed until the ratio fits.
pub fn binned_sizes(frame: Size, bin: f64) -> (Size, Size) {
    let fit = |length: usize| {
        let candidates = (length - MAX_TRIMMED_PX.min(length / 8)..=length).rev().map(|kept| {
            let binned = 2 * (kept as f64 / bin / 2.0).round().max(1.0) as usize;
            (kept, binned)
        });
        let miss = |&(kept, binned): &(usize, usize)| ((kept as f64 - bin * binned as f64).abs() * 1e3).round() as u64;
        candidates.filter(|(kept, binned)| binned <= kept).min_by_key(miss).expect("one of two lengths is even")
    };
    let ((width, binned_width), (height, binned_height)) = (fit(frame.width), fit(frame.height));
    (Size::new(width, height), Size::new(binned_width, binned_height))
}

/// Returns the size of the halves, and of other previews of a frame of this size.
pub fn preview_size(frame: Size, settings: &MotionSettings) -> Size {
    coarser_size(binned_sizes(frame, settings.bin).0, settings.bin.max(PREVIEW_PIXEL_SIZE_A / settings.pixel_size_a))
}

pub fn sum(
    device: &dyn Device,
    loaded: &mut dyn LoadedMovie,
    repair: &Repair,
    frame: Size,
    field: &MotionField,
    exposure: &Exposure,
    settings: &MotionSettings,
) -> Result<Sums> {
    let (canvas, binned) = binned_sizes(frame, settings.bin);
    let weights = DoseWeights::new(exposure, settings.pixel_size_a);
    let mut groups = vec![Vec::new(); 2];
    for (at, displacements_px) in
        node_displacements(field, frame, canvas, &exposure.frames, settings.pixel_size_a).into_iter().enumerate()
    {
        groups[at % 2].push(WarpedFrame { index: exposure.frames[at], displacements_px, amounts: weights.amounts[at] });
    }
    let (weighted, none) = (weights.filters.map(Some), [const { None }; TERMS]);
    let plain = std::array::from_fn(|term| (term == 0).then(|| vec![1.0; FILTER_LENGTH]));
    let output =
        |size, odd: &[_; TERMS], even: &[_; TERMS]| SumOutput { size, filters: vec![odd.clone(), even.clone()] };
    let halves = |size| [output(size, &weighted, &none), output(size, &none, &weighted)];
    let [finest_a, coarsest_a] = UNWEIGHTED_PIXEL_SIZES_A;
    let unweighted_a = (UNWEIGHTED_BINNING * settings.pixel_size_a * settings.bin).clamp(finest_a, coarsest_a);
    let unweighted = coarser_size(canvas, unweighted_a / settings.pixel_size_a);
    let mut outputs = vec![output(unweighted, &plain, &plain), output(binned, &weighted, &weighted)];
    outputs.extend(halves(preview_size(frame, settings)));
    outputs.extend(settings.full_size_halves.then(|| halves(binned)).into_iter().flatten());
    let mut images = loaded.aligned_sums(repair, &Summation { canvas, groups, outputs })?.into_iter();
    let mut next = || images.next().expect("one image for each output");
    let pixel_size_a = |size: Size| settings.pixel_size_a * canvas.width as f64 / size.width as f64;
    let fetch = |sum: Box<dyn LoadedImage>| {
        sum.into_image().map(|image| Micrograph { pixel_size_a: pixel_size_a(image.size), image })
    };
    Ok(Sums {
        power: PowerSpectrum::of_loaded(device, next(), pixel_size_a(unweighted))?,
        micrograph: set_aside(
            device,
            LoadedMicrograph { image: next(), pixel_size_a: settings.pixel_size_a * settings.bin },
        )?,
        halves: [fetch(next())?, fetch(next())?],
        full_size_halves: if settings.full_size_halves {
            Some([next().into_image()?, next().into_image()?])
        } else {
            None
        },
    })
}

/// Moves the micrograph to the host, unless the device has room to keep it.
fn set_aside(device: &dyn Device, micrograph: LoadedMicrograph) -> Result<LoadedMicrograph> {
    if device.has_room_to_keep(micrograph.image.size()) {
        Ok(micrograph)
    } else {
        micrograph.fetch()?.load_on(&Cpu::default())
    }
}

/// Returns the displacement in pixels of each node of the warp's grid, indexed `[frame][node]`.
fn node_displacements(
    field: &MotionField,
    frame: Size,
    canvas: Size,
    frames: &[usize],
    pixel_size_a: f64,
) -> Vec<Vec<[f32; 2]>> {
    let nodes = node_counts(canvas);
    let fraction = |node: usize, length: usize| (node * NODE_SPACING) as f32 / length as f32;
    let track = |node: usize| {
        field.track_a([fraction(node % nodes.width, frame.width), fraction(node / nodes.width, frame.height)])
    };
    let tracks: Vec<_> = (0..nodes.area()).into_par_iter().map(track).collect();
    let of_frame =
        |&frame: &usize| tracks.iter().map(|track| track[frame].map(|part| part / pixel_size_a as f32)).collect();
    frames.par_iter().map(of_frame).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binned_sizes_are_even_and_keep_pixels_square() {
        let sizes = |width, height, bin| binned_sizes(Size::new(width, height), bin);
        assert_eq!(sizes(5760, 4092, 1.0), (Size::new(5760, 4092), Size::new(5760, 4092)));
        assert_eq!(sizes(501, 397, 1.0), (Size::new(500, 396), Size::new(500, 396)));
        assert_eq!(sizes(3838, 3710, 2.0), (Size::new(3836, 3708), Size::new(1918, 1854)));
        assert_eq!(sizes(4096, 4096, 1.5), (Size::square(4095), Size::square(2730)));
        let (canvas, binned) = sizes(5760, 4092, 1.2345);
        assert!((canvas.width as f64 / binned.width as f64 / 1.2345 - 1.0).abs() < 2e-5);
        assert!((canvas.height as f64 / binned.height as f64 / 1.2345 - 1.0).abs() < 2e-5);
    }
}
