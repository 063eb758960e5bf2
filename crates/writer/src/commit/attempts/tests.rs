use super::*;

const START: Duration = Duration::ZERO;
const EXHAUSTED: Step = Step::Finish(Outcome::Refused(Refusal::RetriesExhausted));
const REFUSED: Step = Step::Finish(Outcome::Refused(Refusal::Final));
const UNKNOWN: Step = Step::Finish(Outcome::Unknown);

fn policy() -> RetryPolicy {
    RetryPolicy {
        min_wait: Duration::from_millis(100),
        max_wait: Duration::from_secs(60),
        total_timeout: Duration::from_secs(1800),
        stalled_retries: 4,
        race_retries: None,
    }
}

fn attempts() -> Attempts {
    Attempts::new(policy(), 7)
}

/// Plays a reply that must lead to a reload, and then that reload.
fn round(attempts: &mut Attempts, reply: Reply, finding: Finding) -> Step {
    assert!(matches!(attempts.on_reply(reply, START), Step::Reload { .. }));
    attempts.on_reload(finding, START)
}

#[test]
fn own_effect_is_looked_for_after_a_conflict_and_after_a_lost_reply() {
    for reply in [Reply::Conflict, Reply::Invalid, Reply::Lost] {
        assert_eq!(round(&mut attempts(), reply, Finding::Applied), Step::Finish(Outcome::Applied));
    }
}

#[test]
fn lost_races_are_retried_until_the_timeout() {
    let mut attempts = attempts();
    for _ in 0..1000 {
        assert_eq!(round(&mut attempts, Reply::Conflict, Finding::Overtaken), Step::Rebase);
    }
    attempts.on_reply(Reply::Conflict, START);
    assert_eq!(attempts.on_reload(Finding::Overtaken, policy().total_timeout), EXHAUSTED);
}

#[test]
fn a_set_number_of_retries_bounds_lost_races() {
    let mut attempts = Attempts::new(RetryPolicy { race_retries: Some(1), ..policy() }, 7);
    assert_eq!(round(&mut attempts, Reply::Conflict, Finding::Overtaken), Step::Rebase);
    assert_eq!(round(&mut attempts, Reply::Conflict, Finding::Overtaken), EXHAUSTED);
}

#[test]
fn waits_between_races_start_at_zero_then_vary_within_bounds() {
    let mut attempts = attempts();
    let mut waits = Vec::new();
    for _ in 0..40 {
        let Step::Reload { after } = attempts.on_reply(Reply::Conflict, START) else { panic!("no reload") };
        waits.push(after);
        attempts.on_reload(Finding::Overtaken, START);
    }
    assert_eq!(waits[0], Duration::ZERO);
    assert!(waits[1..].iter().all(|wait| (policy().min_wait..=LONGEST_RACE_WAIT).contains(wait)), "{waits:?}");
    assert_ne!(waits[38], waits[39]);
}

#[test]
fn a_pacing_catalog_gets_a_bounded_number_of_spaced_requests() {
    let mut attempts = attempts();
    for _ in 0..4 {
        let step = round(&mut attempts, Reply::Conflict, Finding::Unchanged);
        assert!(matches!(step, Step::Resend { after } if after >= PACING_WAIT), "{step:?}");
    }
    assert_eq!(round(&mut attempts, Reply::Conflict, Finding::Unchanged), EXHAUSTED);
}

#[test]
fn progress_by_others_renews_the_retries() {
    let mut attempts = attempts();
    for _ in 0..20 {
        assert!(matches!(round(&mut attempts, Reply::Conflict, Finding::Unchanged), Step::Resend { .. }));
        assert_eq!(round(&mut attempts, Reply::Conflict, Finding::Overtaken), Step::Rebase);
    }
}

#[test]
fn an_invalid_request_is_rebuilt_only_if_the_table_moved() {
    assert_eq!(round(&mut attempts(), Reply::Invalid, Finding::Overtaken), Step::Rebase);
    assert_eq!(round(&mut attempts(), Reply::Invalid, Finding::Unfit), Step::Rebase);
    assert_eq!(round(&mut attempts(), Reply::Invalid, Finding::Unchanged), REFUSED);
}

#[test]
fn an_unrelated_commit_is_progress_but_settles_no_doubt() {
    assert_eq!(round(&mut attempts(), Reply::Conflict, Finding::StillValid), Step::Rebase);
    assert_eq!(round(&mut attempts(), Reply::Lost, Finding::StillValid), Step::Repeat);
    assert_eq!(round(&mut attempts(), Reply::Invalid, Finding::StillValid), REFUSED);
}

#[test]
fn a_denial_is_final_and_an_outage_is_waited_out() {
    assert_eq!(attempts().on_reply(Reply::Denied, START), REFUSED);
    let mut attempts = attempts();
    for _ in 0..4 {
        assert!(matches!(attempts.on_reply(Reply::Unavailable, START), Step::Resend { .. }));
    }
    assert_eq!(attempts.on_reply(Reply::Unavailable, START), REFUSED);
}

#[test]
fn a_request_that_may_yet_land_is_repeated_and_never_called_refused() {
    for later in [Reply::Lost, Reply::Conflict, Reply::Invalid, Reply::Unavailable, Reply::Denied] {
        let mut attempts = attempts();
        assert_eq!(round(&mut attempts, Reply::Lost, Finding::Unchanged), Step::Repeat);
        for _ in 0..3 {
            assert_eq!(round(&mut attempts, later, Finding::Unchanged), Step::Repeat);
        }
        assert_eq!(round(&mut attempts, later, Finding::Unchanged), UNKNOWN);
    }
}

#[test]
fn a_lost_request_is_rebuilt_only_with_proof_that_it_failed() {
    assert_eq!(round(&mut attempts(), Reply::Lost, Finding::Untraceable), UNKNOWN);
    assert_eq!(round(&mut attempts(), Reply::Lost, Finding::Unproven), UNKNOWN);
    assert_eq!(round(&mut attempts(), Reply::Lost, Finding::Gone), UNKNOWN);
    let mut attempts = attempts();
    assert_eq!(round(&mut attempts, Reply::Lost, Finding::Overtaken), Step::Rebase);
    assert_eq!(attempts.on_reply(Reply::Denied, START), REFUSED);
}

#[test]
fn a_refused_request_needs_no_such_proof() {
    assert_eq!(round(&mut attempts(), Reply::Conflict, Finding::Unproven), Step::Rebase);
    assert_eq!(round(&mut attempts(), Reply::Invalid, Finding::Untraceable), Step::Rebase);
    assert_eq!(round(&mut attempts(), Reply::Conflict, Finding::Gone), REFUSED);
}

#[test]
fn a_conflict_that_cannot_be_looked_into_is_unknown() {
    assert_eq!(round(&mut attempts(), Reply::Conflict, Finding::Untraceable), UNKNOWN);
    for (reply, end) in [(Reply::Conflict, UNKNOWN), (Reply::Lost, UNKNOWN), (Reply::Invalid, REFUSED)] {
        let mut attempts = attempts();
        attempts.on_reply(reply, START);
        for _ in 0..4 {
            assert!(matches!(attempts.on_reload(Finding::Unreadable, START), Step::Reload { .. }));
        }
        assert_eq!(attempts.on_reload(Finding::Unreadable, START), end);
    }
}
