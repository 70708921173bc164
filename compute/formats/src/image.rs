//! Two-dimensional images.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The width and height are in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    pub const fn square(side: usize) -> Self {
        Self::new(side, side)
    }

    pub const fn area(self) -> usize {
        self.width * self.height
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} × {}", self.width, self.height)
    }
}

/// An image stores its pixels row by row, x fastest. Row 0 is the first row of an MRC file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Image {
    pub size: Size,
    pub pixels: Vec<f32>,
}

impl Image {
    pub fn new(size: Size, pixels: Vec<f32>) -> Self {
        assert_eq!(pixels.len(), size.area(), "pixel count of a {size} image");
        Self { size, pixels }
    }

    pub fn zeros(size: Size) -> Self {
        Self::new(size, vec![0.0; size.area()])
    }

    pub fn from_fn(size: Size, mut value_at: impl FnMut(usize, usize) -> f32) -> Self {
        let mut pixels = Vec::with_capacity(size.area());
        (0..size.height).for_each(|y| pixels.extend((0..size.width).map(|x| value_at(x, y))));
        Self::new(size, pixels)
    }

    #[inline]
    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.pixels[y * self.size.width + x]
    }

    #[inline]
    pub fn row(&self, y: usize) -> &[f32] {
        &self.pixels[y * self.size.width..][..self.size.width]
    }

    pub fn mean(&self) -> f64 {
        // There are eight running sums, as a single one would wait for each addition before the next.
        let ((runs, rest), mut sums) = (self.pixels.as_chunks::<8>(), [0.0; 8]);
        for run in runs {
            sums.iter_mut().zip(run).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        sums.into_iter().chain(rest.iter().map(|&value| value.into())).sum::<f64>() / self.pixels.len().max(1) as f64
    }
}
