//! How strongly each clip is distorted, and the feedback that decides it.

use candle_core::{Device, Result, Tensor, Var};
use darboost_boost::{Draws, SettingError};
use darboost_nn_ops::{Error, Init, Mode, Scope, Seed, check_setting, upload};
use serde::{Deserialize, Serialize};

/// The severity of a clean clip. It is -80 dB, since zero has no level in decibels.
const LEAST_SEVERITY: f64 = 1e-4;

/// The feedback from the task's loss to the strength of the distortions.
///
/// The strength runs from 0 to 1. Each clip gets a severity between 0 and the strength, which
/// scales its notches' widths and its intensities.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SteeringConfig {
    /// Without steering, every clip has severity 1.
    pub enabled: bool,
    /// The loss above which the strength falls, as a share of the loss of guessing.
    pub target_loss: f64,
    /// The change of strength in one step, for each such share that the loss is off.
    pub rate: f64,
    /// The share of clips that pass undistorted.
    pub clean_share: f64,
}

impl Default for SteeringConfig {
    fn default() -> Self {
        Self { enabled: true, target_loss: 0.5, rate: 0.05, clean_share: 0.2 }
    }
}

impl SteeringConfig {
    pub(crate) fn check(&self) -> std::result::Result<(), SettingError> {
        check_setting("steering.target_loss", self.target_loss, 0.0..=100.0)?;
        check_setting("steering.rate", self.rate, 0.0..=1.0)?;
        check_setting("steering.clean_share", self.clean_share, 0.0..=1.0)
    }
}

/// The strength is saved with the weights, and stays on their device.
#[derive(Clone, Debug)]
pub(crate) struct Steering {
    config: SteeringConfig,
    strength: Var,
}

impl Steering {
    /// It starts at full strength, so that a loop which never reports its loss still augments.
    pub(crate) fn new(config: SteeringConfig, scope: &Scope) -> std::result::Result<Self, Error> {
        Ok(Self { config, strength: scope.statistic("strength", (), Init::Constant(1.0))? })
    }

    /// A copy, which later steps leave alone.
    pub(crate) fn strength(&self) -> Result<Tensor> {
        self.strength.detach().copy()
    }

    /// `loss` is a scalar, as a share of the loss of guessing.
    pub(crate) fn steer(&self, loss: &Tensor) -> Result<()> {
        let SteeringConfig { rate, target_loss, .. } = self.config;
        let change = loss.to_dtype(self.strength.dtype())?.affine(-rate, rate * target_loss)?;
        let is_finite = change.abs()?.lt(f64::INFINITY)?;
        let change = is_finite.where_cond(&change, &change.zeros_like()?)?;
        self.strength.set(&(self.strength.detach() + change)?.clamp(0.0, 1.0)?)
    }

    /// Each clip's share of the strength, `[batch, 1]`.
    pub(crate) fn draw(&self, seeds: &[Seed], device: &Device) -> Result<Tensor> {
        let share = |seed: &Seed| {
            let draws = seed.derive("severity").uniform(2);
            if f64::from(draws[0]) < self.config.clean_share { 0.0 } else { draws[1] }
        };
        upload(&Vec::from_iter(seeds.iter().map(share)), (seeds.len(), 1), device)
    }

    /// The severities of clips that drew these shares. Outside training, each gets the whole strength.
    pub(crate) fn severities(&self, shares: &Tensor, mode: Mode) -> Result<Tensor> {
        let shares = if mode == Mode::Train { shares } else { &shares.ones_like()? };
        let strength = self.strength.detach().to_dtype(shares.dtype())?;
        shares.broadcast_mul(&strength)?.maximum(LEAST_SEVERITY)
    }
}

/// The intensities of clips with these `[batch, 1]` severities. What a distortion adds shrinks in
/// proportion, and the gain of the signal itself tends to 0 dB.
pub(crate) fn soften(draws: &Draws, severities: &Tensor) -> Result<Draws> {
    let severities = severities.to_dtype(draws.isd_gain.dtype())?;
    let level_db = (severities.log()? * (20.0 / std::f64::consts::LN_10))?;
    let mut gains_db = vec![(draws.lnl_gain_db.narrow(1, 0, 1)? * &severities)?];
    if let higher_orders @ 1.. = draws.lnl_gain_db.dim(1)? - 1 {
        gains_db.push(draws.lnl_gain_db.narrow(1, 1, higher_orders)?.broadcast_add(&level_db)?);
    }
    Ok(Draws {
        lnl_gain_db: Tensor::cat(&gains_db, 1)?,
        isd_gain: (&draws.isd_gain * &severities)?,
        ssi_snr_db: (&draws.ssi_snr_db - level_db)?,
        ..draws.clone()
    })
}
