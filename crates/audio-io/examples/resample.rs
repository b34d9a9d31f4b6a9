//! Writes a tone at 48 kHz, and reads it back at 16 kHz.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_audio_io::{read_mono, write_wav};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::temp_dir().join(format!("tone-{}.wav", std::process::id()));
    let tone: Vec<f32> = (0..48_000).map(|n| (n as f32 * 0.05).sin()).collect();
    write_wav(&path, &tone, 48_000)?;
    assert_eq!(read_mono(&path, 48_000)?, tone);

    let resampled = read_mono(&path, 16_000)?;
    println!("one second is now {} samples", resampled.len());
    assert_eq!(resampled.len(), 16_000);
    Ok(std::fs::remove_file(path)?)
}
