//! Alpha spending: the level of each look at a growing experiment.
//!
//! The first look has the whole of `ALPHA`, and all later looks share another `ALPHA`. The tests
//! are two-sided and only a gain promotes, so false promotions stay below `ALPHA` in all.

use super::ALPHA;

/// The two-sided level of the `look`th look, counted from 1.
pub fn level(look: usize) -> f64 {
    let look = look as f64;
    ALPHA
        * match look {
            ..=1.0 => 1.0,
            ..=2.0 => 0.2,
            ..=8.0 => 0.1,
            // These terms add up to the remaining 0.2.
            _ => 1.6 / (look * (look - 1.0)),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_looks_spend_one_alpha_between_them() {
        let spent: f64 = (2..1_000_000).map(level).sum();
        assert!(spent < ALPHA && spent > 0.9999 * ALPHA, "{spent}");
        assert!((1..100).all(|look| level(look + 1) <= level(look)));
    }
}
