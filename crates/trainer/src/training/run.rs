//! One run, from claiming its folder to its result.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;

use candle_core::Device;
use darboost_corpus::{Split, Trial};
use darboost_experiment::{
    Config, PRETRAINED_KEY, RunFolder, RunMetrics, Schedule, Selection, lock_exclusively,
};
use indicatif::ProgressBar;
use tracing::{info, warn};

use super::checkpoint::Checkpoint;
use super::epochs::Training;
use super::learner::Learner;
use super::stage::{Resumable, Stage};
use super::start::Start;
use super::superseded::{Change, set_result_aside};
use crate::batches::Loader;
use crate::model::Provenance;
use crate::model::archive::Archive;
use crate::outputs::is_same_file;
use crate::preflight::{Extent, check_audio};
use crate::recordings::{DEV_BYTES, Recordings};
use crate::scoring::dev_decision;
use crate::splits::{self, Splits};
use crate::{
    CorpusRecord, Decision, Error, FileError, Journal, Model, ModelCard, Origin, PretrainedRecord,
    Result, Saving, Scores,
};

const LOCK_NAME: &str = ".lock";

/// A training run: what to train, on what, and where to leave it.
#[derive(Clone, Debug)]
pub struct Run {
    /// What to train, and how. Its `data.path` is not read.
    pub config: Config,
    /// A manifest, a folder that holds `manifest.csv`, or where the config's corpus was unpacked.
    pub data: PathBuf,
    /// Where the results go. It is created if need be.
    pub folder: RunFolder,
    /// A model file to start from, in place of random or pretrained weights. [`Config::load_from`]
    /// gives a config that fits it.
    pub init: Option<PathBuf>,
    /// The file that the config was read from, which is never overwritten.
    pub config_file: Option<PathBuf>,
}

impl Run {
    /// Trains, then scores the selected model on the eval split, or else on dev, or else on train.
    ///
    /// An interrupted run is resumed from its last save, and ends as it would have without
    /// the interruption. A finished one gives its stored result, unless the eval list or its
    /// audio has changed or the model has to be rebuilt from the state: then it is scored again. A
    /// result that is replaced goes to `superseded/` in the folder.
    ///
    /// # Errors
    /// Before the first step: the folder is in use, holds files of something else or has lost its
    /// model, a split lacks a class, a recording cannot be opened, one of dev or eval is damaged, a
    /// setting is out of range, or the starting weights are missing or do not fit. Later: a
    /// training recording is damaged, a file cannot be written, or training diverges. Saved epochs
    /// stay intact.
    pub fn train(&self, device: &Device, progress: &ProgressBar) -> Result<RunMetrics> {
        self.train_with(device, progress, &Saving::default())
    }

    /// As [`Self::train`], with another time between saves or a way to stop.
    ///
    /// # Errors
    /// As for [`Self::train`], or [`Error::Stopped`].
    pub fn train_with(
        &self,
        device: &Device,
        progress: &ProgressBar,
        saving: &Saving,
    ) -> Result<RunMetrics> {
        let start = Start::resolve(&self.config, self.init.as_deref(), self.recorded_front_end())?;
        let splits = Splits::open(&self.data, &self.config.data)?;
        let provenance = start.provenance(CorpusRecord::of(&splits))?;

        let _lock = self.lock_folder()?;
        self.folder.remove_partial_files();
        let config = start.recipe.config();
        let record = self.config_record(config)?;
        let check_splits = || check_audio(splits.manifest.trials(), &config.data, extent_to_check);
        let state = match Stage::of(&self.folder, &provenance)? {
            Stage::Empty => {
                self.refuse_other_config(&record)?;
                None
            }
            Stage::Interrupted(state) => Some(state),
            Stage::Unscored(checkpoint) => {
                check_splits()?;
                info!("{} is already trained; scoring it again", self.folder.dir().display());
                return self.finish(&checkpoint, &splits, device, progress, saving);
            }
            Stage::Finished => return self.stored_result(&provenance, &record, saving),
        };
        config.validate_batch()?;
        check_splits()?;
        crate::selftest::require_sound(&start.recipe, device)?;
        let loader = Loader::new(&splits.train, &start.recipe, device)?;
        let model = Model::new(&start.recipe, device)?;
        if state.is_none() {
            // Before Adam's moments exist, so that the weights that are read add no peak.
            start.load(&model)?;
        }
        let mut learner = Learner::new(model, |label| splits::count(&splits.train, label))?;
        self.announce(&splits, &learner.model);

        let mut checkpoint = Checkpoint::start(provenance);
        if let Some(state) = state {
            self.resume(*state, &mut checkpoint, &mut learner)?;
        }
        self.write_config(&record)?;

        let first_windows =
            |trials| Recordings::new(trials, &config.data, config.data.clip_samples, DEV_BYTES);
        let training = Training {
            config: &config.training,
            learner,
            loader,
            train: &splits.train,
            dev: splits.dev.as_deref().map(first_windows),
            progress,
            saving,
        };
        training.run(&mut checkpoint, &self.folder)?;
        self.finish(&checkpoint, &splits, device, progress, saving)
    }

    /// What an earlier attempt learned from the front end's source. If its files cannot be read,
    /// [`Stage::of`] says so.
    fn recorded_front_end(&self) -> Option<PretrainedRecord> {
        if let Ok(state) = Archive::<Checkpoint>::open(&self.folder.state()) {
            return state.header.provenance.sources.pretrained;
        }
        match ModelCard::read(&self.folder.model()).ok()?.origin {
            Origin::Trained { sources, .. } => sources.pretrained,
            Origin::Imported { .. } => None,
        }
    }

    /// The system releases the lock when the file is closed, also if the process is killed.
    fn lock_folder(&self) -> Result<File> {
        let dir = self.folder.dir();
        fs::create_dir_all(dir).map_err(Error::io(dir))?;
        let file = File::create(dir.join(LOCK_NAME)).map_err(Error::io(dir))?;
        match lock_exclusively(&file) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(FileError::InUse.at(dir)),
            Err(TryLockError::Error(cause)) if cause.kind() == ErrorKind::Unsupported => {
                warn!("this file system has no locks; start no second run in the same folder");
            }
            Err(TryLockError::Error(cause)) => return Err(FileError::Io(cause).at(dir)),
        }
        Ok(file)
    }

    fn resume(
        &self,
        Resumable { state, keeps_model }: Resumable,
        checkpoint: &mut Checkpoint,
        learner: &mut Learner,
    ) -> Result<()> {
        learner.restore(&state)?;
        let saved = state.header;
        info!("resuming {}", saved.position());
        let wanted = &checkpoint.provenance;
        if saved.is_extended_by(wanted)
            && wanted.recipe.config().training.schedule == Schedule::Cosine
        {
            warn!(
                "the learning rate rises to that of the longer cosine, so the result will differ \
                 from that of a run which had this many epochs from the start"
            );
        }
        *checkpoint = saved.continued_as(wanted);
        if keeps_model {
            return checkpoint.write_history(&self.folder);
        }
        checkpoint.write_derived_files(&learner.model, &self.folder)
    }

    fn stored_result(
        &self,
        wanted: &Provenance,
        record: &Config,
        saving: &Saving,
    ) -> Result<RunMetrics> {
        info!("{} is already finished", self.folder.dir().display());
        for (name, split) in &wanted.sources.corpus.splits {
            if split.audio_digest.is_none() {
                warn!("the {name} audio cannot all be read, and is not compared with the run's");
            }
        }
        // More epochs may have been asked for, and none of them saved.
        if self
            .folder
            .written_config()
            .is_some_and(|it| it.training.epochs > record.training.epochs)
        {
            self.write_config(record)?;
        }
        self.journals(saving).iter().for_each(Journal::discard);
        Ok(self.folder.read_metrics()?)
    }

    /// What `config.toml` is to say.
    fn config_record(&self, resolved: &Config) -> Result<Config> {
        let mut config = resolved.clone();
        if let Some(source) = self.config.detector.settings.get(PRETRAINED_KEY) {
            config.detector.settings.insert(PRETRAINED_KEY.to_owned(), source.clone());
        }
        let absolute = |path: &PathBuf| std::path::absolute(path).map_err(Error::io(path));
        config.data = self.config.data.clone();
        config.data.path = Some(absolute(&self.data)?);
        config.data.keys = config.data.keys.as_ref().map(absolute).transpose()?;
        Ok(config)
    }

    fn trains_config_in_folder(&self) -> bool {
        self.config_file.as_ref().is_some_and(|input| is_same_file(input, &self.folder.config()))
    }

    /// Until a state is saved, `config.toml` alone says whose folder this is.
    fn refuse_other_config(&self, record: &Config) -> Result<()> {
        let path = self.folder.config();
        if !path.is_file() || self.trains_config_in_folder() {
            return Ok(());
        }
        // A first step that did not fit the GPU is tried again with these changed.
        let mut written = self.folder.written_config();
        if let Some(Config { training, .. }) = &mut written {
            training.micro_batch_size = record.training.micro_batch_size;
            training.precision = record.training.precision;
        }
        let is_same_run = written.is_some_and(|mut found| {
            // The corpus may have moved, or been completed.
            let has_same_clips = found.data.without_source() == record.data.without_source();
            found.data.clone_from(&record.data);
            has_same_clips && found == *record
        });
        if is_same_run { Ok(()) } else { Err(FileError::NotOfThisRun.at(&path)) }
    }

    fn write_config(&self, record: &Config) -> Result<()> {
        let is_users = self.trains_config_in_folder()
            || self.folder.config().is_file() && self.folder.written_config().is_none();
        if !is_users {
            self.folder.write_config(record)?;
        }
        Ok(())
    }

    fn announce(&self, splits: &Splits, model: &Model) {
        let config = model.recipe.config();
        info!(
            "training {} ({} trainable parameters) with augmentation {} and seed {} on {} \
             recordings, in {}",
            config.detector.name,
            model.detector.parameters.count(),
            config.augmentation.name,
            config.seed,
            splits.train.len(),
            self.folder.dir().display(),
        );
        if splits.dev.is_none() {
            warn!("there is no dev split: the last epoch is kept, and the model has no threshold");
        }
        let keeps_last = splits.dev.is_none() || config.training.select == Selection::Last;
        if keeps_last && config.training.patience.is_some() {
            warn!("training.patience has no effect when the last epoch is kept");
        }
        match splits.reported().0 {
            Split::Eval => {}
            seen => warn!("there is no eval split: the result is on {seen}, and so is optimistic"),
        }
    }

    /// Gives the model its threshold, and scores it as it is on disk, so that the result is that of
    /// the file.
    fn finish(
        &self,
        checkpoint: &Checkpoint,
        splits: &Splits,
        device: &Device,
        progress: &ProgressBar,
        saving: &Saving,
    ) -> Result<RunMetrics> {
        let journals @ [of_threshold, of_result] = &self.journals(saving);
        let (mut model, _) = Model::open(&self.folder.model(), device)?;
        // A run's threshold and result are for the detector's own scores.
        model.calibration = None;
        let decision = match &splits.dev {
            Some(dev) => dev_decision(&model, dev, &splits.manifest, of_threshold, progress)?,
            None => Decision::missing("it was trained without a dev split"),
        };
        let card = checkpoint.card(&model, decision);
        let (split, trials) = splits.reported();
        let scores = Scores::of(
            &model,
            &card,
            trials.to_vec(),
            &splits.manifest,
            splits.part(split),
            of_result,
            progress,
        )?;
        let metrics = RunMetrics {
            evaluation: scores.summarize(splits.asv.as_ref())?,
            split: split.to_string(),
            selected_epoch: checkpoint.selected_epoch(),
            epochs_run: checkpoint.history.len(),
            train_seconds: checkpoint.history.iter().map(|epoch| epoch.seconds).sum(),
        };
        set_result_aside(&self.folder, Change::Card)?;
        model.save(&card, &self.folder.model())?;
        scores.write(&self.folder.scores())?;
        self.folder.write_metrics(&metrics)?;
        journals.iter().for_each(Journal::discard);
        Ok(metrics)
    }

    fn journals(&self, saving: &Saving) -> [Journal; 2] {
        let scores = [self.folder.threshold_scores(), self.folder.scores()];
        scores.map(|path| Journal::beside(&path, saving.clone()))
    }
}

/// All that is first read after the last epoch: whole dev recordings for the threshold, and eval's
/// first windows. The first epoch reads all of train.
fn extent_to_check(trial: &Trial) -> Extent {
    match trial.split {
        Some(Split::Dev) => Extent::Whole,
        Some(Split::Eval) => Extent::FirstWindow,
        Some(Split::Train) | None => Extent::Opening,
    }
}
