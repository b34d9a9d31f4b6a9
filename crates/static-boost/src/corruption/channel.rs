//! Applying a corruption to samples.

use darboost_dsp_kernels::{
    NORM_EPSILON, Seed, add_scaled, band_pass, check_sample_rate, db_to_amplitude, filter_centered,
    noise_gain, norm, scale, scale_taps,
};

use super::{Corruption, CorruptionError, NoiseBank};

const TELEPHONE_BAND_HZ: [f64; 2] = [300.0, 3_400.0];
/// At 16 kHz. Each edge then falls over 100 Hz.
const TELEPHONE_TAPS: usize = 529;
const PACKETS_PER_SECOND: u32 = 50;

/// One corruption at one sample rate. It keeps no state, and can be shared between threads.
///
/// ```
/// use darboost_static_boost::{Channel, NoiseBank, Seed};
///
/// let lossy = Channel::new("packet-loss=0.5".parse()?, 16_000, &NoiseBank::default())?;
/// let received = lossy.corrupt(&[1.0; 16_000], Seed::new(7));
/// let n_lost = received.iter().filter(|&&sample| sample == 0.0).count();
/// assert!(n_lost > 0 && n_lost % 320 == 0);
/// # Ok::<(), darboost_static_boost::CorruptionError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Channel {
    corruption: Corruption,
    sample_rate_hz: u32,
    noise: NoiseBank,
}

impl Channel {
    /// Only [`Corruption::Noise`] uses `noise`.
    ///
    /// # Errors
    /// If the setting or the rate is out of range, or noise is needed and there is none.
    pub fn new(
        corruption: Corruption,
        sample_rate_hz: u32,
        noise: &NoiseBank,
    ) -> Result<Self, CorruptionError> {
        check_sample_rate(sample_rate_hz)?;
        corruption.check()?;
        if corruption.needs_noise() && noise.is_empty() {
            return Err(CorruptionError::NoNoise);
        }
        Ok(Self { corruption, sample_rate_hz, noise: noise.clone() })
    }

    /// What it applies.
    pub fn corruption(&self) -> Corruption {
        self.corruption
    }

    /// The corrupted signal, as long as `samples` and with no delay. A seed gives independent draws
    /// to different kinds of corruption, and the same draws to every setting of one kind.
    pub fn corrupt(&self, samples: &[f32], seed: Seed) -> Vec<f32> {
        let seed = seed.derive(self.corruption.name());
        match self.corruption {
            Corruption::Telephone => filter_centered(samples, &self.telephone_taps(), 0),
            Corruption::Companding(law) => samples.iter().map(|&it| law.round_trip(it)).collect(),
            Corruption::Reverberation { rt60_seconds } => {
                reverberate(samples, &self.room_response(rt60_seconds, seed))
            }
            Corruption::Clipping { share } => clip(samples, share),
            Corruption::PacketLoss { share } => self.lose_packets(samples, share, seed),
            Corruption::Noise { snr_db } => {
                let (mut noisy, noise) =
                    (samples.to_vec(), self.noise.passage(samples.len(), seed));
                add_scaled(&mut noisy, noise_gain(samples, &noise, snr_db) as f32, &noise);
                noisy
            }
        }
    }

    fn telephone_taps(&self) -> Vec<f32> {
        let rate_hz = f64::from(self.sample_rate_hz);
        let [low_hz, high_hz] = TELEPHONE_BAND_HZ.map(|edge_hz| edge_hz.min(rate_hz / 2.0));
        let n_taps = scale_taps(TELEPHONE_TAPS, self.sample_rate_hz);
        band_pass(low_hz, high_hz, rate_hz, n_taps).into_iter().map(|tap| tap as f32).collect()
    }

    /// The direct sound, and then Gaussian noise that decays exponentially until it is 60 dB down.
    fn room_response(&self, rt60_seconds: f64, seed: Seed) -> Vec<f32> {
        let rt60_samples = rt60_seconds * f64::from(self.sample_rate_hz);
        let (decay, mut envelope) = (db_to_amplitude(-60.0 / rt60_samples), 1.0);
        let mut response = seed.normal(1 + rt60_samples as usize);
        let echoes = &mut response[1..];
        for echo in echoes.iter_mut() {
            *echo *= envelope as f32;
            envelope *= decay;
        }
        let gain = 1.0 / norm(echoes);
        scale(echoes, gain as f32);
        response[0] = 1.0;
        response
    }

    fn lose_packets(&self, samples: &[f32], share: f64, seed: Seed) -> Vec<f32> {
        let mut received = samples.to_vec();
        let packets = received.chunks_mut((self.sample_rate_hz / PACKETS_PER_SECOND) as usize);
        for (draw, packet) in seed.uniform(packets.len()).into_iter().zip(packets) {
            if f64::from(draw) < share {
                packet.fill(0.0);
            }
        }
        received
    }
}

/// The result has the energy of `samples`, so that a detector does not merely hear a louder clip.
fn reverberate(samples: &[f32], response: &[f32]) -> Vec<f32> {
    let response = &response[..response.len().min(samples.len().max(1))];
    // A delay of half its length makes a centred filter causal.
    let delayed = [&vec![0.0; response.len() / 2], samples].concat();
    let mut heard = filter_centered(&delayed, response, 0);
    heard.truncate(samples.len());
    let gain = norm(samples) / (norm(&heard) + NORM_EPSILON);
    scale(&mut heard, gain as f32);
    heard
}

fn clip(samples: &[f32], share: f64) -> Vec<f32> {
    let mut magnitudes: Vec<f32> =
        samples.iter().map(|sample| sample.abs()).filter(|&magnitude| magnitude > 0.0).collect();
    if magnitudes.is_empty() {
        return samples.to_vec();
    }
    let n_clipped = (share * magnitudes.len() as f64) as usize;
    let (_, &mut level, _) = magnitudes.select_nth_unstable_by(n_clipped, |a, b| b.total_cmp(a));
    samples.iter().map(|sample| sample.clamp(-level, level)).collect()
}
