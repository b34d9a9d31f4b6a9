//! The losses that `training.loss` can name.

use candle_core::{Result, Tensor};
use darboost_experiment::Loss;
use darboost_nn_ops::{plain, upload};

/// The batch's loss as a class-weighted mean, unless it is the cross-entropy, which every step
/// computes anyway.
pub(super) fn other_than_cross_entropy(
    loss: Loss,
    logits: &Tensor,
    classes: &[usize],
    class_weights: &[f64; 2],
) -> Result<Option<Tensor>> {
    // Each maps `[batch, 2]` logits and one-hot targets to `[batch]` losses.
    let per_clip: fn(&Tensor, &Tensor) -> Result<Tensor> = match loss {
        Loss::CrossEntropy => return Ok(None),
        Loss::Focal => focal,
    };
    let one_hot = |&class: &usize| [0, 1].map(|index| f32::from(index == class));
    let targets = Vec::from_iter(classes.iter().flat_map(one_hot));
    let losses = per_clip(logits, &upload(&targets, logits.shape(), logits.device())?)?;

    let weights = classes.iter().map(|&class| class_weights[class]);
    let total: f64 = weights.clone().sum();
    let shares = Vec::from_iter(weights.map(|weight| (weight / total) as f32));
    (losses * upload(&shares, shares.len(), logits.device())?)?.sum_all().map(Some)
}

/// `-(1 - p)^2 log p`, where `p` is the probability of the right class (Lin et al., ICCV 2017).
fn focal(logits: &Tensor, targets: &Tensor) -> Result<Tensor> {
    let log_p = (plain::log_softmax(logits)? * targets)?.sum(1)?;
    (log_p.exp()?.affine(-1.0, 1.0)?.sqr()? * log_p)?.neg()
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn the_focal_loss_is_a_class_weighted_mean() -> Result<()> {
        let logits = Tensor::new(&[[0.0, 3_f32.ln()], [0.0, 0.0], [1e4, -1e4]], &Device::Cpu)?;
        let loss = other_than_cross_entropy(Loss::Focal, &logits, &[1, 0, 0], &[0.1, 0.9])?;
        let expected = -(0.9 * 0.0625 * 0.75_f32.ln() + 0.1 * 0.25 * 0.5_f32.ln()) / 1.1;
        assert!((loss.unwrap().to_scalar::<f32>()? - expected).abs() < 1e-6);
        Ok(())
    }
}
