//! The forward and the backward pass, written once in terms of what each device does with a layer.

use nilas_formats::Size;

use super::{Batch, CELL_CHANNELS, Convolution, Layer};
use crate::Result;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub images: usize,
    pub size: Size,
    pub channels: usize,
}

/// Each device lays the values out its own way.
pub struct Tensor<V> {
    pub shape: Shape,
    pub values: V,
}

impl Shape {
    pub fn of(batch: &Batch) -> Self {
        Self { images: batch.cells.len() / batch.size.area(), size: batch.size, channels: CELL_CHANNELS }
    }

    pub fn with_channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    pub fn halved(self) -> Self {
        Self { size: Size::new(self.size.width / 2, self.size.height / 2), ..self }
    }

    pub fn value_count(self) -> usize {
        self.images * self.size.area() * self.channels
    }
}

pub trait Operations<V> {
    fn convolve(&mut self, layer: &Convolution, input: &Tensor<V>) -> Result<Tensor<V>>;

    /// The gradient by the layer's input, given that by its output.
    fn convolve_back(&mut self, layer: &Convolution, input: &Tensor<V>, slopes: &Tensor<V>) -> Result<Tensor<V>>;

    /// Overwrites the layer's part of the gradient by the parameters.
    fn store_gradient(&mut self, layer: &Convolution, input: &Tensor<V>, slopes: &Tensor<V>) -> Result<()>;

    /// The sums of 2 × 2 pixels, times `scale`.
    fn pool(&mut self, fine: &Tensor<V>, scale: f32) -> Result<Tensor<V>>;

    /// Adds each coarse pixel, times `scale`, to its 2 × 2 fine ones.
    fn spread(&mut self, coarse: &Tensor<V>, scale: f32, fine: Tensor<V>) -> Tensor<V>;
}

/// `keep` is given the input of each convolution, which the backward pass needs.
pub fn forward<V>(
    device: &mut impl Operations<V>,
    layers: &[Layer],
    mut current: Tensor<V>,
    mut keep: impl FnMut(Tensor<V>),
) -> Result<Tensor<V>> {
    let mut set_aside = Vec::new();
    for layer in layers {
        match layer {
            Layer::Convolve(layer) => keep(advance(&mut current, |input| device.convolve(layer, input))?),
            Layer::Down => set_aside.push(advance(&mut current, |fine| device.pool(fine, 0.25))?),
            Layer::Up => current = device.spread(&current, 1.0, set_aside.pop().expect("each Up has its Down")),
        }
    }
    Ok(current)
}

/// Stores the gradient by every parameter, given the `slopes` of the error by the network's output.
pub fn backward<V>(
    device: &mut impl Operations<V>,
    layers: &[Layer],
    mut kept: Vec<Tensor<V>>,
    mut slopes: Tensor<V>,
) -> Result<()> {
    let mut set_aside = Vec::new();
    for layer in layers.iter().rev() {
        match layer {
            Layer::Convolve(layer) => {
                let input = kept.pop().expect("the forward pass kept each input");
                device.store_gradient(layer, &input, &slopes)?;
                if kept.is_empty() {
                    break;
                }
                slopes = device.convolve_back(layer, &input, &slopes)?;
            }
            Layer::Up => set_aside.push(advance(&mut slopes, |fine| device.pool(fine, 1.0))?),
            Layer::Down => slopes = device.spread(&slopes, 0.25, set_aside.pop().expect("each Down has its Up")),
        }
    }
    Ok(())
}

/// Replaces `current` by what `step` makes of it, and gives back the old one.
fn advance<T>(current: &mut T, step: impl FnOnce(&T) -> Result<T>) -> Result<T> {
    let next = step(current)?;
    Ok(std::mem::replace(current, next))
}
