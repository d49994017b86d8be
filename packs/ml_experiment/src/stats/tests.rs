use super::*;

fn run(baseline: &[f64], candidate: &[f64], paired: bool) -> Test {
    test(
        &Sample::of(baseline.to_vec()),
        &Sample::of(candidate.to_vec()),
        paired,
    )
    .unwrap()
}

fn assert_close(got: f64, want: f64) {
    assert!((got / want - 1.0).abs() < 1e-8, "{got} is not {want}");
}

/// The expected intervals and p-values are SciPy 1.17's.
#[test]
fn agrees_with_scipy() {
    let cases: [(&[f64], &[f64], _, _); 5] = [
        (
            &[0.81, 0.84, 0.79],
            &[0.88, 0.86, 0.91, 0.87, 0.93],
            false,
            [2.6243731605e-02, 1.2708960173e-01, 1.1450181935e-02],
        ),
        (
            &[1.0, 2.0],
            &[10.0, 50.0, 90.0, 130.0, 20.0, 75.0, 31.0],
            false,
            [1.6831485142e+01, 9.6168514858e+01, 1.3045805676e-02],
        ),
        (
            &[5.0001, 5.0002, 5.0003, 5.0001, 5.0004, 5.0002],
            &[9.0002, 9.0001, 9.0005, 9.0003, 9.0001, 9.0002],
            false,
            [3.9998418256e+00, 4.0001915077e+00, 4.0374709753e-41],
        ),
        (
            &[0.2, 0.5, 0.9, 0.4],
            &[0.23, 0.52, 0.94, 0.41],
            true,
            [4.4573974324e-03, 4.5542602568e-02, 3.0466291662e-02],
        ),
        (
            &[3.0, 3.0, 3.0],
            &[4.0, 6.0, 5.5],
            false,
            [-4.1890583960e-01, 4.7522391729e+00, 6.9050663749e-02],
        ),
    ];
    for (baseline, candidate, paired, want) in cases {
        let got = run(baseline, candidate, paired);
        [got.low, got.high, got.p]
            .into_iter()
            .zip(want)
            .for_each(|(got, want)| assert_close(got, want));
    }
}

/// Nadeau and Bengio's formula, with SciPy 1.17's t distribution.
#[test]
fn folds_are_corrected_for_their_shared_training_data() {
    let baseline = [0.80, 0.82, 0.79, 0.81, 0.83, 0.78, 0.80, 0.82, 0.81, 0.79];
    let candidate = [
        0.82, 0.82, 0.815, 0.805, 0.84, 0.80, 0.795, 0.835, 0.81, 0.81,
    ];
    for (ks, count, want) in [
        (
            [10, 10],
            10,
            [-2.0018360049e-03, 2.2001836005e-02, 9.2091654677e-02],
        ),
        (
            [5, 5],
            10,
            [-5.4534753814e-03, 2.5453475381e-02, 1.7726770251e-01],
        ),
        (
            [10, 5],
            5,
            [-1.0132527694e-02, 4.0132527694e-02, 2.1200697792e-01],
        ),
    ] {
        let old = Sample::of_folds(baseline.to_vec(), ks[0]);
        let new = Sample::of_folds(candidate[..count].to_vec(), ks[1]);
        let got = test(&old, &new, count == 10).unwrap();
        for (got, want) in [got.low, got.high, got.p].into_iter().zip(want) {
            assert_close(got, want);
        }
    }
}

#[test]
fn the_scale_of_the_values_changes_no_p_value() {
    let (baseline, candidate) = ([-1.0, -1.2, -0.9], [1.1, 1.6, 1.3]);
    for paired in [false, true] {
        for scale in [1e-300, 1e160, 1e308] {
            let scaled = run(
                &baseline.map(|it| it * scale),
                &candidate.map(|it| it * scale),
                paired,
            );
            assert_close(scaled.p, run(&baseline, &candidate, paired).p);
            assert!(
                [scaled.delta, scaled.low, scaled.high]
                    .iter()
                    .all(|it| it.is_finite() && *it > 0.0)
            );
        }
    }
}

#[test]
fn constant_arms_have_an_interval_of_no_width() {
    let same = run(&[0.1; 3], &[0.1; 7], false);
    assert_eq!((same.low, same.high, same.p), (0.0, 0.0, 1.0));
    let apart = run(&[0.25; 3], &[0.75; 3], true);
    assert_eq!((apart.low, apart.high, apart.p), (0.5, 0.5, 0.0));
}

#[test]
fn a_lone_value_needs_a_standard_error() {
    let lone = |value, stderr| Sample {
        values: vec![value],
        stderr,
        ..Sample::default()
    };
    assert_eq!(
        test(&lone(1.0, None), &Sample::of(vec![2.0, 2.1]), false),
        None
    );
    let both = test(&lone(1.0, Some(0.3)), &lone(2.0, Some(0.4)), true).unwrap();
    assert_eq!(both.method, Method::Normal);
    assert_close(both.high, 1.0 + 0.5 * 1.959_963_984_54);
    assert_close(both.p, 0.045_500_263_896);
}

#[test]
fn holm_steps_down_and_never_reorders() {
    let family = [0.04, 0.01, 0.03, 0.01];
    assert_eq!(
        family.map(|p| holm(p, &family, 4)),
        [0.06, 0.04, 0.06, 0.04]
    );
    assert_eq!(holm(0.01, &[0.01], 10), 0.1);
}
