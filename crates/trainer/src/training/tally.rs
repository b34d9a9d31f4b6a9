//! The running sums of an epoch, from which its record follows.

use darboost_experiment::{Diagnostics, EpochRecord};
use serde::{Deserialize, Serialize};

use super::step::{Sighting, Step};

/// A shape output this close to 0 or 1 is saturated.
const SATURATION_MARGIN: f32 = 0.01;
/// Stands for no distortion at all, since JSON has no infinity.
const LEAST_DISTORTION_DB: f64 = -120.0;

/// All that an epoch has seen so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    loss: Mean,
    darboost: Option<DarBoostTally>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct DarBoostTally {
    view_shares: [Mean; 3],
    routing: Spread,
    shapes: Spread,
    saturated: Mean,
    added_power: Mean,
    strength: Mean,
}

impl Tally {
    pub(crate) fn add(&mut self, step: &Step) {
        self.loss.add(step.loss, step.n_clips as f64);
        if let Some(sighting) = &step.darboost {
            self.darboost.get_or_insert_default().add(sighting, step.n_clips);
        }
    }

    /// The figures of the training clips. The other fields are left at their defaults.
    pub(crate) fn record(&self) -> EpochRecord {
        let darboost = self.darboost.as_ref();
        EpochRecord {
            train_loss: self.loss.value().unwrap_or_default(),
            view_shares: darboost.map(DarBoostTally::view_shares),
            diagnostics: darboost.map(DarBoostTally::diagnostics),
            ..EpochRecord::default()
        }
    }
}

impl DarBoostTally {
    fn add(&mut self, sighting: &Sighting<Vec<f32>>, n_clips: usize) {
        for (index, &weight) in sighting.mix.iter().enumerate() {
            self.view_shares[index % 3].add(weight.into(), 1.0);
        }
        self.routing.add(&sighting.routing, n_clips);
        self.shapes.add(&sighting.controls, n_clips);
        for &control in &sighting.controls {
            self.saturated.add((control.min(1.0 - control) <= SATURATION_MARGIN).into(), 1.0);
        }
        for (&added, &own) in sighting.added_energy.iter().zip(&sighting.clip_energy) {
            if (added / own).is_finite() {
                self.added_power.add((added / own).into(), 1.0);
            }
        }
        for &strength in &sighting.strength {
            self.strength.add(strength.into(), 1.0);
        }
    }

    fn view_shares(&self) -> [f64; 3] {
        self.view_shares.map(|share| share.value().unwrap_or_default())
    }

    fn diagnostics(&self) -> Diagnostics {
        let added_power = self.added_power.value().unwrap_or_default();
        Diagnostics {
            routing_spread: self.routing.value(),
            shape_spread: self.shapes.value(),
            saturated_share: self.saturated.value(),
            distortion_db: (10.0 * added_power.log10()).max(LEAST_DISTORTION_DB),
            strength: self.strength.value(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: f64, weight: f64) {
        self.sum += weight * value;
        self.weight += weight;
    }

    fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

/// The standard deviation between the clips of a batch, averaged over the outputs. A network that
/// drifts from step to step, and treats all clips alike, has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Spread {
    variances: Vec<Mean>,
}

impl Spread {
    /// `outputs` holds one row for each clip.
    fn add(&mut self, outputs: &[f32], n_clips: usize) {
        if n_clips < 2 {
            return;
        }
        let (width, freedom) = (outputs.len() / n_clips, n_clips as f64 - 1.0);
        self.variances.resize(width, Mean::default());
        for (output, variance) in self.variances.iter_mut().enumerate() {
            let column = || outputs[output..].iter().step_by(width).map(|&it| f64::from(it));
            let mean = column().sum::<f64>() / n_clips as f64;
            variance.add(column().map(|it| (it - mean).powi(2)).sum::<f64>() / freedom, freedom);
        }
    }

    fn value(&self) -> Option<f64> {
        let mut mean = Mean::default();
        for variance in self.variances.iter().filter_map(|variance| variance.value()) {
            mean.add(variance.sqrt(), 1.0);
        }
        mean.value()
    }
}

#[cfg(test)]
mod tests {
    use darboost_experiment::Collapse;

    use super::*;

    /// An epoch of steps of two clips, each with this routing and two shape outputs a clip.
    fn epoch(steps: &[([f32; 6], [f32; 4])]) -> EpochRecord {
        let mut tally = Tally::default();
        for (routing, controls) in steps {
            let sighting = Sighting {
                mix: routing.to_vec(),
                routing: routing.to_vec(),
                controls: controls.to_vec(),
                added_energy: vec![0.2, 0.0],
                clip_energy: vec![2.0, 0.0],
                strength: vec![],
            };
            tally.add(&Step { loss: 0.5, n_clips: 2, darboost: Some(sighting) });
        }
        tally.record()
    }

    const VARIED: [f32; 6] = [0.5, 0.25, 0.25, 0.25, 0.5, 0.25];

    #[test]
    fn a_healthy_epoch_has_its_spreads_and_silence_adds_no_distortion() {
        let record = epoch(&[(VARIED, [0.25, 0.995, 0.75, 0.995])]);
        assert_eq!((record.view_shares, record.collapse()), (Some([0.375, 0.375, 0.25]), None));
        let found = record.diagnostics.unwrap();
        let of_pair = |difference: f64| difference / 2_f64.sqrt();
        assert!((found.routing_spread.unwrap() - of_pair(0.25) * 2.0 / 3.0).abs() < 1e-9);
        assert!((found.shape_spread.unwrap() - of_pair(0.5) / 2.0).abs() < 1e-9);
        assert!((found.distortion_db + 10.0).abs() < 1e-6);
        assert_eq!((found.saturated_share, found.strength), (Some(0.5), None));
    }

    #[test]
    fn each_kind_of_collapse_is_named() {
        let collapse = |steps: &[_]| epoch(steps).collapse();
        let one_view = [1.0, 0.0, 0.0, 0.85, 0.15, 0.0];
        assert_eq!(collapse(&[(one_view, [0.5; 4])]), Some(Collapse::OneView));
        assert_eq!(collapse(&[(VARIED, [0.0, 1.0, 0.005, 0.5])]), Some(Collapse::SaturatedShapes));
        let drifting = [[1.0, 0.0, 0.0, 1.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0, 1.0, 0.0]];
        assert_eq!(collapse(&drifting.map(|it| (it, [0.5; 4]))), Some(Collapse::SameRouting));
    }
}
