//! From a config and a corpus to a run folder.

mod checkpoint;
mod epochs;
mod learner;
mod loss;
mod probe;
mod rehearsal;
mod run;
mod selection;
mod stage;
mod start;
mod step;
mod superseded;
mod tally;

pub(crate) use learner::Learner;
pub use rehearsal::estimate;
pub use run::Run;
