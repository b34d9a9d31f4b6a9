//! Each corruption against its definition.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use darboost_dsp_kernels::{Seed, norm};

use super::*;

fn corrupt(text: &str, sample_rate_hz: u32, samples: &[f32], seed: u64) -> Vec<f32> {
    let noise = NoiseBank::new([Seed::new(99).normal(1_000)]);
    let channel = Channel::new(text.parse().unwrap(), sample_rate_hz, &noise).unwrap();
    channel.corrupt(samples, Seed::new(seed))
}

fn decibels(signal: &[f32], reference: &[f32]) -> f64 {
    20.0 * (norm(signal) / norm(reference)).log10()
}

fn difference(left: &[f32], right: &[f32]) -> Vec<f32> {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}

#[test]
fn the_telephone_band_is_300_to_3400_hz_at_any_rate() {
    for rate_hz in [4_000, 8_000, 16_000, 44_100] {
        for (tone_hz, expected_gain) in [
            (50, 0.0),
            (240, 0.0),
            (300, 0.5),
            (360, 1.0),
            (1_900, 1.0),
            (3_340, 1.0),
            (3_400, 0.5),
            (3_460, 0.0),
            (7_000, 0.0),
        ] {
            if 2 * tone_hz >= rate_hz {
                continue;
            }
            let step = TAU * f64::from(tone_hz) / f64::from(rate_hz);
            let tone = Vec::from_iter((0..4_000).map(|n| (step * f64::from(n)).sin() as f32));
            let heard = corrupt("telephone", rate_hz, &tone, 0);
            // Sample by sample, so a delay would show. 0.003 is -50 dB.
            let is_right = |n: usize| (heard[n] - expected_gain * tone[n]).abs() < 0.003;
            assert!((1_000..3_000).all(is_right), "{tone_hz} Hz at {rate_hz} Hz");
        }
    }
}

#[test]
fn companding_has_the_segments_of_g711() {
    // From its tables 1 and 2: where each segment ends, and the size of its steps.
    let mu_law = [(1, 2), (31, 2), (95, 4), (223, 8), (479, 16), (991, 32), (2_015, 64)];
    let mu_law = [&mu_law[..], &[(4_063, 128), (8_159, 256)]].concat();
    let a_law =
        vec![(64, 2), (128, 4), (256, 8), (512, 16), (1_024, 32), (2_048, 64), (4_096, 128)];
    for (law, full_scale, mut start, segments, n_levels, largest) in
        [(Law::Mu, 8_192.0, -1, mu_law, 255, 8_031.0), (Law::A, 4_096.0, 0, a_law, 256, 4_032.0)]
    {
        let mut levels = BTreeSet::new();
        let round_trip = |value: f32| law.round_trip(value / full_scale) * full_scale;
        for (end, step) in segments {
            for low in (start..end).step_by(step as usize) {
                let level = low + step / 2;
                for value in [low.max(0) as f32, (low + step) as f32 - 0.25] {
                    assert_eq!(round_trip(value), level as f32, "{law:?} of {value}");
                    assert_eq!(round_trip(-value), -level as f32);
                }
                levels.extend([level, -level]);
            }
            start = end;
        }
        assert_eq!(levels.len(), n_levels);
        assert_eq!([full_scale, -1e9].map(round_trip), [largest, -largest]);
    }
}

#[test]
fn a_room_is_causal_and_has_its_rt60() {
    for (rate_hz, rt60_seconds) in [(8_000, 1.2), (16_000, 0.5), (48_000, 0.25)] {
        let mut click = vec![0.0; 14_000];
        click[1_000] = 0.5;
        let heard = corrupt(&format!("reverberation={rt60_seconds}"), rate_hz, &click, 1);
        let (before, response) = heard.split_at(1_000);
        let (direct, echoes) = response.split_at(1);
        assert!(norm(before) < 1e-5 && direct[0] > 0.0);
        assert!(decibels(direct, echoes).abs() < 0.01 && decibels(&heard, &click).abs() < 0.01);

        // Schroeder's backward integral, from -5 to -35 dB.
        let indices = Vec::from_iter(0..echoes.len());
        let reaches = |db| indices.partition_point(|&n| decibels(&echoes[n..], echoes) > db);
        let measured = 2.0 * (reaches(-35.0) - reaches(-5.0)) as f64 / f64::from(rate_hz);
        assert!((measured / rt60_seconds - 1.0).abs() < 0.03, "{measured} s");
    }
}

#[test]
fn clipping_cuts_its_share_of_the_sound_at_any_level() {
    for level in [1e-3, 10.0] {
        let sound = Seed::new(0).normal(1_000).into_iter().map(|sample| level * sample);
        let samples = Vec::from_iter(sound.chain([0.0; 9_000]));
        let clipped = corrupt("clipping=0.25", 16_000, &samples, 0);
        let peak = clipped.iter().fold(0.0, |peak, sample| sample.abs().max(peak));
        let cut = Vec::from_iter(samples.iter().zip(&clipped).filter(|(from, to)| from != to));
        assert_eq!(cut.len(), 250);
        assert!(cut.iter().all(|&(&from, &to)| to == peak.copysign(from)));
    }
}

#[test]
fn whole_packets_are_lost_and_a_worse_line_loses_the_same_and_more() {
    let lost = |text| -> Vec<bool> {
        let received = corrupt(text, 8_000, &vec![1.0; 160 * 4_000], 3);
        assert!(received.chunks(160).all(|packet| packet == [0.0; 160] || packet == [1.0; 160]));
        received.chunks(160).map(|packet| packet[0] == 0.0).collect()
    };
    let (few, many) = (lost("packet-loss"), lost("packet-loss=0.3"));
    for (lost, expected) in [(&few, 0.1), (&many, 0.3)] {
        let share = lost.iter().filter(|&&is_lost| is_lost).count() as f64 / 4_000.0;
        assert!((share - expected).abs() < 0.02, "{share}");
    }
    assert!(few.iter().zip(many).all(|(&few, many)| many || !few));
}

#[test]
fn noise_has_its_snr_even_from_recordings_that_are_mostly_or_wholly_silent() {
    let padded = [vec![0.0; 9_000], Seed::new(1).normal(50), vec![0.0; 9_000]].concat();
    let short = Seed::new(2).normal(70);
    let noise = NoiseBank::new([vec![0.0; 500], padded, vec![0.25; 500], short, Vec::new()]);
    let (samples, mut ends) = (Seed::new(3).normal(2_000), BTreeSet::new());
    for (seed, snr_db) in (0..20).zip([-5.0, 20.0].into_iter().cycle()) {
        let channel = Channel::new(Corruption::Noise { snr_db }, 16_000, &noise).unwrap();
        let added = difference(&channel.corrupt(&samples, Seed::new(seed)), &samples);
        assert!((decibels(&samples, &added) - snr_db).abs() < 1e-3);
        ends.insert(norm(&added[1_900..]) > 0.0);
    }
    // Both recordings were drawn, and the short one looped.
    assert_eq!(ends.len(), 2);

    let silent = NoiseBank::new([vec![0.0; 500]]);
    let refusal = Channel::new(Corruption::DEFAULT_NOISE, 16_000, &silent).unwrap_err();
    assert_eq!(refusal, CorruptionError::NoNoise);
}

#[test]
fn any_length_is_kept_silence_stays_silent_and_only_draws_depend_on_the_seed() {
    let sound = Seed::new(5).normal(8_000);
    for corruption in Corruption::DEFAULTS {
        let name = corruption.name();
        for (len, rate_hz) in [(0, 16_000), (1, 1_000), (2, 96_000), (777, 22_050)] {
            assert_eq!(corrupt(name, rate_hz, &vec![0.0; len], 0), vec![0.0; len]);
            let heard = corrupt(name, rate_hz, &sound[..len], 0);
            assert!(heard.len() == len && heard.iter().all(|sample| sample.is_finite()));
        }
        let [first, again, other] = [1, 1, 2].map(|seed| corrupt(name, 8_000, &sound, seed));
        let is_random = ["reverberation", "packet-loss", "noise"].contains(&name);
        assert!(first != sound && first == again && (first != other) == is_random, "{name}");
    }
}

#[test]
fn text_reads_back_and_a_mistake_is_named() {
    for corruption in Corruption::DEFAULTS {
        assert_eq!(corruption.to_string().parse(), Ok(corruption));
    }
    assert_eq!("companding=a-law".parse(), Ok(Corruption::Companding(Law::A)));
    for (text, mention) in [
        ("echo", "there are telephone, companding"),
        ("telephone=1", "no setting"),
        ("companding=gsm", "mu-law or a-law"),
        ("noise=loud", "an SNR in dB"),
        ("noise=NaN", "from -40 to 120"),
        ("packet-loss=10", "from 0 to 0.99"),
    ] {
        let message = text.parse::<Corruption>().unwrap_err().to_string();
        assert!(message.contains(mention), "{message}");
    }
}
