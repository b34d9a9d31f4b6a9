//! Expanding grids to cells.
#![cfg(test)]

use std::fs;

use darboost_experiment::{Cell, Error, Grid, Override};

fn load(text: &str, overrides: &[Override]) -> Result<Grid, Error> {
    let dir = tempfile::tempdir().unwrap();
    let base = "detector.width = 8\naugmentation = { name = 'darboost', weight = 1 }";
    fs::write(dir.path().join("base.toml"), base).unwrap();
    fs::write(dir.path().join("grid.toml"), format!("base = 'base.toml'\n{text}")).unwrap();
    Grid::load(dir.path().join("grid.toml"), overrides)
}

#[test]
fn first_seeds_come_first_and_more_can_be_asked_for() {
    let grid = load("augmentations = ['none', 'darboost']\nseeds = [5, 2]", &[]).unwrap();
    let names: Vec<_> = grid.cells().iter().map(Cell::name).collect();
    let expected = ["none/seed-5", "darboost/seed-5", "none/seed-2", "darboost/seed-2"];
    assert_eq!(names, expected.map(|name| format!("rawnet2/{name}")));

    let seeds = |count| {
        Vec::from_iter(
            grid.clone().with_seed_count(count).cells().iter().map(|cell| cell.config.seed),
        )
    };
    assert_eq!(seeds(1), [5, 5]);
    assert_eq!(seeds(3), [5, 5, 2, 2, 6, 6]);
}

#[test]
fn a_cell_is_the_base_then_the_grid_then_the_caller() {
    let text =
        "augmentations = ['none', 'darboost', { name = 'darboost', label = 'heavy', weight = 2 }]
        overrides.training = { epochs = 3, batch_size = 4 }";
    let cells = load(text, &[Override::new("training.epochs", 9)]).unwrap().cells();
    let weights =
        cells.iter().map(|cell| cell.config.augmentation.settings.get("weight")?.as_integer());
    assert_eq!(Vec::from_iter(weights), [None, Some(1), Some(2)]);
    let Cell { augmentation, config, .. } = &cells[2];
    assert_eq!([augmentation, &config.augmentation.name], ["heavy", "darboost"]);
    assert_eq!((config.training.epochs, config.training.batch_size), (9, 4));
    assert_eq!(config.detector.settings["width"], 8.into());
}

const TASKS: &str = "augmentations = ['none', 'darboost']
    headline = ['darboost']
    seeds = [1, 2]
    overrides.training = { epochs = 3, batch_size = 4 }
    tasks = [
        { label = 'a', evaluate = ['in-the-wild'], overrides.training.epochs = 5 },
        { label = 'b', detectors = ['aasist'], augmentations = ['none'], headline = ['none'] },
    ]";

#[test]
fn the_headline_rows_of_every_task_come_before_the_others() {
    let names: Vec<_> = load(TASKS, &[]).unwrap().cells().iter().map(Cell::name).collect();
    let expected = [
        "a/rawnet2/darboost/seed-1",
        "b/aasist/none/seed-1",
        "a/rawnet2/darboost/seed-2",
        "b/aasist/none/seed-2",
        "a/rawnet2/none/seed-1",
        "a/rawnet2/none/seed-2",
    ];
    assert_eq!(names, expected);
}

#[test]
fn a_task_changes_its_own_cells_alone() {
    let cells = load(TASKS, &["b:training.batch_size=7".parse().unwrap()]).unwrap().cells();
    let summary = |Cell { config, evaluate, .. }: &Cell| {
        (config.training.epochs, config.training.batch_size, evaluate.len())
    };
    assert_eq!([summary(&cells[0]), summary(&cells[1])], [(5, 4, 1), (3, 7, 0)]);

    let unknown = load(TASKS, &["c:training.epochs=7".parse().unwrap()]).unwrap_err();
    assert!(unknown.to_string().contains("`c` is no task; there are: a, b"), "{unknown}");
}

#[test]
fn grids_whose_cells_would_collide_or_be_misnamed_are_refused() {
    let cases = [
        ("seeds = [1, 1]", "`seeds` lists 1 twice"),
        ("seeds = []", "`seeds` is empty"),
        ("augmentations = ['none', { name = 'none', share = 1 }]", "lists none twice"),
        ("detectors = ['../rawnet2']", "cannot name a folder"),
        ("overrides.augmentation.name = 'none'", "`augmentation.name` cannot be overridden"),
        ("overrides.training.epochs = 0", "training.epochs is 0"),
        ("tasks = [{ label = 'a' }, { label = 'A' }]", "`tasks` lists A twice"),
        ("tasks = [{ label = '../a' }]", "cannot name a folder"),
        ("tasks = []", "`tasks` is empty"),
        ("evaluate = ['in-the-wild', 'in-the-wild']", "lists in-the-wild twice"),
        ("headline = ['none']", "`none` is no augmentation for `headline`; there are: darboost"),
        ("seed = [1]", "unknown field `seed`"),
    ];
    for (text, part) in cases {
        let message = load(text, &[]).unwrap_err().to_string();
        assert!(message.contains("grid.toml") && message.contains(part), "{message}");
    }
}

#[test]
fn names_may_be_in_any_case_and_a_description_lies_beside_the_grid() {
    let text = "Augmentations = ['None', 'RawBoost-5']\nheadline = ['RawBoost-5']\n\
        overrides.data.corpus = 'Calls.toml'\ncheckpoints = { 'BEATs.pt' = 'its authors' }";
    let grid = load(text, &[]).unwrap();
    let first = &grid.cells()[0];
    assert_eq!(first.name(), "rawnet2/rawboost-5/seed-0");
    let corpus = first.config.data.corpus.as_ref().unwrap();
    assert!(corpus.starts_with(std::env::temp_dir().to_str().unwrap()), "{corpus}");
    assert!(corpus.ends_with("Calls.toml"), "{corpus}");
    assert_eq!(grid.checkpoint_source("BEATs.pt"), Some("its authors"));
}
