//! The fully connected layer.

#[cfg(feature = "cuda")]
pub(in crate::layers) mod gpu;

use candle_core::{Result, Tensor};

use super::check_width;
use crate::cpu::{Matrix, Multiplier, Resident, rows};
use crate::derived::Derived;
use crate::{Error, Forward, Gradients, Host, Init, Operation, Scope, expect_shape};

/// `y = x W^T + b` over the last dimension.
#[derive(Clone, Debug)]
pub struct Linear {
    weight: Tensor,
    bias: Tensor,
    inputs: usize,
    outputs: usize,
    multiplier: Option<Derived<Multiplier>>,
}

impl Linear {
    /// Creates `weight`, `[outputs, inputs]`, and `bias`.
    pub fn new(inputs: usize, outputs: usize, scope: &Scope) -> std::result::Result<Self, Error> {
        Self::named(["weight", "bias"], [inputs, outputs], Init::FanIn(inputs), scope)
    }

    /// Creates `weight` alone, with the shape `[outputs, inputs..]`. The inputs are read as one
    /// dimension, so this is also a convolution over patches that do not overlap.
    pub fn without_bias(
        inputs: &[usize],
        outputs: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let shape = [&[outputs], inputs].concat();
        let inputs = inputs.iter().fold(1_usize, |total, &size| total.saturating_mul(size));
        check_width("inputs", inputs)?;
        check_width("outputs", outputs)?;
        let weight = scope.weight("weight", shape, Init::FanIn(inputs))?;
        let bias = Tensor::zeros(outputs, weight.dtype(), weight.device())?;
        Ok(Self { weight, bias, inputs, outputs, multiplier: None })
    }

    pub(super) fn named(
        [weight, bias]: [&str; 2],
        [inputs, outputs]: [usize; 2],
        init: Init,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        check_width("inputs", inputs)?;
        check_width("outputs", outputs)?;
        let weight = scope.weight(weight, (outputs, inputs), init)?;
        Ok(Self {
            weight,
            bias: scope.weight(bias, outputs, init)?,
            inputs,
            outputs,
            multiplier: None,
        })
    }

    /// The same map, with its weight stored as PyTorch stores a 1x1 `Conv2d`'s.
    pub fn pointwise(
        inputs: usize,
        outputs: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        check_width("channels", inputs)?;
        check_width("channels", outputs)?;
        let init = Init::FanIn(inputs);
        let weight = scope.weight("weight", (outputs, inputs, 1, 1), init)?.flatten_from(1)?;
        Ok(Self {
            weight,
            bias: scope.weight("bias", outputs, init)?,
            inputs,
            outputs,
            multiplier: None,
        })
    }

    /// The same layer as part of a transformer, which follows the precision of its `scope`.
    pub(super) fn in_transformer(self, scope: &Scope) -> Self {
        Self { multiplier: Some(scope.derived()), ..self }
    }

    /// Maps `[.., inputs]` to `[.., outputs]`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        expect_shape("a linear layer's input", input, &with_last(input, self.inputs))?;
        Call { layer: self.clone(), input: input.clone() }.apply()
    }

    pub(super) fn tensors(&self) -> [&Tensor; 2] {
        [&self.weight, &self.bias]
    }

    pub(super) fn inputs(&self) -> usize {
        self.inputs
    }

    pub(super) fn plain(&self, input: &Tensor) -> Result<Tensor> {
        // candle's batched product is wrong for a transposed input, so the rows are made one matrix.
        let rows = input.contiguous()?.reshape(((), self.inputs))?;
        let output = rows.matmul(&self.weight.flatten_from(1)?.t()?)?.broadcast_add(&self.bias)?;
        output.reshape(with_last(input, self.outputs))
    }

    pub(super) fn kernel(&self, input: &[f32]) -> Result<Vec<f32>> {
        let weight = Host::new(&self.weight)?;
        let weight = Matrix::new(&weight, self.inputs).transposed();
        let (input, bias) = (Matrix::new(input, self.inputs), Host::new(&self.bias)?);
        let Some(multiplier) = &self.multiplier else { return Ok(input.times_plus(weight, &bias)) };
        let multiplier = multiplier.get(|precision| Ok(Multiplier::new(precision)))?;
        Ok(multiplier.product(input, weight, Some(&bias)))
    }

    /// `W^T`, packed to multiply inputs by.
    pub(super) fn resident(&self) -> Result<Resident> {
        Ok(Resident::new(Matrix::new(&Host::new(&self.weight)?, self.inputs).transposed()))
    }

    pub(super) fn add_weight_gradients(
        &self,
        input: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) {
        let transposed = Matrix::new(gradient, self.outputs).transposed();
        gradients.add(&self.weight, || transposed.times(Matrix::new(input, self.inputs)));
        gradients.add(&self.bias, || rows::column_sums(gradient, self.outputs));
    }

    pub(super) fn input_gradient(&self, gradient: &[f32]) -> Result<Vec<f32>> {
        Ok(Matrix::new(gradient, self.outputs)
            .times(Matrix::new(&Host::new(&self.weight)?, self.inputs)))
    }

    /// Adds the input's gradient to `total`.
    pub(super) fn add_input_gradient(&self, gradient: &[f32], total: &mut [f32]) -> Result<()> {
        let weight = Host::new(&self.weight)?;
        let weight = Matrix::new(&weight, self.inputs);
        Matrix::new(gradient, self.outputs).add_times(weight, total, self.inputs);
        Ok(())
    }

    /// The whole backward pass, when the layer reads a tensor.
    pub(super) fn backward(
        &self,
        input: &Tensor,
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        self.add_weight_gradients(&Host::new(input)?, gradient, gradients);
        if gradients.wants(input) {
            let input_gradient = self.input_gradient(gradient)?;
            gradients.add(input, || input_gradient);
        }
        Ok(())
    }
}

fn with_last(tensor: &Tensor, size: usize) -> Vec<usize> {
    [&tensor.dims()[..tensor.rank().saturating_sub(1)], &[size]].concat()
}

struct Call {
    layer: Linear,
    input: Tensor,
}

impl Operation for Call {
    type Saved = ();

    fn inputs(&self) -> Vec<&Tensor> {
        vec![&self.input, &self.layer.weight, &self.layer.bias]
    }

    fn plain(&self) -> Result<Tensor> {
        self.layer.plain(&self.input)
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<()>> {
        let values = self.layer.kernel(&Host::new(&self.input)?)?;
        Ok(Forward { values, shape: with_last(&self.input, self.layer.outputs).into(), saved: () })
    }

    fn backward(
        &self,
        _: &(),
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        self.layer.backward(&self.input, gradient, gradients)
    }
}
