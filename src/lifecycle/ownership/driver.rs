//! Makes a [`Resource`] of any [`ObjectStore`].

use anyhow::{Context, Result, anyhow, bail};

use super::apply::{adoptable, apply};
use super::claim::Claim;
use super::lookup::{Found, find, owned, refuse_misdirected};
use super::store::{Backend, Lookup, ObjectStore, Record};
use super::token::Token;
use crate::lifecycle::connector::RequestError;
use crate::lifecycle::ledger::Ledger;
use crate::lifecycle::operation::Operation;
use crate::lifecycle::resource::{
    Applied, DeleteCause, Desired, Imported, PendingImport, Placement, Prior, Refreshed, Resource,
};
use crate::lifecycle::server::{Absence, Server};
use crate::lifecycle::write::SureRefusal;

type Error<S> = RequestError<<<S as ObjectStore>::Backend as Backend>::Refusal>;

impl<S: ObjectStore> Resource for S {
    fn placement(&self, state: &S::State) -> Placement {
        let claim = state.claim();
        Placement {
            is_elsewhere: self.backend().leads_away_from(&claim.server),
            key: S::address(state).import_id,
            is_unconfirmed: !state.was_created(),
            import: claim.is_pending_import.then(|| PendingImport { had_owner: claim.token.is_some() }),
            token: claim.token.clone(),
            predecessor: claim.predecessor.clone(),
            lasting_mark: state.lasting_mark().map(str::to_owned),
        }
    }

    async fn validate(&self, operation: &Operation, new: &S::Inputs, old: Option<&S::State>) -> Result<()> {
        let claim = Claim { server: self.backend().identify(operation).await?, ..Claim::default() };
        let mut state = self.locate(operation, new, None, claim).await?;
        // Without its state, the old object is known only if it has the new one's name.
        let replaced = old.unwrap_or(&state);
        if replaced.claim().server.absence_from(&state.claim().server) == Absence::Gone {
            refuse_losing_contents(self, operation, replaced).await?;
        }
        let address = S::address(&state);
        if let Some(old) = old
            && let Lookup::Found(live) = self.get(operation, &state).await?
            && !(old.claim().covers(&S::stamp(&live)) && S::address(old).name == address.name)
        {
            adoptable(operation, &address, &S::stamp(&live), Some(&self.placement(old)))?;
        }
        state.claim_mut().former_token = old.and_then(|old| old.claim().token.clone());
        self.check_create(operation, new, &state).await
    }

    async fn went_with_container(&self, operation: &Operation, old: &Prior<S>) -> Result<bool> {
        if S::may_have_expired(&old.inputs, &old.inputs) || !self.may_have_new_container(operation, old).await? {
            return Ok(false);
        }
        let server = self.backend().identify(operation).await?;
        Ok(matches!(find(self, operation, &mut old.state.clone(), &server).await?, Found::Absent))
    }

    async fn check_name(&self, operation: &Operation, new: &S::Inputs) -> Result<()> {
        let state = self.locate(operation, new, None, Claim::default()).await?;
        let Lookup::Found(live) = self.get(operation, &state).await? else { return Ok(()) };
        // Nothing tells us of `--replace`, so an object that may be this resource's own must pass. A token of the
        // first release does not say whose it is.
        let stamp = S::stamp(&live);
        let is_anonymous = stamp.signature.token.as_deref().is_some_and(|token| Token::read(Some(token)).is_none());
        if is_anonymous {
            Ok(())
        } else {
            adoptable(operation, &S::address(&state), &stamp, Some(&Placement::default())).map(drop)
        }
    }

    async fn apply(
        &self,
        operation: &Operation,
        desired: Desired<S>,
        ledger: &mut Ledger<S::State>,
    ) -> Result<Applied<S>> {
        apply(self, operation, desired, ledger).await
    }

    async fn settle(&self, operation: &Operation, mut state: S::State) -> Result<()> {
        self.unmark(operation, &owned(&mut state, &mut None)).await
    }

    async fn read(&self, operation: &Operation, old: &Prior<S>, is_routine: bool) -> Result<Refreshed<S>> {
        Refreshed::unless_unanswered(refresh(self, operation, old).await, operation, old, |error| {
            is_routine && Error::<S>::is_unanswered(error)
        })
    }

    /// It writes nothing, because the engine also calls it for a preview and for `.get()`.
    async fn import(&self, operation: &Operation, id: &str) -> Result<Imported<S>> {
        let claim =
            Claim { server: self.backend().identify(operation).await?, is_pending_import: true, ..Claim::default() };
        let (mut imported, stamp) = self.describe(operation, id, claim).await?;
        let name = S::address(&imported.state).name;
        let claim = imported.state.claim_mut();
        (claim.uid, claim.token) = (stamp.uid.value().or(Some(name)), stamp.signature.token);
        Ok(imported)
    }

    async fn delete(&self, operation: &Operation, old: &Prior<S>, cause: &DeleteCause) -> Result<()> {
        let subject = S::address(&old.state).subject;
        delete(self, operation, old, cause).await.with_context(|| format!("cannot delete {subject}"))
    }
}

async fn refuse_losing_contents<S: ObjectStore>(store: &S, operation: &Operation, old: &S::State) -> Result<()> {
    let contents = store.data_inside(operation, old).await?;
    if contents.is_empty() {
        return Ok(());
    }
    bail!(SureRefusal(anyhow!(
        "replacing it would delete what holds data in it: {}. Change it back; or delete that first; or declare a new \
         one, move the data, and remove this one",
        contents.join(", ")
    )))
}

async fn refresh<S: ObjectStore>(store: &S, operation: &Operation, old: &Prior<S>) -> Result<Refreshed<S>> {
    let (server, mut state) = (store.backend().identify(operation).await?, old.state.clone());
    let (home, policy) = (&old.state.claim().server, store.backend().policy());
    let mut found = find(store, operation, &mut state, &server).await?;
    if old.is_only_read()
        && home.absence_from(&server) == Absence::Gone
        && !matches!(found, Found::Own(_))
        && let Lookup::Found(live) = store.get(operation, &state).await?
    {
        found = Found::Own(live);
    }
    match found {
        Found::Own(live) => {
            let mut inputs = old.raw_inputs.clone();
            S::drift(&old.inputs, &state, &live, &mut inputs);
            let (outputs, judgement) = store.inspect(operation, old, &mut state, live).await?;
            Ok(Refreshed::Found { inputs, outputs, state, judgement })
        }
        Found::Undecided => Ok(Refreshed::Unseen(state)),
        _ if home.absence_from(&server) != Absence::Gone => {
            if policy.fails_refresh {
                refuse_misdirected(&policy, &S::address(&state).subject, home, &server)?;
            }
            // The next update decides: a refresh runs with the provider's stored configuration, and failing would
            // keep that from being changed.
            operation.warn(format!("not refreshed: {}", home.contrast(&server)));
            // So that Diff sees a move although the new server has the old one's address.
            if server.endpoint == home.endpoint {
                state.claim_mut().server.endpoint.clear();
            }
            Ok(Refreshed::Unseen(state))
        }
        // A create that broke off may have got as far as these, and forgetting it would leave them behind.
        Found::Absent if old.unfinished.is_some() && S::has_accessories(&state) => Ok(Refreshed::Unseen(state)),
        Found::Absent if old.unfinished.is_none() && S::may_have_expired(&old.inputs, &old.inputs) => {
            Ok(Refreshed::Unseen(state))
        }
        Found::Absent => {
            S::note_absence(operation, &old.inputs, &state);
            Ok(Refreshed::Gone)
        }
        Found::Adopted => Ok(Refreshed::Gone),
    }
}

async fn delete<S: ObjectStore>(store: &S, operation: &Operation, old: &Prior<S>, cause: &DeleteCause) -> Result<()> {
    let subject = S::address(&old.state).subject;
    let (backend, home, mut state) = (store.backend(), &old.state.claim().server, old.state.clone());
    let look = async {
        let server: Server = backend.identify(operation).await?;
        anyhow::Ok((find(store, operation, &mut state, &server).await?, server))
    };
    let why_not = match look.await {
        Ok((Found::Own(live), _)) => {
            match cause {
                DeleteCause::Replacement => refuse_losing_contents(store, operation, &state).await?,
                DeleteCause::Removal { kept_inside: None } => {}
                DeleteCause::Removal { kept_inside: Some(kept) } => bail!(
                    "that would make the resource {kept} lose its data. Remove that resource too, or keep the object \
                     with the option retainOnDelete"
                ),
            }
            return store.remove(operation, &old.inputs, &owned(&mut state, &mut None), live).await;
        }
        Ok((_, server)) if home.absence_from(&server) != Absence::Gone => home.contrast(&server),
        Ok((Found::Adopted, _)) => {
            operation.inform(format!("{subject} is not deleted, because it belongs to another resource now"));
            return Ok(());
        }
        Ok(_) => {
            S::note_absence(operation, &old.inputs, &state);
            return store.remove_accessories(operation, &owned(&mut state, &mut None)).await;
        }
        Err(error) => {
            let has_never_answered = matches!(error.downcast_ref(), Some(Error::<S>::Unreachable { known: false, .. }));
            if !has_never_answered && backend.configured().is_some() {
                return Err(error);
            }
            format!("{error:#}")
        }
    };
    let policy = backend.policy();
    if !policy.forgets {
        bail!("{why_not}. {}", policy.advice_if_gone);
    }
    operation.warn(format!("{subject} is forgotten, not deleted: {why_not}"));
    Ok(())
}
