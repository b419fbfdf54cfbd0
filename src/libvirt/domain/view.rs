//! A domain at one moment, and the snapshot of it that conditions see.

use std::net::IpAddr;

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use tokio::sync::Mutex;

use super::boot::{Boot, Since};
use super::inputs::Outputs;
use super::mapping::AGENT_CHANNEL;
use super::state::State;
use super::{addresses, leases, links};
use crate::condition::{Criteria, Judgement, Probe, ProbeResult, Snapshot, Verdict, Vocabulary};
use crate::libvirt::objects::{DOMAIN, Handle, spell_uuid};
use crate::libvirt::rpc::xdr::{Decoder, Malformed};
use crate::libvirt::rpc::{Libvirt, RpcError};
use crate::libvirt::watch::ROOTS;
use crate::libvirt::xml::{Element, Tree};
use crate::lifecycle::Operation;
use crate::machine::{self, Interface, Interfaces, condition};
use crate::pulumi::Value;

pub const VOCABULARY: Vocabulary = Vocabulary {
    types: &["Running", "IPv4", "IPv6", "Agent"],
    phases: &["Running", "Paused", "Shutdown", "Shutoff", "Crashed", "Suspended"],
    implied_phases: &[],
    own_forms: &["tcpPort", "http"],
    roots: ROOTS,
    ..Vocabulary::OPEN
};

const INTERFACE_STATISTICS: u32 = 65;
const GET_STATE: u32 = 212;
const LIST_ADDRESSES: u32 = 353;
const FROM_THE_AGENT: u32 = 1;
/// Reasons why a domain runs.
const BOOTED: u32 = 1;
const RESTORED: u32 = 3;

/// Its names are the phases that conditions see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Running,
    Paused,
    Shutdown,
    Shutoff,
    Crashed,
    Suspended,
}

pub async fn status(libvirt: &Libvirt, handle: &Handle) -> Result<Status, RpcError> {
    Ok(status_and_reason(libvirt, handle).await?.0)
}

async fn status_and_reason(libvirt: &Libvirt, handle: &Handle) -> Result<(Status, u32), RpcError> {
    let answer = libvirt.call(GET_STATE, handle.arguments().u32(0)).await?;
    let mut answer = Decoder(&answer);
    let status = match answer.u32()? {
        1 | 2 => Status::Running,
        3 => Status::Paused,
        4 => Status::Shutdown,
        6 => Status::Crashed,
        7 => Status::Suspended,
        _ => Status::Shutoff,
    };
    Ok((status, answer.u32()?))
}

fn why_paused(reason: u32) -> &'static str {
    match reason {
        1 => ", because someone has suspended it",
        2 | 12 | 13 => " for a migration",
        3 | 4 | 9 => " while its memory is written to disk",
        5 => ", because a disk has had an I/O error, as when the host's storage is full",
        6 => " by its watchdog",
        7 => ", as it was in the snapshot that it was reverted to",
        8 => " while it shuts down",
        10 => ", because its guest has crashed",
        11 => " while it starts",
        _ => "",
    }
}

pub struct View {
    pub handle: Handle,
    pub status: Status,
    /// Why it has that status.
    reason: u32,
    pub interfaces: Interfaces,
    /// Why the agent does not answer, if it does not.
    agent_trouble: Option<String>,
    live: Element,
    probed: Vec<(Probe, ProbeResult)>,
}

impl View {
    /// Gives nothing if the domain is gone.
    pub async fn read(
        libvirt: &Libvirt,
        uuid: &str,
        boot: &Mutex<Boot>,
        earlier: &Value,
    ) -> Result<Option<Self>, RpcError> {
        let Some(handle) = libvirt.handle(&DOMAIN, uuid).await? else { return Ok(None) };
        let ((status, reason), live) =
            tokio::try_join!(status_and_reason(libvirt, &handle), libvirt.live_xml(&DOMAIN, &handle))?;
        let interfaces = Interfaces::default();
        let mut view = Self { handle, status, reason, interfaces, agent_trouble: None, live, probed: Vec::new() };
        let told = view.ask_agent(libvirt).await?;
        let leased = view.leased_addresses(libvirt, boot, earlier).await?;
        for (index, nic) in view.live.all("devices/interface").into_iter().enumerate() {
            let mut interface = Interface::new(&nic.value("mac/@address").unwrap_or_default());
            let own: Vec<_> = told.iter().filter(|(mac, _)| mac.eq_ignore_ascii_case(&interface.mac)).collect();
            // The guest knows better than the DHCP server what it has.
            let addresses: Vec<_> = match own.is_empty() {
                true => leased.get(index).cloned().unwrap_or_default(),
                false => own.into_iter().flat_map(|(_, addresses)| addresses.clone()).collect(),
            };
            if !addresses.is_empty() && links::fault(libvirt, nic).await?.is_none() {
                addresses.into_iter().for_each(|address| interface.add(address));
            }
            view.interfaces.0.insert(format!("net{index}"), interface);
        }
        Ok(Some(view))
    }

    pub async fn read_now(
        libvirt: &Libvirt,
        operation: &Operation,
        state: &mut State,
        earlier: &Value,
    ) -> Result<Self> {
        let (uuid, boot) = (state.definition.uuid(), Mutex::new(state.boot.clone()));
        let view = operation.retry(|| async { Ok(Self::read(libvirt, uuid, &boot, earlier).await?) }).await?;
        state.boot = boot.into_inner();
        view.with_context(|| format!("the domain {} is gone", state.definition.name))
    }

    /// The addresses that each NIC has leased in this boot, the newest first.
    async fn leased_addresses(
        &self,
        libvirt: &Libvirt,
        boot: &Mutex<Boot>,
        earlier: &Value,
    ) -> Result<Vec<Vec<IpAddr>>, RpcError> {
        let (nics, mut listed, mut all) = (self.live.all("devices/interface"), Vec::new(), Vec::new());
        if !self.is_running() {
            return Ok(all);
        }
        for nic in &nics {
            listed.push(leases::of_nic(libvirt, nic).await?);
        }
        let (mut boot, was_booted) = (boot.lock().await, self.reason == BOOTED);
        let has_rebooted = libvirt.take_reboot(&self.handle.uuid).await;
        boot.observe(&Since { id: self.handle.id.unwrap_or_default(), was_booted, has_rebooted }, listed.concat());
        for (nic, mut leases) in nics.into_iter().zip(listed) {
            if leases.is_empty() && self.reason == RESTORED {
                all.push(leases::addresses_before_saving(libvirt, nic, earlier).await?);
                continue;
            }
            leases.retain(|lease| boot.counts(lease));
            if was_booted && !leases.is_empty() && self.has_been_silent(libvirt, nic).await? {
                leases.clear();
            }
            leases.sort_by_key(|lease| std::cmp::Reverse(lease.expiry));
            all.push(leases.into_iter().map(|lease| lease.address).collect());
        }
        Ok(all)
    }

    /// A guest that has sent nothing since it was started has asked for no lease, whoever started it.
    async fn has_been_silent(&self, libvirt: &Libvirt, nic: &Element) -> Result<bool, RpcError> {
        let device = nic.value("target/@dev").unwrap_or_default();
        let answer = match libvirt.call(INTERFACE_STATISTICS, self.handle.arguments().string(&device)).await {
            Err(RpcError::Refused(_)) => return Ok(false),
            answer => answer?,
        };
        // Four numbers about what it has received come before the bytes that it has sent.
        Ok(Decoder(answer.get(32..).ok_or(Malformed)?).u64()? == 0)
    }

    pub fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    /// Gives addresses by MAC. An agent that does not answer is no error: it may not be up yet.
    async fn ask_agent(&mut self, libvirt: &Libvirt) -> Result<Vec<(String, Vec<IpAddr>)>, RpcError> {
        let is_connected = |target: &Element| {
            target.attribute("name") == Some(AGENT_CHANNEL) && target.attribute("state") == Some("connected")
        };
        if !self.is_running() || !self.live.all("devices/channel/target").into_iter().any(is_connected) {
            self.agent_trouble = Some("the agent has not connected".to_owned());
            return Ok(Vec::new());
        }
        let answer = match libvirt.call(LIST_ADDRESSES, self.handle.arguments().u32(FROM_THE_AGENT).u32(0)).await {
            Err(RpcError::Refused(refusal)) => {
                self.agent_trouble = Some(refusal.message);
                return Ok(Vec::new());
            }
            answer => answer?,
        };
        Ok(addresses::from_agent(&answer)?)
    }

    pub async fn with_probes(mut self, probes: &[Probe], earlier_outputs: &Value) -> Self {
        for probe in probes {
            let result = match probe {
                Probe::TcpPort(port) => self.interfaces.try_port(*port, earlier_outputs).await,
                Probe::Http(request) => self.interfaces.try_request(request, earlier_outputs).await,
                Probe::Command(_) => continue,
            };
            self.probed.push((probe.clone(), result));
        }
        self
    }

    pub fn judge(&self, criteria: &Criteria) -> Judgement {
        let document = self.document();
        let snapshot = Snapshot { probed: &self.probed, ..Snapshot::of(&document) };
        match machine::judge(criteria, &snapshot, "domain", self.is_running()) {
            judgement if judgement.verdict == Verdict::Pending && self.status == Status::Paused => {
                Judgement::pending("the domain to run", format!("it is paused{}", why_paused(self.reason)))
            }
            judgement => judgement,
        }
    }

    fn document(&self) -> Json {
        let running = condition("Running", self.is_running(), &format!("the domain is {:?}", self.status));
        let agent = condition("Agent", self.agent_trouble.is_none(), self.agent_trouble.as_deref().unwrap_or_default());
        let [ipv4, ipv6] = self.interfaces.conditions();
        let (conditions, own) =
            ([running, ipv4, ipv6, agent], json!({"uuid": spell_uuid(&self.handle.uuid), "xml": self.live.to_xml()}));
        machine::document(
            &self.handle.name,
            &format!("{:?}", self.status),
            &conditions,
            Some(&self.interfaces),
            ("libvirt", &own),
        )
    }

    pub fn outputs(&self, earlier: &Value) -> Outputs {
        let [ipv4_address, ipv6_address] = self.interfaces.chosen_addresses(earlier);
        let (uuid, status) = (spell_uuid(&self.handle.uuid), format!("{:?}", self.status));
        Outputs { uuid, status, ipv4_address, ipv6_address, interfaces: self.interfaces.clone() }
    }
}
