//! The gated recurrent unit (Cho et al., 2014), as `torch.nn.GRU` computes it.

#[cfg(feature = "cuda")]
mod gpu;

use candle_core::{Result, Tensor};
use darboost_dsp_kernels::{add_scaled, sigmoid, tanh, vectorized};

use super::{Linear, expect_sequence};
use crate::cpu::{Dims, Matrix, Resident};
use crate::derived::Derived;
use crate::{Error, Forward, Gradients, Host, Init, Operation, Scope, check_setting, plain};

/// Stacked GRU layers, each starting from a state of zeros.
///
/// ```text
/// r = sigmoid(x_r + h_r)    z = sigmoid(x_z + h_z)    n = tanh(x_n + r h_n)
/// state = (1 - z) n + z state
/// ```
/// Here `x` and `h` are linear maps of the input and the last state.
#[derive(Clone, Debug)]
pub struct Gru {
    layers: Vec<Layer>,
}

#[derive(Clone, Debug)]
struct Layer {
    from_input: Linear,
    from_state: Linear,
    /// The weights of both.
    packed: Derived<[Resident; 2]>,
}

impl Gru {
    /// Creates `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0`, `bias_hh_l0`, and so on per layer.
    pub fn new(
        inputs: usize,
        width: usize,
        layers: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        check_setting("gru_width", width, 1..=4_096)?;
        check_setting("gru_layers", layers, 1..=16)?;
        let layer = |index: usize| {
            let linear = |source: &str, inputs| {
                let [weight, bias] =
                    ["weight", "bias"].map(|kind| format!("{kind}_{source}_l{index}"));
                Linear::named([&weight, &bias], [inputs, 3 * width], Init::FanIn(width), scope)
            };
            let from_input = linear("ih", if index == 0 { inputs } else { width })?;
            let from_state = linear("hh", width)?;
            Ok(Layer { from_input, from_state, packed: scope.derived() })
        };
        Ok(Self { layers: (0..layers).map(layer).collect::<std::result::Result<_, Error>>()? })
    }

    /// Maps `[batch, frames, inputs]` to the last layer's states, `[batch, frames, width]`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.layers.iter().try_fold(input.clone(), |input, layer| {
            expect_sequence("a GRU's input", &input, 1, layer.from_input.inputs())?;
            let dims = Dims { channels: layer.from_state.inputs(), ..Dims::of(&input)? };
            Call { layer: layer.clone(), input, dims }.apply()
        })
    }
}

struct Call {
    layer: Layer,
    input: Tensor,
    /// Of the output.
    dims: Dims,
}

/// Both linear maps at every step, `[batch, frames, 3 width]`. The gates are cheap to recompute.
struct Saved {
    from_input: Vec<f32>,
    from_state: Vec<f32>,
}

impl Call {
    /// Where one step of one clip is, in a buffer of `parts` values per unit.
    fn at(&self, clip: usize, step: usize, parts: usize) -> std::ops::Range<usize> {
        Dims { channels: parts * self.dims.channels, ..self.dims }.span(clip, &(step..step + 1))
    }
}

impl Operation for Call {
    type Saved = Saved;

    fn inputs(&self) -> Vec<&Tensor> {
        let Layer { from_input, from_state, .. } = &self.layer;
        [&self.input].into_iter().chain(from_input.tensors()).chain(from_state.tensors()).collect()
    }

    fn plain(&self) -> Result<Tensor> {
        let Dims { clips, frames, channels: width } = self.dims;
        let from_input = self.layer.from_input.plain(&self.input)?;
        let mut state = Tensor::zeros((clips, 1, width), self.input.dtype(), self.input.device())?;
        let mut states = Vec::with_capacity(frames);
        for step in 0..frames {
            let x = from_input.narrow(1, step, 1)?.chunk(3, 2)?;
            let h = self.layer.from_state.plain(&state)?.chunk(3, 2)?;
            let reset = plain::sigmoid(&(&x[0] + &h[0])?)?;
            let update = plain::sigmoid(&(&x[1] + &h[1])?)?;
            let candidate = (&x[2] + (reset * &h[2])?)?.tanh()?;
            state = (&candidate + (update * (state - &candidate)?)?)?;
            states.push(state.clone());
        }
        Tensor::cat(&states, 1)
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Saved>> {
        let Dims { clips, frames, channels: width } = self.dims;
        let maps = [&self.layer.from_input, &self.layer.from_state];
        let packed = self.layer.packed.get(|_| Ok([maps[0].resident()?, maps[1].resident()?]))?;
        let (input, bias) = (Host::new(&self.input)?, Host::new(maps[1].tensors()[1])?);
        let mut from_input = Host::new(maps[0].tensors()[1])?.repeat(clips * frames);
        packed[0].add_product(Matrix::new(&input, maps[0].inputs()), &mut from_input);

        let tracked = self.is_tracked();
        let mut from_state = vec![0.0; if tracked { from_input.len() } else { 0 }];
        let mut values = vec![0.0; clips * frames * width];
        let mut states = vec![0.0; clips * width];
        for step in 0..frames {
            let mut mapped = bias.repeat(clips);
            if step > 0 {
                packed[1].add_product(Matrix::new(&states, width), &mut mapped);
            }
            for (clip, (state, mapped)) in
                states.chunks_mut(width).zip(mapped.chunks(3 * width)).enumerate()
            {
                advance(&from_input[self.at(clip, step, 3)], mapped, state);
                if tracked {
                    from_state[self.at(clip, step, 3)].copy_from_slice(mapped);
                }
                values[self.at(clip, step, 1)].copy_from_slice(state);
            }
        }
        Ok(Forward { values, shape: self.dims.shape(), saved: Saved { from_input, from_state } })
    }

    fn backward(
        &self,
        saved: &Saved,
        output: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let Dims { clips, frames, channels: width } = self.dims;
        let weight =
            Resident::new(Matrix::new(&Host::new(self.layer.from_state.tensors()[0])?, width));
        let mut previous = vec![0.0; output.len()];
        for (previous, output) in
            previous.chunks_mut(frames * width).zip(output.chunks(frames * width))
        {
            previous[width..].copy_from_slice(&output[..output.len() - width]);
        }

        // Each step overwrites its linear maps with their gradients.
        let (mut at_input, mut at_state) = (saved.from_input.clone(), saved.from_state.clone());
        let mut carried = vec![0.0; clips * width];
        for step in (0..frames).rev() {
            let mut mapped = Vec::with_capacity(3 * carried.len());
            for (clip, carried) in carried.chunks_mut(width).enumerate() {
                let (units, maps) = (self.at(clip, step, 1), self.at(clip, step, 3));
                add_scaled(carried, 1.0, &gradient[units.clone()]);
                retreat(
                    &mut at_input[maps.clone()],
                    &mut at_state[maps.clone()],
                    &previous[units],
                    carried,
                );
                mapped.extend_from_slice(&at_state[maps]);
            }
            if step > 0 {
                weight.add_product(Matrix::new(&mapped, 3 * width), &mut carried);
            }
        }
        self.layer.from_state.add_weight_gradients(&previous, &at_state, gradients);
        self.layer.from_input.backward(&self.input, &at_input, gradients)
    }
}

/// The reset gate, update gate and candidate of one unit.
#[inline(always)]
fn gates(x: [f32; 3], h: [f32; 3]) -> [f32; 3] {
    let reset = sigmoid(x[0] + h[0]);
    [reset, sigmoid(x[1] + h[1]), tanh(x[2] + reset * h[2])]
}

#[inline(always)]
fn unit_of(maps: &[f32], width: usize, unit: usize) -> [f32; 3] {
    [maps[..width][unit], maps[width..][..width][unit], maps[2 * width..][..width][unit]]
}

#[inline(always)]
fn set_unit(maps: &mut [f32], width: usize, unit: usize, values: [f32; 3]) {
    maps[..width][unit] = values[0];
    maps[width..][..width][unit] = values[1];
    maps[2 * width..][..width][unit] = values[2];
}

fn advance(x: &[f32], h: &[f32], state: &mut [f32]) {
    vectorized! {
        let width = state.len();
        for (unit, state) in state.iter_mut().enumerate() {
            let [_, update, candidate] = gates(unit_of(x, width, unit), unit_of(h, width, unit));
            *state = candidate + update * (*state - candidate);
        }
    }
}

/// Replaces `x` and `h` by their gradients, and the state's gradient by its direct share in the last.
fn retreat(x: &mut [f32], h: &mut [f32], previous: &[f32], gradient: &mut [f32]) {
    vectorized! {
        let width = gradient.len();
        for (unit, (gradient, previous)) in gradient.iter_mut().zip(previous).enumerate() {
            let mapped = unit_of(h, width, unit);
            let [reset, update, candidate] = gates(unit_of(x, width, unit), mapped);
            let at_candidate = *gradient * (1.0 - update) * (1.0 - candidate * candidate);
            let at_reset = at_candidate * mapped[2] * reset * (1.0 - reset);
            let at_update = *gradient * (previous - candidate) * update * (1.0 - update);
            set_unit(x, width, unit, [at_reset, at_update, at_candidate]);
            set_unit(h, width, unit, [at_reset, at_update, at_candidate * reset]);
            *gradient *= update;
        }
    }
}
