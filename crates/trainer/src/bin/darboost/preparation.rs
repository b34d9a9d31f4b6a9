//! The commands that come before a long run: what it will cost, what it needs, and where it can go.

use std::path::PathBuf;

use anyhow::Result;
use darboost_backbones::Pretrained;
use darboost_experiment::{Config, Override};
use darboost_trainer::DeviceChoice;
use indicatif::DecimalBytes;

use crate::args::Hardware;
use crate::terminal::{print, printable};

#[derive(clap::Args)]
pub(crate) struct Estimate {
    /// A TOML config, or a name from `darboost configs`
    config: PathBuf,
    /// Change one key of the config, as in training.batch_size=8
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<Override>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hardware: Hardware,
}

#[derive(clap::Args)]
pub(crate) struct Fetch {
    /// w2v-aasist, beats-aasist or whisper-aasist
    architecture: String,
    /// What a config gives as detector.pretrained: a Hugging Face name, a folder or a checkpoint
    source: String,
}

pub(crate) fn estimate(args: &Estimate) -> Result<()> {
    let config = Config::load(&args.config, &args.overrides)?;
    let cost = darboost_trainer::estimate(&config, &args.hardware.device.open()?)?;
    if args.json {
        return print(&serde_json::to_string(&cost)?);
    }
    print(&format!(
        "training  {:.2} ms a clip\nscoring   {:.2} ms a clip\nmodel     {}\nstate     {}",
        1e3 * cost.train_seconds_per_clip,
        1e3 * cost.score_seconds_per_clip,
        DecimalBytes(cost.model_bytes),
        DecimalBytes(cost.state_bytes),
    ))
}

pub(crate) fn fetch(Fetch { architecture, source }: &Fetch) -> Result<()> {
    let tensors = Pretrained::open(architecture, source)?.tensors()?;
    print(&format!("{} is ready: {} tensors", printable(source), tensors.len()))
}

pub(crate) fn devices() -> Result<()> {
    let gpus = (0..).take_while(|&ordinal| match DeviceChoice::Cuda(ordinal).open() {
        Err(cause) if ordinal == 0 => {
            tracing::info!("{cause}");
            false
        }
        opened => opened.is_ok(),
    });
    let names = gpus.map(|ordinal| format!("cuda:{ordinal}")).chain(["cpu".to_owned()]);
    print(&Vec::from_iter(names).join("\n"))
}
