//! What DAR-Boost has learned, as seen on a few fixed training clips once an epoch.
//!
//! The frozen augmenter runs in evaluation mode and draws from a stream of its own, so looking
//! changes nothing in training.

use std::f64::consts::PI;

use candle_core::Tensor;
use darboost::{Augmented, DarBoostConfig, Shapes};
use darboost_audio_io::write_wav;
use darboost_corpus::{Label, Trial};
use darboost_dsp_kernels::{Notch, NotchCascade, Seed, scale_taps};
use darboost_experiment::{LearnedShapes, RunFolder};
use darboost_nn_ops::Mode;
use tracing::warn;

use crate::batches::first_windows;
use crate::{Augmentation, Model, Result};

const CLIPS_PER_CLASS: usize = 2;
/// One for each 100 Hz at 16 kHz, which is a fifth of a notch's transition.
const FREQUENCIES: usize = 81;

/// One pass of DAR-Boost over the first training clips of each class, bona fide first.
pub(super) struct Probe<'a> {
    config: &'a DarBoostConfig,
    sample_rate_hz: u32,
    clips: Tensor,
    augmented: Augmented,
    /// What the generator chose, before any random variation and at full severity.
    learned: Option<Shapes>,
}

impl<'a> Probe<'a> {
    /// `None` if the model has no DAR-Boost.
    pub(super) fn run(model: &'a Model, train: &[Trial]) -> Result<Option<Self>> {
        let (Some(augmenter), Augmentation::DarBoost(_, config)) =
            (&model.augmenter, model.recipe.augmentation())
        else {
            return Ok(None);
        };
        let of_class = |label| train.iter().filter(move |trial| trial.label == label);
        let trials = [Label::Bonafide, Label::Spoof].map(|it| of_class(it).take(CLIPS_PER_CLASS));
        let trials = Vec::from_iter(trials.into_iter().flatten().cloned());

        let data = &model.recipe.config().data;
        let clips = first_windows(&trials, data, &model.device)?;
        let seed = Seed::new(model.recipe.config().seed).derive("probe");
        let seeds = Vec::from_iter((0..trials.len() as u64).map(|index| seed.index(index)));
        let augmented = augmenter.frozen.forward(&clips, &seeds, Mode::Eval)?;
        let shapes = |controls| augmenter.frozen.shapes(controls, clips.dtype());
        let learned = augmented.controls.as_ref().map(shapes).transpose()?;
        Ok(Some(Self { config, sample_rate_hz: data.sample_rate_hz, clips, augmented, learned }))
    }

    /// `None` if the shapes are drawn and not learned.
    pub(super) fn shapes(&self) -> Result<Option<LearnedShapes>> {
        let Some(Shapes { lnl_center_hz, lnl_width_hz, isd_density, ssi_center_hz, ssi_width_hz }) =
            &self.learned
        else {
            return Ok(None);
        };
        let isd_density = f64::from(isd_density.mean_all()?.to_scalar::<f32>()?);
        // JSON has no NaN, and a state that held one would not open again.
        if !isd_density.is_finite() {
            return Ok(None);
        }
        let first_order = |by_order: &Tensor| by_order.get_on_dim(1, 0);
        Ok(Some(LearnedShapes {
            sample_rate_hz: self.sample_rate_hz,
            isd_density,
            lnl_response_db: self
                .response_db(&first_order(lnl_center_hz)?, &first_order(lnl_width_hz)?)?,
            ssi_response_db: self.response_db(ssi_center_hz, ssi_width_hz)?,
        }))
    }

    /// Writes the first clip before and after. They are no reason to stop training.
    pub(super) fn write_example(&self, folder: &RunFolder) -> Result<()> {
        for (path, clips) in folder.example_clips().iter().zip([&self.clips, &self.augmented.clips])
        {
            if let Err(error) = write_wav(path, &clips.get(0)?.to_vec1()?, self.sample_rate_hz) {
                warn!("{error}");
            }
        }
        Ok(())
    }

    /// The mean power response of the cascades with these `[clips, bands]` notches.
    fn response_db(&self, centers_hz: &Tensor, widths_hz: &Tensor) -> Result<Vec<f32>> {
        let taps = scale_taps(self.config.distortions.taps, self.sample_rate_hz);
        let notch = |(center_hz, width_hz): (f32, f32)| Notch {
            center_hz: center_hz.into(),
            width_hz: width_hz.into(),
            taps,
        };
        let design = |(centers, widths): (Vec<f32>, Vec<f32>)| {
            let notches = Vec::from_iter(centers.into_iter().zip(widths).map(notch));
            let grid_points = 2 * (notches.len() * taps).next_power_of_two();
            NotchCascade::new(&notches, self.sample_rate_hz.into(), grid_points).taps(1.0)
        };
        let filters = centers_hz.to_vec2()?.into_iter().zip(widths_hz.to_vec2()?).map(design);
        Ok(mean_response_db(&Vec::from_iter(filters)))
    }
}

/// To a tenth of a decibel, for filters that are symmetric about their middle tap.
fn mean_response_db(filters: &[Vec<f32>]) -> Vec<f32> {
    let gain = |taps: &[f32], radians: f64| {
        let lags = (-(taps.len() as i32 / 2)..).map(f64::from);
        lags.zip(taps).map(|(lag, &tap)| f64::from(tap) * (radians * lag).cos()).sum::<f64>()
    };
    let level_db = |frequency: usize| {
        let radians = PI * frequency as f64 / (FREQUENCIES - 1) as f64;
        let power: f64 = filters.iter().map(|taps| gain(taps, radians).powi(2)).sum();
        let tenths = (100.0 * (power / filters.len() as f64).log10()).round();
        // Adding 0 removes the sign of -0.
        (tenths as f32 / 10.0 + 0.0).max(LearnedShapes::FLOOR_DB)
    };
    (0..FREQUENCIES).map(level_db).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_shows_its_notch_and_powers_are_averaged() {
        let notch = Notch { center_hz: 2_000.0, width_hz: 1_000.0, taps: 101 };
        let filter = NotchCascade::new(&[notch], 16_000.0, 1_024).taps(1.0);
        let alone = mean_response_db(std::slice::from_ref(&filter));
        assert!(alone[20] < -40.0 && alone[0].abs() < 0.15 && alone[60].abs() < 0.15, "{alone:?}");
        assert_eq!([alone[15], alone[25]].map(f32::round), [-6.0, -6.0]);
        assert_eq!(mean_response_db(&[filter, vec![1.0]])[20], -3.0);
    }
}
