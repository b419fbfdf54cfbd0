//! Finds, sets and releases a resource's hold on an image.

use anyhow::Result;
use tokio::sync::Mutex;

use super::catalog::Catalog;
use super::files::Files;
use super::hold::{Hold, PREFIX, Provenance};
use super::inputs::Inputs;
use super::state::State;
use super::switches;
use crate::incus::api;
use crate::lifecycle::ObjectState;
use crate::remote::Write;

/// Two resources that let go of one image at once would each leave it to the other.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

pub struct Live {
    pub image: api::Image,
    /// Until an imported image has been written to, this is another resource's hold, or None.
    pub hold: Option<Hold>,
}

impl Catalog<'_> {
    pub async fn find(&self, state: &State) -> Result<Option<Live>> {
        for token in state.claim.tokens() {
            let Some(alias) = self.alias(&format!("{PREFIX}{token}")).await? else { continue };
            return Ok(self.image(&alias.target).await?.map(|image| Live { image, hold: Hold::read(&alias) }));
        }
        // An upload arrives without its hold.
        let uploaded = state.requested.as_ref().filter(|alias| !alias.target.is_empty());
        let imported = state.fingerprint.as_ref().filter(|_| state.claim.lacks_token());
        let Some(fingerprint) = uploaded.map(|alias| &alias.target).or(imported) else { return Ok(None) };
        Ok(self.image(fingerprint).await?.map(|image| Live { image, hold: uploaded.and_then(Hold::read) }))
    }

    /// Incus prunes what it has cached, and nothing takes that flag off but a download in place of the copy.
    pub async fn replace_cached_copy(&self, inputs: &Inputs, state: &mut State, hold: &Hold) -> Write<()> {
        // Another create of the same image loses its hold with the copy, and sets it again when its turn comes.
        let _guard = ONE_AT_A_TIME.lock().await;
        let is_of_a_create =
            |alias| Hold::read(alias).is_some_and(|it| matches!(it.provenance, Provenance::Creating { .. }));
        let found = self.find(state).await?;
        match &found {
            Some(Live { image, .. }) if image.cached && image.aliases.iter().all(is_of_a_create) => {
                self.incus.delete(self.operation, &self.url(&[&image.fingerprint])).await?;
            }
            Some(_) => return Ok(()),
            None => {}
        }
        state.fingerprint = None;
        self.bring(self.origin(inputs).await?, *inputs.r#type, hold).await
    }

    /// Notes in our hold that its create has ended.
    pub async fn settle(&self, state: &State) -> Result<()> {
        let _guard = ONE_AT_A_TIME.lock().await;
        let Some(Live { image, hold: Some(hold) }) = self.find(state).await? else { return Ok(()) };
        Ok(self.put_alias(&hold.settled(&image).alias_of(&image.fingerprint)).await?)
    }

    /// Removes a hold from its image. The last hold deletes it if any of them has brought it.
    pub async fn release(&self, fingerprint: &str, hold: &Hold, state: &State) -> Result<()> {
        let _guard = ONE_AT_A_TIME.lock().await;
        let Some(image) = self.image(fingerprint).await? else { return Ok(()) };
        let hold = Hold::all_on(&image).find(|own| own.token == hold.token).unwrap_or_else(|| hold.clone());
        match (Hold::all_on(&image).find(|other| other.token != hold.token), hold.has_brought(&image)) {
            (None, true) => return self.incus.delete(self.operation, &self.url(&[fingerprint])).await,
            (Some(heir), true) => {
                self.put_alias(&Hold { provenance: Provenance::Brought, ..heir }.alias_of(fingerprint)).await?
            }
            (Some(_), false) => {}
            (None, false) => {
                self.set_switches(&image, switches::wanted(&image, [None; 2], &mut state.turned_on.clone())).await?;
                self.operation
                    .inform(format!("{} stays on the server, because no resource brought it", state.address().subject));
            }
        }
        self.remove_aliases(&image, &hold.token, &[]).await?;
        self.remove_alias(&hold.name()).await
    }

    /// Makes the hold, the aliases and the switches what the program says. `names` are the aliases to write.
    pub async fn converge(
        &self,
        inputs: &Inputs,
        state: &mut State,
        image: &api::Image,
        hold: Hold,
        names: &[&String],
    ) -> Write<Live> {
        state.fingerprint = Some(image.fingerprint.clone());
        if !Hold::all_on(image).any(|own| own.token == hold.token && own.switches == hold.switches) {
            self.put_alias(&hold.alias_of(&image.fingerprint)).await?;
        }
        self.write_aliases(image, names, &hold.token).await?;
        state.alias_mark = (!names.is_empty()).then(|| self.operation.creating_mark());
        self.remove_aliases(image, &hold.token, inputs.aliases.items()).await?;
        let wanted = switches::wanted(image, switches::declared(inputs).map(|input| **input), &mut state.turned_on);
        self.set_switches(image, wanted).await?;
        state.turned_on.retain(|name| wanted.contains(&(name, true)));
        (state.requested, state.files) = (None, Files::of(inputs).and_then(|files| files.stamp().ok()));
        Ok(Live { image: image.clone(), hold: Some(hold) })
    }

    /// Gives the aliases to write, or says why the image does not serve.
    pub async fn vet<'a>(&self, inputs: &'a Inputs, image: &api::Image, tokens: &[&str]) -> Result<Vec<&'a String>> {
        if let Some(declared) = inputs.r#type.get() {
            image.require_type(*declared)?;
        }
        switches::refuse_disagreement(inputs, image, tokens)?;
        self.writable_aliases(image, inputs.aliases.items(), tokens).await
    }
}
