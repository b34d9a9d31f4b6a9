//! The README's picture: a generated voice under each of the three distortions.

use anyhow::Result;
use darboost_experiment::write_atomically;
use darboost_report::spectrograms;
use darboost_static_boost::{Algorithm, RawBoost, RawBoostConfig, Seed};

use crate::synthetic::{SAMPLE_RATE_HZ, sample_voice};

const PATH: &str = "docs/distortions.svg";
const SEED: u64 = 3;

pub(crate) fn draw() -> Result<()> {
    let voice = sample_voice();
    let mut clips = vec![("A generated voice", voice.clone())];
    for (title, algorithm) in [
        ("LnL: convolutive noise", Algorithm::Lnl),
        ("ISD: impulsive noise", Algorithm::Isd),
        ("SSI: stationary noise", Algorithm::Ssi),
    ] {
        let rawboost = RawBoost::new(algorithm, &RawBoostConfig::default(), SAMPLE_RATE_HZ)?;
        clips.push((title, rawboost.augment(&voice, Seed::new(SEED))));
    }
    let svg = spectrograms(&clips, SAMPLE_RATE_HZ)?;
    write_atomically(crate::project_root().join(PATH), |file| file.write_all(svg.as_bytes()))?;
    eprintln!("Wrote {PATH}");
    Ok(())
}
