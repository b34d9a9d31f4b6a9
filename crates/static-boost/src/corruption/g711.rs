//! The two quantisers of ITU-T Recommendation G.711.

/// A companding law. Both divide each octave of magnitude into 16 equal steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    /// `mu-law`, as in North America and Japan.
    Mu,
    /// `a-law`, as elsewhere. It has no level at zero, so silence becomes a constant of -72 dBFS.
    A,
}

impl Law {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mu => "mu-law",
            Self::A => "a-law",
        }
    }

    /// What a sample becomes when it is encoded and decoded: the middle of its step.
    pub(super) fn round_trip(self, sample: f32) -> f32 {
        // In the Recommendation's own units. With the bias, mu-law's segments start at powers of 2.
        let (full_scale, bias) = match self {
            Self::Mu => (8_192_u16, 33),
            Self::A => (4_096, 0),
        };
        let magnitude = (sample.abs() * f32::from(full_scale)) as u16;
        let biased = magnitude.saturating_add(bias).min(full_scale - 1);
        let step = 1_u16 << (biased.max(32).ilog2() - 4);
        let level = (biased & !(step - 1)) + step / 2 - bias;
        (f32::from(level) / f32::from(full_scale)).copysign(sample)
    }
}
