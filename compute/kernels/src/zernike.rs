//! Sums of Zernike polynomials in RELION's order and scale, expanded in powers of x and y.

use num_complex::Complex64;

use crate::lanes::each;

/// `rows[j][i]` multiplies xⁱ·yʲ.
#[derive(Clone, Debug, Default)]
pub struct Polynomial {
    pub(crate) rows: Vec<Vec<f32>>,
    /// These are the same up to the fourth order, where nearly all lists end, and are far quicker to evaluate.
    low: [[f32; 5]; 5],
}

impl Polynomial {
    /// Takes the weights of the polynomials (n, m) = (1, -1), (1, 1), (3, -3), (3, -1)….
    pub fn odd(weights: &[f64]) -> Self {
        Self::of_orders(1, weights)
    }

    /// Takes the weights of the polynomials (0, 0), (2, -2), (2, 0), (2, 2), (4, -4)….
    pub fn even(weights: &[f64]) -> Self {
        Self::of_orders(0, weights)
    }

    fn of_orders(first: usize, weights: &[f64]) -> Self {
        let indices = (first..).step_by(2).flat_map(|n| (-(n as i32)..=n as i32).step_by(2).map(move |m| (n, m)));
        let terms: Vec<_> = weights.iter().zip(indices).filter(|(weight, _)| **weight != 0.0).collect();
        let count = terms.last().map_or(0, |(_, (n, _))| n + 1);
        let mut rows: Vec<_> = (0..count).map(|j| vec![0.0; count - j]).collect();
        for (weight, (n, m)) in terms {
            monomials(n, m).for_each(|(factor, [i, j])| rows[j][i] += weight * factor);
        }
        let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.into_iter().map(|it| it as f32).collect()).collect();
        let factor = |i: usize, j: usize| rows.get(j).and_then(|row| row.get(i)).copied().unwrap_or(0.0);
        Self { low: std::array::from_fn(|j| std::array::from_fn(|i| factor(i, j))), rows }
    }

    /// Returns the factor of the radius to the fourth power, averaged over the angle.
    pub fn mean_quartic(&self) -> f64 {
        f64::from(3.0 * (self.low[0][4] + self.low[4][0]) + self.low[2][2]) / 8.0
    }

    pub fn is_zero(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline(always)]
    pub fn at<const N: usize>(&self, [x, y]: &[[f32; N]; 2]) -> [f32; N] {
        match self.rows.len() {
            0 => [0.0; N],
            1..=5 => each(
                #[inline(always)]
                |at| self.of_low_order(x[at], y[at]),
            ),
            _ => each(|at| self.of_any_order(x[at], y[at])),
        }
    }

    #[inline(always)]
    fn of_low_order(&self, x: f32, y: f32) -> f32 {
        let [a, b, c, d, e] = &self.low;
        let first = a[0] + x * (a[1] + x * (a[2] + x * (a[3] + x * a[4])));
        let (second, third) = (b[0] + x * (b[1] + x * (b[2] + x * b[3])), c[0] + x * (c[1] + x * c[2]));
        first + y * (second + y * (third + y * (d[0] + x * d[1] + y * e[0])))
    }

    fn of_any_order(&self, x: f32, y: f32) -> f32 {
        let along_x = |row: &Vec<f32>| row.iter().rev().fold(0.0, |sum, factor| sum * x + factor);
        self.rows.iter().rev().fold(0.0, |sum, row| sum * y + along_x(row))
    }
}

/// Gives the factors and the powers of x and y in one polynomial, which is a sum of powers of x² + y² times the real
/// part of (x + iy)^m, or for negative m the imaginary part of (x + iy)^|m|.
fn monomials(n: usize, m: i32) -> impl Iterator<Item = (f64, [usize; 2])> {
    let (fold, half) = (m.unsigned_abs() as usize, (n - m.unsigned_abs() as usize) / 2);
    let radial = (0..=half).flat_map(move |k| {
        let factor = (-1f64).powi(k as i32) * binomial(n - k, k) * binomial(n - 2 * k, half - k);
        (0..=half - k).map(move |j| (factor * binomial(half - k, j), [2 * (half - k - j), 2 * j]))
    });
    radial.flat_map(move |(factor, [i, j])| {
        (0..=fold).map(move |power| {
            let angular = Complex64::I.powu(power as u32) * binomial(fold, power);
            (factor * if m < 0 { angular.im } else { angular.re }, [i + fold - power, j + power])
        })
    })
}

fn binomial(n: usize, k: usize) -> f64 {
    (0..k).map(|step| (n - step) as f64 / (step + 1) as f64).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terms_are_those_of_the_tables() {
        let (radius, angle) = (0.7_f32, 0.4_f32);
        let only = |index| Vec::from_iter((0..=index).map(|at| f64::from(u8::from(at == index))));
        let at = |polynomial: Polynomial| polynomial.at(&[[radius * angle.cos()], [radius * angle.sin()]])[0];
        let power = |n| radius.powi(n);
        for (found, expected) in [
            (at(Polynomial::odd(&only(0))), radius * angle.sin()),
            (at(Polynomial::odd(&only(2))), power(3) * (3.0 * angle).sin()),
            (at(Polynomial::odd(&only(4))), (3.0 * power(3) - 2.0 * radius) * angle.cos()),
            (at(Polynomial::even(&only(0))), 1.0),
            (at(Polynomial::even(&only(5))), (4.0 * power(4) - 3.0 * power(2)) * (2.0 * angle).sin()),
            (at(Polynomial::even(&only(6))), 6.0 * power(4) - 6.0 * power(2) + 1.0),
            (at(Polynomial::odd(&only(11))), power(5) * (5.0 * angle).cos()),
        ] {
            assert!((found - expected).abs() < 1e-5, "{found} for {expected}");
        }
        assert!(Polynomial::odd(&[0.0; 6]).is_zero());
    }
}
