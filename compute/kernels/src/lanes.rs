//! Arithmetic on short arrays, in a form that the compiler turns into vector instructions.

/// A run of this many values fills the widest registers twice.
pub const LANES: usize = 32;
/// Adding this to a positive number rounds it to a whole one in the low bits. Unlike a cast, that vectorises.
pub const ROUNDER: f32 = (1 << 23) as f32;

/// Unlike `std::array::from_fn`, this is always inlined, so it gets the caller's instruction set.
#[inline(always)]
pub fn each<const N: usize>(value: impl Fn(usize) -> f32) -> [f32; N] {
    let mut values = [0.0; N];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// Returns a sine accurate to 2e-4, in a form that compilers vectorise. The library's would take a third of the reading
/// time.
#[inline(always)]
pub fn sine(angle: f32) -> f32 {
    use std::f32::consts::PI;
    // Adding this rounds a number of either sign, whose parity is then the last bit.
    const SIGNED_ROUNDER: f32 = 1.5 * ROUNDER;
    let half_turns = angle * (1.0 / PI) + SIGNED_ROUNDER;
    let rest = angle - (half_turns - SIGNED_ROUNDER) * PI;
    let square = rest * rest;
    let series = rest * (1.0 + square * (-1.0 / 6.0 + square * (1.0 / 120.0 - square * (1.0 / 5040.0))));
    f32::from_bits(series.to_bits() ^ half_turns.to_bits() << 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_sine_follows_the_true_one() {
        assert!((-3000..3000).map(|step| step as f32 * 0.037).all(|angle| (sine(angle) - angle.sin()).abs() < 2e-4));
    }
}
