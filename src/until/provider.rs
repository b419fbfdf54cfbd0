//! Chooses the provider that is to answer.

use anyhow::{Context, Result, bail, ensure};

use super::token::Token;
use crate::pulumi::{Construction, InvokeError, Invoker, Registered, Urn, Value};

/// Gives nothing if a preview does not know `via` yet.
pub async fn choose(
    construction: &Construction,
    function: Token<'_>,
    dependencies: &[Registered],
) -> Result<Option<Invoker>> {
    // With no version to go by, the engine could start a second default provider, and cannot find a parameterized one.
    let is_default =
        |urn: &&str| Urn(urn).is_default_provider() && Urn(urn).provided_package() == Some(function.package);
    let default_in_use = dependencies.iter().filter_map(|it| it.provider.as_deref()).find(is_default);
    let via = construction.inputs_with_urns.field("via").unwrap_or(&Value::Null).revealed();
    let reference = match (via, construction.providers.get(function.package), default_in_use) {
        (Value::Unknown, ..) => return Ok(None),
        (Value::Null, Some(reference), _) => reference.clone(),
        (Value::Null, None, Some(urn)) => reference_of(construction, urn).await?,
        (Value::Null, None, None) => return start_default(construction, function).await.map(Some),
        _ => named_by_via(construction, function.package).await.context("via")?,
    };
    Ok(Some(construction.invoker(Some(reference))))
}

pub fn urn_in_via(construction: &Construction) -> Option<&str> {
    construction.inputs_with_urns.str_at(&["via"]).filter(|urn| urn.starts_with("urn:pulumi:"))
}

async fn named_by_via(construction: &Construction, package: &str) -> Result<String> {
    let Some(urn) = urn_in_via(construction) else {
        bail!(
            "must be a provider or a resource itself, and not its name or one of its outputs; in YAML, write \"${{name}}\""
        )
    };
    let provider = match Urn(urn).provided_package() {
        Some(_) => Some(urn.to_owned()),
        None => construction.look_up(urn).await?.provider,
    };
    let name = Urn(urn).name();
    let provider =
        provider.with_context(|| format!("{name} is a component. Give one of its resources, or a provider"))?;
    let own = Urn(&provider).provided_package().unwrap_or_default();
    ensure!(own == package, "{name} belongs to the package {own}, but the function belongs to {package}");
    reference_of(construction, &provider).await
}

async fn reference_of(construction: &Construction, provider: &str) -> Result<String> {
    Ok(format!("{provider}::{}", construction.look_up(provider).await?.id.unwrap_or_default()))
}

/// Starting a provider takes one of the engine's workers, and later the waits may hold them all. It is done in every run,
/// or the provider would come and go in the state.
async fn start_default(construction: &Construction, function: Token<'_>) -> Result<Invoker> {
    let invoker = construction.invoker(None);
    if let Err(InvokeError::Engine(text)) = invoker.invoke(&function.decoy().to_string(), &Value::empty_object()).await
    {
        let text = text.replace(&function.decoy().to_string(), &function.to_string());
        bail!("function: the package {} has no default provider, so give a provider in via: {text}", function.package);
    }
    Ok(invoker)
}
