//! Student's t distribution, accurate far into its tails.

use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::erfc;

/// From here on the normal distribution is the more accurate of the two computations.
const NORMAL_DF: f64 = 1e9;

/// The probability of a statistic at least as far from zero as `t`. `df` may be infinite.
pub fn two_sided_p(t: f64, df: f64) -> f64 {
    let square = t * t;
    if df >= NORMAL_DF {
        return erfc(t.abs() / std::f64::consts::SQRT_2);
    }
    // Each form takes the argument that can be computed without cancellation on its side.
    let p = if square < 1.0 {
        checked_beta_reg(0.5, df / 2.0, square / (df + square)).map(|inside| 1.0 - inside)
    } else {
        checked_beta_reg(df / 2.0, 0.5, df / (df + square))
    };
    p.unwrap_or(1.0)
}

/// The `t` whose two-sided probability is `alpha`, by bisection on a logarithmic scale.
pub fn critical(alpha: f64, df: f64) -> f64 {
    let (mut low, mut high) = (1e-3_f64, 1e9_f64);
    for _ in 0..46 {
        let middle = (low * high).sqrt();
        if two_sided_p(middle, df) > alpha {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(got: f64, want: f64) {
        assert!((got / want - 1.0).abs() < 1e-9, "{got} is not {want}");
    }

    #[test]
    fn one_and_two_degrees_of_freedom_match_their_closed_forms() {
        for t in [1e-9_f64, 0.3, 0.999, 1.0, 7.0, 1e4, 1e12] {
            assert_close(
                two_sided_p(t, 1.0),
                (1.0 / t).atan() / std::f64::consts::FRAC_PI_2,
            );
            let root = (2.0 + t * t).sqrt();
            assert_close(two_sided_p(-t, 2.0), 2.0 / (root * (root + t)));
        }
    }

    #[test]
    fn critical_values_match_the_tables() {
        assert_close(critical(0.05, 1.0), 12.706_204_736_174_7);
        assert_close(critical(0.05, 4.0), 2.776_445_105_197_8);
        assert_close(critical(0.05, f64::INFINITY), 1.959_963_984_540_05);
    }

    #[test]
    fn an_infinite_statistic_has_no_probability() {
        assert_eq!(
            [
                two_sided_p(f64::INFINITY, 3.0),
                two_sided_p(f64::INFINITY, f64::INFINITY)
            ],
            [0.0, 0.0]
        );
    }
}
