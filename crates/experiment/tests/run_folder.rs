//! The files of a run folder.
#![cfg(test)]

use std::{fs, io};

use darboost_experiment::{EpochRecord, RunFolder, RunMetrics, write_atomically};

#[test]
fn records_read_back_exactly() {
    let dir = tempfile::tempdir().unwrap();
    let folder = RunFolder::new(dir.path());
    assert_eq!(folder.read_history().unwrap(), []);
    let first = EpochRecord { epoch: 1, train_loss: 0.1 + 0.2, ..Default::default() };
    let second = EpochRecord { epoch: 2, view_shares: Some([0.5, 0.3, 0.2]), ..first.clone() };
    let history = [first, second];
    folder.write_history(&history).unwrap();
    assert_eq!(folder.read_history().unwrap(), history);
    assert_eq!(fs::read_to_string(folder.history()).unwrap().lines().count(), 2);

    assert!(!folder.is_finished());
    let mut metrics = RunMetrics::default();
    metrics.evaluation.eer = 1.0 / 3.0;
    folder.write_metrics(&metrics).unwrap();
    assert!(folder.is_finished());
    assert_eq!(folder.read_metrics().unwrap(), metrics);
    let json: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.metrics()).unwrap()).unwrap();
    assert_eq!(json["eer"], 1.0 / 3.0);
}

#[test]
fn damage_is_reported_with_file_and_line() {
    let dir = tempfile::tempdir().unwrap();
    let folder = RunFolder::new(dir.path());
    fs::write(folder.history(), "\n{\"epoch\": ").unwrap();
    let message = folder.read_history().unwrap_err().to_string();
    assert!(message.contains("history.jsonl") && message.contains("line 2"), "{message}");
}

#[test]
fn writing_a_file_again_removes_what_a_kill_left_of_it_and_of_no_other() {
    let dir = tempfile::tempdir().unwrap();
    let names = || Vec::from_iter(fs::read_dir(dir.path()).unwrap().map(|it| it.unwrap().path()));
    let mut partial = Vec::new();
    let look = |_: &mut dyn io::Write| {
        partial = names();
        Ok(())
    };
    write_atomically(dir.path().join("model"), look).unwrap();
    fs::write(&partial[0], "half").unwrap();
    for (name, is_left) in [("other", true), ("model", false)] {
        write_atomically(dir.path().join(name), |_| Ok(())).unwrap();
        assert_eq!(partial[0].exists(), is_left);
    }
}

#[test]
fn a_failed_write_keeps_the_old_file_and_leaves_nothing_else() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("model");
    fs::write(&path, "old").unwrap();
    let ordinary = fs::metadata(&path).unwrap().permissions();
    let failed = write_atomically(&path, |writer| {
        writer.write_all(&[0; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(failed.unwrap_err().to_string().contains("model"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);

    write_atomically(&path, |writer| writer.write_all(b"new")).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(fs::metadata(&path).unwrap().permissions(), ordinary);
}
