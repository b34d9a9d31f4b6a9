//! One half of a transformer block: a branch, its dropout, the residual sum and the norm.

#[cfg(feature = "cuda")]
pub(in crate::layers) mod gpu;

use std::borrow::Cow;

use candle_core::{Result, Tensor};

use super::kept::Kept;
use super::{LayerNorm, NormPlacement, TransformerConfig};
use crate::cpu::rows;
use crate::{Error, Forward, Gradients, Host, Operation, Pass, Scope};

/// A map of `[batch, frames, width]` to the same shape, in the forms of an [`Operation`].
pub(super) trait Branch: Send + Sync + 'static {
    /// What the backward kernel needs besides the input.
    type Saved: Send + Sync;

    /// Every tensor besides the input that the result can be differentiated by.
    fn tensors(&self) -> Vec<&Tensor>;

    fn plain(&self, input: &Tensor, pass: Pass) -> Result<Tensor>;

    /// The form on a GPU, in the type of `input`.
    #[cfg(feature = "cuda")]
    fn on_gpu(&self, input: &Tensor, pass: Pass) -> Result<gpu::Branched>;

    /// The result, and the state for [`Self::backward`] if it is to be kept.
    fn kernel(
        &self,
        input: &[f32],
        pass: Pass,
        keep: bool,
    ) -> Result<(Vec<f32>, Option<Self::Saved>)>;

    /// Adds the wanted gradients of the branch's tensors, and returns the input's.
    fn backward(
        &self,
        input: &[f32],
        pass: Pass,
        saved: Self::Saved,
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<Vec<f32>>;
}

/// What surrounds a [`Branch`].
#[derive(Clone, Debug)]
pub(super) struct Residual {
    norm: LayerNorm,
    placement: NormPlacement,
    scale: f64,
    dropout: f64,
}

impl Residual {
    pub(super) fn new(
        config: &TransformerConfig,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let TransformerConfig { norm: placement, residual_scale: scale, dropout, .. } = *config;
        Ok(Self { norm: LayerNorm::new(config.width, scope)?, placement, scale, dropout })
    }

    pub(super) fn forward(
        &self,
        branch: impl Branch,
        input: &Tensor,
        pass: Pass,
    ) -> Result<Tensor> {
        let (pass, branch_pass) = (pass.child("result"), pass.child("branch"));
        Call { residual: self.clone(), branch, input: input.clone(), pass, branch_pass }.apply()
    }
}

struct Call<B> {
    residual: Residual,
    branch: B,
    input: Tensor,
    pass: Pass,
    branch_pass: Pass,
}

struct Saved<S> {
    branch: S,
    /// The input of a norm that follows the sum.
    sum: Option<Vec<f32>>,
}

impl<B: Branch> Call<B> {
    fn drop_out(&self, values: &mut [f32]) -> Result<()> {
        rows::mask(values, self.pass.dropout_mask(values.len(), self.residual.dropout)?.as_deref());
        Ok(())
    }

    fn add_shortcut(&self, total: &mut [f32], shortcut: &[f32]) {
        let scale = self.residual.scale as f32;
        rows::map_with(total, shortcut, move |total, shortcut| total + scale * shortcut);
    }

    /// What the branch reads, if that is not the input itself.
    fn entry(&self, input: &[f32]) -> Result<Option<Vec<f32>>> {
        let Residual { norm, placement, .. } = &self.residual;
        (*placement == NormPlacement::Pre).then(|| norm.kernel(input)).transpose()
    }
}

impl<B: Branch> Operation for Call<B> {
    type Saved = Kept<Saved<B::Saved>>;

    fn inputs(&self) -> Vec<&Tensor> {
        [&self.input]
            .into_iter()
            .chain(self.residual.norm.tensors())
            .chain(self.branch.tensors())
            .collect()
    }

    fn plain(&self) -> Result<Tensor> {
        let Residual { norm, placement, scale, dropout } = &self.residual;
        let sum = |entry: &Tensor| {
            let result = self.branch.plain(entry, self.branch_pass)?;
            (&self.input * *scale)? + self.pass.dropout(&result, *dropout)?
        };
        match placement {
            NormPlacement::Pre => sum(&norm.plain(&self.input)?),
            NormPlacement::Post => norm.plain(&sum(&self.input)?),
        }
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Self::Saved>> {
        let input = &*Host::new(&self.input)?;
        let entry = self.entry(input)?;
        let entry = entry.as_deref().unwrap_or(input);
        let (mut sum, branch) = self.branch.kernel(entry, self.branch_pass, self.is_tracked())?;
        self.drop_out(&mut sum)?;
        self.add_shortcut(&mut sum, input);
        let (values, sum) = match self.residual.placement {
            NormPlacement::Pre => (sum, None),
            NormPlacement::Post => (self.residual.norm.kernel(&sum)?, Some(sum)),
        };
        let saved = Kept::new(branch.map(|branch| Saved { branch, sum }));
        Ok(Forward { values, shape: self.input.shape().clone(), saved })
    }

    fn backward(
        &self,
        saved: &Self::Saved,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let Saved { branch, sum } = saved.take(self)?;
        let (input, norm) = (&*Host::new(&self.input)?, &self.residual.norm);
        let mut at_sum = Cow::Borrowed(gradient);
        if let Some(sum) = sum {
            norm.backward(&sum, at_sum.to_mut(), gradients)?;
        }
        let mut at_result = Cow::Borrowed(&*at_sum);
        if self.residual.dropout > 0.0 {
            self.drop_out(at_result.to_mut())?;
        }
        let entry = self.entry(input)?;
        let branch_input = entry.as_deref().unwrap_or(input);
        let mut at_input =
            self.branch.backward(branch_input, self.branch_pass, branch, &at_result, gradients)?;
        if entry.is_some() {
            norm.backward(input, &mut at_input, gradients)?;
        }
        self.add_shortcut(&mut at_input, &at_sum);
        gradients.add(&self.input, || at_input);
        Ok(())
    }
}
