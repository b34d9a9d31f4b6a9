//! RawBoost against the published implementation's outputs, and its stated properties.
#![cfg(test)]

use darboost_dsp_kernels::{limit, norm};
use darboost_static_boost::*;
use safetensors::{Dtype, SafeTensors};

/// Draws and outputs of the published NumPy code, in f64.
fn reference(name: &str) -> Vec<f64> {
    let file = SafeTensors::deserialize(include_bytes!("fixtures/rawboost.safetensors")).unwrap();
    let tensor = file.tensor(name).unwrap();
    let decode = |bytes: &[u8; 8]| match tensor.dtype() {
        Dtype::I64 => i64::from_le_bytes(*bytes) as f64,
        _ => f64::from_le_bytes(*bytes),
    };
    tensor.data().as_chunks().0.iter().map(decode).collect()
}

fn samples(name: &str) -> Vec<f32> {
    reference(name).into_iter().map(|value| value as f32).collect()
}

fn cascade(distortion: &str, index: usize, gain_db: f64) -> Cascade {
    let [centers, widths, taps] =
        ["center_hz", "width_hz", "taps"].map(|name| reference(&format!("{distortion}.{name}")));
    let notches = (5 * index..5 * index + 5).map(|i| Notch {
        center_hz: centers[i],
        width_hz: widths[i],
        taps: taps[i] as usize,
    });
    Cascade { notches: notches.collect(), gain_db, sample_rate_hz: 16_000 }
}

fn relative_error(actual: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let difference: Vec<f32> = actual.iter().zip(expected).map(|(a, e)| a - e).collect();
    norm(&difference) / norm(expected)
}

#[test]
fn each_distortion_matches_the_published_code() {
    let input = samples("input");
    let gains_db = reference("lnl.gain_db");
    let lnl =
        Lnl { cascades: (0..5).map(|order| cascade("lnl", order, gains_db[order])).collect() };
    let impulses = reference("isd.positions").into_iter().zip(samples("isd.factor"));
    let impulses =
        impulses.map(|(at, factor)| Impulse { position: at as usize, factor: 2.0 * factor });
    let isd = Isd { impulses: impulses.collect() };
    let snr_db = reference("ssi.snr_db")[0];
    let ssi = Ssi { white: samples("ssi.white"), cascade: cascade("ssi", 0, 0.0), snr_db };

    for (name, output) in
        [("lnl", lnl.apply(&input)), ("isd", isd.apply(&input)), ("ssi", ssi.apply(&input))]
    {
        let error = relative_error(&output, &samples(&format!("{name}.output")));
        println!("{name}: {error:.1e}");
        assert!(error < 1e-5, "{name}: {error}");
    }
}

fn augment(number: u8, samples: &[f32]) -> Vec<f32> {
    let algorithm = format!("rawboost-{number}").parse().unwrap();
    RawBoost::new(algorithm, &RawBoostConfig::default(), 16_000)
        .unwrap()
        .augment(samples, Seed::new(3))
}

#[test]
fn algorithms_combine_the_three_distortions() {
    let input = samples("input");
    for (number, steps) in [(4, &[1, 2, 3][..]), (5, &[1, 2]), (6, &[1, 3]), (7, &[2, 3])] {
        let stepwise = steps.iter().fold(input.clone(), |samples, &step| augment(step, &samples));
        assert_eq!(augment(number, &input), stepwise, "algorithm {number}");
    }
    let mut sum: Vec<f32> =
        augment(1, &input).iter().zip(augment(2, &input)).map(|(a, b)| a + b).collect();
    limit(&mut sum);
    assert_eq!(augment(8, &input), sum);
}

#[test]
fn draws_fill_the_published_ranges_and_scale_with_the_rate() {
    let span = |values: Vec<f64>| {
        let ends = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        values.into_iter().fold((f64::MAX, f64::MIN), ends)
    };
    let assert_fills = |values: Vec<f64>, low: f64, high: f64| {
        let (min, max) = span(values);
        let slack = 0.05 * (high - low);
        assert!(
            (low..=low + slack).contains(&min) && (high - slack..=high).contains(&max),
            "{min} {max}"
        );
    };
    for ratio in [1.0, 3.0] {
        let rate = (16_000.0 * ratio) as u32;
        let rawboost =
            RawBoost::new(Algorithm::LnlIsdSsi, &RawBoostConfig::default(), rate).unwrap();
        let (mut cascades, mut shares, mut snrs) = (Vec::new(), Vec::new(), Vec::new());
        for seed in 0..300 {
            let Draw::Series { lnl: Some(lnl), isd: Some(isd), ssi: Some(ssi) } =
                rawboost.draw(1_000, Seed::new(seed))
            else {
                panic!("algorithm 4 has all three distortions");
            };
            assert_eq!(lnl.cascades[0].gain_db, 0.0);
            cascades.extend(lnl.cascades.into_iter().skip(1));
            shares.push(isd.impulses.len() as f64 / 1_000.0);
            snrs.push(ssi.snr_db);
        }
        let notches = || cascades.iter().flat_map(|cascade| &cascade.notches);
        assert_fills(notches().map(|notch| notch.center_hz / ratio).collect(), 20.0, 8_000.0);
        assert_fills(notches().map(|notch| notch.width_hz / ratio).collect(), 100.0, 1_000.0);
        assert_fills(notches().map(|notch| notch.taps as f64 / ratio).collect(), 10.0, 99.0);
        assert_fills(cascades.iter().map(|cascade| cascade.gain_db).collect(), -20.0, -5.0);
        assert_fills(shares, 0.0, 0.1);
        assert_fills(snrs, 10.0, 40.0);
    }
}

#[test]
fn extreme_clips_stay_finite() {
    let full_scale: Vec<f32> = (0..999).map(|n| if n % 7 < 3 { 1.0 } else { -1.0 }).collect();
    for number in 1..=8 {
        assert_eq!(augment(number, &[0.0; 999]), [0.0; 999]);
        for clip in [&[][..], &[0.5], &full_scale] {
            let output = augment(number, clip);
            assert_eq!(output.len(), clip.len());
            assert!(output.iter().all(|sample| sample.is_finite()));
        }
    }
}

#[test]
fn names_and_settings_are_checked() {
    for algorithm in Algorithm::ALL {
        assert_eq!(algorithm.alias().parse(), Ok(algorithm));
    }
    assert!("rawboost-9".parse::<Algorithm>().is_err());
    let config = RawBoostConfig { isd_share: Interval(0.0, 10.0), ..Default::default() };
    assert_eq!(RawBoost::new(Algorithm::Isd, &config, 16_000).unwrap_err().name, "isd_share[1]");
}

#[test]
fn any_clip_keeps_its_length_stays_finite_and_repeats_from_its_draw() {
    darboost_fuzz::cases(100, |random| {
        let (algorithm, len) = (*random.pick(&Algorithm::ALL), random.size(0..=9_000));
        let rate_hz = *random.pick(&[1_000, 8_000, 16_000, 44_100]);
        let level = *random.pick(&[0.0, 1e-30, 0.1, 1.0, 32_768.0]);
        let seed = Seed::new(random.int(0..=999) as u64);
        let clip = Vec::from_iter(seed.uniform(len).iter().map(|value| (value - 0.5) * level));
        let rawboost = RawBoost::new(algorithm, &RawBoostConfig::default(), rate_hz).unwrap();
        let output = rawboost.augment(&clip, seed);
        assert!(output.len() == len && output.iter().all(|sample| sample.is_finite()));
        assert_eq!(rawboost.draw(len, seed).apply(&clip), output);
    });
}
