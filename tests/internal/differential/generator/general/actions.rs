//! Actions, which both kinds of body share.

use super::super::types::Type;
use super::Feature::*;
use super::scope::{Scope, weight_if};

impl Scope<'_> {
    pub fn gen_action(&self) -> String {
        let rng = self.rng;
        let inner = self.descend();
        weighted!(rng,
            20 => self.gen_assignment(),
            6 => format!("clock := clock + {};", rng.choose_word("1 1 2")),
            // Makes an incorrect value change the state space.
            4 + self.weight_for(EdgeValues, 12) => format!("clock := clock + {} % 5;", self.gen_int()),
            1 => format!(r#"print("clock ", clock, {});"#, inner.to_pure().gen_condition()),
            self.weight_for(Heap, 10) => self.gen_pointer_update(),
            self.weight_for(Collections, 20) => self.gen_library_action(),
            self.weight_for(Assertions, 2) => {
                let message = rng.gen_optional(30, r#" : "message""#);
                format!("assert !{}{message};", inner.to_pure().gen_rare_condition())
            },
            self.weight_for(Assume, 2) => format!("assume {} || {};", inner.gen_condition(), inner.gen_condition()),
            weight_if(!self.threads.is_empty(), 6) => self.gen_start(),
            weight_if(self.may_block && self.omits_guard(), self.weight_for(Locks, 20)) => {
                format!("{}({});", rng.choose_word("lock unlock wait unwait notify notifyAll"), self.gen_lock())
            },
        )
    }

    pub fn gen_assignment(&self) -> String {
        let (place, ty) = self.gen_target(|_| true).expect("some global is writable");
        format!("{place} := {};", self.gen_value(&ty))
    }

    /// Creates lists, cycles and garbage.
    fn gen_pointer_update(&self) -> String {
        let (place, _) = self.descend().gen_target(|ty| *ty == Type::Node).expect("`next` is a node");
        weighted!(self.rng,
            3 => format!("{place} := {};", self.gen_allocation(&Type::Node)),
            2 => format!("{place} := {}.next;", self.gen_object("Node")),
            2 => format!("{}.next := {place};", self.gen_object("Node")),
        )
    }

    pub fn gen_start(&self) -> String {
        let start_action = format!("start {};", self.descend().gen_call(self.rng.choose(&self.threads)));
        match self.gen_target(|ty| *ty == Type::Tid) {
            Some((place, _)) if self.rng.gen_bool(65) => format!("{place} := {start_action}"),
            _ => start_action,
        }
    }

    /// Generates a `throw` or an `exit`, if the scope allows one.
    pub fn gen_abrupt_exit(&self) -> Option<String> {
        let throws = self.has_feature(Exceptions) && (self.may_throw || self.omits_guard());
        weighted!(self.rng,
            weight_if(throws, 10) => Some(format!("throw {};", self.rng.choose(["new Failure", "new SubFailure", "failure"]))),
            weight_if(self.may_block, self.weight_for(Starts, 1)) => Some("exit;".into()),
            4 => None,
        )
    }

    /// Generates actions that require holding `lock`, each for a separate step.
    pub fn gen_monitor_actions(&self, lock: &str) -> Vec<String> {
        weighted!(self.rng,
            3 => Vec::new(),
            self.weight_for(Waiting, 3) => vec![format!("{}({lock});", self.rng.choose_word("notify notify notifyAll"))],
            self.weight_for(Waiting, 3) => vec![format!("wait({lock});"), format!("unwait({lock});")],
        )
    }
}
