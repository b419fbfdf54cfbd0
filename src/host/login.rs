//! Proves to one server who we are.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use russh::client::{Handle, Handler, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::{AgentClient, AgentStream};
use russh::keys::{Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg};
use russh::{MethodKind, MethodSet};

use super::connection::Server;
use super::keys::private_key;

pub struct Credentials<'a> {
    server: &'a Server,
    key: Option<Arc<PrivateKey>>,
    agent: Option<String>,
}

impl<'a> Credentials<'a> {
    pub fn of(server: &'a Server) -> Result<Self> {
        let key = server.private_key.get().map(|text| private_key(text, server.private_key_password.as_deref()));
        let key = key.transpose().map_err(|mistake| anyhow!("{}", server.private_key.problem(mistake)))?;
        // Each key that is offered in vain counts against us, so the user's agent is not added to other credentials.
        let has_others = key.is_some() || server.password.is_some();
        let ambient = || std::env::var("SSH_AUTH_SOCK").ok().filter(|path| !path.is_empty() && !has_others);
        Ok(Self { server, key, agent: server.agent_socket_path.get().cloned().or_else(ambient) })
    }

    /// What the server has refused, for a message.
    pub fn described(&self) -> String {
        let kinds = [
            (self.key.is_some(), "key"),
            (self.agent.is_some(), "agent's keys"),
            (self.server.password.is_some(), "password"),
        ];
        Vec::from_iter(kinds.into_iter().filter(|(is_given, _)| *is_given).map(|(_, kind)| kind)).join(" or ")
    }

    /// Whether the server has let us in. An error will not pass by itself.
    pub async fn offer(&self, ssh: &mut Handle<impl Handler>, methods: &MethodSet) -> Result<bool> {
        let user = self.server.user();
        anyhow::ensure!(
            !self.described().is_empty(),
            "{}: is needed, or else password or agentSocketPath, as SSH_AUTH_SOCK is not set",
            self.server.private_key.path()
        );
        if let Some(key) = &self.key {
            let key = PrivateKeyWithHashAlg::new(Arc::clone(key), hash_for(ssh, key.algorithm()).await);
            if ssh.authenticate_publickey(user, key).await.is_ok_and(|result| result.success()) {
                return Ok(true);
            }
        }
        if let Some(path) = &self.agent
            && offer_agents_keys(ssh, user, path)
                .await
                .with_context(|| self.server.agent_socket_path.path().to_string())?
        {
            return Ok(true);
        }
        Ok(match self.server.password.get() {
            Some(password) if methods.contains(&MethodKind::Password) => {
                ssh.authenticate_password(user, password).await.is_ok_and(|result| result.success())
            }
            Some(password) if methods.contains(&MethodKind::KeyboardInteractive) => {
                answer_prompts(ssh, user, password).await.unwrap_or(false)
            }
            _ => false,
        })
    }
}

async fn hash_for(ssh: &Handle<impl Handler>, algorithm: Algorithm) -> Option<HashAlg> {
    if algorithm.is_rsa() {
        ssh.best_supported_rsa_hash().await.ok().flatten().unwrap_or(Some(HashAlg::Sha256))
    } else {
        None
    }
}

async fn offer_agents_keys(ssh: &mut Handle<impl Handler>, user: &str, path: &str) -> Result<bool> {
    let mut agent = connect_to_agent(path).await.with_context(|| format!("no SSH agent answers at {path}"))?;
    let identities =
        agent.request_identities().await.with_context(|| format!("the SSH agent at {path} lists no keys"))?;
    anyhow::ensure!(!identities.is_empty(), "the SSH agent at {path} holds no key");
    for identity in identities {
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                let hash = hash_for(ssh, key.algorithm()).await;
                ssh.authenticate_publickey_with(user, key, hash, &mut agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                let hash = hash_for(ssh, certificate.algorithm()).await;
                ssh.authenticate_certificate_with(user, certificate, hash, &mut agent).await
            }
        };
        match result {
            Ok(result) if result.success() => return Ok(true),
            Err(russh::AgentAuthError::Key(error)) => anyhow::bail!("the SSH agent at {path} does not sign: {error}"),
            _ => {}
        }
    }
    Ok(false)
}

async fn connect_to_agent(
    path: &str,
) -> Result<AgentClient<impl AgentStream + Send + Unpin + use<>>, russh::keys::Error> {
    #[cfg(unix)]
    return AgentClient::connect_uds(path).await;
    #[cfg(windows)]
    return AgentClient::connect_named_pipe(path).await;
}

/// PAM asks for the password so, and ends with a round that has no question.
async fn answer_prompts(ssh: &mut Handle<impl Handler>, user: &str, password: &str) -> Result<bool, russh::Error> {
    let mut dialogue = ssh.authenticate_keyboard_interactive_start(user, None).await?;
    while let Dialogue::InfoRequest { prompts, .. } = &dialogue {
        let answers = prompts.iter().map(|prompt| if prompt.echo { String::new() } else { password.to_owned() });
        dialogue = ssh.authenticate_keyboard_interactive_respond(answers.collect()).await?;
    }
    Ok(matches!(dialogue, Dialogue::Success))
}
