//! A check of any model's gradients against finite differences.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Result, Tensor, Var};
use darboost_nn_ops::Seed;
use darboost_nn_ops::check::{Deviation, relative_error};

/// Relative to a tensor's values. A long step crosses kinks and a short one drowns in rounding, and
/// which length does neither depends on the model.
const STEPS: [f64; 6] = [1e-2, 2.5e-3, 6e-4, 1.5e-4, 4e-5, 1e-5];
/// Stands in for the size of smaller values, such as a new bias of zero.
const MIN_SCALE: f64 = 0.1;
/// A smaller relative change of the output may be rounding alone.
const RESOLUTION: f64 = 1e-5;
/// Two steps whose slopes are this close make shorter ones needless.
const SETTLED: f64 = 0.01;
/// The relative error that is allowed beside the measurement's own.
const TOLERANCE: f64 = 0.1;
const RANDOM_DIRECTIONS: u64 = 8;
const CLIPS: &str = "the clips";

/// Why [`check_gradients`] does not vouch for a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GradientError {
    /// These tensors' gradients are wrong, absent or not finite.
    #[error(
        "the gradient is wrong for {}. Stock candle's conv1d, pooling, LayerNorm and \
         softmax_last_dim are known causes; `darboost::nn_ops` has sound forms",
        list(.0)
    )]
    Wrong(Vec<Deviation>),
    /// There are fewer than two clips.
    #[error("give at least two clips: some of candle's faults do not show with one")]
    SingleClip,
    /// No slope could be measured.
    #[error(
        "the output does not follow the clips steadily; switch dropout off, and compute in f32 or f64"
    )]
    Unsteady,
    /// The model or a tensor operation failed.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

/// Checks that `backward()` through `model` gives the right gradient for the clips and for each of
/// the named `weights`.
///
/// DAR-Boost learns from the clips' gradient, and candle 0.11 gets it wrong, without an error, for
/// its own `conv1d`, max-pooling and `LayerNorm`. Call this once before training, with two or more
/// clips of the length that you train on. `model` may return any shape, such as logits. It must
/// give the same output each time, so switch dropout off. With candle-nn's `VarMap`, the weights
/// are a clone of the map in `data()`, without the running statistics.
///
/// It takes 4 to 12 forward passes for each weight tensor, and up to 108 for the clips. The weights
/// are left as they were. An error of under a tenth passes, and so may a larger one where `f32` is
/// too coarse to measure it.
///
/// # Errors
///
/// [`GradientError::Wrong`] names each tensor at fault. The faulty layer is at or just after the
/// last of them in the model.
pub fn check_gradients(
    model: impl Fn(&Tensor) -> Result<Tensor>,
    weights: impl IntoIterator<Item = (String, Var)>,
    clips: &Tensor,
) -> std::result::Result<(), GradientError> {
    if clips.dim(0)? < 2 {
        return Err(GradientError::SingleClip);
    }
    let seed = Seed::new(0);
    // Digital silence sits exactly on kinks and ties, where there is no one right gradient.
    let dither = (noise_like(clips, seed.derive("dither"))? * (0.1 * scale_of(clips)?))?;
    let clips = Var::from_tensor(&(clips.detach() + dither)?)?;

    let output = model(&clips)?;
    let probe = noise_like(&output, seed.derive("probe"))?;
    let gradients = (&output * &probe)?.sum_all()?.backward()?;
    let meter = Meter {
        output: &|| widened(&model(&clips.detach())?),
        probe: widened(&probe)?,
        least_change: RESOLUTION * norm(&output)?,
    };

    let mut wrong = Vec::new();
    let mut is_steady = true;
    let weights = BTreeMap::from_iter(weights);
    let weights = weights.iter().map(|(name, weight)| (format!("`{name}`"), weight));
    for (name, var) in [(CLIPS.to_owned(), &clips)].into_iter().chain(weights) {
        let gradient = gradients.get(var).map_or_else(|| var.zeros_like(), |it| Ok(it.detach()))?;
        let (size, seed) = (root_mean_square(&gradient)?, seed.derive(&name));
        if !size.is_finite() {
            wrong.push(Deviation { name, error: f64::NAN });
            continue;
        }
        // The output changes most along the gradient, so that is where rounding matters least.
        let own = if size > 0.0 { (&gradient / size)? } else { noise_like(var, seed)? };
        let mut readings = Vec::from_iter(meter.read(var, &gradient, &[own])?);
        if name == CLIPS {
            is_steady = readings.iter().any(|reading| reading.uncertainty < TOLERANCE);
            // A part that the gradient lacks may be at right angles to it.
            let random = (0..RANDOM_DIRECTIONS).map(|index| noise_like(var, seed.index(index)));
            readings.extend(meter.read(var, &gradient, &random.collect::<Result<Vec<_>>>()?)?);
        }
        let fault = readings.iter().find(|it| it.error > TOLERANCE + 3.0 * it.uncertainty);
        wrong.extend(fault.map(|reading| Deviation { name, error: reading.error }));
    }
    match (wrong.is_empty(), is_steady) {
        (false, _) => Err(GradientError::Wrong(wrong)),
        (true, false) => Err(GradientError::Unsteady),
        (true, true) => Ok(()),
    }
}

/// Measures the slopes of the model's output, whose product with `probe` was differentiated.
struct Meter<'a> {
    output: &'a dyn Fn() -> Result<Tensor>,
    probe: Tensor,
    least_change: f64,
}

/// Both are relative.
struct Reading {
    /// Between the gradient and the measured slopes.
    error: f64,
    /// Between the slopes over two lengths of step.
    uncertainty: f64,
}

impl Meter<'_> {
    /// Compares the gradient with the steadiest slopes along the directions, if the output moves
    /// enough to have any.
    fn read(&self, var: &Var, gradient: &Tensor, directions: &[Tensor]) -> Result<Option<Reading>> {
        let along = |direction| (widened(gradient)? * widened(direction)?)?.sum_all();
        let claimed = Tensor::stack(&directions.iter().map(along).collect::<Result<Vec<_>>>()?, 0)?;
        let scale = scale_of(var)?;

        let (mut best, mut longer) = (None::<Reading>, None);
        for step in STEPS.map(|step| step * scale) {
            let slopes = directions.iter().map(|direction| self.slope(var, direction, step));
            let slopes = Tensor::stack(&slopes.collect::<Result<Vec<_>>>()?, 0)?;
            if step * norm(&slopes)?.max(norm(&claimed)?) < self.least_change {
                break;
            }
            let Some(longer) = longer.replace(slopes.clone()) else { continue };
            let uncertainty = mismatch(&slopes, &longer)?;
            if best.as_ref().is_none_or(|best| uncertainty < best.uncertainty) {
                let error = mismatch(&slopes.broadcast_mul(&self.probe)?.sum(1)?, &claimed)?;
                best = Some(Reading { error, uncertainty });
            }
            if uncertainty < SETTLED {
                break;
            }
        }
        Ok(best)
    }

    /// The central difference of each output value.
    fn slope(&self, var: &Var, direction: &Tensor, step: f64) -> Result<Tensor> {
        let start = var.detach().copy()?;
        let output_at = |step: f64| {
            var.set(&(&start + (direction * step)?)?)?;
            (self.output)()
        };
        let (ahead, behind) = (output_at(step), output_at(-step));
        var.set(&start)?;
        (ahead? - behind?)? / (2.0 * step)
    }
}

/// The distance, relative to the larger of the two.
fn mismatch(left: &Tensor, right: &Tensor) -> Result<f64> {
    Ok(relative_error(left, right)?.min(relative_error(right, left)?))
}

fn noise_like(tensor: &Tensor, seed: Seed) -> Result<Tensor> {
    let values = seed.normal(tensor.elem_count());
    Tensor::from_vec(values, tensor.shape(), tensor.device())?.to_dtype(tensor.dtype())
}

fn scale_of(tensor: &Tensor) -> Result<f64> {
    Ok(root_mean_square(tensor)?.max(MIN_SCALE))
}

fn root_mean_square(tensor: &Tensor) -> Result<f64> {
    Ok(norm(tensor)? / (tensor.elem_count() as f64).sqrt())
}

fn norm(tensor: &Tensor) -> Result<f64> {
    widened(tensor)?.sqr()?.sum_all()?.sqrt()?.to_scalar()
}

/// A copy in one row, which does not follow the variable that it may come from.
fn widened(tensor: &Tensor) -> Result<Tensor> {
    tensor.detach().to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.copy()
}

fn list(deviations: &[Deviation]) -> String {
    let describe = |Deviation { name, error }: &Deviation| {
        if error.is_finite() {
            format!("{name} (by {:.0}%)", 100.0 * error)
        } else {
            format!("{name} (not finite)")
        }
    };
    Vec::from_iter(deviations.iter().map(describe)).join(", ")
}
