//! Error rates of the whole verdict, on normal noise with a fixed seed. `-- --nocapture` prints them.

use loopx_pack_ml_experiment::board::{Board, Direction};
use loopx_pack_ml_experiment::run::{Reading, Run, Split};
use loopx_pack_ml_experiment::study::Study;

const SEEDS: i64 = 5;
const STUDIES: usize = 2_000;

/// SplitMix64.
struct Noise(u64);

impl Noise {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((mixed ^ (mixed >> 31)) >> 11) + 1) as f64 / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

#[derive(Clone, Copy, Debug)]
enum Seeds {
    /// Each arm has its own, so the test is Welch's.
    Different,
    /// The labels match and mean nothing, which is the paired test's worst case.
    SameLabels,
    /// Half of the variance comes with the seed.
    Shared,
}

/// The share of studies in which any candidate is promoted. Runs have a standard deviation of one.
#[expect(clippy::print_stdout, reason = "the manual quotes these figures")]
fn promoted(seeds: Seeds, candidates: i64, effect: f64) -> f64 {
    let rules = Board::of_metric("score", Direction::HigherIsBetter).into();
    let mut noise = Noise(2027);
    let mut promotes = || {
        let common: Vec<f64> = (0..SEEDS).map(|_| noise.normal()).collect();
        let mut study = Study::default();
        for arm in 0..=candidates {
            let (name, mean) = if arm == 0 {
                ("baseline".into(), 0.0)
            } else {
                (format!("arm{arm}"), effect)
            };
            for (seed, common) in (0..).zip(&common) {
                let (seed, error) = match seeds {
                    Seeds::Different => (seed + arm * SEEDS, noise.normal()),
                    Seeds::SameLabels => (seed, noise.normal()),
                    Seeds::Shared => (seed, (common + noise.normal()) / 2_f64.sqrt()),
                };
                let mut run = Run::new("simulated", &name, Split::Eval, Some(seed));
                run.metrics.insert(
                    "score".into(),
                    Reading {
                        value: Some(mean + error),
                        ..Reading::default()
                    },
                );
                study.runs.push(run);
            }
        }
        study
            .standings(&rules)
            .iter()
            .any(|standing| standing.eval.promotes())
    };
    let share = (0..STUDIES).filter(|_| promotes()).count() as f64 / STUDIES as f64;
    println!(
        "{seeds:?} seeds, {candidates} candidates, effect {effect}: {:.2}% promoted",
        100.0 * share
    );
    share
}

const DESIGNS: [Seeds; 3] = [Seeds::Different, Seeds::SameLabels, Seeds::Shared];

#[test]
fn noise_is_rarely_promoted_even_among_ten_candidates() {
    for seeds in DESIGNS {
        assert!(
            promoted(seeds, 1, 0.0) <= 0.05 && promoted(seeds, 10, 0.0) <= 0.05,
            "{seeds:?}"
        );
    }
}

#[test]
fn an_effect_of_three_standard_deviations_is_found() {
    for seeds in DESIGNS {
        assert!(promoted(seeds, 1, 3.0) >= 0.9, "{seeds:?}");
    }
}
