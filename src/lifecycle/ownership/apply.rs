//! Creates, adopts or updates a resource's object, and never touches someone else's.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::oneshot;

use super::claim::{Claim, Signature, Stamp};
use super::lookup::{Found, allow_creating_again, find, owned};
use super::store::{Address, Backend, Lookup, ObjectStore, Origin, Owned, Record};
use super::token::{Token, new_token};
use crate::condition::Judgement;
use crate::lifecycle::ledger::Ledger;
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{Applied, Desired, Placement, Prior};
use crate::lifecycle::server::{Absence, Server};
use crate::lifecycle::write::{AlreadyExists, Invalid, NameTaken, NotYet, WriteError};
use crate::wait::{Observation, Source, SourceError};

/// How long the search for leftovers may outlast the create. It must not hold up dependents.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn apply<S: ObjectStore>(
    store: &S,
    operation: &Operation,
    desired: Desired<S>,
    ledger: &mut Ledger<S::State>,
) -> Result<Applied<S>> {
    if has_expired(store, operation, &desired).await? {
        return Ok(Applied::Unchanged);
    } else if desired.only_waits {
        return only_wait(store, operation, desired, ledger).await;
    }
    let (located, location) = oneshot::channel();
    let leftovers = desired.leftovers.clone();
    // The search starts after the login has worked: a second failed one for each resource could get the user banned.
    let search = async {
        if let Some((leftovers, state)) = leftovers.zip(location.await.ok()) {
            let Address { collection, name, .. } = S::address(&state);
            leftovers.report(operation, (&collection, &name), store.list_marked(operation, &state)).await;
        }
    };
    let writer = Writer { store, operation, desired, ledger, located: Some(located) };
    let (mut work, mut search) = (std::pin::pin!(writer.write_and_wait()), std::pin::pin!(search));
    tokio::select! {
        outputs = &mut work => {
            drop(tokio::time::timeout(SEARCH_TIMEOUT, search).await);
            outputs
        }
        () = &mut search => work.await,
    }
    .map(Applied::Passed)
}

async fn has_expired<S: ObjectStore>(store: &S, operation: &Operation, desired: &Desired<S>) -> Result<bool> {
    let may_have = |old: &&Prior<S>| old.unfinished.is_none() && S::may_have_expired(&old.inputs, &desired.inputs);
    let Some(old) = desired.old.as_ref().filter(may_have) else { return Ok(false) };
    let server = store.backend().identify(operation).await?;
    let found = find(store, operation, &mut old.state.clone(), &server).await?;
    Ok(matches!(found, Found::Absent) && old.state.claim().server.absence_from(&server) == Absence::Gone)
}

/// Nothing is recorded unless it passes, so a failure leaves the resource as it was.
async fn only_wait<S: ObjectStore>(
    store: &S,
    operation: &Operation,
    desired: Desired<S>,
    ledger: &mut Ledger<S::State>,
) -> Result<Applied<S>> {
    let old = desired.old.as_ref().context("there is nothing to wait for")?;
    let (server, mut state) = (store.backend().identify(operation).await?, old.state.clone());
    let (home, subject) = (&old.state.claim().server, S::address(&state).subject);
    if let Found::Own(live) = find(store, operation, &mut state, &server).await? {
        let outputs = store.wait(operation, &desired, &mut owned(&mut state, &mut None), live).await?;
        ledger.record(old.id.clone(), state);
        return Ok(Applied::Passed(outputs));
    } else if home.absence_from(&server) != Absence::Gone {
        bail!("{subject} is not on this server: {}. {}", home.contrast(&server), store.backend().policy().advice);
    }
    let advice = "Waiting never creates it again; `pulumi up --refresh` does";
    let has_same_conditions = old.waiting.written == operation.waiting().written;
    if old.is_unmet || !(has_same_conditions || store.passed_before(operation, &old.outputs)) {
        bail!("{subject} no longer exists, so its conditions cannot be tested. {advice}");
    }
    operation.warn(format!("{subject} no longer exists, and its outputs stay as they were. {advice}"));
    Ok(Applied::Unchanged)
}

struct Writer<'a, S: ObjectStore> {
    store: &'a S,
    operation: &'a Operation,
    desired: Desired<S>,
    ledger: &'a mut Ledger<S::State>,
    /// Told where the object will be.
    located: Option<oneshot::Sender<S::State>>,
}

impl<S: ObjectStore> Writer<'_, S> {
    async fn write_and_wait(mut self) -> Result<S::Outputs> {
        let operation = self.operation;
        // The first attempt is no wait: it may download an image, which `readyTimeout` does not bound.
        let live = match self.write().await {
            Err(error) if error.is::<NotYet>() => operation.wait(&mut self, |_| Judgement::READY).await?,
            written => written?,
        };
        let Self { store, desired, ledger: Ledger { entry, outputs, is_marked }, .. } = self;
        let (id, state) = entry.as_mut().context("nothing was recorded")?;
        // An object that is named by its contents has had no id until now.
        *id = S::address(state).id;
        let mut own = owned(state, outputs);
        let live = store.start(operation, &desired, &mut own, live).await?;
        // With no wait to outlast, the mark comes off now. Later, that write would disturb what is being made
        // with the object, such as the instances of a profile.
        if *is_marked && desired.description.readiness.is_none() {
            store
                .unmark(operation, &own)
                .await
                .with_context(|| format!("cannot update {}", S::address(&own).subject))?;
            *is_marked = false;
        }
        store.wait(operation, &desired, &mut own, live).await
    }

    /// Safe to repeat: what an earlier attempt may have done stands in the ledger.
    async fn write(&mut self) -> Result<S::Live> {
        let (store, operation) = (self.store, self.operation);
        let server = store.backend().identify(operation).await?;
        let known = self.desired.old.as_ref().map(|old| &old.state);
        let recorded = self.ledger.entry.as_ref().map(|(_, state)| state).or(known).cloned();
        let mut token = None;
        if let Some(recorded) = &recorded {
            let mut state = recorded.clone();
            if let Found::Own(live) = find(store, operation, &mut state, &server).await? {
                let origin = match (recorded.claim().is_pending_import, recorded.was_created()) {
                    (true, _) => Origin::Imported,
                    (false, true) => Origin::Known,
                    (false, false) => Origin::Unanswered,
                };
                return self.update(state, live, origin).await;
            }
            allow_creating_again(store, operation, recorded, &server)?;
            // The earlier write may still land, and must be known as ours if it does.
            token = recorded.claim().token.clone().filter(|_| !recorded.was_created());
        }
        let token = Some(token.map_or_else(|| self.new_token(), Ok)?);
        let predecessor = self.desired.replaced.as_ref().and_then(|old| old.token.clone());
        let claim = Claim { server: server.clone(), token, predecessor, ..Claim::default() };
        let state = store.locate(operation, &self.desired.inputs, recorded.as_ref(), claim).await?;
        if S::CREATE_IS_EXCLUSIVE {
            match self.create(state.clone(), &server).await {
                Err(error) if error.is::<AlreadyExists>() => {}
                created => return created,
            }
        }
        match store.get(operation, &state).await? {
            Lookup::Found(live) => self.adopt(state, live, &server).await,
            _ if S::CREATE_IS_EXCLUSIVE => Err(NotYet(AlreadyExists.into()).into()),
            _ => self.create(state, &server).await,
        }
    }

    fn new_token(&self) -> Result<String> {
        new_token(self.operation.urn(), &self.desired.create_only_values())
    }

    /// Gives what stood in the ledger before, for taking the record back.
    fn record(&mut self, state: S::State) -> (Option<(String, S::State)>, Signature) {
        let mark = self.ledger.is_marked.then(|| self.operation.creating_mark());
        let signature = Signature { token: state.claim().token.clone(), mark };
        (self.ledger.entry.replace((S::address(&state).id, state)), signature)
    }

    async fn create(&mut self, state: S::State, server: &Server) -> Result<S::Live> {
        let (store, operation, subject) = (self.store, self.operation, S::address(&state).subject);
        self.located.take().map(|located| located.send(state.clone()));
        self.ledger.is_marked = true;
        let (before, signature) = self.record(state);
        let Ledger { entry, outputs, .. } = &mut *self.ledger;
        let state = &mut entry.as_mut().context("nothing was recorded")?.1;
        let failure = match store.create(operation, &self.desired, &mut owned(state, outputs), &signature).await {
            Ok(Some(live)) => {
                state.claim_mut().uid = S::stamp(&live).uid.value();
                return Ok(live);
            }
            Err(WriteError::Unanswered(error)) => return Err(in_context(error, format!("cannot create {subject}"))),
            Err(WriteError::Refused(error)) => error,
            // Only the object tells what became of it.
            created => match (find(store, operation, state, server).await?, created) {
                (Found::Own(live), Ok(_)) => return Ok(live),
                (Found::Own(_), Err(error)) => {
                    return Err(in_context(error.into(), format!("cannot create {subject}")));
                }
                (_, Err(error)) => error.into(),
                (_, Ok(_)) => {
                    anyhow!("the server does not have it, so the create has failed or someone has deleted it")
                }
            },
        };
        if !S::has_accessories(state) {
            self.ledger.entry = before;
        }
        Err(in_context(failure, format!("cannot create {subject}")))
    }

    async fn update(&mut self, mut state: S::State, live: S::Live, origin: Origin) -> Result<S::Live> {
        let (store, operation) = (self.store, self.operation);
        if !self.desired.ignored.is_empty() {
            let mut drifted = self.desired.raw_inputs.clone();
            S::drift(&self.desired.inputs, &state, &live, &mut drifted);
            self.desired.keep_live_values(drifted)?;
        }
        // With a fresh token, no resource that has had the object before can delete it any more.
        if matches!(origin, Origin::Imported | Origin::Leftover | Origin::Replaced) {
            let claim = state.claim_mut();
            (claim.former_token, claim.token) = (S::stamp(&live).signature.token, Some(self.new_token()?));
        }
        let (before, signature) = self.record(state);
        let Ledger { entry, outputs, .. } = &mut *self.ledger;
        let state = &mut entry.as_mut().context("nothing was recorded")?.1;
        match store.update(operation, &self.desired, &mut Owned { state, outputs, origin }, live, &signature).await {
            Ok(live) => {
                let claim = state.claim_mut();
                (claim.former_token, claim.is_pending_import) = (None, false);
                Ok(live)
            }
            Err(WriteError::Refused(error)) => {
                self.ledger.entry = before;
                Err(error)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// `live` has the name that the new object is to have.
    async fn adopt(&mut self, state: S::State, live: S::Live, server: &Server) -> Result<S::Live> {
        let (store, operation, stamp) = (self.store, self.operation, S::stamp(&live));
        let address = S::address(&state);
        let origin = adoptable(operation, &address, &stamp, self.desired.replaced.as_ref())?;
        let is_same = Token::read(stamp.signature.token.as_deref())
            .is_some_and(|token| token.was_created_with(&self.desired.create_only_values()));
        // The object that was replaced may have been retained, and then it is not ours to delete.
        let may_delete = origin == Origin::Leftover && !store.nesting(&self.desired.inputs, None).holds_data;
        let mut theirs = state.clone();
        (theirs.claim_mut().uid, theirs.claim_mut().token) = (stamp.uid.value(), stamp.signature.token.clone());
        if is_same {
            self.ledger.is_marked = true;
            match self.update(theirs.clone(), live, origin).await {
                Err(error) if may_delete && error.is::<Invalid>() => {}
                updated => return updated,
            }
        } else if !may_delete {
            return Err(name_is_taken(operation, &address, &stamp));
        }
        let context = || format!("cannot create {}", address.subject);
        store.check_create(operation, &self.desired.inputs, &state).await.with_context(context)?;
        if let Found::Own(live) = find(store, operation, &mut theirs, server).await? {
            operation.warn(format!("a killed run left {} with other inputs, so it is created again", address.subject));
            store
                .remove(operation, &self.desired.inputs, &owned(&mut theirs, &mut None), live)
                .await
                .with_context(context)?;
        }
        self.create(state, server).await
    }
}

/// A write as a source, so that starting one again needs no loop of its own.
impl<S: ObjectStore> Source for Writer<'_, S> {
    type Seen = S::Live;

    async fn next(&mut self) -> Result<Observation<S::Live>, SourceError> {
        match self.write().await {
            Ok(seen) => Ok(Observation { seen, after_gap: true }),
            Err(error) if error.is::<NotYet>() => Err(SourceError::Transient(error)),
            Err(error) => Err(SourceError::Fatal(error)),
        }
    }

    /// No write is started once the time is up.
    async fn confirm(&mut self) -> Result<S::Live, SourceError> {
        Err(SourceError::Transient(anyhow!("no time is left")))
    }
}

/// A `NotYet` gets no context, because it is shown as a status and is no failure.
fn in_context(error: anyhow::Error, context: String) -> anyhow::Error {
    if error.is::<NotYet>() { error } else { error.context(context) }
}

/// Fails unless the object that has our name is this resource's from before. `replaced` is the object that the
/// resource has now.
pub fn adoptable(
    operation: &Operation,
    address: &Address,
    stamp: &Stamp,
    replaced: Option<&Placement>,
) -> Result<Origin> {
    let token = Token::read(stamp.signature.token.as_deref());
    let was_ours = |token: &Token, replaced: &Placement| {
        token.is_from_resource(operation.urn()) || replaced.predecessor == stamp.signature.token
    };
    let another = replaced.filter(|replaced| replaced.key != address.import_id);
    // Without a token, nothing tells which create-only inputs it was made with.
    if token.is_some() && stamp.signature.mark == Some(operation.creating_mark()) {
        Ok(Origin::Leftover)
    } else if token.zip(another).is_some_and(|(token, replaced)| was_ours(&token, replaced)) {
        Ok(Origin::Replaced)
    } else {
        Err(NameTaken { key: address.import_id.clone(), why: name_is_taken(operation, address, stamp) }.into())
    }
}

fn name_is_taken(operation: &Operation, Address { subject, import_id, .. }: &Address, stamp: &Stamp) -> anyhow::Error {
    let own_cases = "If you have renamed the resource, give it the option aliases with its old name or URN. To replace the \
        object under the same name, give it the option deleteBeforeReplace";
    let import = format!("adopt it with the resource option import: \"{import_id}\" or with `pulumi import`");
    match Token::read(stamp.signature.token.as_deref()).map(|token| token.is_from_stack_of(operation.urn())) {
        Some(true) => anyhow!(
            "{subject} already exists, and this stack has it or once had it.\n{own_cases}. If the stack no longer has \
             it, {import}."
        ),
        Some(false) => {
            anyhow!(
                "{subject} already exists, and this resource did not make it: another stack did. Choose another name, or {import}."
            )
        }
        None => anyhow!(
            "{subject} already exists, and this resource did not make it.\nIf this stack has it, do not import it. \
             {own_cases}.\nOtherwise choose another name, or {import}."
        ),
    }
}
