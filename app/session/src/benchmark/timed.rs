//! A device that notes the time of each kernel of another, and what its first call gave.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use nilas_formats::{Image, Movie, Size};
use nilas_kernels::averaging::Averaging;
use nilas_kernels::cpu::Cpu;
use nilas_kernels::cpu::fft::Spectrum;
use nilas_kernels::image::{BlockStatistics, LoadedImage, Outliers};
use nilas_kernels::matching::{Match, Templates};
use nilas_kernels::network::{Batch, Cell, Layer, LoadedNetwork};
use nilas_kernels::power::{Bins, TilePower};
use nilas_kernels::profile::Microbenchmark;
use nilas_kernels::sampling::Sampling;
use nilas_kernels::slices::{Accumulator, Backprojection, Fit, Fitting, Grid, Sample, VoxelSum};
use nilas_kernels::steerable::{Matches, Matching};
use nilas_kernels::summation::Summation;
use nilas_kernels::tiles::{CorrelationMap, Patch, PatchPower, References, Score, TileLayout, TileSpectra, Weights};
use nilas_kernels::{Device, DeviceInfo, LoadTimes, LoadedMovie, MovieSource, Repair, Result};

use super::score::{Trace, difference};

#[derive(Clone, Default)]
struct Clock(Arc<Mutex<Vec<Trace>>>);

/// This wraps a device, or something that is loaded on one, and times its calls.
pub struct Timed<T> {
    inner: T,
    clock: Clock,
}

impl Clock {
    fn time<T>(&self, name: &str, call: impl FnOnce() -> Result<T>, values: impl FnOnce(&T) -> Vec<f32>) -> Result<T> {
        let started = Instant::now();
        let (result, time) = (call()?, started.elapsed());
        let mut traces = self.0.lock().expect("no holder panics");
        match traces.iter_mut().find(|trace| trace.name == name) {
            Some(trace) => trace.time += time,
            None => traces.push(Trace::new(name.to_owned(), time, &values(&result))),
        }
        Ok(result)
    }

    fn on<T>(&self, inner: T) -> Timed<T> {
        Timed { inner, clock: self.clone() }
    }
}

/// Gives a few thousand evenly spread pixels, as copying them all would add to the stage's time.
fn sample_of(size: Size) -> impl Iterator<Item = usize> {
    (0..size.area()).step_by((size.area() / 4096) | 1)
}

fn sampled(image: &Image) -> Vec<f32> {
    sample_of(image.size).map(|index| image.pixels[index]).collect()
}

/// A device that fails here gives no values, and so disagrees with the others.
fn sampled_on_device(image: &dyn LoadedImage) -> Vec<f32> {
    image.pixels_at(&Vec::from_iter(sample_of(image.size()))).unwrap_or_default()
}

/// Waits for the work behind a result that stays on the device.
fn finished<T>(device: &dyn Device, result: T) -> Result<T> {
    device.run_microbenchmark(Microbenchmark::Wait).map(|()| result)
}

fn nothing<T>(_: &T) -> Vec<f32> {
    Vec::new()
}

impl<'a> Timed<&'a dyn Device> {
    pub fn new(device: &'a dyn Device) -> Self {
        Clock::default().on(device)
    }

    /// Times a kernel whose first input may differ between devices, by giving the CPU that same input. The trace's
    /// value is 1 plus their difference.
    fn beside_the_cpu<T>(
        &self,
        name: &str,
        call: impl Fn(&dyn Device) -> Result<T>,
        values: impl Fn(&T) -> Vec<f32>,
    ) -> Result<T> {
        let compare = |own: &T| {
            let on_cpu = call(&Cpu::default()).map(|it| values(&it)).unwrap_or_default();
            vec![1.0 + difference(&values(own), &on_cpu) as f32]
        };
        self.clock.time(name, || call(self.inner), compare)
    }

    pub fn traces(&self) -> Vec<Trace> {
        self.clock.0.lock().expect("no holder panics").clone()
    }
}

impl Device for Timed<&dyn Device> {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    fn memory_in_use_bytes(&self) -> u64 {
        self.inner.memory_in_use_bytes()
    }

    fn load_movie<'a>(
        &'a self,
        source: MovieSource<'a>,
        gain: Option<&'a Arc<Image>>,
    ) -> Result<Box<dyn LoadedMovie + 'a>> {
        let movie = self.clock.time("read and decode", || self.inner.load_movie(source, gain), nothing)?;
        Ok(Box::new(self.clock.on((movie, self.inner))))
    }

    fn load_image<'a>(&self, image: Cow<'a, Image>) -> Result<Box<dyn LoadedImage + 'a>> {
        Ok(Box::new(self.clock.on(self.clock.time("copy images", || self.inner.load_image(image), nothing)?)))
    }

    fn has_room_to_keep(&self, size: Size) -> bool {
        self.inner.has_room_to_keep(size)
    }

    fn load_network(&self, layers: &[Layer], parameters: &[f32]) -> Result<Box<dyn LoadedNetwork>> {
        Ok(Box::new(self.clock.on(self.inner.load_network(layers, parameters)?)))
    }

    fn filtered(&self, image: &Image, radial_filter: &[f32]) -> Result<Image> {
        self.clock.time("filter", || self.inner.filtered(image, radial_filter), sampled)
    }

    fn match_particles(&self, matching: &Matching) -> Result<Matches> {
        // Two threads search at once, and either may be the first.
        let evidence = |found: &Matches| found.candidates.iter().map(|candidate| candidate.log_evidence).collect();
        self.beside_the_cpu("match particles", |device| device.match_particles(matching), evidence)
    }

    fn sum_classes(&self, averaging: &Averaging) -> Result<Vec<Image>> {
        // By now the particles' classes may differ between devices.
        let pixels = |sums: &Vec<Image>| sums.iter().flat_map(|sum| sum.pixels.clone()).collect();
        self.beside_the_cpu("sum classes", |device| device.sum_classes(averaging), pixels)
    }

    fn sample_boxes(&self, sampling: &Sampling) -> Result<Vec<Vec<u32>>> {
        let part = |&word: &u32| bytemuck::cast::<_, Sample>(word).value().re;
        let parts = |boxes: &Vec<Vec<u32>>| boxes.iter().take(10).flatten().map(part).collect();
        self.clock.time("sample boxes", || self.inner.sample_boxes(sampling), parts)
    }

    fn fit_poses(&self, fitting: &Fitting) -> Result<Vec<Fit>> {
        let scores = |fits: &Vec<Fit>| fits.iter().map(Fit::log_likelihood).collect();
        self.clock.time("fit poses", || self.inner.fit_poses(fitting), scores)
    }

    fn accumulator(&self, grid: Grid) -> Box<dyn Accumulator + '_> {
        Box::new(self.clock.on(self.inner.accumulator(grid)))
    }

    fn spectrum(&self, image: &Image) -> Result<Spectrum> {
        let parts = |spectrum: &Spectrum| spectrum.values.iter().skip(1).step_by(101).map(|value| value.im).collect();
        self.clock.time("spectrum", || self.inner.spectrum(image), parts)
    }

    fn match_templates(&self, image: &Image, templates: &Templates) -> Result<Vec<Match>> {
        let scores = |matches: &Vec<Match>| matches.iter().map(|found| found.score).collect();
        self.clock.time("match templates", || self.inner.match_templates(image, templates), scores)
    }
}

impl LoadedImage for Timed<Box<dyn LoadedImage + '_>> {
    fn size(&self) -> Size {
        self.inner.size()
    }

    fn into_image(self: Box<Self>) -> Result<Image> {
        let Self { inner, clock } = *self;
        clock.time("copy images", || inner.into_image(), nothing)
    }

    fn read_in_parts(&self, take: &mut dyn FnMut(&[f32])) -> Result<()> {
        self.clock.time("copy images", || self.inner.read_in_parts(take), nothing)
    }

    fn cut_boxes(&self, corners: &[[i32; 2]], side: usize, cropped_side: usize) -> Result<Vec<Image>> {
        let pixels = |boxes: &Vec<Image>| boxes.iter().take(10).flat_map(sampled).collect();
        self.clock.time("cut boxes", || self.inner.cut_boxes(corners, side, cropped_side), pixels)
    }

    fn pixels_at(&self, indices: &[usize]) -> Result<Vec<f32>> {
        self.clock.time("measure images", || self.inner.pixels_at(indices), nothing)
    }

    fn set_pixels(&mut self, pixels: &[(usize, f32)]) -> Result<()> {
        self.clock.time("measure images", || self.inner.set_pixels(pixels), nothing)
    }

    fn measure_blocks(&self) -> Result<Vec<BlockStatistics>> {
        let parts = |blocks: &Vec<BlockStatistics>| {
            blocks.iter().flat_map(|it| [it.median, it.noise, it.spread, it.sum / it.count.max(1.0)]).collect()
        };
        self.clock.time("measure blocks", || self.inner.measure_blocks(), parts)
    }

    fn find_outliers(&self, ranges: &[[f32; 2]]) -> Result<Outliers> {
        let sums = |found: &Outliers| found.rows.iter().chain(&found.columns).map(|line| line.sum).collect();
        self.clock.time("find outliers", || self.inner.find_outliers(ranges), sums)
    }

    fn checkerboard(&self, rows: Range<usize>, cell: usize) -> Result<Vec<f32>> {
        let finite = |values: &Vec<f32>| values.iter().map(|&it| if it.is_finite() { it } else { 0.0 }).collect();
        self.clock.time("fixed pattern", || self.inner.checkerboard(rows, cell), finite)
    }

    fn resample(self: Box<Self>, size: Size) -> Result<Image> {
        let Self { inner, clock } = *self;
        clock.time("Fourier crop", || inner.resample(size), sampled)
    }

    fn tile_power(&self, tile: usize, corners: &[[usize; 2]], bins: &Bins) -> Result<TilePower> {
        // The first column holds the zero frequency, which differs between devices.
        let values = |power: &TilePower| power.sum[tile..].iter().chain(&power.binned).step_by(97).copied().collect();
        self.clock.time("power spectrum", || self.inner.tile_power(tile, corners, bins), values)
    }
}

impl Accumulator for Timed<Box<dyn Accumulator + '_>> {
    fn add(&mut self, backprojection: &Backprojection) -> Result<()> {
        self.clock.time("back-project", || self.inner.add(backprojection), nothing)
    }

    fn finish(self: Box<Self>) -> Result<Vec<VoxelSum>> {
        let sample = |sums: &Vec<VoxelSum>| sums.as_flattened().iter().step_by(101).copied().collect();
        let Self { inner, clock } = *self;
        clock.time("fetch the sums", || inner.finish(), sample)
    }
}

impl LoadedMovie for Timed<(Box<dyn LoadedMovie + '_>, &dyn Device)> {
    fn load_times(&self) -> LoadTimes {
        self.inner.0.load_times()
    }

    fn every_nth_row(&mut self, frames: Range<usize>, step: usize) -> Result<Movie> {
        self.clock.time("sample rows", || self.inner.0.every_nth_row(frames, step), |rows| sampled(&rows.image(0)))
    }

    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Box<dyn LoadedImage>> {
        let (movie, device) = &mut self.inner;
        let sum = || finished(*device, movie.sum_frames(frames, rows)?);
        Ok(Box::new(self.clock.on(self.clock.time("sum frames", sum, |sum| sampled_on_device(sum.as_ref()))?)))
    }

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileLayout) -> Result<Box<dyn TileSpectra>> {
        let (movie, device) = &mut self.inner;
        let cut_and_wait = || finished(*device, movie.tile_spectra(repair, cut)?);
        Ok(Box::new(self.clock.on(self.clock.time("tile spectra", cut_and_wait, nothing)?)))
    }

    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Box<dyn LoadedImage>>> {
        let (movie, device) = &mut self.inner;
        let sum = || finished(*device, movie.aligned_sums(repair, summation)?);
        let sums = self
            .clock
            .time("warp and sum", sum, |sums| sums.iter().flat_map(|it| sampled_on_device(it.as_ref())).collect())?;
        Ok(sums.into_iter().map(|sum| Box::new(self.clock.on(sum)) as _).collect())
    }
}

impl TileSpectra for Timed<Box<dyn TileSpectra>> {
    fn subtract_mean(&mut self, frames: Range<usize>, share: f32) -> Result<()> {
        self.clock.time("tile spectra", || self.inner.subtract_mean(frames, share), nothing)
    }

    fn coefficients(&mut self, tiles: &[usize], patch_count: usize) -> Result<Vec<Patch>> {
        self.clock.time("tile spectra", || self.inner.coefficients(tiles, patch_count), nothing)
    }

    fn power(&mut self, weights: &Weights, displacements: &[[f32; 2]]) -> Result<Vec<PatchPower>> {
        let coherent = |powers: &Vec<PatchPower>| powers.iter().flat_map(|power| power.coherent).collect();
        self.clock.time("shared power", || self.inner.power(weights, displacements), coherent)
    }

    fn score(&mut self, weights: &Weights, displacements: &[[f32; 2]]) -> Result<Score> {
        self.clock.time("score motion", || self.inner.score(weights, displacements), |score| score.gradient.concat())
    }

    fn sums(&mut self, weights: &Weights, displacements: &[[f32; 2]]) -> Result<Vec<Patch>> {
        self.clock.time("sum tiles", || self.inner.sums(weights, displacements), nothing)
    }

    fn correlate(
        &mut self,
        weights: &Weights,
        displacements: &[[f32; 2]],
        references: References,
    ) -> Result<Vec<CorrelationMap>> {
        self.clock.time("correlate tiles", || self.inner.correlate(weights, displacements, references), nothing)
    }
}

impl LoadedNetwork for Timed<Box<dyn LoadedNetwork>> {
    fn apply(&mut self, input: &Batch) -> Result<Vec<Cell>> {
        self.clock.time("network", || self.inner.apply(input), |cells| cells.concat())
    }

    fn train(&mut self, input: &Batch, target: &[Cell], learning_rate: f32) -> Result<()> {
        self.inner.train(input, target, learning_rate)
    }

    fn take_squared_error(&mut self) -> Result<f64> {
        self.inner.take_squared_error()
    }

    fn gradient(&mut self) -> Result<Vec<f32>> {
        self.inner.gradient()
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        self.inner.parameters()
    }
}
