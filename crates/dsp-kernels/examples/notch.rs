//! Designs a notch, and removes a tone with it.

#![expect(clippy::print_stdout, reason = "an example")]

use std::f32::consts::TAU;

use darboost_dsp_kernels::{Notch, NotchCascade, filter_centered, norm};

fn main() {
    let tone: Vec<f32> = (0..16_000).map(|n| (TAU * n as f32 / 8.0).sin()).collect();
    let notch = Notch { center_hz: 2_000.0, width_hz: 1_000.0, taps: 101 };
    let cascade = NotchCascade::new(&[notch], 16_000.0, 1024);

    let filtered = filter_centered(&tone, &cascade.taps(1.0), 0);
    let gain_db = 20.0 * (norm(&filtered) / norm(&tone)).log10();
    println!("the tone at 2 kHz changes by {gain_db:.0} dB");
    assert!(gain_db < -34.0);
}
