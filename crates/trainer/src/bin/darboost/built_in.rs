//! The commands that print what the program carries, so that it needs no checkout.

use anyhow::Result;
use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;
use darboost_corpus::Description;
use darboost_experiment::{standard_config_names, standard_config_text};

use crate::args::Args;
use crate::terminal::print;

#[derive(clap::Args)]
pub(crate) struct Configs {
    /// The config to print
    #[arg(value_parser = PossibleValuesParser::new(standard_config_names()))]
    name: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Corpora {
    /// The corpus whose description to print
    #[arg(value_parser = PossibleValuesParser::new(Description::names()), ignore_case = true)]
    name: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell that is to read the script
    shell: Shell,
}

pub(crate) fn configs(Configs { name }: &Configs) -> Result<()> {
    text_or_names(name.as_deref().and_then(standard_config_text), &standard_config_names())
}

pub(crate) fn corpora(Corpora { name }: &Corpora) -> Result<()> {
    text_or_names(name.as_deref().and_then(Description::text), &Description::names())
}

pub(crate) fn completions(args: &Completions) -> Result<()> {
    // clap_complete panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Args::command(), "darboost", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

fn text_or_names(text: Option<&str>, names: &[&str]) -> Result<()> {
    print(text.unwrap_or(&names.join("\n")).trim_end())
}
