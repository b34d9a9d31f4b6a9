//! The processor: its name, its peak rate of multiply-adds, and hiding its AVX-512.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

use crate::process::output_of;

/// Independent chains: enough to cover the latency of two units, and few enough for 16 registers.
const CHAINS: usize = 12;
const STEPS: usize = 4_000_000;
/// Half a second of them, which outlasts a clock that is rising and most disturbances.
const TRIES: usize = 80;
pub(super) const AVX2_LANES: usize = 8;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct FmaPeak {
    pub(super) flops_per_second: f64,
    /// `f32` values in a vector.
    pub(super) lanes: usize,
}

impl FmaPeak {
    /// Measures in a process of its own, which sees the processor as the timed ones do.
    pub(super) fn measure(threads: usize, hider: Option<&Path>) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        hide_avx512(command.args(["fma-peak", &threads.to_string()]), hider);
        Ok(serde_json::from_str(&output_of(&mut command)?)?)
    }
}

/// The threads live through every try, so that the scheduler has given each a core of its own.
pub(crate) fn print_fma_peak(threads: usize) -> Result<()> {
    let barrier = Barrier::new(threads);
    let one_try = |_| {
        barrier.wait();
        (Instant::now(), Arch::new().dispatch(MultiplyAdds), Instant::now())
    };
    let tries: Vec<Vec<_>> = thread::scope(|scope| {
        let start = |_| scope.spawn(|| (0..TRIES).map(one_try).collect());
        Vec::from_iter((0..threads).map(start)).into_iter().flat_map(|it| it.join()).collect()
    });
    // From the first thread's start to the last one's end.
    let duration = |index: usize| {
        let of_threads = || tries.iter().map(|tries| tries[index]);
        Some(of_threads().map(|it| it.2).max()? - of_threads().map(|it| it.0).min()?)
    };
    let seconds = (0..TRIES).filter_map(duration).min().context("no threads")?.as_secs_f64();
    let lanes = tries[0][0].1;
    let flops_per_second = (2 * CHAINS * STEPS * lanes * threads) as f64 / seconds;
    println!("{}", serde_json::to_string(&FmaPeak { flops_per_second, lanes })?);
    Ok(())
}

struct MultiplyAdds;

impl WithSimd for MultiplyAdds {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let half = simd.splat_f32s(black_box(0.5));
        let mut chains = black_box([half; CHAINS]);
        for _ in 0..STEPS {
            for chain in &mut chains {
                *chain = simd.mul_add_e_f32s(*chain, half, half);
            }
        }
        black_box(chains);
        S::F32_LANES
    }
}

/// `hider` is the library `hide-avx512`, if the command is to see only AVX2.
pub(super) fn hide_avx512(command: &mut Command, hider: Option<&Path>) {
    if let Some(library) = hider {
        // glibc chooses its memcpy before any library is loaded.
        command.env("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512F,-AVX512VL");
        command.env("LD_PRELOAD", library);
    }
}

pub(super) fn processor() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or(env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}
