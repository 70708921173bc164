//! What lies under the rings: noise floor and structure factor, as a random curve whose curvature is white noise.
//!
//! Its best estimate is a smoothing spline (Whittaker 1923, Wahba 1978), found by one five-diagonal Cholesky factor.
//! The same factor gives the likelihood of the data, so the data can say how rough the background is.

use nalgebra::SVector;

/// A specimen's shape makes strong ripples at low frequency. This is their roughness at [`SHAPE_FREQUENCY`].
const SHAPE_ROUGHNESS: f64 = 1e8;
const SHAPE_FREQUENCY: f64 = 0.04;
const SHAPE_FALLOFF: i32 = 10;
/// Below this frequency, in 1/Å, the adjustable part of the roughness rises as k⁻⁴.
const KNEE_FREQUENCY: f64 = 0.2;

/// Evenly spaced shells with the weight of the data in each.
pub struct Shells {
    pub first_frequency: f64,
    pub spacing: f64,
    pub weights: Vec<f64>,
}

pub struct Background {
    /// For each row of the factor: its two entries left of the diagonal, the farther first, and the inverse diagonal.
    factor: Vec<[f64; 3]>,
    /// The part of −2·ln(likelihood) that does not depend on the data.
    complexity: f64,
}

impl Background {
    /// `log_roughness` is log₁₀ of the spectral density of the curvature at high frequency, in Å³.
    pub fn new(shells: &Shells, log_roughness: f64) -> Self {
        let (count, roughness) = (shells.weights.len(), 10_f64.powf(log_roughness));
        let stiffness = |index: usize| {
            let k = shells.first_frequency + index as f64 * shells.spacing;
            let shape = SHAPE_ROUGHNESS * (SHAPE_FREQUENCY / k.max(SHAPE_FREQUENCY / 2.0)).powi(SHAPE_FALLOFF);
            let density = shape + roughness * (1.0 + (KNEE_FREQUENCY / k.max(SHAPE_FREQUENCY)).powi(4));
            if (1..count - 1).contains(&index) { 1.0 / (density * shells.spacing.powi(3)) } else { 0.0 }
        };
        let mut background = Self { factor: Vec::with_capacity(count), complexity: 0.0 };
        let (mut rows_above, mut before, mut here) = ([[0.0; 3]; 2], 0.0, 0.0);
        for (index, weight) in shells.weights.iter().enumerate() {
            let after = stiffness(index + 1);
            let far = before * rows_above[0][2];
            let near = (-2.0 * (before + here) - far * rows_above[1][1]) * rows_above[1][2];
            let pivot = weight + before + 4.0 * here + after - far * far - near * near;
            let row = [far, near, 1.0 / pivot.sqrt()];
            background.factor.push(row);
            background.complexity += if here > 0.0 { (pivot / here).ln() } else { pivot.ln() };
            (rows_above, before, here) = ([rows_above[1], row], here, after);
        }
        background
    }

    /// Turns the weighted shell sums of `N` curves into vectors whose dot products are the part of the curves' own
    /// weighted products that the background accounts for.
    pub fn absorbed<const N: usize>(
        &self,
        sums: impl Iterator<Item = SVector<f64, N>>,
    ) -> impl Iterator<Item = SVector<f64, N>> {
        sums.zip(&self.factor).scan([SVector::zeros(); 2], |earlier, (sum, &[far, near, inverse])| {
            *earlier = [earlier[1], (sum - earlier[0] * far - earlier[1] * near) * inverse];
            Some(earlier[1])
        })
    }

    /// −2·ln(likelihood) of data with these weighted shell sums, less their weighted sum of squares.
    pub fn cost(&self, sums: &[f64]) -> f64 {
        self.complexity - self.absorbed(sums.iter().map(|&sum| [sum].into())).map(|part| part.x * part.x).sum::<f64>()
    }

    /// The most probable background under data with these weighted shell sums.
    pub fn curve(&self, sums: &[f64]) -> Vec<f64> {
        let mut curve: Vec<_> = self.absorbed(sums.iter().map(|&sum| [sum].into())).map(|part| part.x).collect();
        for (index, &[far, near, inverse]) in self.factor.iter().enumerate().rev() {
            curve[index] *= inverse;
            for (distance, entry) in [(1, near), (2, far)].into_iter().filter(|&(distance, _)| distance <= index) {
                curve[index - distance] -= entry * curve[index];
            }
        }
        curve
    }
}

/// Backgrounds from the smoothest that a spectrum has to the roughest, one for each power of ten.
pub struct Backgrounds {
    shells: Shells,
    ladder: Vec<Background>,
}

impl Backgrounds {
    const SMOOTHEST: f64 = 1.0;
    const RUNGS: usize = 9;

    pub fn new(shells: Shells) -> Self {
        let ladder = (0..Self::RUNGS).map(|rung| Background::new(&shells, Self::SMOOTHEST + rung as f64)).collect();
        Self { shells, ladder }
    }

    /// The background of a usual micrograph, for when the rings are not known yet.
    pub fn typical(&self) -> &Background {
        &self.ladder[2]
    }

    /// The background that makes these weighted shell sums most likely.
    pub fn likeliest(&self, sums: &[f64]) -> Background {
        let costs: Vec<_> = self.ladder.iter().map(|background| background.cost(sums)).collect();
        let best = (0..Self::RUNGS).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
        // The vertex of a parabola, so that a small change in the data never makes a jump.
        let middle = best.clamp(1, Self::RUNGS - 2);
        let curvature = costs[middle - 1] - 2.0 * costs[middle] + costs[middle + 1];
        let vertex = middle as f64 + (costs[middle - 1] - costs[middle + 1]) / (2.0 * curvature);
        let rung = if curvature > 0.0 { vertex.clamp(0.0, (Self::RUNGS - 1) as f64) } else { best as f64 };
        Background::new(&self.shells, Self::SMOOTHEST + rung)
    }
}
