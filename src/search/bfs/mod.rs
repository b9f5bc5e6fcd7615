//! Breadth-first search on all cores, with results that do not depend on the number of workers.
//!
//! A level is expanded in rounds. This module has the control flow, and [`SearchState`] has the states and violations.
//! An [`Exchange`] takes each successor to the process that stores it.

mod chunk;
mod insertion;
mod local;
mod local_checkpoint;
mod local_graph;
mod recorder;
mod round;
mod snapshot;
mod state;
mod worker;

pub use self::chunk::{Chunk, LocalPredecessor};
pub use self::local::search_locally;
pub use self::snapshot::SearchSnapshot;
pub use self::state::{Level, Position, SearchState};
use super::error::SearchError;
use super::violations::ExecutionBuilder;
use super::{Outcome, Stop};

/// The part of a search that differs between one process and a cluster.
///
/// In a cluster, every method returns the same on all nodes, so that they make the same calls in the same order.
pub trait Exchange<'a>: Sized {
    /// What [`Self::adapt_encoding`] needs to know of a round.
    type Adaptation;

    fn state(&self) -> &SearchState<'a>;

    fn get_level(&self) -> Level;

    /// Loads the checkpoint, if this search is to resume one.
    fn resume(&mut self) -> Result<(), SearchError>;

    /// Between two levels: whether the search ends here.
    fn is_finished(&mut self) -> Result<bool, Stop>;

    /// Expands some states of the level, and stores their new successors. `None` if the frontier is empty.
    fn run_round(&mut self) -> Result<Option<RoundSummary<Self::Adaptation>>, Stop>;

    /// Changes the layout, the code or the keys, if the last round requires it.
    fn adapt_encoding(&mut self, adaptation: Self::Adaptation) -> Result<(), Stop>;

    /// Does nothing if checkpoints are off, or if the search could not be resumed from here.
    fn save_checkpoint(&mut self) -> Result<(), Stop>;

    /// Collects the counts and violations of all processes, and builds the trails.
    fn build_outcome(self, stop: Option<Stop>, build_execution: &ExecutionBuilder) -> Result<Outcome, SearchError>;
}

pub struct RoundSummary<Adaptation> {
    /// The total over all processes.
    pub state_count: u64,
    pub stop: Option<Stop>,
    pub is_save_due: bool,
    pub adaptation: Adaptation,
}

/// Runs one search. It fails if it stores more than the `max_states` of its [`SearchState`].
pub fn run<'a>(mut exchange: impl Exchange<'a>, build_execution: &ExecutionBuilder) -> Result<Outcome, SearchError> {
    if let Some(stop) = SearchError::extract_stop(exchange.resume())? {
        return exchange.build_outcome(Some(stop), build_execution);
    }
    let stop = SearchError::extract_stop(search_levels(&mut exchange))?;
    // A local save can fail only after a stop, which remains the reason that is reported.
    let lost_node = exchange.save_checkpoint().err().filter(|stop| matches!(stop, Stop::Lost(_)));
    exchange.build_outcome(lost_node.or(stop), build_execution)
}

fn search_levels<'a>(exchange: &mut impl Exchange<'a>) -> Result<(), SearchError> {
    let max_depth = exchange.state().context.options.max_depth;
    while exchange.get_level().successor_depth == 0 && advance_search(exchange)? {}
    exchange.save_checkpoint()?;
    loop {
        let level = exchange.get_level();
        if !level.is_started {
            if exchange.is_finished()? {
                return Ok(());
            }
            // This is the last point from which the search can be resumed with a higher limit.
            if level.exceeds(max_depth) {
                exchange.save_checkpoint()?;
            }
        }
        if !advance_search(exchange)? {
            return Ok(());
        }
    }
}

/// Runs one round, and prepares for the next. Returns false if the frontier was empty.
fn advance_search<'a>(exchange: &mut impl Exchange<'a>) -> Result<bool, SearchError> {
    let Some(round) = exchange.run_round()? else { return Ok(false) };
    if round.state_count > exchange.state().max_states {
        return Err(SearchError::StateLimit);
    }
    if let Some(stop) = round.stop {
        return Err(stop.into());
    }
    if round.is_save_due {
        exchange.save_checkpoint()?;
    }
    exchange.adapt_encoding(round.adaptation)?;
    Ok(true)
}
