//! The distortions' sizes and the ranges of their intensities.

use darboost_dsp_kernels::{Interval, SettingError, check_setting};
use serde::{Deserialize, Serialize};

/// The distortions' settings, by default the published ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoostConfig {
    /// Notches in each cascade.
    pub bands: usize,
    /// The length of each notch at 16 kHz. It scales with the sample rate, and is raised to odd.
    pub taps: usize,
    /// Powers of the signal that LnL filters.
    pub lnl_orders: usize,
    /// The gain of each power.
    pub lnl_gain_db: Interval,
    /// The largest impulse, relative to its sample.
    pub isd_gain: Interval,
    /// How gradually the mask of impulses fades about the density.
    pub isd_softness: f64,
    /// The signal-to-noise ratio of SSI.
    pub ssi_snr_db: Interval,
    /// What ISD and SSI add their noise to.
    pub noise_source: NoiseSource,
}

/// What ISD and SSI add their noise to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoiseSource {
    /// The clip itself, so that the three views are parallel.
    Clip,
    /// The LnL view, as in RawBoost's algorithms 5 and 6. Its notches are then in every view.
    Lnl,
}

impl Default for BoostConfig {
    fn default() -> Self {
        Self {
            bands: 5,
            taps: 101,
            lnl_orders: 5,
            lnl_gain_db: Interval(-10.0, 10.0),
            isd_gain: Interval(0.0, 5.0),
            isd_softness: 0.1,
            ssi_snr_db: Interval(0.0, 40.0),
            noise_source: NoiseSource::Clip,
        }
    }
}

impl BoostConfig {
    pub(crate) fn check(&self) -> Result<(), SettingError> {
        check_setting("bands", self.bands, 1..=32)?;
        check_setting("taps", self.taps, 1..=4_096)?;
        check_setting("lnl_orders", self.lnl_orders, 1..=16)?;
        self.lnl_gain_db.check("lnl_gain_db", -120.0..=120.0)?;
        self.isd_gain.check("isd_gain", 0.0..=1_000.0)?;
        check_setting("isd_softness", self.isd_softness, 0.0001..=10.0)?;
        self.ssi_snr_db.check("ssi_snr_db", -120.0..=120.0)
    }
}
