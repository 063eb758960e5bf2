//! Writes, alone or in transactions, and their replays.

use sastrugi_catalog::{CommitInfo, Table};
use sastrugi_spec::Result;
use sastrugi_spec::internal::now_ms;
use sastrugi_writer::Transaction;

use super::{Actor, Outcome};
use crate::simulation::Verdict;
use crate::simulation::steps::{Action, Step};

const WRITES: usize = 3;
const MOST_REPLAYS: usize = 2;

#[derive(Debug)]
pub(in crate::simulation) struct Write {
    /// More than one make a transaction.
    pub(in crate::simulation) steps: Vec<Step>,
    /// Its replays have the same key, and marks of their own.
    pub(in crate::simulation) key: Option<String>,
    /// What the table of the last step said of the commit.
    pub(in crate::simulation) outcome: Outcome<CommitInfo>,
    pub(in crate::simulation) ended_ms: i64,
}

impl Actor {
    pub(in crate::simulation) async fn write(mut self) -> Verdict {
        for _ in 0..WRITES {
            self.rest().await;
            let mut steps = self.plan();
            let may_have_key = steps.iter().all(|it| it.table == steps[0].table && it.action.makes_snapshot());
            let key = (may_have_key && self.world.chance(0.4)).then(|| steps[0].mark.clone());
            for replays in 0.. {
                let is_done = self.commit(steps.clone(), key.clone()).await?;
                if key.is_none() || replays == MOST_REPLAYS || self.world.chance(if is_done { 0.8 } else { 0.1 }) {
                    break;
                }
                self.rest().await;
                steps.iter_mut().for_each(|step| step.mark.push('r'));
            }
        }
        Ok(())
    }

    fn plan(&self) -> Vec<Step> {
        let (mut steps, count) = (Vec::<Step>::new(), self.world.one_of(&[1, 1, 1, 1, 1, 2, 2, 3]));
        while steps.len() < count {
            let (table, branch) = (self.world.pick(0..self.tables.len()), self.world.one_of(self.lake.branches));
            let known = self.tables[table].metadata().current_schema().fields().iter().map(|it| it.name().to_owned());
            let staged = steps.iter().filter(|it| it.table == table && matches!(it.action, Action::AddColumn));
            let columns: Vec<_> = known.chain(staged.map(|it| it.mark.clone())).collect();
            let number = &mut self.lake.journal.lock().unwrap().steps;
            *number += 1;
            let action = Action::any(&self.world, &columns, *number);
            steps.push(Step { mark: format!("step{number}"), table, branch, action });
        }
        steps.sort_by_key(|step| step.table);
        steps
    }

    /// Tells whether it was acknowledged.
    async fn commit(&mut self, steps: Vec<Step>, key: Option<String>) -> Verdict<bool> {
        let (what, awaits) = (format!("{steps:?} with key {key:?}"), 50 * steps.len() as u32);
        let outcome = match self.attempt(&what, awaits, self.perform(&steps, key.as_deref())).await? {
            Outcome::Done(tables) => {
                let commit = tables.last().unwrap().last_commit().unwrap().clone();
                for (steps, table) in steps.chunk_by(|a, b| a.table == b.table).zip(tables) {
                    self.tables[steps[0].table] = table;
                }
                Outcome::Done(commit)
            }
            Outcome::Failed(kind) => Outcome::Failed(kind),
            Outcome::Unknown => Outcome::Unknown,
            Outcome::Dropped => Outcome::Dropped,
        };
        let is_done = matches!(outcome, Outcome::Done(_));
        self.lake.journal.lock().unwrap().writes.push(Write { steps, key, outcome, ended_ms: now_ms() });
        Ok(is_done)
    }

    async fn perform(&self, steps: &[Step], key: Option<&str>) -> Result<Vec<Table>> {
        if let [only] = steps {
            return Ok(vec![only.perform(&self.tables[only.table], key).await?]);
        }
        let (mut transactions, by_table) = (Vec::new(), Vec::from_iter(steps.chunk_by(|a, b| a.table == b.table)));
        for steps in by_table {
            let transaction = Transaction::begin(&self.tables[steps[0].table]).await?;
            for step in steps {
                drop(step.perform(&transaction.table(), None).await?);
            }
            transactions.push(key.into_iter().fold(transaction, Transaction::commit_key));
        }
        Transaction::commit_all(transactions).await
    }
}
