//! Compares one particle with its reference, for the slopes of its log likelihood by each quantity of the optics.
//!
//! The curvatures are those of Gauss and Newton. They take the reference's power to be even round each ring, so terms
//! with different multiples of the angle are fitted apart.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_kernels::lanes::each;
use nilas_kernels::slices::Point;
use num_complex::Complex32;

use super::cells::{Cells, Lanes, RUN};
use super::correction::{Coefficient, Correction, Harmonics, padded};
use super::heights::{Curve, Heights, RingSums};
use super::reference::{OwnReference, Shell};
use super::restraint::Slope;
use crate::pose::Pose;
use crate::refine::field::Field;

/// The comparison starts at this resolution, as neighbours and uneven ice rule the coarser detail. In a coarse map it
/// starts at this share of the band, but never where the halves are joined.
const START_A: f32 = 20.0;
const START_SHARE: f32 = 0.3;
const JOINED_A: f32 = 35.0;
/// The scale is measured only in this share of the band, where an error of defocus hardly weakens a particle.
const SCALE_SHARE: f32 = 0.6;
/// [`Sums`] has this many numbers.
const TERMS: usize = size_of::<Sums>() / size_of::<f32>();

/// Where there are two slopes, each is from half of the directions in the Fourier plane. Their difference is noise.
#[derive(Clone)]
pub struct Measurement {
    pub row: usize,
    pub defocus: [Slope; 2],
    pub defocus_curve: Curve,
    pub scale: [Slope; 2],
    pub stretch: Slope,
    pub ewald: Slope,
    /// These are the gradients by k and k³ with θ, and by k³ with 3θ.
    pub onefold: [[f32; 2]; 2],
    pub threefold: [f32; 2],
    /// These are the gradients by 1, k² and k⁴, by k² and k⁴ with 2θ, and by k⁴ with 4θ.
    pub round: [f32; 3],
    pub twofold: [[f32; 2]; 2],
    pub fourfold: [f32; 2],
    /// Entry n is the sum of k²ⁿ times the curvature by the spectrum's phase, or by the CTF's.
    pub odd_moments: [f32; 5],
    pub even_moments: [f32; 5],
}

/// This measures the particles of one half.
pub struct Comparison<'a> {
    field: &'a Field,
    reference: &'a OwnReference,
    /// Each ring that is measured has its index, and its points in runs.
    rings: Vec<(usize, Vec<Run>)>,
    max_scale_radius: f32,
    heights: Heights,
}

/// The lanes beyond a run's last point have a frequency and gains of zero.
struct Run {
    points: Range<usize>,
    frequencies: [Lanes; 2],
    value_gains: Lanes,
    weight_gains: Lanes,
}

/// These are sums over one ring, before the reference is scaled to its signal.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sums {
    /// Each half of the directions has its own.
    sectors: [RingSums; 2],
    /// These are the gradients with each of the four [`Harmonics`].
    waves: [[f32; 2]; 4],
    stretch: [f32; 3],
    ewald: [f32; 2],
    /// The reference's slope along the radius is multiplied by the quadrature, by the reference and by itself.
    radial: [f32; 3],
}

impl<'a> Comparison<'a> {
    /// The reference has signal up to this radius. `frequency_per_a` sets the steps of the curves.
    pub fn new(field: &'a Field, reference: &'a OwnReference, radius: f32, frequency_per_a: f32) -> Self {
        let (radius, extent_a) = (radius.min(reference.reference.max_radius), field.extent_a as f32);
        let start = (extent_a / START_A).min(START_SHARE * radius).max(extent_a / JOINED_A).min(radius);
        let rings = field.lattice.rings_within(start)..field.lattice.rings_within(radius);
        let frequencies = field.lattice.rings[..rings.end].iter().map(|ring| ring.radius / extent_a);
        let (points, heights) = (field.fitting_points(radius), Heights::new(frequencies, frequency_per_a));
        let runs = |ring: usize| {
            let Range { start, end } = field.lattice.rings[ring].points;
            (
                ring,
                (2 * start..2 * end)
                    .step_by(RUN)
                    .map(|first| Run::new(&points, first..(2 * end).min(first + RUN)))
                    .collect(),
            )
        };
        Self { field, reference, rings: rings.map(runs).collect(), max_scale_radius: SCALE_SHARE * radius, heights }
    }

    pub fn measure(&self, correction: Correction, pose: &Pose, wavelength_a: f32) -> Measurement {
        let (correction, mut all) = (correction.centred(pose.origin_a), Measurement::new(correction.particle.row));
        let axes = self.axes(pose);
        for &(index, ref runs) in &self.rings {
            let ring = &self.field.lattice.rings[index];
            let shell = self.reference.shell(ring.radius);
            let sums =
                dispatch!(Level::new(), simd => self.sums(simd, &correction, &axes, runs, shell)).scaled(shell.signal);
            let square = (ring.radius / self.field.extent_a as f32).powi(2);
            all.add(&sums, square, 0.5 * wavelength_a * square);
            self.heights.add(&mut all.defocus_curve, index, sums.sectors[0] + sums.sectors[1]);
            if ring.radius <= self.max_scale_radius {
                all.scale
                    .iter_mut()
                    .zip(&sums.sectors)
                    .for_each(|(slope, it)| slope.add([it.in_phase, 0.0], it.powers[0]));
            }
        }
        all
    }

    /// Returns the directions of the image's x, its y and the beam, in voxels of the reference for each 1/Å.
    fn axes(&self, pose: &Pose) -> [[f32; 3]; 3] {
        pose.rows.map(|row| row.map(|it| it * self.reference.reference.oversampling * self.field.extent_a as f32))
    }

    #[inline(always)]
    fn cells(&self, correction: &Correction, [x, y, _]: &[[f32; 3]; 3], run: &Run) -> Cells {
        let frequency = |at: usize| correction.frequency(run.frequency(at));
        let [kx, ky]: [Lanes; 2] = [each(|at| frequency(at)[0]), each(|at| frequency(at)[1])];
        let along = |axis: usize, at: usize| x[axis] * kx[at] + y[axis] * ky[at];
        let places = [each(|at| along(0, at)), each(|at| along(1, at)), each(|at| along(2, at))];
        Cells::new(self.reference.reference.projector.grid, &places)
    }

    /// A run's voxels are prefetched while its samples are corrected.
    #[simd]
    fn sums<S: Simd>(&self, _: S, correction: &Correction, axes: &[[f32; 3]; 3], runs: &[Run], shell: Shell) -> Sums {
        let (projector, mut totals) = (&self.reference.reference.projector, [[0.0; RUN]; TERMS]);
        for run in runs {
            let cells = self.cells(correction, axes, run);
            cells.prefetch(projector);
            let (seen, corners) = (correction.in_run(run.points.clone(), &run.frequencies), cells.corners(projector));
            for at in 0..RUN {
                let [map, x, y, z] = cells.with_slopes(&corners, at);
                let along = |axis: &[f32; 3]| x * axis[0] + y * axis[1] + z * axis[2];
                let (slopes, harmonics) = (
                    [along(&axes[0]), along(&axes[1]), along(&axes[2])],
                    Harmonics::of(correction.frequency(run.frequency(at))),
                );
                let residuals = run.residuals(at, seen.at(at), map * shell.own);
                let terms: [f32; TERMS] = bytemuck::cast(Sums::of_point(&residuals, map, slopes, &harmonics));
                for (total, term) in totals.iter_mut().zip(&terms) {
                    total[at] += term;
                }
            }
        }
        bytemuck::cast::<[f32; TERMS], _>(each(|term| total(&totals[term])))
    }
}

/// Adds the lanes in a tree, whose first levels are vectorised.
#[inline(always)]
fn total(lanes: &Lanes) -> f32 {
    let halves: [f32; RUN / 2] = each(|at| lanes[at] + lanes[at + RUN / 2]);
    let [a, b, c, d] = each(|at| halves[at] + halves[at + RUN / 4]);
    (a + c) + (b + d)
}

impl Run {
    fn new(all: &[Point], points: Range<usize>) -> Self {
        let own: [Point; RUN] = padded(&all[points.clone()]);
        let frequencies = [0, 1].map(|axis| own.map(|it| it.frequency[axis]));
        Self {
            points,
            frequencies,
            value_gains: own.map(|it| it.value_gain),
            weight_gains: own.map(|it| it.weight_gain),
        }
    }

    #[inline(always)]
    fn frequency(&self, at: usize) -> [f32; 2] {
        [self.frequencies[0][at], self.frequencies[1][at]]
    }

    /// Gives a point its gains, and takes from it what the particle is expected to hold.
    #[inline(always)]
    fn residuals(
        &self,
        at: usize,
        Coefficient { value, quadrature, weights }: Coefficient,
        expected: Complex32,
    ) -> Coefficient {
        let (value_gain, gain) = (self.value_gains[at], self.weight_gains[at]);
        let weights = [weights[0] * gain, weights[1] * gain, weights[2] * gain];
        let (value, quadrature) =
            (value * value_gain - expected * weights[0], quadrature * value_gain - expected * weights[2]);
        Coefficient { value, quadrature, weights }
    }
}

impl Sums {
    /// Takes the reference's value, and its slopes for each 1/Å along the image's x, its y and the beam.
    #[inline(always)]
    fn of_point(
        residuals: &Coefficient,
        map: Complex32,
        slopes: [Complex32; 3],
        Harmonics { waves, .. }: &Harmonics,
    ) -> Self {
        let (&Coefficient { value, quadrature, weights }, [x, y]) = (residuals, waves[0]);
        let (product, even, power) = (map.conj() * value, (map.conj() * quadrature).re, map.norm_sqr());
        let sector = |share: f32| RingSums {
            in_phase: share * product.re,
            in_quadrature: share * even,
            powers: [share * weights[0] * power, share * weights[1] * power, share * weights[2] * power],
        };
        let wave = |order: usize, gradient: f32| [gradient * waves[order][0], gradient * waves[order][1]];
        let (along, across) = (slopes[0] * x - slopes[1] * y, slopes[0] * y + slopes[1] * x);
        // Eight sectors alternate, so both halves see the same astigmatism.
        let (second, radial) = (f32::from(waves[3][1] > 0.0), (slopes[0] * x + slopes[1] * y).conj());
        Self {
            sectors: [sector(1.0 - second), sector(second)],
            waves: [wave(0, product.im), wave(1, even), wave(2, product.im), wave(3, even)],
            stretch: [
                (along.conj() * value).re,
                (across.conj() * value).re,
                0.5 * weights[0] * (along.norm_sqr() + across.norm_sqr()),
            ],
            // Sidebands at the heights ±ζ add i·ζ·cos χ times the slope along the beam to the image.
            ewald: [(slopes[2].conj() * quadrature).im, weights[1] * slopes[2].norm_sqr()],
            radial: [(radial * quadrature).re, weights[1] * (radial * map).re, weights[1] * radial.norm_sqr()],
        }
    }

    /// Returns the gradient by a phase that is the same all round the ring, for the fit of the Cs.
    ///
    /// A tight box cuts off the sideband that defocus has moved outwards, and keeps the other. That adds the reference's
    /// radial slope to the quadrature, which would pass for a wrong Cs wherever the map's power changes with the radius.
    /// So only the part of the reference that is orthogonal to that slope counts.
    fn round_gradient(&self) -> f32 {
        let [with_quadrature, with_map, power] = self.radial;
        (self.sectors[0] + self.sectors[1]).in_quadrature - with_quadrature * with_map / power.max(f32::MIN_POSITIVE)
    }

    fn scaled(self, factor: f32) -> Self {
        let (Self { stretch, ewald, radial, .. }, square) = (self, factor * factor);
        Self {
            sectors: self.sectors.map(|it| it.scaled(factor)),
            waves: self.waves.map(|wave| wave.map(|it| it * factor)),
            stretch: [stretch[0] * factor, stretch[1] * factor, stretch[2] * square],
            ewald: [ewald[0] * factor, ewald[1] * square],
            radial: [radial[0] * factor, radial[1] * square, radial[2] * square],
        }
    }
}

impl Measurement {
    fn new(row: usize) -> Self {
        let (slope, pair) = (Slope::default(), [0.0; 2]);
        Self {
            row,
            defocus: [slope; 2],
            defocus_curve: Heights::FLAT,
            scale: [slope; 2],
            stretch: slope,
            ewald: slope,
            onefold: [pair; 2],
            threefold: pair,
            round: [0.0; 3],
            twofold: [pair; 2],
            fourfold: pair,
            odd_moments: [0.0; 5],
            even_moments: [0.0; 5],
        }
    }

    /// Adds a ring at this square of the frequency, where the Ewald sphere has this height in 1/Å.
    fn add(&mut self, sums: &Sums, square: f32, height: f32) {
        let whole = sums.sectors[0] + sums.sectors[1];
        let add = |to: &mut [f32; 2], from: [f32; 2], factor: f32| *to = [0, 1].map(|at| to[at] + factor * from[at]);
        for (slope, sector) in self.defocus.iter_mut().zip(&sums.sectors) {
            slope.add([square * sector.in_quadrature, 0.0], square * square * sector.powers[1]);
        }
        self.stretch.add([sums.stretch[0], sums.stretch[1]], sums.stretch[2]);
        self.ewald.add([height * sums.ewald[0], 0.0], height * height * sums.ewald[1]);
        for (order, factor) in [1.0, square].into_iter().enumerate() {
            add(&mut self.onefold[order], sums.waves[0], factor);
            add(&mut self.twofold[order], sums.waves[1], factor);
        }
        add(&mut self.threefold, sums.waves[2], 1.0);
        add(&mut self.fourfold, sums.waves[3], 1.0);
        let powers = [0, 1, 2, 3, 4].map(|power| square.powi(power));
        self.round.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power * sums.round_gradient());
        self.odd_moments.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power * whole.powers[0]);
        self.even_moments.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power * whole.powers[1]);
    }
}
