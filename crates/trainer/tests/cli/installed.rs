//! What the program carries, its help, and the commands in the manual.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{Project, expect_status};

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn what_is_built_in_prints_as_the_file_that_it_came_from() {
    let project = Project::empty();
    for (command, folder, one) in
        [("configs", "configs", "paper/envsdd"), ("corpora", "data-manifests", "ctrsvdd")]
    {
        let names = project.succeed(command).stdout;
        assert!(names.lines().any(|name| name == one), "{names}");
        for name in names.lines() {
            let file = fs::read_to_string(in_checkout(&format!("{folder}/{name}.toml"))).unwrap();
            assert_eq!(project.succeed(&format!("{command} {name}")).stdout, file);
        }
        project.fail(&format!("{command} smal"), 2, &[one]);
    }
}

#[test]
fn a_standard_config_trains_by_name_as_from_its_file() {
    let project = Project::new();
    let options = "--data corpus --set training.epochs=1 --set data.clip_samples=2400";
    project.write("mine.toml", project.succeed("configs small").stdout);
    project.write("small/a folder does not hide it", "");
    project.succeed(&format!("train small {options}"));
    project.succeed(&format!("train mine.toml {options}"));
    assert_eq!(project.model_bytes("runs/small-seed0"), project.model_bytes("runs/mine-seed0"));
    project.succeed(&format!("train fine-tune --init runs/mine-seed0/model.safetensors {options}"));

    project.fail("train configs/small.toml", 1, &["configs/small.toml", "by name: small, "]);
    project.write("aasist", "a file of that name comes first");
    project.fail("train aasist", 1, &["a file of that name"]);
}

/// Up to the first redirection. The shell's own expansions are left as they are.
fn darboost_commands(text: &str) -> Vec<Vec<String>> {
    let text = text.replace("\\\n", " ");
    let lines = text.lines().map(|line| line.trim().trim_start_matches("$ "));
    let words = lines.filter_map(|line| shlex::split(line.strip_prefix("darboost ")?));
    let is_argument = |word: &String| !["|", ">", ">>", "&&"].contains(&word.as_str());
    words.map(|words| words.into_iter().take_while(is_argument).collect()).collect()
}

/// clap refuses an unknown command, option or value before it comes to `--help`.
#[track_caller]
fn assert_parses(project: &Project, arguments: &[String]) {
    let output = project.command("").args(arguments).arg("--help").output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_help_of_every_command_ends_in_examples_that_parse() {
    let project = Project::empty();
    let overview = project.succeed("--help").stdout;
    let list = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = Vec::from_iter(list.map_while(|line| line.split_whitespace().next()));
    assert!(names.contains(&"train"), "{overview}");
    for name in names.into_iter().map(|name| if name == "help" { "" } else { name }) {
        let help = project.succeed(&format!("{name} --help")).stdout;
        let examples = darboost_commands(help.split_once("\nExample").expect(name).1);
        assert!(examples.iter().any(|words| words[0].starts_with(name)), "{help}");
        examples.iter().for_each(|example| assert_parses(&project, example));
    }
}

#[test]
fn the_commands_in_the_manual_parse() {
    let project = Project::empty();
    let pages = fs::read_dir(in_checkout("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let mut commands = Vec::new();
    for page in pages.chain([in_checkout("README.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let is_shell = |block: &&str| block.starts_with("sh\n") || block.starts_with("console\n");
        commands.extend(text.split("```").filter(is_shell).flat_map(darboost_commands));
    }
    assert!(commands.len() > 20);
    commands.iter().for_each(|command| assert_parses(&project, command));
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_options_and_names() {
    let project = Project::empty();
    project.write("script", project.succeed("completions bash").stdout);
    for (before, start, expected) in [
        ("darboost", "cal", "calibrate"),
        ("score", "--win", "--windows"),
        ("configs", "sm", "small"),
    ] {
        let words = if before == "darboost" { "" } else { before };
        let session = format!(
            "source ./script; COMP_WORDS=(darboost {words} {start}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _darboost darboost {start} {before}; \
             echo \"${{COMPREPLY[@]}}\""
        );
        let mut bash = Command::new("bash");
        bash.args(["-c", &session]).current_dir(project.path(""));
        assert_eq!(expect_status(bash.output().unwrap(), 0).stdout.trim(), expected);
    }
}

#[test]
fn piped_output_has_no_colour_or_progress_bar() {
    let project = Project::new();
    for (arguments, status) in [
        ("train tiny.toml --out run", 0),
        ("score run/model.safetensors corpus absent.wav", 1),
        ("train --help", 0),
        ("train --unknown", 2),
    ] {
        let mut command = project.command(arguments);
        command.env("TERM", "xterm-256color").env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        let printed = expect_status(command.output().unwrap(), status);
        let text = printed.stdout + &printed.stderr;
        assert!(!text.is_empty() && !text.contains(['\x1b', '\r']), "{text:?}");
    }
}

#[test]
fn another_loss_changes_the_weights_and_is_recorded() {
    let project = Project::new();
    project.train("plain", "--set training.epochs=1");
    project.train("focal", "--set training.epochs=1 --set training.loss=focal");
    assert_ne!(project.tensors("plain", "detector."), project.tensors("focal", "detector."));
    assert!(project.read_text("focal/config.toml").contains("loss = \"focal\""));
    project.fail("train tiny.toml --set training.loss=hinge", 1, &["hinge", "`focal`"]);
}
