//! Corruptions: what a channel does to a recording, to test a detector on. None is for training.

mod channel;
mod g711;
mod noise_bank;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use darboost_dsp_kernels::{SettingError, check_setting};

pub use self::channel::Channel;
pub use self::g711::Law;
pub use self::noise_bank::NoiseBank;

/// One kind of damage, and how severe it is. A [`Channel`] applies it.
///
/// As text it is `NAME` or `NAME=SETTING`, as in `reverberation=0.8`. It is displayed with its
/// setting.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Corruption {
    /// `telephone`: only the band from 300 to 3,400 Hz is kept.
    Telephone,
    /// `companding`: each sample is rounded to one of the 8-bit levels of G.711.
    Companding(Law),
    /// `reverberation`: a simulated room, with as much energy in its echoes as in the direct sound.
    Reverberation {
        /// The time in which the echoes fall by 60 dB.
        rt60_seconds: f64,
    },
    /// `clipping`: the loudest samples are cut off, whatever the recording's level.
    Clipping {
        /// The share of the samples that are cut, of those that are not zero.
        share: f64,
    },
    /// `packet-loss`: packets of 20 ms are silenced.
    PacketLoss {
        /// The probability that a packet is lost, independently of the others.
        share: f64,
    },
    /// `noise`: a passage from a [`NoiseBank`] is added.
    Noise {
        /// The ratio of the two energies.
        snr_db: f64,
    },
}

/// Why a corruption cannot be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CorruptionError {
    /// No corruption has this name.
    #[error(
        "there is no corruption named `{0}`; there are {known}",
        known = Corruption::DEFAULTS.map(Corruption::name).join(", ")
    )]
    UnknownName(String),
    /// The text after `=` is not a setting of that corruption.
    #[error("`{name}` takes {expected}, not `{found}`")]
    BadSetting {
        /// The corruption.
        name: &'static str,
        /// What it takes, in words.
        expected: &'static str,
        /// What it was given.
        found: String,
    },
    /// A number is out of range.
    #[error(transparent)]
    Range(#[from] SettingError),
    /// `noise` has nothing to add.
    #[error("the corruption `noise` needs a noise recording that is not silent")]
    NoNoise,
}

impl Corruption {
    /// Each kind, with its default setting.
    pub const DEFAULTS: [Self; 6] = [
        Self::Telephone,
        Self::Companding(Law::Mu),
        Self::Reverberation { rt60_seconds: 0.5 },
        Self::Clipping { share: 0.1 },
        Self::PacketLoss { share: 0.1 },
        Self::DEFAULT_NOISE,
    ];
    /// `noise`, with its default setting.
    pub const DEFAULT_NOISE: Self = Self::Noise { snr_db: 10.0 };

    /// The name of its kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Telephone => "telephone",
            Self::Companding(_) => "companding",
            Self::Reverberation { .. } => "reverberation",
            Self::Clipping { .. } => "clipping",
            Self::PacketLoss { .. } => "packet-loss",
            Self::Noise { .. } => "noise",
        }
    }

    /// Whether it draws from a [`NoiseBank`].
    pub fn needs_noise(self) -> bool {
        matches!(self, Self::Noise { .. })
    }

    fn with_setting(self, text: &str) -> Result<Self, CorruptionError> {
        let refusal = |expected| CorruptionError::BadSetting {
            name: self.name(),
            expected,
            found: text.to_owned(),
        };
        let number = |expected| text.parse().map_err(|_| refusal(expected));
        Ok(match self {
            Self::Telephone => return Err(refusal("no setting")),
            Self::Companding(_) => {
                let law = [Law::Mu, Law::A].into_iter().find(|law| law.name() == text);
                Self::Companding(law.ok_or_else(|| refusal("mu-law or a-law"))?)
            }
            Self::Reverberation { .. } => {
                Self::Reverberation { rt60_seconds: number("an RT60 in seconds, such as 0.5")? }
            }
            Self::Clipping { .. } => Self::Clipping { share: number("a share, such as 0.1")? },
            Self::PacketLoss { .. } => Self::PacketLoss { share: number("a share, such as 0.1")? },
            Self::Noise { .. } => Self::Noise { snr_db: number("an SNR in dB, such as 10")? },
        })
    }

    fn check(self) -> Result<(), SettingError> {
        let (value, allowed) = match self {
            Self::Telephone | Self::Companding(_) => return Ok(()),
            Self::Reverberation { rt60_seconds } => (rt60_seconds, 0.01..=10.0),
            Self::Clipping { share } | Self::PacketLoss { share } => (share, 0.0..=0.99),
            Self::Noise { snr_db } => (snr_db, -40.0..=120.0),
        };
        check_setting(self.name(), value, allowed)
    }
}

impl FromStr for Corruption {
    type Err = CorruptionError;

    fn from_str(text: &str) -> Result<Self, CorruptionError> {
        let (name, setting) = text.split_once('=').unzip();
        let name = name.unwrap_or(text);
        let kind = Self::DEFAULTS.into_iter().find(|kind| kind.name() == name);
        let kind = kind.ok_or_else(|| CorruptionError::UnknownName(name.to_owned()))?;
        let corruption = setting.map_or(Ok(kind), |setting| kind.with_setting(setting))?;
        corruption.check()?;
        Ok(corruption)
    }
}

impl fmt::Display for Corruption {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match self {
            Self::Telephone => write!(formatter, "{name}"),
            Self::Companding(law) => write!(formatter, "{name}={}", law.name()),
            Self::Reverberation { rt60_seconds: setting }
            | Self::Clipping { share: setting }
            | Self::PacketLoss { share: setting }
            | Self::Noise { snr_db: setting } => write!(formatter, "{name}={setting}"),
        }
    }
}
