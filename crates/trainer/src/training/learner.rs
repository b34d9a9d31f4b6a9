//! A model with its optimisers: one step of training.

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};
use darboost_corpus::Label;
use darboost_experiment::ClassWeights;
use darboost_nn_ops::{Adam, AdamConfig, Mode, Pass, backward, plain, weighted_cross_entropy};

use super::loss::other_than_cross_entropy;
use super::step::{Part, Sighting, Step};
use crate::batches::Batch;
use crate::device::compute;
use crate::model::Network;
use crate::model::archive::{Archive, Header, Tensors, with_prefix};
use crate::{Model, Result};

pub(crate) struct Learner {
    pub(crate) model: Model,
    optimizers: Vec<Optimizer>,
    /// By class index.
    class_weights: [f64; 2],
}

impl Learner {
    /// `count` gives the number of training trials of each class.
    pub(crate) fn new(model: Model, count: impl Fn(Label) -> usize) -> Result<Self> {
        let training = &model.recipe.config().training;
        let mut optimizers =
            vec![Optimizer::new(&model.detector, training.learning_rate, training.weight_decay)?];
        if let Some(augmenter) = &model.augmenter {
            let learning_rate = training.augmenter_learning_rate;
            optimizers.push(Optimizer::new(augmenter, learning_rate, 0.0)?);
        }
        Ok(Self { class_weights: class_weights(training.class_weights, count), optimizers, model })
    }

    /// One update, at the starting rates times `rate_factor`. The host waits for a GPU once, when
    /// all of it is queued. After an error the weights are of no use.
    pub(crate) fn step(&mut self, batch: &Batch, rate_factor: f64) -> Result<Step> {
        let (device, training) = (self.model.device.clone(), &self.model.recipe.config().training);
        let micro_batches = batch.split(training.micro_batch_size.unwrap_or(usize::MAX))?;
        let step = compute(&device, training.precision, || {
            let (mut gradients, mut parts) = (GradStore::default(), Vec::new());
            for micro_batch in &micro_batches {
                parts.push(self.accumulate(micro_batch, batch, &mut gradients)?);
            }
            for optimizer in &mut self.optimizers {
                optimizer.adam.step(&gradients, optimizer.learning_rate * rate_factor)?;
            }
            if let Some(augmenter) = &self.model.augmenter {
                augmenter.trainable.steer(&Part::total_loss(&parts)?, self.class_weights.len())?;
            }
            Step::read(&parts)
        });
        let largest = micro_batches.iter().map(|it| it.classes.len()).max().unwrap_or(1);
        step.map_err(|error| error.if_out_of_memory(|| memory_advice(largest)))
    }

    /// Adds the gradients of `part`, scaled so that those of all parts sum to that of the loss over
    /// the `whole` batch.
    fn accumulate(&self, part: &Batch, whole: &Batch, total: &mut GradStore) -> Result<Part> {
        let Model { detector, augmenter, .. } = &self.model;
        let augmented = augmenter
            .as_ref()
            .map(|network| network.trainable.forward(&part.clips, &part.seeds, Mode::Train))
            .transpose()?;
        let clips = augmented.as_ref().map_or(&part.clips, |it| &it.clips);
        let pass = Pass::Train(part.seeds[0].derive("dropout"));
        let logits = detector.trainable.logits(clips, pass)?;
        let cross_entropy = weighted_cross_entropy(&logits, &part.classes, &self.class_weights)?;

        let weight_of =
            |batch: &Batch| batch.classes.iter().map(|&it| self.class_weights[it]).sum::<f64>();
        let loss_share = weight_of(part) / weight_of(whole);
        let clip_share = part.classes.len() as f64 / whole.classes.len() as f64;
        let choice = self.model.recipe.config().training.loss;
        let other = other_than_cross_entropy(choice, &logits, &part.classes, &self.class_weights)?;
        let mut loss = plain::scale_gradient(other.as_ref().unwrap_or(&cross_entropy), loss_share)?;
        if let Some(augmented) = &augmented {
            loss = (loss + plain::scale_gradient(&augmented.penalty, clip_share)?)?;
        }

        let mut gradients = backward(&loss)?;
        for weight in self.optimizers.iter().flat_map(|optimizer| &optimizer.weights) {
            // A gradient can hold on to the graph, and so to every activation.
            let Some(own) = gradients.remove(weight).map(|it| it.detach()) else { continue };
            let sum = total.remove(weight).map_or(Ok(own.clone()), |earlier| earlier + own)?;
            total.insert(weight, sum);
        }
        Ok(Part {
            loss: cross_entropy.detach(),
            loss_share,
            clips: clips.detach(),
            logits: logits.detach(),
            darboost: augmented.as_ref().map(|it| Sighting::of(&part.clips, it)).transpose()?,
        })
    }

    /// The training loss of trials that have these log-odds of being bona fide.
    pub(crate) fn loss_of(&self, scores: &[f64], classes: &[usize]) -> Result<f64> {
        let logits = scores.iter().flat_map(|&score| [0.0, score as f32]);
        let logits = Tensor::from_iter(logits, &Device::Cpu)?.reshape((scores.len(), 2))?;
        let loss = weighted_cross_entropy(&logits, classes, &self.class_weights)?;
        Ok(loss.to_scalar::<f32>()?.into())
    }

    /// The model's tensors and the optimisers': all that the next step depends on.
    pub(crate) fn tensors(&self) -> Result<Tensors> {
        let mut tensors = self.model.tensors();
        for optimizer in &self.optimizers {
            tensors.extend(with_prefix(&optimizer.prefix, optimizer.adam.tensors()?));
        }
        Ok(tensors)
    }

    /// Takes what [`Self::tensors`] gave from a file, a part at a time.
    pub(crate) fn restore(&mut self, state: &Archive<impl Header>) -> Result<()> {
        let Model { detector, augmenter, .. } = &self.model;
        detector.restore(state)?;
        augmenter.iter().try_for_each(|augmenter| augmenter.restore(state))?;
        self.optimizers.iter_mut().try_for_each(|Optimizer { prefix, adam, .. }| {
            state.restore(prefix, |tensors| Ok(adam.load(&tensors)?))
        })
    }
}

fn memory_advice(clips: usize) -> String {
    if clips == 1 {
        return " in training on one clip at a time; shorten data.clip_samples, freeze the front \
                end or take a smaller detector, in a new folder, or use a larger GPU"
            .to_owned();
    }
    format!(
        " in training on {clips} clips at a time. Add `--set training.micro_batch_size={}` or less, \
         which keeps the batch size and accumulates its gradients; if the run has saved its state, \
         use a new folder",
        clips.div_ceil(2)
    )
}

/// One network's Adam.
struct Optimizer {
    prefix: String,
    weights: Vec<Var>,
    adam: Adam,
    learning_rate: f64,
}

impl Optimizer {
    fn new<M>(network: &Network<M>, learning_rate: f64, weight_decay: f64) -> Result<Self> {
        let config = AdamConfig { weight_decay, ..AdamConfig::default() };
        Ok(Self {
            prefix: format!("adam.{}", network.name),
            weights: network.parameters.weights().into_values().collect(),
            adam: Adam::new(&network.parameters, config)?,
            learning_rate,
        })
    }
}

/// The loss divides by the sum of its batch's weights, so only their ratio matters.
fn class_weights(choice: ClassWeights, count: impl Fn(Label) -> usize) -> [f64; 2] {
    let mut weights = [0.0; 2];
    for label in [Label::Bonafide, Label::Spoof] {
        weights[label.class_index()] = match (choice, label) {
            (ClassWeights::Balanced, _) => 1.0 / count(label) as f64,
            (ClassWeights::Fixed { bonafide, .. }, Label::Bonafide) => bonafide,
            (ClassWeights::Fixed { spoof, .. }, Label::Spoof) => spoof,
        };
    }
    weights
}

#[cfg(test)]
mod tests {
    use darboost_experiment::{Component, Config};
    use darboost_nn_ops::check::relative_error;

    use super::*;
    use crate::bench::noise_batch;

    /// The loss, and a fixed share of the last layer's gradient.
    fn step_in_parts(micro_batch_size: Option<usize>) -> Result<(f64, Tensor)> {
        let settings = toml::toml! { block_channels = [4] gru_width = 8 embedding_width = 8 };
        let detector = Component { settings, ..Component::named("rawnet2") };
        let mut config = Config { detector, ..Config::default() };
        config.data.clip_samples = 1_200;
        (config.training.batch_size, config.training.micro_batch_size) = (2, micro_batch_size);
        let recipe = config.try_into()?;
        // Both halves hold the same clips, so batch norms find the same statistics in each.
        let half = noise_batch(&recipe, &Device::Cpu)?;
        let clips = half.clips.repeat((2, 1))?;
        let batch = Batch { clips, classes: vec![0, 0, 0, 1], seeds: half.seeds.repeat(2) };
        let count = |label| if label == Label::Bonafide { 1 } else { 9 };
        let mut learner = Learner::new(Model::new(&recipe, &Device::Cpu)?, count)?;
        let loss = learner.step(&batch, 1.0)?.loss;
        Ok((loss, learner.tensors()?["adam.detector.fc2_gru.weight.mean"].clone()))
    }

    #[test]
    fn parts_with_unequal_class_weights_sum_to_the_whole_batch() -> Result<()> {
        let (whole, parts) = (step_in_parts(None)?, step_in_parts(Some(3))?);
        assert!((parts.0 / whole.0 - 1.0).abs() < 1e-6);
        assert!(relative_error(&parts.1, &whole.1)? < 1e-5);
        Ok(())
    }

    #[test]
    fn the_rarer_class_weighs_more_unless_weights_are_given() {
        let count = |label| if label == Label::Bonafide { 1 } else { 4 };
        assert_eq!(class_weights(ClassWeights::Balanced, count), [0.25, 1.0]);
        let (bonafide, spoof) = (0.9, 0.1);
        let fixed = ClassWeights::Fixed { bonafide, spoof };
        assert_eq!(class_weights(fixed, count), [0.1, 0.9]);
    }
}
