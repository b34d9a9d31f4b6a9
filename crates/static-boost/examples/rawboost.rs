//! Augments a tone with RawBoost, and replays the draw.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_static_boost::{Algorithm, RawBoost, RawBoostConfig, Seed, SettingError};

fn main() -> Result<(), SettingError> {
    let rawboost = RawBoost::new(Algorithm::LnlIsd, &RawBoostConfig::default(), 16_000)?;
    let clip: Vec<f32> = (0..16_000).map(|n| 0.5 * (n as f32 * 0.1).sin()).collect();
    let augmented = rawboost.augment(&clip, Seed::new(7));
    println!("{:.3?} became {:.3?}", &clip[100..104], &augmented[100..104]);

    // A draw is a value, which can be inspected and replayed.
    let draw = rawboost.draw(clip.len(), Seed::new(7));
    assert_eq!(draw.apply(&clip), augmented);
    Ok(())
}
