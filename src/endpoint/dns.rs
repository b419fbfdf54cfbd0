//! Asks a DNS server for a name's records. Nothing is kept between attempts, so "not found" is never remembered.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::future::{join_all, select_ok};
use futures::{FutureExt, StreamExt};
use hickory_resolver::config::{NameServerConfig, ResolverOpts};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::{DnsError, DnsHandle, NetError};
use hickory_resolver::proto::op::{DnsRequestOptions, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use hickory_resolver::system_conf::read_system_conf;
use hickory_resolver::{NameServerPool, PoolContext, TlsConfig};
use serde_json::json;

use super::address::Question;
use super::answer::Answer;

/// For a server in the URL. The system has its own setting.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_ALIASES: usize = 8;

type Server = NameServerPool<TokioRuntimeProvider>;

/// What a server says about one name and one type.
enum Reply {
    Records(Vec<Record>),
    NoSuchName,
    Failure(String),
}

pub async fn ask(question: &Question) -> Result<Answer> {
    let answered = match &question.server {
        // They are all the same server, so the first to answer will do.
        Some(host) => {
            // Only its words are kept: a server that is gone says nothing about the record.
            let addresses = host.resolve().await.map_err(|error| anyhow!("the DNS server is not found: {error}"))?;
            let asked = addresses.into_iter().map(|address| ask_server(at(address), QUERY_TIMEOUT, question).boxed());
            select_ok(asked).await.map(|(answer, _)| answer)
        }
        None => ask_in_order(question).await,
    };
    answered.map_err(|error| anyhow!("the DNS server gives no answer: {error}"))
}

/// An earlier server may know inside names that a later one answers differently, so it decides however slow it is.
async fn ask_in_order(question: &Question) -> Result<Answer> {
    let mut answered = Err(anyhow!("the system names none; name one in the URL"));
    let Ok((config, options)) = read_system_conf() else { return answered };
    for server in config.name_servers {
        answered = ask_server(server, options.timeout, question).await;
        if answered.is_ok() {
            break;
        }
    }
    answered
}

fn at(address: SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    server.connections.iter_mut().for_each(|connection| connection.port = address.port());
    server
}

/// It fails if the server has answered nothing, so that another may be asked.
async fn ask_server(config: NameServerConfig, timeout: Duration, question: &Question) -> Result<Answer> {
    let mut options = ResolverOpts::default();
    options.timeout = timeout;
    let context = Arc::new(PoolContext::new(options, TlsConfig::new()?));
    let server = Server::from_config([config], context, TokioRuntimeProvider::default());
    let mut alias: Option<Name> = None;
    for _ in 0..MAX_ALIASES {
        let name = alias.as_ref().unwrap_or(&question.name);
        let replies = join_all(question.types.iter().map(|r#type| query(&server, name, *r#type))).await;
        let records = || replies.iter().flat_map(Reply::records);
        let wanted = records().filter(|record| question.types.contains(&record.record_type()));
        let found = BTreeSet::from_iter(wanted.map(|record| spelled(&record.data)));
        if !found.is_empty() {
            return Ok(Answer::up(json!({"records": found})));
        }
        // An answer lists the aliases in the order in which they lead on.
        match records().rev().find_map(|record| if let RData::CNAME(to) = &record.data { Some(to) } else { None }) {
            Some(next) => alias = Some(next.0.clone()),
            None => return without_records(question, alias, &replies),
        }
    }
    Ok(Answer::down(format!("the name leads through more than {MAX_ALIASES} aliases")))
}

/// `replies` are about `alias`, if the name has led to one.
fn without_records(question: &Question, alias: Option<Name>, replies: &[Reply]) -> Result<Answer> {
    let types = question.spelled_types();
    let failures = Vec::from_iter(
        replies.iter().filter_map(|reply| if let Reply::Failure(why) = reply { Some(why) } else { None }),
    );
    let obstacle = match (&alias, failures.first()) {
        (Some(alias), _) => format!(
            "the name is an alias of {alias}, for which this server gives no record of type {types}; to wait for the \
             alias itself, ask for ?type=CNAME"
        ),
        (None, Some(why)) if failures.len() == replies.len() => return Err(anyhow!("{why}")),
        (None, Some(why)) => return Ok(Answer::down(format!("the DNS server gives no answer for one type: {why}"))),
        _ if replies.iter().any(|reply| matches!(reply, Reply::NoSuchName)) => "the name does not exist".to_owned(),
        _ => format!("the name has no record of type {types}"),
    };
    Ok(Answer { obstacle: Some(obstacle), is_gone: alias.is_none(), ..Answer::up(json!({"records": []})) })
}

async fn query(server: &Server, name: &Name, r#type: RecordType) -> Reply {
    let mut responses = server.lookup(Query::query(name.clone(), r#type), DnsRequestOptions::default());
    match responses.next().await.unwrap_or(Err(NetError::Timeout)) {
        // A parent zone's server gives the NS records of its child as a referral.
        Ok(response) if response.answers.is_empty() => {
            Reply::Records(response.all_sections().filter(|record| record.name == *name).cloned().collect())
        }
        Ok(response) => Reply::Records(response.answers.clone()),
        Err(NetError::Dns(DnsError::NoRecordsFound(none))) => match none.ns.as_deref() {
            _ if none.response_code == ResponseCode::NXDomain => Reply::NoSuchName,
            Some([other, ..]) if none.soa.is_none() => Reply::Failure(format!("it refers to {}", other.ns.data)),
            _ => Reply::Records(Vec::new()),
        },
        Err(NetError::Dns(DnsError::ResponseCode(code))) => Reply::Failure(format!("it says \"{code}\"")),
        Err(error) => Reply::Failure(error.to_string()),
    }
}

impl Reply {
    fn records(&self) -> &[Record] {
        if let Self::Records(records) = self { records } else { &[] }
    }
}

fn spelled(data: &RData) -> String {
    match data {
        // A long text comes in parts.
        RData::TXT(text) => String::from_utf8_lossy(&text.txt_data.concat()).into_owned(),
        other => other.to_string(),
    }
}
