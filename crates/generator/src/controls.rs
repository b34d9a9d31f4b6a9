//! The shapes of the distortions, as shares of their ranges.

use candle_core::{Result, Tensor};

/// The shape of each distortion, as shares of its range, from 0 to 1.
#[derive(Clone, Debug)]
pub struct Controls {
    /// The centres of each power's notches, `[batch, orders, bands]`.
    pub lnl_center: Tensor,
    /// Their widths, `[batch, orders, bands]`.
    pub lnl_width: Tensor,
    /// The density of impulses, `[batch, 1]`.
    pub isd_density: Tensor,
    /// The centres of the noise's notches, `[batch, bands]`.
    pub ssi_center: Tensor,
    /// Their widths, `[batch, bands]`.
    pub ssi_width: Tensor,
}

impl Controls {
    /// All of a clip's controls in one row, `[batch, controls]`, in the order of the fields.
    pub fn joined(&self) -> Result<Tensor> {
        let (centers, widths) = (self.lnl_center.flatten_from(1)?, self.lnl_width.flatten_from(1)?);
        Tensor::cat(&[&centers, &widths, &self.isd_density, &self.ssi_center, &self.ssi_width], 1)
    }

    /// Random controls around these. `uniform` is drawn from 0 to 1, and its odds are multiplied by
    /// ours: each control is the median of its results, and 0.5 leaves them uniform.
    pub fn varied(&self, uniform: &Self) -> Result<Self> {
        let own = self.joined()?;
        let uniform = uniform.joined()?.to_dtype(own.dtype())?;
        let above = (&own * &uniform)?;
        let below = (own.affine(-1.0, 1.0)? * uniform.affine(-1.0, 1.0)?)?;
        self.with_rows(&(&above / ((below + f64::from(f32::MIN_POSITIVE))? + &above)?)?)
    }

    /// Controls of the same sizes, from rows as [`Self::joined`] gives them.
    pub(crate) fn with_rows(&self, rows: &Tensor) -> Result<Self> {
        let mut start = 0;
        let mut next = |like: &Tensor| {
            let len = like.dims()[1..].iter().product();
            start += len;
            rows.narrow(1, start - len, len)?.contiguous()?.reshape(like.shape())
        };
        Ok(Self {
            lnl_center: next(&self.lnl_center)?,
            lnl_width: next(&self.lnl_width)?,
            isd_density: next(&self.isd_density)?,
            ssi_center: next(&self.ssi_center)?,
            ssi_width: next(&self.ssi_width)?,
        })
    }
}
