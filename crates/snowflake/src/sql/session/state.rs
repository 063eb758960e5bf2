//! What is lost with a session, and so what may follow its end. This module does no I/O.

use crate::sql::effect::Effect;

/// What the statements so far may have left in the session.
#[derive(Debug, Default)]
pub(super) struct State {
    in_transaction: bool,
    has_leftovers: bool,
    manual_commit: bool,
    /// The session ended in a transaction that the caller has not yet given up.
    transaction_lost: bool,
}

/// What to do with a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Run,
    /// It is the `ROLLBACK` of a transaction that is already undone.
    Skip,
    Refuse,
}

impl State {
    pub(super) fn logged_in(&mut self, autocommit: bool) {
        self.manual_commit = !autocommit;
    }

    /// Without this, the rest of a lost transaction would be committed piece by piece in the next session.
    pub(super) fn admit(&mut self, effect: Effect) -> Admission {
        if !self.transaction_lost {
            return Admission::Run;
        }
        self.transaction_lost = !matches!(effect, Effect::Commit | Effect::Rollback);
        if effect == Effect::Rollback { Admission::Skip } else { Admission::Refuse }
    }

    /// Records a statement that may have run.
    pub(super) fn ran(&mut self, effect: Effect) {
        match effect {
            Effect::Begin => self.in_transaction = true,
            Effect::Commit | Effect::Rollback => self.in_transaction = false,
            Effect::None | Effect::Transfer => {}
            Effect::Setting | Effect::Unknown => self.has_leftovers = true,
        }
        self.in_transaction |= self.manual_commit && matches!(effect, Effect::None | Effect::Unknown);
    }

    /// Records that the session is gone, and tells whether a new one would be just as good.
    pub(super) fn ended(&mut self) -> bool {
        let before = std::mem::take(self);
        self.transaction_lost = before.in_transaction;
        !before.in_transaction && !before.has_leftovers
    }
}
