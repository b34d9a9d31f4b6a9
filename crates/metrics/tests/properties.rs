//! What must hold of the metrics for any scores.
#![cfg(test)]

use darboost_fuzz::{Random, cases};
use darboost_metrics::*;

/// Whole numbers, so that sums are exact. The fewer the levels, the more ties there are.
fn classes<const N: usize>(random: &mut Random) -> [Vec<f64>; N] {
    let levels = random.size(0..=1_000);
    std::array::from_fn(|_| {
        let shift = random.int(0..=levels) as f64 - levels as f64;
        (0..random.size(1..=80)).map(|_| random.int(0..=levels) as f64 + shift).collect()
    })
}

/// The share of each class that is rejected, at every threshold from the lowest up.
fn rejected<const N: usize>(classes: [&[f64]; N]) -> Vec<[f64; N]> {
    let mut thresholds = [&[f64::NEG_INFINITY], &classes.concat()[..]].concat();
    thresholds.sort_by(f64::total_cmp);
    let share = |scores: &[f64], threshold| {
        scores.iter().filter(|&&score| score <= threshold).count() as f64 / scores.len() as f64
    };
    thresholds.into_iter().map(|threshold| classes.map(|it| share(it, threshold))).collect()
}

fn least(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::INFINITY, f64::min)
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{actual} for {expected}");
}

#[test]
fn every_minimum_is_that_of_trying_each_threshold() {
    cases(400, |random| {
        let [bonafide, spoof, other] = classes(random);
        let rates = rejected([&bonafide, &spoof, &other]);
        let errors = || rates.iter().map(|&[miss, caught, _]| (miss, 1.0 - caught));
        let summary = Summary::of(&bonafide, &spoof).unwrap();

        let gap = least(errors().map(|(miss, accepted)| (miss - accepted).abs()));
        let point = ErrorCurve::new(&bonafide, &spoof).unwrap().at(summary.eer_threshold);
        assert_close((point.miss_rate - point.false_accept_rate).abs(), gap);
        assert_close(summary.eer, point.miss_rate.midpoint(point.false_accept_rate));
        assert_close(summary.min_dcf, least(errors().map(|(miss, fa)| 1.9 * miss + fa)));
        assert!(summary.min_dcf <= summary.act_dcf.min(1.0) && summary.cllr >= 0.0);

        let a_dcf = |&[miss, spoofs, others]: &[f64; 3]| {
            (0.9405 * miss + 0.095 * (1.0 - others) + 0.5 * (1.0 - spoofs)) / 0.595
        };
        assert_close(min_a_dcf(&bonafide, &other, &spoof).unwrap(), least(rates.iter().map(a_dcf)));

        let [miss_rate, false_accept_rate, spoof_accept_rate] =
            [0.0..=0.4, 0.0..=0.4, 0.01..=1.0].map(|range| random.real(range));
        let asv = AsvErrors { miss_rate, false_accept_rate, spoof_accept_rate };
        let c0 = 0.9405 * miss_rate + 0.095 * false_accept_rate;
        let (c1, c2) = (0.9405 - c0, 0.5 * spoof_accept_rate);
        let lowest = least(errors().map(|(miss, accepted)| c1 * miss + c2 * accepted));
        let cost = ErrorCurve::new(&bonafide, &spoof).unwrap().min_tdcf(asv);
        assert_close(cost.form_2019.unwrap(), lowest / c1.min(c2));
        assert_close(cost.form_2021.unwrap(), (c0 + lowest) / (c0 + c1.min(c2)));
    });
}

#[test]
fn order_units_and_the_size_of_a_class_change_no_error_rate() {
    cases(400, |random| {
        let [bonafide, spoof] = classes(random);
        let unit = *random.pick(&[1e-300, 0.1, 1e300]);
        let [moved_bonafide, moved_spoof] = [&bonafide, &spoof].map(|scores| {
            let mut scores = scores.repeat(random.int(1..=3));
            random.shuffle(&mut scores);
            Vec::from_iter(scores.iter().map(|score| (score + 7.0) * unit))
        });
        let before = Summary::of(&bonafide, &spoof).unwrap();
        let after = Summary::of(&moved_bonafide, &moved_spoof).unwrap();
        assert_eq!((after.eer, after.min_dcf), (before.eer, before.min_dcf));
    });
}

#[test]
fn calibration_does_not_depend_on_the_units_of_the_scores() {
    cases(200, |random| {
        let [bonafide, spoof] = classes(random);
        let (unit, shift) = (*random.pick(&[-0.25, 1e-30, 1e30]), random.int(0..=99) as f64);
        let moved = |score: &f64| (score + shift) * unit;
        let [moved_bonafide, moved_spoof] =
            [&bonafide, &spoof].map(|scores| Vec::from_iter(scores.iter().map(moved)));
        let before = Calibration::fit(&bonafide, &spoof).unwrap();
        let after = Calibration::fit(&moved_bonafide, &moved_spoof).unwrap();
        for score in bonafide.iter().chain(&spoof) {
            let [before, after] = [before.apply(*score), after.apply(moved(score))];
            assert!((before - after).abs() < 1e-4, "{before} and {after}");
        }
    });
}

#[test]
fn intervals_are_ordered_and_follow_from_their_seed() {
    cases(30, |random| {
        let [bonafide, spoof] = classes(random);
        let comparison = [Comparison { bonafide: &bonafide, spoof: &spoof, asv: None }];
        let intervals = bootstrap(&comparison, 1).unwrap();
        assert_eq!(intervals, bootstrap(&comparison, 1).unwrap());
        for [low, high] in [intervals.eer, intervals.min_dcf] {
            assert!(0.0 <= low && low <= high && high <= 1.0, "{intervals:?}");
        }
    });
}
