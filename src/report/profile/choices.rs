//! Profiles the nondeterministic choices that give a state more than one successor.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use itertools::Itertools;

use crate::engine::ModelInstance;
use crate::engine::interpreter::{Choice, Interpreter, TransitionLabel, TransitionLog, TransitionOutcome};
use crate::engine::selection::PersistentSetSelector;
use crate::frontend::source::Span;
use crate::state::unpacked::State;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChoicePoint {
    /// `None` for the choice of the thread that moves.
    pub span: Option<Span>,
    /// The fraction of all transitions that would disappear if this choice always took its first alternative.
    pub share: f64,
    /// The maximum number of successors that this choice produced for one thread in one state.
    pub max_branching: u64,
}

pub struct ChoiceProfiler<'a> {
    interpreter: Interpreter<'a>,
    selector: PersistentSetSelector,
    transition_count: u64,
    /// For each choice: the total number of transitions beyond its first alternative, and the maximum in one state.
    extra_transitions: BTreeMap<Option<Span>, (u64, u64)>,
}

impl<'a> ChoiceProfiler<'a> {
    pub fn new(instance: ModelInstance<'a>) -> Self {
        let mut interpreter = Interpreter::new(instance.values, instance.cancellation);
        interpreter.log = Some(TransitionLog::default());
        Self {
            interpreter,
            selector: PersistentSetSelector::default(),
            transition_count: 0,
            extra_transitions: BTreeMap::new(),
        }
    }

    /// Records a sample that represents `weight` states, and returns its successor count.
    pub fn record_state(&mut self, state: &State, weight: u64) -> u64 {
        let program = self.interpreter.program;
        let mut previous = None::<(usize, TransitionLabel)>;
        let mut count = 0;
        let mut extra_transitions = BTreeMap::<_, u64>::new();
        // The error can be ignored: a state that exceeds a limit also stops the search.
        _ = self.selector.expand(&mut self.interpreter, state, &mut |transition| {
            let (Some(thread), TransitionOutcome::Successor { .. }, Some(log)) =
                (transition.thread, transition.outcome, transition.log)
            else {
                return ControlFlow::Continue(());
            };
            count += 1;
            let choice_site = previous.replace((thread, transition.label.clone())).map(|(previous_thread, label)| {
                let get_first_step_span = || state.threads[thread].point().map(|point| program.points[point].span);
                let span = find_diverging_choice(&label, transition.label)
                    .map(|index| log.choice_spans[index])
                    .or_else(get_first_step_span);
                span.filter(|_| previous_thread == thread).map(|span| (span, thread))
            });
            if let Some(choice_site) = choice_site {
                *extra_transitions.entry(choice_site).or_default() += 1;
            }
            ControlFlow::Continue(())
        });
        self.transition_count += count * weight;
        for (choice_site, count) in extra_transitions {
            let (total, maximum) = self.extra_transitions.entry(choice_site.map(|(span, _)| span)).or_default();
            *total += count * weight;
            *maximum = count.max(*maximum);
        }
        count
    }

    pub fn into_ranking(self) -> Vec<ChoicePoint> {
        let extra_transitions = self.extra_transitions.into_iter().sorted_by_key(|(_, (total, _))| Reverse(*total));
        let compute_share = |extra| extra as f64 / self.transition_count as f64;
        extra_transitions
            .map(|(span, (total, maximum))| ChoicePoint {
                span,
                share: compute_share(total),
                max_branching: maximum + 1,
            })
            .collect()
    }
}

/// The index of the first choice in which two transitions of a thread differ. `None` if their first steps differ
/// instead.
fn find_diverging_choice(earlier: &TransitionLabel, later: &TransitionLabel) -> Option<usize> {
    let index = earlier.choices.iter().zip(&later.choices).position(|(earlier, later)| earlier != later)?;
    (earlier.span == later.span || matches!(later.choices[index], Choice::Step(_))).then_some(index)
}
