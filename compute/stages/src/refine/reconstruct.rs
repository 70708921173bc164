//! Half maps from particles of known pose, and poses from a map, at the full size of the boxes.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use nilas_formats::Volume;
use nilas_kernels::Device;
use nilas_kernels::slices::VoxelSum;

use super::backprojector::{Backprojector, Contribution};
use super::batches::{Batches, WORKING_BYTES};
use super::both_halves::for_both_halves;
use super::field::Field;
use super::fitting::{FITTING_STEPS, Fitter, Trial};
use super::gridding::Gridding;
use super::noise::Noise;
use super::reader::Reader;
use super::{Devices, Error, Member, Result, sidebands, unless_stopped};
use crate::classify::Particles;
use crate::symmetry::Symmetry;
use crate::volume::{Voxels, fast_side, soft_edge};

/// The half maps are unfiltered, so this only keeps the voxels that hardly any particle reaches from adding noise.
const DAMPING: f32 = 0.01;
/// Boxes are padded to twice their size up to this many voxels. Larger ones are padded less, to save memory.
const MAX_DOUBLED_SIDE: usize = 600;
/// Nor need a padded box be wider than this many diameters, which is twice a usual box.
const AMPLE_DIAMETERS: f64 = 3.2;
const MIN_OVERSAMPLING: f64 = 1.25;

/// Returns the two half maps in the box and the pixel size of the first particle, or `None` if `on_progress` breaks
/// off. That is told the fraction done. A molecule's diameter, if it is known, saves work in a box that is far wider.
/// The Ewald sphere curves as the list says.
pub fn reconstruct(
    devices: Devices,
    particles: &Particles,
    members: &[Member],
    (symmetry, diameter_a): (Symmetry, Option<f64>),
    on_progress: &mut dyn FnMut(f64) -> ControlFlow<()>,
) -> Result<Option<[Volume; 2]>> {
    if (0..2).any(|half| members.iter().all(|member| member.half != half)) {
        return Err(Error::InvalidInput("one of the two halves has no particles".into()));
    }
    let (first, (noise, field)) = (particles.group_of(0), whole_field(particles, members)?);
    let gridding = gridding(first.box_px, diameter_a.map(|it| it / first.pixel_size_a));
    let ewald_sign = if particles.has_raw_ctf() { particles.set.ewald_sign()? } else { 0 };
    let done = AtomicUsize::new(0);
    let fraction_done = || done.load(Ordering::Relaxed) as f64 / members.len() as f64;
    let checkpoint = &mut || on_progress(fraction_done()).continue_value().ok_or(Error::Stopped);
    unless_stopped(for_both_halves(particles, devices, checkpoint, |half, device, checkpoint| {
        let own: Vec<_> = members.iter().filter(|member| usize::from(member.half) == half).collect();
        let (reader, mut rest) = (Reader { device, particles, noise: &noise, field: &field }, &own[..]);
        let mut sums = Backprojector::new(device, &field, gridding, field.max_radius(), symmetry);
        Batches::new(own.iter().map(|member| member.row).collect(), 0).for_each(reader, |batch| {
            let now = rest.split_off(..batch.len()).expect("the batches hold the members").iter().enumerate();
            let added: Vec<_> =
                now.map(|(particle, it)| Contribution { particle, pose: it.pose, weight: 1.0 }).collect();
            if ewald_sign == 0 {
                sums.add(&Vec::from_iter(batch), &added)?;
            } else {
                let quadratures =
                    reader.read_quadratures(&Vec::from_iter(batch.iter().map(|it| it.row)), field.max_radius())?;
                sidebands::add(&mut sums, reader, (batch, &quadratures), &added, ewald_sign)?;
            }
            done.fetch_add(batch.len(), Ordering::Relaxed);
            checkpoint()
        })?;
        Ok(finished(sums.into_sums()?.map(DAMPING), first.pixel_size_a, noise.usual_level))
    }))
}

/// Fits these particles' poses once to a map that [`reconstruct`] has made of them, and returns their log likelihoods.
/// They are all held in memory, so this suits a benchmark and not a whole data set.
pub fn fit_to_map(device: &dyn Device, particles: &Particles, members: &[Member], map: &Volume) -> Result<Vec<f32>> {
    let ((noise, field), mut map) = (whole_field(particles, members)?, map.clone());
    let scale = map.side as f32 / noise.usual_level;
    map.map(|_, value| value * scale);
    let batch = Reader { device, particles, noise: &noise, field: &field }
        .read(&Vec::from_iter(members.iter().map(|it| it.row)))?;
    let reference = gridding(map.side, None).reference(&field, map, field.max_radius());
    let fitter = Fitter { device, field: &field, reference: &reference, origin_deviation_a: field.extent_a as f32 };
    let starts: Vec<_> =
        members.iter().enumerate().map(|(particle, member)| Trial::new(particle, member.pose)).collect();
    Ok(fitter
        .fit(&Vec::from_iter(&batch), &starts, field.max_radius(), FITTING_STEPS)?
        .iter()
        .map(|it| it.score)
        .collect())
}

/// Returns the members' noise, and the field of the first particle's box.
pub(super) fn whole_field(particles: &Particles, members: &[Member]) -> Result<(Noise, Field)> {
    let (first, noise) =
        (particles.group_of(0), Noise::measure(particles, &Vec::from_iter(members.iter().map(|it| it.row)))?);
    let field =
        Field::new(particles, &noise, first.box_px as f64 * first.pixel_size_a, first.box_px.next_multiple_of(2));
    Ok((noise, field))
}

/// Returns the memory that a reconstruction needs beside the list. A refinement keeps particles in memory only as far
/// as there is room beyond this.
pub fn host_bytes_needed(particles: &Particles) -> u64 {
    let Gridding { side, padded_side } = gridding(particles.group_of(0).box_px, None);
    let per_padded_voxel = (size_of::<VoxelSum>() + 2 * size_of::<f32>()) / 2;
    (padded_side.pow(3) * per_padded_voxel + 2 * side.pow(3) * size_of::<f32>() + WORKING_BYTES) as u64
}

pub(super) fn gridding(side: usize, diameter_px: Option<f64>) -> Gridding {
    let ample = diameter_px.map_or(MAX_DOUBLED_SIDE, |it| MAX_DOUBLED_SIDE.min((AMPLE_DIAMETERS * it) as usize));
    let padded = (2 * side).min(ample).max((MIN_OVERSAMPLING * side as f64) as usize);
    Gridding { side, padded_side: fast_side(padded) }
}

/// Scales the map so that its sums along the beam are the images, and fades the corners, which no image shows in every
/// direction.
fn finished(mut map: Volume, pixel_size_a: f64, level: f32) -> Volume {
    map.pixel_size_a = pixel_size_a;
    let (scale, radius_a, width_a) = (level / map.side as f32, 0.5 * map.extent_a() as f32, 3.0 * pixel_size_a as f32);
    map.map(|[x, y, z], value| value * scale * soft_edge((x * x + y * y + z * z).sqrt() - radius_a, width_a));
    map
}
