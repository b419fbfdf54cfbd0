fn main() -> std::process::ExitCode {
    pulumi_resource_ready::cli::main()
}
