//! Cascades of band-stop filters, and their gradient with respect to the bands.

use std::cell::RefCell;
use std::f64::consts::TAU;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use crate::design::{band_pass, centered_cosines, hamming, zero_phase_response};
use crate::vectorized;

/// How far band edges stay from 0 Hz and from half the sample rate.
pub const EDGE_MARGIN_HZ: f64 = 1e-3;
/// The least peak response that a cascade is divided by.
pub const RESPONSE_FLOOR: f64 = 1e-8;

thread_local! {
    static PLANNER: RefCell<FftPlanner<f64>> = RefCell::new(FftPlanner::new());
}

/// One band-stop filter: a unit impulse minus a Hamming-windowed band-pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Notch {
    /// The middle of the stopped band.
    pub center_hz: f64,
    /// The distance between its edges.
    pub width_hz: f64,
    /// The filter's length, raised to odd.
    pub taps: usize,
}

/// The gradient of a loss with respect to one [`Notch`], per hertz.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NotchGradient {
    /// With respect to the centre.
    pub center: f64,
    /// With respect to the width.
    pub width: f64,
}

/// Notches in series, divided by their largest magnitude response.
#[derive(Clone, Debug)]
pub struct NotchCascade {
    sample_rate_hz: f64,
    stages: Vec<Stage>,
    product: Vec<f64>,
    peak_radians: f64,
    peak_magnitude: f64,
}

#[derive(Clone, Debug)]
struct Stage {
    /// The low and high edge before they are held inside the spectrum.
    edges_hz: [f64; 2],
    band_stop: Vec<f64>,
    /// The product of the stages before this one.
    upstream: Vec<f64>,
}

impl NotchCascade {
    /// Finds the peak on the bins of a `grid_points`-point FFT, up to and with half the rate.
    pub fn new(notches: &[Notch], sample_rate_hz: f64, grid_points: usize) -> Self {
        Self::design(notches, sample_rate_hz, grid_points, grid_points / 2 + 1)
    }

    /// The design of static RawBoost: every notch passes 0 Hz with a positive gain, as SciPy's
    /// `firwin` makes it, and the peak is sought below half the rate, as its `freqz` does.
    pub fn scipy_style_taps(
        notches: &[Notch],
        sample_rate_hz: f64,
        grid_points: usize,
    ) -> Vec<f32> {
        let cascade = Self::design(notches, sample_rate_hz, grid_points, grid_points / 2);
        // Scaling a notch changes nothing after normalisation, except by its sign.
        let dc_signs =
            cascade.stages.iter().map(|stage| stage.band_stop.iter().sum::<f64>().signum());
        cascade.taps(dc_signs.product())
    }

    fn design(notches: &[Notch], sample_rate_hz: f64, grid_points: usize, bins: usize) -> Self {
        let mut product = vec![1.0];
        let mut stages = Vec::with_capacity(notches.len());
        for notch in notches {
            let edges_hz = [-0.5, 0.5].map(|side| notch.center_hz + side * notch.width_hz);
            let [low_hz, high_hz] = edges_hz.map(|edge_hz| hold(edge_hz, sample_rate_hz));
            let mut band_stop = band_pass(low_hz, high_hz, sample_rate_hz, notch.taps);
            band_stop.iter_mut().for_each(|tap| *tap = -*tap);
            band_stop[notch.taps / 2] += 1.0;
            let next = convolve(&band_stop, &product);
            let upstream = std::mem::replace(&mut product, next);
            stages.push(Stage { edges_hz, band_stop, upstream });
        }
        let (peak_radians, peak_magnitude) = find_peak(&product, grid_points.max(1), bins.max(1));
        Self { sample_rate_hz, stages, product, peak_radians, peak_magnitude }
    }

    /// The impulse response, with a peak magnitude response of `gain`.
    pub fn taps(&self, gain: f64) -> Vec<f32> {
        let factor = gain / self.peak_magnitude.max(RESPONSE_FLOOR);
        self.product.iter().map(|tap| (tap * factor) as f32).collect()
    }

    /// The gradient for each notch, given that for `taps(1.0)`.
    pub fn backward(&self, taps_gradient: &[f32]) -> Vec<NotchGradient> {
        let mut gradient = self.product_gradient(taps_gradient);
        let mut notches = Vec::with_capacity(self.stages.len());
        for stage in self.stages.iter().rev() {
            let mut windowed = correlate(&gradient, &stage.upstream);
            for (gradient, window) in windowed.iter_mut().zip(hamming(stage.band_stop.len())) {
                *gradient *= window;
            }
            // An ideal low-pass changes with its edge as 2 cos(radians * lag) / sample rate.
            let [low, high] = stage.edges_hz.map(|edge_hz| {
                if hold(edge_hz, self.sample_rate_hz) != edge_hz {
                    return 0.0;
                }
                let radians = TAU * edge_hz / self.sample_rate_hz;
                2.0 * zero_phase_response(&windowed, radians) / self.sample_rate_hz
            });
            notches.push(NotchGradient { center: low - high, width: -0.5 * (low + high) });
            gradient = correlate(&gradient, &stage.band_stop);
        }
        notches.reverse();
        notches
    }

    /// Carries the gradient back through the division by the peak.
    fn product_gradient(&self, taps_gradient: &[f32]) -> Vec<f64> {
        let divisor = self.peak_magnitude.max(RESPONSE_FLOOR);
        let mut gradient: Vec<f64> =
            taps_gradient.iter().map(|&g| f64::from(g) / divisor).collect();
        gradient.resize(self.product.len(), 0.0);
        if self.peak_magnitude > RESPONSE_FLOOR {
            let along_taps: f64 = gradient.iter().zip(&self.product).map(|(g, tap)| g * tap).sum();
            let through_peak = along_taps / zero_phase_response(&self.product, self.peak_radians);
            let cosines = centered_cosines(self.product.len(), self.peak_radians);
            for (gradient, cos) in gradient.iter_mut().zip(cosines) {
                *gradient -= through_peak * cos;
            }
        }
        gradient
    }
}

fn hold(edge_hz: f64, sample_rate_hz: f64) -> f64 {
    edge_hz.max(EDGE_MARGIN_HZ).min(sample_rate_hz / 2.0 - EDGE_MARGIN_HZ)
}

/// The frequency in radians, and the magnitude, of the largest of the first `bins` bins.
fn find_peak(taps: &[f64], grid_points: usize, bins: usize) -> (f64, f64) {
    let mut spectrum = vec![Complex64::ZERO; grid_points];
    // Wrapping a longer filter around the grid leaves its response on the grid unchanged.
    for lap in taps.chunks(grid_points) {
        spectrum.iter_mut().zip(lap).for_each(|(point, tap)| point.re += tap);
    }
    PLANNER.with_borrow_mut(|planner| planner.plan_fft_forward(grid_points)).process(&mut spectrum);
    let powers = spectrum.iter().take(bins).map(Complex64::norm_sqr).enumerate();
    let (bin, power) = powers.fold((0, 0.0), |best, bin| if bin.1 > best.1 { bin } else { best });
    (TAU * bin as f64 / grid_points as f64, power.sqrt())
}

fn convolve(short: &[f64], long: &[f64]) -> Vec<f64> {
    // The filters are symmetric, so correlating with zero padding convolves them.
    let padding = vec![0.0; short.len() - 1];
    correlate(&[&padding[..], long, &padding[..]].concat(), short)
}

/// `output[n] = sum of signal[n + lag] * kernel[lag]`, wherever the kernel fits.
fn correlate(signal: &[f64], kernel: &[f64]) -> Vec<f64> {
    /// Outputs whose sums stay in registers.
    const RUN: usize = 32;
    let len = signal.len() + 1 - kernel.len();
    let padded = [signal, &[0.0; RUN]].concat();
    let mut runs = vec![[0.0; RUN]; len.div_ceil(RUN)];
    vectorized!(for (index, run) in runs.iter_mut().enumerate() {
        let mut sums = [0.0; RUN];
        for (weight, samples) in kernel.iter().zip(padded[index * RUN..].array_windows::<RUN>()) {
            for lane in 0..RUN {
                sums[lane] += weight * samples[lane];
            }
        }
        *run = sums;
    });
    runs.as_flattened()[..len].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Seed, dot};

    const NOTCHES: [Notch; 3] = [
        Notch { center_hz: 100.0, width_hz: 900.0, taps: 31 },
        Notch { center_hz: 3_000.0, width_hz: 1_500.0, taps: 20 },
        Notch { center_hz: 7_900.0, width_hz: 700.0, taps: 45 },
    ];

    #[test]
    fn the_peak_response_is_the_gain() {
        let taps = NotchCascade::new(&NOTCHES, 16_000.0, 64).taps(2.0);
        let taps: Vec<f64> = taps.into_iter().map(f64::from).collect();
        let responses = (0..=32).map(|bin| zero_phase_response(&taps, TAU * f64::from(bin) / 64.0));
        assert_eq!(taps.len(), 95);
        assert!((responses.fold(0.0, f64::max) - 2.0).abs() < 1e-6);
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let probe = Seed::new(0).normal(95);
        let gradients = NotchCascade::new(&NOTCHES, 16_000.0, 256).backward(&probe);
        for (index, gradient) in gradients.iter().enumerate() {
            for (center, width, expected) in
                [(1.0, 0.0, gradient.center), (0.0, 1.0, gradient.width)]
            {
                let loss = |step_hz: f64| {
                    let mut notches = NOTCHES;
                    notches[index].center_hz += step_hz * center;
                    notches[index].width_hz += step_hz * width;
                    dot(&NotchCascade::new(&notches, 16_000.0, 256).taps(1.0), &probe)
                };
                let measured = (loss(2.0) - loss(-2.0)) / 4.0;
                assert!((measured / expected - 1.0).abs() < 5e-3, "{measured} {expected}");
            }
        }
    }
}
