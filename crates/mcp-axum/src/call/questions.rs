//! The questions and answers of one call, and the sealed state that carries them between rounds.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Call;
use crate::auth::{Principal, owner_of};
use crate::error::Error;
use crate::runtime::Runtime;
use crate::schema;
use crate::store::Format;
use crate::task::run::WAITED_ON;
use crate::util::digest::{self, Digest};
use crate::util::{clock, hex};
use crate::wire::{Envelope, Outcome, envelope};

#[derive(Default)]
pub(crate) struct Questions {
    /// Made at first use, since most calls ask nothing.
    round: Mutex<Option<Box<Round>>>,
    /// Whoever sends the questions out.
    sender: AtomicWaker,
}

#[derive(Default)]
struct Round {
    carried: Carried,
    /// What the client sent with this request. Only those that the handler asks for are kept.
    offered: Map<String, Value>,
    open: Map<String, Value>,
    /// Set when `open` has changed since it last went out.
    unsent: bool,
    askers: Vec<Waker>,
}

/// The payload of `requestState`.
#[derive(Default, Serialize, Deserialize)]
struct Carried {
    format: Format<1>,
    answers: Map<String, Value>,
    confirmations: BTreeMap<String, Confirmation>,
    remembered: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Confirmation {
    /// A digest of what the user was asked.
    message: String,
    nonce: String,
    /// Each round seals the state anew, which must not extend this.
    expires_ms: u64,
}

fn context(envelope: &Envelope, who: Option<&Principal>) -> Result<Digest, Error> {
    let (name, arguments) = (
        envelope.name().unwrap_or_default(),
        digest::of_json(&envelope.arguments()?),
    );
    Ok(digest::of(&[
        b"request state",
        owner_of(who),
        envelope.method().as_bytes(),
        name.as_bytes(),
        &arguments,
    ]))
}

impl Questions {
    pub(crate) fn resume(
        runtime: &Runtime,
        envelope: &Envelope,
        who: Option<&Principal>,
    ) -> Result<Self, Error> {
        let questions = Self::default();
        // An extension's method may have parameters of its own by these names.
        if envelope.name().is_none() {
            return Ok(questions);
        }
        if let Some(state) = envelope.request_state() {
            let context = context(envelope, who)?;
            let carried = envelope::string(state).and_then(|text| {
                serde_json::from_slice(&runtime.sealer.open(&context, &text)?).ok()
            });
            let refused = || {
                Error::bad_params(
                    "`requestState` is not valid for this request, or has expired; send the request again without it",
                )
            };
            questions.round().carried = carried.ok_or_else(refused)?;
        }
        if let Some(answers) = envelope.input_responses()
            && let Value::Object(answers) = schema::parse_object("params.inputResponses", answers)?
        {
            questions.round().offered = answers;
        }
        Ok(questions)
    }

    fn round(&self) -> MappedMutexGuard<'_, Round> {
        MutexGuard::map(self.round.lock(), |round| {
            &mut **round.get_or_insert_default()
        })
    }

    pub(crate) fn remember(&self, key: &str, value: Value) {
        self.round()
            .carried
            .remembered
            .insert(key.to_owned(), value);
    }

    pub(crate) fn recall(&self, key: &str) -> Option<Value> {
        self.round().carried.remembered.get(key).cloned()
    }

    pub(crate) fn has_answer(&self, key: &str) -> bool {
        let round = self.round();
        round.carried.answers.contains_key(key) || round.offered.contains_key(key)
    }

    /// Drops any answer under `key` that is not to this confirmation, and gives its nonce.
    pub(crate) fn expect_confirmation(
        &self,
        key: &str,
        message: &str,
        lifetime: Duration,
    ) -> String {
        let (mut round, message) = (self.round(), hex::encode(digest::of(&[message.as_bytes()])));
        if let Some(asked) = round
            .carried
            .confirmations
            .get(key)
            .filter(|asked| asked.message == message && clock::now_ms() < asked.expires_ms)
        {
            return asked.nonce.clone();
        }
        round.offered.remove(key);
        round.carried.answers.remove(key);
        let nonce = hex::encode(digest::random::<16>());
        round.carried.confirmations.insert(
            key.to_owned(),
            Confirmation {
                message,
                nonce: nonce.clone(),
                expires_ms: clock::ms_from_now(lifetime),
            },
        );
        nonce
    }

    /// The answer under `key`. Without one it opens the question, and waits.
    pub(crate) async fn answer(&self, key: &str, request: &Value) -> Value {
        let _asking = Asking(self, key);
        poll_fn(|cx| {
            let round = &mut *self.round();
            if let Some(answer) = round.offered.remove(key) {
                round.carried.answers.entry(key).or_insert(answer);
            }
            if let Some(answer) = round.carried.answers.get(key) {
                return Poll::Ready(answer.clone());
            }
            if !round.open.contains_key(key) {
                round.open.insert(key.to_owned(), request.clone());
                round.unsent = true;
                self.sender.wake();
            }
            if !round.askers.iter().any(|asker| asker.will_wake(cx.waker())) {
                round.askers.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// Waits until `can_send` holds and the open questions have changed.
    pub(crate) async fn asked(&self, can_send: impl Fn() -> bool) {
        poll_fn(|cx| {
            if !can_send() {
                return Poll::Pending;
            }
            self.sender.register(cx.waker());
            let unsent = self
                .round
                .lock()
                .as_mut()
                .is_some_and(|round| std::mem::take(&mut round.unsent));
            if unsent {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    /// Gives a waiting handler the answer to `request`, if that is still the open question.
    pub(crate) fn deliver(&self, key: &str, request: &Value, answer: Value) {
        let mut round = self.round();
        if round.open.get(key) == Some(request) {
            round.open.remove(key);
            round.carried.answers.insert(key.to_owned(), answer);
            round.askers.drain(..).for_each(Waker::wake);
        }
    }

    pub(crate) fn open(&self) -> Map<String, Value> {
        self.round().open.clone()
    }
}

/// Withdraws a question that is still open when its asker stops waiting, as after a timeout.
struct Asking<'a>(&'a Questions, &'a str);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let Self(questions, key) = *self;
        let mut round = questions.round();
        if round.open.remove(key).is_some() {
            round.carried.confirmations.remove(key);
            round.unsent = true;
            questions.sender.wake();
            // Another asker of the same key opens it again.
            round.askers.drain(..).for_each(Waker::wake);
        }
    }
}

/// The `input_required` result, once the handler waits on a question. A task's runner sends its
/// questions itself.
pub(crate) async fn input_required(call: &Call) -> Result<Outcome, Error> {
    let round = loop {
        call.questions.asked(|| !call.is_task()).await;
        let round = call.questions.round();
        if !round.open.is_empty() {
            break round;
        }
    };
    asking(call, &round.open, &round.carried)
}

/// The `input_required` result of a call that waits on a task, for the questions of that task.
pub(crate) fn ask_for_task(
    call: &Call,
    id: &str,
    requests: &Map<String, Value>,
) -> Result<Outcome, Error> {
    let mut carried = Carried::default();
    carried.remembered.insert(WAITED_ON.to_owned(), id.into());
    asking(call, requests, &carried)
}

fn asking(call: &Call, requests: &Map<String, Value>, carried: &Carried) -> Result<Outcome, Error> {
    let mut result = json!({"inputRequests": requests});
    let Carried {
        answers,
        confirmations,
        remembered,
        ..
    } = carried;
    if !(answers.is_empty() && confirmations.is_empty() && remembered.is_empty()) {
        let (context, payload) = (
            context(&call.envelope, call.principal.as_ref())?,
            serde_json::to_vec(carried).map_err(Error::internal)?,
        );
        result["requestState"] = call
            .runtime
            .sealer
            .seal(&context, call.runtime.settings.limits.input_time, &payload)?
            .into();
    }
    Outcome::of_type("input_required", &result)
}
