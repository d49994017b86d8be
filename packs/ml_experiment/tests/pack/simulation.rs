//! Error rates of adaptive campaigns, on normal noise with a fixed seed.
//!
//! `-- --nocapture` prints them. The commands are slow, so most campaigns call the same steps
//! directly. Some are also run through files and commands, and must agree at every look.

use loopx_pack_ml_experiment::board::{Board, Direction};
use loopx_pack_ml_experiment::run::{Reading, Run, Split};
use loopx_pack_ml_experiment::study::Study;

use super::*;

/// SplitMix64.
#[derive(Clone)]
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

const DESIGNS: [Seeds; 3] = [Seeds::Different, Seeds::SameLabels, Seeds::Shared];

/// Each round adds a seed to every arm and looks. It stops at the first promotion.
#[derive(Clone, Copy, Debug)]
struct Campaign {
    /// In standard deviations of one run.
    effect: f64,
    /// The seeds at the first look, and at the last.
    looks: (i64, i64),
    first_candidates: i64,
    /// Another candidate joins in every third round, with all the seeds so far.
    grows: bool,
}

const ONE_LOOK: Campaign = Campaign {
    effect: 0.0,
    looks: (5, 5),
    first_candidates: 1,
    grows: false,
};
const EVERY_SEED: Campaign = Campaign {
    looks: (2, 20),
    ..ONE_LOOK
};
const GROWING: Campaign = Campaign {
    grows: true,
    ..EVERY_SEED
};
const NO_EFFECT: [Campaign; 4] = [
    ONE_LOOK,
    Campaign {
        first_candidates: 10,
        ..ONE_LOOK
    },
    EVERY_SEED,
    GROWING,
];
const LARGE_EFFECT: [Campaign; 2] = [
    Campaign {
        effect: 3.0,
        ..ONE_LOOK
    },
    Campaign {
        effect: 3.0,
        looks: (2, 8),
        ..ONE_LOOK
    },
];

/// An arm, a seed and a score.
type Score = (String, i64, f64);
/// The best candidate's corrected p-value, and whether it promotes.
type Look = (f64, bool);

trait Pack {
    fn start() -> Self;
    fn look(&mut self, batch: Vec<Score>) -> Look;
}

impl Pack for Lab {
    fn start() -> Self {
        let mut lab = Self::without_board();
        let board = json!({"primary_metric": "score", "direction": "higher_is_better"});
        lab.host.settings(json!({"board": board}));
        lab
    }

    fn look(&mut self, batch: Vec<Score>) -> Look {
        let mut files = Vec::new();
        for (arm, seed, score) in batch {
            let path = format!("runs/{arm}/seed{seed}.json");
            self.host.file(&path, json!({"score": score}).to_string());
            files.push(path);
        }
        self.ok("ingest", json!({"experiment_id": "exp", "file": files}));
        let best = &self.ok("compare", json!({}))["comparison"];
        (
            best["p_adjusted"].as_f64().unwrap(),
            best["promotion_eligible"] == true,
        )
    }
}

impl Pack for Study {
    fn start() -> Self {
        Self::default()
    }

    fn look(&mut self, batch: Vec<Score>) -> Look {
        for (arm, seed, score) in batch {
            let mut run = Run::new("exp", &arm, Split::Eval, Some(seed));
            let reading = Reading {
                value: Some(score),
                ..Reading::default()
            };
            run.metrics.insert("score".into(), reading);
            self.runs.push(run);
        }
        let rules = self.rules(&Board::of_metric("score", Direction::HigherIsBetter));
        let best = &self.count_looks(&rules)[0].eval;
        (best.p_adjusted.unwrap(), best.promotes())
    }
}

impl Campaign {
    fn run<P: Pack>(self, seeds: Seeds, noise: &mut Noise) -> Vec<Look> {
        let common: Vec<f64> = (0..self.looks.1).map(|_| noise.normal()).collect();
        let (mut pack, mut looks, mut have) = (P::start(), Vec::new(), Vec::new());
        for (round, size) in (0..).zip(self.looks.0..=self.looks.1) {
            let candidates = self.first_candidates + if self.grows { round / 3 } else { 0 };
            have.resize(candidates as usize + 1, 0);
            let mut batch = Vec::new();
            for (arm, have) in (0..).zip(&mut have) {
                for seed in std::mem::replace(have, size)..size {
                    let own = noise.normal();
                    let (label, error) = match seeds {
                        Seeds::Different => (seed + arm * 100, own),
                        Seeds::SameLabels => (seed, own),
                        Seeds::Shared => (seed, (common[seed as usize] + own) / 2_f64.sqrt()),
                    };
                    batch.push(match arm {
                        0 => ("baseline".into(), label, error),
                        _ => (format!("arm{arm}"), label, self.effect + error),
                    });
                }
            }
            let look = pack.look(batch);
            looks.push(look);
            if look.1 {
                break;
            }
        }
        looks
    }

    /// The share of campaigns in which any candidate is promoted.
    #[expect(clippy::print_stdout, reason = "the manual quotes these figures")]
    fn promoted(self, seeds: Seeds, campaigns: u32, one_by_commands_in: u32) -> f64 {
        let mut noise = Noise(2027);
        let promotes = |number: &u32| {
            let mut same_noise = noise.clone();
            let looks = self.run::<Study>(seeds, &mut noise);
            if number.is_multiple_of(one_by_commands_in) {
                assert_eq!(self.run::<Lab>(seeds, &mut same_noise), looks);
            }
            looks.last().unwrap().1
        };
        let share = (0..campaigns).filter(promotes).count() as f64 / f64::from(campaigns);
        println!("{self:?}, {seeds:?}: {:.2}%", 100.0 * share);
        share
    }
}

fn check_error_rates(campaigns: u32, one_by_commands_in: u32) {
    for seeds in DESIGNS {
        for campaign in NO_EFFECT {
            assert!(campaign.promoted(seeds, campaigns, one_by_commands_in) <= 0.05);
        }
        for campaign in LARGE_EFFECT {
            assert!(campaign.promoted(seeds, campaigns, one_by_commands_in) >= 0.9);
        }
    }
}

#[test]
fn noise_is_rarely_promoted_and_a_large_effect_is_found() {
    check_error_rates(500, 250);
}

#[test]
#[ignore = "takes minutes"]
fn the_manuals_error_rates() {
    check_error_rates(2_000, 100);
}
