//! Runs a reducer over sorted segments.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::reduce::run)
}
