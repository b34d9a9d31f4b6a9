//! DAR-Boost as a whole.
#![cfg(test)]

mod behaviour;
mod gradients;
mod recipe;
mod reference;

/// `gpu.rs` runs the same modules on another.
fn device() -> candle_core::Device {
    candle_core::Device::Cpu
}
