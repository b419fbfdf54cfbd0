//! The command line. Started by Pulumi, the binary serves gRPC; started by a person, it offers commands.

mod eval;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::STACK_BYTES;
use crate::package::Package;
use crate::pulumi::{self, Provider};
use crate::web::tls;

const BAD_INPUT: u8 = 2;

/// A Pulumi provider that waits until things are really ready. Pulumi starts it by itself; these commands are
/// for people.
#[derive(Parser)]
#[command(name = "pulumi-resource-ready", version, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the package schema
    Schema,
    /// Judge a saved object by conditions, without a deployment
    #[command(after_help = "Exit codes: 0 ready, 1 pending, 3 failed, 2 bad input")]
    Eval {
        /// A YAML or JSON file with readyConditions and failConditions
        conditions: PathBuf,
        /// A YAML or JSON file with the object, as `kubectl get -o yaml` prints it, or - for standard input
        object: PathBuf,
        /// Print the verdicts as JSON
        #[arg(long)]
        json: bool,
        /// A YAML or JSON file with your own rules for `healthy`, as the provider's healthRules takes them
        #[arg(long, value_name = "FILE")]
        rules: Option<PathBuf>,
    },
}

pub fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let result = match arguments.last() {
        None if std::io::stdout().is_terminal() => Arguments::command().print_help().map(|()| 0).map_err(Into::into),
        None => serve(None),
        Some(address) if is_from_the_engine(&arguments) => {
            pulumi::trace::start_if_verbose(&arguments);
            serve(Some(address))
        }
        Some(_) => on_a_large_stack(|| run(Arguments::parse().command)),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            BAD_INPUT.into()
        },
        ExitCode::from,
    )
}

/// The engine gives its own address last, after any flags for logging and tracing.
fn is_from_the_engine(arguments: &[String]) -> bool {
    let ends_in_address =
        arguments.last().and_then(|last| last.rsplit_once(':')).is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    ends_in_address && (arguments.len() == 1 || arguments[0].starts_with('-'))
}

fn serve(engine_address: Option<&str>) -> Result<u8> {
    // A Kubernetes wait that cannot share a watch holds a connection, and the usual soft limit is only 1,024.
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum.or(Some(10_240)), ..limit });
    }
    drop((*tls::provider()).clone().install_default());
    // The work is waiting, and handing it between threads would cost more than doing it.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()?;
    let served = runtime.block_on(pulumi::serve(Package, engine_address));
    // An exec plugin that hangs must not keep the process alive.
    runtime.shutdown_background();
    served.map(|()| 0)
}

fn on_a_large_stack(work: fn() -> Result<u8>) -> Result<u8> {
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)?
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn run(command: Command) -> Result<u8> {
    let (text, code) = match command {
        Command::Schema => (Package.schema(), 0),
        Command::Eval { conditions, object, json, rules } => eval::run(&conditions, &object, rules.as_deref(), json)?,
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(code),
    }
}
