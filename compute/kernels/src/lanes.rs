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

/// Returns e⁻ˣ for an x of at least 0, as a power of two times a short series. The library's does not vectorise.
#[inline(always)]
pub fn exp_of_minus(x: f32) -> f32 {
    // ln 2 is split into two parts, of which the first multiplies exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    // Beyond this the result would be too small for an `f32`.
    const MAX_X: f32 = 87.0;
    let x = if x < MAX_X { x } else { MAX_X };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = (rounded - ROUNDER) * LN_2[0] - x + (rounded - ROUNDER) * LN_2[1];
    let mut series = 1.0;
    for term in [7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        series = 1.0 + series * rest * (1.0 / term);
    }
    series * f32::from_bits((127 - (rounded.to_bits() & 0xff)) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_sine_follows_the_true_one() {
        assert!((-3000..3000).map(|step| step as f32 * 0.037).all(|angle| (sine(angle) - angle.sin()).abs() < 2e-4));
    }

    #[test]
    fn the_quick_exponential_follows_the_true_one() {
        assert!((0..2300).map(|step| step as f32 * 0.037).all(|x| (exp_of_minus(x) / (-x).exp() - 1.0).abs() < 1e-6));
        assert!((0.0..1e-37).contains(&exp_of_minus(1e9)));
    }
}
