//! A GRU layer on a GPU: one product and one kernel a step, and all else for the steps at once.

use candle_core::{DType, Result, Tensor};

use super::{Call, Layer};
use crate::Operation;
use crate::cpu::Dims;
use crate::cuda::{self, Grid, Module, Product};

static KERNELS: Module = Module::new("gru", include_str!("kernels.cu"));

pub(super) fn apply(call: Call) -> Result<Tensor> {
    let (Dims { clips, frames, channels: width }, device) = (call.dims, call.input.device());
    let Layer { from_input, from_state, .. } = &call.layer;
    let (of_input, weight) =
        (from_input.project(&call.input)?, cuda::dense(from_state.tensors()[0])?);
    let input_maps = of_input.output(DType::F32)?;
    // By step first, so that each step's part is one matrix.
    let states = Tensor::zeros((frames + 1, clips, width), DType::F32, device)?;
    let state_maps = cuda::empty((frames, clips, 3 * width), device)?;
    let (output, grid) = (cuda::empty(call.dims.shape(), device)?, Grid::over(clips * width));
    for step in 0..frames {
        Product::PLAIN.write(&states.get(step)?, &weight.t()?, &state_maps.get(step)?)?;
        #[rustfmt::skip]
        KERNELS.launch("advance", grid, &[
            &input_maps, of_input.bias(), &state_maps, from_state.tensors()[1], &states, &output,
            &step, &clips, &frames, &width,
        ])?;
    }
    let of_states = from_state.project(&states.narrow(0, 0, frames)?)?;

    cuda::node(&call.tracked(), output, move |_, gradient, gradients| {
        let device = gradient.device();
        let at_input_maps = cuda::empty(input_maps.shape(), device)?;
        let at_state_maps = cuda::empty(state_maps.shape(), device)?;
        let carried = Tensor::zeros((clips, width), DType::F32, device)?;
        for step in (0..frames).rev() {
            #[rustfmt::skip]
            KERNELS.launch("retreat", grid, &[
                &input_maps, of_input.bias(), &state_maps, of_states.bias(), &states, gradient,
                &carried, &at_input_maps, &at_state_maps, &step, &clips, &frames, &width,
            ])?;
            if step > 0 {
                Product::ADDED.write(&at_state_maps.get(step)?, &weight, &carried)?;
            }
        }
        for (projection, gradient) in [(&of_states, &at_state_maps), (&of_input, &at_input_maps)] {
            projection.add_bias_gradients(gradient, gradients)?;
            projection.add_weight_gradients(gradient, gradients)?;
        }
        gradients.add(&call.input, || of_input.input_gradient(&at_input_maps))
    })
}
