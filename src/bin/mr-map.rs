//! Runs a mapper over splits.

fn main() -> std::process::ExitCode {
    mrkit::cli::main(mrkit::cli::map::run)
}
