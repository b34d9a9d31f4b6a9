//! What a step of training saw, and its way from the device to the host.

use candle_core::Tensor;
use darboost::Augmented;

use crate::model::require_finite;
use crate::{Error, Result};

/// One update.
pub(crate) struct Step {
    /// The batch's cross-entropy alone, which can be compared between augmentations.
    pub(crate) loss: f64,
    pub(crate) n_clips: usize,
    pub(crate) darboost: Option<Sighting<Vec<f32>>>,
}

/// What DAR-Boost did, clip after clip. What its recipe lacks is empty.
#[derive(Default)]
pub(crate) struct Sighting<T> {
    /// The weights of the views in the output.
    pub(crate) mix: T,
    /// The router's own weights, before any random choice.
    pub(crate) routing: T,
    /// The generator's own outputs, before any random variation.
    pub(crate) controls: T,
    pub(crate) added_energy: T,
    pub(crate) clip_energy: T,
    /// One value for each pass.
    pub(crate) strength: T,
}

/// What is kept of a pass over part of a batch, on the device and without its graph.
pub(super) struct Part {
    pub(super) loss: Tensor,
    /// Its share of the batch's class weights.
    pub(super) loss_share: f64,
    pub(super) clips: Tensor,
    pub(super) logits: Tensor,
    pub(super) darboost: Option<Sighting<Option<Tensor>>>,
}

impl Part {
    /// The loss of the whole batch, on the device.
    pub(super) fn total_loss(parts: &[Self]) -> Result<Tensor> {
        let shares = parts.iter().map(|part| &part.loss * part.loss_share);
        Ok(Tensor::stack(&shares.collect::<candle_core::Result<Vec<_>>>()?, 0)?.sum(0)?)
    }
}

impl<T> Sighting<T> {
    fn fields(&self) -> [&T; 6] {
        let Self { mix, routing, controls, added_energy, clip_energy, strength } = self;
        [mix, routing, controls, added_energy, clip_energy, strength]
    }

    fn fields_mut(&mut self) -> [&mut T; 6] {
        let Self { mix, routing, controls, added_energy, clip_energy, strength } = self;
        [mix, routing, controls, added_energy, clip_energy, strength]
    }
}

impl Sighting<Option<Tensor>> {
    pub(super) fn of(clips: &Tensor, augmented: &Augmented) -> Result<Self> {
        let energy = |clips: &Tensor| clips.sqr()?.sum(1).map(Some);
        let controls = augmented.controls.as_ref().map(|controls| controls.joined()).transpose()?;
        Ok(Self {
            mix: Some(augmented.mix.detach()),
            routing: augmented.routing.as_ref().map(Tensor::detach),
            controls: controls.as_ref().map(Tensor::detach),
            added_energy: energy(&(augmented.clips.detach() - clips)?)?,
            clip_energy: energy(clips)?,
            strength: augmented.strength.clone(),
        })
    }
}

impl Step {
    /// Fetches the parts in one copy, and refuses a loss that is not finite.
    pub(super) fn read(parts: &[Part]) -> Result<Self> {
        let tensors = parts.iter().flat_map(|part| {
            let sighted = part.darboost.iter().flat_map(Sighting::fields).flatten();
            [&part.loss].into_iter().chain(sighted)
        });
        let flat = tensors.map(Tensor::flatten_all).collect::<candle_core::Result<Vec<_>>>()?;
        let mut values = Tensor::cat(&flat, 0)?.to_vec1::<f32>()?.into_iter();

        let mut step = Self { loss: 0.0, n_clips: 0, darboost: None };
        for part in parts {
            let Some(loss) = values.next().filter(|loss| loss.is_finite()) else {
                require_finite(&part.clips, "the augmented audio, and so the loss,")?;
                require_finite(&part.logits, "the detector's output, and so the loss,")?;
                return Err(Error::NotFinite("the loss".to_owned()));
            };
            step.loss += part.loss_share * f64::from(loss);
            step.n_clips += part.clips.dim(0)?;
            if let Some(on_device) = &part.darboost {
                let on_host = step.darboost.get_or_insert_default().fields_mut();
                for (field, tensor) in on_host.into_iter().zip(on_device.fields()) {
                    field.extend(
                        values.by_ref().take(tensor.as_ref().map_or(0, Tensor::elem_count)),
                    );
                }
            }
        }
        Ok(step)
    }
}
