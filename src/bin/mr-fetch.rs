//! Copies one partition of map outputs.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::fetch::run)
}
